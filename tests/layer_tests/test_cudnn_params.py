"""The parameter buffer: where it may come from, and the operations that join and cut it."""

from functools import partial
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from common.structure import Structure
from common.tf_layer_test_class import CommonTFLayerTest
from models.cudnn import BATCH_AXES, Network, convert, graph_of, save_with_unsized_variable
from tensorflow.python.ops import control_flow_util

SOME = [("gru", 1, 1), ("lstm", 2, 2), ("rnn_tanh", 3, 1)]

# Each takes the network and its input, and spells the network's buffer.
CONSTANT_BUFFERS = {
    "halves": lambda net, x: tf.concat([net.buffer[:50], net.buffer[50:]], 0),
    "scaled": lambda net, x: tf.constant(net.buffer * 4) / 4,
    "cast": lambda net, x: tf.cast(net.buffer.astype(np.float64), tf.float32),
    "joined": lambda net, x: net.join(net.weights, net.biases),
    "joined_flat": lambda net, x: net.join([matrix.ravel() for matrix in net.weights], net.biases, "V2"),
    "joined_for_input": lambda net, x: net.join(net.weights, net.biases, input_size=tf.shape(x)[2]),
    "cut_and_joined": lambda net, x: net.join(*net.cut(net.buffer)),
    "sized": lambda net, x: tf.reshape(net.buffer, net.size()),
}


def in_two_parts(net, params, x, h0):
    first = net.build(x=x[:3], h0=h0, params=params)
    second = net.build(x=x[3:], h0=first["h"], params=params)
    return {"y": tf.concat([first["y"], second["y"]], 0), "h": second["h"]}


def in_a_tf1_branch(net, params, x, h0):
    with mock.patch.object(control_flow_util, "ENABLE_CONTROL_FLOW_V2", False):
        run = partial(net.build, h0=h0, params=params)
        return tf.cond(tf.shape(x)[0] > 1, lambda: run(x=x), lambda: run(x=-x))


def by_signature(tensors):
    return {name.removesuffix(":0"): value for name, value in tensors.items()}


def signature_reference(net, feed):
    return by_signature(net.reference({f"{name}:0": value for name, value in feed.items()}))


UNSIZED_VARIABLE_USES = {
    "branch": in_a_tf1_branch,
    "shared": in_two_parts,
    "cast": lambda net, params, **inputs: net.build(**inputs, params=tf.cast(params, tf.float32)),
    "cut_and_joined": lambda net, params, **inputs: net.build(**inputs, params=net.join(*net.cut(params))),
    "lost_width": lambda net, params, x, h0: net.build(x=tf.reshape(x, [7, tf.shape(x)[1], -1]), h0=h0, params=params),
}


class TestCudnnParams(CommonTFLayerTest):
    @pytest.fixture(autouse=True)
    def _bind(self, ie_device, precision):
        self.check = partial(self._test, ie_device=ie_device, precision=precision, batch_axes=BATCH_AXES)

    @pytest.mark.parametrize("version", ["", "V2"], ids=["V1", "V2"])
    @pytest.mark.parametrize(("mode", "layers", "directions"), SOME)
    @pytest.mark.in_turn("version")
    def test_canonical_to_params(self, mode, layers, directions, version):
        net = Network(self.rng, mode, layers, directions)

        def build(matrix):
            return {"params": net.join([*net.weights[:-1], matrix], net.biases, version)}

        self.check(
            graph_of(build, {"matrix": (np.float32, [None, None])}, in_function=bool(version)),
            Structure(),
            feeds=[{"matrix:0": net.weights[-1]}],
            reference=lambda _: {"params:0": net.buffer},
        )

    @pytest.mark.parametrize("in_function", [False, True], ids=["by_index", "by_name"])
    @pytest.mark.parametrize("version", ["", "V2"], ids=["V1", "V2"])
    @pytest.mark.parametrize(("mode", "layers", "directions"), SOME)
    @pytest.mark.in_turn("version", "in_function")
    def test_params_to_canonical(self, mode, layers, directions, version, in_function):
        net = Network(self.rng, mode, layers, directions)

        def by_name(weights, biases):
            return {f"part{index}": part for index, part in enumerate(weights + biases)}

        self.check(
            graph_of(lambda params: by_name(*net.cut(params, version)), {"params": (np.float32, [None])}, in_function),
            Structure(),
            feeds=[{"params:0": net.buffer}],
            reference=lambda _: by_name(net.weights, net.biases),
        )

    @pytest.mark.parametrize("size_known", [True, False])
    @pytest.mark.parametrize(("mode", "lengths"), [("gru", None), ("lstm", [7, 0, 3])])
    @pytest.mark.every_other
    def test_fed_buffer(self, mode, lengths, size_known):
        net = Network(self.rng, mode, layers=2, directions=2)
        params = (np.float32, [net.buffer.size if size_known else None])
        self.check(
            graph_of(net.build, net.inputs(lengths=bool(lengths)) | {"params": params}),
            net.structure(bool(lengths), native=False),
            feeds=[net.feed(3, 7, lengths) | {"params:0": net.buffer}],
            reference=net.reference,
            targets=["standard"],  # the kernel packs its weights once
        )

    @pytest.mark.parametrize("spelling", CONSTANT_BUFFERS)
    @pytest.mark.every_other
    def test_computed_buffer(self, spelling):
        net = Network(self.rng, layers=2)
        graph = graph_of(lambda x, h0: net.build(x=x, h0=h0, params=CONSTANT_BUFFERS[spelling](net, x)), net.inputs())
        self.check(graph, net.structure(), feeds=[net.feed(5, 7)], reference=net.reference)

    def test_variable_in_a_saved_model(self, tmp_path):
        """An LSTM in training mode, so that the SavedModel leaves out all attributes as defaults."""
        net, module = Network(self.rng, "lstm", layers=2), tf.Module()
        module.params = tf.Variable(net.buffer)
        serve = tf.function(lambda **inputs: net.build(**inputs, params=module.params, is_training=True))
        specs = {name: tf.TensorSpec(shape, dtype, name) for name, (dtype, shape) in net.inputs(lengths=True).items()}
        tf.saved_model.save(module, tmp_path / "saved", serve.get_concrete_function(**specs))
        feed = net.feed(3, 7, [7, 0, 3])
        self.check(
            tmp_path / "saved",
            net.structure(padded=True),
            feeds=[by_signature(feed)],
            reference=partial(signature_reference, net),
        )

    @pytest.mark.parametrize("resource", [False, True], ids=["VariableV2", "VarHandleOp"])
    @pytest.mark.parametrize("spelling", UNSIZED_VARIABLE_USES)
    @pytest.mark.in_turn("resource")
    def test_variable_of_unknown_shape(self, spelling, resource, tmp_path):
        net = Network(self.rng, layers=2)
        stored = net.buffer.astype(np.float64 if spelling == "cast" else np.float32)
        feed = net.feed(5, 7)
        self.check(
            save_with_unsized_variable(
                tmp_path, partial(UNSIZED_VARIABLE_USES[spelling], net), net.inputs(), stored, resource
            ),
            None,
            feeds=[by_signature(feed)],
            reference=partial(signature_reference, net),
        )


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("mode", ["gru", "lstm", "rnn_relu"])
@pytest.mark.in_turn("dtype")
def test_constant_weights_end_as_constants(mode, dtype, rng, tmp_path):
    net = Network(rng, mode, layers=2, directions=2, dtype=dtype)

    def build(**inputs):
        return net.build(**inputs, params=net.join(net.weights, net.biases))

    model = convert(graph_of(build, net.inputs(lengths=True), in_function=True), tmp_path)
    sequences = [node for node in model.get_ops() if node.get_type_name().endswith("Sequence")]
    sources = [value.get_node().get_type_name() for node in sequences for value in node.input_values()[-3:]]
    assert sources == ["Constant"] * 12
