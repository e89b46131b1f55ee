"""Refuses a graph that is too large, that nests too deeply or that has no end, before OpenVINO sees it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ...errors import Error
from ...graph.walk import post_order_of_all
from ..limits import check_calls, check_nesting, check_nodes

_LOOP_LEVELS = {"Enter": 1, "RefEnter": 1, "Exit": -1, "RefExit": -1}
_BACK_EDGES = ("NextIteration", "RefNextIteration")


def check_stored_nodes(graph_def: Any) -> None:
    """It reads no node, so they may be left unparsed."""
    check_nodes(len(graph_def.node) + sum(len(function.node_def) for function in graph_def.library.function))


def check_graph(graph_def: Any) -> None:
    check_stored_nodes(graph_def)
    scopes = {function.signature.name: function.node_def for function in graph_def.library.function}
    scopes[None] = graph_def.node

    def contents(scope: str | None) -> tuple[int, list[str | None]]:
        _check_wiring(nodes := scopes[scope])
        return len(nodes), [name for name in _called_by(nodes) if name in scopes] if len(scopes) > 1 else []

    check_calls(None, contents)
    scopes.clear()  # or the weights would stay in memory until the garbage collector finds `contents`


def _called_by(nodes: Iterable[Any]) -> Iterator[str]:
    for node in nodes:
        yield node.op
        for value in node.attr.values():
            yield from (function.name for function in (value.func, *value.list.func))


def _check_wiring(node_defs: Iterable[Any]) -> None:
    """The only cycles must be loops of TF1, and those are held to the limit on nesting."""
    nodes = {node.name: node for node in node_defs}
    earlier = {name: _waited_for(node, nodes) for name, node in nodes.items()}
    depths: dict[str, int] = {}
    for name in post_order_of_all(nodes, earlier.__getitem__):
        if not all(other in depths for other in earlier[name]):
            raise Error(f"the graph is damaged: the node {name!r} depends on itself. Copy or export it again.")
        depths[name] = max(map(depths.__getitem__, earlier[name]), default=0) + _LOOP_LEVELS.get(nodes[name].op, 0)
        check_nesting(depths[name])


def _waited_for(node: Any, nodes: Mapping[str, Any]) -> list[str]:
    names = [name for tensor in node.input if (name := tensor.removeprefix("^").partition(":")[0]) in nodes]
    return [name for name in names if nodes[name].op not in _BACK_EDGES] if node.op.endswith("Merge") else names
