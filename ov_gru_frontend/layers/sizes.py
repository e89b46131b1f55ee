"""Sizes, strides and offsets, as arithmetic on the axes of a node's inputs.

Each is a product, so that the sizes of a reshape divide. Any other arithmetic is one factor of it, an *atom*.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

_OPERATORS: dict[str, Callable[[list[int]], int]] = {
    "plus": sum,
    "over": lambda pair: pair[0] // pair[1],
    "min": min,
    "max": max,
    "common": lambda sizes: next((size for size in sizes if size != 1), 1),  # what they broadcast to
}


_serials = itertools.count()


@dataclass(frozen=True, eq=False, repr=False)
class Atom:
    """Equal ones are one object, and each knows what would take a walk: a deep model's sizes share their operands."""

    operator: str  # one of the above, or "axis"
    operands: tuple["Size", ...]
    static: int | None  # under today's input shapes, which `Model.reshape` may change
    typical: int  # with every axis above 1, so that it orders strides
    place: tuple[Any, int] = (None, 0)  # the input and the axis
    never_negative: bool = True
    inner_axes: tuple["Atom", ...] = ()
    derived: dict[tuple[str, tuple["Size", ...]], "Atom"] = field(default_factory=dict)  # whose first axis it is
    serial: int = field(default_factory=_serials.__next__)

    def __lt__(self, other: "Atom") -> bool:
        return self.serial < other.serial


@dataclass(frozen=True, order=True)
class Size:
    factor: int
    atoms: tuple[Atom, ...] = ()

    @classmethod
    def of_axis(cls, owner: Any, axis: int, static: int | None) -> "Size":
        return cls(1, (Atom("axis", (), static, 1000 if static is None else max(static, 2), (owner, axis)),))

    def __mul__(self, other: "Size | int") -> "Size":
        other = as_size(other)
        factor = self.factor * other.factor
        return Size(factor, tuple(sorted(self.atoms + other.atoms)) if factor else ())

    def __add__(self, other: "Size | int") -> "Size":
        return combined("plus", self, other)

    def __sub__(self, other: "Size | int") -> "Size":
        return self + as_size(other) * -1

    def __floordiv__(self, divisor: int) -> "Size":
        return self.exactly_over(Size(divisor)) or combined("over", self, divisor)

    def exactly_over(self, divisor: "Size") -> "Size | None":
        atoms = Counter(self.atoms)
        atoms.subtract(divisor.atoms)
        if not divisor.factor or self.factor % divisor.factor or (self.factor and -atoms):
            return None
        return Size(self.factor // divisor.factor, tuple(sorted(atoms.elements())))

    @property
    def fixed(self) -> int | None:
        """The value, if it is the same for all input shapes."""
        return None if self.atoms else self.factor

    @property
    def static(self) -> int | None:
        values = [atom.static for atom in self.atoms]
        return None if None in values else self.factor * math.prod(value or 0 for value in values)

    @property
    def typical(self) -> int:
        return self.factor * math.prod(atom.typical for atom in self.atoms)

    @property
    def never_negative(self) -> bool:
        return self.factor >= 0 and all(atom.never_negative for atom in self.atoms)

    @property
    def axis(self) -> Atom | None:
        """The axis of an input that it is, if it is nothing more."""
        return self.atoms[0] if self.factor == len(self.atoms) == 1 and not self.atoms[0].operands else None

    def axes(self) -> Iterator[Atom]:
        return (axis for atom in self.atoms for axis in atom.inner_axes or [atom])

    def given(self, known: Mapping[Atom, "Size | int"]) -> "Size":
        """With other sizes for some axes."""

        def of_size(size: Size) -> Size:
            if known.keys().isdisjoint(size.axes()):
                return size
            return product([Size(size.factor), *map(of_atom, size.atoms)])

        def of_atom(atom: Atom) -> Size:
            if not atom.operands:
                return as_size(known[atom]) if atom in known else Size(1, (atom,))
            if atom not in done:
                done[atom] = combined(atom.operator, *map(of_size, atom.operands))
            return done[atom]

        done: dict[Atom, Size] = {}
        return of_size(self)


ZERO, ONE = Size(0), Size(1)


def as_size(size: Size | int) -> Size:
    return size if isinstance(size, Size) else Size(size)


def product(sizes: Iterable[Size]) -> Size:
    total = ONE
    for size in sizes:
        total *= size
    return total


def combined(operator: str, *operands: Size | int) -> Size:
    sizes = [as_size(operand) for operand in operands]
    if operator != "over":
        sizes = _gathered(operator, [part for size in sizes for part in _parts(operator, size)])
    apply = _OPERATORS[operator]
    if len(sizes) == 1 or not any(size.atoms for size in sizes):
        return sizes[0] if len(sizes) == 1 else Size(apply([size.factor for size in sizes]))
    statics = [size.static for size in sizes]
    atom = Atom(
        operator,
        tuple(sizes),
        None if None in statics else apply([size or 0 for size in statics]),
        max(apply([size.typical for size in sizes]), 1),
        never_negative=(any if operator == "max" else all)(size.never_negative for size in sizes),
        inner_axes=tuple(dict.fromkeys(axis for size in sizes for axis in size.axes())),
    )
    return Size(1, (atom.inner_axes[0].derived.setdefault((operator, atom.operands), atom),))


def _parts(operator: str, size: Size) -> list[Size]:
    if len(size.atoms) == 1 and size.atoms[0].operator == operator and (operator == "plus" or size.factor == 1):
        return [operand * size.factor for operand in size.atoms[0].operands]
    return [size]


def _gathered(operator: str, sizes: list[Size]) -> list[Size]:
    """Without the operands that change nothing."""
    if operator == "plus":
        factors: Counter[tuple[Atom, ...]] = Counter()
        for size in sizes:
            factors[size.atoms] += size.factor
        return [Size(factors[atoms], atoms) for atoms in sorted(factors, reverse=True) if factors[atoms]] or [ZERO]
    kept = sorted(set(sizes))
    if operator == "common":
        return [size for size in kept if size != ONE] or [ONE]
    sign = 1 if operator == "max" else -1
    for size in list(kept):
        if any(other != size and ((other - size) * sign).never_negative for other in kept):
            kept.remove(size)
    return kept
