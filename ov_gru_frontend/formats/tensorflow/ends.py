"""The ends of a graph that names none, and whether it is one for training, whose ends mean nothing."""

import re
from collections.abc import Sequence

from .outline import Node, Outline, is_write, producer

# OpenVINO makes inputs of some of these, under names that nobody would guess.
FEEDERS = (
    *("IteratorGetNext", "IteratorGetNextSync", "MultiDeviceIteratorGetNextFromShard"),
    *("Unstage", "StagePeek", "MapUnstage", "MapUnstageNoKey", "OrderedMapUnstage", "OrderedMapUnstageNoKey"),
    *(f"QueueDequeue{how}{version}" for how in ("", "Many", "UpTo") for version in ("", "V2")),
)
SHAPE_READERS = ("Shape", "ShapeN", "Size", "Rank")
_NO_RESULT = re.compile(r"NoOp|Assert|(Assign|Save|Restore|Merge|Queue|Stack|TensorArray(Write|Size)).*|.*Summary.*")
_OPTIMISER = re.compile(r"(Resource)?(Sparse)?Apply[A-Z]")
GRADIENT = re.compile(r"(^|/)(gradients|gradient_tape)(_\d+)?/")


def terminal_tensors(outline: Outline, cuts: Sequence[str] = ()) -> list[str]:
    """Results that nothing consumes, and that depend on the values of `cuts` or of an input that those leave."""
    saver = {producer(node.inputs[0]) for node in outline.with_op("RestoreV2") if node.inputs}
    cut_off = outline.upstream(cuts)
    starts = [*map(producer, cuts), *(node.name for node in entries(outline) if node.name not in cut_off)]
    live = outline.downstream(starts, SHAPE_READERS) - outline.downstream(saver)
    ends = [node for node in in_order(outline, live) if not outline.consumers[node.name] and gives_result(node)]
    return [f"{node.name}:0" for node in [node for node in ends if not _ends_loop(outline, node)] or ends]


def entries(outline: Outline) -> list[Node]:
    return outline.with_op("Placeholder", "PlaceholderWithDefault", "PyFunc", *FEEDERS)


def in_order(outline: Outline, names: set[str]) -> list[Node]:
    return [node for node in outline.nodes.values() if node.name in names]


def gives_result(node: Node) -> bool:
    return bool(node.inputs) and not _NO_RESULT.fullmatch(node.op) and node.op != "PlaceholderWithDefault"


def _ends_loop(outline: Outline, node: Node) -> bool:
    """A loop hands out each of its variables, wanted or not."""
    if node.op == "Identity" and (loop := outline.nodes[producer(node.inputs[0])]).op.endswith("While"):
        return node.name.startswith(f"{loop.name}/")
    return node.op == "Exit"


def is_for_training(outline: Outline) -> bool:
    """Some optimisers, such as Keras's, have no operation of their own."""
    if any(_OPTIMISER.match(node.op) for node in outline.nodes.values()):
        return True
    return any(is_write(outline.nodes[name].op) for name in outline.downstream(filter(GRADIENT.search, outline.nodes)))
