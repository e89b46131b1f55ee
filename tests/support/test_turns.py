"""`in_turn` takes no value out of the default run, and no combination of the parameters that it does not name."""

from itertools import product

from turns import sample

VALUES = {"model": "abcd", "batch": (1, None), "route": ("ovc", "kernel"), "form": ("while", "lowered", "tf1")}
GRID = [tuple(zip(VALUES, row, strict=True)) for row in product(*VALUES.values())]


def seen(cases, *names):
    return {tuple(dict(case)[name] for name in names) for case in cases}


def test_the_other_parameters_stay_crossed():
    kept = sample(GRID, {"route", "form"})
    assert len(kept) == len(seen(kept, "model", "batch")) == 8
    assert seen(kept, "model", "route") == seen(GRID, "model", "route")


def test_each_value_stays():
    kept = sample(GRID, set(VALUES))
    assert len(kept) == 4
    assert all(seen(kept, name) == seen(GRID, name) for name in VALUES)


def test_a_name_that_the_test_lacks_takes_nothing():
    assert sample(GRID, {"target"}) == set(GRID)
