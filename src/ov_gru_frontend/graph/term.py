"""Terms: immutable, shared descriptions of tensor values.

Equal terms are one object, so `is` compares what two tensors compute. An operation with a capitalised name is
OpenVINO's own. The lower-case ones are the normal forms of `views` and `arithmetic`, and these leaves:

    constant   an array
    integers   a scalar or short vector of `Integer`s, such as a shape
    variable   what changes between a loop's iterations
    opaque     an output that cannot be recomputed: an input, a random number, a loop, a type that numpy lacks
"""

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from .integer import Integer, Symbol

Array = NDArray[Any]
Dimensions = Sequence[Integer | int | None]  # an int or None asks for a new symbol with that static value
Item = TypeVar("Item", bound=Hashable)

NUMPY_TYPES: dict[str, np.dtype[Any]] = {
    "boolean": np.dtype(bool),
    **{f"{kind}{8 * size}": np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8)},
    **{f"f{8 * size}": np.dtype(f"f{size}") for size in (2, 4, 8)},
}
INDEX_TYPES = frozenset({"i32", "i64"})
FLOAT_TYPES = frozenset({"f16", "f32", "f64"})
_TYPE_NAMES = {dtype: name for name, dtype in NUMPY_TYPES.items()}
_FINGERPRINT_SIZE = 32


class Term:
    __slots__ = (
        "args",
        "array",
        "attrs",
        "dtype",
        "is_constant",
        "op",
        "ranked",
        "reads",
        "serial",
        "shape",
        "varying",
    )
    _serials = itertools.count()

    def __init__(
        self, op: str, args: Sequence["Term"], dtype: str, shape: Dimensions | None, attrs: Mapping[str, Any]
    ) -> None:
        self.op, self.args, self.dtype, self.attrs = op, tuple(args), dtype, attrs
        self.serial = next(self._serials)  # greater than that of anything it depends on
        self.ranked = shape is not None
        self.shape = tuple(
            size if isinstance(size, Integer) else Integer.of(Symbol(self, axis, size))
            for axis, size in enumerate(shape or ())
        )
        symbols = list(self.symbols())
        self.array: Array | None = None  # the value of a constant term, once evaluated
        self.is_constant: bool = bool(args) and not symbols and all(arg.is_constant for arg in args)
        # Whether the value or the shape may change between iterations, and the variables whose values it needs.
        self.varying: bool = any(arg.varying for arg in args) or any(symbol.term.varying for symbol in symbols)
        self.reads: frozenset[Term] = frozenset().union(*(operand.reads for operand in self.operands()))

    def __repr__(self) -> str:
        return f"{self.op}#{self.serial}:{self.dtype}{list(self.static_shape) if self.ranked else ''}"

    @property
    def rank(self) -> int | None:
        return len(self.shape) if self.ranked else None

    @property
    def static_shape(self) -> tuple[int | None, ...]:
        return tuple(size.static for size in self.shape)

    def symbols(self) -> Iterator[Symbol]:
        """Those in its attributes."""
        for attribute in self.attrs.values():
            for item in attribute if isinstance(attribute, tuple) else (attribute,):
                if isinstance(item, Integer):
                    yield from (symbol for symbol, _ in item.factors)

    def operands(self) -> list["Term"]:
        """The terms whose values it needs."""
        return [*self.args, *(symbol.term for symbol in self.symbols() if symbol.axis is None)]

    def ingredients(self) -> list["Term"]:
        """The terms whose values or shapes it needs."""
        return [*self.args, *(symbol.term for symbol in self.symbols())]

    def with_args(self, args: Sequence["Term"]) -> "Term":
        """The same operation on other operands of the same shapes."""
        return make(self.op, args, self.dtype, self.shape if self.ranked else None, **self.attrs)


_pool: ContextVar[dict[Hashable, Term]] = ContextVar("pool")


@contextmanager
def term_pool() -> Iterator[None]:
    """Terms are made, and shared, within one such block."""
    pool: dict[Hashable, Term] = {}
    token = _pool.set(pool)
    try:
        yield
    finally:
        _pool.reset(token)
        for term in pool.values():
            term.array = None  # terms form cycles with their symbols, and weights should not wait for the collector


def make(op: str, args: Sequence[Term], dtype: str, shape: Dimensions | None, /, **attrs: Any) -> Term:
    pool, key = _pool.get(), (op, tuple(args), dtype, frozenset(attrs.items()))
    if key not in pool:
        pool[key] = Term(op, args, dtype, shape, attrs)
    return pool[key]


def constant(values: Any, dtype: str | None = None) -> Term:
    array = np.asarray(values, NUMPY_TYPES[dtype] if dtype else None)
    fingerprint = (array.dtype, array.shape, array.flat[:: array.size // _FINGERPRINT_SIZE + 1].tobytes())
    pool = _pool.get()
    for collisions in itertools.count():
        term = pool.get((fingerprint, collisions))
        if term is None:
            break
        if array.size < _FINGERPRINT_SIZE or np.array_equal(array, np.asarray(term.array)):
            return term
    term = Term("constant", (), _TYPE_NAMES[array.dtype], [Integer(size) for size in array.shape], {})
    term.array, term.is_constant = array, True
    pool[fingerprint, collisions] = term
    return term


def variable(dtype: str, shape: Dimensions | None) -> Term:
    term = Term("variable", (), dtype, shape, {})
    term.varying, term.reads = True, frozenset({term})
    return term


def post_order(root: Item, children: Callable[[Item], Iterable[Item]]) -> Iterator[Item]:
    """All that `root` reaches, each once and after its children. Graphs are too deep for recursion."""
    seen, stack = {root}, [(root, iter(children(root)))]
    while stack:
        item, remaining = stack[-1]
        for child in remaining:
            if child not in seen:
                seen.add(child)
                stack.append((child, iter(children(child))))
                break
        else:
            stack.pop()
            yield item


def reachable(roots: Iterable[Item], children: Callable[[Item], Iterable[Item]]) -> set[Item]:
    seen = set(roots)
    pending = list(seen)
    while pending:
        fresh = set(children(pending.pop())) - seen
        seen |= fresh
        pending += fresh
    return seen
