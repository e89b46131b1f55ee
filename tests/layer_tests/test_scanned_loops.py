"""Loops of no known cell. Each must become one node of the kernel, with the layers around it."""

import keras
import pytest
import tf_keras
from models import function_export
from models.checks import ScenarioTest, taking_turns
from models.keras_forms import FOR_EVERY_KERAS
from models.loops import FUNCTIONAL_LOOPS, LOOPS
from models.other_cells import LSTM_LOOPS
from models.scans import CELLS, DECODERS, OTHER_STATES, PAIRS, with_custom_cells

FORMS = ("frozen", "tf1_control_flow", "saved_model", "lowered")
CARRIERS = ("tensor_arrays", "scan_reverse", "held_by_where", "scan_static_shapes")
PAIR_CARRIERS = ("held_by_where", "every_c", "foldr", "stacked_states", "static_shapes")
OWN_CELLS = ("projected_before", "projected_per_gate", "in_f64", "one_step")
OTHER_LOOPS = {
    name: row
    for name, row in LOOPS.items()
    if name not in OWN_CELLS and not name.startswith(("unrolled", "in_")) and row.sizes["H"] == 6
}
KERAS_FORMS = (
    "dynamic_shapes static_shapes backwards initial_state last_only after_convolution stacked cells repeated_vector "
    "bidi_concat bidi_states mask_repeats_output mask_zeroes_output mask_backwards mask_initial_state mask_cells "
    "mask_from_masking mask_fed_nan_padding mask_bidi mask_stack mask_encoder_decoder"
)
QUICK = ("backwards", "cells", "bidi_states", "mask_initial_state", "mask_fed_nan_padding", "mask_bidi")
VERSIONS = {"keras2": tf_keras, "keras3": keras}
WRITERS = [f"{version}-{form}" for form in ("saved_model", "frozen", "lowered") for version in VERSIONS]


class TestScans(ScenarioTest):
    def check(self, scenario, model, **options):
        super().check(scenario, model, targets=["kernel"], **options)

    def _convert(self, source, target, **options):
        model = super()._convert(source, target, **options)
        kinds = [node.get_type_name() for node in model.get_ordered_ops()]
        assert (kinds.count("GRUKernel"), kinds.count("MatMul")) == (1, 0)
        return model

    @pytest.mark.parametrize(("cell", "loop"), taking_turns(CELLS, CARRIERS))
    @pytest.mark.every_other
    def test_cell(self, cell, loop):
        self.check_hand_written(LOOPS[loop].scanned(), "frozen", CELLS[cell])

    @pytest.mark.parametrize(("cell", "loop"), taking_turns(PAIRS, PAIR_CARRIERS))
    def test_cell_of_two_states(self, cell, loop):
        self.check_hand_written(LSTM_LOOPS[loop].scanned(), "frozen", PAIRS[cell])

    @pytest.mark.nightly
    @pytest.mark.parametrize(("loop", "form"), [(loop, FORMS[turn % 4]) for turn, loop in enumerate(OTHER_LOOPS)])
    def test_loop(self, loop, form):
        self.check_hand_written(LOOPS[loop].scanned(), form, CELLS["normalised_gru"])

    @pytest.mark.nightly
    @pytest.mark.parametrize("loop", [name for name in FUNCTIONAL_LOOPS if name.startswith("autograph")])
    def test_autograph(self, loop):
        self.check_hand_written(FUNCTIONAL_LOOPS[loop].scanned(), "saved_model", CELLS["normalised_gru"])

    @pytest.mark.parametrize(("name", "form"), taking_turns(OTHER_STATES, FORMS[:3]))
    def test_other_states(self, name, form):
        self.check_hand_written(OTHER_STATES[name].scanned(), form)

    @pytest.mark.parametrize(
        ("name", "form"),
        taking_turns(DECODERS, FORMS[:3], lambda name, form: name != "with_a_break" or "1" not in form),
    )
    def test_decoder(self, name, form):
        self.check_hand_written(DECODERS[name].scanned(), form)

    @pytest.mark.parametrize(("name", "writer"), taking_turns(KERAS_FORMS.split(), WRITERS, quick=QUICK.__contains__))
    def test_custom_keras_cell(self, name, writer):
        version, form = writer.split("-")
        scenario = with_custom_cells(FOR_EVERY_KERAS[name]).scanned()
        model = function_export.keras_model(VERSIONS[version], scenario, self.rng)
        self.check_from_function(scenario, lambda *inputs: model(list(inputs), training=False), form)
