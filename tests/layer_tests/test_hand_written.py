"""GRUs that people spell out themselves, and loops that only look like one."""

import pytest
from models.cells import GRU_CELLS, KERNEL_ONLY_CELLS
from models.checks import ScenarioTest, taking_turns
from models.loops import FUNCTIONAL_LOOPS, LOOPS, scan
from models.near_misses import NOT_GRUS, UNUSUAL
from models.scenario import Scenario

FORMS = ("frozen", "tf1_control_flow", "saved_model", "lowered")
CARRIERS = ("tensor_arrays", "scan", "read_by_index", "unrolled_unstack", "one_step")


class TestHandWritten(ScenarioTest):
    @pytest.mark.parametrize(("cell", "loop"), taking_turns(GRU_CELLS, CARRIERS))
    def test_cell(self, cell, loop):
        self.check_hand_written(LOOPS[loop], "frozen", GRU_CELLS[cell])

    @pytest.mark.nightly
    @pytest.mark.parametrize("form", ["tf1_control_flow", "saved_model"])
    @pytest.mark.parametrize("cell", GRU_CELLS)
    def test_cell_in_other_forms(self, cell, form):
        self.check_hand_written(LOOPS["tensor_arrays"], form, GRU_CELLS[cell])

    @pytest.mark.parametrize(("loop", "form"), taking_turns(LOOPS, FORMS))
    def test_loop(self, loop, form):
        self.check_hand_written(LOOPS[loop], form)

    @pytest.mark.parametrize(("loop", "form"), taking_turns(FUNCTIONAL_LOOPS, ("saved_model", "frozen")))
    def test_functional_loop(self, loop, form):
        self.check_hand_written(FUNCTIONAL_LOOPS[loop], form)

    @pytest.mark.parametrize(("loop", "form"), taking_turns(["scan", "state_only", "held_by_where"], FORMS[:3]))
    def test_block_cell_in_a_loop(self, loop, form):
        self.check_hand_written(LOOPS[loop], form, GRU_CELLS["block_cell"])

    @pytest.mark.parametrize("cell", KERNEL_ONLY_CELLS)
    def test_gates_that_need_the_kernel(self, cell):
        scenario = Scenario(lambda k, x, h0: scan(k, x, h0), kernel_only=True, reason="kernel")
        self.check_hand_written(scenario, "frozen", KERNEL_ONLY_CELLS[cell])


class TestNearMisses(ScenarioTest):
    @pytest.mark.parametrize(("name", "form"), taking_turns(NOT_GRUS, FORMS[:2]))
    def test_stays_a_loop(self, name, form):
        self.check_hand_written(NOT_GRUS[name], form)

    @pytest.mark.parametrize(("name", "form"), taking_turns(UNUSUAL, FORMS[:2]))
    def test_keeps_its_results(self, name, form):
        self.check_hand_written(UNUSUAL[name], form)
