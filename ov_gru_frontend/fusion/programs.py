"""Decides which of a graph's recurrences, with the layers around them, become one node, and splices those nodes in.

A layer's *level* counts how often the longest path to it has left the layers for other nodes. Neighbours of one level
share a program. So no path leads out of a program and back into it.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import NamedTuple

import openvino as ov
import openvino.opset13 as ops

from ..graph.build import time_first, unsqueeze
from ..graph.walk import post_order_of_all, reachable
from ..layers.layer import Layer, Outside, Part, Program, Result
from ..targets.kernel import KernelTarget
from ..terms.emit import Emitter
from ..terms.lift import Lifter
from ..terms.rules import RULES, literal_reshape
from .layers import LayerReader
from .raised import RecurrenceNode


class _Export(NamedTuple):
    """What the rest of the graph needs of the layers."""

    parts: tuple[Result, ...]
    time_major: bool


def lower_programs(graph: ov.Model, target: KernelTarget) -> None:
    nodes = [node for node in graph.get_ordered_ops() if isinstance(node, RecurrenceNode)]
    if not nodes:
        return
    for node in nodes:
        if node.recurrence.is_one_step:
            node.output(0).replace(unsqueeze(node.finals[0], 1))
    lift = Lifter(rules={**RULES, "Reshape": literal_reshape})
    levels, exports = _walk(graph, LayerReader(nodes, lift))
    groups = list(_groups(levels))
    home = {layer: place for place, group in enumerate(groups) for layer in group}

    wanted: dict[int, dict[tuple[Result, ...], None]] = defaultdict(dict)
    crossing = [(part,) for layer in levels for part in _results(layer.sources) if home[part.layer] != home[layer]]
    for parts in (*(piece for export in exports.values() for piece in _pieces(export.parts, home)), *crossing):
        wanted[home[parts[0].layer]][parts] = None

    built: dict[tuple[Result, ...], ov.Output] = {}
    for place, group in enumerate(groups):
        node = target.lower(_program(group, list(wanted[place]), built))
        built.update(zip(wanted[place], node.outputs(), strict=True))

    # Only now, as one program's operands may be another's outputs.
    for old, export in exports.items():
        pieces = [built[piece] for piece in _pieces(export.parts, home)]
        new = ops.concat(pieces, -1).output(0) if pieces[1:] else pieces[0]
        Emitter(lift).rewire(old, time_first(new) if export.time_major else new, lift(old))


def _walk(graph: ov.Model, reader: LayerReader) -> tuple[dict[Layer, int], dict[ov.Output, _Export]]:
    """Back from the graph's ends, so that each export takes in as many layers as it can. Gives the layers in order."""
    exports: dict[ov.Output, _Export] = {}
    needs: dict[ov.Output | Layer, list[ov.Output | Layer]] = {}

    def needed_by(item: ov.Output | Layer) -> list[ov.Output | Layer]:
        if isinstance(item, Layer):
            return [
                *(part.layer if isinstance(part, Result) else part.value for part in item.sources),
                *(operand.value for operand in item.operands.values()),
            ]
        for time_major in (False, True):
            if parts := reader.results_in(item, time_major=time_major):
                exports[item] = _Export(parts, time_major)
                return [part.layer for part in parts]
        return list(item.get_node().input_values())

    ends = [source for end in (*graph.get_results(), *graph.get_sinks()) for source in end.input_values()]
    levels: dict[ov.Output | Layer, int] = {}
    for item in post_order_of_all(ends, lambda item: needs.setdefault(item, needed_by(item))):
        levels[item] = max((levels[need] for need in needs[item]), default=0) + (item in exports)
    return {item: level for item, level in levels.items() if isinstance(item, Layer)}, exports


def _groups(levels: dict[Layer, int]) -> Iterator[list[Layer]]:
    """From the lowest level up. Layers that read the same, as two directions do, end up next to each other."""
    links: dict[Hashable, list[Hashable]] = defaultdict(list)
    depths: dict[Layer, int] = {}
    for layer, level in levels.items():
        depths[layer] = 1 + max((depths[part.layer] for part in _results(layer.sources)), default=0)
        for read in (layer, *(part.layer if isinstance(part, Result) else part for part in layer.sources)):
            links[layer].append((read, level))
            links[read, level].append(layer)

    def order(layer: Layer) -> tuple[int, int, bool, bool]:
        return levels[layer], depths[layer], not layer.recurrence, layer.settings.get("direction") == "reverse"

    places = {layer: place for place, layer in enumerate(sorted(levels, key=order))}
    grouped: set[Layer] = set()
    for first in places:
        if first not in grouped:
            linked: set[Hashable] = reachable([first], links.__getitem__)
            group = [item for item in linked if isinstance(item, Layer)]
            grouped.update(group)
            yield sorted(group, key=places.__getitem__)


def _program(
    group: list[Layer], outputs: list[tuple[Result, ...]], built: dict[tuple[Result, ...], ov.Output]
) -> Program:
    """With the results of other programs as inputs from outside."""
    own: dict[Layer, Layer] = {}

    def inside(part: Result) -> Result:
        return part._replace(layer=own[part.layer])

    def source(part: Part) -> Part:
        if isinstance(part, Outside):
            return part
        return inside(part) if part.layer in own else Outside(built[part,], part.width, part.has_steps)

    for layer in group:
        own[layer] = replace(layer, sources=tuple(map(source, layer.sources)))
    return Program(list(own.values()), [tuple(map(inside, parts)) for parts in outputs])


def _pieces(parts: tuple[Result, ...], home: dict[Layer, int]) -> list[tuple[Result, ...]]:
    """A program joins only its own results."""
    return [parts] if len({home[part.layer] for part in parts}) == 1 else [(part,) for part in parts]


def _results(parts: tuple[Part, ...]) -> list[Result]:
    return [part for part in parts if isinstance(part, Result)]
