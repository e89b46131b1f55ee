"""Cells that people spell out themselves, and loops that only look like one."""

from functools import partial

import pytest
from models import other_cells
from models.cells import GRU_CELLS, KERNEL_ONLY_CELLS, blended, usual_blend
from models.checks import ScenarioTest, taking_turns
from models.loops import FUNCTIONAL_LOOPS, LOOPS, scan
from models.near_misses import NOT_GRUS, UNUSUAL
from models.other_cells import FALSE_LSTMS, LSTM_CELLS, LSTM_LOOPS, OTHER_ACTIVATIONS, RNN_CELLS, SIGMOIDS, TANHS
from models.scenario import Scenario

FORMS = ("frozen", "tf1_control_flow", "saved_model", "lowered")
CARRIERS = ("tensor_arrays", "scan", "read_by_index", "unrolled_unstack", "one_step")
LSTM_CARRIERS = ("h_first", "static_shapes", "unrolled", "one_step")
LSTM_SPELLINGS = {
    "tensorflow": other_cells.like_tensorflows,
    "keras": partial(other_cells.lstm, other_cells.two_kernels),
}
RNN_LOOPS = {  # less those that spell out a GRU themselves
    name: row.but(kind="RNN", cells=0)
    for name, row in LOOPS.items()
    if name
    not in ("two_cells", "projected_before", "projected_per_gate", "both_ways", "in_f64", "one_unit", "all_sizes_one")
}


class TestHandWritten(ScenarioTest):
    @pytest.mark.parametrize(("cell", "loop"), taking_turns(GRU_CELLS, CARRIERS))
    @pytest.mark.every_other
    def test_cell(self, cell, loop):
        self.check_hand_written(LOOPS[loop], "frozen", GRU_CELLS[cell])

    @pytest.mark.nightly
    @pytest.mark.parametrize("form", ["tf1_control_flow", "saved_model"])
    @pytest.mark.parametrize("cell", GRU_CELLS)
    def test_cell_in_other_forms(self, cell, form):
        self.check_hand_written(LOOPS["tensor_arrays"], form, GRU_CELLS[cell])

    @pytest.mark.parametrize(("loop", "form"), taking_turns(LOOPS, FORMS))
    @pytest.mark.every_other
    def test_loop(self, loop, form):
        self.check_hand_written(LOOPS[loop], form)

    @pytest.mark.parametrize(("loop", "form"), taking_turns(FUNCTIONAL_LOOPS, ("saved_model", "frozen")))
    @pytest.mark.every_other
    def test_functional_loop(self, loop, form):
        self.check_hand_written(FUNCTIONAL_LOOPS[loop], form)

    @pytest.mark.parametrize(("loop", "form"), taking_turns(["scan", "state_only", "held_by_where"], FORMS[:3]))
    def test_block_cell_in_a_loop(self, loop, form):
        self.check_hand_written(LOOPS[loop], form, GRU_CELLS["block_cell"])

    @pytest.mark.parametrize("cell", KERNEL_ONLY_CELLS)
    @pytest.mark.every_other
    def test_gates_that_need_the_kernel(self, cell):
        scenario = Scenario(lambda k, x, h0: scan(k, x, h0), kernel_only=True, reason="kernel")
        self.check_hand_written(scenario, "frozen", KERNEL_ONLY_CELLS[cell])

    @pytest.mark.parametrize(("name", "loop"), taking_turns(SIGMOIDS, CARRIERS[2:]))
    def test_activations_that_are_written_out(self, name, loop):
        self.check_hand_written(
            LOOPS[loop], "frozen", blended(usual_blend, squash=SIGMOIDS[name], activate=TANHS[name])
        )


class TestOtherCells(ScenarioTest):
    @pytest.mark.parametrize(("cell", "loop"), taking_turns(LSTM_CELLS, LSTM_CARRIERS))
    @pytest.mark.every_other
    def test_lstm(self, cell, loop):
        self.check_hand_written(LSTM_LOOPS[loop], "frozen", LSTM_CELLS[cell])

    @pytest.mark.parametrize(("loop", "form"), taking_turns(LSTM_LOOPS, FORMS))
    @pytest.mark.every_other
    def test_lstm_loop(self, loop, form):
        self.check_hand_written(LSTM_LOOPS[loop], form, LSTM_CELLS["forget_bias"])

    @pytest.mark.parametrize(("name", "loop"), taking_turns(OTHER_ACTIVATIONS, LSTM_CARRIERS))
    def test_lstm_with_other_activations(self, name, loop):
        cell = other_cells.like_tensorflows(**OTHER_ACTIVATIONS[name])
        self.check_hand_written(LSTM_LOOPS[loop].but(native=False), "frozen", cell)

    @pytest.mark.parametrize(
        ("name", "form"),
        taking_turns(FALSE_LSTMS, [f"{spelling}-{loop}" for loop in LSTM_CARRIERS for spelling in LSTM_SPELLINGS]),
    )
    def test_false_lstm(self, name, form):
        (changes, reason), (spelling, loop) = FALSE_LSTMS[name], form.split("-")
        scenario = LSTM_LOOPS[loop]
        if loop not in ("unrolled", "one_step"):
            scenario = scenario.scanned(reason)
        elif name == "forgets_another_c":  # each step on its own is an LSTM's
            scenario = scenario.but(sequences=None, cells=1)
        else:
            scenario = scenario.but(sequences=[], cells=0)
        self.check_hand_written(scenario, "frozen", LSTM_SPELLINGS[spelling](**changes))

    @pytest.mark.parametrize(
        ("name", "loop"), taking_turns(other_cells.KERNEL_ONLY_LSTMS, [*LSTM_CARRIERS, "held_by_where"])
    )
    @pytest.mark.every_other
    def test_lstm_that_needs_the_kernel(self, name, loop):
        cell, reason = other_cells.KERNEL_ONLY_LSTMS[name]
        self.check_hand_written(LSTM_LOOPS[loop].needing_the_kernel(reason), "frozen", cell)

    @pytest.mark.parametrize("name", other_cells.FALSE_PEEPHOLES)
    def test_false_peepholes(self, name):
        scenario = LSTM_LOOPS["h_first"].scanned("other ways than peepholes")
        self.check_hand_written(scenario, "frozen", other_cells.FALSE_PEEPHOLES[name])

    @pytest.mark.parametrize(("cell", "loop"), taking_turns(RNN_CELLS, CARRIERS[1:4]))
    @pytest.mark.every_other
    def test_simple_rnn(self, cell, loop):
        self.check_hand_written(RNN_LOOPS[loop], "frozen", RNN_CELLS[cell])

    @pytest.mark.parametrize(("loop", "form"), taking_turns(RNN_LOOPS, FORMS[:2], quick=lambda name: "held" in name))
    def test_simple_rnn_loop(self, loop, form):
        self.check_hand_written(RNN_LOOPS[loop], form, RNN_CELLS["tanh"])


class TestNearMisses(ScenarioTest):
    @pytest.mark.parametrize(("name", "form"), taking_turns(NOT_GRUS, FORMS[:2]))
    def test_is_no_gru(self, name, form):
        self.check_hand_written(NOT_GRUS[name], form)

    @pytest.mark.parametrize(("name", "form"), taking_turns(UNUSUAL, FORMS[:2]))
    @pytest.mark.every_other
    def test_keeps_its_results(self, name, form):
        self.check_hand_written(UNUSUAL[name], form)
