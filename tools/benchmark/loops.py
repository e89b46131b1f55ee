"""Loops that are no known cell's, at a batch of 1. Each is written in TensorFlow and in ONNX, with seeded weights."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import onnx
import tensorflow as tf
from calls import Runner, direct_calls, litert_calls, onnx_runtime_calls, openvino_calls

import ov_gru_frontend

STEPS, FEATURES, UNITS, WORDS = 50, 24, 96, 64


def _repeated(step, *starts):
    """step(t, *states) gives the new states, of which the first is kept for each step."""

    def body(t, kept, *states):
        new = step(t, *states)
        return t + 1, kept.write(t, new[0]), *new

    kept = tf.TensorArray(starts[0].dtype, STEPS, element_shape=starts[0].shape)
    return tf.while_loop(lambda t, *_: t < STEPS, body, (0, kept, *starts), maximum_iterations=STEPS)[1].stack()


def normalised_gru(x, w):
    def normalised(values, scale):
        mean, variance = tf.nn.moments(values, [1], keepdims=True)
        return (values - mean) * tf.math.rsqrt(variance + 1e-5) * scale

    def step(t, h):
        xz, xr, xc = tf.split(normalised(x[t] @ w["W"], w["G"]), 3, 1)
        hz, hr, hc = tf.split(normalised(h @ w["R"], w["K"]), 3, 1)
        return [h + tf.sigmoid(xz + hz) * (tf.tanh(xc + tf.sigmoid(xr + hr) * hc) - h)]

    return _repeated(step, tf.zeros([1, UNITS]))


NORMALISED_GRU = f"""model (float[{STEPS}, 1, {FEATURES}] x) => (float[{STEPS}, 1, {UNITS}] y)
    <int64[2] size = {{1, {UNITS}}}> {{
    start = ConstantOfShape(size)
    last, y = Scan<num_scan_inputs = 1, body = step (h, frame) => (new, kept) {{
        of_x = MatMul(frame, W)  from_x = LayerNormalization(of_x, G)  xz, xr, xc = Split<axis = 1>(from_x)
        of_h = MatMul(h, R)      from_h = LayerNormalization(of_h, K)  hz, hr, hc = Split<axis = 1>(from_h)
        for_z = Add(xz, hz)  z = Sigmoid(for_z)  for_r = Add(xr, hr)  r = Sigmoid(for_r)
        reset = Mul(r, hc)  for_c = Add(xc, reset)  c = Tanh(for_c)
        change = Sub(c, h)  share = Mul(z, change)  new = Add(h, share)  kept = Identity(new)
    }}>(start, x)
}}"""


def greedy_decoder(x, w):
    def step(t, word, h, c):
        i, f, g, o = tf.split(tf.concat([tf.gather(w["E"], word), h], 1) @ w["W"], 4, 1)
        c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(g)
        h = tf.sigmoid(o) * tf.tanh(c)
        return tf.argmax(h @ w["V"], 1), h, c

    return _repeated(step, tf.ones([1], tf.int64), tf.tanh(x), x)


GREEDY_DECODER = f"""model (float[1, {UNITS}] x) => (int64[{STEPS}, 1] y)
    <int64 steps = {{{STEPS}}}, bool yes = {{1}}, int64[1] first = {{1}}> {{
    start = Tanh(x)
    last, last_h, last_c, y = Loop<body = step (int64 t, bool runs, word, h, c) => (more, next, new_h, new_c, kept) {{
        frame = Gather(E, word)  both = Concat<axis = 1>(frame, h)  sums = MatMul(both, W)
        for_i, for_f, for_g, for_o = Split<axis = 1>(sums)
        i = Sigmoid(for_i)  f = Sigmoid(for_f)  g = Tanh(for_g)  o = Sigmoid(for_o)
        old = Mul(f, c)  fresh = Mul(i, g)  new_c = Add(old, fresh)  squashed = Tanh(new_c)  new_h = Mul(o, squashed)
        scores = MatMul(new_h, V)  next = ArgMax<axis = 1, keepdims = 0>(scores)
        kept = Identity(next)  more = Identity(runs)
    }}>(steps, yes, first, start, x)
}}"""


class LoopModel(NamedTuple):
    name: str
    function: Callable
    onnx_text: str
    shape: tuple[int, ...]
    weights: tuple[tuple[str, tuple[int, ...]], ...]

    def __str__(self):
        return self.name

    def runners(self):
        """And TensorFlow's result."""
        random = np.random.default_rng(0)
        x = random.standard_normal(self.shape, np.float32)
        weights = {name: random.normal(0, 2 / np.sqrt(shape[0]), shape).astype("f4") for name, shape in self.weights}
        graph = onnx.parser.parse_graph(self.onnx_text)
        graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
        module = tf.Module()
        module.run = tf.function(lambda x: self.function(x, weights), [tf.TensorSpec(x.shape)], autograph=False)
        kernel = ov_gru_frontend.convert_model(module.run, target="kernel")
        calls = {
            "ONNX Runtime": onnx_runtime_calls(graph, {"x": x}),
            "LiteRT": litert_calls(module, [x], lambda arrays: module.run(*arrays)),
            "standard": openvino_calls(ov_gru_frontend.convert_model(module.run), {0: x}),
            "kernel": openvino_calls(kernel, {0: x}),
            "compile_model": direct_calls(kernel, {0: x}),
        }
        return {name: Runner(own) for name, own in calls.items()}, module.run(x).numpy()


LOOP_MODELS = [
    LoopModel(
        f"Custom cell: layer-normalised GRU of {UNITS}, {STEPS} steps",
        normalised_gru,
        NORMALISED_GRU,
        (STEPS, 1, FEATURES),
        (("W", (FEATURES, 3 * UNITS)), ("R", (UNITS, 3 * UNITS)), ("G", (3 * UNITS,)), ("K", (3 * UNITS,))),
    ),
    LoopModel(
        f"Greedy decoder: LSTM of {UNITS}, {WORDS} words, {STEPS} steps",
        greedy_decoder,
        GREEDY_DECODER,
        (1, UNITS),
        (("E", (WORDS, FEATURES)), ("W", (FEATURES + UNITS, 4 * UNITS)), ("V", (UNITS, WORDS))),
    ),
]
