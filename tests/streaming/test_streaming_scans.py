"""A loop of no known cell streams on the kernel: its chunks give the whole, or it is refused by name."""

from functools import partial
from types import SimpleNamespace

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from models import cells, near_misses, scans
from models.loops import LOOPS, for_each_step, scan, twice, zeros
from models.other_cells import looped
from models.scenario import HIDDEN, WIDTH
from streams import causal, gru, network, streamed
from user_models import assert_close, noise, request_for

from ov_gru_frontend import Error, convert_model, inspect, verify

X, CUTS = noise(2, 12, WIDTH), (1, 5, 5, 9)


def function_of(build, cell=scans.CELLS["normalised_gru"], shape=(None, None, WIDTH)):
    weights = cells.Weights(partial(LOOPS["scan"].weight, np.random.default_rng(0)))
    kit = SimpleNamespace(w=weights, step=partial(cell, weights))
    return tf.function(lambda x: tf.nest.flatten(build(kit, x))[0], [tf.TensorSpec(shape, name="x")], autograph=False)


def with_explicit_state(function, x):
    request = request_for(convert_model(function, target="kernel", explicit_state=True))
    states = [state.zeros(len(x)) for state in inspect(function, target="kernel", explicit_state=True).states]
    chunks = []
    for chunk in np.split(x, CUTS, axis=1):
        own, *states = request.infer([chunk, *states]).to_tuple()
        chunks.append(own)
    return np.concatenate(chunks, 1)


def over_constants(k, x):
    memory = k.w("memory", 5, HIDDEN)

    def step(t, h):
        return twice(cells.textbook(k.w, x[:, t], tf.nn.softmax(h @ tf.transpose(memory)) @ memory))

    return for_each_step(x, zeros(x), step)


def decayed(x):
    return tf.scan(lambda level, frame: 0.9 * level + tf.reduce_mean(frame), tf.transpose(x, [1, 0, 2]), 1.0)[:, None]


FROM_ZEROS = {
    "normalised_gru": (scan,),
    "zoneout": (scan, scans.CELLS["zoneout"]),
    "projected_lstm": (lambda k, x: looped(k, x, zeros(x), zeros(x)), scans.projected_lstm),
    "matrix_state": (scans.fast_weights,),
    "flags_and_integers": (scans.spiking,),
    "attention_over_constants": (over_constants,),
    "beside_a_gru": (lambda k, x: LOOPS["two_cells"].build(k, x, zeros(x), zeros(x)),),
    "no_weights": (lambda k, x: for_each_step(x, zeros(x, WIDTH), lambda t, h: twice(0.9 * h + 0.1 * x[:, t])),),
}
OTHER_STARTS = {
    "scalar": (lambda k, x: x * decayed(x),),
    "ones": (lambda k, x: scan(k, x, zeros(x) + 1),),
    "trained": (lambda k, x: scan(k, x, tf.tile(k.w("start", 1, HIDDEN), [tf.shape(x)[0], 1])),),
}


@pytest.mark.parametrize("name", FROM_ZEROS | OTHER_STARTS)
def test_chunks_give_the_whole(name):
    function = function_of(*(FROM_ZEROS | OTHER_STARTS)[name])
    assert_close(streamed(convert_model(function, target="kernel", stateful=True), X, CUTS), function(X))


@pytest.mark.parametrize("name", FROM_ZEROS)
@pytest.mark.every_other
def test_explicit_states_give_the_whole(name):
    function = function_of(*FROM_ZEROS[name])
    assert_close(with_explicit_state(function, X), function(X))


def test_a_frame_at_a_time():
    function = function_of(scan)
    assert verify(function, target="kernel", stateful=True, input=[1, 1, WIDTH]).verdict == "match"
    model = convert_model(function_of(scan, shape=(2, 1, WIDTH)), target="kernel", stateful=True)
    assert_close(streamed(model, X, 12), function(X))


def custom(layers, **options):
    return layers.RNN(scans.custom_cell(layers)(5), return_sequences=True, **options)


NETWORKS = {
    "between_other_layers": lambda layers: [causal(layers), custom(layers), gru(layers)],
    "masked": lambda layers: [layers.Masking(), custom(layers)],
    "stateful": lambda layers: [custom(layers, stateful=True)],
}


@pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "keras2"])
@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.in_turn("package")
def test_a_custom_keras_cell(package, name):
    model, x = network(package, NETWORKS[name], batch=2), X.copy()
    x[0, 4:7] = x[1, :5] = 0  # across a cut, and two whole chunks
    converted = convert_model(model, target="kernel", stateful=name != "stateful")
    assert_close(streamed(converted, x, CUTS), model(x))


def numbered(k, x):
    return for_each_step(x, zeros(x), lambda t, h: twice(k.step(x[:, t], h / tf.cast(t + 1, tf.float32))))


HINDRANCES = {
    "attention": (lambda k, x: near_misses.attention(k, x, x, zeros(x)), "as attention does"),
    "backward": (lambda k, x: scan(k, x, reverse=True), "backward"),
    "exit": (lambda k, x: near_misses.data_dependent_exit(k, x, zeros(x))[1], "number of steps depends on the values"),
    "the_steps_number": (numbered, "place in its chunk|number of its step"),
    "start_from_a_frame": (lambda k, x: scan(k, x, k.w.dense("start", x[:, 0], HIDDEN)), "first chunk|place in its"),
    "the_number_of_frames": (
        lambda k, x: for_each_step(
            x, zeros(x), lambda t, h: twice(k.step(x[:, t], h / tf.cast(tf.shape(x)[1], tf.float32)))
        ),
        "length|number of frames",
    ),
}


@pytest.mark.parametrize(
    ("name", "frames"),
    [*((name, None) for name in HINDRANCES), *((name, 4) for name in ("attention", "backward", "the_steps_number"))],
)
def test_refusals(name, frames):
    build, reason = HINDRANCES[name]
    with pytest.raises(Error, match=reason):
        convert_model(function_of(build, shape=(2, frames, WIDTH)), target="kernel", stateful=True)


def without_the_first_frame(k, x):
    return for_each_step(x, zeros(x), lambda t, h: twice(k.step(tf.where(t > 0, x[:, t], 0.0), h)))


def mean_of_states(k, x):
    def step(t, h, total):
        return t + 1, k.step(x[:, t], h), total + h

    count, _, total = tf.while_loop(lambda t, *_: t < x.shape[1], step, (0, zeros(x), zeros(x)))
    return total / tf.cast(count, tf.float32)


@pytest.mark.parametrize("cell", [cells.textbook, scans.CELLS["normalised_gru"]], ids=["gru", "scan"])
@pytest.mark.parametrize(
    ("build", "frames", "reason"),
    [
        (numbered, 1, "number of its step"),
        (without_the_first_frame, 1, "number of its step"),
        (lambda k, x: scan(k, x, reverse=True), 1, "backward"),
        (mean_of_states, 3, "number of its steps"),
    ],
    ids=["numbered", "without_the_first_frame", "backward", "mean_of_states"],
)
def test_what_a_fixed_number_of_frames_hides(cell, build, frames, reason):
    with pytest.raises(Error, match=reason):
        convert_model(function_of(build, cell, (2, frames, WIDTH)), target="kernel", stateful=True)


def test_the_standard_target_names_the_kernel():
    with pytest.raises(Error, match="--target kernel"):
        convert_model(function_of(scan), stateful=True)
