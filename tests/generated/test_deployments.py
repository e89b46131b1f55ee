"""Drawn models, under drawn conditions, give NumPy's numbers.

GRAPHS sets how many the nightly test draws, and TEST_SEED which. A failure prints a shrunk recipe for KNOWN below.
"""

import os
import signal
from functools import partial

import numpy as np
import pytest
from recipes import CHOICES, Recipe, drawn, shrunk
from tallies import tally
from trial import check
from turns import nightly_unless

SHARE = 50  # recipes in one test
GRAPHS, FIRST = int(os.environ.get("GRAPHS", "50000")), 10**6 * (1 + int(os.environ.get("TEST_SEED", "0")))
UNFUSED = {"activations": "hard_sigmoid tanh", "form": "unrolled", "steps_are": "static"}
COUPLED_ON_COLUMNS = {"cell": "LSTM", "kernels": "columns", "blend": "move", "batch_is": "static"}
KNOWN = [  # each has failed
    Recipe(form="counted", trips="fed"),
    Recipe(activations="sigmoid relu", threads=1, later_sizes=((0, 2), (2, 0), (2, 2))),
    Recipe(mask="flags", direction="reversed"),
    Recipe(mask="flags", start="huge", activations="relu tanh"),
    Recipe(start="fed", one_row="state", extra="sum", later_sizes=((0, 2), (2, 2))),
    Recipe(**UNFUSED, kernels="columns", start="constant", batch_is="reshaped", saved_as="f16"),
    Recipe(**UNFUSED, kernels="separate", batch=1, batch_is="static", precision="bf16", threads=1),
    Recipe(source="ids", target="kernel", precision="default"),
    Recipe(source="some_columns", precision="bf16", batch=1, batch_is="static"),
    Recipe(source="branched", layers=2, start="constant", batch_is="reshaped"),
    Recipe(source="pooled_and_scaled", steps_are="static"),
    Recipe(trips="fed", batch_is="static", steps_are="static", width_is="open"),
    Recipe(kernels="joint", flaw="other_state", batch_is="static", later_sizes=((2, 0), (2, 3))),
    Recipe(kernels="joint", flaw="other_state", form="buffer", outputs="final", batch_is="static", steps_are="static"),
    Recipe(cell="LSTM", kernels="columns", form="unrolled", steps_are="static"),
    Recipe(cell="RNN", kernels="columns", form="unrolled", steps_are="static"),
    Recipe(cell="LSTM", trips="fed", mask="sentinel", start="constant", batch=1, batch_is="static"),
    Recipe(**COUPLED_ON_COLUMNS, form="unrolled", mask="flags", masked_output="repeated", steps_are="static"),
]

run = partial(tally, check, shrunk)


@pytest.mark.parametrize("recipe", KNOWN, ids=repr)
def test_a_recipe_that_has_failed(worker, recipe, record_property):
    assert set(run(worker, [recipe], record_property)) <= {"fused", "safeguarded only"}


@pytest.mark.parametrize("first", [nightly_unless(at == 0, at) for at in range(0, 300, SHARE)])
def test_a_few_recipes(worker, first, record_property):
    assert run(worker, map(drawn, range(first, first + SHARE)), record_property)["fused"] > SHARE / 2


@pytest.mark.nightly
@pytest.mark.parametrize("first", range(FIRST, FIRST + GRAPHS, SHARE))
def test_many_recipes(worker, first, record_property):
    assert run(worker, map(drawn, range(first, first + SHARE)), record_property)["fused"] > SHARE / 4


def test_every_choice_is_drawn():
    recipes = [drawn(seed) for seed in range(300)]
    assert {name: {getattr(recipe, name) for recipe in recipes} for name in CHOICES} == {
        name: set(options) for name, options in CHOICES.items()
    }


def crashes_at_a_masked_batch_of_one(recipe):
    if recipe.mask and recipe.batch == 1:
        os.kill(os.getpid(), signal.SIGSEGV)
    return "fine"


def test_a_crash_is_survived_and_shrunk(worker):
    recipe = Recipe(mask="flags", batch=1, layers=2, threads=1, tail="dense")
    assert worker(crashes_at_a_masked_batch_of_one, recipe).summary == "crash"
    small = shrunk(recipe, lambda plainer: worker(crashes_at_a_masked_batch_of_one, plainer).failed)
    assert repr(small) == "Recipe(mask='flags', batch=1)"


def test_a_wrong_number_is_seen(monkeypatch):
    monkeypatch.setattr("backends.NumPy.sigmoid", lambda _, x: 0.5 + 0.5 * np.tanh(x / 2.01))
    with pytest.raises(AssertionError, match="wrong values"):
        check(Recipe())
