"""The kernel's library, which puts the kernel into standard IR as a Core reads it."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
from cases import (
    Case,
    assert_close,
    compiled,
    core,
    each_standard_kind,
    lowered,
    once_damaged,
    operations,
    reloaded,
    runtime_layers,
)
from test_existing_sequences import INPUTS, results, sequence_model

from ov_gru_frontend import convert_model
from ov_gru_frontend.cells.recurrence import Recurrence


def read(model, folder, compress=False):
    return reloaded(model, folder, compress, library="kernel")


def kinds(model):
    return [kind for kind in operations(model) if kind.startswith(("GRU", "LSTM", "RNN"))]


@each_standard_kind
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("lengths", ["shape", "short", "ragged", "fed"])
@pytest.mark.in_turn("direction", "dynamic")
@pytest.mark.parametrize("dynamic", [False, True])
def test_directions_and_lengths(kind, direction, lengths, dynamic, tmp_path):
    """OpenVINO itself keeps to its specification only under static shapes."""
    options = {"direction": direction, "lengths": lengths, "kind": kind}
    model = read(sequence_model(**options, dynamic=dynamic), tmp_path)
    (node,) = (node for node in model.get_ops() if "GRU" in node.get_type_name())
    assert (node.get_type_name(), node.get_friendly_name()) == ("GRUKernel", "layer")
    assert [port.names for port in model.outputs] == [{"y"}, {"h"}, {"c"}][: 2 + (kind == "lstm")]
    assert_close(results(model), results(sequence_model(**options)))


def test_lengths_change_from_call_to_call(tmp_path):
    model = compiled(read(sequence_model("bidirectional", "fed", dynamic=True), tmp_path))
    for lengths in ([7, 7, 7], [1, 6, 0], [7, 2, 7]):
        inputs = INPUTS | {"lengths": np.int32(lengths)}
        assert_close(model(inputs), results(sequence_model("bidirectional", "fed"), inputs))


@pytest.mark.parametrize(
    ("kind", "activations"),
    [("gru_after", "sigmoid relu"), ("gru_before", "tanh sigmoid"), ("lstm", "tanh relu sigmoid"), ("rnn", "relu")],
)
def test_other_activations_and_compressed_weights(kind, activations, tmp_path):
    model = read(sequence_model(kind=kind, activations=activations.split()), tmp_path, compress=True)
    assert kinds(model) == ["GRUKernel"]
    assert_close(results(model), results(tmp_path / "model.xml"))


@pytest.mark.parametrize("kind", ["gru_after", "lstm", "rnn"])
@pytest.mark.parametrize("options", [{"clip": 0.5}, {"fed_r": True}], ids=str)
def test_what_the_kernel_cannot_compute_stays(kind, options, tmp_path):
    model = read(sequence_model(kind=kind, **options), tmp_path)
    assert kinds(model) == [Case(kind=kind).cell.sequence_operation]
    assert_close(results(model), results(sequence_model(kind=kind, **options)), tolerance=0)


def test_an_activation_that_may_have_an_alpha_stays(tmp_path):
    ov.save_model(sequence_model(kind="rnn", activations=["relu"], activations_alpha=[0.3]), xml := tmp_path / "m.xml")
    xml.write_text(xml.read_text().replace('"relu"', '"elu"'))  # as stock OpenVINO saves it from ONNX
    assert kinds(core("kernel").read_model(xml)) == ["RNNSequence"]


def test_the_other_library_changes_nothing(tmp_path):
    read(sequence_model(), tmp_path)
    assert kinds(reloaded(sequence_model(), tmp_path)) == ["GRUSequence"]


@pytest.mark.parametrize(
    "case",
    [
        Case(),
        Case(masked=True, reverse=True, candidate="relu"),
        Case(fed_state=False),
        Case(kind="lstm", masked=True),
        Case(kind="rnn", reverse=True),
    ],
)
def test_our_own_portable_ir(case, tmp_path):
    ov.save_model(case.model("standard"), tmp_path / "model.xml", False)
    model = compiled(tmp_path / "model.xml", "kernel")
    assert runtime_layers(model)["RNNSeq"] == runtime_layers(model)["TensorIterator"] == 0
    for inputs in (case.inputs(), case.inputs(2, 0), case.inputs(1, 70)):
        assert_close(model(inputs), case.expected(inputs, "standard"))


@each_standard_kind
def test_a_cell(kind, tmp_path):
    case = Case(kind=kind)
    sources = [ops.parameter([-1, size]) for size in (case.width, *[case.hidden] * len(case.states))]
    x, *states = (source.output(0) for source in sources)
    finals = lowered("standard", Recurrence("step", case.cell, x, tuple(states), is_one_step=True))[1:]
    model, inputs = read(ov.Model(finals, sources), tmp_path), case.inputs(steps=1)
    assert kinds(model) == ["GRUKernel"]
    actual = compiled(model)([inputs["x"][:, 0], *map(inputs.get, case.states)])
    assert_close(actual, case.expected(inputs, "standard")[1:])


@pytest.mark.parametrize(
    ("intact", "damaged", "message"),
    [
        (' y9"', '"', "index is out of range"),
        ("strides=runs,run,11,1", "strides=runs,run,12,1", "expected inputs that are long enough"),
        ("[?,1,11] [?]", "[?,2,11] [?]", "axis 1 of x2 has 2 built in, and is 1"),
    ],
)
def test_a_program_that_does_not_fit_the_ports_is_refused(intact, damaged, message, tmp_path):
    (tmp_path / "again").mkdir()
    model = read(sequence_model(kind="lstm"), tmp_path)
    with pytest.raises(RuntimeError, match=message):
        results(once_damaged(model, tmp_path / "again", intact, damaged))


def test_what_was_read_can_be_reshaped_saved_and_converted(tmp_path):
    case = Case(fed_state=False)
    model, inputs = read(case.model("standard", 2, 5), tmp_path), case.inputs(3, 7)
    model.reshape([3, 7, case.width])
    (tmp_path / "again").mkdir()
    for saved in (reloaded(model, tmp_path / "again"), convert_model(tmp_path / "again" / "model.xml")):
        assert kinds(saved) == ["GRUKernel"]
        assert_close(compiled(saved)(inputs), case.expected(inputs))


def test_weights_are_packed_once(tmp_path, monkeypatch):
    model = compiled(read(sequence_model(), tmp_path, compress=True))
    expected = list(model(INPUTS).values())
    monkeypatch.setenv("OV_GRU_KERNEL_ISA", "unknown")  # packing would now fail
    assert_close(model(INPUTS), expected, tolerance=0)
