"""Drawn graphs of the kernel's layers give what NumPy gives, and are one node unless the kernel lacks an operation.

GRAPHS sets how many the nightly test draws, and TEST_SEED which. A failure prints a shrunk graph.
"""

import os

import pytest
from graph_trial import check
from graphs import KINDS, Drawing, drawn, shrunk
from tallies import tally

HAVE_FAILED = (16, 1016, 2463)
SHARE = 200  # graphs in one test
GRAPHS, FIRST = int(os.environ.get("GRAPHS", "3000")), 10**6 * (1 + int(os.environ.get("TEST_SEED", "0")))


@pytest.mark.parametrize(
    "seeds",
    [
        [*range(48), *HAVE_FAILED],
        *(pytest.param(range(at, at + SHARE), marks=pytest.mark.nightly) for at in range(FIRST, FIRST + GRAPHS, SHARE)),
    ],
    ids=lambda seeds: f"from_{seeds[0]}",
)
def test_drawn_graphs(worker, seeds, record_property):
    counts = tally(check, shrunk, worker, map(drawn, seeds), record_property)
    assert counts["one node"] >= 0.6 * len(seeds)
    assert counts["needlessly divided"] <= 0.06 * len(seeds)


def test_every_kind_of_step_is_drawn():
    assert {kind for seed in range(100) for kind in Drawing(drawn(seed)).kinds} == set(KINDS)
