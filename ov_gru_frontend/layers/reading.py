"""What a reader is given to read one term with. It raises Refusal for what the kernel should not take."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from ..errors import Refusal
from ..terms.evaluate import elements, static_elements, uniform, value
from ..terms.functions import Fn
from ..terms.operations import Concat, Native
from ..terms.term import FLOAT_TYPES, INDEX_TYPES, NUMPY_TYPES, Array, Integer, Term
from .sizes import ONE, ZERO, Size, as_size, combined, product
from .tensors import Conditions, Constant, Tensor

MOST_EXACT = 2**24  # of the integers that a float holds, and of a layer's width
_Made = TypeVar("_Made")


class Reading:
    def __init__(self, tensors: Mapping[Term, Tensor | None], shared: dict[Hashable, Any], real: str) -> None:
        """`real` is the one type of floats that the layers compute in."""
        self._tensors, self._shared, self.real = tensors, shared, real
        self.conditions: Conditions = frozenset()

    def takes(self, term: Term) -> bool:
        return term.dtype == self.real or term.dtype in NUMPY_TYPES.keys() - FLOAT_TYPES

    def tensor(self, term: Term) -> Tensor:
        tensor = self.once(term, lambda: self._constant(term)) if term.is_constant else self.variable(term)
        if tensor is None:
            raise Refusal("an operand is not at hand")
        self.conditions |= tensor.conditions
        return tensor

    def variable(self, term: Term) -> Tensor | None:
        return self._tensors[term]

    def axis(self, term: Term, axis: int) -> Size:
        return self.tensor(term).shape[axis]

    def exact(self, x: Tensor) -> Tensor:
        """The same integers, of which none is rounded."""
        if x.is_rounded:
            raise Refusal("floats cannot stand for these integers")
        return x

    def once(self, key: Hashable, make: Callable[[], _Made]) -> _Made:
        """So that all steps of an unrolled layer have one object for their weights."""
        if key not in self._shared:
            self._shared[key] = make()
        return cast(_Made, self._shared[key])

    def require(self, size: Size, wanted: Size | int) -> None:
        if size != (wanted := as_size(wanted)):
            self.conditions |= {(size, wanted)}

    def fixed(self, x: Tensor, axis: int, wanted: int) -> Tensor:
        """The tensor, where that axis has this size."""
        self.require(size := x.shape[axis], wanted)
        return x.given({size.axis: wanted}) if size.axis else x.along(axis, Size(wanted))

    def with_width(self, x: Tensor) -> Tensor:
        """With today's size on its last axis, unless that follows from an input's batch or length."""
        if not x.shape or not (width := x.shape[-1].static):
            return x
        is_width = all(axis + 1 == len(owner.shape) for owner, axis in (atom.place for atom in x.shape[-1].axes()))
        return self.fixed(x, -1, width) if is_width else x

    def frozen(self, x: Tensor) -> Tensor:
        """With today's sizes for its own, where it has those."""
        known = {atom: atom.static for size in x.shape for atom in size.axes() if atom.static is not None}
        for atom, static in known.items():
            self.require(Size(1, (atom,)), static)
        return x.given(known)

    def size(self, integer: Integer) -> Size:
        total = Size(integer.offset)
        for (term, axis, _), factor in integer.summands:
            total += (self._computed(term) if axis is None else self.axis(term, axis)) * factor
        return total

    def sizes(self, term: Term) -> list[Size]:
        if (values := elements(term)) is not None:
            return [self.size(item) for item in values]
        if term.op == Concat(0):
            return [size for part in term.args for size in self.sizes(part)]
        if term.dtype not in INDEX_TYPES or term.static_shape != (1,):
            raise Refusal("sizes depend on values")
        return [self._computed(term)]

    def aligned(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """Broadcast to one shape."""
        rank = max(x.rank for x in tensors)
        shapes = [(*[ONE] * (rank - x.rank), *x.shape) for x in tensors]
        shape = [_common(sizes) for sizes in zip(*shapes, strict=True)]
        return [self.broadcast(x, shape) for x in tensors]

    def broadcast(self, x: Tensor, shape: Sequence[Size]) -> Tensor:
        if x.rank > len(shape):
            raise Refusal("a broadcast drops axes")
        x = x.transposed([*[None] * (len(shape) - x.rank), *range(x.rank)])
        for axis, wanted in enumerate(shape):
            size, step = x.shape[axis], ONE
            if size == wanted:
                continue
            if size == ONE or (size.static == 1 and wanted.static not in (None, 1)):
                self.require(size, ONE)
                step = ZERO
            elif (
                size.fixed is not None or wanted == ONE or (size.static not in (None, 1) and wanted.static is not None)
            ):
                x = self.fixed(x, axis, wanted.fixed) if wanted.fixed is not None else x
                self.require(size, wanted)
            else:  # only a call shows whether it is 1
                self.require(combined("common", size, wanted), wanted)
                step = combined("min", size - 1, 1)
            x = x.along(axis, wanted, step)
        return x

    def _computed(self, term: Term) -> Size:
        if term.native == "ReduceProd" and term.args[0].rank == 1 and numbers(term.args[1]):
            return product(self.sizes(term.args[0]))
        if term.fn not in (Fn.MULTIPLY, Fn.MINIMUM, Fn.MAXIMUM):
            raise Refusal("a size depends on values")
        a, b = (self.sizes(arg)[0] for arg in term.args)
        return a * b if term.fn is Fn.MULTIPLY else combined("min" if term.fn is Fn.MINIMUM else "max", a, b)

    def _constant(self, term: Term) -> Tensor | None:
        if not self.takes(term) or not term.ranked or None in term.static_shape:
            return None
        shape, is_whole = [Size(size or 0) for size in term.static_shape], term.dtype not in FLOAT_TYPES
        array = np.asarray(value(term) if (number := uniform(term)) is None else number)
        if array.size > MOST_EXACT:
            return None
        is_rounded = is_whole and bool((np.abs(array.astype(np.float64)) >= MOST_EXACT).any())
        tensor = filled(array, shape) if array.size <= 1 else of_array(array, is_exact=is_whole)
        return tensor._replace(is_rounded=is_rounded)


def _common(sizes: Sequence[Size]) -> Size:
    long = [size for size in sizes if size.static != 1] or [size for size in sizes if size != ONE] or [ONE]
    if fixed := [size for size in long if size.fixed is not None]:
        return fixed[0]
    return combined("common", *sizes) if any(size.static in (None, 1) for size in long) else long[0]


def of_array(array: Array, *, is_exact: bool = False) -> Tensor:
    return Tensor.of(Constant(array.astype(np.float32).ravel(), is_exact), [Size(size) for size in array.shape])


def filled(number: Array | float, shape: Sequence[Size]) -> Tensor:
    array = np.resize(np.asarray(number, np.float32), 1)
    with np.errstate(over="ignore"):
        is_exact = bool(array.astype(np.float16) != array)
    return Tensor(Constant(array, is_exact), tuple(shape), (ZERO,) * len(shape))


def attribute(term: Term, name: str) -> Any:
    assert isinstance(term.op, Native)
    return term.op.attribute(name)


def numbers(term: Term) -> list[int]:
    """Those of a short constant, such as a list of axes."""
    if not term.is_constant or (values := static_elements(term)) is None:
        raise Refusal("a setting is not constant")
    return values


def axes_in(axes: Sequence[int], x: Tensor) -> list[int]:
    if any(not -x.rank <= axis < x.rank for axis in axes):
        raise Refusal("an axis does not exist")
    return sorted({axis % x.rank for axis in axes})
