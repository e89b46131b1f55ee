"""Makes terms, so that equal ones are one object."""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from .operations import Constant, Variable
from .term import NUMPY_TYPES, Dimensions, Integer, Operation, Term

_TYPE_NAMES = {dtype: name for name, dtype in NUMPY_TYPES.items()}


_FINGERPRINT_SIZE = 32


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


def make(op: Operation, args: Sequence[Term], dtype: str, shape: Dimensions | None) -> Term:
    pool, key = _pool.get(), (op, tuple(args), dtype)
    if key not in pool:
        pool[key] = Term(op, args, dtype, shape)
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
    term = Term(Constant(), (), _TYPE_NAMES[array.dtype], [Integer(size) for size in array.shape])
    term.array, term.is_constant = array, True
    pool[fingerprint, collisions] = term
    return term


def variable(dtype: str, shape: Dimensions | None) -> Term:
    term = Term(Variable(), (), dtype, shape)
    term.varying, term.reads = True, frozenset({term})
    return term


def with_args(term: Term, args: Sequence[Term]) -> Term:
    """The same operation on other operands of the same shapes."""
    return make(term.op, args, term.dtype, term.shape if term.ranked else None)
