"""The LSTM and the simple RNN under the conditions that have spoilt GRUs."""

import nncf
import numpy as np
import pytest
import tensorflow as tf
from deploying import BF16, F32, HIDDEN, ONE_THREAD, WIDTH, kinds, lstm_cell, noise, rnn_cell, save

CELLS = {"LSTM": (lstm_cell, 2), "RNN": (rnn_cell, 1)}  # with the number of states
each_kind = pytest.mark.parametrize("kind", CELLS)
masked_or_not = pytest.mark.parametrize("masked", [False, True], ids=["plain", "masked"])


def saved_layer(folder, kind, batch, steps, masked, squash=tf.tanh):
    """It takes x and the states. A step is masked where its first feature is negative."""
    make, count = CELLS[kind]
    cell = make(squash)

    def run(x, *starts):
        def body(t, states, outputs):
            new = cell(x[:, t], *states)
            if masked:
                new = tuple(map(tf.where, [x[:, t, :1] > 0] * count, new, states))
            return t + 1, new, outputs.write(t, new[0])

        size = tf.shape(x)[1]
        _, finals, outputs = tf.while_loop(lambda t, *_: t < size, body, (0, starts, tf.TensorArray(tf.float32, size)))
        return outputs.stack(), finals

    return save(folder, run, [batch, steps, WIDTH], *[[batch, HIDDEN]] * count)


def feed(kind, batch, steps):
    return [noise(batch, steps, WIDTH), *(noise(batch, HIDDEN) for _ in range(CELLS[kind][1]))]


def assert_fused(model, kind):
    found = kinds(model)
    assert (found.count(f"{kind}Sequence") + found.count("GRUKernel"), found.count("Loop")) == (1, 0)


@each_kind
@masked_or_not
@pytest.mark.parametrize("options", [{}, BF16], ids=["f32", "bf16"])
@pytest.mark.in_turn("route")
def test_a_static_batch_of_one(tmp_path, route, kind, masked, options):
    feeds = [feed(kind, 1, 5) for _ in range(3)]
    feeds[1][0][..., 0] = -1
    assert_fused(saved_layer(tmp_path, kind, 1, 5, masked).check(route, feeds, **options), kind)


@each_kind
@masked_or_not
@pytest.mark.parametrize("squash", [tf.tanh, tf.sigmoid], ids=["tanh", "sigmoid"])
@pytest.mark.in_turn("squash")
def test_no_steps_on_one_thread(tmp_path, kind, masked, squash):
    saved = saved_layer(tmp_path, kind, 2, None, masked, squash)
    assert_fused(saved.check("ovc", [feed(kind, 2, steps) for steps in (3, 0, 2)]), kind)


@each_kind
@masked_or_not
def test_reshaping(tmp_path, kind, masked):
    saved = saved_layer(tmp_path, kind, None, None, masked)
    model = saved.converted("ovc")
    assert_fused(model, kind)
    for batch, steps in [(1, 1), (3, 5), (1, 4)]:
        feeds = [feed(kind, batch, steps)]
        model.reshape({name: value.shape for name, value in zip(saved.inputs, feeds[0], strict=True)})
        for actual, wanted in zip(*saved.results(model, feeds, ONE_THREAD), *saved.expected(feeds), strict=True):
            np.testing.assert_allclose(actual, wanted, 1e-4, 1e-4, strict=True)


@each_kind
@masked_or_not
@pytest.mark.parametrize("batch", [1, None])
@pytest.mark.in_turn("batch")
def test_quantised_as_accurately_as_stock(tmp_path, kind, masked, batch):
    saved, feeds = saved_layer(tmp_path, kind, batch, 8, masked), [feed(kind, batch or 2, 8) for _ in range(8)]
    expected = tf.nest.flatten(saved.expected(feeds))

    def error(model):
        quantised = nncf.quantize(model, nncf.Dataset(feeds), subset_size=len(feeds))
        pairs = zip(tf.nest.flatten(saved.results(quantised, feeds, F32)), expected, strict=True)
        return max(np.abs(actual - wanted).max() for actual, wanted in pairs)

    assert_fused(fused := saved.converted("ovc"), kind)
    assert error(fused) <= 1.05 * error(saved.converted("stock")) + 1e-4
