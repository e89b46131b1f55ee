"""`ov-gru benchmark`: stock OpenVINO beside the fused model."""

import logging
import statistics
import time
from dataclasses import dataclass, field
from typing import Any, Unpack

from ..checking.comparison import compare, worst
from ..checking.number_types import kernel_weight_format
from ..checking.running import InferenceFailed, Runner, check_device
from ..checking.samples import Data, given_sample, seeded_samples
from ..checking.verdict import TOLERANCES
from ..conversion import Job, open_job, optimised
from ..errors import Error
from ..formats.source import Arrays
from ..graph.names import name_of
from ..options import Options, showing_options
from ..report import Fault, Finding

_SIZE = (1, 100)  # batch and steps, where they are dynamic
_ROUNDS = 10  # the two models take turns, so that a busy spell slows both
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Latency:
    median_ms: float
    fastest_ms: float
    calls: int


@dataclass(frozen=True)
class Benchmark:
    device: str
    precision: str
    shapes: dict[str, list[int]]
    stock: Latency | None  # None where stock OpenVINO cannot run the model
    fused: Latency
    speed_up: float | None
    difference: float | None  # between their results, scaled as in `verify`
    agree: bool | None
    recurrences: tuple[Finding, ...]
    notes: tuple[str, ...]
    hazards: tuple[()] = field(default=(), init=False)  # a key of JSON format 1
    faults: tuple[Fault, ...] = ()


@showing_options
def benchmark(
    model: Any,
    *,
    device: str = "CPU",
    precision: str = "f32",
    data: Data | None = None,
    seconds: float = 2.0,
    **options: Unpack[Options],
) -> Benchmark:
    """Times one call of `model`, as stock OpenVINO converts it and fused. `options` are those of `convert_model`."""
    check_device(device, precision)
    if not 0 < seconds < float("inf"):
        raise Error(f"the time must be a positive number of seconds, not {seconds}")
    with open_job(model, device, **options) as job:
        conversion, unfused = job.fuse(), job.translate().model
        report, notes = conversion.report, conversion.warnings
        _log.info("compiling")
        fused = Runner(conversion.model, device, precision, conversion.zero_states)
        if data is None:
            sample = seeded_samples(unfused, [_SIZE], 0, lambda sample: _problem(fused, sample))[0]
        else:
            sample = given_sample(unfused, data)
        fused.reset()
        results = fused(sample)
        stock, difference = None, None
        try:
            stock, expected = _run_stock(job, device, precision, sample)
            difference = worst(compare([{name: expected[name] for name in map(name_of, unfused.outputs)}], [results]))
        except Error as error:
            notes.append(f"stock OpenVINO cannot run this model: {error}")
    _log.info("timing")
    timings = _time([fused, stock] if stock else [fused], seconds)
    formats = (fused.precision, job.target.weight_format.name, kernel_weight_format(conversion.model) or "f32")
    tolerance = max(TOLERANCES.get(name, TOLERANCES["bf16"]) for name in formats)
    return Benchmark(
        device,
        fused.precision,
        {name: list(value.shape) for name, value in sample.items()},
        timings[1] if stock else None,
        timings[0],
        timings[1].median_ms / timings[0].median_ms if stock else None,
        difference,
        None if difference is None else difference <= 2 * tolerance,
        report.recurrences,
        tuple(notes),
        report.faults,
    )


def _problem(runner: Runner, sample: Arrays) -> str | None:
    try:
        runner.reset()
        runner(sample)
    except InferenceFailed as error:
        return str(error)
    return None


def _run_stock(job: Job, device: str, precision: str, sample: Arrays) -> tuple[Runner, Arrays]:
    runner = Runner(optimised(job.source.translate(plugin=False).model), device, precision)
    return runner, runner(sample)


def _time(runners: list[Runner], seconds: float) -> list[Latency]:
    """Each request still holds the inputs of its last call."""
    times: list[list[float]] = [[] for _ in runners]
    for _ in range(_ROUNDS):
        for runner, record in zip(runners, times, strict=True):
            runner.request.infer(share_outputs=True)  # warms the caches that the other model cooled
            end = time.perf_counter() + seconds / _ROUNDS / len(runners)
            while True:
                start = time.perf_counter()
                runner.request.infer(share_outputs=True)
                record.append((stop := time.perf_counter()) - start)
                if stop >= end:
                    break
    return [Latency(1e3 * statistics.median(record), 1e3 * min(record), len(record)) for record in times]
