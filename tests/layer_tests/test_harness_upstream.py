"""The harness must run a test that was written for OpenVINO's own, and ignore nothing that the test asks for."""

from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from common.layer_test_class import CommonLayerTest, check_ir_version
from common.structure import FORWARD, Structure
from common.tf2_layer_test_class import CommonTF2LayerTest
from common.tf_layer_test_class import CommonTFLayerTest
from common.utils import tf_utils
from common.utils.common_utils import allclose
from models.block_cell import HIDDEN, WIDTH, block_cell_graph

pytestmark = pytest.mark.usefixtures("default_settings")


class BlockCellTest(CommonTFLayerTest):
    def check(self, precision="FP32", **options):
        self._test(block_cell_graph(self.rng), None, "CPU", precision, **options)


class TestIdiom(CommonTFLayerTest):
    def _prepare_input(self, inputs_info, kwargs):
        assert inputs_info == {"x:0": [2, WIDTH], "h_prev:0": [2, HIDDEN]}
        assert "x" in inputs_info  # as tests did before names had a port
        kwargs["log"].append({name: np.random.randn(*inputs_info[name]).astype("f") for name in ("x", "h_prev:0")})
        return kwargs["log"][-1]

    @pytest.mark.parametrize("params", [{"batch_size": 2, "hidden_size": HIDDEN}])
    @pytest.mark.precommit_tf_fe
    @pytest.mark.nightly
    def test_all_fixtures(
        self, params, ie_device, precision, ir_version, temp_dir, use_new_frontend, use_old_api, use_legacy_frontend
    ):
        prepared = []
        self._test(
            *(block_cell_graph(self.rng), None),
            ie_device,
            precision,
            temp_dir=temp_dir,
            ir_version=ir_version,
            use_new_frontend=use_new_frontend,
            use_old_api=use_old_api,
            use_legacy_frontend=use_legacy_frontend,
            kwargs_to_prepare_input={"log": prepared},
            **params,
        )
        assert (prepared[0]["x"] == np.random.RandomState(self._seed).randn(2, WIDTH).astype(np.float32)).all()


class TestOwnModelPath(CommonTFLayerTest):
    def produce_model_path(self, framework_model, save_path):
        return tf_utils.save_to_pb(framework_model["graph"], save_path + "/own", "cell.pb")

    def get_tf_results(self, inputs_dict, model_path):
        self.given_path = model_path
        return super().get_tf_results(inputs_dict, model_path)

    def test_it_is_converted_and_is_the_reference(self, temp_dir):
        self._test({"graph": block_cell_graph(self.rng)}, Structure(cells=1), "CPU", "FP32", temp_dir=temp_dir)
        assert self.given_path == str(Path(temp_dir, "own", "cell.pb"))


class TestOwnReference(BlockCellTest):
    def test_prepare_tf_inputs_changes_only_what_tensorflow_is_fed(self):
        self.prepare_tf_inputs = lambda inputs_dict: {name: -value for name, value in inputs_dict.items()}
        with pytest.raises(AssertionError, match=r"(h|minus_x):0 differs"):
            self.check()

    def test_get_tf_results(self):
        self.get_tf_results = lambda inputs_dict, model_path: {"minus_x:0": inputs_dict["x:0"]}
        with pytest.raises(AssertionError, match="minus_x:0 differs"):
            self.check(output_names=["minus_x:0"])


class TestOwnComparison(BlockCellTest):
    def compare_ie_results_with_framework(self, infer_res, framework_res, framework_eps):
        return self.verdict(infer_res, framework_res, framework_eps)

    def strictly(self, *arguments):
        return super().compare_ie_results_with_framework(*arguments)

    def _prepare_input(self, inputs_dict):
        self.fed = super()._prepare_input(inputs_dict)
        return self.fed

    def only_minus_x(self, actual, expected, eps):
        return allclose(actual["minus_x:0"], -self.fed["x:0"], eps, eps)

    def test_it_replaces_ours_and_follows_each_prepared_input(self):
        self.verdict = self.only_minus_x
        self.check(reference=lambda feed: {"h:0": feed["h_prev:0"]})

    def test_it_is_given_the_tolerance(self):
        self.verdict = lambda actual, expected, eps: self.only_minus_x(actual, expected, eps) and eps == 5e-2
        self.check("FP16")

    @pytest.mark.parametrize("answer", [np.False_, None], ids=["false", "none"])
    def test_it_can_fail_the_test(self, answer):
        self.verdict = lambda *arguments: self.strictly(*arguments) and answer
        with pytest.raises(AssertionError, match=f"returned {answer}"):
            self.check()

    def test_it_must_read_a_result(self):
        self.verdict = lambda actual, expected, eps: "h:0" in actual
        with pytest.raises(AssertionError, match="nothing was compared"):
            self.check()

    def test_it_needs_a_reference(self):
        self.verdict = self.only_minus_x
        with pytest.raises(AssertionError, match="the reference has no outputs"):
            self.check(reference=lambda feed: {})

    def test_super_takes_changed_results(self):
        def sorted_rows(results):
            return {name: np.sort(value) for name, value in results.items()}

        self.verdict = lambda actual, expected, eps: self.strictly(sorted_rows(actual), sorted_rows(expected), eps)
        self.check()

    @pytest.mark.parametrize(
        ("change", "message"),
        [
            (lambda expected: expected | {"h:0": expected["h:0"] + 1}, "h:0 differs"),
            (lambda expected: {}, "the reference has no outputs"),
        ],
        ids=["values", "no_outputs"],
    )
    def test_super_is_strict(self, change, message):
        self.verdict = lambda actual, expected, eps: self.strictly(actual, change(expected), eps)
        with pytest.raises(AssertionError, match=message):
            self.check()


class TestWhatCannotBeHad(BlockCellTest):
    def test_attribute(self):
        self.skip_framework = True
        with pytest.raises(NotImplementedError, match="skip_framework"):
            self.check()

    @pytest.mark.parametrize(("name", "value"), [("use_legacy_frontend", True), ("use_new_frontend", False)])
    def test_keyword(self, name, value):
        with pytest.raises(NotImplementedError, match=name):
            self.check(**{name: value})

    def test_a_seventh_positional_argument(self):
        """Its meaning has changed between OpenVINO's releases."""
        with pytest.raises(TypeError, match="positional"):
            self._test(block_cell_graph(self.rng), None, "CPU", "FP32", 11, None, False)

    def test_infer_timeout(self):
        with pytest.raises(AssertionError, match="infer_timeout is 0"):
            self.check(infer_timeout=0)


class TestNoFramework(CommonLayerTest):
    def test_it_must_save_its_own_model(self):
        with pytest.raises(NotImplementedError, match="define produce_model_path"):
            self._test(block_cell_graph(self.rng), None, "CPU", "FP32")


# Each arranges three tensors. `tf.nest.flatten` gives them back in their order.
NESTINGS = {
    "list_in_list": lambda a, b, c: [[a, b, c]],
    "list_in_dict": lambda a, b, c: {"q": [b, {"r": c}], "p": a},
}


@pytest.mark.parametrize("library", [tf_keras, keras], ids=["keras2", "keras3"])
class TestKerasModel(CommonTF2LayerTest):
    def get_tf2_keras_results(self, inputs_dict, model_path):
        self.fed = inputs_dict
        return super().get_tf2_keras_results(inputs_dict, model_path)

    def test_gru(self, library):
        x = library.Input((5, WIDTH), name="x")
        model = library.Model([x], [library.layers.GRU(HIDDEN)(x)])
        self._test(model, Structure([FORWARD]), "CPU", "FP32", input_names=["x"], input_shapes=[[2, 5, WIDTH]])
        assert self.fed["x"].shape == (2, 5, WIDTH)

    @pytest.mark.parametrize("nesting", NESTINGS)
    def test_nested_inputs_and_outputs(self, library, nesting):
        nest, inputs = NESTINGS[nesting], [library.Input((WIDTH,), name=name) for name in "pqr"]
        layers = [library.layers.Dense(2) for _ in inputs]
        model = library.Model(nest(*inputs), nest(*(layer(x) for layer, x in zip(layers, inputs, strict=True))))

        def reference(feed):
            return {f"output_{index}": layers[index](feed[name]) for index, name in enumerate("pqr")}

        self._test(model, None, "CPU", "FP32", reference=reference)

    def test_a_flat_dict_names_the_outputs(self, library):
        x = library.Input((WIDTH,), name="x")
        model = library.Model({"x": x}, {"twice": x * 2, "next": x + 1})
        self._test(model, None, "CPU", "FP32", reference=lambda feed: {"twice": feed["x"] * 2, "next": feed["x"] + 1})

    def test_a_subclass_with_nested_outputs(self, library):
        class Nesting(library.Model):
            def call(self, x):
                return {"both": (x + 1, [x * 2])}

        model = Nesting()
        model(np.zeros((2, WIDTH), np.float32))

        def reference(feed):
            (x,) = feed.values()
            return {"output_0": x + 1, "output_1": x * 2}

        self._test(model, None, "CPU", "FP32", reference=reference)


def test_allclose():
    assert allclose(np.float32([0.05, 105, np.inf]), np.float32([0, 100, np.inf]), atol=0.1, rtol=0.05)
    assert allclose(np.uint8([3]), np.uint8([4]), atol=2, rtol=0)
    for actual, expected in ((0.2, 0.0), (106.0, 100.0), (np.nan, 1.0), (np.inf, 1.0), (True, False)):
        assert not allclose(np.array([actual]), np.array([expected]), atol=0.1, rtol=0.05)


def test_values_are_mixed_in(rng):
    zeros = np.zeros((50, 2), np.float32)
    for mixed, wanted in (
        (tf_utils.mix_array_with_value(zeros, np.inf), {0, np.inf}),
        (tf_utils.mix_array_with_several_values(zeros, [1.0, np.array([2, 3])], rng), {0, 1, 2, 3}),
    ):
        assert (set(mixed.flat), mixed.shape, mixed.dtype) == (wanted, zeros.shape, zeros.dtype)
    assert not zeros.any()


def test_a_layout_changes_only_if_no_frontend_is_named(use_new_frontend, use_legacy_frontend):
    assert list(tf_utils.permute_nchw_to_nhwc([1, 2, 3, 4])) == [1, 3, 4, 2]
    assert list(tf_utils.permute_nhwc_to_nchw([1, 2, 3, 4, 5])) == [1, 5, 2, 3, 4]
    assert list(tf_utils.permute_nchw_to_nhwc([1, 2, 3])) == [1, 2, 3]
    for flag in (use_new_frontend, use_legacy_frontend):
        assert tf_utils.permute_nchw_to_nhwc([1, 2, 3, 4], flag) == [1, 2, 3, 4]


def test_summarize_graph(temp_dir):
    with tf.Graph().as_default() as graph:
        tf.negative(tf.compat.v1.placeholder(tf.int32, [None, 3], "x"), "y")
        tf.compat.v1.placeholder(tf.bool, [2], "unused")
    assert tf_utils.summarize_graph(tf_utils.save_to_pb(graph.as_graph_def(), temp_dir)) == {
        "inputs": {"x": {"type": "int32", "shape": (-1, 3)}, "unused": {"type": "bool", "shape": (2,)}},
        "outputs": ["y"],
    }


def test_check_ir_version():
    bounds = [(10, None), (11, 12), (None, 11), (12, None)]
    assert [check_ir_version(*pair, "11") for pair in bounds] == [True, True, False, False]
