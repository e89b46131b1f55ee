"""Plain `nncf.quantize` gives a model that compiles, and is as accurate as stock OpenVINO's after it."""

import nncf
import numpy as np
import pytest
import tensorflow as tf
from deploying import F32, HIDDEN, WIDTH, gru_cell, kinds, noise, run_over, save, weights

from ov_gru_frontend.graph.uses import users_of

TABLE, FRONT, HEAD = weights(3000, WIDTH), noise(WIDTH, WIDTH) / 2, noise(HIDDEN, 3) / 2
CELL, WIDE_CELL = gru_cell(), gru_cell(HIDDEN)


def masked(x, live):
    return run_over(x, lambda t, h: tf.where(live[:, t, None], CELL(x[:, t], h), h))


def residual(x):
    x = tf.concat([x, x[..., :2]], 2)

    def step(carried, x):
        h = WIDE_CELL(x, carried[0])
        return h, h + x

    return tf.scan(step, tf.transpose(x, [1, 0, 2]), (tf.zeros_like(x[:, 0]),) * 2)[1]


def features(batch):
    """One of them is far larger than the rest, as the first of MFCCs is."""
    return noise(batch, 8, WIDTH) * np.float32([1, 1, 1, 40])


def tokens(batch):
    ids = np.abs(noise(batch, 8) * np.float32([3, 3, 3, 3, 700, 700, 700, 700])).round().clip(0, 2999)
    ids[:, 5] = 0
    return ids


MODELS = {
    "first_layer": (lambda x: run_over(x, lambda t, h: CELL(x[:, t], h)), features),
    "between_layers": (lambda x: masked(y := tf.nn.relu(x / 40 @ FRONT), y[..., 0] < 9)[0] @ HEAD, features),
    "masked": (lambda x: masked(x, x[..., 0] > -0.5), features),
    "float_ids": (lambda x: masked(tf.gather(TABLE, tf.cast(x, tf.int32)), tf.not_equal(x, 0)), tokens),
    "residual": (residual, features),
    "one_step": (lambda x: CELL(tf.nn.relu(tf.tanh(9 * x[:, 0]) @ FRONT), tf.tile(x[:, 1, :2], [1, 3])), features),
}


@pytest.mark.parametrize("batch", [1, None])
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.in_turn("route", "batch")
@pytest.mark.every_other
def test_as_accurate_as_stock(tmp_path, route, name, batch):
    run, draw = MODELS[name]
    feeds = [[draw(batch or 2)] for _ in range(8)]
    saved = save(tmp_path, run, [batch, *feeds[0][0].shape[1:]])
    expected = saved.expected(feeds)

    def error(model):
        quantised = nncf.quantize(model, nncf.Dataset(feeds), subset_size=len(feeds))
        pairs = zip(tf.nest.flatten(saved.results(quantised, feeds, F32)), tf.nest.flatten(expected), strict=True)
        return max(np.abs(actual - wanted).max() for actual, wanted in pairs)

    fused = saved.converted(route)
    assert "Loop" not in kinds(fused)
    live = set(fused.get_ops())  # NNCF looks up every reader, also a replaced node that garbage still holds
    assert all(users_of(output) <= live for node in live for output in node.outputs())
    assert error(fused) <= 1.05 * error(saved.converted("stock")) + 1e-4
