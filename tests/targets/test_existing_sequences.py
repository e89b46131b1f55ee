"""A sequence operation that is already in a model. OpenVINO's own results, under static shapes, are the reference."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
from cases import Case, assert_close, compiled, each_standard_kind, layers_of, operations, reloaded

from ov_gru_frontend import convert_model, fuse

BATCH, STEPS, WIDTH, HIDDEN = 3, 7, 6, 11
RAGGED = np.array([4, 0, 7], np.int32)
INPUTS = {
    "x": np.random.default_rng(0).standard_normal((BATCH, STEPS, WIDTH), np.float32),
    "state": np.random.default_rng(1).uniform(-1, 1, (BATCH, 2, HIDDEN)).astype(np.float32),
    "lengths": RAGGED,
}


def sequence_model(direction="forward", lengths="shape", *, kind="gru_after", dynamic=False, fed_r=False, **attributes):
    count, random = 1 + (direction == "bidirectional"), np.random.default_rng(2)
    batch, steps = (-1, -1) if dynamic else (BATCH, STEPS)
    x, states = ops.parameter([batch, steps, WIDTH], name="x"), ops.parameter([batch, 2, HIDDEN], name="state")
    fed_lengths = ops.parameter([batch], np.int32, name="lengths")
    shapes = [weights.shape for weights in Case(HIDDEN, WIDTH, kind).cell.packed()]
    w, r, b = (random.uniform(-0.3, 0.3, (count, *shape)).astype(np.float32) for shape in shapes)
    sizes = [ops.gather(ops.shape_of(x), [axis], 0) for axis in range(3)]
    lengths = {
        "shape": ops.broadcast(sizes[1], sizes[0]),
        "width": ops.broadcast(sizes[2], sizes[0]),
        "full": np.full(BATCH, STEPS),
        "short": np.full(BATCH, STEPS - 2),
        "ragged": RAGGED,
        "fed": fed_lengths,
    }[lengths]
    r = ops.multiply(r, ops.reduce_max(states, [0, 1, 2])) if fed_r else r
    state = ops.slice(states, [0], [count], [1], [1])
    if kind == "lstm":
        node = ops.lstm_sequence(x, state, ops.abs(state), lengths, w, r, b, HIDDEN, direction, **attributes)
    elif kind == "rnn":
        node = ops.rnn_sequence(x, state, lengths, w, r, b, HIDDEN, direction, **attributes)
    else:
        node = ops.gru_sequence(
            x, state, lengths, w, r, b, HIDDEN, direction, linear_before_reset=kind == "gru_after", **attributes
        )
    node.set_friendly_name("layer")
    for output, name in zip(node.outputs(), ["y", "h", "c"], strict=False):
        output.set_names({name})
    return ov.Model(node.outputs(), [x, states, fed_lengths])


def results(model, inputs=INPUTS):
    return list(compiled(model)(inputs).values())


@each_standard_kind
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("lengths", ["shape", "full", "width", "short", "ragged", "fed"])
@pytest.mark.in_turn("direction")
@pytest.mark.every_other
def test_directions_and_lengths(kind, direction, lengths, tmp_path):
    options = {"direction": direction, "lengths": lengths, "kind": kind}
    expected = results(sequence_model(**options))
    directions = ["forward", "reverse"] if direction == "bidirectional" else [direction]
    for dynamic in (False, True)[: 1 + (lengths != "full")]:
        model = sequence_model(**options, dynamic=dynamic)
        shapes = [port.partial_shape for port in model.outputs]
        report = fuse(model, target="kernel")
        assert [(f.name, f.source, f.fused_into, f.form.direction, f.form.masked) for f in report.recurrences] == [
            ("layer", "sequence", "GRUKernel", name, lengths not in ("shape", "full")) for name in directions
        ]
        model = reloaded(model, tmp_path)
        (layers,) = layers_of(model)
        assert [own for own in layers if own in ("gru", "lstm", "rnn")] == [Case(kind=kind).family] * len(directions)
        assert not any(name.endswith("Sequence") for name in operations(model))
        assert [port.names for port in model.outputs] == [{"y"}, {"h"}, {"c"}][: len(expected)]
        assert all(port.partial_shape.refines(shape) for port, shape in zip(model.outputs, shapes, strict=True))
        assert_close(results(model), expected)


def test_relu_and_compressed_weights(tmp_path):
    model = reloaded(sequence_model(activations=["sigmoid", "relu"]), tmp_path, compress_to_fp16=True)
    expected = results(model)
    assert fuse(model, target="kernel").fused[0].form.candidate_activation == "relu"
    assert_close(results(model), expected)


@pytest.mark.parametrize(("options", "reason"), [({"clip": 0.5}, "clips its gates"), ({"fed_r": True}, "not constant")])
def test_what_the_kernel_cannot_express_stays(options, reason):
    model = sequence_model(**options)
    before = model.get_ordered_ops()
    (finding,) = fuse(model, target="kernel").recurrences
    assert reason in finding.reason
    assert model.get_ordered_ops() == before


@pytest.mark.parametrize(("options", "count"), [({"direction": "bidirectional"}, 2), ({"clip": 0.5}, 1)])
def test_the_standard_target_reports_it_and_changes_nothing(options, count):
    model = sequence_model(**options)
    before = model.get_ordered_ops()
    assert [finding.fused_into for finding in fuse(model).recurrences] == ["GRUSequence"] * count
    assert model.get_ordered_ops() == before


@pytest.mark.parametrize("case", [Case(masked=True, reverse=True), Case(masked=True, fed_state=False), Case()])
@pytest.mark.parametrize("compress", [False, True])
def test_standard_ir_becomes_what_the_kernel_target_builds(case, compress, tmp_path):
    ov.save_model(case.model("standard"), tmp_path / "standard.xml", compress)
    expected = results(tmp_path / "standard.xml", case.inputs())
    model = convert_model(tmp_path / "standard.xml", target="kernel")
    (node,) = (node for node in model.get_ops() if node.get_type_name() == "GRUKernel")
    assert node.get_input_size() == 2 + case.masked + case.fed_state
    assert operations(model)["Concat"] == operations(model)["Broadcast"] == 0
    assert_close(results(model, case.inputs()), expected)


@pytest.mark.parametrize("changed", [0, 1], ids=["order_of_the_input", "places_in_the_history"])
def test_lookups_that_only_resemble_a_mask_stay(changed):
    case = Case(masked=True)
    model, inputs = case.model("standard"), case.inputs()
    inputs["x"] = np.nan_to_num(inputs["x"], nan=0.5)
    for lookup in [node for node in model.get_ordered_ops() if node.get_type_name() == "GatherND"][changed:][
        : 1 + changed
    ]:
        lookup.input(1).replace_source_output(ops.minimum(lookup.input_value(1), np.int32(2)).output(0))
    expected = results(model, inputs)
    assert not fuse(model, target="kernel").fused[0].form.masked
    assert_close(results(model, inputs), expected)


def test_stacked_sequences_in_a_branch():
    lower, upper = Case(fed_state=False).model("standard"), Case(5, 11, fed_state=False).model("standard")
    upper.get_parameters()[0].output(0).replace(lower.get_results()[0].input_value(0))
    both = ov.Model([upper.get_results()[0]], lower.get_parameters())
    x, flag, inner = ops.parameter([-1, -1, WIDTH]), ops.parameter([], bool), ops.parameter([-1, -1, WIDTH])
    other, branch = ov.Model([ops.slice(inner, [0], [5], [1], [2])], [inner]), ops.if_op(flag)
    branch.set_then_body(both)
    branch.set_else_body(other)
    branch.set_input(x.output(0), both.get_parameters()[0], inner)
    model = ov.Model([branch.set_output(both.get_results()[0], other.get_results()[0])], [x, flag])
    inputs = [INPUTS["x"], np.array(True)]
    expected = results(model, inputs)
    assert [finding.fused_into for finding in fuse(model, target="kernel").recurrences] == ["GRUKernel"] * 2
    assert_close(results(model, inputs), expected)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(("target", "operation"), [("standard", "GRUSequence"), ("kernel", "GRUKernel")])
def test_streaming(target, operation, masked, tmp_path):
    case = Case(fed_state=False, masked=masked)
    ov.save_model(case.model("standard"), tmp_path / "standard.xml", False)
    model, inputs = convert_model(tmp_path / "standard.xml", target=target, stateful=True), case.inputs()
    assert (operations(model)[operation], len(model.get_sinks())) == (1, 1)
    request = compiled(model).create_infer_request()
    feeds = zip(*(np.split(values, [1, 5], axis=1) for values in inputs.values()), strict=True)
    assert_close([np.concatenate([request.infer(feed)[0] for feed in feeds], 1)], case.expected(inputs)[:1])
