"""Decides which recurrences of a graph are lowered together. It reads descriptions, and builds nothing."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import NamedTuple

import openvino as ov

from ..graph.bodies import sources_of
from ..graph.uses import users_of
from ..graph.walk import reachable
from ..targets.standard import DirectionGroup
from ..terms.lift import Lifter
from .raised import RecurrenceNode


class Planned(NamedTuple):
    nodes: list[RecurrenceNode]  # in the order of the group's directions
    group: DirectionGroup


def plan(graph: ov.Model) -> list[Planned]:
    ordered = graph.get_ordered_ops()
    nodes, live = [node for node in ordered if isinstance(node, RecurrenceNode)], set(ordered)
    partners, planned = _opposite_directions(nodes), dict[RecurrenceNode, Planned]()
    for node in nodes:
        if partners.get(node) not in planned:
            members = [node, partners[node]] if node in partners else [node]
            members.sort(key=lambda member: member.recurrence.reverse)
            directions = [replace(member.recurrence, x=node.recurrence.x) for member in members]
            all_finals = any(users_of(final) & live for member in members for final in member.finals[1:])
            planned[node] = Planned(members, DirectionGroup(directions, all_finals))
    return list(planned.values())


def _opposite_directions(nodes: list[RecurrenceNode]) -> dict[RecurrenceNode, RecurrenceNode]:
    """Pairs, under either member, those of one form that run over one input. Under a mask each gathers its own."""
    partners: dict[RecurrenceNode, RecurrenceNode] = {}
    waiting: dict[tuple[Hashable, bool], list[RecurrenceNode]] = defaultdict(list)
    lift = Lifter()
    for node in nodes if any(node.recurrence.reverse for node in nodes) else ():
        recurrence = node.recurrence
        if recurrence.mask is not None or recurrence.is_one_step or recurrence.per_step:
            continue
        shared = lift(recurrence.x), recurrence.cell.kind, str(recurrence.cell.attributes())
        candidates = waiting[shared, not recurrence.reverse]
        partner = next((other for other in candidates if not _starts_from(node, other, partners)), None)
        if partner is None:
            waiting[shared, recurrence.reverse].append(node)
        else:
            candidates.remove(partner)
            partners |= {node: partner, partner: node}
    return partners


def _starts_from(node: RecurrenceNode, earlier: RecurrenceNode, partners: Mapping[ov.Node, ov.Node]) -> bool:
    """Also by way of a pair, whose node will need the operands of both."""
    starts = [start.get_node() for start in node.recurrence.starts if start is not None]
    return earlier in reachable(starts, lambda own: [*sources_of(own), partners.get(own, own)])
