"""A damaged program runs or is refused. It never crashes or hangs, and `tools/sanitize` sees what else it does.

MUTANTS sets how many the nightly test draws, and TEST_SEED which.
"""

import os
import re

import pytest
from checkout import ROOT
from graphs import shrunk
from mutants import PROGRAMS, check, drawn
from tallies import tally

SHARE = 20_000  # mutants in one test
MUTANTS, FIRST = int(os.environ.get("MUTANTS", "100000")), 10**7 * (1 + int(os.environ.get("TEST_SEED", "0")))


@pytest.mark.parametrize(
    "seeds",
    [
        range(3000),
        *(
            pytest.param(range(at, at + SHARE), marks=pytest.mark.nightly)
            for at in range(FIRST, FIRST + MUTANTS, SHARE)
        ),
    ],
    ids=lambda seeds: f"from_{seeds[0]}",
)
def test_drawn_mutants(worker, seeds, record_property):
    counts = tally(check, shrunk, worker, map(drawn, seeds), record_property)
    assert counts["ran"] >= 0.1 * len(seeds)
    assert counts["refused when called"] >= 0.01 * len(seeds)


def test_the_intact_programs_run_and_have_every_layer():
    assert [*map(check, PROGRAMS)] == ["ran"] * len(PROGRAMS)
    layers = re.findall(r'\{"(\w+)", read_', (ROOT / "native/kernel/layer_table.cpp").read_text())
    assert {"scan", *layers} <= {statement.split()[0] for program in PROGRAMS for statement in program.steps}
