"""The order of the work on a model: find and raise every recurrence, plan, lower, safeguard."""

import logging
from collections.abc import Collection

import openvino as ov

from ..analysis.loop.screening import is_gated, is_recurrent, operations_on_state
from ..graph.bodies import all_graphs, all_nodes
from ..graph.editing import keeping_output_names, let_shapes_fold
from ..graph.kinds import LOOPS, SEQUENCES
from ..graph.uses import leaving_no_garbage
from ..openvino_glue.library import check_release
from ..report import Finding, Report
from ..safeguards import safeguard
from ..safeguards.built_in_sizes import BuiltInSizes
from ..safeguards.loop_starts import restore_starts
from ..safeguards.loops import refuse_forgotten_starts
from ..safeguards.quantisation import shield
from ..safeguards.real_lengths import mask_real_lengths
from ..safeguards.wrapping import unwrap, wrap, wrap_again
from ..sequences.spelled_out import spell_out_sequences
from ..targets.narrowing import check_earlier_kernels, left_wide, narrow_standard_nodes
from ..targets.table import find_target
from ..targets.target import Stacking, Target
from ..terms.bindings import branches, loop_body
from ..terms.lift import Bindings, Lifter
from ..terms.limits import watching_limits
from ..terms.pool import term_pool
from .chains import raise_steps, unfold_zero_states
from .faults import FaultLog, insisting
from .loops import raise_loop
from .plan import Planned, plan
from .sequence_nodes import raise_sequences
from .splicer import Context, Splicer, StateGiver
from .stacks import lower_stacks
from .tidy import tidy

_log = logging.getLogger(__name__)


def fuse(model: ov.Model, *, target: str = "standard", weight_format: str = "f32") -> Report:
    """Rewrites the recurrences of `model` in place. A model in which nothing is understood stays exactly as it was."""
    return fuse_with(model, find_target(target, weight_format), converting=False)


@leaving_no_garbage()
def fuse_with(
    model: ov.Model, target: Target, *, converting: bool = True, state_giver: StateGiver | None = None
) -> Report:
    """A conversion is safeguarded even if it has no recurrence."""
    check_release()
    check_earlier_kernels(model, target.weight_format)
    log, findings = FaultLog(), list[Finding]()
    sizes = None if converting else BuiltInSizes(model)
    with insisting(model, "restoring the starts of loops"):
        wrapping = unwrap(model)
        restore_starts(model)
        refuse_forgotten_starts(model)
    with insisting(model, "spelling out sequence operations"):
        changed = spell_out_sequences(model)
    context = Context(target, log, state_giver)
    try:
        with log.undoing(model, "fusing"):
            findings, is_rewritten = _fuse(model, context)
            changed |= is_rewritten
    finally:
        for node in context.nodes:
            node.discard()
    with insisting(model, "safeguarding the model"):
        changed |= mask_real_lengths(model)
        if sizes and changed:
            sizes.pin(model)
        if converting or changed:
            safeguard(model)
        else:
            wrap_again(model, wrapping)
        if changed and not converting:  # else the optimiser comes first
            wrap(model)
    return Report(tuple(findings), tuple(log.faults), left_wide(model, findings, target.weight_format))


@leaving_no_garbage()
def after_optimising(model: ov.Model, target: Target, sizes: BuiltInSizes, devices: Collection[str] = ()) -> None:
    """For a converted model that OpenVINO's offline passes have been through."""
    with insisting(model, "safeguarding the optimised model"):
        let_shapes_fold(model)
        sizes.pin(model)
        safeguard(model)
        narrow_standard_nodes(model, target.weight_format)
        wrap(model, devices)


def _fuse(model: ov.Model, context: Context) -> tuple[list[Finding], bool]:
    """Also tells whether the model has changed."""
    before = set(all_nodes(model))
    with term_pool(), keeping_output_names(model), watching_limits() as limits:
        findings = _raise_all(model, context, {}, with_steps=True)
        if context.state_giver:
            context.state_giver.attach(model)
        if isinstance(context.target, Stacking):
            for graph in list(all_graphs(model)):
                lower_stacks(graph, context.target)
        _lower([planned for graph in all_graphs(model) for planned in plan(graph)], context.target)
    for limit in limits:
        _log.debug("%s", limit)
    narrow_standard_nodes(model, context.target.weight_format)
    after = set(all_nodes(model))
    shield(node for node in after if node not in before or node.get_type_name() in SEQUENCES)
    return findings, after != before


def _raise_all(graph: ov.Model, context: Context, constants: Bindings, *, with_steps: bool) -> list[Finding]:
    findings = raise_sequences(graph, context, Lifter(constants))
    findings += _raise_loops(graph, Splicer(constants, context))
    if with_steps:
        findings += raise_steps(graph, constants, context)
        if context.state_giver and unfold_zero_states(graph, constants):  # only a step that gets state is worth it
            findings += raise_steps(graph, constants, context)
    lift = Lifter(constants)
    for node in graph.get_ordered_ops():
        if node.get_type_name() == "If":
            for body, bindings in branches(node, lift):
                findings += _raise_all(body, context, bindings, with_steps=with_steps)
    return findings


def _raise_loops(graph: ov.Model, splicer: Splicer) -> list[Finding]:
    findings = []
    for node in graph.get_ordered_ops():
        if splicer.context.state_giver:
            splicer.context.state_giver.check(node, splicer.lift)
        if node.get_type_name() not in LOOPS:
            tidy(node, splicer)
            continue
        operations = operations_on_state(node)
        own = raise_loop(node, splicer, gated=is_gated(operations)) if is_recurrent(operations) else []
        findings += own
        if not any(finding.fused_into for finding in own):
            # The steps of a recurrence that was refused stay as they are, too.
            body, bindings = loop_body(node, splicer.lift)
            findings += _raise_all(body, splicer.context, bindings, with_steps=not own)
    return findings


def _lower(planned: list[Planned], target: Target) -> None:
    """Builds all before it replaces any, as one group's operands may be another's outputs."""
    built = [pair for nodes, group in planned for pair in zip(nodes, target.lower(group), strict=True)]
    for node, (lowered, every_step, finals) in reversed(built):  # so that a pair's node has the forward one's name
        lowered.set_friendly_name(f"{node.recurrence.name}/{lowered.get_type_name()}")
        for old, new in zip(node.outputs(), (every_step, *finals), strict=False):
            old.replace(new)
