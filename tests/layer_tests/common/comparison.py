"""Compares OpenVINO's results with the reference: names, types, shapes and values."""

from collections import UserDict

import numpy as np


class Mismatch(AssertionError):
    """An output has other values, or another number of them."""

    def __init__(self, message, error):
        super().__init__(message)
        self.error = error  # the least tolerance that would do; none does for NaN, a wrong integer or another shape


class Results(UserDict):
    """What an inference gave, under every name of each output. It notes whether anyone has looked."""

    were_read = False

    @classmethod
    def of(cls, by_port):
        if not all(port.get_names() for port in by_port):
            raise AssertionError("the IR has an output without a name")
        return cls({name: value for port, value in by_port.items() for name in port.get_names()})

    def __getitem__(self, name):
        self.were_read = True
        return super().__getitem__(name)


def pair_outputs(results, expected, output_names):
    """Yields (name, actual, expected) for each output. Neither side may hold one that the other lacks.

    `output_names` has the set of names of each of the IR's outputs. The reference needs only one name of a set.
    """
    if not expected:
        raise AssertionError("the reference has no outputs")
    unpaired = set(results)
    for name, value in expected.items():
        key = next((key for key in (name, f"{name}:0") if key in results), None)
        if key is None:
            raise AssertionError(f"output {name!r} is missing; the IR has {sorted(results)}")
        unpaired = unpaired.difference({key}, *(names for names in output_names if key in names))
        yield name, np.asarray(results[key]), np.asarray(value)
    if unpaired:
        raise AssertionError(f"the IR has an output that the reference lacks: {sorted(unpaired)}")


def compare_all(pairs, tolerance):
    """Returns the error of each (name, actual, expected), or raises the worst Mismatch."""
    errors, mismatches = [], []
    for pair in pairs:
        try:
            errors.append(compare(*pair, tolerance))
        except Mismatch as mismatch:
            mismatches.append(mismatch)
    if mismatches:
        raise max(mismatches, key=lambda mismatch: mismatch.error)
    return errors


def compare(name, actual, expected, tolerance):
    """Requires |actual - expected| <= tolerance · (1 + |expected|), and returns the least tolerance that would do."""
    if actual.dtype != expected.dtype:
        raise AssertionError(f"{name} has type {actual.dtype}, not {expected.dtype}")
    if actual.shape != expected.shape:
        raise Mismatch(f"{name} has shape {actual.shape}, not {expected.shape}", np.inf)
    if not actual.size:
        return 0.0
    errors = _errors(actual, expected)
    worst = np.unravel_index(errors.argmax(), errors.shape)
    if errors[worst] > tolerance:
        raise Mismatch(
            f"{name} differs in {np.count_nonzero(errors > tolerance)} of {errors.size} elements. "
            f"The worst element is {[int(index) for index in worst]}: {actual[worst]}, not {expected[worst]} "
            f"(error {errors[worst]:.3g}, tolerance {tolerance:g})",
            float(errors[worst]),
        )
    return float(errors[worst])


def _errors(actual, expected):
    if not np.issubdtype(expected.dtype, np.floating):
        return np.where(actual == expected, 0.0, np.inf)
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    alike = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    with np.errstate(invalid="ignore"):
        errors = np.abs(actual - expected) / (1 + np.abs(expected))
    return np.where(alike, 0.0, np.nan_to_num(errors, nan=np.inf, posinf=np.inf))
