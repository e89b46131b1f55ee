"""Drops the bound by which `dynamic_rnn` stops at its longest sequence, where that provably changes nothing.

The steps after it are masked in every row: they hold each state and write the zeros that the buffers began with.
Running them keeps the time axis whole, so shapes stay static and reversals cancel.
"""

from collections.abc import Sequence

from ...algebra.masks import Mask, case_of, cases_of, length_limit, reduced
from ...graph.walk import post_order
from ...terms.evaluate import scalar, uniform, value
from ...terms.functions import Fn
from ...terms.operations import Pick
from ...terms.term import ZERO, Integer, Term
from .body import Body, LoopOutput
from .buffers import write_of
from .closed_forms import Carried
from .trip_count import Trips


def without_idle_bound(trips: Trips, body: Body, carried: Sequence[Carried], outputs: Sequence[LoopOutput]) -> Trips:
    for mask in (cases.mask for item in carried if (cases := cases_of(item.following, item.variable))):
        limit, size = length_limit(mask.rows), _size_of_reads(body, carried)
        if limit is None or limit[0] != body.t or size is None:
            continue
        whole = [bound for bound in trips.bounds if bound.equals(size)]
        widened = Trips(tuple(whole[:1]) or (size,))
        if (
            trips.at_most(size)
            and all(bound in whole or _spans(bound, limit[1]) for bound in trips.bounds)
            and all(_is_idle(item, mask, body, size) for item in carried)
            and all(_is_carried_or_a_counter(output, body, carried) for output in outputs)
        ):
            return widened
    return trips


def _size_of_reads(body: Body, carried: Sequence[Carried]) -> Integer | None:
    """The length of the sequences that the steps read, if they agree."""
    sizes = [
        term.args[0].shape[term.op.axis]
        for item in carried
        for term in post_order(item.following, lambda parent: [arg for arg in parent.args if arg.varying])
        if isinstance(term.op, Pick) and term.op.position == body.t
    ]
    return sizes[0] if sizes and all(size.equals(sizes[0]) for size in sizes) else None


def _spans(bound: Integer, lengths: Term) -> bool:
    """Whether no length exceeds the bound."""
    if bound.constant is not None:
        return lengths.is_constant and bool((value(lengths) <= bound.constant).all())
    term = bound.scalar
    if term and term.fn is Fn.MAXIMUM:
        return any(_spans(scalar(arg) or ZERO, lengths) for arg in term.args)
    return term is not None and reduced(term, "ReduceMax") is lengths


def _is_idle(carried: Carried, mask: Mask, body: Body, size: Integer) -> bool:
    write = write_of(carried, body)
    if write is None:
        return case_of(carried.following, ~mask) is carried.variable
    untouched = write.position == body.t and uniform(carried.initial) == 0 == uniform(case_of(write.value, ~mask))
    return untouched and carried.initial.shape[0].equals(size)


def _is_carried_or_a_counter(output: LoopOutput, body: Body, carried: Sequence[Carried]) -> bool:
    is_carried = output.value in body.packed or any(item.following is output.value for item in carried)
    return output.axis is None and (is_carried or body.counter_of(output) is not None)
