"""State that lasts from one call to the next."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from user_models import (
    assert_close,
    gru_loop,
    keras_model,
    noise,
    randomised,
    request_for,
)

from ov_gru_frontend import Error, convert, convert_model, verify

X = noise(2, 12, 5)
targets = pytest.mark.parametrize("target", ["standard", "kernel"])


def in_chunks(request, x, cuts=(1, 5)):
    return np.concatenate([request.infer(chunk)[0] for chunk in np.split(x, cuts, axis=1)], axis=1)


def assert_streams(model, x, whole, cuts=(1, 5)):
    request = request_for(model)
    for _ in range(2):
        assert_close(in_chunks(request, x, cuts), whole)
        request.reset_state()


def function_of(network):
    return tf.function(network, input_signature=[tf.TensorSpec([None, None, 5], name="x")])


@targets
def test_chunks_equal_the_whole_through_saved_ir(tmp_path, target):
    layers = [keras.layers.GRU(size, return_sequences=True) for size in (6, 4)]
    model = randomised(keras.Sequential([keras.Input((None, 5)), *layers]))
    ir = convert(model, tmp_path, stateful=True, target=target).ir
    assert_streams(ir, X, model(X).numpy())
    request = request_for(ir)
    request.infer(X)
    request.reset_state()
    assert_close(in_chunks(request, X[:1]), model(X[:1]).numpy())  # another batch size


@targets
@pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "keras2"])
@pytest.mark.in_turn("target")
def test_masked_steps_at_the_start_of_a_chunk(package, target):
    layers = [package.layers.Masking(), package.layers.GRU(6, return_sequences=True)]
    model = randomised(package.Sequential([package.Input((None, 5)), *layers]))
    x = X.copy()
    x[0, 4:7] = x[1, :2] = 0
    assert_streams(convert_model(model, stateful=True, target=target), x, model(x).numpy())


@pytest.mark.parametrize(
    ("package", "layers", "masked", "target"),
    [
        (keras, "LSTM", False, "standard"),
        (keras, "LSTM", True, "kernel"),
        (tf_keras, "LSTM", True, "standard"),
        (keras, "SimpleRNN", False, "kernel"),
        (tf_keras, "SimpleRNN", True, "standard"),
        (keras, "LSTM GRU SimpleRNN", False, "standard"),
        (tf_keras, "SimpleRNN GRU LSTM", True, "kernel"),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
@pytest.mark.every_other
def test_other_cells_through_saved_ir(tmp_path, package, layers, masked, target):
    stack = [getattr(package.layers, name)(size, return_sequences=True) for size, name in enumerate(layers.split(), 6)]
    model = randomised(package.Sequential([package.Input((None, 5)), *[package.layers.Masking()] * masked, *stack]))
    x = X.copy()
    x[0, 4:7] = x[1, :5] = 0  # across a cut, and two whole chunks
    result = convert(model, tmp_path, stateful=True, target=target)
    assert [found.kind for found in result.recurrences] == layers.replace("Simple", "").split()
    assert_streams(result.ir, x, model(x).numpy(), cuts=(1, 5, 5, 9))


def test_an_lstm_in_ir_that_is_already_fused():
    def network(*front):
        return randomised(
            keras.Sequential([keras.Input((None, 5)), *front, keras.layers.LSTM(6, return_sequences=True)])
        )

    assert_streams(convert_model(convert_model(network()), stateful=True), X, network()(X).numpy())
    with pytest.raises(Error, match="runs on through the padding"):
        convert_model(convert_model(network(keras.layers.Masking())), stateful=True)


def test_only_the_kernel_takes_a_relu_lstms_c_through_masked_steps():
    layers = [keras.layers.Masking(), keras.layers.LSTM(6, activation="relu", return_sequences=True)]
    model, x = randomised(keras.Sequential([keras.Input((None, 5)), *layers])), X.copy()
    with pytest.raises(Error, match=r"can keep that through masked steps only with.*--target kernel"):
        convert_model(model, stateful=True)
    x[0, 4:7] = x[1, :5] = 0
    assert_streams(convert_model(model, stateful=True, target="kernel"), x, model(x).numpy())


def test_fed_initial_states_of_an_lstm_start_each_stream():
    x, *starts = keras.Input((None, 5)), keras.Input((6,)), keras.Input((6,))
    model = randomised(keras.Model([x, *starts], keras.layers.LSTM(6)(x, initial_state=starts)))
    request = request_for(convert_model(model, stateful=True))
    for seed in (0, 2):
        states = noise(2, 6, seed=seed), noise(2, 6, seed=seed + 1)
        request.infer([X[:, :5], *states])
        assert_close(request.infer([X[:, 5:], *states])[0], model([X, *states]).numpy())
        request.reset_state()


def test_fed_initial_state_starts_each_stream():
    x, start = keras.Input((None, 5)), keras.Input((6,))
    model = randomised(keras.Model([x, start], keras.layers.GRU(6)(x, initial_state=start)))
    request = request_for(convert_model(model, stateful=True))
    for state in (noise(2, 6), noise(2, 6, seed=1)):
        request.infer([X[:, :5], state])
        assert_close(request.infer([X[:, 5:], state])[0], model([X, state]).numpy())
        request.reset_state()


def test_mask_with_a_fed_initial_state_is_refused():
    x, start = tf_keras.Input((None, 5)), tf_keras.Input((6,))
    states = tf_keras.layers.GRU(6, return_sequences=True)(tf_keras.layers.Masking()(x), initial_state=start)
    with pytest.raises(Error, match="repeat an output"):
        convert_model(tf_keras.Model([x, start], states), stateful=True)


@targets
def test_ir_that_is_already_fused(target):
    model = keras_model(keras)
    assert_streams(convert_model(convert_model(model), stateful=True, target=target), X, model(X).numpy())


@pytest.mark.parametrize(
    ("layer", "reason"),
    [
        (lambda: keras.layers.GRU(6, go_backwards=True), "runs backward"),
        (lambda: keras.layers.Bidirectional(keras.layers.GRU(6, return_sequences=True)), "runs backward"),
        (lambda: keras.layers.GRU(6, recurrent_activation="hard_sigmoid"), "--target kernel"),
        (lambda: keras.layers.LSTM(6, recurrent_activation="hard_sigmoid"), "not fused: it is an LSTM, but"),
        (lambda: keras.layers.LSTM(6, go_backwards=True), "runs backward"),
        (lambda: keras.layers.Dense(6), "no state to keep"),
    ],
    ids=["backward", "bidirectional", "hard_sigmoid", "hard_lstm", "backward_lstm", "dense"],
)
def test_refusals(layer, reason):
    with pytest.raises(Error, match=reason):
        convert_model(randomised(keras.Sequential([keras.Input((None, 5)), layer()])), stateful=True)


def test_gru_inside_a_branch_is_refused():
    branching = function_of(lambda x: tf.cond(x[0, 0, 0] > 0, lambda: gru_loop(x), lambda: -gru_loop(x)))
    with pytest.raises(Error, match="inside a branch"):
        convert_model(branching, stateful=True)


def test_verify_feeds_chunks():
    assert [row.name for row in verify(keras_model(keras), stateful=True).outputs] == ["scores", "scores (in chunks)"]
    result = verify(function_of(lambda x: gru_loop(tf.cumsum(x, axis=1) / 9)), windowed=True)
    assert result.verdict == "mismatch"
    assert "chunks do not" in result.notes[0]
