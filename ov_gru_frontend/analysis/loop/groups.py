"""Groups the values that a loop carries by which read each other, and matches a group as the states of one cell."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from graphlib import TopologicalSorter
from itertools import permutations
from typing import NamedTuple

from ...algebra.masks import Cases, Mask, cases_of, fills, under
from ...cells.cell import Cell, Transition
from ...cells.table import FAMILIES
from ...errors import OtherCell, Refusal
from ...graph.walk import post_order_of_all, reachable
from ...terms.term import FLOAT_TYPES, Term
from ..step import NoFamily, Step, match_step
from .body import Body, LoopOutput
from .closed_forms import Carried
from .screening import GATES

Group = tuple[Carried, ...]
_MOST_STATES = max(len(family.states) for family in FAMILIES)


class MatchedGroup(NamedTuple):
    step: Step
    states: Group  # in the family's order
    mask: Mask | None
    lives: tuple[Term, ...]  # the new states where the mask is true


def groups_in_order(body: Body, outputs: Sequence[LoopOutput]) -> list[Group]:
    """Those that the outputs need, each after those that it reads."""

    def read_by(term: Term) -> list[Carried]:
        return [carried for carried in body.carried if carried.variable in term.reads]

    reads = {carried: read_by(carried.following) for carried in body.carried}
    behind = {carried: reachable([carried], reads.__getitem__) for carried in body.carried}
    group_of = {one: tuple(other for other in reads if other in behind[one] and one in behind[other]) for one in reads}

    def needs(group: Group) -> list[Group]:
        return [group_of[other] for carried in group for other in reads[carried] if other not in group]

    roots = [carried for output in outputs for carried in read_by(output.value)]
    roots += read_by(body.condition) if body.is_while else []
    for output in outputs:
        roots += [carried for carried in body.carried if carried.following is output.value]
        roots += body.packed[output.value][0] if output.value in body.packed else []
    needed = {group: needs(group) for group in post_order_of_all((group_of[root] for root in roots), needs)}
    return list(TopologicalSorter(needed).static_order())


def holding_cases(carried: Carried) -> Cases | None:
    """Its cases, if a mask does nothing but keep the old value."""
    current, cases = carried.variable, cases_of(carried.following, carried.variable)
    if cases is None or cases.held is not current or current in cases.mask.rows.reads:
        return None
    return cases if current in cases.live.reads or fills(cases.live, carried.following) else None


def match_group(group: Group) -> MatchedGroup:
    try:
        return _match_in_any_order(group)
    except Refusal as refusal:
        if inner := next(_cells_within(group), None):
            reason = f"the {inner.kind}'s output is fed back as its input (a decoder, or attention)"
            raise (Refusal if inner.is_gru else OtherCell)(f"{reason}, so steps cannot be batched") from None
        raise (OtherCell if len(group) > 1 else type(refusal))(*refusal.args) from None


def is_like_a_gru(group: Group) -> bool:
    """Whether it is one, or has gates and is not plainly another cell."""
    try:
        return match_group(group).step.cell.is_gru
    except OtherCell:
        return False
    except Refusal:
        variables = {carried.variable for carried in group}
        updates = (carried.following for carried in group)
        stateful = reachable(updates, lambda term: [arg for arg in term.args if variables & arg.reads])
        return not GATES.isdisjoint(term.native for term in stateful if variables & term.reads)


def _match_in_any_order(group: Group) -> MatchedGroup:
    *others, last = permutations(group) if len(group) <= _MOST_STATES else [group]
    for states in others:
        with suppress(NoFamily):
            return _match(states)
    return _match(last)


def _match(states: Group) -> MatchedGroup:
    cases = [found for state in states if (found := holding_cases(state))]
    old = tuple(state.variable for state in states)
    if len(cases) < len(states) or len({found.mask for found in cases}) > 1 or cases[0].mask.rows.reads & set(old):
        new = tuple(state.following for state in states)
        return MatchedGroup(match_step(Transition(new, old)), states, None, new)
    mask, lives = cases[0].mask, tuple(found.live for found in cases)
    new = tuple(under(mask, live, {}) for live in lives) if len(lives) > 1 else lives  # h may read the masked c
    return MatchedGroup(match_step(Transition(new, old), batch_hint=mask.axis), states, mask, lives)


def _cells_within(group: Group) -> Iterator[Cell]:
    """Those that a part of the group would be, were the rest its input."""
    candidates = [carried for carried in group if carried.variable.dtype in FLOAT_TYPES]
    for count in range(1, min(len(group) - 1, _MOST_STATES) + 1):
        for states in permutations(candidates, count):
            with suppress(Refusal):
                yield _match(states).step.cell
