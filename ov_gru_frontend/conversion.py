"""The whole way from a model of any format to a fused `ov.Model`."""

import logging
import math
import os
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import openvino as ov
from numpy.typing import NDArray

from .advice.flags import cure_for, suggest_part
from .advice.misfits import check_given_shapes
from .errors import Error, InternalError
from .formats.selection import PortSelection
from .formats.source import Arrays, Request, Source, Translation, Untranslatable
from .formats.table import open_model
from .graph.editing import let_shapes_fold
from .graph.names import name_of
from .openvino_glue.devices import kinds_of
from .openvino_glue.ovc_steps import optimise
from .options import Options, showing_options, with_defaults
from .report import Report
from .stages import Stages
from .streaming.outcome import Streaming
from .streaming.ports import StateInfo, batch_of, describe_states, with_explicit_state
from .targets.table import find_target
from .targets.target import Target
from .time_search import Streamer

_log = logging.getLogger(__name__)


@showing_options
def convert_model(model: Any, *, device: str = "CPU", **options: Unpack[Options]) -> ov.Model:
    """Converts a model and fuses its recurrences. Raises `Error` for what the caller can cure.

    Args:
        model: The path of a .pb, .pbtxt, .meta, .h5, .keras, .json, .tflite or .onnx file, a SavedModel or IR; or
            a Keras model, a `tf.function`, a GraphDef or an `ov.Model`.
        device: Where the model is to run. It need not be present. The default serves the CPU and the GPU device.
        input: What `ov.convert_model` takes. A tensor inside the graph cuts it there.
        output: Names of outputs. A tensor inside the graph cuts it there.
        freeze: Inputs to replace by constants, with their values.
        target: "standard", or "kernel" for the plugin's own CPU operation.
        stateful: Whether the model takes a sequence in chunks, and keeps what it needs of the past as state.
        explicit_state: As `stateful`, but each state is an input and an output.
        signature: Which of a SavedModel's signatures to convert.
        allow_code: Whether the file may run code, such as a Lambda layer, and reach other files.
        weight_format: What the recurrences' weights are rounded to and stored as: "f16", or for the kernel "bf16" or
            "int8". "f32" leaves them as they are.
        example_input: Arguments to trace a model with that does not declare its inputs, as for `ov.convert_model`.
        windowed: As `stateful`, but a layer that cannot stream sees one chunk at a time, where it would be refused.
    """
    with open_job(model, device, **options) as job:
        fused = job.fuse()
    summary, *problems = fused.report.lines()
    _log.info("%s", summary)
    for line in problems:
        _log.warning("ov-gru: %s", line)
    for line in fused.warnings:
        warnings.warn(line, stacklevel=2)
    return fused.model


class Fused(NamedTuple):
    model: ov.Model
    report: Report
    warnings: list[str]
    states: tuple[StateInfo, ...]
    streaming: Streaming  # with no axes unless it was asked for

    @property
    def time_axes(self) -> dict[str, int | None]:
        return {name_of(self.model.input(place)): axis for place, axis in self.streaming.time_axes.items()}

    def zero_states(self, inputs: Sequence[NDArray[Any]]) -> Arrays:
        """What the explicit states take as a stream begins, with these for the other inputs."""
        place, axis = batch_of(self.streaming.time_axes)
        streams = math.prod(inputs[place].shape[axis : axis + 1])
        return {state.input: state.zeros(streams) for state in self.states if state.input}


class Suggestion(NamedTuple):
    flags: str
    fused: Fused  # with them


@dataclass(frozen=True)
class Job:
    """An opened model and what was asked of it. Each method gives a fresh `ov.Model`."""

    source: Source
    target: Target
    devices: set[str]  # the kinds that it is for
    stateful: bool
    explicit_state: bool
    windowed: bool
    scratch: Path

    def translate(self) -> Translation:
        """Repaired, and not fused."""
        Stages(translation := self.source.translate(), self.target, stateful=self.stateful)
        return translation

    def fuse(self) -> Fused:
        """Sizes that the model cannot take may show only as OpenVINO looks at the fused nodes."""
        try:
            fused = self._fuse()
        except (RuntimeError, InternalError):
            check_given_shapes(self.source, self._flawless, None)
            raise
        if fused.report.faults:
            check_given_shapes(self.source, self._flawless, None)
        return fused

    def _fuse(self) -> Fused:
        if self.stateful:
            stages = Streamer(self.target, self.windowed)(self.source)
        else:
            stages = Stages(self.source.translate(), self.target).fuse()
        model, report, streaming = stages.model, stages.report, stages.streaming
        states = describe_states(model, streaming.time_axes)
        if self.explicit_state:
            states = with_explicit_state(model, states, streaming.time_axes)
        optimise(model)
        stages.safeguard(self.devices)
        notes = [*(f"{hindrance}." for hindrance in streaming.hindrances), *report.warnings]
        return Fused(model, replace(report, warnings=()), notes, states, streaming)

    def _flawless(self, source: Source) -> ov.Model | None:
        with suppress(RuntimeError, InternalError):
            fused = replace(self, source=source, stateful=False, explicit_state=False)._fuse()
            return None if fused.report.faults else fused.model
        return None

    def suggest(self) -> Suggestion | None:
        """Only flags that give a fused model. Some GRUs fuse for the kernel alone."""
        _log.info("looking for flags that work")
        with suppress(Error, RuntimeError):
            if (part := suggest_part(self.source)) is None:
                return None
            flags, fused = part.selection.as_flags(), replace(self, source=part).fuse()
            if not fused.report.fused and fused.report.refused:
                kernel = find_target("kernel").storing(self.target.weight_format)
                flags, fused = f"{flags} --target kernel", replace(self, source=part, target=kernel).fuse()
            if fused.report.fused and not fused.report.faults:
                return Suggestion(flags, fused)
        return None

    def way_round(self, error: Untranslatable) -> Suggestion:
        """Raises Error, with the cause and the cure, if there is none or if the given shapes are to blame."""
        check_given_shapes(self.source, self._flawless, str(error))
        if suggestion := self.suggest():
            return suggestion
        raise Error(f"{str(error).rstrip('.')}. {cure_for(error, self.source)}") from None


@contextmanager
def open_job(model: Any, device: str = "CPU", **options: Unpack[Options]) -> Iterator[Job]:
    """Every Error raised within names the model."""
    options = with_defaults(options)
    selection = PortSelection.of(options["input"], options["output"], options["freeze"])
    target, devices = find_target(options["target"], options["weight_format"]), kinds_of(device)
    if options["target"] == "kernel" and "CPU" not in devices:
        raise Error(f"the kernel runs only on the CPU, and not on {device}. Choose --target standard.")
    with naming(model), tempfile.TemporaryDirectory(prefix="ov-gru-") as scratch:
        _log.info("reading the model")
        stateful = options["stateful"] or options["explicit_state"] or options["windowed"]
        request = Request(
            selection,
            Path(scratch),
            options["signature"],
            options["allow_code"],
            stateful,
            options["example_input"],
            target.gains_on,
        )
        source = open_model(model, request)
        job = Job(source, target, devices, stateful, options["explicit_state"], options["windowed"], Path(scratch))
        try:
            yield job
        except Untranslatable as error:
            flags = job.way_round(error).flags
            raise Error(f"{str(error).rstrip('.')}. It converts and fuses with {flags}") from None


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
    """As `ov.convert_model` leaves it after translation."""
    optimise(model)
    let_shapes_fold(model)
    return model
