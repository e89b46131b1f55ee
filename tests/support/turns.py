"""Ways to give the default run a sample of a test's cases, and the night the rest."""

from collections import Counter, defaultdict

import pytest


def nightly_unless(quick, *values):
    """One row for `parametrize`."""
    return pytest.param(*values, marks=() if quick else pytest.mark.nightly)


def out_of_turn(items):
    """The cases that the marker `in_turn` leaves to the night."""
    grids = defaultdict(list)
    for item in items:
        if hasattr(item, "callspec") and item.get_closest_marker("in_turn") and not item.get_closest_marker("nightly"):
            grids[item.parent, item.originalname].append(item)
    for grid in grids.values():
        names = {name for marker in grid[0].iter_markers("in_turn") for name in marker.args}
        cases = [tuple((name, repr(value)) for name, value in item.callspec.params.items()) for item in grid]
        kept = sample(cases, names)
        yield from (item for item, case in zip(grid, cases, strict=True) if case not in kept)


def every_second(items):
    """The cases that the marker `every_other` leaves to the night."""
    counts = Counter()
    for item in items:
        if item.get_closest_marker("every_other") and not item.get_closest_marker("nightly"):
            counts[item.parent, item.originalname] += 1
            if counts[item.parent, item.originalname] % 2 == 0:
                yield item


def sample(cases, names):
    """A case is a tuple of (name, value). Keeps each combination of the other parameters, and each value of `names`."""
    met, kept = Counter(), set()

    def pairs(case):
        return [(own, other) for own in case if own[0] in names for other in case]

    def keep_the_newest(choices):
        case = min(choices, key=lambda case: sum(met[pair] for pair in pairs(case)))
        met.update(pairs(case))
        kept.add(case)

    combinations, values = defaultdict(list), defaultdict(list)
    for case in cases:
        combinations[tuple(part for part in case if part[0] not in names)].append(case)
        for part in case:
            values[part].append(case)
    for choices in (*combinations.values(), *values.values()):
        if kept.isdisjoint(choices):
            keep_the_newest(choices)
    return kept
