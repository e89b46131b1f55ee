"""Terms: immutable descriptions of tensor values, and the integers that their shapes are made of.

`pool` makes equal terms one object, so `is` compares what two tensors compute. `operations` lists what they do.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .functions import Fn

Array = NDArray[Any]

NUMPY_TYPES: dict[str, np.dtype[Any]] = {
    "boolean": np.dtype(bool),
    **{f"{kind}{8 * size}": np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)},
    **{f"f{8 * size}": np.dtype(f"f{size}") for size in (2, 4, 8)},
}
INDEX_TYPES = frozenset({"i32", "i64"})
FLOAT_TYPES = frozenset({"f16", "f32", "f64"})


class Symbol(NamedTuple):
    """One dimension of a term or, with no axis, the value of a scalar term."""

    term: "Term"
    axis: int | None = None
    static: int | None = None  # its value under today's input shapes, which `Model.reshape` may change


@dataclass(frozen=True, slots=True)
class Integer:
    """Known as a linear expression: a dimension, a loop counter, a bound."""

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
        return self.offset >= 0 and all(
            (axis is not None or term.op.never_negative) and factor > 0 for (term, axis, _), factor in self.factors
        )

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
Dimensions = Sequence[Integer | int | None]  # an int or None asks for a new symbol with that static value


@dataclass(frozen=True)
class Operation:
    """Its fields are its attributes."""

    arities: ClassVar[tuple[int, ...] | None] = None  # the numbers of operands that it may have; None is any
    folds: ClassVar[bool] = True  # whether it is constant if its operands are
    never_negative: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return type(self).__name__.lower()

    @property
    def native(self) -> str | None:
        """OpenVINO's name for it, if it is one of OpenVINO's own."""
        return None

    @property
    def fn(self) -> Fn | None:
        """What it does to each element, if it works on them one by one."""
        return None


class Term:
    __slots__ = (
        *("args", "array", "dtype", "fn", "is_constant", "native", "op", "ranked", "reads", "serial", "shape"),
        *("symbols", "varying"),
    )
    _serials = itertools.count()

    def __init__(self, op: Operation, args: Sequence["Term"], dtype: str, shape: Dimensions | None) -> None:
        if op.arities is not None and len(args) not in op.arities:
            raise TypeError(f"{op} cannot take {len(args)} operands")
        self.op, self.args, self.dtype = op, tuple(args), dtype
        self.fn, self.native = op.fn, op.native
        self.serial = next(self._serials)  # greater than that of anything it depends on
        self.ranked = shape is not None
        self.shape = tuple(
            size if isinstance(size, Integer) else Integer.of(Symbol(self, axis, size))
            for axis, size in enumerate(shape or ())
        )
        self.symbols = symbols = tuple(_symbols_in(op))
        self.array: Array | None = None  # the value of a constant term, once evaluated
        self.is_constant: bool = op.folds and bool(args) and not symbols and all(arg.is_constant for arg in args)
        # Whether the value or the shape may change between iterations, and the variables whose values it needs.
        self.varying: bool = any(arg.varying for arg in args) or any(symbol.term.varying for symbol in symbols)
        self.reads: frozenset[Term] = frozenset().union(*(operand.reads for operand in self.operands()))

    def __repr__(self) -> str:
        return f"{self.op.name}#{self.serial}:{self.type}"

    @property
    def type(self) -> str:
        sizes = ["?" if size is None else str(size) for size in self.static_shape] if self.ranked else ["..."]
        return f"{self.dtype}[{','.join(sizes)}]"

    @property
    def rank(self) -> int | None:
        return len(self.shape) if self.ranked else None

    @property
    def static_shape(self) -> tuple[int | None, ...]:
        return tuple(size.static for size in self.shape)

    def operands(self) -> list["Term"]:
        """The terms whose values it needs."""
        return [*self.args, *(symbol.term for symbol in self.symbols if symbol.axis is None)]

    def ingredients(self) -> list["Term"]:
        """The terms whose values or shapes it needs."""
        return [*self.args, *(symbol.term for symbol in self.symbols)]


def _symbols_in(op: Operation) -> Iterator[Symbol]:
    for attribute in vars(op).values():
        for item in attribute if isinstance(attribute, tuple) else (attribute,):
            if isinstance(item, Integer):
                yield from (symbol for symbol, _ in item.factors)
