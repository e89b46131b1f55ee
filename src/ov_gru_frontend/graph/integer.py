"""Integers that are known as linear expressions: dimensions, loop counters and bounds."""

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from .term import Term


class Symbol(NamedTuple):
    """One dimension of a term or, with no axis, the value of a scalar term."""

    term: "Term"
    axis: int | None = None
    static: int | None = None  # its value under today's input shapes, which `Model.reshape` may change


@dataclass(frozen=True, slots=True)
class Integer:
    offset: int = 0
    factors: frozenset[tuple[Symbol, int]] = frozenset()

    @classmethod
    def of(cls, symbol: Symbol) -> "Integer":
        return cls(0, frozenset({(symbol, 1)}))

    def __add__(self, other: "Integer | int") -> "Integer":
        if isinstance(other, int):
            return Integer(self.offset + other, self.factors)
        factors = Counter(dict(self.factors))
        factors.update(dict(other.factors))
        return Integer(self.offset + other.offset, frozenset(item for item in factors.items() if item[1]))

    def __mul__(self, scale: int) -> "Integer":
        factors = frozenset((symbol, factor * scale) for symbol, factor in self.factors if scale)
        return Integer(self.offset * scale, factors)

    def __neg__(self) -> "Integer":
        return self * -1

    def __sub__(self, other: "Integer | int") -> "Integer":
        return self + -other

    @property
    def constant(self) -> int | None:
        """The value, if it is the same for all inputs and input shapes."""
        return None if self.factors else self.offset

    @property
    def static(self) -> int | None:
        """The value, if today's input shapes fix it."""
        total = self.offset
        for symbol, factor in self.factors:
            if symbol.static is None:
                return None
            total += symbol.static * factor
        return total

    @property
    def summands(self) -> list[tuple[Symbol, int]]:
        """The factors in a repeatable order."""
        return sorted(self.factors, key=lambda item: (item[0].term.serial, item[0].axis or 0))

    @property
    def scalar(self) -> "Term | None":
        """The term whose value this is, if it is nothing more."""
        if self.offset or len(self.factors) != 1:
            return None
        ((symbol, factor),) = self.factors
        return symbol.term if factor == 1 and symbol.axis is None else None

    @property
    def varying(self) -> bool:
        return any(symbol.term.varying for symbol, _ in self.factors)

    @property
    def never_negative(self) -> bool:
        return self.offset >= 0 and all(symbol.axis is not None and factor > 0 for symbol, factor in self.factors)

    def equals(self, other: "Integer") -> bool:
        """Whether the two are provably equal under today's input shapes."""
        return self == other or (self - other).static == 0

    def split(self, variable: "Term") -> tuple[int, "Integer"]:
        """(slope, rest) such that self = slope · variable + rest."""
        symbol = Symbol(variable)
        slope = dict(self.factors).get(symbol, 0)
        return slope, self - Integer.of(symbol) * slope


ZERO = Integer(0)
ONE = Integer(1)
