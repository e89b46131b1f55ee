"""Near misses stay exactly as they were, and each is told what is in the way."""

import numpy as np
import pytest
import tensorflow as tf
from fusing import fingerprint, translated

import ov_gru_frontend

STEPS, WIDTH, HIDDEN = 5, 3, 4
_rng = np.random.default_rng(0)
W, R = (_rng.normal(size=(3, rows, HIDDEN)).astype("f") for rows in (WIDTH, HIDDEN))
BACK = _rng.normal(size=(HIDDEN, WIDTH)).astype("f")
PER_STEP = _rng.normal(size=(STEPS, HIDDEN, HIDDEN)).astype("f")


def gru(x, h, *, gate=tf.sigmoid, before_tanh=tf.identity, recurrent=R[2]):
    z, r = (gate(x @ W[index] + h @ R[index]) for index in (0, 1))
    return z * h + (1 - z) * tf.tanh(before_tanh(x @ W[2] + (r * h) @ recurrent))


def normalised(a):
    centred = a - tf.reduce_mean(a, [1], keepdims=True)
    return centred / tf.sqrt(tf.reduce_mean(centred * centred, [1], keepdims=True) + 1e-5)


def attended(xs, h):
    weights = tf.nn.softmax(tf.reduce_sum(xs * (h @ BACK), 2), 0)
    return tf.reduce_sum(xs * weights[..., None], 0)


def lstm(x, h, c, *, memory=lambda f, c, i, g: f * c + i * g, peep=0.0, output=tf.identity):
    i, f, g = (x @ W[index] + h @ R[index] for index in range(3))
    c = memory(tf.sigmoid(f), c, tf.sigmoid(i), tf.tanh(g))
    return output(tf.sigmoid(f - g + peep * c) * tf.tanh(c)), c


def repeatedly(function, value, count=60):
    for _ in range(count):
        value = function(value)
    return value


def masked(s, cast):
    keep = cast(tf.cast(s.x[:, :1] > 0, tf.float32))
    return keep * gru(s.x, s.h) + (1 - keep) * s.h


def highway(x, h):
    carry = tf.sigmoid(x @ W[0] + h @ R[0])
    return carry * h + (1 - carry) * tf.tanh(x @ W[1] + h @ R[1])


def fed(shape, dtype=tf.float32):
    return tf.compat.v1.placeholder(dtype, shape)


# Each gives the new state, or both carried values, from the loop `s`.
STEPS_AND_REASONS = {
    "feedback": (lambda s: gru(s.x + s.h @ BACK, s.h), "output is fed back"),
    "carried_feedback": (lambda s: (gru(s.other @ BACK, s.h), tf.tanh(s.h) + s.x @ W[0]), "output is fed back"),
    "attention": (lambda s: gru(attended(s.xs, s.h), s.h), "attention"),
    "layer_norm": (lambda s: gru(s.x, s.h, before_tanh=normalised), "normalis"),
    "clipped_state": (lambda s: tf.clip_by_value(gru(s.x, s.h), -50, 50), "clipped"),
    "clipped_argument": (lambda s: gru(s.x, s.h, before_tanh=lambda a: tf.clip_by_value(a, -50, 50)), "clipped"),
    "zoneout": (lambda s: 0.9 * gru(s.x, s.h) + 0.1 * s.h, "zoneout"),
    "zoneout_by_element": (lambda s: tf.where(s.x @ W[0] > 0, gru(s.x, s.h), s.h), "zoneout"),
    "dropout": (lambda s: gru(tf.nn.dropout(s.x, 0.5), s.h), "freeze the training flag"),
    "per_step_weights": (lambda s: gru(s.x, s.h, recurrent=tf.gather(PER_STEP, s.t)), "change from step to step"),
    "fed_weights": (lambda s: gru(s.x, s.h, recurrent=s.fed), "not constant"),
    "soft_mask": (lambda s: s.x[:, :1] * gru(s.x, s.h) + (1 - s.x[:, :1]) * s.h, "make it boolean"),
    "reset_by_mask": (lambda s: tf.where(s.x[:, :1] > 0, gru(s.x, s.h), 0.0), "not held"),
    "hard_sigmoid": (lambda s: gru(s.x, s.h, gate=lambda a: tf.nn.relu6(a + 3) / 6), "no hard_sigmoid"),
    "linear_gates": (lambda s: gru(s.x, s.h, gate=tf.identity), "no linear"),
    "highway": (lambda s: highway(s.x, s.h), "no reset gate"),
    "long_step": (lambda s: gru(s.x, s.h, before_tanh=lambda a: repeatedly(tf.negative, a)), "limit of 48 operations"),
    "far_mask": (
        lambda s: masked(s, lambda keep: repeatedly(lambda a: tf.cast(tf.cast(a, tf.int32), tf.float32), keep, 9)),
        "make it boolean; the search for the booleans behind a mask stopped at its limit",
    ),
}
OTHER_CELLS = {
    "peepholes": (lambda s: lstm(s.x, s.h, s.other, peep=R[0, 0]), "an LSTM that has peepholes"),
    "projection": (lambda s: lstm(s.x, s.h, s.other, output=lambda h: h @ R[0]), "an LSTM that projects"),
    "clipped_memory": (
        lambda s: lstm(s.x, s.h, s.other, memory=lambda f, c, i, g: tf.clip_by_value(f * c + i * g, -50, 50)),
        "an LSTM that clips",
    ),
    "no_input_gate": (lambda s: lstm(s.x, s.h, s.other, memory=lambda f, c, i, g: f * c + g), "is not f·c + i·g"),
    "normalised_lstm": (lambda s: lstm(s.x, s.h, s.other, output=normalised), "normalis"),
    "two_states": (lambda s: (tf.sigmoid(s.other * s.h), s.other * tf.tanh(s.h @ R[0])), "carries 2 values"),
    "indrnn": (lambda s: tf.nn.relu(s.x @ W[0] + s.h * R[0, 0]), "IndRNN"),
    "softplus_written_out": (lambda s: tf.math.log(1 + tf.exp(s.x @ W[0] + s.h @ R[0])), "passes through Log"),
    "leaky_rnn": (lambda s: 0.9 * s.h + 0.1 * tf.sigmoid(s.x @ W[0] + s.h @ R[0]), "leaky"),
}
STEPS_AND_REASONS |= OTHER_CELLS


class Loop:
    def __init__(self, step, goes_on=lambda h: True):
        with tf.Graph().as_default() as graph:
            self.xs, self.fed = fed([STEPS, None, WIDTH]), fed([HIDDEN, HIDDEN])
            start = tf.zeros([tf.shape(self.xs)[1], HIDDEN])

            def body(t, h, other):
                self.t, self.x, self.h, self.other = t, tf.gather(self.xs, t), h, other
                following = step(self)
                return t + 1, *(following if isinstance(following, tuple) else (following, other))

            final = tf.while_loop(lambda t, h, _: (t < STEPS) & goes_on(h), body, (0, start, start), name="rnn")[1]
            self.model = translated(graph, [tf.identity(final).name])


def refusal(model):
    before = fingerprint(model)
    (finding,) = ov_gru_frontend.fuse(model).recurrences
    assert fingerprint(model) == before
    assert (finding.name, finding.fused_into) == ("rnn", None)
    return finding


def test_the_plain_cell_is_fused():
    (finding,) = ov_gru_frontend.fuse(Loop(lambda s: gru(s.x, s.h)).model).fused
    assert (finding.fused_into, finding.form.input_size, finding.form.hidden_size) == ("GRUSequence", WIDTH, HIDDEN)


@pytest.mark.parametrize("name", STEPS_AND_REASONS)
def test_reason(name):
    step, reason = STEPS_AND_REASONS[name]
    finding = refusal(Loop(step).model)
    assert reason in finding.reason
    assert finding.gru_like == (name not in OTHER_CELLS)
    assert ("LSTM" in finding.reason) == (name in ("peepholes", "projection", "clipped_memory", "no_input_gate"))
    assert (finding.form is not None) == (name in ("hard_sigmoid", "linear_gates", "peepholes", "clipped_memory"))


def test_the_plain_lstm_is_fused():
    (finding,) = ov_gru_frontend.fuse(Loop(lambda s: lstm(s.x, s.h, s.other)).model).fused
    assert (finding.kind, finding.fused_into, finding.gru_like) == ("LSTM", "LSTMSequence", False)


def test_an_lstm_is_no_gru_whatever_keeps_it_a_loop():
    loop = Loop(lambda s: lstm(s.x, s.h, s.other), goes_on=lambda h: tf.reduce_max(h) < 0.9)
    assert not refusal(loop.model).gru_like


def test_exit_that_depends_on_the_state():
    loop = Loop(lambda s: gru(s.x, s.h), goes_on=lambda h: tf.reduce_max(h) < 0.9)
    assert "exit depends on the values" in refusal(loop.model).reason


def test_a_loop_that_is_no_recurrent_network_is_listed_only_if_the_kernel_runs_it():
    assert ov_gru_frontend.fuse(Loop(lambda s: tf.asinh(s.h) + s.x @ W[0]).model).recurrences == ()
    finding = refusal(Loop(lambda s: s.h / 2 + s.x @ W[0]).model)
    assert (finding.kind, finding.gru_like) == ("scan", False)
