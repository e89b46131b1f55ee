"""For tests that bring their own comparison."""

import numpy as np


def allclose(cur_array, ref_array, atol, rtol):
    """Whether each pair of elements is closer than `atol`, or than `rtol` times the larger of the two."""
    actual, expected = np.asarray(cur_array), np.asarray(ref_array)
    wide = np.result_type(actual, expected, np.float64)  # a difference of integers could wrap around
    actual, expected = actual.astype(wide), expected.astype(wide)
    bound = np.maximum(atol, rtol * np.maximum(np.abs(actual), np.abs(expected)))
    with np.errstate(invalid="ignore"):
        return bool(np.all((actual == expected) | (np.abs(actual - expected) < bound)))
