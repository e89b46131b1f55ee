"""Evaluates one step symbolically, into affine forms of one row of the batch.

The caller names the batch axis, and each operation passes it down to its operands. So sizes that happen to coincide
cannot pass for one another, and whatever mixes rows is refused.
"""

import math
from collections import defaultdict
from collections.abc import Container, Sequence
from functools import partial
from itertools import accumulate

import numpy as np

from ..errors import Refusal
from ..graph.walk import post_order_of_all
from ..terms import views
from ..terms.evaluate import apply, uniform, value
from ..terms.functions import Fn
from ..terms.limits import Limit
from ..terms.operations import Broadcast, Concat, Dot, Elementwise, Reshape, Reverse
from ..terms.pool import constant
from ..terms.term import FLOAT_TYPES, Integer, Term
from .activations import as_logistic, clamped
from .affine import Affine, Atom, Floats, Selection
from .atoms import Input, Product, Squashed, State
from .obstacles import unexpected
from .projection import projected_read
from .rows import Row, before_moving, is_a_move, mixes_rows, row_of


class Linearisation:
    def __init__(self, states: Sequence[Row], roots: Sequence[Term], inputs: Container[Term]) -> None:
        """`inputs` count as such even if they were computed from a state."""
        self.states = {row.term: State(row.size) for row in states}
        self.beside: dict[Atom, set[Atom]] = defaultdict(set)  # concatenated with each, and so of its batch size
        self.batches: dict[Integer, None] = {}  # of the constants and broadcasts, which a form does not keep
        self._state_rows = {row.term: row for row in states}
        self._stateful, oldest = set(self.states), min(state.serial for state in self.states)
        for term in post_order_of_all(roots, lambda parent: [arg for arg in parent.args if arg.serial >= oldest]):
            if not self._stateful.isdisjoint(term.args) and term not in inputs:
                self._stateful.add(term)
        self._forms: dict[Row, Affine] = {}
        self._leaves: dict[tuple[Term, int | None], Affine] = {}
        self._sigmoids: list[Squashed] = []
        self._depth = 0

    def form(self, row: Row) -> Affine:
        if row not in self._forms:
            if row.batch is not None and (row.term.is_constant or isinstance(row.term.op, Broadcast)):
                self.batches[row.term.shape[row.batch]] = None
            self._depth += 1
            try:
                self._forms[row] = self._of_state(row) if row.term in self._stateful else self._of_inputs(row)
            finally:
                self._depth -= 1
        return self._forms[row]

    def _of_state(self, row: Row) -> Affine:
        state = self._state_rows.get(row.term)
        if state is None:
            return self._evaluate(row)
        if row.size != state.size or (row.batch != state.batch and row.term.static_shape != state.shape):
            raise mixes_rows()
        return Affine.of(self.states[row.term])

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
        if Limit.STEP.stops(self._depth):
            raise Refusal(str(Limit.STEP))
        if term.dtype not in FLOAT_TYPES or not all(arg.ranked for arg in term.args):
            raise unexpected(term)
        operand = partial(self._operand, row)
        if (division := _as_division(term)) and division[1] in self._stateful:
            if _is_softsign(*division):
                return Affine.of(Squashed(row.size, Fn.SOFT_SIGN, operand(division[0])))
            return self._quotient(term, *map(operand, division))
        match term.op, term.args:
            case Elementwise(Fn.ADD), [a, b]:
                return operand(a) + operand(b)
            case Elementwise(Fn.SUBTRACT), [a, b]:
                return operand(a) - operand(b)
            case Elementwise(Fn.NEGATIVE), [a]:
                return operand(a) * -1
            case Elementwise(Fn.DIVIDE), [a, b] if not (factor := operand(b)).blocks and factor.bias.all():
                return operand(a) * np.reciprocal(factor.bias)
            case Elementwise(Fn.MULTIPLY), [a, b] if not (factor := operand(b)).blocks:
                return operand(a) * factor.bias
            case Elementwise(Fn.MULTIPLY), [a, b] if not (factor := operand(a)).blocks:
                return operand(b) * factor.bias
            case Broadcast(), [a]:
                return operand(a)
            case Dot() as op, _:
                return self._dot(row, op)
            case Concat(axis), _ if axis != row.batch:
                return self._concat(row, axis)
        if is_a_move(term):
            return self._moved(row)
        if term in self._stateful and (form := self._nonlinear(row)):
            return form
        raise unexpected(term)

    def _nonlinear(self, row: Row) -> Affine | None:
        operand = partial(self._operand, row)
        match row.term.op, row.term.args:
            case Elementwise(Fn.MULTIPLY), [a, b]:
                return Affine.of(Product(row.size, operand(a), operand(b)))
            case Elementwise(Fn.SIGMOID), [a]:
                return self._sigmoid(operand(a))
            case Elementwise(Fn.TANH | Fn.EXP | Fn.SOFT_SIGN as function), [a]:
                return Affine.of(Squashed(row.size, function, operand(a)))
            case Elementwise(Fn.ELU) as op, [a]:
                return Affine.of(Squashed(row.size, Fn.ELU, operand(a), -op.attribute("alpha")))
            case Elementwise(Fn.SELU), [a, b, c] if (alpha := uniform(b)) and (scale := uniform(c)):
                return Affine.of(Squashed(row.size, Fn.ELU, operand(a), -alpha)) * scale
            case Elementwise(Fn.SELECT), [_, elu, _] if factor := _factor_below_zero(*row.term.args):
                return Affine.of(Squashed(row.size, Fn.ELU, operand(elu.args[0]), -factor))
            case Elementwise(Fn.RELU), [a]:
                return clamped(operand(a), 0, math.inf)
            case Elementwise(Fn.CLAMP) as op, [a]:
                return clamped(operand(a), op.attribute("min"), op.attribute("max"))
            case Elementwise(Fn.HSIGMOID), [a]:
                return clamped(operand(a) * (1 / 6) + 0.5, 0, 1)
            case Elementwise(Fn.HARD_SIGMOID), [a, b, c] if (slope := uniform(b)) and (shift := uniform(c)) is not None:
                return clamped(operand(a) * slope + shift, 0, 1)
            case Elementwise(Fn.MINIMUM | Fn.MAXIMUM as function), args:
                for a, other in (args, args[::-1]):
                    if other not in self._stateful and (limit := uniform(other)) is not None:
                        limits = (-math.inf, limit) if function is Fn.MINIMUM else (limit, math.inf)
                        return clamped(operand(a), *limits)
        return None

    def _quotient(self, term: Term, numerator: Affine, denominator: Affine) -> Affine:
        logistic = as_logistic(numerator, denominator)
        if logistic is None:
            raise unexpected(term)
        return self._sigmoid(logistic.argument) * (logistic.high - logistic.low) + logistic.low

    def _sigmoid(self, argument: Affine) -> Affine:
        """sigmoid(-u) is 1 - sigmoid(u), and must be seen to be."""
        first = argument.take(np.zeros(1, np.intp)) * -1
        for earlier in self._sigmoids:
            alike = earlier.width == len(argument) and earlier.argument.take(np.zeros(1, np.intp)).matches(first)
            if alike and earlier.argument.matches(argument * -1):
                return Affine.of(earlier) * -1 + 1
        self._sigmoids.append(Squashed(len(argument), Fn.SIGMOID, argument))
        return Affine.of(self._sigmoids[-1])

    def _operand(self, row: Row, arg: Term) -> Affine:
        """An operand of an elementwise operation, broadcast."""
        missing = len(row.shape) - len(arg.shape)
        batch = None if row.batch is None or row.batch < missing else row.batch - missing
        operand = row_of(arg, batch, dict(enumerate(row.shape[missing:])) if arg in self._stateful else None)
        return self.form(operand).take(np.broadcast_to(operand.positions(), row.shape).ravel())

    def _dot(self, row: Row, op: Dot) -> Affine:
        term, axes = row.term, (op.left, op.right)
        side = max((0, 1), key=lambda index: (term.args[index] in self._stateful, not term.args[index].is_constant))
        data, weights = term.args[side], term.args[1 - side]
        if weights in self._stateful or not weights.is_constant:
            raise unexpected(term, weights)
        summed = dict(sorted(zip(axes[side], axes[1 - side], strict=True)))
        free = [axis for axis in range(len(data.shape)) if axis not in summed]
        place = None if row.batch is None else row.batch - side * (len(row.shape) - len(free))
        if place is not None and place not in range(len(free)):
            raise mixes_rows()
        array = value(weights).astype(np.float32, copy=False)
        sizes = {axis: array.shape[partner] for axis, partner in summed.items()}
        operand = row_of(data, None if place is None else free[place], sizes)
        if operand.size != math.prod(sizes.values()):
            raise Refusal("the state has more axes than a batch of vectors")
        matrix = np.moveaxis(array, list(summed.values()), range(-len(summed), 0)).reshape(-1, operand.size)
        return self._leaf(operand).transformed(matrix)

    def _concat(self, row: Row, axis: int) -> Affine:
        states = {arg: self._state_rows[arg] for arg in row.term.args if arg in self._state_rows}
        sizes = [states[arg].shape[axis] if arg in states else arg.static_shape[axis] for arg in row.term.args]
        expected = dict(enumerate(row.shape))
        expected[axis] -= sum(size or 0 for size in sizes)
        if sizes.count(None) > 1:
            del expected[axis]
        parts = [
            row_of(arg, row.batch, dict(enumerate(states[arg].shape)) if arg in states else expected)
            for arg in row.term.args
        ]
        offsets = accumulate((part.size for part in parts), initial=0)
        order = np.concatenate([part.positions() + offset for part, offset in zip(parts, offsets, strict=False)], axis)
        evaluate = self._leaf if row.term in self._stateful else self.form
        joined = Affine.joined([evaluate(part) for part in parts])
        for atom in joined.blocks:
            self.beside[atom].update(joined.blocks)
        return joined.take(order.ravel())

    def _moved(self, row: Row) -> Affine:
        """Data movement is run on the positions of the elements."""
        term, others = row.term, row.term.args[1:]
        if not all(other.is_constant for other in others) or (isinstance(term.op, Reverse) and others):
            raise unexpected(term)
        operand = before_moving(row)
        if isinstance(term.op, Reshape) and operand.size == row.size:
            return self.form(operand)
        if isinstance(term.op, Reshape) or any(symbol.static is None for symbol in term.symbols):
            raise unexpected(term)
        # Counted from 1, as a Gather that is out of range gives 0.
        order = apply(term, [operand.positions() + 1, *map(value, others)]).ravel() - 1
        if len(order) != row.size or order.min() < 0:
            raise unexpected(term)
        return self.form(operand).take(order)


def _is_softsign(numerator: Term, denominator: Term) -> bool:
    """x / (1 + |x|), as TensorFlow Lite spells it."""
    pairs = (denominator.args, denominator.args[::-1]) if denominator.fn is Fn.ADD else ()
    return any(size.fn is Fn.ABS and size.args[0] is numerator and uniform(one, up_to=1) == 1 for size, one in pairs)


def _factor_below_zero(condition: Term, elu: Term, scaled: Term) -> float | None:
    """The alpha of `where(x > 0, elu(x), alpha · elu(x))`, as TensorFlow 1's Keras spells an elu and a selu."""
    if not isinstance(elu.op, Elementwise) or (condition.fn, elu.fn, scaled.fn) != (Fn.GREATER, Fn.ELU, Fn.MULTIPLY):
        return None
    if condition.args[0] is not elu.args[0] or uniform(condition.args[1]) != 0 or elu not in scaled.args:
        return None
    factor = uniform(scaled.args[1 - scaled.args.index(elu)])
    return factor and factor * elu.op.attribute("alpha")


def _as_division(term: Term) -> tuple[Term, Term] | None:
    """The numerator and the denominator of a / b, b⁻¹ or a · b⁻¹."""

    def inverted(power: Term) -> Term | None:
        return power.args[0] if power.fn is Fn.POWER and uniform(power.args[1], up_to=1) == -1 else None

    if term.fn is Fn.DIVIDE:
        return term.args[0], term.args[1]
    if base := inverted(term):
        return constant(1, term.dtype), base
    pairs = (term.args, term.args[::-1]) if term.fn is Fn.MULTIPLY else ()
    return next(((factor, base) for factor, power in pairs if (base := inverted(power)) and base.ranked), None)
