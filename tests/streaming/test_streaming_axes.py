"""A graph does not say which axis is time. A wrong guess must not give a wrong number."""

import json

import keras
import numpy as np
import pytest
import tensorflow as tf
from streams import causal, delayed, exported, gru, network, streamed
from user_models import assert_close, gru_loop, noise, request_for

from ov_gru_frontend import Error, convert_model, inspect, verify


def function_of(body, *shapes):
    specs = [tf.TensorSpec(shape, name=name) for shape, name in zip(shapes, "xy", strict=False)]
    return tf.function(body, specs, autograph=False)


def working(layers, work):
    return layers.Lambda(work, lambda shape: shape, name="culprit")


def assert_streams(function, inputs, axes, *, frames, result_axis, given=None):
    """`axes` has each input's axis of time, or None."""
    request = request_for(convert_model(function, stateful=True, input=given))
    count = inputs[0].shape[axes[0]] // frames
    chunks = [[x] * count if axis is None else np.split(x, count, axis) for x, axis in zip(inputs, axes, strict=True)]
    results = [request.infer(dict(zip("xy", chunk, strict=False)))[0] for chunk in zip(*chunks, strict=True)]
    assert_close(np.concatenate(results, result_axis), function(*inputs).numpy())


def test_an_open_batch_is_not_taken_for_time():
    function = function_of(lambda x: delayed(x, 2) + delayed(x, 0), [None, 4, None])
    assert_streams(function, [noise(2, 4, 6)], [2], frames=2, result_axis=2)


@pytest.mark.parametrize("frames", [1, 2])
def test_time_is_the_axis_that_the_model_leaves_open(frames):
    """Frequency comes first, and is padded in front too."""
    model = keras.Sequential(
        [
            keras.Input((5, None, 2), name="x"),
            keras.layers.ZeroPadding2D(((1, 0), (2, 0))),
            keras.layers.Conv2D(3, (2, 3)),
        ]
    )
    given = {"x": [1, 5, frames, 2]}
    assert_streams(model, [noise(1, 5, 6, 2)], [2], frames=frames, result_axis=2, given=given)
    assert inspect(model, stateful=True, input=given).time_axes == {"x": 2}


def test_a_graph_exported_at_one_frame_has_time_on_an_axis_of_one():
    def body(x):
        return delayed(x, 1) + delayed(x, 2)

    request, x = request_for(convert_model(function_of(body, [1, 5, 1, 2]), stateful=True)), noise(1, 5, 4, 2)
    assert_close(
        np.concatenate([request.infer(frame)[0] for frame in np.split(x, 4, 2)], 2), body(tf.constant(x)).numpy()
    )


def test_a_recurrence_across_frequency_is_no_reason_to_keep_state():
    def across(x):
        return gru_loop(tf.reshape(tf.transpose(x, [0, 2, 1, 3]), [-1, 5, 2]))

    with pytest.raises(Error, match="no state to keep"):
        convert_model(function_of(across, [1, 5, None, 2]), stateful=True, input={"x": [1, 5, 2, 2]})


@pytest.mark.parametrize("given", [None, [4, -1, 3], [1, -1, 3], [4, 2, 3]], ids=str)
def test_time_in_front_of_an_open_batch(given):
    function = function_of(lambda x: gru_loop(tf.transpose(x, [1, 0, 2])), [None, None, 3])
    frames = given[0] if given else 4
    assert_streams(function, [noise(8, 2, 3)], [0], frames=frames, result_axis=1, given=given and {"x": given})


@pytest.mark.parametrize("frames", [None, 1, 4])
@pytest.mark.parametrize(
    ("shape", "axis", "to_frames"),
    [
        ([None, 3, None], 2, lambda y: tf.transpose(y, [0, 2, 1])),
        ([None, 2, None, 3], 2, lambda y: tf.reduce_sum(y, 1)),
        ([None, 3], 0, lambda y: y[None]),
    ],
    ids=["channels_first", "spectrum", "no_batch"],
)
@pytest.mark.in_turn("frames")
def test_a_second_input_has_time_on_another_axis(shape, axis, to_frames, frames):
    def body(x, y):
        return gru_loop(x + to_frames(delayed(y, axis)))

    def sized(count):
        return [count if own == axis else size or 1 for own, size in enumerate(shape)]

    function, inputs = function_of(body, [1, None, 3], shape), [noise(1, 8, 3), noise(*sized(8), seed=1)]
    given = frames and {"x": [1, frames, 3], "y": sized(frames)}
    assert_streams(function, inputs, [1, axis], frames=frames or 2, result_axis=1, given=given)
    if frames:
        request = request_for(convert_model(function_of(body, *given.values()), stateful=True))
        chunks = zip(np.split(inputs[0], 8 // frames, 1), np.split(inputs[1], 8 // frames, axis), strict=True)
        assert_close(np.concatenate([request.infer([*chunk])[0] for chunk in chunks], 1), function(*inputs).numpy())


@pytest.mark.parametrize("given", [None, {"x": [1, 1, 3], "y": [1, 2, 3]}, {"x": [1, 4, 3], "y": [1, 8, 3]}], ids=str)
def test_a_second_input_at_another_rate_is_refused(given):
    def body(x, y):
        return tf.repeat(gru_loop(x)[..., :3], 2, 1) + delayed(y, 1)

    with pytest.raises(Error, match="add --windowed"):
        convert_model(function_of(body, [1, None, 3], [1, None, 3]), stateful=True, input=given)


@pytest.mark.parametrize("enrolment", [-1, 9])
def test_an_enrolment_does_not_hide_the_frames(enrolment):
    function = function_of(lambda x, y: delayed(x, 1) + gru_loop(y)[:, -1:, :3], [1, None, 3], [1, None, 3])
    given = {"x": [1, 1, 3], "y": [1, enrolment, 3]}
    with pytest.raises(Error, match="axis of time was not found"):
        convert_model(function, stateful=True, input=given)
    assert not verify(function, windowed=True, input=given).passed


def test_a_speaker_that_is_as_wide_as_the_chunk():
    function = function_of(lambda x, y: gru_loop(x * y[:, None]), [None, None, 3], [None, 3])
    given = {"x": [1, 3, 3], "y": [1, 3]}
    assert_streams(function, [noise(1, 6, 3), noise(1, 3)], [1, None], frames=3, result_axis=1, given=given)


def test_a_division_by_the_number_of_frames_is_seen_where_that_is_fixed():
    def build(layers):
        return [gru(layers), working(layers, lambda y: y / tf.cast(tf.shape(y)[1], "float32"))]

    with pytest.raises(Error, match=r"culprit.*depends on the number of frames"):
        convert_model(network(keras, build), stateful=True, input={"x": [1, 4, 4]})


TABLE = noise(1, 50, 4)
HIDDEN_WORK = {  # with the fixed number of frames, and whether it is exported
    "division": (lambda y: y / tf.cast(tf.shape(y)[1], "float32"), 3, True),
    "positions": (lambda y: y + tf.gather(TABLE[0], tf.range(tf.shape(y)[1])), 1, True),
    "division_in_python": (lambda y: y / y.shape[1], 3, False),
    "positions_in_python": (lambda y: y + TABLE[:, : y.shape[1]], 1, False),
    "first_frame": (lambda y: y - y[:, :1], 1, True),
    "reversal": (lambda y: y[:, ::-1], 1, True),
}


@pytest.mark.parametrize("name", HIDDEN_WORK)
def test_what_a_fixed_number_of_frames_hides_is_refused(name):
    work, frames, is_exported = HIDDEN_WORK[name]
    source = (exported if is_exported else network)(
        keras, lambda L: [gru(L, 4), working(L, work)], frames=frames, batch=None
    )
    with pytest.raises(Error, match=r"culprit.*add --windowed"):
        convert_model(source, stateful=True)


def test_sizes_that_only_shape_or_fill_are_no_reason_to_refuse():
    def work(y):
        pairs = tf.nn.softmax(tf.reshape(y, [-1, y.shape[1], 2, 2]))
        return tf.reshape(pairs, tf.shape(y)) / tf.cast(tf.shape(y)[2], "float32") + tf.ones(tf.shape(y))

    x, whole = noise(1, 8, 4), network(keras, lambda L: [gru(L, 4), working(L, work)], frames=8)
    model = convert_model(network(keras, lambda L: [gru(L, 4), working(L, work)], frames=4), stateful=True)
    assert_close(streamed(model, x, 2), whole(x).numpy())


def test_a_recurrence_that_takes_one_step_within_each_frame_gets_no_state():
    def idle(L):
        return [L.Reshape((-1, 1, 4)), L.TimeDistributed(L.GRU(3, name="culprit"))]

    model, x = network(keras, lambda L: [gru(L, 4), *idle(L)]), noise(1, 5, 4)
    whole = network(keras, lambda L: [gru(L, 4), *idle(L)], frames=5)(x).numpy()
    assert_close(streamed(convert_model(model, stateful=True, input={"x": [1, 1, 4]}), x, 5), whole)
    with pytest.raises(Error, match="no state to keep"):
        convert_model(network(keras, idle), stateful=True, input={"x": [1, 1, 4]})
    with pytest.raises(Error, match=r"one step in each call.*--windowed"):
        convert_model(network(keras, lambda L: [gru(L, 4), *idle(L)], frames=1), stateful=True)


@pytest.mark.parametrize("frames", [None, 6])
def test_time_in_front_is_followed_though_it_is_given_one_frame(frames):
    def plain(x):
        return x - delayed(x, 0)

    given, x = {"x": [1, 1, 3]}, noise(6, 1, 3)
    assert_streams(function_of(plain, [frames, 1, 3]), [x], [0], frames=1, result_axis=0, given=given)
    with pytest.raises(Error, match="cannot be streamed"):
        convert_model(function_of(lambda x: plain(x - x[0]), [frames, 1, 3]), stateful=True, input=given)


@pytest.mark.parametrize("frames", [-1, 1])
def test_a_table_that_would_spread_one_frame_is_refused(frames):
    function = function_of(lambda x: gru_loop(tf.transpose(x, [1, 0, 2])) + noise(1, 5, 6), [None, 1, 3])
    with pytest.raises(Error, match="cannot be streamed"):
        convert_model(function, stateful=True, input={"x": [frames, 1, 3]})


@pytest.mark.parametrize("frames", [-1, 1])
def test_a_table_of_positions_that_is_shorter_than_a_stream_is_named(frames):
    def add_positions(y):
        return y + tf.constant(noise(1, 50, 4))[:, : tf.shape(y)[1]]

    def build(layers):
        return [causal(layers), layers.Lambda(add_positions, lambda shape: shape, name="culprit"), causal(layers)]

    with pytest.raises(Error, match=r"culprit.*a frame's place"):
        convert_model(network(keras, build), stateful=True, input={"x": [1, frames, 4]})


def by_concatenation(layers, first=tf.zeros_like):
    return [layers.Lambda(lambda y: tf.concat([first(y[:, :1]), y[:, :-1]], 1), lambda shape: shape)]


def with_the_edge_repeated(layers):
    return [layers.Lambda(lambda y: tf.concat([y[:, :1], y[:, :1], y], 1), (None, 4)), layers.Conv1D(4, 3), gru(layers)]


@pytest.mark.parametrize(
    "build",
    [
        lambda L: [L.Reshape((-1,)), L.Lambda(lambda y: y[None], (1, 4)), *by_concatenation(L, tf.identity)],
        with_the_edge_repeated,
        lambda L: [L.Reshape((-1, 2)), L.Conv1D(2, 3, padding="same")],
        lambda L: [L.Reshape((-1, 2)), L.Conv1DTranspose(2, 3, strides=2, padding="same")],
    ],
    ids=["first_repeated", "edge", "sub_pixel", "sub_pixel_transposed"],
)
def test_what_one_frame_hides_is_refused(build):
    with pytest.raises(Error, match="add --windowed"):
        convert_model(exported(keras, lambda layers: [gru(layers, 4), *build(layers)], frames=1), stateful=True)


@pytest.mark.parametrize(
    "layers",
    [
        by_concatenation,
        lambda L: [L.Reshape((-1, 4, 1)), L.TimeDistributed(L.Conv1D(2, 3, padding="same")), L.Reshape((-1, 8))],
        lambda L: [L.Reshape((-1, 4, 1)), L.Conv2D(2, (1, 3), padding="same"), L.Conv2D(2, (1, 4))],
        lambda L: [L.Reshape((-1, 4, 1)), L.TimeDistributed(L.Conv1D(3, 4)), L.Reshape((-1, 3))],
        lambda L: [L.Reshape((-1, 4, 1)), L.TimeDistributed(L.GRU(3)), gru(L)],
        lambda L: [
            L.Reshape((-1, 4, 1)),
            *map(L.TimeDistributed, [L.Conv1D(2, 1), L.MaxPool1D(2)]),
            L.Reshape((-1, 4)),
        ],
        lambda L: [L.Reshape((-1, 4, 1)), L.Conv2D(2, (1, 3)), L.Reshape((-1, 4)), gru(L), L.UnitNormalization()],
    ],
    ids=["delay", "across_frequency", "one_channel", "over_all_bins", "bins_summed_up", "bins_pooled", "one_factor"],
)
@pytest.mark.parametrize("batch", [1, None])
@pytest.mark.in_turn("batch")
def test_what_one_frame_shows_streams(layers, batch):
    def build(L):
        return [gru(L, 4), *layers(L)]

    x, model = noise(1, 5, 4), convert_model(exported(keras, build, frames=1, batch=batch), stateful=True)
    assert_close(streamed(model, x, 5), network(keras, build, frames=5)(x).numpy())


def test_a_delay_of_the_input_at_one_frame():
    def body(x):
        return x - tf.concat([tf.zeros_like(x[:, :1]), x[:, :-1]], 1)

    x, model = noise(1, 5, 4), convert_model(function_of(body, [1, 1, 4]), stateful=True)
    assert_close(streamed(model, x, 5), body(x).numpy())


def test_the_report_tells_where_time_is(ov_gru):
    network(keras, lambda layers: [causal(layers), gru(layers)]).save("m.keras")
    assert json.loads(ov_gru("convert m.keras --stateful --json").out)["time_axes"] == {"x": 1}
    assert "Time is axis 1 of 'x'." in ov_gru("inspect m.keras --stateful").out
    assert inspect("m.keras").time_axes == {}
