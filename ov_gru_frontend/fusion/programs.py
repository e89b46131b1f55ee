"""Builds a kernel node for each level of a graph's layers, and splices those nodes in."""

from collections.abc import Hashable
from functools import cache, reduce

import openvino as ov
import openvino.opset13 as ops

from ..graph.build import integers, size_of
from ..layers.sizes import Atom, Size
from ..layers.tensors import Base, Layer, Output, Program, Result, Tensor, layers_giving
from ..safeguards.dilation import restore_dilations
from ..targets.kernel import KernelTarget
from ..terms.emit import Emitter
from ..terms.lift import Lifter
from ..terms.rules import RULES, literal_reshape
from .division import Division
from .layers import LayerReader
from .raised import RaisedNode

_LITERAL = ("PRelu", "Tile")  # their readers do better than their rules. That of Tile holds only at today's sizes
_RULES = {**{name: rule for name, rule in RULES.items() if name not in _LITERAL}, "Reshape": literal_reshape}
_OPERATORS = {
    "plus": ops.add,
    "over": ops.divide,
    "min": ops.minimum,
    "max": ops.maximum,
    "common": lambda a, b: ops.select(ops.equal(a, integers([1])), b, a),
}


def lower_programs(graph: ov.Model, target: KernelTarget) -> None:
    nodes = [node for node in graph.get_ordered_ops() if isinstance(node, RaisedNode)]
    if nodes:
        restore_dilations(graph)
    for real in dict.fromkeys(node.real for node in nodes):
        division = _divided(graph, lift := Lifter(rules=_RULES), real)
        built = _build(division, getattr(ov.Type, real), target)
        for old, tensor in division.measured.items():
            built[old] = _shape_of(tensor)
        for old, new in built.items():  # only now, as one program's inputs may follow from another's outputs
            wanted = old.get_element_type()
            own = new if new.get_element_type() == wanted else ops.convert(new, wanted).output(0)
            Emitter(lift).rewire(old, own, lift(old))


def _divided(graph: ov.Model, lift: Lifter, real: str) -> Division:
    cut: set[Hashable] = set()
    while True:
        division = Division(graph, LayerReader(graph, lift, real, cut), lift, cut)
        if (misplaced := division.misplaced()) <= cut:
            return division
        cut |= misplaced


def _homes(division: Division) -> dict[Layer, int]:
    """The level of each layer that must run only once. Any other is part of each program that reads it."""
    homes = {layer: division.levels[layer] for layer in division.behind if layer in division.levels}
    readers = [(level, layer.reads()) for layer, level in homes.items()]
    readers += [(division.levels[old], [tensor]) for old, tensor in division.exports.items()]
    for level, tensors in sorted(readers, key=lambda reader: reader[0]):
        homes |= {layer: level for layer in layers_giving(tensors, homes) if layer.is_trained}
    return homes


def _build(division: Division, real: ov.Type, target: KernelTarget) -> dict[ov.Output, ov.Output]:
    levels = division.levels
    wanted = {old: Output(tensor, not old.get_element_type().is_real()) for old, tensor in division.exports.items()}
    homes = _homes(division)
    used = {*homes.values(), *(levels[old] for old in wanted)}
    outputs: dict[int, dict[Output, None]] = {level: {} for level in sorted(used)}
    for old, output in wanted.items():
        outputs[levels[old]][output] = None

    def handed_on(base: Base) -> Output:
        """Integers go as such, since a device may narrow the floats between two nodes."""
        return Output(Tensor.of(base), base in division.whole)

    layers: dict[int, list[Layer]] = {}
    for level in reversed(outputs):
        tensors = [output.tensor for output in outputs[level]]
        layers[level] = list(layers_giving(tensors, {layer for layer, home in homes.items() if home < level}))
        for tensor in (*tensors, *(own for layer in layers[level] for own in layer.reads())):
            if (layer := tensor.layer) and homes.get(layer, level) < level:
                outputs[homes[layer]][handed_on(tensor.base)] = None

    ports: dict[tuple[int, Output], ov.Output] = {}
    elsewhere: dict[Base, ov.Output] = {}
    for level, own in outputs.items():
        node = target.lower(Program(_ordered(layers[level]), list(own), real, dict(elsewhere)))
        for output, port in zip(own, node.outputs(), strict=True):
            ports[level, output] = port
            base = output.tensor.base
            if isinstance(base, Result) and base.layer in homes and output == handed_on(base):
                elsewhere[base] = port
    return {old: ports[levels[old], output] for old, output in wanted.items()}


def _ordered(layers: list[Layer]) -> list[Layer]:
    """Layers that read the same, as two directions do, end up next to each other."""
    depths: dict[Layer | None, int] = {}
    for layer in layers:
        depths[layer] = 1 + max((depths.get(own.layer, 0) for own in layer.reads()), default=0)
    return sorted(layers, key=lambda own: (depths[own], not own.recurrence, own.settings.get("direction") == "reverse"))


def _shape_of(tensor: Tensor) -> ov.Output:
    """From the shapes of other nodes' values."""

    def of_size(size: Size) -> ov.Output:
        factors = [*[integers([size.factor])] * (size.factor != 1 or not size.atoms), *map(of_atom, size.atoms)]
        return reduce(lambda a, b: ops.multiply(a, b).output(0), factors)

    @cache
    def of_atom(atom: Atom) -> ov.Output:
        if atom.operands:
            return reduce(lambda a, b: _OPERATORS[atom.operator](a, b).output(0), map(of_size, atom.operands))
        return size_of(atom.place[0].value, atom.place[1])

    return ops.concat([integers([]), *map(of_size, tensor.shape)], 0).output(0)
