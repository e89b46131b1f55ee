"""Replaces a loop by the recurrences that it computes."""

import logging
from dataclasses import replace

import openvino as ov

from ..analysis.loop.reading import LoopReading, SolvedLoop
from ..analysis.loop.scans import Scanning
from ..analysis.loop.screening import is_gated, is_recurrent
from ..analysis.runs import recurrence_of
from ..errors import Refusal
from ..graph.names import loop_name
from ..report import SCAN, Finding
from ..targets.target import KERNEL_RUNS_IT
from ..terms.limits import watching_limits
from .splicer import Declined, Splicer
from .tidy import with_last_steps

_log = logging.getLogger(__name__)


def raise_loop(loop: ov.Node, splicer: Splicer, operations: set[str]) -> list[Finding]:
    """One finding for each recurrence in the loop, or a single one that says why it stays.

    `operations` are those on its states. A loop that they do not show to be a network has one only if it is a scan.
    """
    name, context, reading, solved = loop_name(loop), splicer.context, None, None
    try:
        with watching_limits() as limits, context.log.refusing(name):
            reading = LoopReading(loop, splicer.lift)
            return _splice(solved := reading.solve(name), splicer)
    except Refusal as refusal:
        reason = "; ".join([str(refusal), *(str(limit) for limit in limits if limit.may_refuse and not solved)])
        if solved:
            _log.debug("%r is not fused: %s\n%s", name, reason, reading)
            recurrences = [recurrence_of(run) for run in solved.runs]
            culprit = refusal.recurrence if isinstance(refusal, Declined) else recurrences[-1]
            finding = Finding.of(culprit, "loop", reason=reason)
            return [replace(finding, name=name, gru_like=any(found.cell.is_gru for found in recurrences))]

    kind = None
    try:
        with context.log.refusing(name):
            if reading:
                solved = reading.solve_by_scans(name, as_one=context.stateful)
                if context.target.scan_operation:
                    return _splice(solved, splicer)
                kind, reason = SCAN, f"{reason}; {KERNEL_RUNS_IT}"
    except Refusal as refusal:
        reason = str(refusal) if context.target.scan_operation else reason
    if not kind and not is_recurrent(operations):
        return []
    _log.debug("%r is not fused: %s\n%s", name, reason, reading or "Its step could not be read.")
    gru_like = is_recurrent(operations) and (reading.holds_a_gru() if reading else is_gated(operations))
    return [Finding(name, "loop", reason=reason, gru_like=gru_like, kind=kind)]


def _splice(solved: SolvedLoop, splicer: Splicer) -> list[Finding]:
    context, replacements = splicer.context, with_last_steps(solved.outputs, splicer)
    splicer.check(replacements.values())
    splicer.splice(replacements)
    findings = []
    for run in solved.runs:
        if (node := splicer.raised.get(run) or splicer.scans.get(run)) is None:
            continue
        if solved.beside_states:
            context.beside_states[node] = solved.beside_states
        if isinstance(run.op, Scanning):
            into = context.target.scan_operation
            findings.append(Finding(run.op.scan.name, "loop", fused_into=into, gru_like=False, kind=SCAN))
        else:
            findings.append(Finding.of(found := recurrence_of(run), "loop", fused_into=context.operation_for(found)))
    return findings
