"""Guesses the rank of a placeholder that has no shape, from what reads it."""

import openvino as ov

from ..formats.tensorflow.outline import Node, Outline, producer
from ..graph.walk import reachable

_COPIES = ("Identity", "Cast", "Enter")
# The first row that names a reader decides.
_RANKS_OF_INTEGERS = (
    (2, {"Gather", "GatherV2", "ResourceGather", "OneHot"}),  # token ids
    (1, {"Max", "Min", "GreaterEqual", "ReverseSequence"}),  # lengths
    (0, {"Pack", "ExpandDims"}),  # a size
)
_RANKS_OF_REALS = (
    (3, {"Transpose", "TensorArrayScatterV3", "TensorListFromTensor", "Unpack", "ReverseSequence", "CudnnRNN"}),
    (2, {"Merge", "MatMul", "GRUBlockCell"}),  # a state
)


def likely_shape(outline: Outline, tensor: str) -> ov.PartialShape | None:
    """Every size is open, unless a Reshape tells it."""
    readers = _readers(outline, tensor)
    for reshape in (node for node in readers if node.op == "Reshape"):
        if (shape := outline.declared_shape(f"{reshape.name}:0")).rank.is_static:
            return shape
    is_real = (outline.declared_type(tensor) or ov.Type.f32).is_real()
    for rank, ops in _RANKS_OF_REALS if is_real else _RANKS_OF_INTEGERS:
        if any(node.op in ops for node in readers):
            return ov.PartialShape([-1] * rank)
    return None


def _readers(outline: Outline, tensor: str) -> list[Node]:
    copies = reachable([producer(tensor)], lambda name: (n.name for n in outline.consumers[name] if n.op in _COPIES))
    readers = [node for name in sorted(copies) for node in outline.consumers[name]]
    return [node for node in readers if node.op != "Reshape" or producer(node.inputs[0]) in copies]
