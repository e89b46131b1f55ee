"""What a term is to the kernel: a strided view of an input, of a constant or of a layer's result.

A transpose, a slice or a broadcast only changes the view, and so does a reshape where the strides allow it.
"""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import openvino as ov

from ..algebra.affine import Floats
from ..graph.walk import post_order_of_all
from .sizes import ONE, ZERO, Atom, Size, product

Shape = tuple[Size, ...]
Conditions = frozenset[tuple[Size, Size]]  # the node refuses sizes for which a pair is not equal
WIDE_TYPES = frozenset({"i32", "i64", "u32", "u64"})  # whose integers a float may round
Run = list[int]  # axes that count as one, as each goes on where the next ends


class Weights(Protocol):
    """Layers that are given the same object share its memory."""

    def tensors(self) -> Mapping[str, Floats]:
        """By name. Those with two axes take the weight format."""


@dataclass(frozen=True, eq=False)
class Layer:
    """docs/operations.md specifies each kind's settings and tensors."""

    kind: str
    sources: tuple["Tensor", ...]
    shape: Shape  # of its first result
    settings: Mapping[str, object] = field(default_factory=dict)
    operands: Mapping[str, "Tensor"] = field(default_factory=dict)  # besides the sources
    weights: Weights | None = None
    recurrence: str | None = None  # its name, if it is one
    is_trained: bool = False  # so its result is approximate at any precision
    decides: bool = False  # it compares or rounds floats
    body: "Body | None" = None  # of a scan

    def reads(self) -> list["Tensor"]:
        return [*self.sources, *self.operands.values()]

    def sizes(self) -> Iterator[Size]:
        settings = (own for each in self.settings.values() for own in (each if isinstance(each, tuple) else [each]))
        yield from (*self.shape, *(own for own in settings if isinstance(own, Size)))
        yield from (size for own in self.reads() for size in own.sizes())

    def result(self) -> "Result":
        return Result(self, "y", self.shape)


class Result(NamedTuple):
    layer: Layer
    name: str
    shape: Shape


class Outside:
    """A value that other nodes compute."""

    def __init__(self, value: ov.Output, sizes: Sequence[int | None]) -> None:
        self.value = value
        self.shape: Shape = tuple(Size.of_axis(self, axis, size) for axis, size in enumerate(sizes))


class Given:
    """An input of a scan's body."""

    shape: Shape = ()


@dataclass(frozen=True, eq=False)
class Constant:
    array: Floats  # flat
    is_exact: bool = False  # it stands for integers

    @property
    def shape(self) -> Shape:
        return (Size(len(self.array)),)

    def tensors(self) -> Mapping[str, Floats]:
        return {"C": self.array}


Base = Result | Outside | Given | Constant


class Tensor(NamedTuple):
    """Its elements are floats, whatever the term's type is."""

    base: Base
    shape: Shape
    strides: Shape
    offset: Size = ZERO
    conditions: Conditions = frozenset()  # under which it is the term
    is_shared: bool = False  # other terms read its base too
    is_rounded: bool = False  # it stands for integers that may lie beyond 2²⁴

    @classmethod
    def of(cls, base: Base, shape: Sequence[Size] | None = None, order: Sequence[int] | None = None) -> "Tensor":
        """All of the base. `order` lists the axes from the outermost in memory, and may leave out those of size 1."""
        shape = tuple(base.shape if shape is None else shape)
        strides, behind = [ZERO] * len(shape), ONE
        for axis in reversed(range(len(shape)) if order is None else order):
            strides[axis], behind = behind, behind * shape[axis]
        return cls(base, shape, tuple(strides))

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def layer(self) -> Layer | None:
        return self.base.layer if isinstance(self.base, Result) else None

    def sizes(self) -> Iterator[Size]:
        yield from (*self.shape, *self.strides, self.offset)
        yield from (size for pair in self.conditions for size in pair)

    def given(self, known: Mapping[Atom, int]) -> "Tensor":
        shape, strides = (tuple(size.given(known) for size in sizes) for sizes in (self.shape, self.strides))
        return self._replace(shape=shape, strides=strides, offset=self.offset.given(known))

    def over(self, runs: Iterable[Run]) -> "Tensor":
        """With one axis for each run. An empty one is a new axis. An axis that none has stays at its first place."""
        pairs = [(product(self.shape[axis] for axis in run), self.strides[run[-1]] if run else ZERO) for run in runs]
        return self._replace(shape=tuple(size for size, _ in pairs), strides=tuple(stride for _, stride in pairs))

    def transposed(self, layout: Iterable[int | None]) -> "Tensor":
        return self.over([] if axis is None else [axis] for axis in layout)

    def along(self, axis: int, size: Size, step: Size | int = 1, start: Size = ZERO) -> "Tensor":
        """So many of the axis's places, which the caller knows to exist."""
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = size, strides[axis] * step
        offset = self.offset + start * self.strides[axis]
        return self._replace(shape=tuple(shape), strides=tuple(strides), offset=offset)

    def order(self, axes: Iterable[int] | None = None) -> list[int]:
        """From the outermost in memory, without those of size 1. A repeated one counts as the outermost."""
        long = (axis for axis in (range(self.rank) if axes is None else axes) if self.shape[axis] != ONE)
        return sorted(long, key=lambda axis: -abs(self.strides[axis].typical or float("inf")))

    def has_unit_stride(self, run: Run) -> bool:
        return not run or self.strides[run[-1]] == ONE or self.shape[run[-1]] == ONE

    def is_in_order(self) -> bool:
        runs = runs_of([self], [axis for axis in range(self.rank) if self.shape[axis] != ONE])
        return len(runs) <= 1 and all(map(self.has_unit_stride, runs))

    def reshaped(self, shape: Sequence[Size]) -> "Tensor | None":
        """To as many elements. None where that would need a copy."""
        runs = self.over(runs_of([self], [axis for axis in range(self.rank) if self.shape[axis] != ONE]) or [[]])
        strides, run, taken = list[Size](), runs.rank - 1, ONE
        for size in reversed(shape):
            if run > 0 and taken == runs.shape[run]:
                run, taken = run - 1, ONE
            strides.insert(0, runs.strides[run] * taken)
            taken *= size
        return self._replace(shape=tuple(shape), strides=tuple(strides)) if run == 0 else None

    def seen_through(self, source: "Tensor", *, but_width: bool = False) -> "Tensor | None":
        """A source of this tensor's layer, viewed as this views all of the result. With `but_width` it keeps its own.

        None if this has only part of the result, or if that view would need a copy.
        """
        last = [self.rank - 1] if but_width else []
        order = [*self.order(range(self.rank - len(last))), *last]
        own = self.transposed(order)
        known = known_by(self.conditions)
        whole, own = Tensor.of(self.base).given(known), own.given(known)
        if own.offset != ZERO or not own.is_in_order() or product(own.shape) != product(whole.shape):
            return None
        if but_width and own.shape[-1] != whole.shape[-1]:
            return None
        source, own = source.given(known), self.transposed(order)
        viewed = source.reshaped([*own.shape[:-1], source.shape[-1]] if but_width else own.shape)
        return viewed and viewed.transposed(order.index(axis) if axis in order else None for axis in range(self.rank))


def known_by(conditions: Iterable[tuple[Size, Size]]) -> dict[Atom, int]:
    """The axes that can have only one size."""
    pairs = (pair for size, wanted in conditions for pair in ((size, wanted), (wanted, size)))
    return {size.axis: wanted.fixed for size, wanted in pairs if size.axis and wanted.fixed is not None}


def runs_of(tensors: Sequence[Tensor], axes: Sequence[int], most: int = 0) -> list[Run]:
    """Joins the axes wherever all tensors allow it, from the last, until `most` runs are left."""
    runs = [[axis] for axis in axes]
    for place in reversed(range(1, len(runs))):
        outer, inner = axes[place - 1], axes[place]
        if len(runs) > most and all(own.strides[outer] == own.strides[inner] * own.shape[inner] for own in tensors):
            runs[place - 1] += runs.pop(place)
    return runs


def table_axes(tensors: Sequence[Tensor], axes: Sequence[int], count: int) -> list[Run]:
    """As `count` runs if the tensors allow it, and never fewer. The kernel works on three axes at a time."""
    runs = runs_of(tensors, axes, count)
    return [*[[]] * (count - len(runs)), *runs]


def layers_giving(tensors: Iterable[Tensor | None], stops: Container[Layer] = ()) -> Iterator[Layer]:
    """Those that give the tensors, each after those that it reads."""

    def giving(tensors: Iterable[Tensor | None]) -> list[Layer]:
        return [own.layer for own in tensors if own and own.layer and own.layer not in stops]

    return post_order_of_all(giving(tensors), lambda layer: giving(layer.reads()))


class Body(NamedTuple):
    inputs: Sequence[Given]
    layers: Sequence[Layer]  # each after those that it reads
    outputs: Sequence[Tensor]


class Output(NamedTuple):
    tensor: Tensor
    is_whole: bool = False  # its port has integers


class Program(NamedTuple):
    layers: Sequence[Layer]  # each after those that it reads
    outputs: Sequence[Output]
    real_type: ov.Type
    elsewhere: Mapping[Base, ov.Output]  # the results of other programs
