"""What the rest of the package asks of a format."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import openvino as ov
from numpy.typing import DTypeLike, NDArray

from ..errors import Error
from .selection import PortSelection

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class OwnVariable:
    """One that a model writes, and whose value matters in the next call."""

    name: str
    first: ov.Node  # a Parameter, which stands for it as a call begins
    stored: ov.Output
    last: ov.Output  # as the call ends


class Untranslatable(Error):
    """The model holds operations that OpenVINO cannot convert."""

    def __init__(
        self,
        message: str,
        operations: frozenset[str] = frozenset(),
        cure: str = "Cut that part off with --input or --output.",
    ) -> None:
        super().__init__(message)
        self.operations = operations
        self.cure = cure  # for where no flags are found that work


class CannotRun(Error):
    """The reference cannot run this model here, whatever the inputs."""


class Rejected(Error):
    """The reference does not accept these inputs."""


@dataclass(frozen=True)
class Translation:
    model: ov.Model
    frozen: Arrays = field(default_factory=dict)  # by tensor
    declared: Mapping[str, ov.PartialShape] = field(default_factory=dict)  # by input, before it was given another
    variables: Sequence[OwnVariable] = ()  # which the next stage makes state of


class Reference(Protocol):
    """A model in its own framework, which `verify` takes to be right."""

    def __call__(self, inputs: Arrays) -> Arrays:
        """Raises CannotRun or Rejected."""

    def reset_state(self) -> None:
        """Puts what a call changes where the converted model starts."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Source(ABC):
    """The chosen part of an opened model."""

    selection: PortSelection

    @abstractmethod
    def translate(self, *, plugin: bool = True) -> Translation:
        """A fresh model, not yet repaired. Without `plugin`, it is stock OpenVINO's."""

    def choosing(self, selection: PortSelection) -> "Source":
        """Another part of the same model, or other shapes."""
        return replace(self, selection=selection)

    @abstractmethod
    def built_in_size(self, name: str, axis: int) -> int | None:
        """The size of an input that the nodes may have built in. None if they take any."""

    def declared_size(self, name: str, axis: int) -> int | None:
        """The one that the model's author gave it, whatever the selection gives."""
        return self.built_in_size(name, axis)

    @abstractmethod
    def require_reference(self) -> str:
        """The name of the framework that runs the reference. Raises Error if there is none, or if it is missing."""

    @abstractmethod
    def reference(self, inputs: Mapping[str, DTypeLike], outputs: Iterable[str], frozen: Arrays) -> Reference:
        """For the ports and the frozen values of a translation. Raises CannotRun."""


def size_in(shape: ov.PartialShape, axis: int) -> int | None:
    return shape[axis].get_length() if shape.rank.is_static and axis < len(shape) and shape[axis].is_static else None


@dataclass(frozen=True)
class Request:
    selection: PortSelection
    scratch: Path  # lasts as long as the source is used
    signature: str | None
    allow_code: bool
    streaming: bool = False
    example_input: Any = None
    # Whether a cell of this kind, with these activations, is faster fused than as unrolled steps.
    fusion_gains: Callable[[str, Set[str]], bool] = lambda _kind, _activations: False

    def refuse_signature(self) -> None:
        if self.signature is not None:
            raise Error("only a SavedModel has signatures. Leave out --signature.")


@dataclass(frozen=True)
class Format:
    head: bytes  # a pattern for the file's first bytes
    open: Callable[[Path, Request], Source | None]  # None: the rest of the file is of another format

    def recognises(self, head: bytes) -> bool:
        return re.match(self.head, head, re.DOTALL) is not None
