"""The whole way from a model of any format to a fused `ov.Model`."""

import logging
import os
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import openvino as ov
from numpy.typing import ArrayLike
from openvino._offline_transformations import (
    apply_fused_names_cleanup,
    apply_moc_transformations,
    compress_quantize_weights_transformation,
)

from .errors import Error
from .fusion import after_optimising, find_target, fuse_with
from .graph.marks import let_shapes_fold
from .loading.boundary import reaching, resolve
from .loading.formats import open_model
from .loading.ir import cut
from .loading.selection import Selection
from .loading.source import GraphSource, Source
from .loading.suggestions import as_flags, suggest
from .loading.translation import Translation, Untranslatable, translate
from .lower.target import Target
from .report import Report
from .streaming.target import fuse_for_streaming

_log = logging.getLogger(__name__)


def convert_model(
    model: Any,
    *,
    input: Any = None,
    output: str | Sequence[str] | None = None,
    freeze: Mapping[str, ArrayLike] | None = None,
    target: str = "standard",
    stateful: bool = False,
    signature: str | None = None,
    allow_code: bool = False,
) -> ov.Model:
    """Converts a TensorFlow model and fuses its GRUs. Raises `Error` for what the caller can cure.

    Args:
        model: The path of a .pb, .pbtxt, .meta, .h5 or .keras file, a SavedModel or IR; or a Keras model,
            a `tf.function`, a GraphDef or an `ov.Model`.
        input: What `ov.convert_model` takes. A tensor inside the graph cuts it there.
        output: Names of outputs. A tensor inside the graph cuts it there.
        freeze: Inputs to replace by constants, with their values.
        target: "standard", or "kernel" for the plugin's own CPU operation.
        stateful: Whether every GRU keeps its state from one call to the next.
        signature: Which of a SavedModel's signatures to convert.
        allow_code: Whether code in a Keras file, such as a Lambda layer, may run.
    """
    with open_job(
        model,
        input=input,
        output=output,
        freeze=freeze,
        target=target,
        stateful=stateful,
        signature=signature,
        allow_code=allow_code,
    ) as job:
        fused = job.fuse()
    summary, *problems = fused.report.lines()
    _log.info("%s", summary)
    for line in problems:
        _log.warning("ov-gru: %s", line)
    for line in fused.warnings:
        warnings.warn(line, stacklevel=2)
    return fused.model


class Options(TypedDict, total=False):
    """The keyword arguments of `convert_model`, which every command takes too."""

    input: Any
    output: str | Sequence[str] | None
    freeze: Mapping[str, ArrayLike] | None
    target: str
    stateful: bool
    signature: str | None
    allow_code: bool


class Fused(NamedTuple):
    model: ov.Model
    report: Report
    warnings: list[str]


@dataclass(frozen=True)
class Job:
    """An opened model and what was asked of it. Each method gives a fresh `ov.Model`."""

    source: Source
    selection: Selection
    target: Target
    stateful: bool
    scratch: Path

    def translate(self, *, plugin: bool = True) -> Translation:
        if not isinstance(self.source, GraphSource):
            return Translation(cut(self.source, self.selection), {}, [])
        _log.info("translating the graph")
        return translate(self.source, resolve(self.source, self.selection), plugin=plugin)

    def fuse(self) -> Fused:
        translation = self.translate()
        _log.info("fusing")
        report = (fuse_for_streaming if self.stateful else fuse_with)(translation.model, self.target)
        model = optimised(translation.model)
        return Fused(model, replace(report, faults=report.faults + after_optimising(model)), translation.warnings)

    def suggest(self) -> Selection | None:
        _log.info("looking for places to cut")
        return suggest(self.source, self.selection) if isinstance(self.source, GraphSource) else None


@contextmanager
def open_job(
    model: Any,
    *,
    input: Any = None,
    output: str | Sequence[str] | None = None,
    freeze: Mapping[str, ArrayLike] | None = None,
    target: str = "standard",
    stateful: bool = False,
    signature: str | None = None,
    allow_code: bool = False,
) -> Iterator[Job]:
    """Every Error raised within names the model."""
    selection, lowering = Selection.of(input, output, freeze), find_target(target)
    with naming(model), tempfile.TemporaryDirectory(prefix="ov-gru-") as scratch:
        _log.info("reading the model")
        source = open_model(model, selection, Path(scratch), signature=signature, allow_code=allow_code)
        if isinstance(source, GraphSource):
            source = reaching(source, selection)
        job = Job(source, selection, lowering, stateful, Path(scratch))
        try:
            yield job
        except Untranslatable as error:
            cuts = job.suggest()
            cure = f"Cut it off with {as_flags(cuts)}" if cuts else "Cut that part off with --input or --output."
            raise Error(f"{str(error).rstrip('.')}. {cure}") from None


@contextmanager
def naming(model: Any) -> Iterator[None]:
    """Puts the model's path, or its type, in front of an Error's message."""
    try:
        yield
    except Error as error:
        label = os.fspath(model) if isinstance(model, str | os.PathLike) else f"the given {type(model).__name__}"
        error.args = (f"{label}: {error}",)
        raise


def optimised(model: ov.Model) -> ov.Model:
    """What `ov.convert_model` does after translation. That function itself cannot cut, and sends telemetry."""
    apply_moc_transformations(model, cf=False, smart_reshape=True)
    compress_quantize_weights_transformation(model)
    apply_fused_names_cleanup(model)
    let_shapes_fold(model)
    model.set_rt_info(ov.get_version(), "Runtime_version")
    return model
