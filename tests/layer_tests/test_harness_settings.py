"""Each TEST_* setting must take effect, and a test that it cannot apply to must be skipped, not passed."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from common import settings, structure
from common.structure import Structure
from common.tf_layer_test_class import CommonTFLayerTest
from defusedxml import ElementTree
from models.block_cell import HIDDEN, WIDTH, block_cell_graph
from models.cudnn import graph_of

pytestmark = pytest.mark.usefixtures("default_settings")


def test_settings_are_split_on_semicolons(monkeypatch):
    monkeypatch.setenv("TEST_DEVICE", "CPU; GPU.1;")
    monkeypatch.setenv("TEST_PRECISION", "FP16;FP32")
    assert (settings.devices(), settings.precisions()) == (["CPU", "GPU.1"], ["FP16", "FP32"])
    monkeypatch.setenv("TEST_PRECISION", "FP32,FP16")
    with pytest.raises(pytest.UsageError, match="choose from FP32;FP16;BF16"):
        settings.precisions()
    monkeypatch.setenv("TEST_SHAPES", "declared;batch_1")
    with pytest.raises(pytest.UsageError, match="one value"):
        settings.shapes()


def test_a_gpu_that_is_present_is_tested_by_default(monkeypatch):
    monkeypatch.delenv("TEST_DEVICE", raising=False)
    monkeypatch.setattr(settings, "plain_core", lambda: SimpleNamespace(available_devices=["CPU", "GPU.0", "GPU.1"]))
    assert settings.devices() == ["CPU", "GPU"]


class TestPrecision(CommonTFLayerTest):
    @pytest.mark.parametrize(("precision", "stored_as"), [("FP32", "f32"), ("FP16", "f16")])
    def test_it_decides_how_weights_are_stored(self, precision, stored_as, temp_dir):
        self._test(block_cell_graph(self.rng), None, "CPU", precision, temp_dir=temp_dir)
        constants = ElementTree.parse(Path(temp_dir, "standard_0.xml")).iterfind(".//layer[@type='Const']/data")
        assert {data.get("element_type") for data in constants if "," in data.get("shape")} == {stored_as}


class TestSeveralTargets(CommonTFLayerTest):
    def test_each_is_held_against_one_run_of_the_reference(self, monkeypatch, request):
        monkeypatch.setenv("TEST_TARGET", "standard;kernel")
        feeds = [{"x": np.float32([value])} for value in (1, 2)]
        answers = [{"y": -feed["x"]} for feed in feeds]
        graph = graph_of(lambda x: {"y": -x}, {"x": ("float32", [1])})
        self._test(graph, None, "CPU", "FP32", feeds=feeds, reference=lambda feed: answers.pop(0))
        assert request.node.user_properties == [("error", 0)] * 4


class TestBatchOfOne(CommonTFLayerTest):
    @pytest.fixture(autouse=True)
    def _choose(self, default_settings, monkeypatch):
        monkeypatch.setenv("TEST_SHAPES", "batch_1")
        self.converted, self.fed = [], []

    def _convert(self, source, target, **options):
        model = super()._convert(source, target, **options)
        self.converted.append([str(port.get_partial_shape()) for port in model.inputs])
        return model

    def get_framework_results(self, inputs_dict, model_path):
        self.fed.append(inputs_dict)
        return super().get_framework_results(inputs_dict, model_path)

    def check_time_major(self, **options):
        graph = graph_of(lambda x, scale: {"y": x * scale}, {"x": ("float32", [None, None]), "scale": ("float32", [])})
        feeds = [{"x": x, "scale": np.float32(2)} for x in (np.float32([[1, 2], [3, 4], [5, 6]]), np.float32([[7]]))]
        self._test(graph, None, "CPU", "FP32", feeds=feeds, **options)

    def test_each_row_of_each_feed_runs_alone(self):
        self.check_time_major(batch_axes={"x": 1})
        assert self.converted == [["[3,1]", "[]"], ["[1,1]", "[]"]]
        assert [feed["x"].tolist() for feed in self.fed] == [[[1], [3], [5]], [[2], [4], [6]], [[7]]]

    def test_feeds_without_a_batch(self):
        with pytest.raises(pytest.skip.Exception, match="batch_axes"):
            self.check_time_major()

    @pytest.mark.parametrize("batch", [None, 1])
    def test_drawn_inputs(self, batch):
        self._test(block_cell_graph(self.rng, batch), Structure(cells=1), "CPU", "FP32")
        assert self.converted[-1] == [f"[1,{WIDTH}]", f"[1,{HIDDEN}]"]

    def test_another_batch_that_is_built_in(self):
        with pytest.raises(pytest.skip.Exception, match="another size built in"):
            self._test(block_cell_graph(self.rng, 2), None, "CPU", "FP32")


class TestKernelsLibrary(CommonTFLayerTest):
    @pytest.fixture(autouse=True)
    def _choose(self, default_settings, monkeypatch):
        monkeypatch.setenv("TEST_TARGET", "library")

    def check(self, **options):
        self._test(block_cell_graph(self.rng), Structure(cells=1), "CPU", "FP32", **options)

    def test_standard_ir_runs_on_the_kernel(self, monkeypatch):
        ran = []
        monkeypatch.setattr("common.layer_test_class.check_native", lambda compiled, *_: ran.append(compiled))
        self.check()
        layers = {node.get_rt_info()["layerType"].astype(str) for node in ran[0].get_runtime_model().get_ops()}
        assert "RNNCell" not in layers

    def test_a_node_that_is_not_replaced(self, monkeypatch):
        monkeypatch.setattr(structure, "core_for", lambda target: settings.plain_core())
        with pytest.raises(AssertionError, match="to replace 1 nodes, and it replaced 0"):
            self.check()

    def test_a_model_without_a_gru(self):
        with pytest.raises(pytest.skip.Exception, match="no GRU to replace"):
            self._test(graph_of(lambda x: {"y": tf.tanh(x)}, {"x": ("float32", [2])}), None, "CPU", "FP32")

    def test_a_test_for_other_targets(self):
        with pytest.raises(pytest.skip.Exception, match="does not apply to the target library"):
            self.check(targets=["standard", "kernel"])
