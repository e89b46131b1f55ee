"""`ov-gru inspect`: what a model takes and gives, and what becomes of its recurrences."""

from dataclasses import dataclass, field
from typing import Any, Unpack

import openvino as ov

from ..advice.flags import obstacle_in
from ..checking.ports import Port, describe_ports
from ..checking.roles import Kind, role_of
from ..conversion import Fused, Job, open_job
from ..errors import Error
from ..formats.selection import PortSelection
from ..formats.source import Untranslatable
from ..graph.names import name_of
from ..options import Options, showing_options
from ..report import Fault, Finding
from ..streaming.ports import StateInfo, state_ports


@dataclass(frozen=True)
class Inspection:
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    recurrences: tuple[Finding, ...]
    warnings: tuple[str, ...]
    obstacle: str | None  # why the model needs other flags
    suggested_flags: str | None  # the other fields describe the model with them
    hazards: tuple[()] = field(default=(), init=False)  # a key of JSON format 1
    faults: tuple[Fault, ...] = ()
    states: tuple[StateInfo, ...] = ()
    time_axes: dict[str, int | None] = field(default_factory=dict, hash=False)


@showing_options
def inspect(model: Any, **options: Unpack[Options]) -> Inspection:
    """Converts `model` in memory and describes the result. `options` are those of `convert_model`."""
    with open_job(model, **options) as job:
        fused, obstacle, flags = _best_conversion(job)
    state_inputs = state_ports(fused.model)
    own_inputs = [port for port in fused.model.inputs if name_of(port) not in state_inputs]
    return Inspection(
        describe_ports(fused.model.inputs),
        describe_ports(fused.model.outputs),
        fused.report.recurrences,
        (*fused.warnings, *(_switch_advice(port) for port in own_inputs if _is_switch(port))),
        obstacle,
        flags,
        fused.report.faults,
        fused.states,
        fused.time_axes,
    )


def _best_conversion(job: Job) -> tuple[Fused, str | None, str | None]:
    """With what is in the way and the flags that were taken to get round it, if any."""
    try:
        fused = job.fuse()
    except Error as error:
        better = job.way_round(error) if isinstance(error, Untranslatable) else job.suggest()
        if better is None:
            raise
        return better.fused, str(error), better.flags
    obstacle = obstacle_in(job.source)
    refused = [finding for finding in fused.report.refused if finding.gru_like]
    better = job.suggest() if obstacle or refused else None
    if better is None or (not obstacle and len(better.fused.report.fused) <= len(fused.report.fused)):
        return fused, None, None
    return better.fused, obstacle or f"{refused[0].name!r} is not fused: {refused[0].reason}.", better.flags


def _is_switch(port: ov.Output) -> bool:
    return role_of(port).kind is Kind.SWITCH and not port.get_element_type().is_integral_number()


def _switch_advice(port: ov.Output) -> str:
    """For one whose use does not tell what it is."""
    name, is_rate = name_of(port), port.get_element_type().is_real()
    what, value = ("a keep rate, and no drop rate", 1) if is_rate else ("true in training", False)
    return f"if {name!r} is {what}, add {PortSelection(freeze={name: value}).as_flags()}"
