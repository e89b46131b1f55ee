"""Models that were built for a fixed number of frames, and are given another by `input`."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from streams import causal, exported, gru, network, streamed
from user_models import assert_close, noise, request_for

from ov_gru_frontend import Error, convert_model

FRAMES, ONE_FRAME = 12, {"x": [1, 1, 4]}


def with_positions(y):
    return y + tf.sin(tf.cast(tf.range(tf.shape(y)[1]), "float32"))[:, None]


def test_time_is_the_axis_whose_size_is_changed():
    def build(L):
        return [L.Permute((2, 1, 3)), L.TimeDistributed(L.GRU(3)), gru(L)]

    model, x = network(tf_keras, build, (FRAMES, 1), frames=5), noise(1, 5, FRAMES, 1)
    request = request_for(convert_model(model, stateful=True, input={"x": [1, 5, 3, 1]}))
    assert_close(np.concatenate([request.infer(chunk)[0] for chunk in np.split(x, 4, 2)], 1), model(x).numpy())


@pytest.mark.parametrize("frames", [1, 2])
def test_frequency_does_not_stand_in_for_time(frames):
    def build(L):
        return [L.TimeDistributed(L.GRU(3)), L.Conv1D(2, 3, padding="same", name="culprit")]

    with pytest.raises(Error, match=r"no state to keep.*culprit"):
        convert_model(network(keras, build, (5, 1), frames=FRAMES), stateful=True, input={"x": [1, frames, 5, 1]})


@pytest.mark.parametrize(
    ("package", "build"),
    [
        (keras, lambda L: [causal(L), L.PReLU(name="culprit"), L.GlobalAveragePooling1D()]),
        (keras, lambda L: [gru(L), L.PReLU(name="culprit")]),
        (tf_keras, lambda L: [gru(L), L.Flatten(), L.Dense(2, name="culprit")]),
    ],
    ids=["pooled", "spread", "flattened"],
)
def test_weights_for_each_frame_are_refused(package, build):
    with pytest.raises(Error, match=r"culprit.*own number of frames built in.*in front of it streams"):
        convert_model(network(package, build, frames=FRAMES), stateful=True, input=ONE_FRAME)


@pytest.mark.parametrize("frames", [1, -1])
def test_a_loop_with_its_length_built_in_is_refused(frames):
    function = exported(keras, lambda layers: [gru(layers)], frames=FRAMES)
    with pytest.raises(Error, match=r"built in.*export the model with it open"):
        convert_model(function, stateful=True, input={"x": [1, frames, 4]})


@pytest.mark.parametrize("flag", ["stateful", "windowed"])
def test_an_export_whose_loop_would_still_give_its_own_frames_is_refused(tmp_path, flag):
    network(keras, lambda layers: [gru(layers)], frames=5).export(tmp_path, verbose=False)
    with pytest.raises(Error, match=r"built in.*export the model with it open"):
        convert_model(tmp_path, input=ONE_FRAME, **{flag: True})


def test_windows_of_another_length_than_the_exports(tmp_path):
    def build(layers):
        return [layers.Conv1D(4, 3, padding="same"), gru(layers)]

    network(tf_keras, build, frames=FRAMES).save(tmp_path)
    with pytest.warns(UserWarning, match="'same' padding"):
        model = convert_model(tmp_path, windowed=True, input={"x": [1, 5, 4]})
    assert_close(request_for(model).infer(x := noise(1, 5, 4))[0], network(tf_keras, build)(x).numpy())


def test_a_size_that_is_built_in_behind_a_hindrance_is_refused():
    def build(layers):
        return [gru(layers), lambda y: layers.Attention()([y, y]), gru(layers)]

    with pytest.raises(Error, match="built in"):
        convert_model(exported(keras, build, frames=FRAMES), windowed=True, input={"x": [1, 20, 4]})


def test_a_backward_layer_is_refused_for_what_it_is():
    model = network(keras, lambda layers: [gru(layers, go_backwards=True)], frames=FRAMES)
    with pytest.raises(Error, match="runs backward"):
        convert_model(model, stateful=True, input=ONE_FRAME)


def test_a_longer_export_streams_at_one_frame(tmp_path):
    def build(layers):
        return [causal(layers), gru(layers)]

    network(tf_keras, build, frames=FRAMES).save(tmp_path)
    model = convert_model(tmp_path, stateful=True, input=ONE_FRAME)
    assert_close(streamed(model, x := noise(1, 5, 4), 5), network(tf_keras, build)(x).numpy())


@pytest.mark.parametrize("work", [with_positions, lambda y: y - y[:, :1]], ids=["positions", "first_frame"])
def test_a_longer_export_shows_what_one_frame_hides(tmp_path, work):
    network(tf_keras, lambda layers: [layers.Lambda(work, name="culprit"), gru(layers)], frames=FRAMES).save(tmp_path)
    with pytest.raises(Error, match=r"culprit.*add --windowed"):
        convert_model(tmp_path, stateful=True, input=ONE_FRAME)


@pytest.mark.parametrize("frames", [1, FRAMES])
@pytest.mark.parametrize("second", ["pitch", "speaker"])
@pytest.mark.in_turn("frames")
def test_a_second_input_does_not_hide_a_layer(frames, second):
    layers, shape = tf_keras.layers, (frames,) if second == "pitch" else (1, 4)
    x, y = tf_keras.Input((frames, 4), name="x"), tf_keras.Input(shape, name="y")
    added = y[..., None] if second == "pitch" else layers.Reshape((1, 4))(y)
    model = tf_keras.Model([x, y], gru(layers)(layers.Lambda(with_positions, name="culprit")(x) + added))
    with pytest.raises(Error, match=r"culprit.*a frame's place"):
        convert_model(model, stateful=True, input=ONE_FRAME | {"y": [1, 1, *shape[1:]]})


@pytest.mark.parametrize("frames", [1, FRAMES])
@pytest.mark.every_other
def test_time_on_the_last_axis(frames):
    def build(L):
        return [L.Permute((2, 1)), L.Lambda(with_positions, name="culprit"), gru(L)]

    with pytest.raises(Error, match=r"culprit.*a frame's place"):
        convert_model(network(tf_keras, build, (frames,), frames=4), stateful=True, input={"x": [1, 4, 1]})
