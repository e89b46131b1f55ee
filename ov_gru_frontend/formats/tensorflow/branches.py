"""Takes the branch of each TF1 `tf.cond` whose condition is known, as a training flag's is once frozen.

OpenVINO fails on the commonest of them, whose branches are constants. So the graph is staged again, with a plain
identity appended for each such Switch and Merge: of two nodes with one name, OpenVINO takes the later.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any

from numpy.typing import NDArray

from .outline import Node, Outline, producer
from .schema import NodeDef
from .staging import StagedGraph, with_nodes_appended

_PASS_THROUGH = ("Identity", "Enter", "PlaceholderWithDefault", "Squeeze", "Switch", "LogicalNot")


class Branches:
    """Which way each choice goes, where the constants and the frozen inputs decide it."""

    def __init__(self, outline: Outline, frozen: Mapping[str, NDArray[Any]], fed: list[str]) -> None:
        self._condition = partial(_value, outline, frozen=frozen, fed=fed)
        conditions = {node: self._condition(node.inputs[-1]) for node in outline.with_op("Switch")}
        self.switches = {node: value for node, value in conditions.items() if value is not None}
        self._untaken = {f"{node.name}:{int(not value)}" for node, value in self.switches.items()}
        self.dead = _dead_nodes(outline, self._untaken) if self._untaken else set()

    def live_inputs(self, node: Node) -> tuple[str, ...]:
        if node.op == "Merge":
            return tuple(name for name in node.inputs if name not in self._untaken and producer(name) not in self.dead)
        if node.op in ("Select", "SelectV2") and (value := self._condition(node.inputs[0])) is not None:
            return (node.inputs[1 if value else 2],)
        return node.inputs


def with_known_branches(staged: StagedGraph, frozen: Mapping[str, NDArray[Any]], fed: list[str]) -> StagedGraph:
    branches = Branches(staged.outline, frozen, fed)
    if not branches.switches:
        return staged
    identities = [NodeDef(name=node.name, op="IdentityN", input=node.inputs[:1] * 2) for node in branches.switches]
    for merge in staged.outline.with_op("Merge"):
        if merge.name not in branches.dead and len(live := branches.live_inputs(merge)) == 1:
            identities.append(NodeDef(name=merge.name, op="IdentityN", input=live))
    return with_nodes_appended(staged, identities)


def _value(outline: Outline, tensor: str, frozen: Mapping[str, NDArray[Any]], fed: list[str]) -> bool | None:
    negated = False
    while tensor not in fed and (node := outline.nodes[producer(tensor)]).op in _PASS_THROUGH:
        negated ^= node.op == "LogicalNot"
        tensor = node.inputs[0]
    if tensor in fed:
        return bool(frozen[tensor].all()) != negated if tensor in frozen and frozen[tensor].size == 1 else None
    flags = node.attribute("value").tensor.bool_val if node.op == "Const" else []
    return bool(flags[0]) != negated if len(flags) == 1 else None


def _dead_nodes(outline: Outline, untaken: set[str]) -> set[str]:
    """A node is dead if anything that it waits for is, but a branch's Merge only if all is."""
    waiting: dict[str, list[Node]] = defaultdict(list)
    for node in outline.nodes.values():
        for name in (*map(producer, node.inputs), *node.controls):
            waiting[name].append(node)
    dead: set[str] = set()
    pending = [producer(tensor) for tensor in untaken]
    while pending:
        for node in waiting[pending.pop()]:
            inputs = [tensor for tensor in node.inputs if outline.nodes[producer(tensor)].op != "NextIteration"]
            flags = [tensor in untaken or producer(tensor) in dead for tensor in inputs]
            is_dead = all(flags) if node.op == "Merge" else any(flags) or not dead.isdisjoint(node.controls)
            if is_dead and node.name not in dead:
                dead.add(node.name)
                pending.append(node.name)
    return dead
