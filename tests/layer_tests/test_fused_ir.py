"""What fused IR promises beyond its values, held against stock OpenVINO's IR of the same model."""

import numpy as np
import openvino as ov
import pytest
from common import settings
from common.tensorflow_reference import TensorFlowReference
from models import tf1_archive
from models.checks import ScenarioTest
from models.tf1_catalogue import CATALOGUE
from turns import nightly_unless

import ov_gru_frontend

USUAL = ["gru-static_shapes", "gru-bidi_lengths", "cudnn_compatible-multi_lengths", "keras-mask_bidi", "keras-unrolled"]
USUAL += ["lstm-bidi_lengths", "seq2seq-lstm_imputed_one_row"]
# Stock OpenVINO converts all of these, and the standard target fuses them.
MODELS = [
    nightly_unless(name in USUAL, name)
    for name, entry in CATALOGUE.items()
    if not entry.kit.endswith("block")
    and entry.weights == "blank"
    and entry.scenario.ir["sequences"]
    and not entry.scenario.ir.get("kernel_only")
    and "flag" not in entry.scenario.inputs
]


def with_plugin(path, **options):
    return ov.convert_model(path, extension=str(ov_gru_frontend.extension_path()), **options)


def infer(model, feed):
    compiled = settings.plain_core().compile_model(model, "CPU", settings.device_config("CPU", "FP32"))
    return compiled({f"{name}:0": value for name, value in feed.items()})


def describe(model):
    return [(node.get_type_name(), node.get_friendly_name()) for node in model.get_ordered_ops()]


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.every_other
def test_inputs_and_outputs_are_kept(name, tmp_path, rng):
    path = tf1_archive.unpack(name, tmp_path, rng)
    stock = ov.convert_model(path)
    fused = with_plugin(path)
    wanted = {f"{name}:0" for name in CATALOGUE[name].scenario.inputs}
    for before, after in zip(stock.inputs + stock.outputs, fused.inputs + fused.outputs, strict=True):
        given = {name for name in before.get_names() if name in wanted or name.startswith("out")}
        assert given
        assert given <= after.get_names()
        assert after.get_element_type() == before.get_element_type()
        assert after.get_partial_shape().refines(before.get_partial_shape())


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.every_other
def test_fusing_again_changes_nothing(name, tmp_path, rng):
    model = ov.convert_model(tf1_archive.unpack(name, tmp_path, rng))
    assert ov_gru_frontend.fuse(model).fused
    once = describe(model)
    assert {finding.source for finding in ov_gru_frontend.fuse(model).fused} <= {"sequence"}
    assert describe(model) == once


class TestFusingSavedIR(ScenarioTest):
    """`fuse` on IR that stock OpenVINO saved earlier."""

    def _convert(self, source, target, **options):
        ov.save_model(ov.convert_model(source, **options), self.folder / "stock.xml", self.precision == "FP16")
        model = settings.plain_core().read_model(self.folder / "stock.xml")
        ov_gru_frontend.fuse(model, target=target)
        return model

    @pytest.mark.parametrize("name", MODELS)
    @pytest.mark.parametrize("precision", ["FP32", "FP16"])
    @pytest.mark.in_turn("precision")
    def test_tf1_graph(self, name):
        scenario = CATALOGUE[name].scenario
        if name == "keras-lstm_mask_all_states":  # stock made a cell of the step that Keras runs only for its shape
            scenario = scenario.but(cells=1)
        self.check(scenario, tf1_archive.unpack(name, self.folder, self.rng))


class TestReshape(ScenarioTest):
    def _convert(self, source, target):
        model = super()._convert(source, target)
        model.reshape({f"{name}:0": list(value.shape) for name, value in self.feed.items()})
        return model

    @pytest.mark.parametrize("name", MODELS)
    @pytest.mark.every_other
    def test_to_static_shapes(self, name):
        self.feed = CATALOGUE[name].scenario.feeds(self.rng)[0]
        self.check_from_tf1(name, feeds=[self.feed], batch_axes=None)  # the shapes must come from the reshape


@pytest.mark.parametrize("name", ["gru-dynamic_batch", "keras-last_only"])
def test_an_open_batch_follows_a_reshape(name, tmp_path, rng):
    path, x = tf1_archive.unpack(name, tmp_path, rng), rng.standard_normal((3, 5, 4), np.float32)
    (model := with_plugin(path)).reshape(list(x.shape))
    expected = TensorFlowReference(path)({"x:0": x})
    for actual, value in zip(infer(model, {"x": x}).values(), expected.values(), strict=True):
        np.testing.assert_allclose(actual, value, rtol=1e-4, atol=1e-4, strict=True)


@pytest.mark.parametrize("steps", [9, 3])
@pytest.mark.parametrize("name", ["gru-dynamic_batch", "keras-last_only", "gru-static_shapes", "keras-static_shapes"])
@pytest.mark.in_turn("steps")
def test_a_number_of_steps_that_is_built_in_does_not(name, steps, tmp_path, rng):
    with pytest.raises(RuntimeError, match="5 on axis 1 built in"):
        with_plugin(tf1_archive.unpack(name, tmp_path, rng)).reshape([2, steps, 4])


class TestZeroSteps(ScenarioTest):
    """With no steps, the state is the initial one. It follows a run with steps, whose leftovers must not show."""

    @pytest.mark.parametrize(
        "name", ["gru-multi", "block-lengths_i32", "gru-bidi_one_fed_state", "keras-initial_state"]
    )
    def test_tf1_graph(self, name):
        scenario, path = CATALOGUE[name].scenario, tf1_archive.unpack(name, self.folder, self.rng)
        in_tensorflow = TensorFlowReference(path)
        full = scenario.feeds(self.rng)[0]
        empty = {**full, "x": full["x"][:, :0]}
        if "lengths" in full:
            empty["lengths"] = full["lengths"] * 0
        # TensorFlow 1 cannot stack an empty array whose batch size is unknown, so its answer is spelled out.
        expected = {key: y[:, :0] if y.ndim == 3 else 0 * y for key, y in in_tensorflow(full).items()}
        if "h0" in full:
            expected[max(expected)] = full["h0"]
        self.check(
            scenario,
            path,
            feeds=[full, empty],
            batch_axes=None,  # OpenVINO cannot convert these with a static size of 0
            reference=lambda feed: expected if feed is empty else in_tensorflow(feed),
        )
