"""Drawn loops become scans of the kernel, which give what NumPy gives.

SCANS sets how many the nightly test draws, and TEST_SEED which. A failure prints a shrunk loop.
"""

import os

import pytest
from graphs import shrunk
from scan_trial import check
from scans import KINDS, Step, drawn
from tallies import tally

HAVE_FAILED = (100007, 100550, 100686, 200224)
SHARE = 200  # loops in one test
SCANS, FIRST = int(os.environ.get("SCANS", "3000")), 10**6 * (1 + int(os.environ.get("TEST_SEED", "0")))


@pytest.mark.parametrize(
    "seeds",
    [
        [*range(64), *HAVE_FAILED],
        *(pytest.param(range(at, at + SHARE), marks=pytest.mark.nightly) for at in range(FIRST, FIRST + SCANS, SHARE)),
    ],
    ids=lambda seeds: f"from_{seeds[0]}",
)
def test_drawn_loops(worker, seeds, record_property):
    counts = tally(check, shrunk, worker, map(drawn, seeds), record_property)
    assert counts["scan"] + counts["scan, with other nodes"] >= 0.7 * len(seeds), counts
    assert sum(count for outcome, count in counts.items() if outcome.startswith("left")) <= 0.16 * len(seeds), counts


def test_every_kind_of_step_is_drawn():
    assert {kind for seed in range(100) for kind in Step(drawn(seed)).kinds} == set(KINDS)
