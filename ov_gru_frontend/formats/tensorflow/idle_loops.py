"""Hides the TF1 loops that the outputs do not need, such as those of the gradients.

OpenVINO translates every NextIteration and all that feeds it, wherever the graph is cut. It may then fail on a loss, or
on a part of the batch that is not fed.
"""

from collections.abc import Collection, Iterable

from ...graph.walk import reachable
from .outline import producer
from .staging import StagedGraph, graph_def_in, read_message, with_message


def without_idle_loops(staged: StagedGraph, roots: Iterable[str], fed: Collection[str] = ()) -> StagedGraph:
    """`roots` are the nodes that must run."""
    nodes = staged.outline.nodes

    def earlier(name: str) -> Iterable[str]:
        node = nodes[name]
        return (*(producer(t) for t in node.inputs if t not in fed), *filter(nodes.__contains__, node.controls))

    needed = reachable((name for name in roots if f"{name}:0" not in fed), earlier)
    if all(node.name in needed for node in staged.outline.with_op("LoopCond")):
        return staged
    message = read_message(staged)
    for node in graph_def_in(message).node:
        if node.op == "NextIteration" and node.name not in needed:
            node.op = "Identity"
    return with_message(staged, message)
