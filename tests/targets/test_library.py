"""The kernel's library, which puts the kernel into standard IR as a Core reads it."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
from cases import Case, assert_close, compiled, lowered, operations, reloaded, runtime_layers
from test_existing_sequences import INPUTS, results, sequence_model

from ov_gru_frontend import convert_model
from ov_gru_frontend.cells.recurrence import Recurrence


def read(model, folder, compress=False):
    return reloaded(model, folder, compress, library="kernel")


def kinds(model):
    return [kind for kind in operations(model) if "GRU" in kind]


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("lengths", ["shape", "short", "ragged", "fed"])
@pytest.mark.parametrize("dynamic", [False, True])
def test_directions_and_lengths(direction, lengths, dynamic, tmp_path):
    """OpenVINO itself keeps to its specification only under static shapes."""
    options = {"direction": direction, "lengths": lengths, "reset_after": direction != "reverse"}
    model = read(sequence_model(**options, dynamic=dynamic), tmp_path)
    (node,) = (node for node in model.get_ops() if "GRU" in node.get_type_name())
    assert (node.get_type_name(), node.get_friendly_name()) == ("GRUSequenceKernel", "gru")
    assert [port.names for port in model.outputs] == [{"y"}, {"final"}]
    assert_close(results(model), results(sequence_model(**options)))


def test_lengths_change_from_call_to_call(tmp_path):
    model = compiled(read(sequence_model("bidirectional", "fed", dynamic=True), tmp_path))
    for lengths in ([7, 7, 7], [1, 6, 0], [7, 2, 7]):
        inputs = INPUTS | {"lengths": np.int32(lengths)}
        assert_close(model(inputs), results(sequence_model("bidirectional", "fed"), inputs))


@pytest.mark.parametrize("activations", [["sigmoid", "relu"], ["tanh", "sigmoid"]], ids="-".join)
def test_other_activations_and_compressed_weights(activations, tmp_path):
    model = read(sequence_model(activations=activations), tmp_path, compress=True)
    assert kinds(model) == ["GRUSequenceKernel"]
    assert_close(results(model), results(tmp_path / "model.xml"))


@pytest.mark.parametrize("options", [{"clip": 0.5}, {"clip": 0.5, "activations": ["sigmoid", "relu"]}, {"fed_r": True}])
def test_what_the_kernel_cannot_compute_stays(options, tmp_path):
    model = read(sequence_model(**options), tmp_path)
    assert kinds(model) == ["GRUSequence"]
    assert_close(results(model), results(sequence_model(**options)), tolerance=0)


def test_the_other_library_changes_nothing(tmp_path):
    read(sequence_model(), tmp_path)
    assert kinds(reloaded(sequence_model(), tmp_path)) == ["GRUSequence"]


@pytest.mark.parametrize("case", [Case(), Case(masked=True, reverse=True, candidate="relu"), Case(fed_state=False)])
def test_our_own_portable_ir(case, tmp_path):
    ov.save_model(case.model("standard"), tmp_path / "model.xml", False)
    model = compiled(tmp_path / "model.xml", "kernel")
    assert runtime_layers(model)["RNNSeq"] == runtime_layers(model)["TensorIterator"] == 0
    for inputs in (case.inputs(), case.inputs(2, 0), case.inputs(1, 70)):
        assert_close(model(inputs), case.expected(inputs))


@pytest.mark.parametrize("reset_after", [False, True])
def test_a_cell(reset_after, tmp_path):
    case = Case(reset_after=reset_after)
    x, state = (ops.parameter([-1, size]) for size in (case.width, case.hidden))
    final = lowered("standard", Recurrence("step", case.cell, x.output(0), (state.output(0),), is_one_step=True))[1]
    model, inputs = read(ov.Model([final], [x, state]), tmp_path), case.inputs(steps=1)
    assert kinds(model) == ["GRUKernel"]
    assert_close(compiled(model)([inputs["x"][:, 0], inputs["state"]]), case.expected(inputs)[1:])


def test_what_was_read_can_be_reshaped_saved_and_converted(tmp_path):
    case = Case(fed_state=False)
    model, inputs = read(case.model("standard", 2, 5), tmp_path), case.inputs(3, 7)
    model.reshape([3, 7, case.width])
    (tmp_path / "again").mkdir()
    for saved in (reloaded(model, tmp_path / "again"), convert_model(tmp_path / "again" / "model.xml")):
        assert kinds(saved) == ["GRUSequenceKernel"]
        assert_close(compiled(saved)(inputs), case.expected(inputs))


def test_weights_are_packed_once(tmp_path, monkeypatch):
    model = compiled(read(sequence_model(), tmp_path, compress=True))
    expected = list(model(INPUTS).values())
    monkeypatch.setenv("OV_GRU_KERNEL_ISA", "unknown")  # packing would now fail
    assert_close(model(INPUTS), expected, tolerance=0)
