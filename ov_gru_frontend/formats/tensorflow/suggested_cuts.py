"""Proposes flags that make a graph convertible, and tries them before it does."""

import dataclasses

import openvino as ov

from ...errors import Error
from ..selection import Input, Selection
from ..source import Untranslatable
from .boundary import resolve
from .likely_ends import FEEDERS, cuts_around, is_for_training, likely_outputs, terminal_tensors
from .outline import CALLS, producer
from .staging import StagedGraph
from .translation import describe, translate

_ATTEMPTS = 3  # OpenVINO may name further obstacles once the first are gone


def suggest(staged: StagedGraph, selection: Selection) -> Selection | None:
    """A selection that leaves out input pipelines, training and untranslatable operations, if there are any."""
    outline, proposal, obstacles = staged.outline, selection, set(FEEDERS)
    if not selection.outputs and not staged.outputs and is_for_training(outline):
        proposal = dataclasses.replace(selection, outputs=tuple(likely_outputs(outline)))
    try:
        for _ in range(_ATTEMPTS):
            proposal = _cut_around(staged, proposal, obstacles)
            try:
                translate(staged, resolve(staged, proposal))
            except Untranslatable as error:
                obstacles |= error.operations
                if staged.inlined and outline.with_op(*CALLS) and not outline.with_op(*error.operations):
                    return suggest(dataclasses.replace(staged.inlined(), inlined=None), selection)
            else:
                return None if proposal is selection else proposal
    except Error:
        pass
    return None


def _cut_around(staged: StagedGraph, selection: Selection, operations: set[str]) -> Selection:
    boundary = resolve(staged, selection)
    outputs = [port.tensor for port in boundary.outputs] or terminal_tensors(staged.outline)
    first, last = cuts_around(staged.outline, operations, outputs, boundary.fed)
    if not first and not last:
        return selection
    inputs = [*(item for item in selection.inputs if item.name), *(_first_with_rank(staged, name) for name in first)]
    return Selection(tuple(inputs), tuple(last) or selection.outputs, selection.freeze)


def _first_with_rank(staged: StagedGraph, tensor: str) -> Input:
    """What an untranslated operation gives has no shape. Often a Reshape follows, and is the better input."""
    candidate = tensor
    for _ in range(4):
        shape: ov.PartialShape = describe(staged, [candidate])[candidate][1]
        if shape.rank.is_static:
            return Input(candidate, shape)
        consumers = [node for node in staged.outline.consumers[producer(candidate)] if candidate in node.inputs]
        if len(consumers) != 1 or consumers[0].op not in ("Identity", "Reshape", "Cast", "Squeeze", "ExpandDims"):
            break
        candidate = f"{consumers[0].name}:0"
    return Input(tensor)
