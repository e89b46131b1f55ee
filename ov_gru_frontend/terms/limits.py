"""How deep the searches through terms go. They keep the work linear in the model, and one that is reached says so."""

import enum
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Limit(enum.Enum):
    """What is searched for, and through how many operations."""

    # Past these, a recurrence that could be fused may be refused.
    STEP = "the cell's equations", 48
    MASK = "a mask", 5
    MASK_SOURCE = "the booleans behind a mask", 16
    PACKED_STATES = "the states in one tensor", 3
    # Past these, only more nodes are left.
    WRAPPER = "the wrappers around a masked cell", 6
    PROJECTION = "an input projection", 12
    REVERSAL = "a reversal that cancels", 12
    STACK = "the sequence behind unrolled inputs", 6
    UNROLLED_SUM = "the summands of an unrolled step", 3
    UNROLLED_GATE = "the state of an unrolled step", 16

    def __init__(self, goal: str, depth: int) -> None:
        self.goal, self.depth = goal, depth

    def __str__(self) -> str:
        return f"the search for {self.goal} stopped at its limit of {self.depth} operations"

    @property
    def may_refuse(self) -> bool:
        return self in (Limit.MASK, Limit.MASK_SOURCE, Limit.PACKED_STATES)  # STEP is a refusal of its own

    def stops(self, depth: int) -> bool:
        """To be asked only where the search would otherwise go on."""
        if depth > self.depth:
            for reached in _watching.get():
                reached[self] = None
        return depth > self.depth


_watching: ContextVar[tuple[dict[Limit, None], ...]] = ContextVar("watching", default=())


@contextmanager
def watching_limits() -> Iterator[dict[Limit, None]]:
    """Collects, in order, the limits that are reached within the block."""
    reached: dict[Limit, None] = {}
    token = _watching.set((*_watching.get(), reached))
    try:
        yield reached
    finally:
        _watching.reset(token)
