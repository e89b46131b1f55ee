"""Recurrent layers as tf_keras and Keras 3 write them. Those of TensorFlow 1's Keras are in test_tf1_graphs.py."""

import keras
import pytest
import tf_keras
from models import function_export
from models.checks import ScenarioTest, taking_turns
from models.keras_forms import BEFORE_KERAS_3, FOR_EVERY_KERAS, OTHER_CELLS
from turns import nightly_unless

VERSIONS = {"keras2": tf_keras, "keras3": keras}
SCENARIOS = FOR_EVERY_KERAS | BEFORE_KERAS_3 | OTHER_CELLS
WRITERS = [f"{version}-{form}" for form in ("saved_model", "frozen", "lowered") for version in VERSIONS]
QUICK = (
    "lstm_implementation_1 lstm_no_bias lstm_relu lstm_one_row lstm_unrolled lstm_cell_called_once lstm_bidi_concat "
    "lstm_bidi_states lstm_mask_all_states lstm_mask_all_states_backwards lstm_mask_all_states_unrolled "
    "lstm_mask_bidi_states lstm_mask_one_row lstm_mask_relu lstm_mask_relu_last_c lstm_hard_sigmoid rnn_relu "
    "lstm_hard_sigmoid_output lstm_selu rnn_unrolled rnn_bidi_concat rnn_mask_all_states_backwards "
    "rnn_linear mixed_stack mixed_cells"
)
REPEATS = (  # they only cross options that other rows have
    "implementation_2 reset_before_2 no_bias_reset_before last_only_backwards unrolled_reset_before bidi_mul bidi_ave "
    "mask_reset_before mask_initial_state_last_only hard_sigmoid_reset_before hard_sigmoid_relu time_major_bidi"
)


def runs_by_default(name):
    return name in QUICK.split() if name in OTHER_CELLS else name not in REPEATS.split()


def can_write(name, writer):
    if name.endswith("dropout"):  # TensorFlow cannot freeze the variable that holds Keras 3's dropout seed
        return writer not in ("keras3-frozen", "keras3-lowered")
    return "time_major" not in name or writer.startswith("keras2")


class TestKerasGRU(ScenarioTest):
    @pytest.mark.parametrize(("name", "writer"), taking_turns(SCENARIOS, WRITERS, can_write, runs_by_default))
    @pytest.mark.every_other
    def test_model(self, name, writer):
        scenario, (version, form) = SCENARIOS[name], writer.split("-")
        model = function_export.keras_model(VERSIONS[version], scenario, self.rng)
        self.check_from_function(scenario, lambda *inputs: model(list(inputs), training=False), form)

    @pytest.mark.parametrize(
        ("version", "method", "name"),
        [
            nightly_unless(name == "dynamic_shapes", version, method, name)
            for version, method in (("keras2", "save"), ("keras2", "export"), ("keras3", "export"))
            for name in ("dynamic_shapes", "initial_state", "mask_bidi", "hard_sigmoid")
        ],
    )
    def test_saved_by_keras_itself(self, version, method, name):
        scenario = FOR_EVERY_KERAS[name]
        model = function_export.keras_model(VERSIONS[version], scenario, self.rng)
        getattr(model, method)(str(self.folder / "saved_model"))
        self.check(scenario, self.folder / "saved_model")
