"""A call with one row and one step must not spoil later calls. On Arm it would: tools/test-wheel runs this there."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
from cases import Case, assert_close, compiled, core, operations, reloaded, runtime_layers

from ov_gru_frontend import convert_model, fuse

WIDTH, HIDDEN = 6, 11
SIZES = [(3, 5), (1, 1), (3, 5), (2, 1), (0, 1), (1, 4), (1, 1)]
KINDS = {"GRU": (ops.gru_sequence, 3), "LSTM": (ops.lstm_sequence, 4), "RNN": (ops.rnn_sequence, 1)}


def own_node(kind, direction="forward", batch=-1, steps=-1, outputs=slice(None)):
    """As a user's IR has it."""
    (operation, gates), count, random = KINDS[kind], 1 + (direction == "bidirectional"), np.random.default_rng(0)
    shapes = [(gates * HIDDEN, WIDTH), (gates * HIDDEN, HIDDEN), (gates * HIDDEN,)]
    weights = [random.uniform(-0.4, 0.4, (count, *shape)).astype(np.float32) for shape in shapes]
    x = ops.parameter([batch, steps, WIDTH], name="x")
    rows, length = (ops.gather(ops.shape_of(x), [axis], 0) for axis in (0, 1))
    start = ops.broadcast(np.float32(0.2), ops.concat([rows, ops.constant([count, HIDDEN])], 0))
    node = operation(x, *[start] * (1 + (kind == "LSTM")), ops.broadcast(length, rows), *weights, HIDDEN, direction)
    return ov.Model(node.outputs()[outputs], [x])


def sequence_of(model):
    (node,) = (node for node in model.get_ops() if node.get_type_name().endswith("Sequence"))
    return node


def assert_right_at_any_size(model, original, all_sizes=SIZES):
    """The reference is compiled anew for each call."""
    running = compiled(model)
    assert runtime_layers(running)["RNNSeq"] and not runtime_layers(running)["TensorIterator"]
    request = running.create_infer_request()
    for sizes in all_sizes:
        x = np.random.default_rng(sizes).standard_normal((*sizes, WIDTH), np.float32)
        assert_close(list(request.infer(x).values()), list(compiled(original)(x).values()))

    # On other processors, only this shows it.
    probe = compiled(ov.Model([ops.shape_of(sequence_of(model).input_value(0))], model.get_parameters()))
    for sizes in all_sizes:
        padded = (2, 1) if sizes == (1, 1) else tuple(size or 2 for size in sizes)
        assert tuple(probe(np.zeros((*sizes, WIDTH), np.float32))[0][:2]) == padded


def open_sizes(model, steps):
    """Gives the sizes that the model takes then. A single step counts as built in."""
    if steps != 1:
        model.reshape([-1, -1, WIDTH])
        return SIZES
    with pytest.raises(RuntimeError, match="1 on axis 1 built in"):
        model.clone().reshape([-1, 5, WIDTH])
    model.reshape([-1, 1, WIDTH])
    return [(batch, 1) for batch, _ in SIZES]


@pytest.mark.parametrize("outputs", [slice(None), slice(-1, None)], ids=["all", "final"])
@pytest.mark.parametrize(("kind", "direction"), [("GRU", "bidirectional"), ("LSTM", "forward"), ("RNN", "reverse")])
@pytest.mark.in_turn("outputs")
def test_an_open_batch(kind, direction, outputs, tmp_path):
    original = own_node(kind, direction, outputs=outputs)
    fuse(fused := original.clone())
    converted_twice = convert_model(reloaded(convert_model(original), tmp_path))
    for model in (fused, converted_twice):
        assert operations(model)["Pad"] == 1 + len(sequence_of(model).outputs()[1:])
        assert_right_at_any_size(model, original)


@pytest.mark.parametrize("sizes", [(3, 5), (1, 5), (3, 1)], ids=str)
def test_static_sizes_are_not_padded_until_a_reshape_opens_them(sizes, tmp_path):
    model = reloaded(convert_model(own_node("GRU", "forward", *sizes)), tmp_path)
    assert not runtime_layers(compiled(model))["Pad"]
    all_sizes = open_sizes(model, sizes[1])
    assert_right_at_any_size(model, own_node("GRU"), all_sizes)


@pytest.mark.parametrize("sizes", [(-1, 5), (3, -1)], ids=str)
def test_one_open_size_behind_a_softmax(sizes):
    """There, one row or one step is enough."""
    x, upper = ops.parameter([*sizes, WIDTH]), own_node("GRU", "forward", *sizes)
    upper.get_parameters()[0].output(0).replace(ops.softmax(x, 2).output(0))
    original = ov.Model(upper.get_results(), [x])
    running = compiled(convert_model(original))
    for size in (4, 1, 2):
        x = np.random.default_rng(size).standard_normal([size if own < 0 else own for own in (*sizes, WIDTH)], "f")
        assert_close(list(running(x).values()), list(compiled(original)(x).values()))
    assert runtime_layers(running)["Pad"]  # on other processors, only this shows it


@pytest.mark.parametrize("steps", [1, -1])
def test_one_row_needs_none_until_it_is_opened(steps):
    model = convert_model(own_node("GRU", "forward", 1, steps))
    assert not operations(model)["Pad"]
    all_sizes = open_sizes(model, steps)
    fuse(model)
    assert_right_at_any_size(model, own_node("GRU"), all_sizes)


@pytest.mark.parametrize("masked", [False, True])
def test_fusion_and_the_library_see_through_it(masked, tmp_path):
    case = Case(masked=masked)
    fuse(model := case.model("standard"))
    before = (model := reloaded(model, tmp_path)).get_ordered_ops()
    assert operations(model)["Pad"]
    assert fuse(model).fused[0].form.masked == masked
    assert model.get_ordered_ops() == before
    fuse(model, target="kernel")
    replaced = core("kernel").read_model(tmp_path / "model.xml")
    assert operations(model)["Pad"] == operations(model)["GatherND"] == operations(replaced)["GRUSequence"] == 0
    for running in (compiled(model), compiled(replaced, "kernel")):
        for inputs in (case.inputs(1, 1), case.inputs()):
            assert_close(list(running(inputs).values()), case.expected(inputs))
