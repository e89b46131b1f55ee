"""What every target must get right."""

import itertools

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
from cases import (
    STANDARD_KINDS,
    Case,
    assert_close,
    compiled,
    each_standard_kind,
    lowered,
    operations,
    reloaded,
    runtime_layers,
)

from ov_gru_frontend.cells.recurrence import Recurrence
from ov_gru_frontend.errors import Refusal
from ov_gru_frontend.targets.table import TARGETS

FLAGS = ("reverse", "masked", "fed_state")
FORMS = [
    pytest.param(
        Case(kind=kind, **dict(zip(FLAGS, values, strict=True))),
        id="+".join([kind, *itertools.compress(FLAGS, values)]),
    )
    for kind in STANDARD_KINDS
    for values in itertools.product([False, True], repeat=len(FLAGS))
]

each_target = pytest.mark.parametrize("target", TARGETS)


@each_target
@pytest.mark.parametrize("case", FORMS)
@pytest.mark.in_turn("target")
def test_dynamic_shapes(target, case, tmp_path):
    model = reloaded(case.model(target), tmp_path)
    assert operations(model)["GRUKernel" if target == "kernel" else case.cell.sequence_operation] == 1
    request = compiled(model).create_infer_request()
    for batch, steps in [(3, 7), (1, 2), (5, 0), (4, 1), (3, 7)]:
        inputs = case.inputs(batch, steps, seed=steps)
        assert_close(request.infer(inputs), case.expected(inputs, target))


@each_target
@pytest.mark.parametrize("case", FORMS)
@pytest.mark.parametrize(("batch", "steps"), [(3, 7), (2, 1), (1, 7)])
@pytest.mark.in_turn("batch", "steps", "target")
def test_static_shapes(target, case, batch, steps):
    model, inputs = case.model(target, batch, steps), case.inputs(batch, steps)
    expected = case.expected(inputs, target)
    assert [tuple(port.shape) for port in model.outputs] == [result.shape for result in expected]
    assert_close(compiled(model)(inputs), expected)


def test_a_static_shape_without_steps_gives_the_initial_state_or_an_error():
    case = Case()
    inputs = case.inputs(2, 0)
    assert_close(compiled(case.model("kernel", 2, 0))(inputs), case.expected(inputs))
    with pytest.raises(RuntimeError, match="GRU"):
        compiled(case.model("standard", 2, 0))


@each_target
def test_a_static_model_can_be_reshaped(target, tmp_path):
    case = Case(fed_state=False)
    model, inputs = reloaded(case.model(target, 2, 5), tmp_path), case.inputs(3, 7)
    model.reshape([3, 7, case.width])
    assert_close(compiled(model)(inputs), case.expected(inputs))


@each_target
@each_standard_kind
def test_a_mask_holds_a_large_state_exactly_in_compressed_ir(target, kind, tmp_path):
    case = Case(masked=True, kind=kind)
    inputs = case.inputs()
    inputs["state"] *= 1e30
    final = compiled(reloaded(case.model(target), tmp_path, compress_to_fp16=True))(inputs)[1]
    np.testing.assert_array_equal(final[-1], inputs["state"][-1])


@each_target
@each_standard_kind
def test_one_step(target, kind):
    case = Case(kind=kind)
    sources = [ops.parameter([-1, size]) for size in (case.width, *[case.hidden] * len(case.states))]
    outputs = one_step(target, case.cell, *(source.output(0) for source in sources))
    inputs = case.inputs(steps=1)
    actual = compiled(ov.Model(outputs, sources))([inputs["x"][:, 0], *map(inputs.get, case.states)])
    assert_close(actual, case.expected(inputs, target))


@each_target
def test_f16_models_stay_f16(target):
    case = Case(masked=True)
    inputs = {name: value if name == "mask" else value.astype(np.float16) for name, value in case.inputs().items()}
    actual = compiled(case.model(target, dtype=np.float16))(inputs)
    assert actual[0].dtype == actual[1].dtype == np.float16
    assert_close(actual, case.expected(inputs), tolerance=2e-3)


@pytest.mark.parametrize("case", FORMS)
@pytest.mark.parametrize(("batch", "steps"), [(-1, -1), (3, 7), (-1, 7), (3, -1)])
@pytest.mark.in_turn("batch", "steps")
def test_the_standard_target_runs_on_the_native_primitive(case, batch, steps):
    layers = runtime_layers(compiled(case.model("standard", batch, steps)))
    assert (layers["RNNSeq"], layers["TensorIterator"]) == (1, 0)


@pytest.mark.parametrize(
    "case",
    [Case(gates="relu", scale=0.3), Case(gates="relu", scale=0.3, masked=True), Case(candidate="relu", masked=True)],
)
def test_the_standard_target_with_relu(case):
    inputs = case.inputs()
    assert_close(compiled(case.model("standard"))(inputs), case.expected(inputs))


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        (Case(gates="hard_sigmoid"), "no hard_sigmoid activation"),
        (Case(candidate="linear"), "no linear activation"),
        (Case(kind="rnn", candidate="elu"), "no elu activation"),
        (Case(kind="lstm", output="softsign"), "no softsign activation"),
        (Case(kind="lstm_peeping"), "has peepholes"),
    ],
)
def test_the_standard_target_refuses_what_it_cannot_express(case, reason):
    with pytest.raises(Refusal, match=f"{reason}.*--target kernel"):
        TARGETS["standard"].check(Recurrence("gru", case.cell, "x", (None,)), all_finals=False)


@each_target
def test_the_steps_of_one_cell_share_its_weights(target):
    case = Case()
    x, state = (ops.parameter([1, size]).output(0) for size in (case.width, case.hidden))
    port = {"standard": 3, "kernel": 0}[target]
    first, second = (one_step(target, case.cell, x, state)[1].get_node().input_value(port).get_node() for _ in range(2))
    assert np.shares_memory(first.get_data(), second.get_data())


def one_step(target, cell, x, *states):
    return lowered(target, Recurrence("step", cell, x, states, is_one_step=True))
