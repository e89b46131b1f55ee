"""Streamed models whose plain spelling the CPU device cannot compile."""

from itertools import product

import keras
import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf
from onnx import numpy_helper
from streams import network
from turns import nightly_unless
from user_models import assert_close, noise

from ov_gru_frontend import convert_model
from ov_gru_frontend.checking.running import Runner
from ov_gru_frontend.streaming.ports import state_ports

WIDTH = 4
PARTS = {  # how two layers take their starts from one input
    "slices": "{0}0 = Slice({0}, zero, one, zero)\n {0}1 = Slice({0}, one, two, zero)",
    "split": "{0}0, {0}1 = Split({0})",
    "gathered": "{0}0 = Gather({0}, zero)\n {0}1 = Gather({0}, one)",
}


def grid(*axes, every):
    """All at night, and some by day."""
    return [nightly_unless(place % every == 0, *row) for place, row in enumerate(product(*axes))]


def in_chunks(model, x, axis, others=()):
    """Of two rows, a frame at a time. The results must be the same after a reset."""
    shapes = {name: model.input(name).get_partial_shape() for name in state_ports(model)}
    zeros = {name: np.zeros([2, *shape[1:].to_shape()], "f") for name, shape in shapes.items()}
    runner, runs, name = Runner(model, "CPU", "f32", lambda _: zeros), [], model.output(0).any_name
    for _ in range(2):
        frames = np.split(x, x.shape[axis], axis)
        runs.append(np.concatenate([runner({"x": frame, **dict(others)})[name] for frame in frames], axis))
        runner.reset()
    np.testing.assert_array_equal(*runs)
    return runs[0]


def two_layers(operation, parts):
    """As PyTorch exports them."""
    states = "hc" if operation == "LSTM" else "h"
    lines = [PARTS[parts].format(state) for state in states]
    for layer, (given, made) in enumerate([("x", "inner"), ("inner", "y")]):
        starts = ", ".join(f"{state}{layer}" for state in states)
        lines += [f"all{layer} = {operation}<hidden_size = {WIDTH}>({given}, W{layer}, R{layer}, , , {starts})"]
        lines += [f"{made} = Squeeze(all{layer}, one)"]
    ports, body = ", ".join(f"float[2, N, {WIDTH}] {state}" for state in states), "\n".join(lines)
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["" : 15]>
        layers (float[T, N, {WIDTH}] x, {ports}) => (float[T, N, {WIDTH}] y)
        <int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] two = {{2}}> {{ {body} }}""")
    rows = WIDTH * {"RNN": 1, "GRU": 3, "LSTM": 4}[operation]
    for seed, name in enumerate(("W0", "R0", "W1", "R1")):
        model.graph.initializer.append(numpy_helper.from_array(0.4 * noise(1, rows, WIDTH, seed=seed), name))
    return model, {state: noise(2, 2, WIDTH, seed=seed) for seed, state in enumerate(states)}


@pytest.mark.parametrize(
    ("parts", "operation", "frames", "target", "kind"),
    grid(PARTS, ["GRU", "LSTM", "RNN"], [None, -1, 1], ["standard", "kernel"], ["stateful", "explicit_state"], every=7),
)
def test_layers_that_start_from_parts_of_one_input(tmp_path, parts, operation, frames, target, kind):
    (model, starts), x = two_layers(operation, parts), noise(5, 2, WIDTH)
    onnx.save(model, path := tmp_path / "model.onnx")
    given = frames and {"x": [frames, 2, WIDTH], **dict.fromkeys(starts, (2, 2, WIDTH))}
    converted = convert_model(path, target=target, input=given, **{kind: True})
    assert_close(
        in_chunks(converted, x, 0, starts), onnxruntime.InferenceSession(path).run(None, {"x": x, **starts})[0]
    )


@pytest.mark.parametrize(
    ("part", "given", "target"),
    grid(
        [lambda h, at: h[:, at], lambda h, at: tf.reshape(h, [-1, 3 * WIDTH])[:, at * WIDTH : (at + 1) * WIDTH]],
        [None, {"x": [2, 1, WIDTH], "h": [2, 3, WIDTH]}],
        ["standard", "kernel"],
        every=5,
    ),
)
def test_an_lstm_and_a_buffer_that_start_from_parts_of_one_input(part, given, target):
    lstm, convolution = keras.layers.LSTM(WIDTH, return_sequences=True), keras.layers.Conv1D(WIDTH, 2)

    def body(x, h):
        return lstm(convolution(tf.concat([part(h, 0)[:, None], x], 1)), initial_state=[part(h, 1), part(h, 2)])

    x, h = noise(2, 5, WIDTH), noise(2, 3, WIDTH)
    whole = body(x, h).numpy()
    specs = [tf.TensorSpec([None, None, WIDTH], name="x"), tf.TensorSpec([None, 3, WIDTH], name="h")]
    converted = convert_model(tf.function(body, specs), stateful=True, target=target, input=given)
    assert_close(in_chunks(converted, x, 1, {"h": h}), whole)


@pytest.mark.parametrize(
    ("cell", "fixed_by", "target", "kind"),
    grid(["GRU", "LSTM"], ["input", "reshape"], ["standard", "kernel"], ["stateful", "explicit_state"], every=5),
)
def test_a_recurrence_beside_a_dense_layer(cell, fixed_by, target, kind):
    def build(L):
        recurrence = getattr(L, cell)(17, return_sequences=True)
        return lambda x: L.Add()([L.BatchNormalization()(recurrence(x)), L.Dense(17)(x)])

    model, x, given = network(keras, build, (2,)), noise(2, 4, 2), {"x": [2, 1, 2]}
    converted = convert_model(model, target=target, input=given if fixed_by == "input" else None, **{kind: True})
    converted.reshape(given)
    assert_close(in_chunks(converted, x, 1), model(x).numpy())
