"""The `Source` of a Keras model, which suggests cuts behind its layers for text by their names."""

from dataclasses import dataclass, replace
from typing import Protocol

import openvino as ov

from ...errors import Error
from ..selection import Input, Selection
from ..source import Source, Translation, Untranslatable
from ..tensorflow.boundary import resolve
from ..tensorflow.graph_source import GraphSource
from ..tensorflow.staging import StagedGraph
from ..tensorflow.text import TABLE, text_sources


class Tracer(Protocol):
    def __call__(self, selection: Selection, /, *, every_layer: bool = False) -> StagedGraph:
        """With `every_layer`, the graph's `layers` are all that were called, in that order."""


@dataclass(frozen=True)
class LayeredSource(GraphSource):
    trace: Tracer | None = None

    def translate(self, *, plugin: bool = True) -> Translation:
        """Behind a table OpenVINO knows no shapes, and would complain of those."""
        outline, boundary = self.staged.outline, resolve(self.staged, self.selection)
        needed = outline.upstream((port.tensor for port in boundary.outputs), boundary.fed)
        if tables := [node for node in outline.with_op(TABLE) if node.name in needed]:
            scope = outline.consumers[tables[0].name][0].name.rpartition("/")[0]
            raise Untranslatable(f"{scope!r} looks values up in a table, which does not convert.", frozenset({TABLE}))
        return super().translate(plugin=plugin)

    def suggest(self) -> Source | None:
        if self.trace is None or not text_sources(self.staged.outline):
            return super().suggest()
        try:
            cuts = _behind_text(self.trace(self.selection, every_layer=True), self.selection)
            if cuts is None:
                return super().suggest()
            part = GraphSource.traced(self.trace, cuts)
            if further := part.suggest():  # as for text at the other end
                return further
            part.translate()
        except Error:
            return super().suggest()
        return part


def _behind_text(staged: StagedGraph, selection: Selection) -> Selection | None:
    """With an input at each first layer that gives numbers, short of any layer that has weights."""
    outline, text = staged.outline, text_sources(staged.outline)
    named = selection.named_inputs(name for name in staged.inputs if name not in selection.freeze)
    cuts = {name: tensor for name, tensor in staged.layers.items() if name in named}
    for name, tensor in staged.layers.items():
        front = outline.upstream([tensor], cuts.values())
        is_numeric = outline.declared_type(tensor) not in (None, ov.Type.string)
        if is_numeric and not front.isdisjoint(text) and front.isdisjoint(staged.captured_variables):
            cuts[name] = tensor
    needed = outline.upstream((port.tensor for port in resolve(staged, selection).outputs), cuts.values())
    read = {tensor for name in needed for tensor in outline.nodes[name].inputs}
    cut_off = {name for name, tensor in (*staged.inputs.items(), *cuts.items()) if tensor not in read}
    new = {name: Input(name, outline.declared_shape(cuts[name])) for name in cuts if name not in named}
    inputs = [replace(item, name=name) for name, item in (named | new).items() if name not in cut_off]
    return replace(selection, inputs=tuple(inputs)) if new.keys() - cut_off else None
