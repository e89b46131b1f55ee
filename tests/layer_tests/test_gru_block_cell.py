"""The GRUBlockCell operation on its own."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from common.structure import Structure
from common.tensorflow_reference import TensorFlowReference
from common.tf_layer_test_class import CommonTFLayerTest

USUAL_SIZES = [(1, 6, 6), (1, 10, 15), (1, 15, 10), (2, 6, 6), (2, 12, 6), (2, 6, 12), (None, 4, 6), (2, 133, 128)]
WIDE_GRID = [
    pytest.param(*sizes, marks=pytest.mark.nightly)
    for sizes in itertools.product([1, 3, 16, None], [1, 7, 64], [1, 5, 17, 128])
]
GATE_CHOICES = ["r", "u", "c", "ru", "ch", "ruch"]


def in_half_precision(graph_def):
    half = tf.compat.v1.GraphDef.FromString(graph_def.SerializeToString())
    for node in half.node:
        node.attr["dtype" if node.op in ("Const", "Placeholder") else "T"].type = tf.float16.as_datatype_enum
        if node.op == "Const":
            value = node.attr["value"].tensor
            value.CopyFrom(tf.make_tensor_proto(tf.make_ndarray(value).astype(np.float16)))
    return half


class TestGRUBlockCell(CommonTFLayerTest):
    def create_net(self, batch=2, width=4, hidden=6, outputs="h", fed=False, in_function=False):
        shapes = {
            "w_ru": (width + hidden, 2 * hidden),
            "w_c": (width + hidden, hidden),
            "b_ru": (2 * hidden,),
            "b_c": (hidden,),
        }
        bound = 2.5 / np.sqrt(width + hidden)  # keeps the gates away from saturation at any size

        def cell(x, h_prev, weights):
            results = tf.raw_ops.GRUBlockCell(x=x, h_prev=h_prev, **weights)
            return [getattr(results, name) for name in outputs]

        with tf.Graph().as_default() as graph:
            x = tf.compat.v1.placeholder(tf.float32, [batch, width], "x")
            h_prev = tf.compat.v1.placeholder(tf.float32, [batch, hidden], "h_prev")
            weights = {
                name: tf.compat.v1.placeholder(tf.float32, shape, name)
                if fed
                else tf.constant(self.rng.uniform(-bound, bound, shape), tf.float32)
                for name, shape in shapes.items()
            }
            # In a function, a consumer names the output that it wants. Elsewhere it gives the index.
            results = (tf.function(cell, autograph=False) if in_function else cell)(x, h_prev, weights)
            for name, result in zip(outputs, results, strict=True):
                tf.identity(result, name)
        return graph.as_graph_def(), Structure(cells=int("h" in outputs), replaceable=not fed)

    @pytest.mark.parametrize(("batch", "width", "hidden"), USUAL_SIZES + WIDE_GRID)
    def test_sizes(self, batch, width, hidden, ie_device, precision, ir_version, temp_dir):
        self._test(*self.create_net(batch, width, hidden), ie_device, precision, ir_version, temp_dir)

    @pytest.mark.parametrize("in_function", [False, True], ids=["by_index", "by_name"])
    @pytest.mark.parametrize("outputs", ["h", *GATE_CHOICES])
    @pytest.mark.in_turn("in_function")
    def test_outputs(self, outputs, in_function, ie_device, precision):
        self._test(*self.create_net(None, outputs=outputs, in_function=in_function), ie_device, precision)

    @pytest.mark.parametrize("batch", [2, None])
    @pytest.mark.parametrize("outputs", ["h", "ruch"])
    def test_fed_weights(self, outputs, batch, ie_device, precision):
        self._test(*self.create_net(batch, outputs=outputs, fed=True), ie_device, precision)

    @pytest.mark.parametrize("outputs", ["h", "ruch"])
    @pytest.mark.parametrize("precision", ["FP16"])
    def test_f16_graph(self, outputs, ie_device, precision, tmp_path):
        """TensorFlow has the operation only in f32, so the f32 graph is the reference."""
        graph_def, ref_net = self.create_net(None, outputs=outputs)
        in_f32 = TensorFlowReference(tf.io.write_graph(graph_def, str(tmp_path), "f32.pb", as_text=False))

        def reference(feed):
            return {name: value.astype(np.float16) for name, value in in_f32(feed).items()}

        self._test(in_half_precision(graph_def), ref_net, ie_device, precision, custom_eps=5e-3, reference=reference)
