"""Takes a TensorFlow function the way that users do: saved, converted, saved again, and run."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import openvino as ov
import tensorflow as tf
from models.checks import control_flow
from models.function_export import freeze

import ov_gru_frontend
from ov_gru_frontend.graph.bodies import all_nodes

WIDTH, HIDDEN = 4, 6
F32 = {"INFERENCE_PRECISION_HINT": "f32"}
ONE_THREAD = F32 | {"INFERENCE_NUM_THREADS": 1}
# The default where the processor has it, and emulated with AVX-512. With less, only the saving is put to the test.
BF16 = {"config": {"INFERENCE_PRECISION_HINT": "bf16"}, "tolerance": 5e-2}
FORMS = ("while", "lowered", "tf1")  # TensorFlow 2's loops, the same as Enter and Exit nodes, and TensorFlow 1's own
FATES = ("fused", "scanned", "stays")  # of a loop
_rng = np.random.default_rng(0)


def reseed():
    _rng.bit_generator.state = np.random.default_rng(0).bit_generator.state


def weights(*shape):
    """They survive saving in f16."""
    return (_rng.integers(-48, 48, shape) / 64 + 1 / 128).astype(np.float32)


def noise(*shape):
    return _rng.standard_normal(shape, np.float32)


def gru_cell(width=WIDTH, *, gate=tf.sigmoid, squash=tf.tanh, scale=1.0):
    """With the reset before the product, which is the form that NNCF would quantise."""
    w, r, b = (scale * weights(3, rows, HIDDEN) for rows in (width, HIDDEN, 1))

    def step(x, h):
        z, reset = (gate(x @ w[index] + h @ r[index] + b[index]) for index in (0, 1))
        return z * h + (1 - z) * squash(x @ w[2] + (reset * h) @ r[2] + b[2])

    return step


def lstm_cell(squash=tf.tanh):
    kernel, bias = weights(WIDTH + HIDDEN, 4 * HIDDEN), weights(4 * HIDDEN)

    def step(x, h, c):
        i, g, f, o = tf.split(tf.concat([x, h], 1) @ kernel + bias, 4, 1)
        c = c * tf.sigmoid(f + 1) + tf.sigmoid(i) * squash(g)
        return squash(c) * tf.sigmoid(o), c

    return step


def rnn_cell(squash=tf.tanh):
    """Its states are a tuple, as an LSTM's are."""
    w, r, b = weights(WIDTH, HIDDEN), weights(HIDDEN, HIDDEN) / 2, weights(HIDDEN)
    return lambda x, h: (squash(x @ w + h @ r + b),)


def cell_for(fate):
    """A GRU; a cell that only the kernel takes, as a scan; or one with a function that the kernel lacks."""
    cell, function = gru_cell(), {"fused": lambda h: h, "scanned": tf.sin, "stays": tf.asinh}[fate]
    return lambda x, h: function(cell(x, h))


def loops_left(fate, route):
    return int(fate == "stays" or (fate == "scanned" and route != "kernel"))


def zeros_for(x):
    return tf.zeros([tf.shape(x)[0], HIDDEN])


def run_over(x, step, h=None):
    """`step(t, h)` for each step of x. Gives all states and the last."""

    def body(t, h, outputs):
        h = step(t, h)
        return t + 1, h, outputs.write(t, h)

    steps = tf.shape(x)[1]
    start = 0, zeros_for(x) if h is None else h, tf.TensorArray(tf.float32, steps)
    _, h, outputs = tf.while_loop(lambda t, *_: t < steps, body, start)
    return tf.transpose(outputs.stack(), [1, 0, 2]), h


@dataclass
class Saved:
    path: Path
    inputs: list[str]
    outputs: list[str]

    def converted(self, route):
        """`route` is "ovc", "kernel" or "stock"."""
        if route == "kernel":
            return ov_gru_frontend.convert_model(self.path, output=self.outputs, target="kernel")
        plugin = {} if route == "stock" else {"extension": str(ov_gru_frontend.extension_path())}
        return ov.convert_model(self.path, output=self.outputs, **plugin)

    def expected(self, feeds):
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            tf.graph_util.import_graph_def(tf.compat.v1.GraphDef.FromString(self.path.read_bytes()), name="")
            return [session.run(self.outputs, dict(zip(self.inputs, feed, strict=True))) for feed in feeds]

    def results(self, model, feeds, config, device="CPU"):
        """From one request, so that what a call leaves behind shows in the next."""
        core = ov.Core()
        if "GRUKernel" in kinds(model):
            core.add_extension(ov_gru_frontend.extension_path())
        if device == "CPU" and len(os.sched_getaffinity(0)) == 1:
            config = {"NUM_STREAMS": 0, **config}  # `compile_raising` has the reason
        request = core.compile_model(model, device, config).create_infer_request()
        answers = (request.infer(dict(zip(self.inputs, feed, strict=True))) for feed in feeds)
        return [[answer[name] for name in self.outputs] for answer in answers]

    def check(self, route, feeds, *, loops=0, config=ONE_THREAD, tolerance=1e-4):
        """In memory, and as `ovc` saves it. Returns the model."""
        model, xml = self.converted(route), self.path.with_suffix(".xml")
        ov.save_model(model, xml)
        core = ov.Core()
        core.add_extension(ov_gru_frontend.extension_path())
        expected = self.expected(feeds)
        for candidate in (model, core.read_model(xml)):
            for actual, wanted in zip(self.results(candidate, feeds, config), expected, strict=True):
                for got, want in zip(actual, wanted, strict=True):
                    np.testing.assert_allclose(got, want, tolerance, tolerance, strict=True)
        assert kinds(model).count("Loop") == loops
        return model


def kinds(model):
    return [node.get_type_name() for node in all_nodes(model)]


def save(folder, function, *specs, form="while"):
    """Each of `specs` is a shape of floats, or a shape and a type."""
    specs = [
        tf.TensorSpec(*(spec if isinstance(spec, tuple) else (spec,)), name=f"in{i}") for i, spec in enumerate(specs)
    ]

    def named(*inputs):
        return [tf.identity(value, f"out{index}") for index, value in enumerate(tf.nest.flatten(function(*inputs)))]

    if form == "tf1":
        with control_flow(1), tf.Graph().as_default() as graph:
            outputs = named(*(tf.compat.v1.placeholder(spec.dtype, spec.shape, spec.name) for spec in specs))
        graph_def = graph.as_graph_def()
    else:
        traced = tf.function(named, autograph=False).get_concrete_function(*specs)
        graph_def, outputs = freeze(traced, lower_control_flow=form == "lowered"), traced.outputs
    path = folder / "model.pb"
    path.write_bytes(graph_def.SerializeToString())
    return Saved(path, [f"{spec.name}:0" for spec in specs], [output.name for output in outputs])
