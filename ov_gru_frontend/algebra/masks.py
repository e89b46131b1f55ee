"""Masks, understood by cases: a masked step is one thing where the mask is true, and another where it is false.

That covers `Select`, `m·a + (1 - m)·b` with an m that was cast from booleans, and the `If`s that skip a step when no
row, or every row, needs it.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..terms import views
from ..terms.arithmetic import elementwise, margin_of, negate
from ..terms.evaluate import scalar, uniform
from ..terms.functions import SUMS, Fn
from ..terms.limits import Limit
from ..terms.operations import Axes, Broadcast, Choose, Concat, Dot, Elementwise, Native, Pick, Reshape, Reverse, Slice
from ..terms.pool import constant, make, with_args
from ..terms.term import ONE, Integer, Term
from .atoms import Input

ALONG_AN_AXIS = frozenset({"LogSoftmax", "Softmax", "TopK"})


class Mask(NamedTuple):
    rows: Term  # boolean: one for each row, or one for all
    axis: int | None  # where the rows lie in the tensor that it masks, counted from the last axis

    def __invert__(self) -> "Mask":
        return Mask(negate(self.rows), self.axis)

    def transposed(self, layout: Sequence[int]) -> "Mask":
        return Mask(self.rows, self.axis and layout.index(self.axis % len(layout)) - len(layout))

    def on_input(self, source: Input) -> "Mask | None":
        """The state's mask, as it lies on an input of the step."""
        if self.axis is None:
            return self
        return None if source.batch is None else Mask(self.rows, source.batch - len(source.term.shape))

    def before_transposing(self, layout: Sequence[int]) -> "Mask":
        return Mask(self.rows, self.axis and layout[self.axis] - len(layout))


class Cases(NamedTuple):
    mask: Mask
    live: Term  # the value where the mask is true
    held: Term


def mask_of(condition: Term) -> Mask | None:
    """The mask that a boolean tensor, or one of zeros and ones, spreads over its other axes."""
    flags = _as_boolean(condition, 0)
    if flags is None or not flags.ranked:
        return None
    to_open_sizes = flags.native == "Broadcast" and len(flags.args) == 2  # a third operand would move its axes
    if isinstance(flags.op, Broadcast) or to_open_sizes or flags.fn is Fn.NOT:
        mask = mask_of(flags.args[0])
        return ~mask if mask and flags.fn is Fn.NOT else mask
    if isinstance(flags.op, Axes) and (mask := mask_of(flags.args[0])):
        layout, before = flags.op.layout, len(flags.args[0].shape) + (mask.axis or 0)
        if mask.axis is None or before in layout:
            return Mask(mask.rows, mask.axis and layout.index(before) - len(layout))
    wide = [axis for axis, size in enumerate(flags.shape) if size.static != 1]
    wide = wide or [axis for axis, size in enumerate(flags.shape) if size != ONE][:1]
    return Mask(views.axes(flags, wide), wide[0] - len(flags.shape) if wide else None) if len(wide) <= 1 else None


def _as_boolean(term: Term, depth: int) -> Term | None:
    """The flags behind a tensor that provably holds only zeros and ones."""
    if term.dtype == "boolean":
        return (term.fn is Fn.CONVERT and _as_boolean(term.args[0], depth + 1)) or term
    if not term.args or not term.ranked or Limit.MASK_SOURCE.stops(depth):
        return None
    if term.fn is Fn.SUBTRACT and uniform(term.args[0], up_to=1) == 1 and term.args[1].rank == term.rank:
        flags = _as_boolean(term.args[1], depth + 1)
        return flags and negate(flags)
    if term.fn is Fn.CONVERT:
        return _as_boolean(term.args[0], depth + 1)
    if (
        term.native == "ScatterNDUpdate"
        and uniform(term.args[0]) == 0
        and (flags := _as_boolean(term.args[2], depth + 1))
    ):
        blank = views.broadcast(constant(False), term.args[0].shape)
        return make(term.op, [blank, term.args[1], flags], "boolean", term.shape)
    if isinstance(term.op, Axes | Broadcast | Pick | Reshape | Reverse | Slice):
        flags = _as_boolean(term.args[0], depth + 1)
        if flags and isinstance(term.op, Axes):
            return views.axes(flags, term.op.layout)
        return flags and make(term.op, [flags, *term.args[1:]], "boolean", term.shape)
    return None


def cases_of(term: Term, held_is: Term | None = None) -> Cases | None:
    """Splits a term on its outermost mask, which is turned so that the false case is `held_is`, if either is."""
    masks = _masks_in(term, 0)
    if not masks:
        return None
    # The latest that tells rows apart: in an unrolled graph, a branch may lead to the steps before.
    _, mask = max(masks, key=lambda found: (found[1].axis is not None, found[0].serial))
    cases = Cases(mask, case_of(term, mask), case_of(term, ~mask))
    return Cases(~mask, cases.held, cases.live) if cases.live is held_is else cases


def unmasked(term: Term) -> tuple[Term, ...]:
    """The term on either side of its outermost mask, or itself."""
    cases = cases_of(term)
    return (cases.live, cases.held) if cases else (term,)


def fills(case: Term, term: Term) -> bool:
    """Whether a case of the term has the term's shape, rather than being broadcast to it."""
    pairs = zip(case.static_shape, term.static_shape, strict=False)
    return case.rank == term.rank and all(size != 1 or whole == 1 for size, whole in pairs)


def _masks_in(term: Term, depth: int) -> list[tuple[Term, Mask]]:
    """Each with the operation that applies it."""
    if Limit.MASK.stops(depth):
        return []
    if layout := views.shared_permutation([term]):
        return [(where, mask.transposed(layout)) for where, mask in _masks_in(term.args[0], depth + 1)]
    if _is_a_choice(term) and (mask := mask_of(term.args[0])):
        inner = term.args[1:] if mask.axis is None else ()
        return [(term, mask), *(found for arg in inner for found in _masks_in(arg, depth + 1))]
    if term.fn is Fn.MULTIPLY:
        return [(term, mask) for mask in map(mask_of, term.args) if mask]
    if term.fn in SUMS:
        return [found for arg in term.args if arg.fn is Fn.MULTIPLY for found in _masks_in(arg, depth + 1)]
    return []


def case_of(term: Term, mask: Mask, depth: int = 0) -> Term:
    """The term in those rows where `mask` is true, but for broadcasting."""
    if Limit.MASK.stops(depth):
        return term
    if layout := views.shared_permutation([term]):
        inner = case_of(term.args[0], mask.before_transposing(layout), depth + 1)
        return views.axes(views.with_rank(inner, len(layout)), layout)
    if _is_a_choice(term):
        decision = _decide(term.args[0], mask)
        if decision is not None:
            return case_of(term.args[1 if decision else 2], mask, depth + 1)
        if not term.args[0].shape and (a := case_of(term.args[1], mask, depth + 1)) is case_of(
            term.args[2], mask, depth + 1
        ):
            return a
    if term.fn is Fn.MULTIPLY:
        for factor, other in (term.args, term.args[::-1]):
            if (decision := _decide(factor, mask)) is not None:
                return other if decision else constant(0, term.dtype)
    if term.fn in SUMS:
        a, b = (case_of(arg, mask, depth + 1) if arg.fn is Fn.MULTIPLY else arg for arg in term.args)
        if term.fn is Fn.ADD and b.fn is Fn.SUBTRACT and b.args[1] is a:
            return b.args[0]
        if (a, b) != term.args:
            return elementwise(term.fn, a, b)
    return term


def _is_a_choice(term: Term) -> bool:
    return term.fn is Fn.SELECT or isinstance(term.op, Choose)


def _decide(condition: Term, mask: Mask) -> bool | None:
    """What `condition` is in a row where `mask` is true, if that tells."""
    own = mask_of(condition)
    if own is None:
        return None
    for claim, answer in ((own, True), (~own, False)):
        if claim == mask or (claim.axis is None and _holds_if_any(claim.rows, mask.rows)):
            return answer
    return None


def _holds_if_any(claim: Term, rows: Term) -> bool:
    """Whether a claim about the whole batch follows from one of `rows` being true."""
    if any_of(claim) is rows:
        return True
    margin, negated = margin_of(claim), rows.fn is Fn.NOT
    limit = length_limit(negate(rows) if negated else rows)
    if margin is None or limit is None:
        return False
    position, lengths = limit
    for symbol, _ in margin.factors:
        if reduced(symbol.term, "ReduceMin" if negated else "ReduceMax") is lengths:
            extreme = Integer.of(symbol)
            known_positive = position + 1 - extreme if negated else extreme - position
            return (margin - known_positive).never_negative
    return False


def any_of(claim: Term) -> Term | None:
    """The rows, if the claim is that one of them is true."""
    if claim.fn is Fn.NOT and (rows := reduced(claim.args[0], "ReduceLogicalAnd")):
        return negate(rows)
    return reduced(claim, "ReduceLogicalOr")


def reduced(term: Term, operation: str) -> Term | None:
    """The vector that `operation` reduced to this scalar."""
    is_match = term.native == operation and term.rank == 0 and term.args[0].rank == 1
    return views.without_integer_casts(term.args[0]) if is_match else None


def length_limit(rows: Term) -> tuple[Integer, Term] | None:
    """(position, lengths), if the rows are `position < lengths`."""
    if rows.fn is not Fn.LESS or rows.rank != 1 or rows.args[0].rank != 0:
        return None
    position = scalar(rows.args[0])
    return (position, rows.args[1]) if position else None


def under(mask: Mask, term: Term, substitutes: Mapping[Term, Term], depth: int = 0) -> Term:
    """A term that equals `term` in the rows where `mask` is true, given substitutes that do.

    It looks through work that keeps rows apart, such as a residual or projection wrapper's, or a decoder's argmax.
    """
    if term not in substitutes and (case := case_of(term, mask)).static_shape == term.static_shape:
        term = case
    if term in substitutes:
        return substitutes[term]
    if term.is_constant or not (isinstance(term.op, Elementwise) or substitutes) or Limit.WRAPPER.stops(depth):
        return term
    by_rows = term.rank == 2 and mask.axis in (-2, None)
    if isinstance(term.op, Elementwise) or (by_rows and isinstance(term.op, Concat | Slice) and term.op.axis == 1):
        args = [under(mask, arg, substitutes, depth + 1) for arg in term.args]
    elif by_rows and isinstance(term.op, Dot) and term.op.left == (1,) and term.args[0].rank == 2:
        args = [under(mask, term.args[0], substitutes, depth + 1), term.args[1]]
    elif by_rows and isinstance(term.op, Native) and term.op.name in ALONG_AN_AXIS and term.op.attribute("axis") % 2:
        args = [under(mask, term.args[0], substitutes, depth + 1), *term.args[1:]]
    elif isinstance(term.op, Axes) and term.op.layout == (0,) and term.args[0].rank == 2 and mask.axis in (-1, None):
        args = [under(Mask(mask.rows, mask.axis and -2), term.args[0], substitutes, depth + 1)]
    else:
        return term
    same_shapes = all(new.static_shape == old.static_shape for new, old in zip(args, term.args, strict=True))
    return with_args(term, args) if same_shapes else term
