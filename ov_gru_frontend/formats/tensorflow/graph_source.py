"""The `Source` of every model that becomes a TensorFlow graph."""

import logging
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from numpy.typing import DTypeLike

from ...errors import Error
from ..extras import require
from ..selection import Selection
from ..source import Arrays, Border, Reference, Source, Translation, size_in
from .boundary import reaching, resolve, tensor_behind, wanted_tensors
from .layer_borders import borders_of
from .likely_ends import FEEDERS
from .outline import CALLS, producer
from .staging import StagedGraph, with_constants
from .suggested_cuts import suggest, switches
from .translation import translate
from .written_variables import find_writes

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GraphSource(Source):
    staged: StagedGraph
    trace: Callable[[Selection], StagedGraph] | None = None  # for a model that has another graph for other shapes

    @classmethod
    def of(cls, staged: StagedGraph, selection: Selection) -> "GraphSource":
        return cls(selection, reaching(staged, selection))

    @classmethod
    def traced(cls, trace: Callable[[Selection], StagedGraph], selection: Selection) -> "GraphSource":
        return cls(selection, reaching(trace(selection), selection), trace)

    def choosing(self, selection: Selection) -> Source:
        return self.traced(self.trace, selection) if self.trace else self.of(self.staged, selection)

    def built_in_size(self, name: str, axis: int) -> int | None:
        return size_in(self.staged.outline.declared_shape(tensor_behind(self.staged, name, self.staged.inputs)), axis)

    def declared_size(self, name: str, axis: int) -> int | None:
        declared = self.staged.own_shapes.get(name)
        return self.built_in_size(name, axis) if declared is None else declared[axis]

    def borders_of(self, node: str) -> Iterable[Border]:
        staged = self.staged
        if staged.inlined and staged.outline.with_op(*CALLS) and producer(node) not in staged.outline.nodes:
            with suppress(Error):  # without TensorFlow
                staged = staged.inlined()
        return borders_of(staged.outline, node)

    def translate(self, *, plugin: bool = True) -> Translation:
        _log.info("translating the graph")
        return translate(self.staged, resolve(self.staged, self.selection), plugin=plugin)

    def obstacle(self) -> str | None:
        outline, boundary = self.staged.outline, resolve(self.staged, self.selection)
        needed = outline.upstream(wanted_tensors(self.staged, boundary), boundary.fed)
        if any(node.name in needed for node in outline.with_op(*FEEDERS)):
            return "it reads from an iterator or a queue, which OpenVINO does not have."
        names = ", ".join(map(repr, switches(self.staged, self.selection)))
        return f"it can still run as in training, by {names}." if names else None

    def suggest(self) -> Source | None:
        cuts = suggest(self.staged, self.selection)
        return self.of(self.staged, cuts) if cuts else None

    def require_reference(self) -> str:
        require("tensorflow", "verifying")
        return "TensorFlow"

    def reference(self, inputs: Mapping[str, DTypeLike], outputs: Iterable[str], frozen: Arrays) -> Reference:
        from .reference import SessionReference

        staged = self.staged
        fed = {name: (tensor_behind(staged, name, staged.inputs), dtype) for name, dtype in inputs.items()}
        fetched = {name: tensor_behind(staged, name, staged.outputs) for name in outputs}
        written = find_writes(staged, fetched.values(), [*(tensor for tensor, _ in fed.values()), *frozen]).variables
        # TensorFlow cannot feed what is in a loop or a branch, where a constant has a control input.
        enclosed = {t for t in frozen if (node := staged.outline.nodes[producer(t)]).op == "Const" and node.controls}
        staged = with_constants(staged, {producer(tensor): frozen[tensor] for tensor in enclosed})
        others = {tensor: value for tensor, value in frozen.items() if tensor not in enclosed}
        return SessionReference(staged, fed, fetched, others, written)
