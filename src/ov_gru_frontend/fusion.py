"""Finds every recurrence in a model and rewrites those that are GRUs."""

import openvino as ov

from .errors import Error
from .graph.bodies import branches, loop_body
from .graph.lift import LOOPS, Bindings, Lifter
from .graph.term import term_pool
from .lower.kernel import KernelTarget
from .lower.standard import StandardTarget
from .lower.target import Target
from .recognise.survey import is_gated, is_recurrent, operations_on_state
from .report import Finding, Report
from .rewrite.bidirectional import merge_directions
from .rewrite.chains import fuse_steps
from .rewrite.loops import fuse_loop
from .rewrite.sequence import lower_sequences
from .rewrite.splicer import Splicer
from .rewrite.tidy import tidy

TARGETS: dict[str, Target] = {"standard": StandardTarget(), "kernel": KernelTarget()}


def fuse(model: ov.Model, *, target: str = "standard") -> Report:
    """Rewrites the GRUs of `model` in place. What is not understood stays exactly as it was."""
    return fuse_with(model, find_target(target))


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise Error(f"unknown target {name!r}; choose from {', '.join(TARGETS)}")
    return TARGETS[name]


def fuse_with(model: ov.Model, target: Target) -> Report:
    names = [(output, output.get_names()) for output in model.outputs]
    with term_pool():
        findings = _fuse_graph(model, target, {}, with_steps=True)
    if any(finding.fused_into for finding in findings):
        model.validate_nodes_and_infer_types()
        for output, own in names:  # a tensor also inherits the names of those that became one with it
            if own and output.get_names() != own:
                output.get_tensor().set_names(own)
    return Report(tuple(findings))


def _fuse_graph(model: ov.Model, target: Target, constants: Bindings, *, with_steps: bool) -> list[Finding]:
    findings = lower_sequences(model, target, Lifter(constants))
    findings += _fuse_loops(model, Splicer(Lifter(constants), target))
    if with_steps:
        findings += fuse_steps(model, target, constants)
    lift = Lifter(constants)
    for node in model.get_ordered_ops():
        if node.get_type_name() == "If":
            for body, bindings in branches(node, lift):
                findings += _fuse_graph(body, target, bindings, with_steps=with_steps)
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
            findings += _fuse_graph(body, splicer.target, bindings, with_steps=not own)
    merge_directions(splicer.lowered)
    return findings
