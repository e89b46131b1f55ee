"""Runs one model in its own framework and in OpenVINO, and finds the cause of a difference by trying variants."""

import logging
from contextlib import closing
from typing import Any, Literal

import numpy as np
import openvino as ov

from ..conversion import Job, optimised
from ..errors import Error
from ..formats.ir import read_ir
from ..formats.saving import write_draft
from ..formats.source import Arrays, CannotRun, Reference, Rejected
from ..streaming.variables import STREAM_PREFIX
from .chunks import run_in_chunks
from .comparison import Difference, compare, worst
from .number_types import count_quantisers, has_f16_weights, narrowest_arithmetic
from .ports import name_of
from .roles import Kind, role_of
from .running import InferenceFailed, Runner
from .samples import given_sample, seeded_samples
from .verdict import TOLERANCES, Settings, Verification

_SIZES = ((2, 33), (1, 1), (1, 20), (3, 100))  # batch and steps, where they are dynamic
_FOR_THE_IDS = 100  # more samples at most, to draw every id of a table
_CHUNKED = " (in chunks)"
_SPREAD = 4  # between the errors of two IRs that round the same weights, folded differently
_log = logging.getLogger(__name__)


def run_trial(job: Job, candidate: ov.Model | None, settings: Settings) -> Verification:
    framework = job.source.require_reference()
    translation = job.translate()
    inputs = {name_of(port): port.get_element_type().to_dtype() for port in translation.model.inputs}
    outputs = [name_of(port) for port in translation.model.outputs]
    _log.info("running %s", framework)
    try:
        with closing(job.source.reference(inputs, outputs, translation.frozen)) as reference:
            trial = _Trial(job, translation.model, framework, reference, settings)
            return trial.judge(job.fuse().model if candidate is None else candidate)
    except CannotRun as error:
        tolerance = settings.tolerance or TOLERANCES["f32"]
        return Verification("unverified", settings.device, settings.precision, tolerance, notes=(str(error),))


class _Trial:
    def __init__(self, job: Job, unfused: ov.Model, framework: str, reference: Reference, settings: Settings) -> None:
        self._job, self._unfused, self._reference, self._settings = job, unfused, reference, settings
        self._framework = framework
        self._lengths = {name_of(port) for port in self._unfused.inputs if role_of(port).kind is Kind.LENGTHS}
        if settings.data is None:
            self._samples = seeded_samples(self._unfused, _SIZES, settings.seed, self._problem, extra=_FOR_THE_IDS)
        else:
            self._samples = [given_sample(self._unfused, settings.data)]
        if self._unfused.get_sinks():  # a stateful layer: the samples are calls in a row
            self._samples *= 2 if len(self._samples) == 1 else 1
            reference.reset_state(self._samples[0])
        self._expected = [reference(sample) for sample in self._samples]
        self._tolerance = (
            TOLERANCES[narrowest_arithmetic(self._unfused)] if settings.tolerance is None else settings.tolerance
        )

    def _problem(self, sample: Arrays) -> str | None:
        try:
            results = self._reference(sample)
        except Rejected as error:
            return str(error)
        return None if _says_something([results]) else f"{self._framework} gives only NaN"

    def judge(self, model: ov.Model) -> Verification:
        device, tolerance = self._settings.device, self._tolerance
        notes: list[str] = []
        shapes = tuple({name: list(value.shape) for name, value in sample.items()} for sample in self._samples)
        if not _says_something(self._expected):
            note = f"{self._framework} gives no finite number for these inputs, so there is nothing to compare."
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
        warnings: list[str] = []
        if worst(differences) <= tolerance and self._settings.precision != "default":
            remarks, warnings = self._at_default_precision(model, runner.precision, tolerance)
            notes += remarks
        if self._settings.precision not in ("default", runner.precision):
            notes.append(f"{device} cannot compute in {self._settings.precision}, and used {runner.precision}.")
        if _streams(runner) and not any(difference.name.endswith(_CHUNKED) for difference in differences):
            notes.append("Only whole sequences were compared. Chunks need a dynamic number of steps: see --input.")
        verdict: Literal["match", "mismatch"] = "match" if worst(differences) <= tolerance else "mismatch"
        return Verification(
            verdict, device, runner.precision, tolerance, shapes, tuple(differences), tuple(notes), tuple(warnings)
        )

    def _differences(self, runner: Runner) -> list[Difference]:
        if not _streams(runner):
            return compare(self._expected, [runner(sample) for sample in self._samples])
        whole = []
        for sample in self._samples:
            for state in _streams(runner):
                state.reset()
            whole.append(runner(sample))
        chunked = None if self._unfused.get_sinks() else run_in_chunks(runner, self._samples[0], self._lengths)
        return compare(self._expected, whole) + (compare(self._expected[:1], [chunked], _CHUNKED) if chunked else [])

    def _error_of(self, model: ov.Model) -> float:
        """On the CPU, in f32."""
        try:
            return worst(self._differences(Runner(model, "CPU", "f32")))
        except Error:
            return np.inf

    def _at_default_precision(self, model: ov.Model, tried: str, tolerance: float) -> tuple[list[str], list[str]]:
        """Notes and warnings on what a deployment with no options will give."""
        device, cure = self._settings.device, 'Compile with {"INFERENCE_PRECISION_HINT": "f32"} to avoid it.'
        runner = Runner(model, device, "default")
        if runner.precision not in ("f16", "bf16") or runner.precision == tried:
            return [], []
        try:
            error = worst(self._differences(runner))
        except InferenceFailed:
            error = np.inf
        text = f"By default this {device} computes in {runner.precision}, and the error is then {error:.1e}"
        if error <= (bound := max(tolerance, TOLERANCES[runner.precision])):
            return [f"{text}. {cure}"], []
        return [], [f"{text}, beyond that precision's bound of {bound:.0e}. {cure}"]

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
        failing = [difference.name for difference in differences if difference.scaled_error > self._tolerance]
        if all(name.endswith(_CHUNKED) for name in failing):
            return [
                "Whole sequences match, but chunks do not: something other than a recurrence looks across steps."
            ], []
        fresh = self._job.fuse().model
        fresh_error = self._error_of(fresh)
        if fresh_error > self._tolerance:
            return [self._explain_conversion()], []
        if count_quantisers(model) > count_quantisers(fresh):
            note = (
                f"The IR is quantised: without that the error is {fresh_error:.1e}. How much it costs depends on the "
                "inputs, so give --data that is like the calibration's."
            )
            return [*notes, note], [*rounding, "int8"]
        if has_f16_weights(model):
            compressed = read_ir(write_draft(fresh, self._job.scratch, compress_to_fp16=True))
            if error <= _SPREAD * self._error_of(compressed):
                note = f"The weights are rounded to f16: with f32 weights the error is {fresh_error:.1e}. "
                return [*notes, note + "Convert with --compress_to_fp16=False to avoid it."], [*rounding, "f16"]
        if self._unfused.get_sinks() and not model.get_sinks():
            return ["The model has a stateful layer, and the IR has no state. Convert it with `ov-gru convert`."], []
        return ["A fresh conversion matches, so the IR was made from other weights or flags. Convert it again."], []

    def _explain_conversion(self) -> str:
        again = [self._reference(self._samples[0])]
        if not self._unfused.get_sinks() and worst(compare(self._expected[:1], again)) > self._tolerance:
            return f"{self._framework}'s own results vary from call to call. If dropout is active, --freeze its switch."
        if self._error_of(optimised(self._job.translate().model)) > self._tolerance:
            return "The model is also wrong without fusion, so the cause lies in OpenVINO's own conversion or runtime."
        return "The model is right without fusion, so this is a bug in ov-gru-frontend. Please report it."


def _says_something(results: list[Arrays]) -> bool:
    return any(value.dtype.kind != "f" or np.isfinite(value).any() for result in results for value in result.values())


def _streams(runner: Runner) -> list[Any]:
    """The states that `stateful=True` added, and the reference lacks."""
    return [state for state in runner.request.query_state() if state.name.startswith(STREAM_PREFIX)]
