"""Loops whose carried values do not have the same size in every step."""

import numpy as np
import pytest
import tensorflow as tf
from user_models import assert_close, noise

from ov_gru_frontend import compile_model, inspect

W, U, WORDS = noise(4, 4) / 2, noise(4, 4).T / 3, noise(9, 4)
X = noise(6, 3, 4)


def traced(build):
    specs = [tf.TensorSpec([None, None, 4], name="x"), tf.TensorSpec([None, 4], name="h")]
    return tf.function(build, specs, autograph=False)


def scaled_by(size, start, update):
    """A simple RNN whose input is scaled by the size of another carried value."""

    def build(x, h):
        def step(t, h, other):
            return t + 1, tf.tanh(h @ U + x[t] @ W * tf.cast(size(other), tf.float32) / 8), update(other, t, h)

        return tf.while_loop(lambda t, *_: t < 4, step, (0, h, start(x)))[1]

    return build


def length(values):
    return tf.shape(values)[0]


SIZES = {
    "shortened": scaled_by(length, lambda x: x, lambda rest, t, h: rest[1:]),
    "lengthened": scaled_by(length, lambda x: x, lambda kept, t, h: tf.concat([kept, h[None]], 0)),
    "list": scaled_by(
        lambda kept: kept.size(),
        lambda x: tf.TensorArray(tf.float32, 0, dynamic_size=True),
        lambda kept, t, h: kept.write(t, h),
    ),
}


@pytest.mark.parametrize("target", ["standard", "kernel"])
@pytest.mark.parametrize("name", SIZES)
def test_each_step_sees_its_own_size(name, target):
    function = traced(SIZES[name])
    assert_close(compile_model(function, target=target)([X, X[0]])[0], function(X, X[0]))


def summing_rows(x, h):
    def step(t, h, total):
        return t + 1, tf.tanh(x[t] @ W + h @ U), total + tf.reduce_sum(h)

    return tf.while_loop(lambda t, *_: t < length(x), step, (0, h, 0.0))[2]


def test_a_start_of_one_row_counts_once():
    function = traced(summing_rows)
    assert_close(compile_model(function, target="standard")([X, X[0, :1]])[0], function(X, X[0, :1]))
    scan = compile_model(function)
    assert_close(scan([X, X[0]])[0], function(X, X[0]))
    with pytest.raises(RuntimeError, match="to be 1"):
        scan([X, X[0, :1]])


def lengthening_decoder(x, h):
    def step(h, words):
        h = tf.tanh(h @ U + tf.gather(WORDS, words[:, -1]))
        return h, tf.concat([words, tf.argmax(h @ WORDS.T, 1, tf.int32)[:, None]], 1)

    starts, shapes = (h, tf.ones([length(h), 1], tf.int32)), (h.shape, tf.TensorShape([None, None]))
    return tf.while_loop(lambda h, words: tf.shape(words)[1] < 7, step, starts, shapes)[1]


def test_a_decoder_that_reads_the_last_of_its_words():
    function = traced(lengthening_decoder)
    assert [finding.kind for finding in inspect(function, target="kernel").recurrences] == ["scan"]
    np.testing.assert_array_equal(compile_model(function)([X, X[0]])[0], function(X, X[0]))
