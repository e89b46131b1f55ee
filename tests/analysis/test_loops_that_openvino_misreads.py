"""Loops and steps that stock OpenVINO gets wrong, or that sit at the edge of what its integers hold."""

import numpy as np
import pytest
import tensorflow as tf
from fusing import assert_gives, operations
from models.checks import control_flow

import ov_gru_frontend

BATCH, STEPS, WIDTH, HIDDEN = 3, 5, 4, 6
LARGEST = 2**31 - 1
_rng = np.random.default_rng(0)
W, B, BACK = (_rng.uniform(-1, 1, shape).astype("f") for shape in [(WIDTH + HIDDEN, 24), (24,), (HIDDEN, WIDTH)])
X = _rng.normal(size=(BATCH, STEPS, WIDTH)).astype("f")


def lstm(x, h, c, order="igfo"):
    gates = dict(zip(order, tf.split(tf.nn.bias_add(tf.concat([x, h], 1) @ W, B), 4, 1), strict=True))
    c = tf.sigmoid(gates["f"] + 1.0) * c + tf.sigmoid(gates["i"]) * tf.tanh(gates["g"])
    return tf.sigmoid(gates["o"]) * tf.tanh(c), c


def zeros():
    return tf.zeros([BATCH, HIDDEN])


def checked(build, lengths=([3, 0, 5],), version=2):
    """The operations of the converted model, which has given TensorFlow's results."""
    with control_flow(version), tf.Graph().as_default() as graph:
        inputs = tf.compat.v1.placeholder("float32", X.shape, "x"), tf.compat.v1.placeholder("int32", [BATCH], "n")
        names = [tf.identity(result).name for result in tf.nest.flatten(build(*inputs))]
    model = ov_gru_frontend.convert_model(graph, output=names)
    for feed in ({"x:0": X, "n:0": np.int32(own)} for own in lengths):
        assert_gives(model, feed, dict(zip(names, tf.compat.v1.Session(graph=graph).run(names, feed), strict=True)))
    return operations(model)


@pytest.mark.parametrize("order", ["igfo", "ogfi", "ifgo"])
def test_an_lstm_decoder_keeps_its_order_of_gates(order):
    def body(t, x, h, c):
        h, c = lstm(x, h, c, order)
        return t + 1, tf.nn.softmax(h @ BACK), h, c

    assert checked(lambda x, _: tf.while_loop(lambda t, *_: t < 4, body, (0, x[:, 0], zeros(), zeros()))[2])["Loop"]


def test_steps_that_pass_on_only_h_are_no_sequence():
    def build(x, _):
        h = zeros()
        return [h := lstm(frame, h, zeros())[0] for frame in tf.unstack(x, axis=1)]

    assert not checked(build)["LSTMSequence"]


def until_finished(x, lengths, *, lead=1, stays=True):
    def body(t, finished, h, c):
        return t + 1, (t + lead >= lengths) | finished if stays else t + lead >= lengths, *lstm(x[:, t], h, c)

    start = 0, tf.equal(lengths, 0), zeros(), zeros()
    t, _, h, _ = tf.while_loop(lambda t, done, *_: ~tf.reduce_all(done), body, start, maximum_iterations=STEPS)
    return t, h


@pytest.mark.parametrize("lead", [0, 1, 3])
def test_lengths_that_stand_for_no_limit(lead):
    lengths = [3, LARGEST, 1], [2, -LARGEST, 2], [0, 0, 0]
    assert not checked(lambda x, n: until_finished(x, n, lead=lead), lengths)["Loop"]


@pytest.mark.parametrize("version", [1, 2])
def test_a_flag_that_only_the_condition_reads(version):
    lengths = [3, 0, 4], [1, 1, 1], [0, 0, 0], [-1, 0, 0]
    assert not checked(lambda x, n: until_finished(x, n, stays=False), lengths, version)["Loop"]


@pytest.mark.parametrize("version", [1, 2])
def test_such_a_flag_in_a_loop_that_stays(version):
    def build(x, n):
        start = 0, n[0] > 0, x[:, 0]
        return tf.while_loop(lambda t, go, y: go, lambda t, go, y: (t + 1, t < n[0], tf.sin(y + 1)), start)[1:]

    assert checked(build, ([3, 0, 0], [0, 0, 0]), version)["Loop"]
