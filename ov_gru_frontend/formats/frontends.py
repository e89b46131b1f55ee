"""The `Source` of a file that one of OpenVINO's other frontends reads whole. It is cut afterwards."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import openvino as ov
from numpy.typing import DTypeLike
from openvino.frontend import FrontEnd, FrontEndManager

from ..errors import Error
from ..graph.bodies import all_nodes
from ..graph.names import name_of
from ..openvino_glue.messages import cause
from ..openvino_glue.nodes import is_untranslated
from .cutting import Misfit, cut, shape_of_tensor
from .source import Arrays, Completion, Reference, Request, Source, Translation, Untranslatable, size_in


class ModelFile(ABC):
    frontend: ClassVar[str]  # OpenVINO's name for it
    has_sizes_built_in: ClassVar[bool] = False  # whether every size that an input declares is

    @abstractmethod
    def prepare(self, frontend: FrontEnd, scratch: Path) -> Path:
        """What the frontend is to load. Raises Error for what it would misread."""

    def port_names(self) -> tuple[Mapping[str, str], Mapping[str, str]]:
        """For the inputs and for the outputs: from the tensors' names to those that users know, if they differ."""
        return {}, {}

    def explain(self, error: Exception) -> str:
        """Why the frontend has failed."""
        return f"OpenVINO cannot convert it: {cause(error).rstrip('.')}."

    def is_beyond_stock(self) -> bool:
        """Whether only the plugin's translators read it."""
        return False

    @abstractmethod
    def require_reference(self) -> str: ...

    @abstractmethod
    def reference(self, inputs: Mapping[str, DTypeLike], outputs: Iterable[str], frozen: Arrays) -> Reference: ...


def add_port_names(model: ov.Model, file: ModelFile) -> None:
    for ports, names in zip((model.inputs, model.outputs), file.port_names(), strict=True):
        for port, own in [(port, port.get_names()) for port in ports]:
            for tensor in sorted(own & names.keys())[:1]:
                port.get_tensor().add_names({names[tensor]})
                port.get_node().set_friendly_name(names[tensor])


def open_with_frontend(file: ModelFile, request: Request) -> Source:
    frontend, failure = FrontEndManager().load_by_framework(file.frontend), None
    path = str(file.prepare(frontend, request.scratch))
    try:
        model = frontend.convert(frontend.load(path, False))  # unmapped: the model outlives the scratch folder
    except Exception as error:  # the frontends' exceptions share no base class
        failure = file.explain(error)
        try:
            model = frontend.convert_partially(frontend.load(path, False))
        except Exception:
            raise Error(failure) from None
    add_port_names(model, file)
    return _FrontendSource(request.selection, file, model, failure)


@dataclass(frozen=True)
class _FrontendSource(Source):
    file: ModelFile
    model: ov.Model
    failure: str | None  # why the model holds nodes that are not translated

    def translate(self, complete: Completion, *, plugin: bool) -> Translation:
        if not plugin and self.file.is_beyond_stock():
            raise Untranslatable("OpenVINO alone cannot read it.")
        if self.failure and not self.selection.names:
            raise Untranslatable(self.failure)
        translation = self._cut_at_own_sizes() if self.file.has_sizes_built_in else cut(self.model, self.selection)
        if self.failure and any(map(is_untranslated, all_nodes(translation.model))):
            raise Untranslatable(self.failure)
        known = {name for side in self.file.port_names() for name in side.values()} | {*self.selection.names}
        ports = (*translation.model.inputs, *translation.model.outputs)
        for port, names in [(port, port.get_names() & known) for port in ports]:
            if names:
                port.get_tensor().set_names(names)
        return replace(translation, warnings=complete(translation.model, []))

    def _cut_at_own_sizes(self) -> Translation:
        frozen = self.selection.freeze.keys()
        own = (name_of(port) for port in self.model.inputs if frozen.isdisjoint(port.get_names()))
        for name, item in self.selection.named_inputs(own).items():
            declared = shape_of_tensor(self.model, name)
            if item.shape is not None and not declared.relaxes(item.shape):
                raise Error(
                    f"it has the shape {declared} of {name!r} built in, and cannot take {item.shape}. "
                    "Keep those sizes, or convert the model that the file was made from."
                )
        try:
            return cut(self.model, self.selection)
        except Misfit as error:
            raise Error(
                f"{str(error).rstrip('.')}. Its loops may have a batch of 1 built in: give 1, or leave the batch open."
            ) from None

    def built_in_size(self, name: str, axis: int) -> int | None:
        return size_in(shape_of_tensor(self.model, name), axis)

    def require_reference(self) -> str:
        return self.file.require_reference()

    def reference(self, inputs: Mapping[str, DTypeLike], outputs: Iterable[str], frozen: Arrays) -> Reference:
        return self.file.reference(inputs, outputs, frozen)
