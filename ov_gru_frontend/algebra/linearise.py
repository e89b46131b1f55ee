"""Evaluates one step symbolically, into an affine form of one row of the batch.

The caller names the batch axis, and each operation passes it down to its operands. So sizes that happen to coincide
cannot pass for one another, and whatever mixes rows is refused.
"""

import math
from collections.abc import Container
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ..errors import Refusal
from ..graph.walk import post_order
from ..terms import views
from ..terms.arithmetic import gathered_axis
from ..terms.evaluate import apply, uniform, value
from ..terms.term import FLOAT_TYPES, Integer, Term
from .affine import Affine, Atom, Floats, Selection
from .atoms import Input, Product, Squashed, State
from .obstacles import unexpected
from .projection import projected_read

_DEEPEST = 48
_MOVES = frozenset({"axes", "slice", "pick", "reverse", "reshape", "Gather"})


class Row(NamedTuple):
    """One row of a tensor."""

    term: Term
    batch: int | None
    shape: tuple[int, ...]  # the tensor's, with 1 for the batch

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def positions(self) -> np.ndarray:
        return np.arange(self.size).reshape(self.shape)


def row_of(term: Term, batch: int | None, expected: dict[int, int] | None = None) -> Row:
    """`expected` gives sizes that the consumer enforces, for those that the tensor leaves open."""
    sizes = [size if size is not None else (expected or {}).get(axis) for axis, size in enumerate(term.static_shape)]
    shape = [1 if axis == batch else size for axis, size in enumerate(sizes)]
    if not term.ranked or not all(shape):
        raise Refusal("the width of a tensor in the cell is not known; give the model's inputs a shape")
    return Row(term, batch, tuple(size or 0 for size in shape))


class Linearisation:
    def __init__(self, state: Row, root: Term, inputs: Container[Term]) -> None:
        """`inputs` count as such even if they were computed from the state."""
        self.state = State(state.size)
        self.beside_state: set[Atom] = set()  # concatenated with it, and so of its batch size
        self.batches: dict[Integer, None] = {}  # of the constants and broadcasts, which a form does not keep
        self._state_row = state
        self._stateful = {state.term}
        for term in post_order(root, lambda parent: [arg for arg in parent.args if arg.serial >= state.term.serial]):
            if not self._stateful.isdisjoint(term.args) and term not in inputs:
                self._stateful.add(term)
        self._forms: dict[Row, Affine] = {}
        self._leaves: dict[tuple[Term, int | None], Affine] = {}
        self._sigmoids: list[Squashed] = []
        self._depth = 0

    def form(self, row: Row) -> Affine:
        if row not in self._forms:
            if row.batch is not None and (row.term.is_constant or row.term.op == "broadcast"):
                self.batches[row.term.shape[row.batch]] = None
            self._depth += 1
            try:
                self._forms[row] = self._of_state(row) if row.term in self._stateful else self._of_inputs(row)
            finally:
                self._depth -= 1
        return self._forms[row]

    def _of_state(self, row: Row) -> Affine:
        state = self._state_row
        if row.term is not state.term:
            return self._evaluate(row)
        if row.size != state.size or (row.batch != state.batch and row.term.static_shape != state.shape):
            raise Refusal("the cell mixes the rows of the batch")
        return Affine.of(self.state)

    def _of_inputs(self, row: Row) -> Affine:
        """Looks behind an input only to find the matrix that it was multiplied by."""
        if self._constant(row) is None:
            try:
                form = self._evaluate(row._replace(term=projected_read(row.term) or row.term))
            except Refusal:
                return self._leaf(row)
            if not all(isinstance(block, Selection) for block in form.blocks.values()):
                return form
        return self._leaf(row)

    def _leaf(self, row: Row) -> Affine:
        if row.term in self._stateful:
            return self.form(row)
        if (values := self._constant(row)) is not None:
            return Affine({}, values)
        key = row.term, row.batch
        if row.batch is not None and views.shared_permutation([row.term]) == (1, 0):  # one input, also on columns
            key = row.term.args[0], 1 - row.batch
        if key not in self._leaves:
            self._leaves[key] = Affine.of(Input(row.size, row.term, row.batch))
        return self._leaves[key]

    def _constant(self, row: Row) -> Floats | None:
        """Its value, if that is the same in every row."""
        if row.term in self._stateful:
            return None
        if (fill := uniform(row.term)) is not None:
            return np.full(row.size, fill, np.float32)
        if not row.term.is_constant:
            return None
        values = value(row.term).astype(np.float32)
        first = values if row.batch is None else values.take([0], row.batch)
        return first.ravel() if (values == first).all() else None

    def _evaluate(self, row: Row) -> Affine:
        term = row.term
        if self._depth > _DEEPEST:
            raise Refusal("the step is a far longer computation than a GRU's")
        if term.dtype not in FLOAT_TYPES or not all(arg.ranked for arg in term.args):
            raise unexpected(term)
        match term.op:
            case "Add":
                return self._operand(row, 0) + self._operand(row, 1)
            case "Subtract":
                return self._operand(row, 0) - self._operand(row, 1)
            case "Negative":
                return self._operand(row, 0) * -1
            case "broadcast":
                return self._operand(row, 0)
            case "dot":
                return self._dot(row)
            case "concat" if term.attrs["axis"] != row.batch:
                return self._concat(row)
            case "Multiply" | "Divide" if not (factor := self._operand(row, 1)).blocks:
                if term.op == "Multiply" or factor.bias.all():
                    return self._operand(row, 0) * (
                        factor.bias if term.op == "Multiply" else np.reciprocal(factor.bias)
                    )
            case "Multiply" if not (factor := self._operand(row, 0)).blocks:
                return self._operand(row, 1) * factor.bias
            case op if op in _MOVES:
                return self._moved(row)
        if term in self._stateful and (form := self._nonlinear(row)):
            return form
        raise unexpected(term)

    def _nonlinear(self, row: Row) -> Affine | None:
        term = row.term
        match term.op:
            case "Multiply":
                return Affine.of(Product(row.size, self._operand(row, 0), self._operand(row, 1)))
            case "Sigmoid":
                return self._sigmoid(self._operand(row, 0))
            case "Tanh":
                return Affine.of(Squashed(row.size, term.op, self._operand(row, 0)))
            case "Divide" if uniform(term.args[0]) == 1 and (exponent := _exponent_plus_one(term.args[1])):
                return self._sigmoid(self.form(row._replace(term=exponent)) * -1)
            case "Relu":
                return _clamped(self._operand(row, 0), 0, math.inf)
            case "Clamp":
                return _clamped(self._operand(row, 0), term.attrs["min"], term.attrs["max"])
            case "HSigmoid":
                return _clamped(self._operand(row, 0) * (1 / 6) + 0.5, 0, 1)
            case "HardSigmoid" if (slope := uniform(term.args[1])) and (shift := uniform(term.args[2])) is not None:
                return _clamped(self._operand(row, 0) * slope + shift, 0, 1)
            case "Minimum" | "Maximum":
                for index, other in enumerate(term.args[::-1]):
                    if other not in self._stateful and (limit := uniform(other)) is not None:
                        limits = (-math.inf, limit) if term.op == "Minimum" else (limit, math.inf)
                        return _clamped(self._operand(row, index), *limits)
        return None

    def _sigmoid(self, argument: Affine) -> Affine:
        """sigmoid(-u) is 1 - sigmoid(u), and must be seen to be."""
        first = argument.take(np.zeros(1, np.intp)) * -1
        for earlier in self._sigmoids:
            alike = earlier.width == len(argument) and earlier.argument.take(np.zeros(1, np.intp)).matches(first)
            if alike and earlier.argument.matches(argument * -1):
                return Affine.of(earlier) * -1 + 1
        self._sigmoids.append(Squashed(len(argument), "Sigmoid", argument))
        return Affine.of(self._sigmoids[-1])

    def _operand(self, row: Row, index: int) -> Affine:
        """An operand of an elementwise operation, broadcast."""
        arg = row.term.args[index]
        missing = len(row.shape) - len(arg.shape)
        batch = None if row.batch is None or row.batch < missing else row.batch - missing
        operand = row_of(arg, batch, dict(enumerate(row.shape[missing:])) if arg in self._stateful else None)
        return self.form(operand).take(np.broadcast_to(operand.positions(), row.shape).ravel())

    def _dot(self, row: Row) -> Affine:
        term = row.term
        side = max((0, 1), key=lambda index: (term.args[index] in self._stateful, not term.args[index].is_constant))
        data, weights = term.args[side], term.args[1 - side]
        if weights in self._stateful or not weights.is_constant:
            raise unexpected(term, weights)
        summed = dict(sorted(zip(term.attrs["axes"][side], term.attrs["axes"][1 - side], strict=True)))
        free = [axis for axis in range(len(data.shape)) if axis not in summed]
        place = None if row.batch is None else row.batch - side * (len(row.shape) - len(free))
        if place is not None and place not in range(len(free)):
            raise Refusal("the cell mixes the rows of the batch")
        array = value(weights).astype(np.float32, copy=False)
        sizes = {axis: array.shape[partner] for axis, partner in summed.items()}
        operand = row_of(data, None if place is None else free[place], sizes)
        if operand.size != math.prod(sizes.values()):
            raise Refusal("the state has more axes than a batch of vectors")
        matrix = np.moveaxis(array, list(summed.values()), range(-len(summed), 0)).reshape(-1, operand.size)
        return self._leaf(operand).transformed(matrix)

    def _concat(self, row: Row) -> Affine:
        axis, args = row.term.attrs["axis"], row.term.args
        sizes = [arg.static_shape[axis] for arg in args]
        expected = dict(enumerate(row.shape))
        expected[axis] -= sum(size or 0 for size in sizes)
        if sizes.count(None) == 2 and self._state_row.term in args and self._state_row.term.static_shape[axis] is None:
            expected[axis] -= self._state_row.size
        elif sizes.count(None) > 1:
            del expected[axis]
        state = self._state_row
        parts = [
            row_of(arg, row.batch, dict(enumerate(state.shape)) if arg is state.term else expected) for arg in args
        ]
        offsets = accumulate((part.size for part in parts), initial=0)
        order = np.concatenate([part.positions() + offset for part, offset in zip(parts, offsets, strict=False)], axis)
        evaluate = self._leaf if row.term in self._stateful else self.form
        joined = Affine.joined([evaluate(part) for part in parts])
        if self.state in joined.blocks:
            self.beside_state.update(joined.blocks)
        return joined.take(order.ravel())

    def _moved(self, row: Row) -> Affine:
        """Data movement is run on the positions of the elements."""
        term, (source, *others) = row.term, row.term.args
        if not all(other.is_constant for other in others) or (term.op == "reverse" and others):
            raise unexpected(term)
        operand = row_of(source, _batch_before(row), _sizes_before(row))
        if term.op == "reshape" and operand.size == row.size:
            return self.form(operand)
        if term.op == "reshape" or any(symbol.static is None for symbol in term.symbols()):
            raise unexpected(term)
        # Counted from 1, as a Gather that is out of range gives 0.
        order = apply(term, [operand.positions() + 1, *map(value, others)]).ravel() - 1
        if len(order) != row.size or order.min() < 0:
            raise unexpected(term)
        return self.form(operand).take(order)


def _batch_before(row: Row) -> int | None:
    term, batch = row.term, row.batch
    source = term.args[0]
    if batch is None:
        return None
    if term.op == "axes":
        return term.attrs["layout"][batch]  # type: ignore[no-any-return]
    if term.op == "reshape":
        if batch == 0 and source.shape:  # the sizes of a row are compared later
            return 0
        if term.shape[batch].static == 1 and None not in source.static_shape:
            return None
    elif (axis := gathered_axis(term) if term.op == "Gather" else term.attrs["axis"]) is not None:
        grown = len(term.shape) - len(source.shape)
        if not axis <= batch <= axis + grown:
            return batch if batch < axis else batch - grown
        if term.op == "slice" and term.attrs["step"] == 1 and term.shape[batch].equals(source.shape[batch]):
            return batch
    raise Refusal("the cell mixes the rows of the batch")


def _sizes_before(row: Row) -> dict[int, int]:
    layout = row.term.attrs.get("layout", ())
    dropped = dict.fromkeys(range(len(row.term.args[0].shape)), 1) if row.term.op == "axes" else {}
    return dropped | {axis: size for axis, size in zip(layout, row.shape, strict=False) if axis is not None}


def _exponent_plus_one(term: Term) -> Term | None:
    """u, of 1 + exp(u)."""
    for power, one in (term.args, term.args[::-1]) if term.op == "Add" else ():
        if power.op == "Exp" and uniform(one) == 1 and power.static_shape == term.static_shape:
            return power.args[0]
    return None


def _clamped(argument: Affine, low: float, high: float) -> Affine:
    inner = next(iter(argument.blocks), None)
    if isinstance(inner, Squashed) and inner.function == "Clamp" and argument.matches(Affine.of(inner)):
        tighter = replace(inner, low=max(low, inner.low), high=min(high, inner.high))
        if tighter.low < tighter.high:
            return Affine.of(tighter)
    return Affine.of(Squashed(len(argument), "Clamp", argument, low, high))
