"""IR with an earlier version of the kernel's operations keeps its meaning."""

import itertools
import re
import tarfile
from pathlib import Path

import numpy as np
import openvino as ov
import pytest
from cases import Case, assert_close, compiled, core, reloaded

from ov_gru_frontend import convert_model

FIXTURES = Path(__file__).parent / "fixtures"
IR = (FIXTURES / "version_1.xml").read_text()
# As tools/make_kernel_fixtures.py has stored them, with the operation that each holds.
STORED = {
    "0.1.0/f32": "GRUKernel ov_gru_1",
    "0.1.0/compressed": "GRUKernel ov_gru_1",
    "0.2.0/f32": "GRUKernel ov_gru_2",
    "0.2.0/compressed": "GRUKernel ov_gru_2",
    "0.2.0/f16": "GRUKernel ov_gru_2",
    "0.2.0/augru": "GRUKernel ov_gru_2",
    "0.2.0/bf16": "GRUKernel ov_gru_3",
    "0.2.0/int8": "GRUKernel ov_gru_3",
    "0.2.0/library": "GRUSequenceKernel ov_gru_2",
}


def unpacked(name, folder):
    release, stem = name.split("/")
    with tarfile.open(FIXTURES / f"kernel_{release}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / f"{stem}.xml"


def assert_as_recorded(model, path):
    with np.load(path.with_suffix(".npz")) as recorded:
        results = model({name: recorded[name] for name in ("x", "start")})
        assert_close(results, [recorded[name] for name in recorded if name.startswith("arr_")])


@pytest.mark.parametrize("name", STORED)
def test_stored_files_give_what_their_release_gave(name, tmp_path):
    path = unpacked(name, tmp_path)
    assert {" ".join(pair) for pair in re.findall(r'type="(\w+)" version="(ov_gru_\d)"', path.read_text())} == {
        STORED[name]
    }
    for model in (
        core("kernel").read_model(path),
        ov.Core().read_model(path),
        reloaded(core().read_model(path), tmp_path),
        convert_model(path),
    ):
        assert_as_recorded(compiled(model), path)
    for _ in range(2):
        assert_as_recorded(compiled(path, CACHE_DIR=str(tmp_path / "cache"), CACHE_MODE="OPTIMIZE_SIZE"), path)


@pytest.mark.parametrize("name", ["0.1.0/f32", "0.2.0/int8"])
def test_the_readers_add_no_i64(name, tmp_path):
    """The CPU device could not import a model that an earlier release has compiled and exported."""
    path = unpacked(name, tmp_path)
    constants = (node for node in core().read_model(path).get_ops() if node.get_type_name() == "Constant")
    assert sum(node.get_element_type() == ov.Type.i64 for node in constants) == path.read_text().count(
        'element_type="i64" shape'
    )


@pytest.mark.parametrize(
    ("name", "intact", "damaged", "message"),
    [
        ("0.2.0/f32", "reset=after", "reset=before", r"expected \d+ elements in w2"),
        ("0.2.0/f32", "units=3", "units=x", "ov_gru_2 is damaged: expected a number for units"),
        ("0.2.0/int8", 'weight_format="int8"', "", "expected a weight_format"),
        ("0.2.0/int8", 'weight_format="int8"', 'weight_format="int4"', "unknown W.format 'int4'"),
        ("0.2.0/library", 'direction="forward"', 'direction="bidirectional"', "expected 72 elements in w0"),
    ],
)
def test_damaged_files_are_refused(name, intact, damaged, message, tmp_path):
    path = unpacked(name, tmp_path)
    path.write_text(path.read_text().replace(intact, damaged))
    with pytest.raises(RuntimeError, match=message):
        core().read_model(path)


def operands(case, inputs):
    """Each bias is shared between its two places, but for the candidate's where they differ."""
    gates = case.cell.gates
    biases = np.outer(np.concatenate([gate.bias for gate in gates]), np.float32([0.25, 0.75]))
    if case.cell.reset_after:
        biases[2 * case.hidden :] = np.column_stack([gates[2].bias, case.cell.recurrent_bias])
    weights = np.hstack([np.concatenate([gate.recurrent_weights for gate in gates]), biases])
    projection = inputs["x"] @ np.concatenate([gate.input_weights for gate in gates]).T
    return [projection, weights, inputs["mask"], inputs["state"]]


@pytest.mark.parametrize(("reset", "direction"), list(itertools.product(["before", "after"], ["forward", "reverse"])))
@pytest.mark.parametrize(("batch", "steps", "hidden"), [(3, 7, 21), (1, 70, 150), (67, 2, 16), (2, 0, 5), (0, 3, 5)])
def test_every_form_of_version_1(reset, direction, batch, steps, hidden):
    case = Case(hidden, kind=f"gru_{reset}", reverse=direction == "reverse", masked=True, gates="hard_sigmoid")
    text = IR.replace('reset="after"', f'reset="{reset}"').replace('direction="reverse"', f'direction="{direction}"')
    for old, new in {"9,5": [3 * hidden, hidden + 2], "?,?,9": [-1, -1, 3 * hidden], "?,3": [-1, hidden]}.items():
        text = text.replace(f'shape="{old}"', f'shape="{ov.PartialShape(new).to_string()[1:-1]}"')
    model, inputs = core().read_model(text.encode()), case.inputs(batch, steps)
    arrays = operands(case, inputs)
    assert_close(compiled(model)(arrays), case.expected(inputs))


@pytest.mark.parametrize(
    ("intact", "damaged", "message"),
    [
        ('masked="true"', 'masked="false"', "expected 4 inputs, got 5"),
        ('element_type="boolean"', 'element_type="string"', "expected x1 to hold numbers"),
        ('gate_activation="hard_sigmoid"', 'gate_activation="swish"', "unknown f 'swish'"),
        ('reset="after"', "", "unknown reset ''"),
        ('shape="9,5"', 'shape="9,3"', "expected weights of shape"),
        ('shape="9,5"', 'shape="0,2"', "expected a width from 1"),
        ('shape="?,?,9"', 'shape="?,?,12"', "axis 2 of x0 has 9 built in, and is 12"),
    ],
)
def test_damaged_version_1_is_refused(intact, damaged, message):
    assert intact in IR
    with pytest.raises(RuntimeError, match=message):
        core().read_model(IR.replace(intact, damaged).encode())
