"""What the kernel target puts into one node. The same model with standard operations is the reference."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
from cases import Case, assert_close, compiled, layers_of, lowered, operations, reloaded

from ov_gru_frontend import fuse
from ov_gru_frontend.cells.recurrence import Recurrence
from ov_gru_frontend.safeguards.built_in_sizes import BuiltInSizes

WIDTH = 6


class Builder:
    def __init__(self, batch, steps):
        self.random = np.random.default_rng(0)
        self.x, self.other = (ops.parameter([batch, steps, WIDTH], name=name) for name in ("x", "other"))
        self.mask = ops.parameter([batch, steps], bool, name="mask")

    def weights(self, *shape):
        return (self.random.uniform(-1, 1, shape) / np.sqrt(shape[0])).astype(np.float32)

    def both(self, x, hidden, start=None, masked=False, reverse=False, **form):
        x = x if isinstance(x, ov.Output) else x.output(0)
        cell = Case(hidden, width_of(x), scale=self.random.uniform(0.8, 1), **form).cell
        return lowered(
            "standard", Recurrence("gru", cell, x, (start,), self.mask.output(0) if masked else None, reverse)
        )

    def gru(self, *arguments, **form):
        return self.both(*arguments, **form)[0]

    def final(self, *arguments, **form):
        return self.both(*arguments, **form)[1]

    def dense(self, x, units, activation=lambda x: x):
        return activation(ops.add(ops.matmul(x, self.weights(width_of(x), units), False, False), self.weights(units)))

    def flattened(self, x, units):
        """As tensordot and TimeDistributed spell it."""
        flat = self.dense(ops.reshape(x, [-1, width_of(x)], False), units, ops.tanh)
        return ops.reshape(flat, ops.concat([ops.gather(ops.shape_of(x), [0, 1], 0), ops.constant([units])], 0), False)

    def zeroed(self, y, mask=None):
        return ops.select(ops.unsqueeze(mask or self.mask, 2), y, np.float32(0))


def width_of(x):
    return (x if isinstance(x, ov.Output) else x.output(0)).get_partial_shape()[-1].get_length()


def swapped(x):
    return ops.transpose(x, [1, 0, 2])


def softmax(x):
    return ops.softmax(x, -1)


def lacking(x):
    """The kernel has no such layer."""
    return ops.cum_sum(x, np.int32(1))


def denoiser(b):
    front = b.dense(b.x, 5, ops.tanh)
    first = b.gru(front, 7, kind="gru_before")
    second = b.gru(ops.concat([front, first, b.x], 2), 19)
    return [b.dense(ops.concat([first, second], -1), 3, ops.sigmoid), b.dense(first, 1)]


def tagger(b):
    directions = [b.zeroed(b.gru(b.x, 9, masked=True, reverse=reverse)) for reverse in (False, True)]
    return [b.dense(ops.concat(directions, 2), 17, softmax)]


def two_bidirectional(b):
    lower = ops.concat([b.gru(b.x, 9), b.gru(b.x, 9, reverse=True)], 2)
    return [lower, ops.concat([b.final(lower, 4), b.final(lower, 4, reverse=True)], 1)]


def logits_and_scores(b):
    logits = b.dense(b.final(b.x, 9), 4)
    return [logits, softmax(logits), ops.relu(ops.relu(logits))]


def across_levels(b):
    first = b.gru(b.x, 7)
    second = b.gru(ops.concat([first, lacking(first)], 2), 5)
    return [ops.concat([first, second], 2)]


def same_twice(b):
    y = b.gru(b.x, 7)
    return [y, swapped(swapped(y)), ops.concat([y, y], 2)]


GRU, DENSE, MAP, JOIN, NORMALISE = "gru", "dense", "map", "join", "normalise"
# A function of a Builder, and the layers of each node.
MODELS = {
    "classifier": (
        lambda b: [b.dense(b.dense(b.final(b.gru(b.x, 7), 9), 5, ops.relu), 3, softmax)],
        [[GRU, GRU, DENSE, DENSE, NORMALISE]],
    ),
    "denoiser": (denoiser, [[DENSE, GRU, GRU, DENSE, DENSE]]),
    "tagger": (tagger, [[GRU, GRU, MAP, MAP, DENSE, NORMALISE]]),
    "two_bidirectional": (two_bidirectional, [[*[GRU] * 4, JOIN, JOIN]]),
    "flattened": (lambda b: [b.flattened(b.gru(b.flattened(b.x, 4), 7), 3)], [[DENSE, GRU, DENSE]]),
    "time_major": (lambda b: [b.dense(swapped(b.gru(swapped(b.dense(swapped(b.x), 4)), 7)), 1)], [[DENSE, GRU, DENSE]]),
    "two_encoders": (
        lambda b: [b.dense(ops.concat([b.final(b.x, 7), b.final(b.other, 5)], 1), 3)],
        [[GRU, GRU, DENSE]],
    ),
    "decoder": (lambda b: [b.dense(b.gru(b.other, 7, b.final(b.x, 7)), 3)], [[GRU, GRU, DENSE]]),
    "across_levels": (across_levels, [[GRU], [GRU, JOIN]]),
    "logits_and_scores": (logits_and_scores, [[GRU, DENSE, NORMALISE, MAP]]),
    "same_twice": (same_twice, [[GRU, JOIN]]),
    "over_the_batch": (lambda b: [b.gru(swapped(b.gru(b.x, 7)), 5)], [[GRU, GRU]]),
    "softmax_over_time": (lambda b: [ops.softmax(b.dense(b.gru(b.x, 7), 3), 1)], [[GRU, DENSE, JOIN, NORMALISE]]),
    "joined_in_time": (
        lambda b: [ops.concat([b.gru(b.x, 7), b.gru(b.x, 7, kind="gru_before")], 1)],
        [[GRU, GRU, JOIN]],
    ),
    "another_mask": (lambda b: [b.zeroed(b.gru(b.x, 7, masked=True), ops.logical_not(b.mask))], [[GRU, MAP]]),
    "large_head": (lambda b: [b.dense(b.final(b.x, 7), 10_000)], [[GRU, DENSE]]),
}


def built(function, batch=-1, steps=-1):
    builder = Builder(batch, steps)
    outputs = [output if isinstance(output, ov.Output) else output.output(0) for output in function(builder)]
    for index, output in enumerate(outputs):
        output.set_names({f"output{index}"})
    return ov.Model(outputs, [builder.x, builder.other, builder.mask])


def drawn(batch, steps):
    random = np.random.default_rng(1)
    x, other = random.standard_normal((2, batch, steps, WIDTH), np.float32)
    return {"x": x, "other": other, "mask": random.random((batch, steps)) < 0.7}


def fused(function, *shape):
    model = built(function, *shape)
    assert not fuse(model, target="kernel").refused
    return model


def assert_same(model, function, inputs, tolerance=1e-5):
    expected = compiled(built(function, *inputs["mask"].shape))(inputs)
    assert_close(compiled(model)(inputs), list(expected.values()), tolerance)


@pytest.mark.parametrize("name", MODELS)
def test_the_layers_of_each_node(name):
    function, layers = MODELS[name]
    assert layers_of(fused(function, -1, 4)) == layers


@pytest.mark.parametrize("name", MODELS)
def test_open_shapes(name, tmp_path):
    function, _ = MODELS[name]
    model = reloaded(fused(function), tmp_path)
    assert [port.names for port in model.outputs] == [port.names for port in built(function).outputs]
    for shape in [(3, 4), (1, 2), (67, 3)]:
        assert_same(model, function, drawn(*shape))


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("shape", [(1, 5), (4, 4), (3, 1), (1, 1)], ids=str)
@pytest.mark.in_turn("shape")
@pytest.mark.every_other
def test_static_shapes(name, shape):
    function, _ = MODELS[name]
    assert_same(fused(function, *shape), function, drawn(*shape))


@pytest.mark.parametrize("name", ["classifier", "denoiser", "tagger", "two_bidirectional", "flattened"])
@pytest.mark.parametrize("shape", [(1, 5), (-1, -1)], ids=str)
def test_nothing_else_is_left(name, shape):
    assert set(operations(fused(MODELS[name][0], *shape))) == {"Parameter", "Constant", "GRUKernel", "Result"}


def test_steps_that_nothing_reads_are_no_output():
    (node,) = (
        node for node in fused(lambda b: [b.final(b.x, 7)], -1, 4).get_ops() if node.get_type_name() == "GRUKernel"
    )
    assert node.get_attributes()["outputs"] == "h0"


@pytest.mark.parametrize(("batch", "steps"), [(0, 3), (2, 0)])
def test_nothing_to_run_on(batch, steps):
    shapes = [result.shape for result in compiled(fused(denoiser))(drawn(batch, steps)).values()]
    assert shapes == [(batch, steps, 3), (batch, steps, 1)]


def test_two_encoders_take_different_lengths():
    function, inputs = MODELS["two_encoders"][0], drawn(2, 3) | {"other": drawn(2, 8)["other"]}
    assert_close(compiled(fused(function))(inputs), list(compiled(built(function))(inputs).values()))


@pytest.mark.parametrize("bias_shape", [(4, 1), (4, 3), (2, 1, 1, 3)], ids=str)
def test_a_sum_that_is_no_bias_is_a_layer_of_its_own(bias_shape):
    def function(b):
        return [ops.add(b.dense(b.gru(b.x, 7), 3), b.weights(*bias_shape))]

    model = fused(function, 4, 4)
    assert layers_of(model) == [[GRU, DENSE, MAP]]
    assert_same(model, function, drawn(4, 4))


@pytest.mark.parametrize("stop", [4, 5, 6])
def test_a_slice_in_time_is_a_view(stop):
    def function(b):
        return [b.gru(ops.slice(b.gru(b.x, 7), [0], [stop], [1], [1]), 5)]

    model = fused(function, 2, 5)
    assert layers_of(model) == [[GRU, GRU]]
    for batch in (2, 3):
        model.reshape({name: list(array.shape) for name, array in drawn(batch, 5).items()})
        assert_same(model, function, drawn(batch, 5))
    with pytest.raises(RuntimeError, match=r"5 .*built in"):
        model.reshape({"x": [3, 6, WIDTH]})


@pytest.mark.parametrize(("target", "free", "bound"), [([-1, 5, 7], (3, 5), (1, 20)), ([1, -1, 7], (1, 20), (3, 5))])
def test_a_reshape_that_is_idle_only_at_these_sizes_limits_them(target, free, bound, monkeypatch):
    def function(b):
        return [b.gru(ops.reshape(b.gru(b.x, 7), target, False), 5)]

    with pytest.raises(RuntimeError, match=r"x has the size .* built in"):
        fused(function, 1, 5).reshape({"x": [*bound, WIDTH]})

    monkeypatch.setattr(BuiltInSizes, "pin", lambda *_: None)  # the node itself does what the reshape says
    model = fused(function, 1, 5)
    assert layers_of(model) == [[GRU, GRU]]
    for shape in (free, bound):
        model.reshape({name: list(array.shape) for name, array in drawn(*shape).items()})
        assert_same(model, function, drawn(*shape))


def test_such_a_reshape_at_the_end_limits_them_too():
    with pytest.raises(RuntimeError, match="5 on axis 1 built in"):
        fused(lambda b: [ops.reshape(b.gru(b.x, 7), [-1, 5, 7], False)], 1, 5).reshape({"x": [1, 20, WIDTH]})


def test_an_operand_is_not_taken_from_behind_its_own_layer():
    def function(b):
        head = b.dense(ops.concat([swapped(b.gru(b.x, 7)), b.other], 2), WIDTH)
        return [head, b.gru(swapped(ops.reshape(b.other, ops.shape_of(head), False)), 5)]

    assert_same(fused(function, 4, 4), function, drawn(4, 4))


@pytest.mark.parametrize("scale", [1e6, 1e-9])
def test_a_head_beyond_f16_survives_compression(scale, tmp_path):
    def function(b):
        product = ops.matmul(b.final(b.x, 20), np.abs(b.weights(20, 1)) * np.float32(scale), False, False)
        return [ops.add(product, np.float32([scale]))]

    actual, inputs = compiled(reloaded(fused(function), tmp_path, compress_to_fp16=True)), drawn(3, 4)
    np.testing.assert_allclose(actual(inputs)[0], compiled(built(function))(inputs)[0], rtol=5e-3)


def test_softmax_of_large_logits_and_nan():
    def function(b):
        return [softmax(ops.matmul(b.final(b.x, 7), b.weights(7, 21) * np.float32(300), False, False))]

    inputs = drawn(3, 4)
    assert_same(fused(function), function, inputs, tolerance=1e-4)
    inputs["x"][1, 0, 0] = np.nan
    assert np.isnan(compiled(fused(function))(inputs)[0]).sum(1).tolist() == [0, 21, 0]


def test_a_deep_head_is_read_without_deep_recursion():
    def function(b):
        y = b.final(b.x, 4)
        for _ in range(400):
            y = b.dense(y, 4, ops.tanh)
        return [y]

    assert_same(fused(function), function, drawn(2, 3))


def pipelined(b):
    lower = b.zeroed(b.gru(b.dense(b.x, 30, ops.tanh), 70, masked=True, kind="gru_before"))
    upper, final = b.both(ops.concat([lower, b.x], 2), 60, masked=True)
    return [lower, b.dense(upper, 5, softmax), b.dense(final, 2)]


def top_heavy(b):
    """The first thread also projects the upper layer's input."""
    front = b.dense(b.x, 90, ops.tanh)
    upper, final = b.both(ops.concat([b.gru(front, 11), front], 2), 91, masked=True, kind="gru_before")
    return [b.dense(upper, 5), final]


def wide_input(b):
    """The first thread does nothing but project."""
    return list(b.both(lacking(b.dense(b.x, 200)), 43, masked=True))


def side_by_side(b):
    return [ops.concat([b.gru(b.x, 70, masked=True, reverse=reverse) for reverse in (False, True)], 2)]


@pytest.mark.parametrize("function", [pipelined, top_heavy, wide_input, side_by_side])
@pytest.mark.parametrize("shape", [(1, 23), (1, 45), (1, 301), (1, 513), (5, 40)], ids=str)
@pytest.mark.in_turn("shape")
def test_threads_do_not_change_a_bit(function, shape):
    model, inputs = fused(function), drawn(*shape)
    alone, together = (compiled(model, INFERENCE_NUM_THREADS=count) for count in (1, 0))
    for _ in range(5):
        assert_close(together(inputs), list(alone(inputs).values()), tolerance=0)
    assert_same(model, function, inputs)
