"""How far one set of results is from another."""

import math
from dataclasses import dataclass

import numpy as np

from ..formats.source import Arrays

MISSING = "missing"


@dataclass(frozen=True)
class Difference:
    """For one output, over all samples."""

    name: str
    error: float  # the largest absolute difference; infinite where shapes differ or only one side is NaN
    scaled_error: float  # the largest |difference| / (1 + |expected|), which is what a tolerance bounds
    problem: str | None = None


def compare(expected: list[Arrays], actual: list[Arrays], suffix: str = "") -> list[Difference]:
    differences = []
    for name in expected[0]:
        each = [
            _difference(name + suffix, want[name], got.get(name)) for want, got in zip(expected, actual, strict=True)
        ]
        worst = max(each, key=lambda difference: difference.scaled_error)
        differences.append(Difference(worst.name, max(one.error for one in each), worst.scaled_error, worst.problem))
    return differences


def worst(differences: list[Difference]) -> float:
    return max((difference.scaled_error for difference in differences), default=0.0)


def _difference(name: str, expected: np.ndarray, actual: np.ndarray | None) -> Difference:
    if actual is None:
        return Difference(name, math.inf, math.inf, MISSING)
    if expected.shape != actual.shape:
        return Difference(name, math.inf, math.inf, f"shape {list(actual.shape)}, not {list(expected.shape)}")
    if expected.dtype.kind in "OSU":
        same = np.array_equal(expected.astype("S"), actual.astype("S"))
        return Difference(name, 0.0, 0.0) if same else Difference(name, math.inf, math.inf, "other text")
    want, got = expected.astype(np.float64), actual.astype(np.float64)
    finite = np.isfinite(want) & np.isfinite(got)
    if not np.array_equal(want[~finite], got[~finite], equal_nan=True):
        return Difference(name, math.inf, math.inf, "NaN or infinity on one side")
    errors = np.abs(got[finite] - want[finite])
    scale = 1 + np.abs(want[finite]) if expected.dtype.kind not in "biu" else 1  # an id that is off by one is wrong
    return Difference(name, float(errors.max(initial=0)), float((errors / scale).max(initial=0)))
