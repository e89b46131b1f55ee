"""Values that a loop carries, and the closed forms that some of them have.

Those are a value that never changes, a counter, and a value that is fetched a step ahead. `raw_rnn` has all three.
"""

from dataclasses import dataclass

from ...algebra.masks import length_limit, mask_of
from ...graph.walk import post_order
from ...terms import views
from ...terms.evaluate import integers, scalar, uniform
from ...terms.functions import Fn
from ...terms.operations import Integers, Opaque, Pick
from ...terms.pool import with_args
from ...terms.term import FLOAT_TYPES, ZERO, Integer, Symbol, Term


@dataclass(frozen=True, eq=False)
class Carried:
    variable: Term
    initial: Term
    following: Term  # its value in the next iteration


def closed_form(carried: Carried, step: Term) -> Term | None:
    """Its value in iteration `step`."""
    current, initial, following = carried.variable, carried.initial, carried.following
    t = Integer.of(Symbol(step))
    if following is current:
        return initial
    first, now, then = scalar(initial), scalar(current), scalar(following)
    if first and now and then and (stride := (then - now).constant) is not None:
        return integers(first + t * stride, current.dtype)
    if following.reads <= {step} and _in_iteration(following, step, Integer(-1)) is initial:
        return _in_iteration(following, step, t - 1)
    return None


def counts_steps(term: Term, step: Term) -> bool:
    """Whether the step's number alone decides a real, as in a position's encoding, or a choice that is no mask."""
    mask = mask_of(term.args[0]) if term.fn is Fn.SELECT else None
    is_by_lengths = mask and (length_limit(mask.rows) or length_limit((~mask).rows))
    if term.fn is Fn.SELECT and (not is_by_lengths or all(side.reads for side in term.args[1:])):
        term = term.args[0]
    elif term.dtype not in FLOAT_TYPES:
        return False
    return is_known_at_first(term, step)


def is_known_at_first(term: Term, step: Term) -> bool:
    """Whether it follows from the step's number and constants."""
    first = _in_iteration(term, step, ZERO) if term.reads == {step} else None
    return bool(first and first.is_constant and uniform(term) is None)


def _in_iteration(term: Term, step: Term, iteration: Integer) -> Term | None:
    def moved(integer: Integer) -> Integer:
        slope, rest = integer.split(step)
        return rest + iteration * slope

    done = {step: integers(iteration)}
    for old in post_order(term, lambda parent: [arg for arg in parent.args if arg.varying]):
        args = [done.get(arg, arg) for arg in old.args]
        if isinstance(old.op, Integers):
            values = [moved(value) for value in old.op.values]
            done[old] = integers(values if old.shape else values[0], old.dtype)
        elif isinstance(old.op, Pick):
            done[old] = views.pick(args[0], old.op.axis, moved(old.op.position))
        elif isinstance(old.op, Opaque) or any(symbol.term.varying for symbol in old.symbols):
            return None
        elif old is not step:
            done[old] = with_args(old, args) if args else old
    return done[term]
