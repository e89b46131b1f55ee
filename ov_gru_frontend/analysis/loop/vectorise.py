"""Moves a loop's stateless work out of it: from a term of one step to the term of all steps at once.

Results have time in front. The work itself is done with time second, as a sequence operation has it, so that the
transposes around a batch-major model cancel.
"""

from collections.abc import Sequence

from ...algebra.masks import ALONG_AN_AXIS, Mask, length_limit, mask_of, under
from ...algebra.obstacles import random_numbers, unknown_rank
from ...errors import Refusal
from ...graph.walk import post_order
from ...terms import views
from ...terms.arithmetic import convert, count_up, dot, elementwise, gather, gathered_axis
from ...terms.evaluate import integers, static_elements, uniform
from ...terms.functions import Fn
from ...terms.operations import (
    Axes,
    Broadcast,
    Choose,
    Concat,
    Dot,
    Elementwise,
    Integers,
    Native,
    Opaque,
    Pick,
    Reshape,
    Reverse,
    Slice,
    Variable,
)
from ...terms.pool import constant, make, variable, with_args
from ...terms.term import FLOAT_TYPES, ONE, Integer, Symbol, Term
from ...terms.views import aligned_in_time, time_second
from .body import Body
from .state_sizes import StateSizes
from .trip_count import Trips, fits


class Vectoriser:
    def __init__(self, body: Body, trips: Trips) -> None:
        self._step, self._trips, self.count = body.step, trips, trips.count
        self.sizes = StateSizes(body.carried)
        self._known: dict[Term, Term] = {}
        self._substitutes: dict[Mask, dict[Term, Term]] = {}
        self._masked: dict[Term, Term] = {}
        self.read: set[Term] = set()  # whose values were needed

    def __call__(self, term: Term) -> Term:
        for pending in post_order(term, self._missing):
            self.read.add(pending)
            if pending not in self._known:
                self._known[pending] = self._of_all_steps(pending)
        return self._spread(self._known[term])

    def learn(self, term: Term, values: Term) -> None:
        self._known[term] = values
        if layout := views.shared_permutation([term]):
            self._known.setdefault(term.args[0], _transposed_back(values, layout))

    def learn_where(self, mask: Mask, term: Term, values: Term) -> None:
        """The term has these values, but only where the mask is true."""
        self._substitutes.setdefault(mask, {})[term] = stand_in = variable(term.dtype, term.shape)
        self._known[stand_in] = values
        if layout := views.shared_permutation([term]):
            self.learn_where(mask.before_transposing(layout), term.args[0], _transposed_back(values, layout))

    def under(self, mask: Mask | None, term: Term) -> Term:
        if mask and term not in self._substitutes.get(mask, {}) and (layout := views.shared_permutation([term])):
            return views.axes(self.under(mask.before_transposing(layout), term.args[0]), layout)
        return under(mask, term, self._known_under(mask, term)) if mask else term

    def _known_under(self, mask: Mask, term: Term) -> dict[Term, Term]:
        """A term with one value for each row, such as an argmax, may come from a matrix under the same rows."""
        on_matrices = Mask(mask.rows, -2) if term.rank == 1 and mask.axis == -1 else mask
        return self._substitutes.get(mask) or self._substitutes.get(on_matrices, {})

    def _missing(self, term: Term) -> list[Term]:
        if term in self._known or not term.varying:
            return []
        if term not in self._masked:
            self._masked[term] = self._with_substitutes(term)
        return self._masked[term].operands()

    def _with_substitutes(self, term: Term) -> Term:
        """Lets the live side of a masking operation use what is known under that mask."""
        sides = {Fn.SELECT: [(0, 1, True), (0, 2, False)], Fn.MULTIPLY: [(0, 1, True), (1, 0, True)]}
        for flags, side, truth in sides.get(term.fn, ()) if term.fn else ():
            mask = mask_of(term.args[flags])
            if mask and self._known_under(mask := mask if truth else ~mask, term):
                live = self.under(mask, term.args[side])
                if live.static_shape == term.args[side].static_shape:
                    return with_args(term, [live if index == side else arg for index, arg in enumerate(term.args)])
        return term

    def _of_all_steps(self, term: Term) -> Term:
        """A term that is the same in every step gets a time axis of 1."""
        if not term.ranked:
            raise unknown_rank()
        if not term.varying:
            return views.expand(term, 0)
        self.sizes.refuse_miscounts(term)
        term = self._masked[term]
        args = [self._known[arg] for arg in term.args]
        moves = not any(symbol.term.varying for symbol in term.symbols)
        match term.op:
            case Variable() if term is self._step:
                return count_up(self.count, "i64")
            case Integers([value], is_scalar=True):
                return self._integer(value, term.dtype)
            case Integers(values) if values:
                return views.concat(
                    [views.expand(self._spread(self._integer(value, term.dtype)), 1) for value in values], 1
                )
            case Axes(layout):
                return views.axes(args[0], [0, *(None if axis is None else axis + 1 for axis in layout)])
            case Pick(axis, position) if moves:
                return views.pick(args[0], axis + 1, position)
            case Pick(axis, position) if not term.args[0].varying:
                return self._read(term.args[0], axis, position)
            case Slice(axis, start, stop, step) if moves:
                return views.sliced(args[0], axis + 1, start, stop, step)
            case Reverse(axis, None):
                return views.reverse(args[0], axis + 1)
            case Reshape(shape):
                return views.reshape(args[0], [args[0].shape[0], *(size and self.outside(size) for size in shape)])
            case Broadcast():
                return self._broadcast(aligned_in_time(args[0], len(term.shape)), term)
            case Concat(axis):
                parts = [time_second(self._spread(arg)) for arg in args]
                return time_second(views.concat(parts, axis and axis + 1))
            case Dot() as op if not (term.args[0].varying and term.args[1].varying):
                return _dot(op, term.args, args)
            case Elementwise(Fn.LESS) if self._is_always_in_range(term):
                return self._restored(views.with_rank(constant(True), 2), term)
            case Choose() if term.args[1].static_shape == term.args[2].static_shape:
                return self._elementwise(term, args, Fn.SELECT)
            case Elementwise() as op:
                return self._elementwise(term, args, op)
            case Native("Gather") if not term.args[0].varying and (along := gathered_axis(term)) is not None:
                if along == 0 and term.args[1].shape:
                    return time_second(gather(term.args[0], time_second(args[1]), 0))
                return views.move_axis(gather(term.args[0], args[1], along), along, 0)
            case Native() as op if moved := _along_axes(op, term, args):
                return moved
            case Opaque() as op if op.is_random:
                raise random_numbers()
        raise Refusal(f"the loop also computes {term.op.name}, which cannot be done for all steps at once")

    def _is_always_in_range(self, rows: Term) -> bool:
        """Whether it is `t < lengths`, and every length is the number of steps."""
        limit = length_limit(rows)
        return limit is not None and limit[0].scalar is self._step and views.all_equal(limit[1], self.count)

    def _integer(self, integer: Integer, dtype: str) -> Term:
        parts, rest = [], integer
        for symbol, factor in integer.summands:
            if symbol.axis is None and symbol.term.varying:
                values = count_up(self.count, dtype) if symbol.term is self._step else self._known[symbol.term]
                parts.append(elementwise(Fn.MULTIPLY, convert(values, dtype), constant(factor, dtype)))
                rest -= Integer.of(symbol) * factor
        total = integers(self.outside(rest), dtype)
        for part in parts:
            total = elementwise(Fn.ADD, part, total)
        return views.with_rank(total, 1)

    def outside(self, size: Integer) -> Integer:
        """A size in the loop, in terms that exist outside it."""
        for symbol, factor in size.summands:
            if symbol.term.varying:
                if symbol.axis is None:
                    raise Refusal("a size changes from step to step")
                size += (self._dimension(symbol, symbol.axis) - Integer.of(symbol)) * factor
        return size

    def _dimension(self, symbol: Symbol, axis: int) -> Integer:
        """Where it can, not from the term's own values, which may need an LSTM's c at masked steps."""
        term = next((known[symbol.term] for known in self._substitutes.values() if symbol.term in known), symbol.term)
        if term in self._known:
            return self._known[term].shape[axis + 1]
        if size := self.sizes.at_start(term, axis):  # a cell's input may be sized like its state
            return size
        return self(term).shape[axis + 1] if symbol.static is None else Integer(symbol.static)

    def _read(self, sequence: Term, axis: int, position: Integer) -> Term:
        size, (stride, first) = sequence.shape[axis], position.split(self._step)
        if stride == -1 and (first.constant or 0) < 0:
            first += size
        if stride == 1 and first.never_negative and self._trips.surely_more_than(size - first):
            raise Refusal("the loop reads past the end of its input")
        if stride == 1 and first.never_negative and not first.varying and self._trips.at_most(size - first):
            steps = views.window(sequence, axis, first, self.count)
        elif stride == -1 and not first.varying and fits(first + 1, size) and self._trips.at_most(first + 1):
            steps = views.reverse(views.window(sequence, axis, first + 1 - self.count, self.count), axis)
        else:
            steps = gather(sequence, self._integer(position, "i64"), axis)
        return views.move_axis(steps, axis, 0)

    def _elementwise(self, term: Term, args: Sequence[Term], function: Fn | Elementwise) -> Term:
        """A tensor of one value, such as the zeros of masked outputs, is used as a scalar."""
        rank, operands, fills = len(term.shape), [], []
        for original, values in zip(term.args, args, strict=True):
            if original.dtype in FLOAT_TYPES and (fill := uniform(original)) is not None:
                operands.append(constant(fill, original.dtype))
                fills.append(original)
            else:
                operands.append(time_second(aligned_in_time(values, rank)))
        result = time_second(views.with_rank(elementwise(function, *operands), rank + 1))
        for original in fills:
            result = self._restored(result, views.with_rank(original, rank))
        return result

    def _broadcast(self, values: Term, term: Term) -> Term:
        """An open size may be 1, so it is widened too."""
        before = views.with_rank(term.args[0], len(term.shape)).shape
        sizes = zip(values.shape[1:], before, term.shape, strict=True)
        shape = [self.outside(new) if old.static is None and old != new else own for own, old, new in sizes]
        widened = time_second(views.broadcast(time_second(values), [*shape[:1], values.shape[0], *shape[1:]]))
        return self._restored(widened, term)

    def _restored(self, values: Term, like: Term) -> Term:
        """Broadcast to at least the shape that `like` has in each step."""
        shape = list(values.shape)
        for axis, wanted in enumerate(like.shape, 1):
            if shape[axis].static == 1 != wanted.static and (size := self.outside(wanted)).static != 1:
                shape[axis] = size
        return views.broadcast(values, shape)

    def _spread(self, values: Term) -> Term:
        """Repeats over time what is the same in every step."""
        if values.shape[0] != ONE:
            return values
        return time_second(views.broadcast(time_second(values), [*values.shape[1:2], self.count, *values.shape[2:]]))


def _dot(op: Dot, in_a_step: Sequence[Term], args: Sequence[Term]) -> Term:
    (a, b), a_axes, b_axes = in_a_step, op.left, op.right
    if b.varying:
        product = dot(a, args[1], a_axes, [axis + 1 for axis in b_axes])
        return views.move_axis(product, len(a.shape) - len(a_axes), 0)
    shifted = [axis + 1 for axis in a_axes]
    return (
        dot(args[0], b, shifted, b_axes) if 0 in a_axes else time_second(dot(time_second(args[0]), b, shifted, b_axes))
    )


def _along_axes(op: Native, term: Term, args: Sequence[Term]) -> Term | None:
    """Operations that act along given axes of their first operand."""
    if not args or any(arg.varying for arg in term.args[1:]):
        return None
    rank, others = len(term.args[0].shape), term.args[1:]
    if op.name in ALONG_AN_AXIS:
        op = op.with_attribute("axis", op.attribute("axis") % rank + 1)
    elif op.name == "OneHot":
        op = op.with_attribute("axis", op.attribute("axis") % (rank + 1) + 1)
    elif (op.name.startswith("Reduce") or op.name == "MVN") and others and (axes := static_elements(others[0])):
        others = (constant([axis % rank + 1 for axis in axes]),)
    else:
        return None
    outer = dict(zip(term.args[0].shape, args[0].shape[1:], strict=True))
    kept = [outer.get(size, size.static) for size in term.shape]
    return make(op, [args[0], *others], term.dtype, [args[0].shape[0], *kept])


def _transposed_back(values: Term, layout: tuple[int, ...]) -> Term:
    return views.axes(values, [0, *(axis + 1 for axis in views.inverse(layout))])
