"""Keras GRUs as tf_keras and Keras 3 write them. Those of TensorFlow 1's Keras are in test_tf1_graphs.py."""

import keras
import pytest
import tf_keras
from models import function_export
from models.checks import ScenarioTest, nightly_unless
from models.keras_forms import BEFORE_KERAS_3, FOR_EVERY_KERAS

VERSIONS = {"keras2": tf_keras, "keras3": keras}
SCENARIOS = {"keras2": FOR_EVERY_KERAS | BEFORE_KERAS_3, "keras3": FOR_EVERY_KERAS}
FORMS = ("saved_model", "frozen", "lowered")


def _forms(version, name):
    # TensorFlow cannot freeze the variable that holds Keras 3's dropout seed.
    return FORMS[:1] if (version, name) == ("keras3", "dropout") else FORMS


# By default each version writes each model once, and the forms take turns.
GRID = [
    nightly_unless((row + shift) % len(_forms(version, name)) == column, version, name, form)
    for shift, version in enumerate(VERSIONS)
    for row, name in enumerate(SCENARIOS[version])
    for column, form in enumerate(_forms(version, name))
]


class TestKerasGRU(ScenarioTest):
    @pytest.mark.parametrize(("version", "name", "form"), GRID)
    def test_model(self, version, name, form):
        scenario = SCENARIOS[version][name]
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
