"""`ov-gru convert`: from a model to IR on disk."""

import logging
import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Unpack

import openvino as ov

from ..checking.ports import Port, describe_ports
from ..checking.trial import run_trial
from ..checking.verdict import Settings, Verification
from ..conversion import open_job
from ..errors import Error
from ..formats.destinations import destination, note_origin
from ..formats.ir import read_ir
from ..formats.saving import publish, write_draft
from ..graph.names import name_of
from ..openvino_glue.devices import has_device
from ..openvino_glue.library import core_with_plugin
from ..openvino_glue.messages import cause
from ..options import Options, showing_options
from ..report import Fault, Finding, Report
from ..streaming.ports import StateInfo

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Conversion:
    ir: Path | None  # None where a check failed
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    recurrences: tuple[Finding, ...]
    warnings: tuple[str, ...]
    verification: Verification | None = None
    hazards: tuple[()] = field(default=(), init=False)  # a key of JSON format 1
    faults: tuple[Fault, ...] = ()
    states: tuple[StateInfo, ...] = ()
    time_axes: dict[str, int | None] = field(default_factory=dict, hash=False)


class CheckFailed(Error):
    """`strict` or `verify` stopped a conversion, and nothing was written."""

    def __init__(self, message: str, conversion: Conversion) -> None:
        super().__init__(message)
        self.conversion = conversion


@showing_options
def convert(
    model: Any,
    output_model: str | os.PathLike[str] | None = None,
    *,
    device: str = "CPU",
    compress_to_fp16: bool = False,
    strict: bool = False,
    verify: bool = False,
    **options: Unpack[Options],
) -> Conversion:
    """Converts `model` and saves it as IR. `device` and `options` are those of `convert_model`.

    Raises `Error`, and writes nothing, if the device cannot compile the IR, if with `strict` a GRU stays a loop or the
    report has a fault, or if with `verify` the IR does not match TensorFlow. Where this machine lacks the device, the
    CPU compiles in its place, and `verify` is an error.
    """
    xml = destination(output_model, model)
    settings = Settings(device) if verify else None
    with open_job(model, device, **options) as job:
        framework = job.source.require_reference() if verify else None
        converted, report, warnings, states, _ = fused = job.fuse()
        ports = describe_ports(converted.inputs), describe_ports(converted.outputs)
        result = Conversion(
            None,
            *ports,
            report.recurrences,
            tuple(warnings),
            None,
            report.faults,
            states,
            fused.time_axes,
        )
        if strict and (objection := _objection(report)):
            raise CheckFailed(f"{objection}, so nothing was written.", result)
        _log.info("saving")
        note_origin(converted, model)
        draft = write_draft(converted, job.scratch, compress_to_fp16=compress_to_fp16)
        _log.info("compiling")
        _check_compiles(saved := read_ir(draft), device if has_device(device) else "CPU")
        if settings:
            verification = run_trial(job, saved, settings, fused)
            result = replace(result, verification=verification)
            if not verification.passed:
                what = f"does not match {framework}" if verification.verdict == "mismatch" else "cannot be verified"
                raise CheckFailed(f"the IR {what}, so nothing was written.", result)
        publish(draft, xml)
    return replace(result, ir=xml)


def _check_compiles(model: ov.Model, device: str) -> None:
    if unranked := [name_of(port) for port in model.inputs if port.get_partial_shape().rank.is_dynamic]:
        raise Error(
            f"the input {unranked[0]!r} has no known rank, so no device could compile the IR. "
            "Give it a shape with --input, with ? for each open size."
        )
    try:
        core_with_plugin().compile_model(model, device)
    except RuntimeError as error:
        raise Error(
            f"the {device} device cannot compile the IR ({cause(error)}), so nothing was written. "
            "Try static shapes with --input, or cut that part off with --output."
        ) from None


def _objection(report: Report) -> str | None:
    if report.faults:
        return f"a fault in ov-gru-frontend stopped it from {report.faults[0].work}"
    for finding in report.refused:
        if finding.gru_like and finding.source in ("loop", "unrolled"):
            return f"{finding.name!r} is not fused ({finding.reason})"
    return None
