"""The LSTMBlockCell operation, on its own and in a loop."""

from functools import partial

import numpy as np
import pytest
import tensorflow as tf
from common import settings
from common.tf_layer_test_class import CommonTFLayerTest
from models.checks import control_flow
from models.cudnn import graph_of

WIDTH, HIDDEN = 4, 6
OUTPUTS = ("i", "cs", "f", "o", "ci", "co", "h")
WEIGHTS = {"w": [WIDTH + HIDDEN, 4 * HIDDEN], "b": [4 * HIDDEN], "wci": [HIDDEN], "wcf": [HIDDEN], "wco": [HIDDEN]}
VARIANTS = {
    "plain": {"cell_clip": -1},
    "zero_means_no_clip": {"cell_clip": 0, "forget_bias": 0},
    "clip": {"cell_clip": 0.25, "forget_bias": -0.7},
    "peepholes": {"cell_clip": -1, "use_peephole": True},
    "peepholes_see_the_clip": {"cell_clip": 0.25, "use_peephole": True},
}
variants = pytest.mark.parametrize("attributes", VARIANTS.values(), ids=VARIANTS)


def inputs_of(batch, steps=(), dtype=np.float32):
    state = (dtype, [batch, HIDDEN])
    return {"x": (dtype, [batch, *steps, WIDTH]), "cs_prev": state, "h_prev": state}


def cell(outputs=OUTPUTS, **arguments):
    results = tf.raw_ops.LSTMBlockCell(**arguments)
    return {name: getattr(results, name) for name in outputs}


class TestLSTMBlockCell(CommonTFLayerTest):
    @pytest.fixture(autouse=True)
    def _bind(self, ie_device, precision, rng):
        self.check = partial(self._test, ref_net=None, ie_device=ie_device, precision=precision)
        self.weights = {name: rng.uniform(-0.8, 0.8, shape).astype(np.float32) for name, shape in WEIGHTS.items()}

    def _prepare_input(self, inputs_dict):
        """States beyond the default clip of 3."""
        feed = super()._prepare_input(inputs_dict)
        return {name: 8 * value if name == "cs_prev:0" else value for name, value in feed.items()}

    @pytest.mark.parametrize("outputs", [OUTPUTS, ("cs", "h")], ids=["all", "states"])
    @pytest.mark.parametrize("batch", [1, None])
    @variants
    @pytest.mark.in_turn("batch", "outputs")
    def test_one_step(self, attributes, batch, outputs):
        self.check(graph_of(partial(cell, outputs, **self.weights, **attributes), inputs_of(batch)))

    @pytest.mark.parametrize("in_function", [False, True], ids=["by_index", "by_name"])
    @pytest.mark.parametrize("output", OUTPUTS)
    @pytest.mark.parametrize("batch", [3, None])
    @pytest.mark.in_turn("batch", "in_function")
    def test_one_output(self, output, in_function, batch):
        self.check(graph_of(partial(cell, [output], **self.weights), inputs_of(batch), in_function))

    def test_attributes_that_are_left_out(self):
        graph = graph_of(partial(cell, **self.weights), inputs_of(None))
        (node,) = (node for node in graph.node if node.op == "LSTMBlockCell")
        for name in ("forget_bias", "cell_clip", "use_peephole"):
            del node.attr[name]
        self.check(graph)

    @variants
    def test_fed_weights(self, attributes):
        weights = {name: (np.float32, shape) for name, shape in WEIGHTS.items()}
        self.check(graph_of(partial(cell, ["cs", "h"], **attributes), inputs_of(None) | weights))

    @pytest.mark.parametrize("batch", [1, 3])
    def test_peepholes_into_a_constant_state(self, batch):
        """They fold into sums with constants, which OpenVINO's own fusion might take for a forget bias."""
        inputs = inputs_of(batch)
        state = self.rng.uniform(-1, 1, inputs.pop("cs_prev")[1]).astype(np.float32)
        self.check(graph_of(partial(cell, ["cs", "h"], cs_prev=state, **self.weights, **VARIANTS["peepholes"]), inputs))

    def test_f16_graph(self):
        weights = {name: value.astype(np.float16) for name, value in self.weights.items()}
        graph = graph_of(partial(cell, **weights, use_peephole=True), inputs_of(None, dtype=np.float16))
        self.check(graph, custom_eps=settings.TOLERANCES["FP16"])

    @pytest.mark.parametrize("shape", [(3, 7), (None, None)], ids=["static", "dynamic"])
    @pytest.mark.parametrize("version", [1, 2])
    @variants
    @pytest.mark.in_turn("version", "shape")
    def test_in_a_loop(self, attributes, version, shape):
        def build(x, cs_prev, h_prev):
            steps = tf.shape(x)[1]
            xs = tf.TensorArray(tf.float32, steps).unstack(tf.transpose(x, [1, 0, 2]))

            def step(time, cs, h, ys):
                results = cell(x=xs.read(time), cs_prev=cs, h_prev=h, **self.weights, **attributes)
                return time + 1, results["cs"], results["h"], ys.write(time, results["h"])

            start = (0, cs_prev, h_prev, tf.TensorArray(tf.float32, steps))
            _, cs, h, ys = tf.while_loop(lambda time, *_: time < steps, step, start)
            return {"y": ys.stack(), "cs": cs, "h": h}

        with control_flow(version):
            graph = graph_of(build, inputs_of(shape[0], shape[1:]))
        self.check(graph, output_names=["y:0", "cs:0", "h:0"])
