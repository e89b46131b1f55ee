"""Compares OpenVINO's results with the reference: names, types, shapes and values."""

import numpy as np


def pair_outputs(results, expected):
    """Yields (name, actual, expected) for each output. Neither side may hold one that the other lacks."""
    ports = list(results)
    for name, value in expected.items():
        port = next((port for port in ports if {name, f"{name}:0"} & port.get_names()), None)
        if port is None:
            raise AssertionError(f"output {name!r} is missing; the IR has {[sorted(p.get_names()) for p in ports]}")
        yield name, results[port], np.asarray(value)
    known = {spelling for name in expected for spelling in (name, f"{name}:0")}
    for port in ports:
        if not known & port.get_names():
            raise AssertionError(f"the IR has an output that the reference lacks: {sorted(port.get_names())}")


def compare(name, actual, expected, tolerance, record):
    """Requires |actual - expected| <= tolerance · (1 + |expected|), and records the least tolerance that would do."""
    if actual.dtype != expected.dtype:
        raise AssertionError(f"{name} has type {actual.dtype}, not {expected.dtype}")
    if actual.shape != expected.shape:
        raise AssertionError(f"{name} has shape {actual.shape}, not {expected.shape}")
    if not actual.size:
        return
    errors = _errors(actual, expected)
    worst = np.unravel_index(errors.argmax(), errors.shape)
    record(float(errors[worst]))
    if errors[worst] > tolerance:
        raise AssertionError(
            f"{name} differs in {np.count_nonzero(errors > tolerance)} of {errors.size} elements. "
            f"The worst element is {[int(index) for index in worst]}: {actual[worst]}, not {expected[worst]} "
            f"(error {errors[worst]:.3g}, tolerance {tolerance:g})"
        )


def _errors(actual, expected):
    if not np.issubdtype(expected.dtype, np.floating):
        return np.where(actual == expected, 0.0, np.inf)
    actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    alike = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    with np.errstate(invalid="ignore"):
        errors = np.abs(actual - expected) / (1 + np.abs(expected))
    return np.where(alike, 0.0, np.nan_to_num(errors, nan=np.inf, posinf=np.inf))
