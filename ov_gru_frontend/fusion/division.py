"""Decides which of a graph's layers become nodes, and which stay with the device.

A layer's *level* counts how often the longest path to it has left the layers for other nodes. Each level is one
program, so no path leads out of one and back into it. A layer in front of all recurrences goes with those that read it.
"""

from collections.abc import Container, Hashable, Iterable, Iterator
from itertools import chain
from typing import TypeAlias

import openvino as ov

from ..graph.variables import assigned
from ..graph.walk import post_order_of_all
from ..layers.sizes import Size
from ..layers.tensors import Layer, Outside, Tensor, layers_giving
from ..terms.lift import Lifter
from ..terms.term import INDEX_TYPES
from .layers import LayerReader

Item: TypeAlias = ov.Output | Layer


class Division:
    def __init__(self, graph: ov.Model, reader: LayerReader, lift: Lifter, cut: Container[Hashable]) -> None:
        """Goes back from the graph's ends, so that each export takes in as many layers as it can."""
        self._reader, self._lift, self._cut = reader, lift, cut
        self.exports: dict[ov.Output, Tensor] = {}  # what the rest of the graph needs of the layers
        self.measured: dict[ov.Output, Tensor] = {}  # the same where it needs only the shape, by the output that has it
        self.whole = {own.base for term, own in reader.tensors.items() if own and term.dtype in INDEX_TYPES}
        self.behind: set[Layer] = set()  # the recurrences, and all that follows from one
        for layer in layers_giving(reader.tensors.values()):
            if layer.recurrence or any(own.layer in self.behind for own in layer.reads()):
                self.behind.add(layer)

        ends = [*(result.input_value(0) for result in graph.get_results()), *map(assigned, graph.get_sinks())]
        reads = [node.output(0) for node in graph.get_ordered_ops() if node.get_type_name() == "ReadValue"]
        self._ends = set(ends)
        self.levels: dict[Item, int] = {}
        needs: dict[Item, list[Item]] = {}
        for item in post_order_of_all([*ends, *reads], lambda item: needs.setdefault(item, self._needs(item))):
            leaves = (self.levels[need] + (need in self.exports) for need in needs[item])
            self.levels[item] = max(leaves, default=0)

    def _needs(self, item: Item) -> list[Item]:
        if isinstance(item, Layer):
            return [*chain.from_iterable(map(_base_of, item.reads())), *_inputs_in(item.sizes())]
        node, tensor = item.get_node(), self._reader(item)
        if tensor and not tensor.is_rounded and (tensor.layer in self.behind or self._is_a_spare_end(item, tensor)):
            self.exports[item] = tensor
            return [*_base_of(tensor), *_inputs_in(tensor.sizes())]
        if node.get_type_name() == "ShapeOf" and item not in self._cut:
            tensor = self._reader(node.input_value(0))
            if tensor and tensor.layer:
                self.measured[item] = tensor
                return list(_inputs_in(tensor.shape))
        return list(node.input_values())

    def _is_a_spare_end(self, item: ov.Output, tensor: Tensor) -> bool:
        """Such as the buffer of a stream. It may be all that keeps the model from being one node."""
        value = tensor.base.value if isinstance(tensor.base, Outside) else item
        is_a_view = value != item and value.get_node().get_type_name() in ("Parameter", "ReadValue")
        return item in self._ends and item not in self._cut and (is_a_view or tensor.layer is not None)

    def misplaced(self) -> set[Hashable]:
        """What should be cut, to stay outside."""
        layers = {item for item in self.levels if isinstance(item, Layer)}
        useful = {self.levels[layer] for layer in layers if layer.recurrence}
        idle = {layer for layer in layers & self.behind if self.levels[layer] not in useful}
        cut: set[Hashable] = {term for term, tensor in self._reader.tensors.items() if tensor and tensor.layer in idle}
        for output, tensor in self.exports.items():
            if self.levels[output] not in useful:
                cut.add(self._lift(output) if tensor.layer in self.behind else output)

        stays = (item for item in self.levels if not isinstance(item, Layer) and item not in self.exports)
        for output in stays:  # the device computes it anyway
            if (own := self._reader(output)) and (layer := own.layer) and layer.weights and layer in layers:
                cut.add(self._lift(output))
        checked = frozenset().union(*(tensor.conditions for tensor in self.exports.values()))
        return cut | {output for output, tensor in self.measured.items() if not tensor.conditions <= checked}


def _base_of(tensor: Tensor) -> list[Item]:
    return [tensor.layer] if tensor.layer else [tensor.base.value] if isinstance(tensor.base, Outside) else []


def _inputs_in(sizes: Iterable[Size]) -> Iterator[ov.Output]:
    return (atom.place[0].value for size in dict.fromkeys(sizes) for atom in size.axes())
