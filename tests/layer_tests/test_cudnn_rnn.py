"""CudnnRNN, CudnnRNNV2 and CudnnRNNV3, in what test_cudnn_recorded.py cannot show."""

from collections import Counter
from functools import partial

import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
from common import settings
from common.tf_layer_test_class import CommonTFLayerTest
from common.without_hook import WithoutTheHook
from models.cudnn import BATCH_AXES, MODES, Network, convert, graph_of
from tensorflow.python.ops import control_flow_util

import ov_gru_frontend

RAGGED = [(5, 7, [7, 1, 0, 4, 6]), (2, 3, [2, 1])]  # batch, steps, lengths
FULL = [(5, 7), (1, 1)]
# Layers, input width and units: a single unit, a square kernel in a deep stack, and a wide layer.
UNRECORDED_SIZES = [(1, 1, 1), (5, 7, 7), (2, 133, 128)]


def runtime_layers(compiled):
    """How many native primitives and how many loops the device runs."""
    found = Counter(node.get_rt_info()["layerType"].astype(str) for node in compiled.get_runtime_model().get_ops())
    return found["RNNSeq"], found["TensorIterator"]


@pytest.mark.in_turn("runs", "lengths")
class TestCudnnRNN(CommonTFLayerTest):
    @pytest.fixture(autouse=True)
    def _bind(self, ie_device, precision):
        self.check = partial(self._test, ie_device=ie_device, precision=precision, batch_axes=BATCH_AXES)

    def check_network(self, net, runs, custom_eps=None, **arguments):
        padded = len(runs[0]) == 3
        graph = graph_of(partial(net.build, **arguments), net.inputs(lengths=padded))
        feeds = [net.feed(*run) for run in runs]
        self.check(graph, net.structure(padded), feeds=feeds, reference=net.reference, custom_eps=custom_eps)

    @pytest.mark.parametrize("runs", [FULL, RAGGED], ids=["full", "ragged"])
    @pytest.mark.parametrize(("mode", "directions"), [("gru", 1), ("gru", 2), ("lstm", 2), ("rnn_relu", 1)])
    @pytest.mark.every_other
    def test_sizes_change_between_requests(self, mode, directions, runs):
        self.check_network(Network(self.rng, mode, layers=2, directions=directions), runs)

    @pytest.mark.nightly
    @pytest.mark.parametrize("runs", [FULL, RAGGED], ids=["full", "ragged"])
    @pytest.mark.parametrize("directions", [1, 2])
    @pytest.mark.parametrize(("layers", "width", "hidden"), UNRECORDED_SIZES)
    @pytest.mark.parametrize("mode", MODES)
    def test_sizes(self, mode, layers, width, hidden, directions, runs):
        self.check_network(Network(self.rng, mode, layers, directions, width, hidden), runs)

    @pytest.mark.parametrize("runs", [FULL, RAGGED], ids=["full", "ragged"])
    @pytest.mark.parametrize(("mode", "dtype"), [("gru", np.float16), ("lstm", np.float16), ("lstm", np.float64)])
    @pytest.mark.in_turn("runs")
    def test_types(self, mode, dtype, runs):
        net = Network(self.rng, mode, directions=2, dtype=dtype)
        self.check_network(net, runs[:1], custom_eps=None if dtype is np.float64 else settings.TOLERANCES["FP16"])

    def test_lengths_beyond_the_sequence_are_clamped(self):
        self.check_network(Network(self.rng, "lstm", directions=2), [(3, 5, [9, -2, 3])])

    def test_a_count_that_is_not_from_keras_is_a_length(self):
        net = Network(self.rng)
        flags, feed = np.array([[0, 1, 1, 0], [1, 0, 1, 1]], bool), net.feed(2, 4)

        def build(x, h0, flags):
            x, h0, lengths = tf.transpose(x, [1, 0, 2]), h0[0][:, None], tf.reduce_sum(tf.cast(flags, tf.int32), 1)
            return {"y": tf.transpose(net.call(x, h0, lengths=lengths, time_major=False).output, [1, 0, 2])}

        self.check(
            graph_of(build, net.inputs() | {"flags": (bool, [None, None])}),
            net.structure(padded=True),
            feeds=[feed | {"flags:0": flags}],
            batch_axes=BATCH_AXES | {"flags": 0},
            reference=lambda feed: {"y:0": net.reference(feed | {"lengths:0": feed["flags:0"].sum(1)})["y:0"]},
        )

    def test_long_padding_does_not_wear_down_an_lstm_state(self):
        net = Network(self.rng, "lstm")
        feed = net.feed(2, 5000, [3, 2])
        feed["c0:0"] *= 100

        def reference(feed):
            expected = net.reference(feed | {"x:0": feed["x:0"][:3]})
            return expected | {"y:0": np.pad(expected["y:0"], [(0, 4997), (0, 0), (0, 0)])}

        graph = graph_of(net.build, net.inputs(lengths=True))
        self.check(graph, net.structure(padded=True), feeds=[feed], reference=reference)

    @pytest.mark.parametrize("lengths", [None, [0, 0, 0]], ids=["full", "ragged"])
    @pytest.mark.parametrize("mode", ["gru", "lstm"])
    def test_no_steps(self, mode, lengths):
        net = Network(self.rng, mode, layers=2, directions=2)

        def reference(feed):
            finals = {f"{name}:0": feed[f"{name}0:0"] * np.float32(not lengths) for name in net.state_names}
            return {"y:0": np.zeros((0, 3, 12), np.float32), **finals}

        graph = graph_of(net.build, net.inputs(lengths=bool(lengths)))
        self.check(
            graph,
            net.structure(bool(lengths)),
            feeds=[net.feed(3, 0, lengths)],
            batch_axes=None,  # with a static size of 0, OpenVINO gives any Transpose of one row the wrong shape
            reference=reference,
        )

    @pytest.mark.parametrize("mode", MODES)
    @pytest.mark.every_other
    def test_no_rows(self, mode):
        net = Network(self.rng, mode, directions=2)
        empty, ragged = net.feed(0, 3, []), net.feed(*RAGGED[0])
        nothing = {"y:0": np.zeros((3, 0, 12), np.float32), **{f"{s}:0": empty[f"{s}0:0"] for s in net.state_names}}
        self.check(
            graph_of(net.build, net.inputs(lengths=True)),
            net.structure(padded=True),
            feeds=[empty, ragged, empty],
            batch_axes=None,
            reference=lambda feed: nothing if feed is empty else net.reference(feed),
        )

    @pytest.mark.parametrize("mode", ["gru", "lstm"])
    def test_fed_weights_and_lengths(self, mode):
        net = Network(self.rng, mode, directions=2)
        self.check(
            graph_of(net.build, net.inputs(lengths=True) | {"params": (np.float32, net.buffer.shape)}),
            {f"{mode.upper()}Sequence": 2},
            feeds=[net.feed(*run) | {"params:0": net.buffer} for run in RAGGED],
            reference=net.reference,
            targets=["standard"],
        )

    @pytest.mark.parametrize(
        ("lengths_of", "shape", "padded"),
        [
            pytest.param(lambda x: tf.fill([tf.shape(x)[1]], tf.shape(x)[0]), (None, None), False, id="steps"),
            pytest.param(lambda x: tf.fill([tf.shape(x)[1]], 7), (None, 7), False, id="filled"),
            pytest.param(lambda x: tf.constant([7] * 5), (5, 7), False, id="constant"),
            pytest.param(lambda x: tf.constant([7, 7, 7, 7, 6]), (5, 7), True, id="one_short"),
            pytest.param(lambda x: tf.fill([tf.shape(x)[1]], 6), (None, None), True, id="filled_unknown_steps"),
            pytest.param(lambda x: tf.fill([tf.shape(x)[1]], tf.shape(x)[1]), (None, None), True, id="batch"),
            pytest.param(lambda x: tf.fill([tf.shape(x)[1]], tf.shape(x[1:])[0]), (None, None), True, id="other"),
        ],
    )
    def test_only_full_lengths_skip_the_padding(self, lengths_of, shape, padded):
        net = Network(self.rng, directions=2)
        self.check(
            graph_of(lambda x, h0: net.build(x=x, h0=h0, lengths=lengths_of(x)), net.inputs(*shape)),
            net.structure(padded),
            feeds=[net.feed(5, 7)],
            batch_axes=None if shape[0] else BATCH_AXES,
            reference=lambda feed: net.reference(feed | {"lengths:0": lengths_of(feed["x:0"])}),
        )

    @pytest.mark.parametrize(
        ("layers", "attributes"),
        [
            pytest.param(2, {"is_training": True}, id="training_without_dropout"),
            pytest.param(2, {"dropout": 0.5}, id="dropout_without_training"),
            pytest.param(1, {"dropout": 0.5, "is_training": True}, id="dropout_without_a_second_layer"),
            pytest.param(2, {"input_mode": "auto_select"}, id="auto_select_with_unequal_sizes"),
        ],
    )
    @pytest.mark.every_other
    def test_attributes_that_change_nothing(self, layers, attributes):
        self.check_network(Network(self.rng, layers=layers), FULL[:1], **attributes)

    @pytest.mark.parametrize("output", ["y", "h", "c"])
    def test_one_output(self, output):
        net = Network(self.rng, "lstm", layers=2)
        self.check(
            graph_of(lambda **inputs: {output: net.build(**inputs)[output]}, net.inputs(lengths=True)),
            net.structure(padded=True),
            feeds=[net.feed(*RAGGED[0])],
            reference=lambda feed: {f"{output}:0": net.reference(feed)[f"{output}:0"]},
        )

    def test_the_node_as_the_graphs_end(self):
        """Its scratch space must not become an output of the model."""
        net = Network(self.rng)
        self.check(
            graph_of(lambda **inputs: net.build(**inputs) and {}, net.inputs()),
            net.structure(),
            feeds=[net.feed(5, 7)],
            reference=lambda feed: {"rnn:0": net.reference(feed)["y:0"]},
        )

    @pytest.mark.parametrize(("name", "axis"), [("x", 2), ("h0", 0), ("h0", 2)], ids=["width", "layers", "units"])
    def test_a_size_that_openvino_loses_comes_from_the_buffer(self, name, axis):
        net = Network(self.rng, layers=3, directions=2)

        def build(**inputs):
            sizes = list(inputs[name].shape)
            shape = [-1 if at == axis else size or tf.shape(inputs[name])[at] for at, size in enumerate(sizes)]
            return net.build(**inputs | {name: tf.reshape(inputs[name], shape)})

        self.check(graph_of(build, net.inputs()), net.structure(), feeds=[net.feed(5, 7)], reference=net.reference)

    def test_scratch_space_that_a_function_returns_and_nothing_uses(self):
        net = Network(self.rng)

        def build(**inputs):
            return dict(zip("yh", tf.function(net.call, autograph=False)(**inputs, op="CudnnRNNV2"), strict=False))

        self.check(graph_of(build, net.inputs()), net.structure(), feeds=[net.feed(5, 7)], reference=net.reference)

    @pytest.mark.parametrize("tf1", [False, True], ids=["while", "switch_and_merge"])
    def test_in_a_loop(self, tf1, monkeypatch):
        """As in a decoder, which runs the network one step at a time."""
        monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", not tf1)
        net = Network(self.rng, "lstm", layers=2)

        def build(x, h0, c0, lengths):
            def step(time, h, c):
                live = time < lengths
                _, new_h, new_c, *_ = net.call(x[time : time + 1], h, c, tf.cast(live, tf.int32))
                return time + 1, tf.where(live[:, None], new_h, h), tf.where(live[:, None], new_c, c)

            _, h, c = tf.while_loop(lambda time, h, c: time < tf.shape(x)[0], step, (0, h0, c0))
            return {"h": h, "c": c}

        self.check(
            graph_of(build, net.inputs(lengths=True), in_function=not tf1),
            {"Loop": 1, "LSTMSequence": 2},
            feeds=[net.feed(4, 7, [7, 1, 4, 6]), net.feed(*RAGGED[1])],
            reference=lambda feed: {name: value for name, value in net.reference(feed).items() if name != "y:0"},
            output_names=["h:0", "c:0"],
        )

    @pytest.mark.parametrize("tf1", [False, True], ids=["if", "switch_and_merge"])
    def test_in_a_branch(self, tf1, monkeypatch):
        monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", not tf1)
        nets = {flag: Network(self.rng, directions=2) for flag in (True, False)}

        def build(flag, **inputs):
            return tf.cond(flag, lambda: nets[True].build(**inputs), lambda: nets[False].build(**inputs))

        self.check(
            graph_of(build, nets[True].inputs(lengths=True) | {"flag": (bool, [])}),
            {"If": 1, "GRUSequence": 4},
            feeds=[net.feed(*RAGGED[0]) | {"flag:0": np.array(flag)} for flag, net in nets.items()],
            reference=lambda feed: nets[bool(feed["flag:0"])].reference(feed),
            targets=["standard", "library"],
        )


@pytest.mark.in_turn("directions", "dtype")
class TestCudnnRNNWithoutTheHook(WithoutTheHook, TestCudnnRNN):
    pass


@pytest.mark.parametrize("shape", [(5, 7), (5, None), (None, 7)])
@pytest.mark.parametrize(("mode", "padded"), [("gru", False), ("lstm", True)])
@pytest.mark.in_turn("shape")
def test_shapes_are_tensorflows(mode, padded, shape, rng, tmp_path):
    net, expected = Network(rng, mode, layers=2, directions=2), {}

    def build(**inputs):
        outputs = dict(zip("yhc", net.call(**inputs), strict=False))
        expected.update({name: [size or -1 for size in output.shape] for name, output in outputs.items()})
        return outputs

    model = convert(graph_of(build, net.inputs(*shape, lengths=padded)), tmp_path)
    assert {name: model.output(f"{name}:0").partial_shape for name in "yhc"} == {
        name: ov.PartialShape(sizes) for name, sizes in expected.items()
    }


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.every_other
def test_fuse_brings_a_model_that_a_core_has_read_onto_the_primitive(mode, rng, tmp_path):
    net, core = Network(rng, mode, layers=2, directions=2), ov.Core()
    core.add_extension(str(ov_gru_frontend.extension_path()))
    source = tf.io.write_graph(graph_of(net.build, net.inputs(lengths=True)), str(tmp_path), "model.pb", as_text=False)
    ov.save_model(core.read_model(source), tmp_path / "model.xml", compress_to_fp16=False)
    ov_gru_frontend.fuse(model := core.read_model(tmp_path / "model.xml"))
    compiled, feed = core.compile_model(model, "CPU", settings.device_config("CPU", "FP32")), net.feed(*RAGGED[0])
    assert runtime_layers(compiled) == (4, 0)
    for name, expected in net.reference(feed).items():
        np.testing.assert_allclose(compiled(feed)[name], expected, atol=1e-4)


@pytest.mark.parametrize("padded", [False, True], ids=["full", "ragged"])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.in_turn("padded")
@pytest.mark.every_other
def test_converted_ir_is_left_alone(mode, padded, rng, tmp_path):
    net = Network(rng, mode, layers=3, directions=2)
    model = convert(graph_of(net.build, net.inputs(lengths=padded)), tmp_path)
    before = model.get_ordered_ops()
    ov_gru_frontend.fuse(model)
    assert model.get_ordered_ops() == before


@pytest.mark.filterwarnings("error:.*chunk:UserWarning")
@pytest.mark.parametrize("shape", [(None, None), (1, 1)], ids=["open", "one_frame"])
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.in_turn("shape")
def test_two_layers_stream(mode, shape, rng, tmp_path):
    net = Network(rng, mode, layers=2)
    source = tf.io.write_graph(graph_of(net.build, net.inputs(*shape)), str(tmp_path), "model.pb", as_text=False)
    model, feed = ov_gru_frontend.convert_model(source, stateful=True), net.feed(shape[0] or 2, 6)
    request = ov.compile_model(model, "CPU", settings.device_config("CPU", "FP32")).create_infer_request()
    results = [request.infer(feed | {"x:0": frame}) for frame in np.split(feed["x:0"], 6)]
    for name, expected in net.reference(feed).items():
        actual = np.concatenate([result[name] for result in results]) if name == "y:0" else results[-1][name]
        np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("mode", ["gru", "lstm"])
def test_lengths_are_not_streamed(mode, rng, tmp_path):
    net = Network(rng, mode)
    source = tf.io.write_graph(graph_of(net.build, net.inputs(lengths=True)), str(tmp_path), "model.pb", as_text=False)
    with pytest.raises(ov_gru_frontend.Error, match="'rnn/layer_0' cannot be streamed, as it has lengths, and"):
        ov_gru_frontend.convert_model(source, stateful=True)


def test_a_static_model_can_be_reshaped(rng, tmp_path):
    net = Network(rng, "lstm", layers=2, directions=2)
    model = convert(graph_of(net.build, net.inputs(2, 3, lengths=True)), tmp_path)
    feed = net.feed(*RAGGED[0])
    model.reshape({name: list(value.shape) for name, value in feed.items()})
    results = settings.plain_core().compile_model(model, "CPU", settings.device_config("CPU", "FP32"))(feed)
    for name, expected in net.reference(feed).items():
        np.testing.assert_allclose(results[name], expected, atol=1e-4)
