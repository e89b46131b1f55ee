"""A model that rounds as it computes is converted to f32, and held against its framework in f32, where a small fault
still shows. That reference is the plugin's, so the model as it was written must agree too, within its own bound.
"""

from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple, Protocol, runtime_checkable

from ..formats.source import Arrays, CannotRun, Reference, Rejected
from .comparison import compare, worst
from .verdict import TOLERANCES, Verdict

_NAMES = {"bf16": "bfloat16"}


@runtime_checkable
class Widening(Protocol):
    @property
    def own_precision(self) -> str | None:
        """The model's, where this reference computes in f32 in its place."""

    def as_written(self) -> Reference: ...


class AsWritten(NamedTuple):
    verdict: Verdict = "match"
    notes: tuple[str, ...] = ()


def against_own_precision(
    reference: Reference, run: Callable[[Reference], list[Arrays]], expected: list[Arrays], tolerance: float | None
) -> AsWritten:
    """`run` gave `expected` for `reference`."""
    if not isinstance(reference, Widening) or (precision := reference.own_precision) is None:
        return AsWritten()
    name, bound = _NAMES.get(precision, precision), max(TOLERANCES[precision], tolerance or 0)
    text = f"The model computes in {name}. It was converted to f32, and compared in f32."
    try:
        with closing(reference.as_written()) as narrow:
            error = worst(compare(expected, run(narrow)))
    except (CannotRun, Rejected) as failure:
        return AsWritten("unverified", (f"{text} In {name} it does not run here ({str(failure).rstrip('.')}).",))
    text += f" Its own results in {name} differ by {error:.1e}"
    if error <= bound:
        return AsWritten("match", (f"{text}.",))
    return AsWritten("mismatch", (f"{text}, beyond that precision's bound of {bound:.0e}.",))
