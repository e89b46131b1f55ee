"""The `Source` of every model that becomes a TensorFlow graph."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from numpy.typing import DTypeLike

from ..extras import require
from ..selection import PortSelection
from ..source import Arrays, Reference, Source, Translation, size_in
from .boundary import reaching, resolve, tensor_behind
from .outline import producer
from .staging import StagedGraph, with_constants
from .translation import translate
from .variables.written import find_writes

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class GraphSource(Source):
    staged: StagedGraph
    trace: Callable[..., StagedGraph] | None = None  # for a model that has another graph for other shapes

    @classmethod
    def of(cls, staged: StagedGraph, selection: PortSelection) -> "GraphSource":
        return cls(selection, reaching(staged, selection))

    @classmethod
    def traced(cls, trace: Callable[[PortSelection], StagedGraph], selection: PortSelection) -> "GraphSource":
        return cls(selection, reaching(trace(selection), selection), trace)

    def choosing(self, selection: PortSelection) -> Source:
        return self.traced(self.trace, selection) if self.trace else self.of(self.staged, selection)

    def built_in_size(self, name: str, axis: int) -> int | None:
        return size_in(self.staged.outline.declared_shape(tensor_behind(self.staged, name, self.staged.inputs)), axis)

    def declared_size(self, name: str, axis: int) -> int | None:
        declared = self.staged.own_shapes.get(name)
        return self.built_in_size(name, axis) if declared is None else declared[axis]

    def translate(self, *, plugin: bool = True) -> Translation:
        _log.info("translating the graph")
        return translate(self.staged, resolve(self.staged, self.selection), plugin=plugin)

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
