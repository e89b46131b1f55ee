"""Runs one model in its own framework and in OpenVINO, and finds the cause of a difference by trying variants."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import openvino as ov

from ..conversion import Fused, Job, optimised
from ..errors import Error
from ..formats.ir import read_ir
from ..formats.saving import write_draft
from ..formats.source import Arrays, CannotRun, Reference, Rejected, Translation
from ..graph.bodies import all_of_kind
from ..graph.kinds import KERNELS
from ..streaming.ports import was_streamed
from ..targets.table import find_target
from ..weight_formats import UNROUNDED
from .chunks import Chunker
from .comparison import Difference, compare, worst
from .number_types import count_quantisers, has_f16_weights, kernel_weight_format, narrowest_arithmetic
from .running import InferenceFailed, Runner
from .samples import given_sample, seeded_samples
from .verdict import TOLERANCES, Settings, Verdict, Verification
from .whole_sequence import IN_CHUNKS, NoWholeSequence, open_reference, whole_sequence
from .widening import against_own_precision

_SIZES = ((2, 33), (1, 1), (1, 20), (3, 100))  # batch and steps, where they are dynamic
_FOR_THE_IDS = 100  # more samples at most, to draw every id of a table
_SPREAD = 4  # between the errors of two IRs that round the same numbers, folded differently
_log = logging.getLogger(__name__)


def run_trial(job: Job, candidate: ov.Model | None, settings: Settings, fresh: Fused | None = None) -> Verification:
    """`fresh` is the job's own result, if the caller has it."""
    framework = job.source.require_reference()
    translation = job.translate()
    _log.info("running %s", framework)
    try:
        with open_reference(job.source, translation) as reference:
            trial = _Trial(job, translation, framework, reference, settings, cache(lambda: fresh or job.fuse()))
            return replace(trial.judge(candidate), reference=framework)
    except CannotRun as error:
        tolerance = settings.tolerance or TOLERANCES["f32"]
        return Verification(
            "unverified", settings.device, settings.precision, tolerance, notes=(str(error),), reference=framework
        )


class _Trial:
    def __init__(
        self,
        job: Job,
        translation: Translation,
        framework: str,
        reference: Reference,
        settings: Settings,
        fresh: Callable[[], Fused],
    ) -> None:
        self._job, self._unfused, self._reference, self._settings = job, translation.model, reference, settings
        self._framework, self._fresh = framework, fresh
        exact = replace(job, target=job.target.storing(UNROUNDED))
        self._unrounded = fresh if job.target.weight_format == UNROUNDED else cache(exact.fuse)
        self._tolerance = (
            TOLERANCES[narrowest_arithmetic(self._unfused)] if settings.tolerance is None else settings.tolerance
        )
        streaming = fresh().streaming if job.stateful and was_streamed(fresh().model) else None
        self._streams = streaming is not None  # with states that the reference lacks
        self._doubts = [f"{hindrance}." for hindrance in streaming.hindrances] if streaming else []
        chunker = Chunker.of(self._unfused, streaming) if streaming else None
        self._samples, whole = self._draw(chunker)
        if self._unfused.get_sinks() and not self._streams:  # the samples are calls in a row
            self._samples *= 2 if len(self._samples) == 1 else 1
        self._expected = self._results_of(reference)
        self._whole = None
        try:
            if chunker:
                self._whole = whole_sequence(
                    job.source, translation, reference, self._unrounded(), chunker, whole, self._tolerance
                )
            elif streaming:
                raise NoWholeSequence("Its inputs have no axis of time, so it cannot be given a whole sequence.")
        except NoWholeSequence as reason:
            self._doubts.append(f"Chunks were not compared. {reason}")

    def _draw(self, chunker: Chunker | None) -> tuple[list[Arrays], Arrays]:
        """Samples for single calls, and a whole sequence to stream."""
        model, data, seed = self._unfused, self._settings.data, self._settings.seed
        if data is None:
            samples = seeded_samples(model, _SIZES, seed, self._problem, extra=_FOR_THE_IDS)
            if chunker is None:
                return samples, {}
            more = seeded_samples(model, _SIZES[:1] * chunker.count_needed(samples[0]), seed + 1, self._problem)
            return samples, chunker.one_after_another(more)
        given = given_sample(model, data, chunker.time_axes if chunker else None)
        if chunker is None:
            return [given], {}
        first = next(chunker.chunks(given), given) if chunker.frames else given
        is_one_chunk = chunker.frames_in(given) <= (chunker.frames or 1)
        return [first], chunker.one_after_another([given] * (chunker.count_needed(given) if is_one_chunk else 1))

    def _results_of(self, reference: Reference) -> list[Arrays]:
        results = []
        for place, sample in enumerate(self._samples):
            if (self._streams or not place) and self._unfused.get_sinks():
                reference.reset_state()
            results.append(reference(sample))
        return results

    def _runner(self, model: ov.Model, device: str, precision: str) -> Runner:
        return Runner(model, device, precision, lambda inputs: self._fresh().zero_states(inputs))

    def _problem(self, sample: Arrays) -> str | None:
        try:
            results = self._reference(sample)
        except Rejected as error:
            return str(error)
        return None if _says_something([results]) else f"{self._framework} gives only NaN"

    def judge(self, candidate: ov.Model | None) -> Verification:
        model = self._fresh().model if candidate is None else candidate
        device, tolerance = self._settings.device, self._tolerance
        notes: list[str] = []
        tried = [*self._samples, *([self._whole.inputs] if self._whole else [])]
        shapes = tuple({name: list(value.shape) for name, value in sample.items()} for sample in tried)
        if not _says_something(self._expected):
            note = f"{self._framework} gives no finite number for these inputs, so there is nothing to compare."
            return Verification("unverified", device, self._settings.precision, tolerance, shapes, notes=(note,))
        _log.info("running OpenVINO")
        runner = self._runner(model, device, self._settings.precision)
        try:
            differences = self._differences(runner)
        except InferenceFailed as error:
            return Verification(
                "mismatch", device, runner.precision, tolerance, shapes, notes=(*self._doubts, str(error))
            )
        if worst(differences) > tolerance:
            _log.info("looking for the cause of the difference")
            notes, rounding = self._explain(model, runner.precision, differences)
            if rounding and self._settings.tolerance is None:
                tolerance = max(TOLERANCES[kind] for kind in rounding)
        warnings: list[str] = []
        if worst(differences) <= tolerance and self._settings.precision != "default":
            remarks, warnings = self._at_default_precision(model, runner.precision, worst(differences), tolerance)
            notes += remarks
        written = against_own_precision(self._reference, self._results_of, self._expected, self._settings.tolerance)
        notes += written.notes
        if self._settings.precision not in ("default", runner.precision):
            notes.append(f"{device} cannot compute in {self._settings.precision}, and used {runner.precision}.")
        verdict: Verdict = "unverified" if self._doubts else written.verdict
        if worst(differences) > tolerance or written.verdict == "mismatch":
            verdict = "mismatch"
        notes += self._doubts
        return Verification(
            verdict, device, runner.precision, tolerance, shapes, tuple(differences), tuple(notes), tuple(warnings)
        )

    def _differences(self, runner: Runner, *, in_chunks: bool = True) -> list[Difference]:
        results = []
        for sample in self._samples:
            if self._streams:
                runner.reset()
            results.append(runner(sample))
        return compare(self._expected, results) + (self._whole.differences(runner) if self._whole and in_chunks else [])

    def _error_of(self, model: ov.Model, *, in_chunks: bool = True) -> float:
        """On the CPU, in f32."""
        try:
            return worst(self._differences(self._runner(model, "CPU", "f32"), in_chunks=in_chunks))
        except Error:
            return np.inf

    def _at_default_precision(
        self, model: ov.Model, tried: str, tried_error: float, tolerance: float
    ) -> tuple[list[str], list[str]]:
        """Notes and warnings on what a deployment with no options will give."""
        device, cure = self._settings.device, 'Compile with {"INFERENCE_PRECISION_HINT": "f32"} to avoid it.'
        runner = self._runner(model, device, "default")
        if runner.precision not in ("f16", "bf16") or runner.precision == tried:
            return [], []
        try:
            error = worst(self._differences(runner))
        except InferenceFailed:
            error = np.inf
        if error <= tried_error:  # as for a model that is all kernel, which takes no precision from the device
            return [], []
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
        if self._doubts and all(name.endswith(IN_CHUNKS) for name in failing):
            return ["Whole sequences match, but chunks do not."], []
        fresh = self._unrounded().model
        fresh_error = self._error_of(fresh)
        if fresh_error > self._tolerance:
            return [self._explain_conversion(fresh_error)], []
        if count_quantisers(model) > count_quantisers(fresh):
            note = (
                f"The IR is quantised: without that the error is {fresh_error:.1e}. How much it costs depends on the "
                "inputs, so give --data that is like the calibration's."
            )
            return [*notes, note], [*rounding, "int8"]
        weight_format = kernel_weight_format(model) or ("f16" if has_f16_weights(model) else None)
        if weight_format and any(
            error <= _SPREAD * self._error_of(like) for like in self._rounded_like(model, weight_format)
        ):
            note = f"The weights are rounded to {weight_format}: with f32 weights the error is {fresh_error:.1e}. "
            cure = " and ".join(["--weight_format f32", *["--compress_to_fp16=False"] * has_f16_weights(model)])
            return [*notes, note + f"Convert with {cure} to avoid it."], [*rounding, weight_format]
        if self._unfused.get_sinks() and not model.get_sinks():
            return ["The model has a stateful layer, and the IR has no state. Convert it with `ov-gru convert`."], []
        return ["A fresh conversion matches, so the IR was made from other weights or flags. Convert it again."], []

    def _rounded_like(self, model: ov.Model, weight_format: str) -> Iterator[ov.Model]:
        """Fresh conversions that may be how the model got its formats. Their error is the formats', and no fault."""
        is_compressed = has_f16_weights(model)

        def saved(fresh: Fused) -> ov.Model:
            return (
                read_ir(write_draft(fresh.model, self._job.scratch, compress_to_fp16=True))
                if is_compressed
                else fresh.model
            )

        if weight_format == "f16":  # as saving leaves them. It passes over some models and some constants
            yield saved(self._unrounded())
        target = find_target("kernel" if all_of_kind(model, *KERNELS) else "standard", weight_format)
        with suppress(Error):  # this model cannot have been given the format
            yield saved(self._fresh() if target == self._job.target else replace(self._job, target=target).fuse())

    def _explain_conversion(self, fused_error: float) -> str:
        again = [self._reference(self._samples[0])]
        if not self._unfused.get_sinks() and worst(compare(self._expected[:1], again)) > self._tolerance:
            return f"{self._framework}'s own results vary from call to call. If dropout is active, --freeze its switch."
        unfused_error = self._error_of(optimised(self._job.translate().model), in_chunks=False)
        if unfused_error > self._tolerance:
            return "The model is also wrong without fusion, so the cause lies in OpenVINO's own conversion or runtime."
        if fused_error <= _SPREAD * unfused_error:
            return (
                f"Without fusion the error is nearly as large, {unfused_error:.1e}, so the model may amplify rounding. "
                "If that is acceptable, raise --tolerance."
            )
        return "The model is right without fusion, so this is a bug in ov-gru-frontend. Please report it."


def _says_something(results: list[Arrays]) -> bool:
    return any(value.dtype.kind != "f" or np.isfinite(value).any() for result in results for value in result.values())
