"""Sizes, strides and offsets, as arithmetic on the axes of a node's inputs.

Each is a product, so that the sizes of a reshape divide. Any other arithmetic is one factor of it, an *atom*.
"""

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


@dataclass(frozen=True, order=True)
class Atom:
    spelling: str
    operator: str = field(compare=False)  # one of the above, or "axis"
    operands: tuple["Size", ...] = field(compare=False)
    static: int | None = field(compare=False)  # under today's input shapes, which `Model.reshape` may change
    typical: int = field(compare=False)  # with every axis above 1, so that it orders strides
    place: tuple[Any, int] = field(compare=False, default=(None, 0))  # the input and the axis


@dataclass(frozen=True, order=True)
class Size:
    factor: int
    atoms: tuple[Atom, ...] = ()

    @classmethod
    def of_axis(cls, owner: Any, serial: int, axis: int, static: int | None) -> "Size":
        typical = 1000 if static is None else max(static, 2)
        return cls(1, (Atom(f"{serial:012}.{axis}", "axis", (), static, typical, (owner, axis)),))

    def __str__(self) -> str:
        return "*".join([str(self.factor), *(atom.spelling for atom in self.atoms)])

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
        return self.factor >= 0 and all(
            (any if atom.operator == "max" else all)(operand.never_negative for operand in atom.operands)
            for atom in self.atoms
        )

    @property
    def axis(self) -> Atom | None:
        """The axis of an input that it is, if it is nothing more."""
        return self.atoms[0] if self.factor == len(self.atoms) == 1 and not self.atoms[0].operands else None

    def axes(self) -> Iterator[Atom]:
        for atom in self.atoms:
            yield from (axis for operand in atom.operands for axis in operand.axes()) if atom.operands else [atom]

    def given(self, known: Mapping[Atom, int]) -> "Size":
        """With numbers for some axes."""

        def of_atom(atom: Atom) -> Size:
            if atom.operands:
                return combined(atom.operator, *(operand.given(known) for operand in atom.operands))
            return Size(known[atom]) if atom in known else Size(1, (atom,))

        return product([Size(self.factor), *map(of_atom, self.atoms)]) if known and self.atoms else self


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
    static = None if None in statics else apply([size or 0 for size in statics])
    spelling, typical = f"{operator}({','.join(map(str, sizes))})", apply([size.typical for size in sizes])
    return Size(1, (Atom(spelling, operator, tuple(sizes), static, max(typical, 1)),))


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
