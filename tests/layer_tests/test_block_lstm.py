"""The BlockLSTM and BlockLSTMV2 operations."""

import re
from functools import partial

import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
from common import settings
from common.structure import FORWARD, Structure
from common.tf_layer_test_class import CommonTFLayerTest
from common.without_hook import WithoutTheHook
from models.checks import control_flow
from models.cudnn import convert, graph_of

import ov_gru_frontend
from ov_gru_frontend.checking.running import compile_raising

STEPS, WIDTH, HIDDEN = 5, 4, 6
OUTPUTS = ("i", "cs", "f", "o", "ci", "co", "h")
WEIGHTS = {"w": [WIDTH + HIDDEN, 4 * HIDDEN], "b": [4 * HIDDEN], "wci": [HIDDEN], "wcf": [HIDDEN], "wco": [HIDDEN]}
PLAIN = {"cell_clip": -1}
VARIANTS = {
    "plain": PLAIN | {"forget_bias": -0.7},
    "plain_v2": {"op": "BlockLSTMV2"},
    "peepholes_and_clip": {"cell_clip": 0.25, "use_peephole": True},
    "peepholes_and_clip_v2": {"op": "BlockLSTMV2", "cell_clip": 0.25, "use_peephole": True},
}
FUSED = Structure([FORWARD], kind="LSTM")
IN_KERNEL = Structure([FORWARD], kind="LSTM", kernel_only=True)
BATCH_AXES = {"x": 1, "cs_prev": 0, "h_prev": 0}
RANGE = "seq_len_max must lie between 0 and the number of steps of x"
shapes = pytest.mark.parametrize("shape", [(STEPS, 3), (None, None)], ids=["static", "dynamic"])


def inputs_of(steps, batch, dtype=np.float32):
    return {
        "x": (dtype, [steps, batch, WIDTH]),
        "cs_prev": (dtype, [batch, HIDDEN]),
        "h_prev": (dtype, [batch, HIDDEN]),
    }


def block(outputs=OUTPUTS, op="BlockLSTM", seq_len_max=None, *, x, **arguments):
    """By default over all steps, as tf.contrib's LSTMBlockFusedCell spells that."""
    count = tf.cast(x.shape[0] or tf.shape(x)[0], tf.int64) if seq_len_max is None else seq_len_max
    results = getattr(tf.raw_ops, op)(seq_len_max=count, x=x, **arguments, name="block")
    return {name: getattr(results, name) for name in outputs}


def feed_of(rng, steps, batch, **others):
    """States beyond the default clip of 3."""
    draws = {name: rng.uniform(-1, 1, shape).astype(dtype) for name, (dtype, shape) in inputs_of(steps, batch).items()}
    return draws | {"cs_prev": 8 * draws["cs_prev"]} | others


@pytest.fixture
def weights(rng):
    return {name: rng.uniform(-0.8, 0.8, shape).astype(np.float32) for name, shape in WEIGHTS.items()}


class TestBlockLSTM(CommonTFLayerTest):
    @pytest.fixture(autouse=True)
    def _bind(self, ie_device, precision, weights):
        self.block = partial(block, **weights)
        self.check = partial(self._test, ie_device=ie_device, precision=precision, batch_axes=BATCH_AXES)

    def feeds(self, shape):
        """With open sizes, a call of no steps follows one of another batch."""
        sizes = [shape] if None not in shape else [(7, 2), (0, 3), (1, 1), (3, 4)]
        return [feed_of(self.rng, *each) for each in sizes]

    @pytest.mark.in_turn("variant")
    @shapes
    @pytest.mark.parametrize("variant", VARIANTS)
    @pytest.mark.every_other
    def test_all_outputs(self, variant, shape):
        graph = graph_of(partial(self.block, **VARIANTS[variant]), inputs_of(*shape), in_function=None in shape)
        self.check(graph, IN_KERNEL, feeds=self.feeds(shape))

    @shapes
    @pytest.mark.parametrize("variant", ["plain", "plain_v2"])
    @pytest.mark.every_other
    def test_h_fuses(self, variant, shape):
        graph = graph_of(partial(self.block, ["h"], **VARIANTS[variant]), inputs_of(*shape))
        self.check(graph, FUSED, feeds=self.feeds(shape))

    def test_gates_that_need_no_c_do_not_hinder_fusion(self):
        graph = graph_of(partial(self.block, ["i", "f", "o", "ci"], **PLAIN), inputs_of(None, None))
        self.check(graph, FUSED, feeds=self.feeds((None, None)))

    @shapes
    def test_the_last_c_fuses(self, shape):
        def build(**inputs):
            results = self.block(**inputs, **PLAIN)
            return {"y": results["h"], "last_c": results["cs"][-1], "last_h": results["h"][-1]}

        self.check(graph_of(build, inputs_of(*shape)), FUSED, feeds=self.feeds(shape)[::2])

    @pytest.mark.parametrize("op", ["BlockLSTM", "BlockLSTMV2"])
    def test_attributes_that_are_left_out(self, op):
        graph = graph_of(partial(self.block, ["cs", "h"], op), inputs_of(STEPS, 3))
        (node,) = (node for node in graph.node if node.op == op)
        for name in node.attr.keys() - {"T"}:
            del node.attr[name]
        self.check(graph, None, feeds=self.feeds((STEPS, 3)))

    @shapes
    @pytest.mark.parametrize(("outputs", "structure"), [(["h"], FUSED), (["cs", "h"], IN_KERNEL)], ids=["h", "states"])
    def test_fed_seq_len_max(self, outputs, structure, shape, ie_device):
        graph = graph_of(partial(self.block, outputs, **PLAIN), inputs_of(*shape) | {"seq_len_max": (np.int64, [])})
        runs = [(STEPS, 3, count) for count in (0, 3, STEPS, 0, 1)]
        if None in shape:
            runs += [(7, 2, 0), (0, 4, 0), (2, 1, 2)]
            if ie_device == "GPU" and structure.kernel_only:  # it raises an error if such a loop runs no step
                runs = [run for run in runs if run[2]]
        feeds = [feed_of(self.rng, steps, batch, seq_len_max=np.int64(count)) for steps, batch, count in runs]
        self.check(graph, structure, feeds=feeds)

    @pytest.mark.parametrize(("steps", "count"), [(STEPS, 0), (STEPS, 3), (None, 3)])
    def test_constant_seq_len_max(self, steps, count):
        """TensorFlow leaves the gates of the other steps unset."""

        def build(**inputs):
            results = self.block(**inputs, seq_len_max=count, **VARIANTS["peepholes_and_clip"])
            return results | {name: results[name][:count] for name in OUTPUTS if name not in ("cs", "h")}

        self.check(graph_of(build, inputs_of(steps, 3)), None, feeds=self.feeds((STEPS, 3)))

    def test_fed_weights(self, weights):
        inputs = inputs_of(None, None) | {name: (np.float32, shape) for name, shape in WEIGHTS.items()}
        graph = graph_of(partial(block, **VARIANTS["peepholes_and_clip"]), inputs)
        self.check(graph, None, feeds=[feed_of(self.rng, STEPS, 3, **weights)])

    def test_f16_graph(self, weights):
        halves = {name: value.astype(np.float16) for name, value in weights.items()}
        graph = graph_of(partial(block, **halves, use_peephole=True), inputs_of(STEPS, None, np.float16))
        feed = {name: value.astype(np.float16) for name, value in feed_of(self.rng, STEPS, 3).items()}
        self.check(graph, None, feeds=[feed], custom_eps=settings.TOLERANCES["FP16"])

    @pytest.mark.parametrize("version", [1, 2])
    def test_in_a_loop(self, version):
        def build(x, cs_prev, h_prev):
            def again(turn, cs, h):
                results = self.block(x=x, cs_prev=cs, h_prev=h, **PLAIN)
                return turn + 1, results["cs"][-1], results["h"][-1]

            return {"h": tf.while_loop(lambda turn, *_: turn < 3, again, (0, cs_prev, h_prev))[2]}

        with control_flow(version):
            graph = graph_of(build, inputs_of(STEPS, None))
        self.check(graph, None, feeds=self.feeds((STEPS, 3)), output_names=["h:0"])


class TestBlockLSTMWithoutTheHook(WithoutTheHook, TestBlockLSTM):
    pass


@pytest.mark.parametrize("count", [-1, STEPS + 1])
def test_a_constant_seq_len_max_out_of_range_is_refused(count, weights, tmp_path):
    graph = graph_of(partial(block, seq_len_max=count, **weights), inputs_of(STEPS, None))
    with pytest.raises(Exception, match=re.escape(f"BlockLSTM 'block': {RANGE}, got {count}")):
        convert(graph, tmp_path)


@shapes
@pytest.mark.parametrize("target", ["standard", "kernel"])
def test_a_fed_seq_len_max_out_of_range_fails_the_call(target, shape, weights, rng):
    graph = graph_of(partial(block, ["h"], **weights, **PLAIN), inputs_of(*shape) | {"seq_len_max": (np.int64, [])})
    model = ov_gru_frontend.convert_model(graph, target=target)
    assert model.output().get_partial_shape() == ov.PartialShape([size or -1 for size in (*shape, HIDDEN)])
    request = compile_raising(model, "CPU", {}).create_infer_request()
    feed = {f"{name}:0": value for name, value in feed_of(rng, STEPS, 3).items()}
    before = request.infer(feed | {"seq_len_max:0": np.int64(2)})[0]
    for count in (-1, STEPS + 1):
        with pytest.raises(RuntimeError, match=RANGE):
            request.infer(feed | {"seq_len_max:0": np.int64(count)})
    np.testing.assert_array_equal(request.infer(feed | {"seq_len_max:0": np.int64(2)})[0], before)


def test_it_streams(weights):
    def build(x):
        zeros = tf.zeros([tf.shape(x)[1], HIDDEN])
        return block(["h"], x=x, cs_prev=zeros, h_prev=zeros, **weights, **PLAIN)

    result = ov_gru_frontend.verify(graph_of(build, {"x": inputs_of(None, 2)["x"]}), stateful=True)
    assert result.verdict == "match"
    assert any("in chunks" in output.name for output in result.outputs)
