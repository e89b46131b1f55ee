"""Whole models at a batch of 1, shaped like trained ones. Each is built in Keras and in ONNX from seeded weights."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import openvino as ov
import tf_keras
from calls import Runner, direct_calls, litert_calls, onnx_runtime_calls, openvino_calls
from onnx import TensorProto, helper, numpy_helper

import ov_gru_frontend

layers = tf_keras.layers


class Value(NamedTuple):
    keras: Any  # [1, T, F] or [1, F]
    onnx: str  # [T, F] or [1, F]


class Builder:
    def __init__(self, x, streamed, feeds_states=False):
        """ONNX always has ports for the states of a stream, and Keras only with `feeds_states`."""
        self.random, self.streamed, self.feeds_states = np.random.default_rng(0), streamed, feeds_states
        self.keras_states, self.keras_finals = [], []
        self.nodes, self.constants, self.feed, self.next_states = [], [], {"x": x[0]}, []
        self.x = Value(tf_keras.Input(x.shape[1:], batch_size=1, dtype=x.dtype, name="x"), "x")

    def _draw(self, *shape):
        return (self.random.uniform(-1, 1, shape) / np.sqrt(np.prod(shape[:-1]) or 1)).astype(np.float32)

    def _node(self, kind, *operands, outputs=1, **attributes):
        names = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        results = [f"v{len(self.nodes)}_{port}" for port in range(outputs)]
        self.nodes.append(helper.make_node(kind, names, results, **attributes))
        return results if outputs > 1 else results[0]

    def _constant(self, array):
        self.constants.append(numpy_helper.from_array(np.asarray(array), f"c{len(self.constants)}"))
        return self.constants[-1].name

    @staticmethod
    def _apply(layer, x, weights):
        y = layer(x.keras)
        layer.set_weights(weights)
        return y

    def dense(self, x, units, activation=None):
        weights = self._draw(x.keras.shape[-1], units), self._draw(units)
        y = self._node("Gemm", x.onnx, *weights)
        y = self._node(activation.capitalize(), y) if activation else y
        return Value(self._apply(layers.Dense(units, activation), x, weights), y)

    def embedding(self, ids, count, width):
        table = self._draw(count, width)
        return Value(self._apply(layers.Embedding(count, width), ids, [table]), self._node("Gather", table, ids.onnx))

    def convolution(self, x, filters, window):
        """Over time and frequency, with strides of 2 and relu."""
        weights, shape = (self._draw(*window, 1, filters), self._draw(filters)), x.keras.shape[1:]
        image = Value(layers.Reshape((*shape, 1))(x.keras), self._node("Reshape", x.onnx, [1, 1, *shape]))
        maps = self._apply(layers.Conv2D(filters, window, 2, activation="relu"), image, weights)
        y = self._node("Conv", image.onnx, weights[0].transpose(3, 2, 0, 1), weights[1], strides=[2, 2])
        y, frames = self._node("Transpose", self._node("Relu", y), perm=[0, 2, 3, 1]), maps.shape[1]
        return Value(layers.Reshape((frames, -1))(maps), self._node("Reshape", y, [frames, -1]))

    def concat(self, *parts):
        keras, names = zip(*parts, strict=True)
        return Value(layers.Concatenate()(list(keras)), self._node("Concat", *names, axis=-1))

    def elementwise(self, kind, a, b):
        layer = {"Add": layers.Add, "Mul": layers.Multiply}[kind]
        return Value(layer()([a.keras, b.keras]), self._node(kind, a.onnx, b.onnx))

    def normalised(self, x):
        weights = 1 + self._draw(x.keras.shape[-1]) / 2, self._draw(x.keras.shape[-1])
        y = self._node("LayerNormalization", x.onnx, *weights, epsilon=1e-3)
        return Value(self._apply(layers.LayerNormalization(epsilon=1e-3), x, weights), y)

    def gru(self, x, units, *, after=False, f="sigmoid", g="tanh", **form):
        w, r, b = self._cell_weights(x, units, 3, form)
        b *= np.float32([[1], [after]])
        attributes = {
            "linear_before_reset": int(after),
            "activations": [name.title().replace("_", "") for name in (f, g)] * len(w),
            **({"activation_alpha": [0.2], "activation_beta": [0.5]} if f == "hard_sigmoid" else {}),
        }
        layer = partial(layers.GRU, units, g, f, reset_after=after)
        return self._recurrence("GRU", x, layer, (w, r, b if after else b[:, 0]), (w, r, b), attributes, **form)

    def lstm(self, x, units, **form):
        w, r, b = self._cell_weights(x, units, 4, form)
        in_order = [np.concatenate([np.split(own, 4, -1)[gate] for gate in (0, 3, 1, 2)], -1) for own in (w, r, b)]
        return self._recurrence("LSTM", x, partial(layers.LSTM, units), (w, r, b.sum(1)), in_order, {}, **form)

    def _cell_weights(self, x, units, gates, form):
        count, depths = 1 + form.get("both", False), (x.keras.shape[-1], units)
        w, r = (np.stack([self._draw(depth, gates * units) for _ in range(count)]) for depth in depths)
        return w, r, self._draw(count, 2, gates * units)

    def _recurrence(self, kind, x, make_layer, for_keras, for_onnx, attributes, *, last=False, both=False):
        (w, r, b), states = for_onnx, 1 + (kind == "LSTM")
        count, width, units = len(w), w.shape[1], r.shape[1]
        starts = [f"state{len(self.feed) + place}" for place in range(states * self.streamed)]
        self.feed |= dict.fromkeys(starts, np.zeros((1, 1, units), np.float32))

        layer = make_layer(return_sequences=not last, return_state=self.feeds_states)
        layer = layers.Bidirectional(layer) if both else layer
        if self.feeds_states:
            self.keras_states += [tf_keras.Input([units], batch_size=1) for _ in starts]
            keras, *finals = layer(x.keras, self.keras_states[-states:])
            self.keras_finals += finals
        else:
            keras = layer(x.keras)
        layer.set_weights([array for own in zip(*for_keras, strict=True) for array in own])

        steps, *finals = self._node(
            kind,
            self._node("Reshape", x.onnx, [-1, 1, width]),
            *(w.swapaxes(1, 2), r.swapaxes(1, 2), b.reshape(count, -1), "", *starts),
            outputs=1 + states,
            hidden_size=units,
            direction="bidirectional" if both else "forward",
            **attributes,
        )
        self.next_states += finals * self.streamed
        return Value(keras, self._node("Reshape", finals[0] if last else steps, [-1, count * units]))


def convolutional_spotter(b):
    last = b.gru(b.gru(b.convolution(b.x, 48, (10, 4)), 60), 60, last=True)
    return [b.dense(b.dense(last, 84, "relu"), 12, "softmax")]


def spotter(b):
    return [b.dense(b.gru(b.x, 154, last=True), 12, "softmax")]


def denoiser(b):
    front = b.dense(b.x, 24, "tanh")
    voice = b.gru(front, 24)
    noise = b.gru(b.concat(front, voice, b.x), 48, g="relu")
    return [b.dense(b.gru(b.concat(voice, noise, b.x), 96), 22, "sigmoid"), b.dense(voice, 1, "sigmoid")]


def forecaster(b):
    return [b.dense(b.dense(b.dense(b.gru(b.x, 64, last=True, after=True), 32, "relu"), 32, "relu"), 1)]


def stacked_forecaster(b):
    return [b.dense(b.gru(b.gru(b.x, 64, f="hard_sigmoid"), 64, last=True, f="hard_sigmoid"), 1, "sigmoid")]


def tagger(b):
    return [b.dense(b.gru(b.embedding(b.x, 178, 128), 128, both=True), 2)]


def lstm_forecaster(b):
    return [b.dense(b.lstm(b.lstm(b.x, 50), 50, last=True), 1)]


def lstm_amplifier(b):
    return [b.elementwise("Add", b.x, b.dense(b.lstm(b.x, 20), 1))]


def lstm_denoiser(b):
    return [b.elementwise("Mul", b.x, b.dense(b.lstm(b.lstm(b.normalised(b.x), 128), 128), 257, "sigmoid"))]


class WholeModel(NamedTuple):
    name: str
    build: Callable
    shape: tuple[int, ...]  # of one sequence; ids have no width
    streamed: bool = False

    def __str__(self):
        return self.name

    def runners(self, folder):
        """And Keras's first result, the Keras model and its input."""
        random, shape = np.random.default_rng(1), (1, *self.shape)
        x = random.standard_normal(shape, np.float32) if shape[2:] else random.integers(178, size=shape, dtype=np.int32)
        builder = Builder(x, self.streamed)
        outputs = self.build(builder)
        network = tf_keras.Model(builder.x.keras, [output.keras for output in outputs])
        expected = np.asarray(network(x)[0] if outputs[1:] else network(x))

        def converted(target):
            return ov_gru_frontend.convert_model(network, target=target, stateful=self.streamed)

        ported = Builder(x, self.streamed, feeds_states=self.streamed)
        ends = [*(output.keras for output in self.build(ported)), *ported.keras_finals]
        zeros = [np.zeros(state.shape, np.float32) for state in ported.keras_states]
        ov.save_model(converted("standard"), ir := folder / "standard.xml", compress_to_fp16=False)
        calls = {
            "ONNX Runtime": onnx_runtime_calls(_graph(builder, outputs), builder.feed),
            "LiteRT": litert_calls(tf_keras.Model([ported.x.keras, *ported.keras_states], ends), [x, *zeros]),
            "standard": openvino_calls(ir, {0: x}),
            "library": openvino_calls(ir, {0: x}, "kernel"),
            "kernel": openvino_calls(converted("kernel"), {0: x}),
            "compile_model": direct_calls(converted("kernel"), {0: x}),
        }
        return (
            {name: Runner(own, lambda y: y.reshape(expected.shape)) for name, own in calls.items()},
            expected,
            network,
            x,
        )


def _graph(builder, outputs):
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in builder.feed.items()
    ]
    names = [*(output.onnx for output in outputs), *builder.next_states]
    results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
    return helper.make_graph(builder.nodes, "model", inputs, results, builder.constants)


WHOLE_MODELS = [
    WholeModel("Keyword spotter: convolution, 2 GRUs of 60, 20 steps", convolutional_spotter, (49, 10)),
    WholeModel("Keyword spotter: GRU of 154, 25 steps", spotter, (25, 10)),
    WholeModel("Denoiser: GRUs of 24, 48 and 96, 50 steps", denoiser, (50, 42)),
    WholeModel("Denoiser: one frame, with state", denoiser, (1, 42), streamed=True),
    WholeModel("Forecaster: GRU of 64, 5 steps", forecaster, (5, 1)),
    WholeModel("Forecaster: 2 GRUs of 64, hard_sigmoid, 12 steps", stacked_forecaster, (12, 1)),
    WholeModel("Tagger: embedding, bidirectional GRU of 128, 30 steps", tagger, (30,)),
    WholeModel("Forecaster: 2 LSTMs of 50, 60 steps", lstm_forecaster, (60, 1)),
    WholeModel("Amplifier: LSTM of 20 with a skip, 512 steps", lstm_amplifier, (512, 1)),
    WholeModel("Denoiser: layer norm, 2 LSTMs of 128, one frame, with state", lstm_denoiser, (1, 257), streamed=True),
]
