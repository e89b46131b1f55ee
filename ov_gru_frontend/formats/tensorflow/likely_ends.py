"""Guesses, from a graph's outline, where its inference part begins and ends."""

import re
from collections.abc import Iterable, Sequence

from .outline import Node, Outline, producer

# OpenVINO makes inputs of some of these, under names that nobody would guess.
FEEDERS = (
    *("IteratorGetNext", "IteratorGetNextSync", "MultiDeviceIteratorGetNextFromShard"),
    *("Unstage", "StagePeek", "MapUnstage", "MapUnstageNoKey", "OrderedMapUnstage", "OrderedMapUnstageNoKey"),
    *(f"QueueDequeue{how}{version}" for how in ("", "Many", "UpTo") for version in ("", "V2")),
)
SHAPE_READERS = ("Shape", "ShapeN", "Size", "Rank")
_NO_RESULT = re.compile(r"NoOp|Assert|(Assign|Save|Restore|Merge|Queue|Stack|TensorArray(Write|Size)).*|.*Summary.*")
RECURRENT_OPS = (
    *("LoopCond", "While", "StatelessWhile"),
    *("GRUBlockCell", "LSTMBlockCell", "CudnnRNN", "CudnnRNNV2", "CudnnRNNV3"),
)


def terminal_tensors(outline: Outline, cuts: Sequence[str] = ()) -> list[str]:
    """Results that nothing consumes, and that depend on the values of `cuts` or of an input that those leave."""
    saver = {producer(node.inputs[0]) for node in outline.with_op("RestoreV2") if node.inputs}
    cut_off = outline.upstream(cuts)
    starts = [*map(producer, cuts), *(node.name for node in entries(outline) if node.name not in cut_off)]
    live = outline.downstream(starts, SHAPE_READERS) - outline.downstream(saver)
    ends = [node for node in _in_order(outline, live) if not outline.consumers[node.name] and gives_result(node)]
    return [f"{node.name}:0" for node in [node for node in ends if not _ends_loop(outline, node)] or ends]


def cuts_around(
    outline: Outline, operations: Iterable[str], outputs: list[str], fed: list[str]
) -> tuple[list[str], list[str]]:
    """The inputs and outputs that leave out the given operations, in front of the network and behind it."""
    needed = outline.upstream(outputs, fed)
    obstacles = [node for node in outline.with_op(*operations) if node.name in needed]
    cells = outline.with_op(*RECURRENT_OPS, "Exit") or outline.with_op("Tanh")  # the latter where they are unrolled
    network = outline.downstream(node.name for node in cells)
    behind = outline.downstream(
        node.name for node in obstacles if node.name in network and node.op not in RECURRENT_OPS
    )
    last = [
        tensor
        for node in _in_order(outline, needed & behind)
        for tensor in node.inputs
        if producer(tensor) in network - behind
    ]
    new_outputs = list(dict.fromkeys([*last, *(name for name in outputs if producer(name) not in behind)]))
    in_front = {node.name for node in obstacles if node.name not in network}
    kept = outline.upstream(new_outputs, fed) - outline.upstream(f"{name}:0" for name in in_front)
    first = [
        tensor
        for node in _in_order(outline, kept)
        for tensor in node.inputs
        if producer(tensor) in in_front and tensor not in fed
    ]
    return list(dict.fromkeys(first)), new_outputs if last else []


def entries(outline: Outline) -> list[Node]:
    return outline.with_op("Placeholder", "PlaceholderWithDefault", "PyFunc", *FEEDERS)


def _in_order(outline: Outline, names: set[str]) -> list[Node]:
    return [node for node in outline.nodes.values() if node.name in names]


def gives_result(node: Node) -> bool:
    return bool(node.inputs) and not _NO_RESULT.fullmatch(node.op) and node.op != "PlaceholderWithDefault"


def _ends_loop(outline: Outline, node: Node) -> bool:
    """A loop hands out each of its variables, wanted or not."""
    if node.op == "Identity" and (loop := outline.nodes[producer(node.inputs[0])]).op.endswith("While"):
        return node.name.startswith(f"{loop.name}/")
    return node.op == "Exit"
