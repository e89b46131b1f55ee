"""A model in bfloat16 is converted to f32, and held against its framework in f32, where a small fault still shows.

This tells how far that is from the model as it was written.
"""

from collections.abc import Callable
from contextlib import closing
from typing import Protocol, runtime_checkable

from ..formats.source import Arrays, CannotRun, Reference, Rejected
from .comparison import compare, worst
from .verdict import TOLERANCES

_IN_F32 = "The model computes in bfloat16. It was converted to f32, and compared in f32."


@runtime_checkable
class Widening(Protocol):
    def in_bfloat16(self) -> Reference | None: ...


def against_bfloat16(
    reference: Reference, run: Callable[[Reference], list[Arrays]], expected: list[Arrays]
) -> tuple[list[str], list[str]]:
    """Notes and warnings. `run` gave `expected` for `reference`."""
    try:
        narrow = reference.in_bfloat16() if isinstance(reference, Widening) else None
        if narrow is None:
            return [], []
        with closing(narrow):
            error = worst(compare(expected, run(narrow)))
    except (CannotRun, Rejected) as failure:
        return [], [f"{_IN_F32} In bfloat16 it does not run here ({str(failure).rstrip('.')})."]
    text = f"{_IN_F32} Its own results in bfloat16 differ by {error:.1e}"
    if error <= TOLERANCES["bf16"]:
        return [f"{text}."], []
    return [], [f"{text}, beyond that precision's bound of {TOLERANCES['bf16']:.0e}."]
