"""Finds every recurrence of a model, also in its loops and branches, and puts a RecurrenceNode in its place."""

import openvino as ov

from ..analysis.loop.screening import is_recurrent, operations_on_state
from ..graph.kinds import LOOPS
from ..report import Finding
from ..terms.bindings import branches, loop_body
from ..terms.lift import Bindings, Lifter
from .chains import raise_steps, unfold_zero_states
from .loops import raise_loop
from .sequence_nodes import raise_sequences
from .splicer import Context, Splicer
from .tidy import tidy


def raise_all(graph: ov.Model, context: Context, constants: Bindings, *, with_steps: bool = True) -> list[Finding]:
    findings = raise_sequences(graph, context, Lifter(constants))
    findings += _raise_loops(graph, Splicer(constants, context))
    if with_steps:
        findings += raise_steps(graph, constants, context)
        if context.stateful and unfold_zero_states(graph, constants):  # only a step that gets state is worth it
            findings += raise_steps(graph, constants, context)
    lift = Lifter(constants)
    for node in graph.get_ordered_ops():
        if node.get_type_name() == "If":
            for body, bindings in branches(node, lift):
                findings += raise_all(body, context, bindings, with_steps=with_steps)
    return findings


def _raise_loops(graph: ov.Model, splicer: Splicer) -> list[Finding]:
    findings = []
    for node in graph.get_ordered_ops():
        splicer.context.note_view(node, splicer.lift)
        if node.get_type_name() not in LOOPS:
            tidy(node, splicer)
            continue
        operations = operations_on_state(node)
        own = raise_loop(node, splicer, operations)
        findings += own
        if not any(finding.fused_into for finding in own):
            # The steps of a recurrence that was refused stay as they are, too.
            body, bindings = loop_body(node, splicer.lift)
            findings += raise_all(body, splicer.context, bindings, with_steps=not is_recurrent(operations))
    return findings
