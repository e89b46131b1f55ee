"""`stateful=True` on graphs of a fixed length, which may be unrolled: right or refused."""

import numpy as np
import pytest
import tensorflow as tf
from user_models import HIDDEN, assert_close, gru_loop, noise, request_for

from ov_gru_frontend import Error, convert_model

BATCH, STEPS, WIDTH = 2, 4, 5
X = noise(BATCH, 2 * STEPS, WIDTH)


def weights(*shape):
    return np.random.default_rng(shape).uniform(-0.7, 0.7, shape).astype(np.float32)


def lstm(x, h, c):
    size = h.shape[1]
    i, f, g, o = tf.split(x @ weights(x.shape[1], 4 * size) + h @ weights(size, 4 * size), 4, 1)
    c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(g)
    return tf.sigmoid(o) * tf.tanh(c), c


def zeros(x):
    return tf.zeros([tf.shape(x)[0], 7])


def unrolled(x, step=lstm, start=None, shown=0):
    state, outputs = start or (zeros(x), zeros(x)), []
    for frame in tf.unstack(x, axis=1):
        state = step(frame, *state)
        outputs.append(state[shown])
    return tf.stack(outputs, 1)


def looped(x):
    def body(t, h, c):
        return t + 1, *lstm(x[:, t], h, c)

    return tf.while_loop(lambda t, *_: t < tf.shape(x)[1], body, (0, zeros(x), zeros(x)))[1]


def within_frames(layer):
    """`layer` runs over a frame's features."""
    return lambda x: tf.reshape(layer(tf.reshape(x, [-1, x.shape[2], 1]))[:, -1], [BATCH, x.shape[1], -1])


def for_each_frame(layer):
    def network(x):
        y = gru_loop(x)
        return tf.reshape(layer(tf.reshape(y, [-1, y.shape[2]])), [BATCH, x.shape[1], -1])

    return network


def tied_layers(y):
    z = y
    for _ in range(3):
        z = tf.tanh(y @ weights(y.shape[1], y.shape[1]) + z @ weights(y.shape[1], y.shape[1]).T)
    return z


def streaming(network, **options):
    function = tf.function(network, [tf.TensorSpec([BATCH, STEPS, WIDTH])], autograph=False)
    return convert_model(function, stateful=True, **options)


STREAMS = {
    "an_unrolled_lstm": (unrolled, 2),
    "features_reversed": (lambda x: gru_loop(x[:, :, ::-1]), 1),
    "tied_layers_in_each_frame": (for_each_frame(tied_layers), 1),
    "an_lstm_over_features": (for_each_frame(lambda y: unrolled(tf.reshape(y, [-1, 2, y.shape[1] // 2]))[:, -1]), 1),
    "a_loop_over_features": (for_each_frame(lambda y: looped(y[..., None])), 1),
    "a_loop_over_rows": (lambda x: looped(tf.transpose(gru_loop(x), [1, 0, 2]))[None], 1),
    "a_gru_over_features": (for_each_frame(lambda y: gru_loop(y[..., None])[:, -1]), 1),
    "an_lstm_over_the_inputs_features": (lambda x: gru_loop(within_frames(unrolled)(x)), 1),
    "one_function_of_each_frame": (lambda x: gru_loop(tf.stack([*map(tf.tanh, tf.unstack(x, axis=1))], 1)), 1),
}
HINDRANCES = {
    "every_other_frame": (lambda x: gru_loop(tf.gather(x, range(0, x.shape[1], 2), axis=1)), "skips frames"),
    "an_unknown_cell": (lambda x: gru_loop(unrolled(x, lambda x, h, c: (h / 2 + x[:, :1], c))), "not recognised"),
    "frames_treated_unalike": (
        lambda x: gru_loop(tf.stack([frame * (2 + t) for t, frame in enumerate(tf.unstack(x, axis=1))], 1)),
        "combines single frames",
    ),
    "a_table_of_positions": (lambda x: gru_loop(x + weights(STEPS, WIDTH)), "a frame's place in its chunk"),
    "the_first_frame": (lambda x: gru_loop(x)[:, 0], "a frame's place in its chunk"),
    "frames_as_features": (
        lambda x: tf.reshape(gru_loop(x), [BATCH, -1]) @ weights(6 * STEPS, 2),
        "relates each frame",
    ),
    "an_operation_with_no_rule": (
        lambda x: gru_loop(tf.nn.depth_to_space(x[..., None] + tf.zeros(4), 2)[..., 0]),
        "no rule",
    ),
}
REFUSALS = {
    "a_folded_first_step": (lambda x: unrolled(x, start=[tf.constant(weights(BATCH, 7))] * 2), "not form one sequence"),
    "output_fed_back": (lambda x: unrolled(x, lambda x, h, c: lstm(x * h[:, :WIDTH], h, c)), "not form one sequence"),
    "c_at_every_step": (lambda x: unrolled(x) + unrolled(x, shown=1), "used before the last step"),
    "time_gathered_backwards": (lambda x: looped(tf.gather(x, [3, 2, 1, 0], axis=1)), "backward or out of order"),
    "by_a_range": (lambda x: looped(tf.gather(x, 3 - tf.range(tf.shape(x)[1]), axis=1)), "backward or out of order"),
}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", STREAMS)
def test_chunks_equal_the_whole(name):
    network, states = STREAMS[name]
    request = request_for(streaming(network))
    chunks = [request.infer(chunk)[0] for chunk in np.split(X, 2, axis=1)]
    assert len(request.query_state()) == states
    assert_close(np.concatenate(chunks, 1), network(tf.constant(X)).numpy())


def scanned(x):
    both = tf.scan(lambda state, frame: lstm(frame, *state), tf.transpose(x, [1, 0, 2]), (zeros(x), zeros(x)))
    return tf.transpose(tf.concat(both, 2), [1, 0, 2])


@pytest.mark.parametrize("network", [scanned, REFUSALS["c_at_every_step"][0]], ids=["looped", "unrolled"])
def test_the_kernel_streams_every_steps_c(network):
    request = request_for(streaming(network, target="kernel"))
    chunks = [request.infer(chunk)[0] for chunk in np.split(X, 2, axis=1)]
    assert len(request.query_state()) == 2
    assert_close(np.concatenate(chunks, 1), network(tf.constant(X)).numpy())


def with_the_step_before(x):
    def step(carried, frame):
        h, c = lstm(frame, *carried[:2])
        return h, c, h - carried[0]

    return tf.transpose(tf.scan(step, tf.transpose(x, [1, 0, 2]), (zeros(x),) * 3)[2], [1, 0, 2])


def simple(x, h):
    return (tf.tanh(x @ weights(x.shape[1], 7) + h @ weights(7, 7)),)


def learned(x):
    return tf.tile(weights(1, 7), [tf.shape(x)[0], 1])


def numbered(use):
    def network(x):
        def body(t, h, c, outputs):
            h, c = lstm(x[:, t], h, c)
            return t + 1, h, c, outputs.write(t, use(h, t))

        start = 0, zeros(x), zeros(x), tf.TensorArray(tf.float32, x.shape[1])
        return tf.transpose(tf.while_loop(lambda t, *_: t < x.shape[1], body, start)[3].stack(), [1, 0, 2])

    return network


AT_ONE_FRAME = {
    "numbered": (numbered(lambda h, t: h * tf.cast(t + 1, tf.float32)), "number of its step"),
    "first_apart": (numbered(lambda h, t: tf.where(t > 0, h, 2 * h)), "number of its step"),
    "negative_axis": (lambda x: gru_loop(tf.reverse(x, [-2])), "backward"),
    "time_last": (lambda x: gru_loop(tf.transpose(tf.transpose(x, [0, 2, 1])[..., ::-1], [0, 2, 1])), "backward|fixed"),
    "counted_down": (lambda x: gru_loop(tf.gather(x, tf.range(tf.shape(x)[1] - 1, -1, -1), axis=1)), "backward"),
    "step_before": (with_the_step_before, "from before its step"),
    "reversed": (lambda x: gru_loop(x)[:, ::-1], "fixed at one frame"),
    "first_picked": (lambda x: (y := gru_loop(x)) - y[:, 0][:, None], "a frame's place"),
    "first_weighed": (lambda x: tf.tanh(y := gru_loop(x)) + y[:, :1] @ weights(HIDDEN, HIDDEN), "a frame's place"),
    "lstm_with_a_start": (lambda x: gru_loop(unrolled(x, start=(learned(x), learned(x)))), "gets no state"),
    "rnn_with_a_start": (lambda x: gru_loop(unrolled(x, simple, (learned(x),))), "gets no state"),
}


@pytest.mark.parametrize("name", AT_ONE_FRAME)
def test_what_an_export_at_one_frame_still_shows(name):
    network, reason = AT_ONE_FRAME[name]
    function = tf.function(network, [tf.TensorSpec([None, 1, WIDTH])], autograph=False)
    with pytest.raises(Error, match=reason):
        convert_model(function, stateful=True, target="kernel")


def test_code_for_one_frame_may_reverse_features_pass_a_skip_and_scale_a_gate():
    def network(x):
        y = gru_loop(tf.reverse(x, [-1]))
        return y + (tf.sigmoid(y[:, 0] @ weights(HIDDEN, HIDDEN)) * weights(1, HIDDEN) + weights(HIDDEN))[:, None]

    function = tf.function(network, [tf.TensorSpec([None, 1, WIDTH])], autograph=False)
    request, y = request_for(convert_model(function, stateful=True)), gru_loop(tf.constant(X[..., ::-1]))
    expected = y + tf.sigmoid(y @ weights(HIDDEN, HIDDEN)) * weights(1, HIDDEN) + weights(HIDDEN)
    assert_close(np.concatenate([request.infer(frame)[0] for frame in np.split(X, 2 * STEPS, 1)], 1), expected.numpy())


@pytest.mark.parametrize("name", HINDRANCES)
def test_hindrance(name):
    network, reason = HINDRANCES[name]
    with pytest.raises(Error, match=f"{reason}.*add --windowed"):
        streaming(network)


@pytest.mark.parametrize("name", REFUSALS)
def test_refusal(name):
    network, reason = REFUSALS[name]
    with pytest.raises(Error, match=reason):
        streaming(network)
