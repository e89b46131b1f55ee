"""The harness must be able to fail, and must run a test that was written for OpenVINO's own."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
import tensorflow as tf
from common import settings
from common.comparison import compare
from common.structure import FORWARD, REVERSE, Structure
from common.tf_layer_test_class import CommonTFLayerTest
from defusedxml import ElementTree

WIDTH, HIDDEN = 4, 6


def block_cell_graph(rng):
    shapes = {"w_ru": (WIDTH + HIDDEN, 2 * HIDDEN), "w_c": (WIDTH + HIDDEN, HIDDEN), "b_ru": 2 * HIDDEN, "b_c": HIDDEN}
    weights = {name: rng.uniform(-1, 1, shape).astype(np.float32) for name, shape in shapes.items()}
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [2, WIDTH], "x")
        h_prev = tf.compat.v1.placeholder(tf.float32, [2, HIDDEN], "h_prev")
        tf.identity(tf.raw_ops.GRUBlockCell(x=x, h_prev=h_prev, **weights).h, "h")
        tf.negative(x, "minus_x")
    return graph.as_graph_def()


def find(model, operation):
    return next(node for node in model.get_ops() if node.get_type_name() == operation)


def swap_gates(model):
    cell = find(model, "GRUCell")
    for index in (2, 3, 4):
        z, r, c = ops.split(cell.input_value(index), 0, 3).outputs()
        cell.input(index).replace_source_output(ops.concat([r, z, c], 0).output(0))


def drop_an_output(model):
    model.remove_result(model.output("minus_x:0").get_node())


def add_an_output(model):
    model.add_outputs(ops.relu(model.input("x:0")).output(0))


def changing_h(change):
    def damage(model):
        result = model.output("h:0").get_node()
        changed = change(result.input_value(0)).output(0)
        result.input_value(0).get_tensor().set_names(set())
        result.input(0).replace_source_output(changed)
        changed.get_tensor().set_names({"h:0"})
        model.validate_nodes_and_infer_types()

    return damage


class TestFaultsAreCaught(CommonTFLayerTest):
    """Each fault is put into the converted model, where a bug in the plugin would put it."""

    def _convert(self, source, target, **options):
        model = super()._convert(source, target, **options)
        self.damage(model)
        return model

    def check(self, ref_net=None, damage=lambda model: None, precision="FP32", **options):
        self.damage = damage
        self._test(block_cell_graph(self.rng), ref_net, "CPU", precision, targets=["standard"], **options)

    def test_an_undamaged_model_passes(self, request):
        self.check(Structure(cells=1))
        errors = [value for name, value in request.node.user_properties if name == "error"]
        assert len(errors) == 2
        assert max(errors) < 1e-5

    @pytest.mark.parametrize("precision", ["FP32", "FP16"])
    def test_swapped_gates(self, precision, seed, temp_dir):
        with pytest.raises(AssertionError, match=r"h:0 differs .* worst element is \[\d, \d\]: \S+, not ") as failure:
            self.check(damage=swap_gates, precision=precision, temp_dir=temp_dir)
        assert f"seed {seed}" in str(failure.value)
        kept = Path(str(failure.value).rpartition("The IR is kept in ")[2])
        assert kept.is_file()
        assert kept.parent == Path(temp_dir)

    @pytest.mark.parametrize(
        ("damage", "message"),
        [
            (drop_an_output, "output 'minus_x:0' is missing"),
            (add_an_output, "an output that the reference lacks"),
            (changing_h(lambda h: ops.unsqueeze(h, 0)), r"has shape \(1, 2, 6\), not \(2, 6\)"),
            (changing_h(lambda h: ops.convert(h, np.float16)), "has type float16, not float32"),
            (changing_h(lambda h: ops.add(h, np.float32(5e-4))), "differs in 12 of 12"),
            (changing_h(lambda h: ops.multiply(h, np.float32("nan"))), "nan, not"),
        ],
        ids=["missing_output", "extra_output", "shape", "type", "small_offset", "nan"],
    )
    def test_wrong_results(self, damage, message):
        with pytest.raises(AssertionError, match=message):
            self.check(damage=damage)

    @pytest.mark.parametrize(
        ("ref_net", "message"),
        [
            (Structure(cells=2), "expected 2 GRUCell, found 1"),
            (Structure(), "expected 0 GRUCell, found 1"),
            (Structure([FORWARD], cells=1), "expected 1 GRUSequence, found 0"),
            (Structure(cells=1, loops=1), "expected 1 Loop, found 0"),
            (Structure(cells=1, reason="attention"), "expected a refusal"),
            ({"Result": 3}, "expected 3 Result, found 2"),
            (SimpleNamespace(nodes=lambda data: [("a", {"kind": "op", "type": "Relu"})]), "expected 1 Relu, found 0"),
        ],
        ids=["more_cells", "fewer_cells", "sequences", "loops", "reason", "mapping", "graph"],
    )
    def test_wrong_count(self, ref_net, message):
        with pytest.raises(AssertionError, match=message):
            self.check(ref_net)

    def test_wrong_ir_version(self):
        with pytest.raises(AssertionError, match="expected IR version 10, found 11"):
            self.check(ir_version=10)

    def test_a_reference_replaces_tensorflow(self):
        with pytest.raises(AssertionError, match="h:0 differs"):
            self.check(reference=lambda feed: {"h:0": feed["h_prev:0"], "minus_x:0": -feed["x:0"]})

    def test_a_test_that_runs_nothing(self):
        with pytest.raises(AssertionError, match="no feeds"):
            self.check(feeds=[])

    def test_custom_eps_is_the_tolerance(self):
        offset = changing_h(lambda h: ops.add(h, np.float32(5e-3)))
        self.check(damage=offset, custom_eps=1e-2)
        with pytest.raises(AssertionError, match=r"tolerance 0\.001"):
            self.check(damage=offset, custom_eps=1e-3)

    @pytest.mark.parametrize(("precision", "stored_as"), [("FP32", "f32"), ("FP16", "f16")])
    def test_precision_decides_how_weights_are_stored(self, precision, stored_as, temp_dir):
        self.check(precision=precision, temp_dir=temp_dir)
        constants = ElementTree.parse(Path(temp_dir, "model.xml")).iterfind(".//layer[@type='Const']/data")
        assert {data.get("element_type") for data in constants if "," in data.get("shape")} == {stored_as}


class TestSequencesAreChecked(CommonTFLayerTest):
    """A hand-made GRUSequence stands in for the converted model, and serves as its own reference."""

    def _convert(self, source, target):
        return self.model

    def check(self, ref_net, activation="tanh"):
        x = ops.parameter([2, 5, WIDTH], np.float32, "x")
        x.output(0).get_tensor().set_names({"x:0"})
        shapes = (2, 1, HIDDEN), (1, 3 * HIDDEN, WIDTH), (1, 3 * HIDDEN, HIDDEN), (1, 3 * HIDDEN)
        state, *weights = (self.rng.uniform(-1, 1, shape).astype(np.float32) for shape in shapes)
        node = ops.gru_sequence(x, state, [5, 5], *weights, HIDDEN, FORWARD, activations=["sigmoid", activation])
        node.output(1).get_tensor().set_names({"h:0"})
        self.model = ov.Model([node.output(1)], [x])
        compiled = settings.plain_core().compile_model(self.model, "CPU", settings.device_config("CPU", "FP32"))
        self._test("unused", ref_net, "CPU", "FP32", reference=lambda x: {"h:0": compiled(x)[0]}, targets=["standard"])

    def test_direction(self):
        self.check(Structure([FORWARD]))
        with pytest.raises(AssertionError, match=r"expected directions \['reverse'\], found \['forward'\]"):
            self.check(Structure([REVERSE]))

    def test_kind(self):
        self.check(Structure(kind="LSTM", beside={"GRU": [FORWARD]}))
        with pytest.raises(AssertionError, match="expected 0 GRUSequence, found 1; expected 1 LSTMSequence, found 0"):
            self.check(Structure([FORWARD], kind="LSTM"))
        with pytest.raises(AssertionError, match="expected 1 RNNSequence, found 0"):
            self.check(Structure([FORWARD], beside={"RNN": [FORWARD]}))

    def test_a_sequence_that_runs_as_a_loop(self):
        self.check(Structure([FORWARD], native=False), "relu")
        with pytest.raises(AssertionError, match="expected 1 native RNNSeq"):
            self.check(Structure([FORWARD]), "relu")


class TestUpstreamIdiom(CommonTFLayerTest):
    def _prepare_input(self, inputs_info):
        assert inputs_info == {"x:0": [2, WIDTH], "h_prev:0": [2, HIDDEN]}
        assert "x" in inputs_info  # as tests did before names had a port
        self.prepared = {name: np.random.randn(*inputs_info[name]).astype(np.float32) for name in ("x", "h_prev:0")}
        return self.prepared

    @pytest.mark.parametrize("params", [{"batch_size": 2, "hidden_size": HIDDEN}])
    @pytest.mark.precommit_tf_fe
    @pytest.mark.nightly
    def test_all_fixtures(
        self, params, ie_device, precision, ir_version, temp_dir, use_new_frontend, use_old_api, use_legacy_frontend
    ):
        self._test(
            *(block_cell_graph(self.rng), None),
            ie_device,
            precision,
            temp_dir=temp_dir,
            ir_version=ir_version,
            use_new_frontend=use_new_frontend,
            use_old_api=use_old_api,
            use_legacy_frontend=use_legacy_frontend,
            **params,
        )
        assert (self.prepared["x"] == np.random.RandomState(self._seed).randn(2, WIDTH).astype(np.float32)).all()


@pytest.mark.parametrize(
    ("actual", "expected"), [(1.0, np.nan), (np.nan, 1.0), (1.0, np.inf), (np.inf, -np.inf), (3, 4), (True, False)]
)
def test_special_values_must_be_equal(actual, expected):
    compare("y", np.array([expected]), np.array([expected]), 0.5, lambda error: None)
    with pytest.raises(AssertionError, match="y differs in 1 of 1"):
        compare("y", np.array([actual]), np.array([expected]), 0.5, lambda error: None)


def test_settings_are_split_on_semicolons(monkeypatch):
    monkeypatch.setenv("TEST_DEVICE", "CPU; GPU.1;")
    monkeypatch.setenv("TEST_PRECISION", "FP16;FP32")
    assert (settings.devices(), settings.precisions()) == (["CPU", "GPU.1"], ["FP16", "FP32"])
    monkeypatch.setenv("TEST_PRECISION", "FP32,FP16")
    with pytest.raises(pytest.UsageError, match="choose from FP32;FP16;BF16"):
        settings.precisions()


def test_a_gpu_that_is_present_is_tested_by_default(monkeypatch):
    monkeypatch.delenv("TEST_DEVICE", raising=False)
    monkeypatch.setattr(settings, "plain_core", lambda: SimpleNamespace(available_devices=["CPU", "GPU.0", "GPU.1"]))
    assert settings.devices() == ["CPU", "GPU"]
