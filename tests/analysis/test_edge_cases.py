"""Graphs on the edge of a rewrite rule's side conditions: broadcasting, guards, feedback and a batch of 1."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
import tensorflow as tf
from fusing import assert_gives, fingerprint, infer, operations, translated

from ov_gru_frontend import fuse

N, T, I, H = 3, 5, 4, 6  # noqa: E741


class Sketch:
    """A TensorFlow graph in the making, with the values to feed it."""

    def __init__(self):
        self.random, self.feed = np.random.default_rng(0), {}

    def weights(self, *shape):
        return tf.constant(self.random.uniform(-0.6, 0.6, shape), tf.float32)

    def input(self, values, shape):
        placeholder = tf.compat.v1.placeholder(values.dtype, shape)
        self.feed[placeholder.name] = values
        return placeholder

    def floats(self, *shape, dynamic=1):
        return self.input(self.random.normal(size=shape).astype(np.float32), [None] * dynamic + [*shape[dynamic:]])

    def mask(self):
        return self.input(self.random.random((N, T)) > 0.4, [None, None])

    def cell(self):
        kernel, recurrent, bias = self.weights(I, 3 * H), self.weights(H, 3 * H), self.weights(3 * H)

        def step(x, h):
            (xz, xr, xc), (hz, hr, hc) = tf.split(x @ kernel + bias, 3, -1), tf.split(h @ recurrent, 3, -1)
            z, r = tf.sigmoid(xz + hz), tf.sigmoid(xr + hr)
            return z * h + (1 - z) * tf.tanh(xc + r * hc)

        return step


def final_state(step, steps, initial):
    return tf.while_loop(lambda t, _: t < steps, lambda t, h: (t + 1, step(t, h)), [0, initial])[1]


def fused_and_checked(draw, *, optimised=False):
    """The fused model, which gives TensorFlow's result and which a second fusion leaves alone."""
    sketch = Sketch()
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        output = tf.identity(draw(sketch), "output")
        expected = session.run({output.name: output}, sketch.feed)
    model = translated(graph, expected, optimised=optimised)
    fuse(model)
    once = fingerprint(model)
    fuse(model)
    assert fingerprint(model) == once
    assert_gives(model, sketch.feed, expected)
    return model


def mask_selects_a_shared_input(sketch):
    x, mask, cell, shared = sketch.floats(N, T, I), sketch.mask(), sketch.cell(), sketch.weights(I)

    def step(t, h):
        live = mask[:, t, None]
        return tf.where(live, cell(tf.where(live, shared, x[:, t]), h), h)

    return final_state(step, T, sketch.floats(N, H))


def mask_scales_a_shared_input(sketch):
    mask, cell, shared = tf.cast(sketch.mask(), tf.float32), sketch.cell(), sketch.floats(I, dynamic=0)

    def step(t, h):
        live = mask[:, t, None]
        return live * cell(live * shared, h) + (1 - live) * h

    return final_state(step, T, sketch.floats(N, H))


def initial_state_has_one_row_at_run_time(sketch):
    x, cell = sketch.floats(N, T, I), sketch.cell()
    return final_state(lambda t, h: cell(x[:, t], h), T, sketch.floats(1, H))


def steps_are_guarded_by_the_length(sketch):
    x, h, cell = sketch.floats(N, 2, I, dynamic=2), sketch.floats(N, H), sketch.cell()
    for t in range(4):
        h = tf.cond(t < tf.shape(x)[1], lambda t=t, h=h: cell(x[:, t], h), lambda h=h: h)
    return h


def window_is_empty_in_the_first_step(sketch):
    x, cell = sketch.floats(N, T, I), sketch.cell()
    return final_state(lambda t, h: cell(x[:, t] + tf.reduce_sum(x[:, t - 1 : t], 1), h), T, sketch.floats(N, H))


@pytest.mark.parametrize(
    "draw",
    [
        mask_selects_a_shared_input,
        mask_scales_a_shared_input,
        initial_state_has_one_row_at_run_time,
        steps_are_guarded_by_the_length,
    ],
)
def test_becomes_one_sequence(draw):
    counts = operations(fused_and_checked(draw))
    assert (counts["GRUSequence"], counts["Loop"]) == (1, 0)


def test_a_slice_that_may_be_empty_is_no_read_of_one_step():
    assert operations(fused_and_checked(window_is_empty_in_the_first_step))["Loop"] == 1


@pytest.mark.parametrize("warm_up", [1, T])
def test_a_decoder_that_feeds_itself_survives_openvinos_own_fusion_of_cells(warm_up):
    def draw(sketch):
        x, h, cell, projection = sketch.floats(N, T, I), sketch.floats(N, H), sketch.cell(), sketch.weights(H, I)
        for t in range(warm_up):
            h = cell(x[:, t], h)
        for _ in range(3):
            h = cell(h @ projection, h)
        return h

    counts = operations(fused_and_checked(draw, optimised=True))
    assert (counts["GRUCell"] + counts["GRUSequence"], counts["Tanh"]) == (4, 0)


@pytest.mark.parametrize("taken", [True, False])
def test_a_step_in_one_branch_is_not_broadcast_against_the_other(taken):
    def draw(sketch):
        x, h, other, cell = sketch.floats(N, I), sketch.floats(N, H), sketch.floats(T, H), sketch.cell()
        return tf.cond(sketch.input(np.array(taken), []), lambda: cell(x, h), lambda: other)

    assert operations(fused_and_checked(draw))["GRUCell"] == 1


def test_steps_that_decide_their_own_mask():
    def draw(sketch):
        x, h, cell = sketch.floats(N, T, I), sketch.floats(N, H), sketch.cell()
        for t in range(3):
            new = cell(x[:, t], h)
            h = tf.where(new[:, :1] > 0, new, h)
        return h

    assert operations(fused_and_checked(draw))["Tanh"] == 0


@pytest.mark.parametrize("batch", [1, N])
def test_a_reversal_by_lengths_becomes_a_direction_for_any_static_batch(batch):
    def draw(sketch):
        x = sketch.floats(batch, T, I, dynamic=0)
        lengths = sketch.input(np.array([T - 1, 0, 2][:batch], np.int32), [batch])

        def run(sequence, cell):
            def step(t, h):
                return tf.where((t < lengths)[:, None], cell(sequence[:, t], h), h)

            return final_state(step, T, tf.zeros([batch, H]))

        return tf.stack([run(x, sketch.cell()), run(tf.reverse_sequence(x, lengths, 1, 0), sketch.cell())])

    sequences = [node for node in fused_and_checked(draw).get_ops() if node.get_type_name() == "GRUSequence"]
    assert sorted(node.get_attributes()["direction"] for node in sequences) == ["forward", "reverse"]


@pytest.mark.parametrize("narrow", ["bf16", "f8e4m3"])
def test_weights_in_a_type_that_numpy_lacks_are_not_misread(narrow):
    random = np.random.default_rng(0)
    x, h = ops.parameter([N, I], np.float32, name="x"), ops.parameter([N, H], np.float32, name="h")
    weights = [random.integers(-4, 5, shape).astype(np.float32) / 8 for shape in [(3 * H, I), (3 * H, H), (3 * H,)]]
    rounded = [ops.convert(ops.convert(ops.constant(array), narrow), "f32") for array in weights]
    model = ov.Model([ops.gru_cell(x, ops.gru_cell(x, h, *rounded, H), *rounded, H)], [x, h])
    model.output().set_names({"y"})
    feed = {"x": random.normal(size=(N, I)).astype(np.float32), "h": random.normal(size=(N, H)).astype(np.float32)}
    expected = {"y": infer(model, feed)["y"]}
    fuse(model)
    assert_gives(model, feed, expected)
