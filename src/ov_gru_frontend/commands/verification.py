"""`ov-gru verify`: TensorFlow against OpenVINO."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np
import openvino as ov

from ..conversion import Job, Options, naming, open_job, optimised
from ..errors import Error
from ..loading.boundary import tensor_behind
from ..loading.detect import Format, detect
from ..loading.extras import require
from ..loading.ir import read_ir
from ..loading.source import GraphSource
from ..loading.translation import Translation
from ..streaming.variables import STREAM_PREFIX
from .chunks import run_in_chunks
from .comparison import Difference, compare, worst
from .ports import name_of
from .roles import Kind, role_of
from .running import Arrays, InferenceFailed, Runner, check_device
from .samples import Data, given_sample, seeded_samples
from .saving import write_draft

if TYPE_CHECKING:
    from .reference import Reference

TOLERANCES = {"f32": 1e-4, "f16": 1e-2, "bf16": 5e-2}
_SIZES = ((2, 33), (1, 1), (1, 20), (3, 100))  # batch and steps, where they are dynamic
_CHUNKED = " (in chunks)"
_SPREAD = 4  # between the errors of two IRs that round the same weights, folded differently
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Verification:
    verdict: Literal["match", "mismatch", "unverified"]
    device: str
    precision: str
    tolerance: float
    samples: tuple[dict[str, list[int]], ...] = ()  # the shapes of the inputs that were tried
    outputs: tuple[Difference, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return self.verdict == "match"


@dataclass(frozen=True)
class Settings:
    device: str = "CPU"
    precision: str = "f32"
    data: Data | None = None
    seed: int = 0
    tolerance: float | None = None

    def __post_init__(self) -> None:
        check_device(self.device, self.precision)
        if self.seed < 0 or not (self.tolerance is None or 0 <= self.tolerance < np.inf):
            raise Error("the seed and the tolerance must be finite and not negative")


def verify(
    model: Any,
    ir: str | os.PathLike[str] | ov.Model | None = None,
    *,
    device: str = "CPU",
    precision: str = "f32",
    data: Data | None = None,
    seed: int = 0,
    tolerance: float | None = None,
    **options: Unpack[Options],
) -> Verification:
    """Compares TensorFlow's results for `model` with OpenVINO's, for `ir` or else for a fresh conversion.

    `data` is a .npz file or a mapping with one array for each input; without it, inputs are drawn from `seed`.
    `options` are those of `convert_model`.
    """
    settings = Settings(device, precision, data, seed, tolerance)
    candidate = None if ir is None else _read_ir(ir)
    if candidate is not None:  # its ports tell where it was cut
        inputs = [(name_of(port), port.get_partial_shape(), port.get_element_type()) for port in candidate.inputs]
        options["input"] = inputs if options.get("input") is None else options["input"]
        options["output"] = options.get("output") or [name_of(port) for port in candidate.outputs]
    with open_job(model, **options) as job:
        return verify_job(job, candidate, settings)


def _read_ir(ir: str | os.PathLike[str] | ov.Model) -> ov.Model:
    if isinstance(ir, ov.Model):
        return ir
    with naming(ir):
        if detect(Path(ir)) is not Format.IR:
            raise Error("this is not IR. Give the TensorFlow model first, and the .xml file second.")
        return read_ir(Path(ir))


def require_reference(job: Job) -> GraphSource:
    if not isinstance(job.source, GraphSource):
        raise Error("verifying needs the TensorFlow model, and this is IR. Run `ov-gru verify MODEL IR`.")
    require("tensorflow", "verifying")
    return job.source


def verify_job(job: Job, candidate: ov.Model | None, settings: Settings) -> Verification:
    source = require_reference(job)
    from .reference import CannotRun, Reference

    translation = job.translate()
    inputs = {
        name_of(port): (tensor_behind(source, name_of(port), source.inputs), port.get_element_type().to_dtype())
        for port in translation.model.inputs
    }
    outputs = {name: tensor_behind(source, name, source.outputs) for name in map(name_of, translation.model.outputs)}
    _log.info("running TensorFlow")
    try:
        with Reference(source, inputs, outputs, translation.frozen) as reference:
            trial = _Trial(job, translation, reference, settings)
            return trial.judge(job.fuse().model if candidate is None else candidate)
    except CannotRun as error:
        tolerance = settings.tolerance or TOLERANCES["f32"]
        return Verification("unverified", settings.device, settings.precision, tolerance, notes=(str(error),))


class _Trial:
    def __init__(self, job: Job, translation: Translation, reference: "Reference", settings: Settings) -> None:
        self._job, self._unfused, self._reference, self._settings = job, translation.model, reference, settings
        self._lengths = {name_of(port) for port in self._unfused.inputs if role_of(port).kind is Kind.LENGTHS}
        if settings.data is None:
            self._samples = seeded_samples(self._unfused, _SIZES, settings.seed, self._problem)
        else:
            self._samples = [given_sample(self._unfused, settings.data)]
        if self._unfused.get_sinks():  # a stateful layer: the samples are calls in a row
            self._samples *= 2 if len(self._samples) == 1 else 1
            reference.reset_state(self._samples[0])
        self._expected = [reference(sample) for sample in self._samples]
        is_half = any(value.dtype == np.float16 for value in self._expected[0].values())
        self._tolerance = TOLERANCES["f16" if is_half else "f32"] if settings.tolerance is None else settings.tolerance

    def _problem(self, sample: Arrays) -> str | None:
        from .reference import Rejected

        try:
            results = self._reference(sample)
        except Rejected as error:
            return str(error)
        return None if _says_something([results]) else "TensorFlow gives only NaN"

    def judge(self, model: ov.Model) -> Verification:
        device, tolerance = self._settings.device, self._tolerance
        notes: list[str] = []
        shapes = tuple({name: list(value.shape) for name, value in sample.items()} for sample in self._samples)
        if not _says_something(self._expected):
            note = "TensorFlow gives no finite number for these inputs, so there is nothing to compare."
            return Verification("unverified", device, self._settings.precision, tolerance, shapes, notes=(note,))
        _log.info("running OpenVINO")
        runner = Runner(model, device, self._settings.precision)
        try:
            differences = self._differences(runner)
        except InferenceFailed as error:
            return Verification("mismatch", device, runner.precision, tolerance, shapes, notes=(str(error),))
        if worst(differences) > tolerance:
            _log.info("looking for the cause of the difference")
            notes, rounding = self._explain(model, runner.precision, differences)
            if rounding and self._settings.tolerance is None:
                tolerance = max(TOLERANCES[kind] for kind in rounding)
        elif self._settings.precision == "f32":
            notes = self._default_precision_notes(model)
        verdict: Literal["match", "mismatch"] = "match" if worst(differences) <= tolerance else "mismatch"
        return Verification(verdict, device, runner.precision, tolerance, shapes, tuple(differences), tuple(notes))

    def _differences(self, runner: Runner) -> list[Difference]:
        if not any(state.name.startswith(STREAM_PREFIX) for state in runner.request.query_state()):
            return compare(self._expected, [runner(sample) for sample in self._samples])
        whole = []
        for sample in self._samples:
            for state in runner.request.query_state():
                if state.name.startswith(STREAM_PREFIX):
                    state.reset()
            whole.append(runner(sample))
        chunked = None if self._unfused.get_sinks() else run_in_chunks(runner, self._samples[0], self._lengths)
        return compare(self._expected, whole) + (compare(self._expected[:1], [chunked], _CHUNKED) if chunked else [])

    def _error_of(self, model: ov.Model, device: str = "CPU", precision: str = "f32") -> float:
        try:
            return worst(self._differences(Runner(model, device, precision)))
        except Error:
            return np.inf

    def _default_precision_notes(self, model: ov.Model) -> list[str]:
        runner = Runner(model, self._settings.device, "default")
        if runner.precision not in ("f16", "bf16"):
            return []
        return [
            f"By default this {self._settings.device} computes in {runner.precision}, and the error is then "
            f'{worst(self._differences(runner)):.1e}. Compile with {{"INFERENCE_PRECISION_HINT": "f32"}} to avoid it.'
        ]

    def _explain(self, model: ov.Model, precision: str, differences: list[Difference]) -> tuple[list[str], list[str]]:
        """Notes, and the kinds of rounding that were shown to account for the whole error."""
        error, notes, rounding = self._error_of(model), [], []
        if precision in ("f16", "bf16") and error < worst(differences):
            rounding.append(precision)
            notes.append(
                f"Computing in {precision} adds error: in f32 it is {error:.1e}. "
                'Compile with {"INFERENCE_PRECISION_HINT": "f32"} to avoid it.'
            )
        if error <= self._tolerance:
            return notes or [f"The CPU matches, so the error comes from {self._settings.device}."], rounding
        if all(
            difference.name.endswith(_CHUNKED) for difference in differences if worst([difference]) > self._tolerance
        ):
            return ["Whole sequences match, but chunks do not: something other than a GRU looks across steps."], []
        fresh = self._job.fuse().model
        fresh_error = self._error_of(fresh)
        if fresh_error > self._tolerance:
            return [self._explain_conversion()], []
        if _has_f16_weights(model):
            compressed = read_ir(write_draft(fresh, self._job.scratch, compress_to_fp16=True))
            if error <= _SPREAD * self._error_of(compressed):
                note = f"The weights are rounded to f16: with f32 weights the error is {fresh_error:.1e}. "
                return [*notes, note + "Convert with --compress_to_fp16=False to avoid it."], [*rounding, "f16"]
        if self._unfused.get_sinks() and not model.get_sinks():
            return ["The model has a stateful layer, and the IR has no state. Convert it with `ov-gru convert`."], []
        return ["A fresh conversion matches, so the IR was made from other weights or flags. Convert it again."], []

    def _explain_conversion(self) -> str:
        if (
            not self._unfused.get_sinks()
            and worst(compare(self._expected[:1], [self._reference(self._samples[0])])) > 0
        ):
            return "TensorFlow's own results vary from call to call. If dropout is active, --freeze its switch."
        if self._error_of(optimised(self._job.translate().model)) > self._tolerance:
            return "The model is also wrong without fusion, so the cause lies in OpenVINO's own conversion or runtime."
        return "The model is right without fusion, so this is a bug in ov-gru-frontend. Please report it."


def _says_something(results: list[Arrays]) -> bool:
    return any(value.dtype.kind != "f" or np.isfinite(value).any() for result in results for value in result.values())


def _has_f16_weights(model: ov.Model) -> bool:
    return any(op.get_type_name() == "Constant" and op.get_element_type() == ov.Type.f16 for op in model.get_ops())
