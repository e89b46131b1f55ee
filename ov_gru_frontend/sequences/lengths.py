"""A sequence operation's real lengths, as a mask.

The operation gives 0 where a mask holds the state: past a row's length, and as the final states of a row of length 0.
"""

from collections.abc import Sequence

import openvino as ov
import openvino.opset13 as ops

from ..graph.build import integers, scalar_like, size_of, squeeze, unsqueeze
from ..terms.evaluate import elements, uniform
from ..terms.lift import Lifter
from ..terms.operations import Broadcast
from ..terms.term import Term

# The cuDNN translator gives a node with real lengths the largest float as its clip. That keeps the CPU device off its
# primitive, so the node is right even in a host without Python. Saving may round the number.
_IDLE_CLIP = 3.4e38


def _has_idle_clip(node: ov.Node) -> bool:
    return bool(node.get_attributes()["clip"] >= _IDLE_CLIP)


def clip_of(node: ov.Node) -> float:
    """0 where it clips nothing."""
    return 0.0 if _has_idle_clip(node) else float(node.get_attributes()["clip"])


def has_real_lengths(node: ov.Node, lift: Lifter) -> bool:
    """Whether they may cut a row short."""
    x, *_, lengths = node.input_values()[:-3]
    return _has_idle_clip(node) or not are_full(lift(lengths), lift(x))


def are_full(lengths: Term, x: Term) -> bool:
    if not x.ranked:
        return False
    if (length := uniform(lengths)) is not None:
        return length == x.shape[1].static
    values = elements(lengths.args[0] if isinstance(lengths.op, Broadcast) else lengths)
    return values is not None and all(item.equals(x.shape[1]) for item in values)


def as_mask(lengths: ov.Output, x: ov.Output) -> ov.Output:
    """Boolean [N, T]."""
    positions = ops.range(integers(0), squeeze(size_of(x, 1), 0), integers(1), "i64")
    return ops.less(positions, unsqueeze(ops.convert(lengths, ov.Type.i64).output(0), 1)).output(0)


def replace_outputs(node: ov.Node, directions: Sequence[Sequence[ov.Output]], mask: ov.Output | None) -> None:
    """Each direction gives every step's state and then the final ones. `mask` is that of the node's lengths."""
    for old, parts in zip(node.outputs(), zip(*directions, strict=True), strict=False):
        stacked = [unsqueeze(part, 1) for part in parts]
        new = stacked[0] if len(stacked) == 1 else ops.concat(stacked, 1).output(0)
        if mask is not None:
            kept = ops.reduce_logical_or(mask, integers(1), True).output(0) if old.get_index() else unsqueeze(mask, 1)
            new = ops.select(unsqueeze(kept, -1), new, scalar_like(0, new)).output(0)
        old.replace(new)
