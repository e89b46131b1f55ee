"""Finds every recurrence in a model and rewrites those that are GRUs."""

import openvino as ov

from ..analysis.loop.screening import is_gated, is_recurrent, operations_on_state
from ..graph.bodies import all_nodes
from ..graph.editing import keeping_output_names
from ..graph.kinds import LOOPS, SEQUENCES
from ..graph.uses import leaving_no_garbage
from ..report import Fault, Finding, Report
from ..safeguards import safeguard
from ..safeguards.loop_starts import restore_starts
from ..safeguards.loops import forgotten_starts
from ..safeguards.quantisation import shield
from ..safeguards.real_lengths import mask_real_lengths
from ..targets.table import find_target
from ..targets.target import Target
from ..terms.bindings import branches, loop_body
from ..terms.lift import Bindings, Lifter
from ..terms.pool import term_pool
from .bidirectional import merge_directions
from .chains import fuse_steps
from .faults import FaultLog
from .loops import fuse_loop
from .sequence_nodes import lower_sequences
from .splicer import Splicer
from .tidy import tidy


def fuse(model: ov.Model, *, target: str = "standard") -> Report:
    """Rewrites the GRUs of `model` in place. A model in which nothing is understood stays exactly as it was."""
    return fuse_with(model, find_target(target), converting=False)


@leaving_no_garbage()
def fuse_with(model: ov.Model, target: Target, *, converting: bool = True) -> Report:
    """A conversion is safeguarded even if it has no GRU."""
    log, findings, hazards = FaultLog(), list[Finding](), list[str]()
    with log.undoing(model, "restoring the starts of loops"):
        restore_starts(model)
        hazards = forgotten_starts(model)
    changed = False
    with log.undoing(model, "fusing"):
        findings, changed = _fuse_model(model, target, log)
    with log.undoing(model, "masking real lengths"):
        changed |= mask_real_lengths(model)
    if converting or changed:
        with log.undoing(model, "safeguarding the model"):
            hazards += safeguard(model)
    return Report(tuple(findings), tuple(hazards), tuple(log.faults))


@leaving_no_garbage()
def after_optimising(model: ov.Model) -> tuple[Fault, ...]:
    """For a converted model that OpenVINO's offline passes have been through. They add no hazard."""
    log = FaultLog()
    with log.undoing(model, "safeguarding the optimised model"):
        safeguard(model)
    return tuple(log.faults)


def _fuse_model(model: ov.Model, target: Target, log: FaultLog) -> tuple[list[Finding], bool]:
    """Also tells whether the model has changed."""
    before = set(all_nodes(model))
    with term_pool(), keeping_output_names(model):
        findings = _fuse_graph(model, target, {}, log, with_steps=True)
    after = set(all_nodes(model))
    shield(node for node in after if node not in before or node.get_type_name() in SEQUENCES)
    return findings, after != before


def _fuse_graph(
    model: ov.Model, target: Target, constants: Bindings, log: FaultLog, *, with_steps: bool
) -> list[Finding]:
    findings = lower_sequences(model, target, Lifter(constants))
    findings += _fuse_loops(model, Splicer(Lifter(constants), target, log))
    if with_steps:
        findings += fuse_steps(model, target, constants, log)
    lift = Lifter(constants)
    for node in model.get_ordered_ops():
        if node.get_type_name() == "If":
            for body, bindings in branches(node, lift):
                findings += _fuse_graph(body, target, bindings, log, with_steps=with_steps)
    return findings


def _fuse_loops(model: ov.Model, splicer: Splicer) -> list[Finding]:
    findings = []
    for node in model.get_ordered_ops():
        if node.get_type_name() not in LOOPS:
            tidy(node, splicer)
            continue
        operations = operations_on_state(node)
        own = fuse_loop(node, splicer, gated=is_gated(operations)) if is_recurrent(operations) else []
        findings += own
        if not any(finding.fused_into for finding in own):
            # The steps of a recurrence that was refused stay as they are, too.
            body, bindings = loop_body(node, splicer.lift)
            findings += _fuse_graph(body, splicer.target, bindings, splicer.log, with_steps=not own)
    merge_directions(splicer.lowered)
    return findings
