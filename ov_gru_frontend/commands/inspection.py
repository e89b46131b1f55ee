"""`ov-gru inspect`: what a model takes and gives, and what becomes of its recurrences."""

import dataclasses
import shlex
from dataclasses import dataclass
from typing import Any, Unpack

import openvino as ov

from ..checking.ports import Port, describe_ports, name_of
from ..checking.roles import Kind, role_of
from ..conversion import Options, open_job
from ..errors import Error
from ..formats.source import GraphSource
from ..formats.tensorflow.boundary import reaching
from ..formats.tensorflow.likely_ends import FEEDERS
from ..formats.tensorflow.suggested_cuts import as_flags
from ..report import Fault, Finding


@dataclass(frozen=True)
class Inspection:
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    recurrences: tuple[Finding, ...]
    warnings: tuple[str, ...]
    obstacle: str | None  # why the model should be cut
    suggested_flags: str | None  # the cut; the fields above describe the model with it
    hazards: tuple[str, ...] = ()
    faults: tuple[Fault, ...] = ()


def inspect(model: Any, **options: Unpack[Options]) -> Inspection:
    """Converts `model` in memory and describes the result. `options` are those of `convert_model`."""
    with open_job(model, **options) as job:
        obstacle = cuts = None
        try:
            fused = job.fuse()
        except Error as error:
            obstacle, cuts = str(error), job.suggest()
            if cuts is None:
                raise
        else:
            if isinstance(job.source, GraphSource) and job.source.outline.with_op(*FEEDERS) and (cuts := job.suggest()):
                obstacle = "it reads from an iterator or a queue, which OpenVINO does not have."
        if cuts and isinstance(job.source, GraphSource):
            fused = dataclasses.replace(job, source=reaching(job.source, cuts), selection=cuts).fuse()
    return Inspection(
        describe_ports(fused.model.inputs),
        describe_ports(fused.model.outputs),
        fused.report.recurrences,
        (*fused.warnings, *(_switch_advice(port) for port in fused.model.inputs if _is_switch(port))),
        obstacle,
        as_flags(cuts) if cuts else None,
        fused.report.hazards,
        fused.report.faults,
    )


def _is_switch(port: ov.Output) -> bool:
    return role_of(port).kind is Kind.SWITCH and not port.get_element_type().is_integral_number()


def _switch_advice(port: ov.Output) -> str:
    what, value = ("a keep rate", 1) if port.get_element_type().is_real() else ("a training flag", False)
    return f"if {name_of(port)!r} is {what}, add --freeze {shlex.quote(f'{name_of(port)}={value}')}"
