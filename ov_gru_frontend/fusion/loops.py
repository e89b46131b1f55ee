"""Replaces a loop by the recurrences that it computes."""

import logging
from dataclasses import replace

import openvino as ov

from ..analysis.loop.reading import LoopReading
from ..analysis.runs import recurrence_of
from ..errors import Refusal
from ..graph.names import loop_name
from ..report import Finding
from ..terms.limits import watching_limits
from .splicer import Declined, Splicer
from .tidy import with_last_steps

_log = logging.getLogger(__name__)


def raise_loop(loop: ov.Node, splicer: Splicer, *, gated: bool) -> list[Finding]:
    """One finding for each cell in the loop, or a single one that says why it stays."""
    name, context, reading, solved = loop_name(loop), splicer.context, None, None
    try:
        with watching_limits() as limits, context.log.refusing(name):
            reading = LoopReading(loop, splicer.lift)
            solved = reading.solve(name)
            replacements = with_last_steps(solved.outputs, splicer)
            splicer.check(replacements.values())
            splicer.splice(replacements)
    except Refusal as refusal:
        reason = "; ".join([str(refusal), *(str(limit) for limit in limits if limit.may_refuse and not solved)])
        _log.debug("%r is not fused: %s\n%s", name, reason, reading or "Its step could not be read.")
        if solved is None:
            return [Finding(name, "loop", reason=reason, gru_like=reading.holds_a_gru() if reading else gated)]
        recurrences = [recurrence_of(run) for run in solved.runs]
        culprit = refusal.recurrence if isinstance(refusal, Declined) else recurrences[-1]
        finding = Finding.of(culprit, "loop", reason=reason)
        return [replace(finding, name=name, gru_like=any(found.cell.is_gru for found in recurrences))]
    runs = [run for run in solved.runs if run in splicer.raised]
    if solved.beside_states:
        context.beside_states.update({splicer.raised[run]: solved.beside_states for run in runs})
    return [Finding.of(found, "loop", fused_into=context.operation_for(found)) for found in map(recurrence_of, runs)]
