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

from .errors import Error
from .formats.ir import cut
from .formats.selection import Selection
from .formats.source import GraphSource, Source
from .formats.table import open_model
from .formats.tensorflow.boundary import reaching, resolve
from .formats.tensorflow.suggested_cuts import as_flags, suggest
from .formats.tensorflow.translation import Translation, Untranslatable, translate
from .fusion.faults import FaultLog
from .fusion.pipeline import after_optimising, fuse_with
from .graph.editing import let_shapes_fold
from .openvino_glue.interception import Note
from .openvino_glue.ovc_steps import optimise
from .report import Report
from .safeguards.loop_starts import restore_starts
from .streaming.recurrences import fuse_for_streaming
from .streaming.stateful_layers import keep_state
from .targets.table import find_target
from .targets.target import Target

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
        return translate(self.source, resolve(self.source, self.selection), _complete, plugin=plugin)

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


def _complete(model: ov.Model, notes: Note) -> list[str]:
    """Puts back what OpenVINO's frontend drops."""
    with FaultLog().undoing(model, ""):  # fusion tries again, and tells of the fault
        restore_starts(model)
    return keep_state(model) if Note.STATE_WRITTEN in notes else []


def optimised(model: ov.Model) -> ov.Model:
    """As `ov.convert_model` leaves it after translation."""
    optimise(model)
    let_shapes_fold(model)
    return model
