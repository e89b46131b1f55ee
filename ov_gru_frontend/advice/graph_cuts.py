"""Proposes flags that make a graph convertible, and tries them before it does."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import openvino as ov

from ..errors import Error
from ..formats.selection import GivenInput, PortSelection
from ..formats.source import Untranslatable
from ..formats.tensorflow.boundary import resolve, shapeless, wanted_tensors
from ..formats.tensorflow.ends import FEEDERS, in_order, is_for_training
from ..formats.tensorflow.failures import is_loop_part
from ..formats.tensorflow.outline import CALLS, producer
from ..formats.tensorflow.staging import StagedGraph
from ..formats.tensorflow.translation import describe, translate
from .likely_shapes import likely_shape
from .switches import inference_values
from .training import RECURRENT_OPS, Network, has_loss

_ATTEMPTS = 4  # OpenVINO may name further obstacles once the first are gone


def suggest_cuts(staged: StagedGraph, selection: PortSelection) -> PortSelection | None:
    """A selection that leaves out input pipelines, training and untranslatable operations, if there are any."""
    outline, obstacles = staged.outline, set(FEEDERS)
    try:
        network = _for_inference(staged, selection)
        for _ in range(_ATTEMPTS):
            proposal = _with_ranks(staged, _switched_off(staged, _cut_around(staged, network, obstacles)))
            try:
                translate(staged, resolve(staged, proposal))
            except Untranslatable as error:
                if staged.inlined and outline.with_op(*CALLS) and not outline.with_op(*error.operations):
                    return suggest_cuts(replace(staged.inlined(), inlined=None), selection)
                if not (further := {op for op in error.operations - obstacles if not is_loop_part(op)}):
                    return None
                obstacles |= further
            else:
                return None if proposal is selection else proposal
    except Error:
        pass
    return None


def switches(staged: StagedGraph, selection: PortSelection) -> dict[str, bool | int]:
    """What is left to freeze for inference, by the names that the user knows."""
    boundary = resolve(staged, selection)
    named = {item.name for item in selection.inputs}
    fed = [port.tensor for port in boundary.inputs if port.name in named or port.tensor not in staged.inputs.values()]
    frozen = {tensor: np.asarray(value, object) for tensor, value in boundary.frozen.items()}
    outputs, is_training = wanted_tensors(staged, boundary), is_for_training(staged.outline)
    values = inference_values(staged.outline, outputs, fed, frozen, with_constants=is_training)
    return {staged.known_name(tensor).removesuffix(":0"): value for tensor, value in values.items()}


def _for_inference(staged: StagedGraph, selection: PortSelection) -> PortSelection:
    if not is_for_training(staged.outline) and not has_loss(staged.outline):
        return selection
    network = Network(staged.outline)
    if not selection.outputs and not staged.outputs:
        selection = replace(selection, outputs=tuple(network.outputs()))
    boundary = resolve(staged, selection)
    inputs = network.inputs(wanted_tensors(staged, boundary), boundary.fed)
    return _adding(staged, selection, (_first_with_rank(staged, tensor) for tensor in inputs))


def _cut_around(staged: StagedGraph, selection: PortSelection, operations: set[str]) -> PortSelection:
    """With inputs and outputs that leave out the given operations, in front of the network and behind it."""
    outline, boundary = staged.outline, resolve(staged, selection)
    outputs, fed = wanted_tensors(staged, boundary), boundary.fed
    needed = outline.upstream(outputs, fed)
    obstacles = [node for node in outline.with_op(*operations) if node.name in needed]
    cells = outline.with_op(*RECURRENT_OPS, "Exit") or outline.with_op("Tanh")  # the latter where they are unrolled
    network = outline.downstream(node.name for node in cells)
    behind = outline.downstream(
        node.name for node in obstacles if node.name in network and node.op not in RECURRENT_OPS
    )
    last = [
        tensor
        for node in in_order(outline, needed & behind)
        for tensor in node.inputs
        if producer(tensor) in network - behind
    ]
    new_outputs = list(dict.fromkeys([*last, *(name for name in outputs if producer(name) not in behind)]))
    in_front = {node.name for node in obstacles if node.name not in network}
    kept = outline.upstream(new_outputs, fed) - outline.upstream(f"{name}:0" for name in in_front)
    first = [
        tensor
        for node in in_order(outline, kept)
        for tensor in node.inputs
        if producer(tensor) in in_front and tensor not in fed
    ]
    selection = _adding(staged, selection, (_first_with_rank(staged, tensor) for tensor in dict.fromkeys(first)))
    return replace(selection, outputs=tuple(new_outputs)) if last else selection


def _switched_off(staged: StagedGraph, selection: PortSelection) -> PortSelection:
    values = switches(staged, selection)
    return replace(selection, freeze={**selection.freeze, **values}) if values else selection


def _with_ranks(staged: StagedGraph, selection: PortSelection) -> PortSelection:
    boundary = resolve(staged, selection)
    tensors = shapeless(staged, boundary)
    shapes = {tensor: shape for tensor in tensors if (shape := likely_shape(staged.outline, tensor)) is not None}
    names = {tensor: staged.known_name(tensor) for tensor in shapes} | {p.tensor: p.name for p in boundary.inputs}
    return _adding(staged, selection, (GivenInput(names[tensor], shape) for tensor, shape in shapes.items()))


def _adding(staged: StagedGraph, selection: PortSelection, inputs: Iterable[GivenInput]) -> PortSelection:
    """The inputs that were there get names, as a selection names all or none."""
    if not (added := {str(item.name): item for item in inputs}):
        return selection
    ports = resolve(staged, selection).inputs
    own = {port.name: replace(item, name=port.name) for item, port in zip(selection.inputs, ports, strict=False)}
    return replace(selection, inputs=tuple({**own, **added}.values()))


def _first_with_rank(staged: StagedGraph, tensor: str) -> GivenInput:
    """What an untranslated operation gives has no shape. Often a Reshape follows, and is the better input."""
    candidate = tensor
    for _ in range(4):
        consumers = [node for node in staged.outline.consumers[producer(candidate)] if candidate in node.inputs]
        following = consumers[0].op if len(consumers) == 1 else None
        if following != "PlaceholderWithDefault":  # which is where the author meant it to be fed
            shape: ov.PartialShape = describe(staged, [candidate])[candidate][1]
            if shape.rank.is_static:
                return GivenInput(candidate, shape)
            if following not in ("Identity", "Reshape", "Cast", "Squeeze", "ExpandDims"):
                break
        candidate = f"{consumers[0].name}:0"
    return GivenInput(tensor)
