"""The `Source` of a file that one of OpenVINO's other frontends reads whole. It is cut afterwards."""

import io
import os
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from copy import copy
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
from .source import Arrays, OwnVariable, Reference, Request, Source, Translation, Untranslatable, size_in

MADE_FROM = "Convert the model that the file was made from."


class ModelFile(ABC):
    frontend: ClassVar[str]  # OpenVINO's name for it
    misfit_cure: ClassVar[str] = ""  # for shapes that its inputs allow and its nodes do not

    @abstractmethod
    def prepare(self, frontend: FrontEnd, scratch: Path) -> Path:
        """What the frontend is to load. Raises Error for what it would misread."""

    @abstractmethod
    def amend(self, model: ov.Model) -> None:
        """Puts back what the frontend has left out."""

    def take_variables(self, model: ov.Model) -> list[OwnVariable]:
        """Those that the chosen part writes. Each adds a parameter to the model."""
        return []

    def port_names(self) -> set[str]:
        """Those that users know, where a port has others too."""
        return set()

    def objection(self, name: str, shape: ov.PartialShape) -> str | None:
        """Why an input cannot be given this shape."""
        return None

    def explain(self, error: Exception) -> Untranslatable:
        """Why the frontend has failed."""
        return Untranslatable(f"OpenVINO cannot convert it: {cause(error).rstrip('.')}.")

    def is_beyond_stock(self) -> bool:
        """Whether only the plugin's translators read it."""
        return False

    @abstractmethod
    def require_reference(self) -> str: ...

    @abstractmethod
    def reference(self, inputs: Mapping[str, DTypeLike], outputs: Iterable[str], frozen: Arrays) -> Reference: ...


def as_path(source: str | os.PathLike[str] | io.BytesIO, scratch: Path) -> Path:
    """Of what `ov.convert_model` gives a frontend."""
    if not isinstance(source, io.BytesIO):
        return Path(source)
    (path := Path(tempfile.mkdtemp(dir=scratch), "model.onnx")).write_bytes(source.getbuffer())
    return path


def finish_for_ovc(file: ModelFile, model: ov.Model) -> Translation:
    file.amend(model)
    for port in model.inputs:
        if objection := file.objection(name_of(port), port.get_partial_shape()):
            raise Error(objection)
    return Translation(model, variables=file.take_variables(model))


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
            raise Error(f"{failure} {MADE_FROM}") from None
    file.amend(model)
    return _FrontendSource(request.selection, file, model, failure)


@dataclass(frozen=True)
class _FrontendSource(Source):
    file: ModelFile
    model: ov.Model
    failure: Untranslatable | None  # why the model holds nodes that are not translated

    def translate(self, *, plugin: bool = True) -> Translation:
        if not plugin and self.file.is_beyond_stock():
            raise Untranslatable("OpenVINO alone cannot read it.")
        if self.failure and not self.selection.names:
            raise copy(self.failure)
        self._check_shapes()
        try:
            translation = cut(self.model, self.selection)
        except Misfit as error:
            raise Error(f"{str(error).rstrip('.')}. {self.file.misfit_cure}".rstrip()) from None
        if self.failure and any(map(is_untranslated, all_nodes(translation.model))):
            raise copy(self.failure)
        known = self.file.port_names() | {*self.selection.names}
        ports = (*translation.model.inputs, *translation.model.outputs)
        for port, names in [(port, port.get_names() & known) for port in ports]:
            if names:
                port.get_tensor().set_names(names)
        return replace(translation, variables=self.file.take_variables(translation.model))

    def _check_shapes(self) -> None:
        frozen = self.selection.freeze.keys()
        own = (name_of(port) for port in self.model.inputs if frozen.isdisjoint(port.get_names()))
        for name, item in self.selection.named_inputs(own).items():
            if item.shape is not None and (objection := self.file.objection(name, item.shape)):
                raise Error(objection)

    def built_in_size(self, name: str, axis: int) -> int | None:
        return size_in(shape_of_tensor(self.model, name), axis)

    def require_reference(self) -> str:
        return self.file.require_reference()

    def reference(self, inputs: Mapping[str, DTypeLike], outputs: Iterable[str], frozen: Arrays) -> Reference:
        return self.file.reference(inputs, outputs, frozen)
