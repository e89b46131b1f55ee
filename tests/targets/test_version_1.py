"""IR that holds GRUKernel ov_gru_1 keeps its meaning, under either target's library."""

import itertools
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
from cases import Case, assert_close, compiled, core
from openvino.utils.node_factory import NodeFactory

from ov_gru_frontend import extension_path

IR = (Path(__file__).parent / "version_1.xml").read_text()


def operands(case, inputs):
    """Each bias is shared between its two places, but for the candidate's where they differ."""
    gates = case.cell.gates
    biases = np.outer(np.concatenate([gate.bias for gate in gates]), np.float32([0.25, 0.75]))
    if case.reset_after:
        biases[2 * case.hidden :] = np.column_stack([gates[2].bias, case.cell.recurrent_bias])
    weights = np.hstack([np.concatenate([gate.recurrent_weights for gate in gates]), biases])
    projection = inputs["x"] @ np.concatenate([gate.input_weights for gate in gates]).T
    return [projection, weights, inputs["mask"], inputs["state"]]


@pytest.mark.parametrize("library", ["standard", "kernel"])
def test_as_it_was_saved(library):
    case = Case(3, masked=True, reverse=True, gates="hard_sigmoid")
    model = compiled(core(library).read_model(IR.encode()), library)
    assert_close(model(operands(case, case.inputs())), case.expected(case.inputs()))


def test_a_program_that_builds_it_by_name():
    case, factory = Case(masked=True), NodeFactory()
    factory.add_extension(extension_path())
    projection, weights, *others = operands(case, case.inputs())
    sources = [ops.parameter(array.shape, array.dtype) for array in (projection, *others)]
    form = {"gate_activation": "sigmoid", "candidate_activation": "tanh", "reset": "after", "direction": "forward"}
    node = factory.create("GRUKernel", [sources[0], ops.constant(weights), *sources[1:]], form | {"masked": True})
    assert_close(compiled(ov.Model(node.outputs(), sources))([projection, *others]), case.expected(case.inputs()))


@pytest.mark.parametrize(("reset", "direction"), list(itertools.product(["before", "after"], ["forward", "reverse"])))
@pytest.mark.parametrize(("batch", "steps", "hidden"), [(3, 7, 21), (1, 70, 150), (67, 2, 16), (2, 0, 5), (0, 3, 5)])
def test_other_forms_and_sizes(reset, direction, batch, steps, hidden):
    case = Case(hidden, reset_after=reset == "after", reverse=direction == "reverse", masked=True, gates="hard_sigmoid")
    text = IR.replace('reset="after"', f'reset="{reset}"').replace('direction="reverse"', f'direction="{direction}"')
    model, inputs = core().read_model(text.encode()), case.inputs(batch, steps)
    arrays = operands(case, inputs)
    model.reshape({index: [-1] * array.ndim for index, array in enumerate(arrays)})
    assert_close(compiled(model)(arrays), case.expected(inputs))


@pytest.mark.parametrize(
    ("intact", "damaged", "message"),
    [
        ('masked="true"', 'masked="false"', "expected 2 or 3 inputs, got 4"),
        ('element_type="boolean"', 'element_type="f32"', "expected input 2 to be boolean"),
        ('gate_activation="hard_sigmoid"', 'gate_activation="swish"', "unknown gate_activation 'swish'"),
        ('reset="after"', "", "unknown reset ''"),
    ],
)
def test_damaged_ir_is_refused(intact, damaged, message):
    assert intact in IR
    with pytest.raises(RuntimeError, match=message):
        core().read_model(IR.replace(intact, damaged).encode())


@pytest.mark.parametrize(
    ("port", "shape", "expected"),
    [
        (1, [9, 3], "weights of shape"),
        (1, [0, 2], "weights of shape"),
        (0, [3, 7, 12], "a projection of shape"),
        (2, [3, 6], "a mask of shape"),
        (3, [1, 3], "an initial state of shape"),
    ],
)
def test_shapes_that_do_not_fit_are_refused(port, shape, expected):
    case = Case(3, masked=True)
    model, arrays = core().read_model(IR.encode()), operands(case, case.inputs())
    model.reshape({index: [-1] * array.ndim for index, array in enumerate(arrays)})
    arrays[port] = np.zeros(shape, arrays[port].dtype)
    with pytest.raises(RuntimeError, match=f"expected {expected}"):
        compiled(model)(arrays)
