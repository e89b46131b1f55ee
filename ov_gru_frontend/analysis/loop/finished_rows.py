"""A flag for each row that turns on when the step number reaches the row's length, as a decoder's `finished` does.

    finished' = finished | (t + k >= lengths)      so      finished = t >= ends

A row that starts finished ends at 0. Any other takes its first step, whatever its length. The loop's bound and its
masks are then those of a loop over lengths.
"""

from functools import reduce

from ...algebra.masks import length_limit
from ...graph.build import BEYOND_ANY_SIZE
from ...graph.walk import post_order
from ...terms.arithmetic import below, convert, elementwise, extreme, margin_of, negate
from ...terms.evaluate import integers, uniform
from ...terms.functions import Fn
from ...terms.pool import constant
from ...terms.term import INDEX_TYPES, ZERO, Integer, Symbol, Term
from .closed_forms import Carried


def ends_of(carried: Carried, step: Term) -> Term | None:
    """The step at which each row has finished, if the carried value is such a flag."""
    current, initial = carried.variable, carried.initial
    if current.dtype != "boolean" or not current.rank == initial.rank == carried.following.rank == 1:
        return None
    parts = post_order(carried.following, lambda term: term.args if term.fn is Fn.OR else ())
    flags = [term for term in parts if term.fn is not Fn.OR]
    others = [flag for flag in flags if flag is not current]
    if len(others) == 1 and (lengths := _plain_lengths(initial, others[0], step)):
        return lengths
    ends = [_end(flag, step) for flag in others]
    known = [end for end in ends if end]
    if not known or len(known) < len(ends) or not (current in flags or _stays_on(initial, flags, step)):
        return None
    first = reduce(lambda a, b: elementwise(Fn.MINIMUM, a, b), (convert(end, "i32") for end in known))
    return elementwise(Fn.SELECT, initial, constant(0, "i32"), elementwise(Fn.MAXIMUM, first, constant(1, "i32")))


def finished_at(position: Integer, ends: Term) -> Term:
    return negate(below(position, ends))


def _plain_lengths(initial: Term, flag: Term, step: Term) -> Term | None:
    """Where it starts as `0 >= lengths` and is set by `t + 1 >= lengths`, as in `raw_rnn`."""
    position, lengths = length_limit(negate(flag)) or (ZERO, flag)
    is_plain = position == Integer.of(Symbol(step)) + 1 and not lengths.varying
    return lengths if is_plain and initial is finished_at(ZERO, lengths) else None


def _end(flag: Term, step: Term) -> Term | None:
    """The first step that finds the flag set by the step before."""
    if margin := margin_of(flag):  # one for all rows, such as a greatest number of steps
        slope, rest = margin.split(step)
        last = extreme(Fn.MINIMUM, -rest, Integer(BEYOND_ANY_SIZE))
        return integers(last + 2) if slope == 1 and not rest.varying else None
    position, lengths = length_limit(negate(flag)) or (Integer(), flag)
    slope, lead = position.split(step)
    if slope != 1 or lead.varying or lengths.varying or lengths.dtype not in INDEX_TYPES:
        return None
    # A length may be the largest integer, for no limit, and the CPU device computes with integers as floats.
    low, high = (constant(limit, lengths.dtype) for limit in (-BEYOND_ANY_SIZE, BEYOND_ANY_SIZE))
    bounded = elementwise(Fn.MAXIMUM, elementwise(Fn.MINIMUM, lengths, high), low)
    return elementwise(Fn.ADD, bounded, integers(-lead + 1, lengths.dtype))


def _stays_on(initial: Term, flags: list[Term], step: Term) -> bool:
    """Whether every step sets the flag of a row that starts finished: none does, or those whose length is 0."""
    pairs = (initial.args, initial.args[::-1]) if initial.fn is Fn.EQUAL else ()
    after_a_step = Integer.of(Symbol(step)) + 1
    return uniform(initial) == 0 or any(uniform(a) == 0 and finished_at(after_a_step, b) in flags for a, b in pairs)
