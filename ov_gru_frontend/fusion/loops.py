"""Replaces a loop by the sequences that it computes."""

import openvino as ov

from ..analysis.loop.solve import recognise_loop
from ..analysis.runs import form_of
from ..errors import OtherCell, Refusal
from ..graph.names import loop_name
from ..report import Finding
from .splicer import Splicer


def fuse_loop(loop: ov.Node, splicer: Splicer, *, gated: bool) -> list[Finding]:
    """One finding for each GRU in the loop, or a single one that says why it stays."""
    name, form = loop_name(loop), None
    try:
        with splicer.log.refusing(name):
            recurrences, outputs = recognise_loop(name, loop, splicer.lift)
            for recurrence in recurrences:
                form = form_of(recurrence)
                splicer.check(recurrence)
            splicer.splice(outputs)
    except Refusal as refusal:
        gru_like = form is not None or (gated and not isinstance(refusal, OtherCell))
        return [Finding(name, "loop", form, reason=str(refusal), gru_like=gru_like)]
    return [splicer.finding(recurrence, "loop") for recurrence in recurrences if recurrence in splicer.lowered]
