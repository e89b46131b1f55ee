"""The harness must be able to fail."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
import tensorflow as tf
from common import layer_test_class, rounding, settings
from common.comparison import Mismatch, compare, compare_all
from common.structure import FORWARD, REVERSE, Structure
from common.tf_layer_test_class import CommonTFLayerTest
from models.block_cell import HIDDEN, WIDTH, block_cell_graph
from models.cudnn import graph_of
from models.scenario import Scenario

pytestmark = pytest.mark.usefixtures("default_settings")


def find(model, operation):
    return next(node for node in model.get_ops() if node.get_type_name() == operation)


def noted(request, kind):
    """What the device matrix reads."""
    return [value for name, value in request.node.user_properties if name == kind]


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
        self._test(block_cell_graph(self.rng), ref_net, "CPU", precision, **options)

    def test_an_undamaged_model_passes(self, request):
        self.check(Structure(cells=1))
        errors = noted(request, "error")
        assert len(errors) == 4  # two outputs, two runs
        assert max(errors) < 1e-5

    def test_swapped_gates_at_the_widest_tolerance(self, seed, temp_dir):
        with pytest.raises(AssertionError, match=r"h:0 differs .* worst element is \[\d, \d\]: \S+, not ") as failure:
            self.check(damage=swap_gates, precision="FP16", temp_dir=temp_dir)
        assert f"seed {seed}" in str(failure.value)
        kept = Path(str(failure.value).rpartition("The IR is kept in ")[2])
        assert kept.is_file()
        assert kept.parent == Path(temp_dir)

    @pytest.mark.parametrize(
        ("damage", "message"),
        [
            (drop_an_output, "output 'minus_x:0' is missing"),
            (add_an_output, "an output that the reference lacks"),
            (changing_h(lambda h: ops.convert(h, np.float16)), "has type float16, not float32"),
        ],
        ids=["missing_output", "extra_output", "type"],
    )
    def test_wrong_outputs(self, damage, message):
        with pytest.raises(AssertionError, match=message):
            self.check(damage=damage)

    @pytest.mark.parametrize(
        ("change", "message", "least", "most"),
        [
            (lambda h: ops.add(h, np.float32(5e-4)), "differs in 12 of 12", 2e-4, 5e-4),
            (lambda h: ops.multiply(h, np.float32("nan")), "nan, not", np.inf, np.inf),
            (lambda h: ops.unsqueeze(h, 0), r"has shape \(1, 2, 6\), not \(2, 6\)", np.inf, np.inf),
        ],
        ids=["offset", "nan", "shape"],
    )
    def test_wrong_values_fail_and_their_error_is_noted(self, change, message, least, most, request):
        with pytest.raises(AssertionError, match=message):
            self.check(damage=changing_h(change))
        assert least <= max(noted(request, "error")) <= most

    @pytest.mark.parametrize(
        ("ref_net", "message"),
        [
            (Structure(), "expected 0 GRUCell, found 1"),
            (Structure([FORWARD], cells=1), "expected 1 GRUSequence, found 0"),
            (Structure(cells=1, loops=1), "expected 1 Loop, found 0"),
            (Structure(cells=1, reason="attention"), "expected a refusal"),
            ({"Result": 3}, "expected 3 Result, found 2"),
            (SimpleNamespace(nodes=lambda data: [("a", {"kind": "op", "type": "Relu"})]), "expected 1 Relu, found 0"),
        ],
        ids=["cells", "sequences", "loops", "reason", "mapping", "graph"],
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

    def test_a_fault_that_only_saturating_inputs_show(self):
        with pytest.raises(AssertionError, match="h:0 differs"):
            self.check(damage=changing_h(lambda h: ops.clamp(h, -1, 1)))


class TestRounding(CommonTFLayerTest):
    """Two weights nearly cancel, so that rounding them to f16 changes the result entirely."""

    @pytest.fixture(autouse=True)
    def _fp16_stands_in_for_bf16(self, monkeypatch):
        """Not every processor has bf16."""
        monkeypatch.setattr(rounding, "PRECISION", "FP16")
        monkeypatch.setattr(rounding, "_UNIT_ROUNDOFF", 2**-11)

    def check(self, **options):
        kernel = np.float32([[1.0003], [-1.0001]])
        graph = graph_of(lambda x: {"y": tf.matmul(x, kernel)}, {"x": ("float32", [1, 2])})
        self._test(graph, None, "CPU", "FP16", feeds=[{"x": np.float32([[600, 600]])}], **options)

    def test_a_sensitive_model_passes_and_is_noted(self, request):
        self.check()
        (miss,) = noted(request, "sensitive")
        assert max(noted(request, "error")) <= settings.TOLERANCES["FP16"] < miss

    def test_it_must_still_match_in_f32(self):
        with pytest.raises(AssertionError, match=r"tolerance 0\.0001"):
            self.check(reference=lambda feed: {"y": np.float32([[0.125]])})

    def test_custom_eps_allows_for_nothing(self):
        with pytest.raises(AssertionError, match=r"tolerance 0\.05"):
            self.check(custom_eps=5e-2)

    @pytest.mark.parametrize("offset", [3, np.nan])
    @pytest.mark.every_other
    def test_a_fault_of_the_narrow_ir_alone(self, offset, monkeypatch, request):
        def infer_wrongly(*arguments, infer=layer_test_class._infer):
            results = infer(*arguments)
            results.update({name: value + offset for name, value in results.items()})
            return results

        monkeypatch.setattr(layer_test_class, "_infer", infer_wrongly)
        with pytest.raises(AssertionError, match=r"tolerance 0\.05"):
            self.check()
        assert max(noted(request, "error")) > 2
        assert not noted(request, "sensitive")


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
        self._test("unused", ref_net, "CPU", "FP32", reference=lambda x: {"h:0": compiled(x)[0]})

    def test_direction(self):
        self.check(Structure([FORWARD]))
        with pytest.raises(AssertionError, match=r"expected directions \['reverse'\], found \['forward'\]"):
            self.check(Structure([REVERSE]))

    def test_kind(self):
        self.check(Structure(kind="LSTM", beside={"GRU": [FORWARD]}))
        with pytest.raises(AssertionError, match="expected 0 GRUSequence, found 1; expected 1 LSTMSequence, found 0"):
            self.check(Structure([FORWARD], kind="LSTM"))

    def test_a_sequence_that_runs_as_a_loop(self):
        self.check(Structure([FORWARD], native=False), "relu")
        with pytest.raises(AssertionError, match="expected 1 native RNNSeq"):
            self.check(Structure([FORWARD]), "relu")


@pytest.mark.parametrize(("actual", "expected"), [(1.0, np.nan), (np.inf, -np.inf), (3, 4)])
def test_special_values_must_be_equal(actual, expected):
    compare("y", np.array([expected]), np.array([expected]), 0.5)
    with pytest.raises(AssertionError, match="y differs in 1 of 1"):
        compare("y", np.array([actual]), np.array([expected]), 0.5)


def test_the_worst_output_is_the_one_reported():
    pairs = [(name, np.array([value]), np.zeros(1)) for name, value in (("a", 0.5), ("b", 2.0), ("c", 1.0))]
    assert compare_all(pairs, 2) == [0.5, 2, 1]
    with pytest.raises(Mismatch, match="b differs") as failure:
        compare_all(pairs, 0.1)
    assert failure.value.error == 2


def test_a_scenario_is_also_fed_saturating_integers(rng):
    *moderate, saturating = Scenario(lambda k, x, h0: x, width=20, hidden=100).feeds(rng)
    assert set(saturating["x"].flat) == set(saturating["h0"].flat) == set(range(-10, 10))
    assert all(np.abs(feed["h0"]).max() <= 1 for feed in moderate)
