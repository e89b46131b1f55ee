"""The order of the work on a model. `convert_model`, `ovc --extension` and `fuse` all go through it.

    read → translate → repair → raise → stream → plan → lower → optimise → safeguard

A `Source` has read the model, and translates it. Under `ovc` the optimiser is `ovc`'s own. There is none for `fuse`, or
where a frontend is called directly.
"""

import logging
from collections.abc import Collection
from contextlib import closing
from typing import Self

import openvino as ov

from .formats.source import Translation
from .fusion.faults import FaultLog, insisting
from .fusion.lowering import lower_all
from .fusion.raising import raise_all
from .fusion.splicer import Context
from .graph.bodies import all_nodes
from .graph.editing import keeping_output_names, let_shapes_fold
from .graph.kinds import SEQUENCES
from .graph.uses import leaving_no_garbage
from .openvino_glue.library import check_release
from .report import Finding, Report
from .safeguards import guard_against_devices, guard_against_optimiser
from .safeguards.built_in_sizes import BuiltInSizes
from .safeguards.loop_starts import restore_starts
from .safeguards.loops import refuse_forgotten_starts
from .safeguards.quantisation import shield
from .safeguards.real_lengths import mask_real_lengths
from .safeguards.wrapping import unwrap, wrap, wrap_again
from .sequences.spelled_out import spell_out_sequences
from .streaming.attaching import attach_state, prepare_to_stream
from .streaming.outcome import Streaming
from .streaming.own_variables import keep_state
from .targets.narrowing import check_earlier_kernels, left_wide, narrow_standard_nodes
from .targets.table import find_target
from .targets.target import Target
from .terms.limits import watching_limits
from .terms.pool import term_pool

_log = logging.getLogger(__name__)


def fuse(model: ov.Model, *, target: str = "standard", weight_format: str = "f32") -> Report:
    """Rewrites the recurrences of `model` in place. A model in which nothing is understood stays exactly as it was."""
    stages = Stages(Translation(model), find_target(target, weight_format), in_place=True)
    stages.fuse().safeguard()
    return stages.report


class Stages:
    """One model on its way. It is repaired at once, and `fuse`, the optimiser and `safeguard` are to follow."""

    @leaving_no_garbage()
    def __init__(
        self, translation: Translation, target: Target, *, stateful: bool = False, in_place: bool = False
    ) -> None:
        """A model that is fused `in_place` is the user's. It is safeguarded only if it changes, and fails unfused."""
        model = self.model = translation.model
        self._target, self._stateful, self._in_place = target, stateful, in_place
        self.report, self.streaming = Report(()), Streaming({}, None)  # until it is fused
        check_release()
        check_earlier_kernels(model, target.weight_format)
        keep_state(model, translation.variables)  # first, as a loop may be there only for the state
        with insisting(model, "restoring the starts of loops"):
            wrapping = unwrap(model)
            restore_starts(model)
        self._wrapping = wrapping if in_place else None  # for as long as the model may stay as it was
        self.sizes = BuiltInSizes(model, translation.declared)
        if not stateful:  # else it is yet to be seen which size is time
            self.sizes.check_changes(model)

    @leaving_no_garbage()
    def fuse(self) -> Self:
        """All that precedes the optimiser. A model that does not stream as it was asked to is of no use afterwards."""
        _log.info("fusing")
        model, log, findings = self.model, FaultLog(), list[Finding]()
        if self._stateful:
            prepare_to_stream(model)
        with insisting(model, "spelling out sequence operations"):
            refuse_forgotten_starts(model)
            changed = spell_out_sequences(model)
        with closing(Context(self._target, log, self._stateful)) as context, log.undoing(model, "fusing"):
            findings, is_rewritten = self._raise_and_lower(context)
            changed |= is_rewritten
        if self._stateful and log.faults:  # some state may be missing
            raise RuntimeError(f"{log.faults[0]}\n{log.faults[0].traceback}")
        with insisting(model, "safeguarding the model"):
            if mask_real_lengths(model) or changed or not self._in_place:
                self._wrapping = None
                guard_against_optimiser(model)
        warnings = left_wide(model, findings, self._target.weight_format)
        self.report = Report(tuple(findings), tuple(log.faults), warnings)
        return self

    def _raise_and_lower(self, context: Context) -> tuple[list[Finding], bool]:
        """Also tells whether the model has changed."""
        model, before = self.model, set(all_nodes(self.model))
        with term_pool(), keeping_output_names(model), watching_limits() as limits:
            findings = raise_all(model, context, {})
            if self._stateful and not context.log.faults:
                self.streaming = attach_state(model, findings, context)
            lower_all(model, self._target)
        for limit in limits:
            _log.debug("%s", limit)
        if self._in_place:  # here, so that weights which do not fit the format undo the fusion
            narrow_standard_nodes(model, self._target.weight_format)
        after = set(all_nodes(model))
        shield(node for node in after if node not in before or node.get_type_name() in SEQUENCES)
        return findings, after != before

    @leaving_no_garbage()
    def safeguard(self, devices: Collection[str] = ()) -> None:
        """All that follows the optimiser. `devices` are the kinds that the user has named."""
        model = self.model
        with insisting(model, "safeguarding the model"):
            if self._wrapping is not None:
                wrap_again(model, self._wrapping)
                return
            let_shapes_fold(model)
            self.sizes.pin(model)
            guard_against_devices(model)
            if not self._in_place:
                narrow_standard_nodes(model, self._target.weight_format)
            wrap(model, devices)
