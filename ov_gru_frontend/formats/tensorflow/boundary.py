"""Resolves the names of a selection to tensors of a TensorFlow graph."""

from collections.abc import Mapping
from dataclasses import dataclass

import openvino as ov
from numpy.typing import ArrayLike

from ...errors import Error
from ..selection import PortSelection, unknown_name
from ..source import Untranslatable
from .ends import is_for_training, terminal_tensors
from .outline import CALLS, producer, with_port
from .staging import StagedGraph


class TrainingGraph(Untranslatable):
    """Its outputs must be named."""


@dataclass(frozen=True)
class TensorPort:
    tensor: str
    name: str  # as the user gave it
    names: set[str]  # in the converted model
    shape: ov.PartialShape | None = None
    type: ov.Type | None = None


@dataclass(frozen=True)
class Boundary:
    inputs: tuple[TensorPort, ...]  # other placeholders that the outputs need become inputs too
    outputs: tuple[TensorPort, ...]  # none: OpenVINO takes every node that has no consumer
    frozen: Mapping[str, ArrayLike]  # by tensor
    is_cut: bool

    @property
    def fed(self) -> list[str]:
        return [*(port.tensor for port in self.inputs), *self.frozen]


def wanted_tensors(staged: StagedGraph, boundary: Boundary) -> list[str]:
    return [port.tensor for port in boundary.outputs] or terminal_tensors(staged.outline)


def shapeless(staged: StagedGraph, boundary: Boundary) -> list[str]:
    """The placeholders that the outputs need, and whose rank neither the graph nor the user gives."""
    outline = staged.outline
    only_named = {port.tensor for port in boundary.inputs if port.shape is None}
    bare = [f"{node.name}:0" for node in outline.with_op("Placeholder")]
    needed = outline.upstream(wanted_tensors(staged, boundary), set(boundary.fed) - only_named.intersection(bare))
    return [tensor for tensor in bare if producer(tensor) in needed and outline.declared_shape(tensor).rank.is_dynamic]


def reaching(staged: StagedGraph, selection: PortSelection) -> StagedGraph:
    """The graph, with its functions inlined if the selection names a tensor that is not in plain sight."""
    signature = {**staged.inputs, **staged.outputs}
    unknown = [name for name in selection.names if _find_tensor(staged, name, signature) is None]
    if not unknown or staged.inlined is None or not staged.outline.with_op(*CALLS):
        return staged
    try:
        return staged.inlined()
    except Error as error:
        raise Error(f"{_unknown_tensor(staged, unknown[0], signature)} To search further, {error}") from None


def tensor_behind(staged: StagedGraph, name: str, signature: Mapping[str, str]) -> str:
    tensor = _find_tensor(staged, name, signature)
    if tensor is None:
        raise _unknown_tensor(staged, name, signature)
    return tensor


def _find_tensor(staged: StagedGraph, name: str, signature: Mapping[str, str]) -> str | None:
    if name in signature or name in staged.layers:
        return signature.get(name) or staged.layers[name]
    if producer(name) in staged.outline.nodes:
        return with_port(name)
    # Inlining puts the names of the calls in front of the names that the model's author gave.
    nested = [node for node in staged.outline.nodes if node.endswith(f"PartitionedCall/{producer(name)}")]
    return with_port(name).replace(producer(name), nested[0], 1) if len(nested) == 1 else None


def _unknown_tensor(staged: StagedGraph, name: str, signature: Mapping[str, str]) -> Error:
    return unknown_name("tensor", name, [*signature, *(f"{node}:0" for node in staged.outline.nodes)])


def resolve(staged: StagedGraph, selection: PortSelection) -> Boundary:
    outline = staged.outline

    def port(name: str, signature: Mapping[str, str]) -> tuple[str, str, set[str]]:
        tensor = tensor_behind(staged, name, signature)
        if name in signature or name in staged.layers:
            return tensor, name, {name}
        return tensor, name, {name, with_port(name), *(known for known, same in signature.items() if same == tensor)}

    frozen = {port(name, staged.inputs)[0]: value for name, value in selection.freeze.items()}
    own = staged.inputs or {f"{node.name}:0": f"{node.name}:0" for node in outline.with_op("Placeholder")}
    described = selection.named_inputs(name for name, tensor in own.items() if tensor not in frozen)
    inputs = [TensorPort(*port(name, staged.inputs), item.shape, item.type) for name, item in described.items()]
    fed = [*(item.tensor for item in inputs), *frozen]
    if repeated := [tensor for tensor in fed if fed.count(tensor) > 1]:
        raise Error(f"{repeated[0]!r} is named twice among the inputs and frozen inputs. Name it once.")

    inner = [item.tensor for item in inputs if outline.nodes[producer(item.tensor)].op != "Placeholder"]
    cuts = [tensor for tensor in inner if tensor not in staged.inputs.values()]  # a signature may feed any tensor
    names = selection.outputs or tuple(staged.outputs) or _default_outputs(staged, cuts)
    outputs = [TensorPort(*port(name, staged.outputs)) for name in dict.fromkeys(names)]
    others = {name: tensor for name, tensor in staged.inputs.items() if tensor not in fed}
    if cuts:
        needed = outline.upstream((item.tensor for item in outputs), fed)
        others = {name: tensor for name, tensor in others.items() if producer(tensor) in needed}
    inputs += [TensorPort(*port(name, staged.inputs)) for name in others]
    return Boundary(tuple(inputs), tuple(outputs), frozen, is_cut=bool(cuts or selection.outputs))


def _default_outputs(staged: StagedGraph, cuts: list[str]) -> list[str]:
    if not cuts and not staged.path.is_dir():
        return []
    if is_for_training(staged.outline):
        raise TrainingGraph("it is a training graph.")
    tensors = terminal_tensors(staged.outline, cuts)
    if not tensors:
        raise Error("it has no signature, and nothing that depends on an input. Name its outputs with --output.")
    return tensors
