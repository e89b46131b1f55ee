"""Works out how many times a loop runs, from its counters and conditions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...algebra.masks import any_of, length_limit
from ...algebra.obstacles import unknown_rank
from ...errors import Refusal
from ...graph.build import BEYOND_ANY_SIZE
from ...graph.walk import post_order
from ...terms import views
from ...terms.arithmetic import elementwise, extreme, margin_of, negate, never_exceeds
from ...terms.evaluate import scalar, uniform
from ...terms.functions import Fn
from ...terms.operations import Axes, Choose, Native, Reshape
from ...terms.pool import constant, make
from ...terms.term import ONE, ZERO, Integer, Term
from .body import Body

_DATA_DEPENDENT = "the loop's exit depends on the values that it computes, so its length is not known ahead"


@dataclass(frozen=True)
class Trips:
    """The loop runs as often as the least of its bounds, or not at all."""

    bounds: tuple[Integer, ...]

    @property
    def count(self) -> Integer:
        least = extreme(Fn.MINIMUM, *self.bounds)
        return least if all(bound.never_negative for bound in self.bounds) else extreme(Fn.MAXIMUM, ZERO, least)

    @property
    def never_zero(self) -> bool:
        return all(map(_is_positive, self.bounds))

    def at_most(self, limit: Integer) -> bool:
        return any(fits(bound, limit) for bound in self.bounds)

    def surely_more_than(self, limit: Integer) -> bool:
        return all(((bound - limit).static or 0) > 0 for bound in self.bounds)


def fits(size: Integer, limit: Integer) -> bool:
    room = limit - size
    return room.never_negative or (room.static is not None and room.static >= 0)


def count_trips(body: Body) -> Trips:
    for term in exits_of(body):
        raise Refusal(
            _DATA_DEPENDENT if term.reads - {body.step} else "the loop's condition is not a bound on a counter"
        )
    return most_trips(body)


def exits_of(body: Body) -> list[Term]:
    """What must hold for another iteration, besides the bounds."""
    return _conjuncts(body.condition, body).others if body.is_while else []


def entry_of(body: Body) -> list[Term]:
    """What must hold for the first iteration."""
    return _demands(body.inputs[1])


def most_trips(body: Body) -> Trips:
    """If no exit is taken."""
    bounds = list(dict.fromkeys(_bounds(body) if body.is_while else body.sliced_sizes[:1]))
    if not bounds:
        raise Refusal("the loop has no bound")
    return Trips(tuple(high for high in bounds if not any(low != high and never_exceeds(low, high) for low in bounds)))


def _bounds(body: Body) -> list[Integer]:
    bounds, (margins, exits) = [], _conjuncts(body.condition, body)
    for margin in margins:
        slope, rest = margin.split(body.step)
        if slope != -1:
            raise Refusal("the loop's counter does not move by one towards its bound")
        bounds += _flattened(rest + 1)  # iteration t + 1 runs if t + 1 < bound
    limits = _limits(scalar(body.inputs[0]))
    entry = _conjuncts(body.inputs[1], body)
    at_entry = [bound for margin in entry.margins for bound in _flattened(margin)]
    differs = entry.others or any(bound not in bounds + limits and not _is_positive(bound) for bound in at_entry)
    if differs and not exits:  # a loop with an exit asks its condition before each step
        if not bounds + limits:
            return []
        at_entry, limits = [], [*limits, _none_unless(body.inputs[1])]
    bounds = [
        bound if bound in at_entry or _is_positive(bound) else extreme(Fn.MAXIMUM, ONE, bound) for bound in bounds
    ]
    return bounds + limits


def _none_unless(entered: Term) -> Integer:
    """The bound of a loop that is entered on another condition than it goes on by."""
    if not entered.ranked:
        raise unknown_rank()
    return scalar(elementwise(Fn.SELECT, views.axes(entered, []), constant(BEYOND_ANY_SIZE), constant(0))) or ZERO


def _limits(trip_count: Integer | None) -> list[Integer]:
    """A negative trip count means no limit."""
    if trip_count is not None and (trip_count.never_negative or trip_count.constant == -1):
        return [trip_count] * trip_count.never_negative
    greatest = trip_count and trip_count.scalar
    candidates = [scalar(arg) or ZERO for arg in greatest.args] if greatest and greatest.fn is Fn.MAXIMUM else []
    if ZERO not in candidates:
        raise Refusal("the loop's trip count may be negative")
    return [candidate for candidate in candidates if candidate != ZERO]


class _Conjuncts(NamedTuple):
    """A condition holds just if all margins are positive, and all others hold."""

    margins: list[Integer]
    others: list[Term]


def _conjuncts(condition: Term, body: Body) -> _Conjuncts:
    margins, others = [], []
    for term in _demands(condition):
        rows = any_of(term)
        margin = margin_of(term) or _distance(term, body) or _margin_in_floats(term, body)
        if not margin and rows and (limit := length_limit(rows)):
            margin = _longest(limit[1]) - limit[0]
        if margin and not margin.split(body.step)[1].varying:
            margins.append(margin)
        else:
            others.append(term)
    return _Conjuncts(margins, others)


def _demands(condition: Term) -> list[Term]:
    terms = post_order(condition, lambda term: _parts_of(term)[::-1])
    return [term for term in terms if not _parts_of(term) and uniform(term) != 1]


def _parts_of(conjunction: Term) -> Sequence[Term]:
    if conjunction.fn is Fn.SELECT or isinstance(conjunction.op, Choose):  # as autograph spells `and`
        flag, then, otherwise = conjunction.args
        return (flag, then) if uniform(otherwise) == 0 else (negate(flag), otherwise) if uniform(then) == 0 else ()
    if isinstance(conjunction.op, Axes | Reshape) or conjunction.native in ("Reshape", "Squeeze"):
        return conjunction.args[:1]
    return conjunction.args if conjunction.fn is Fn.AND else ()


def _distance(condition: Term, body: Body) -> Integer | None:
    """What is left to go under `counter != bound`, if the counter cannot start beyond the bound."""
    if condition.fn is Fn.NOT and condition.args[0].fn is Fn.EQUAL:
        condition = condition.args[0]
    elif condition.fn is not Fn.NOT_EQUAL:
        return None
    a, b = map(scalar, condition.args)
    for distance in (b - a, a - b) if a and b else ():
        slope, rest = distance.split(body.step)
        if slope in (0, -1) and (rest - slope).never_negative:
            return distance
    return None


def _margin_in_floats(condition: Term, body: Body) -> Integer | None:
    """tf2onnx casts the counter and its bound to f32, which tells steps apart up to 2²⁴."""
    if condition.fn is not Fn.LESS or condition.rank != 0 or condition.args[0].dtype != "f32":
        return None
    counter, bound = map(_before_cast, condition.args)
    return bound - counter if bound and counter and counter in (ZERO, body.t, body.t + 1) else None


def _before_cast(number: Term) -> Integer | None:
    if (value := uniform(number)) is not None:
        return Integer(int(value)) if value.is_integer() else None
    return scalar(number.args[0]) if number.fn is Fn.CONVERT else None


def _longest(lengths: Term) -> Integer:
    longest = make(Native.of("ReduceMax", keep_dims=False), [lengths, constant([0])], lengths.dtype, ())
    return scalar(longest) or ZERO


def _flattened(bound: Integer) -> list[Integer]:
    least = (bound - bound.offset).scalar
    if least is None or least.fn is not Fn.MINIMUM:
        return [bound]
    return [part for arg in least.args for part in _flattened((scalar(arg) or ZERO) + bound.offset)]


def _is_positive(bound: Integer) -> bool:
    return never_exceeds(ONE, bound) or (bound.static or 0) > 0
