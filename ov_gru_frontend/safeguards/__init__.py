"""Steers a model round the places where OpenVINO, or NNCF after it, would silently give a wrong number.

No safeguard changes what the model means, and each finds nothing to do the second time. docs/safeguards.md lists them.
Each runs either before OpenVINO's optimiser or after it, but for `keep_decisions_exact`.
"""

from collections.abc import Callable, Sequence

import openvino as ov

from ..graph.bodies import all_graphs
from ..graph.editing import keeping_output_names
from ..terms.pool import term_pool
from .arm_layers import (
    crop_transposed_convolutions,
    put_casts_first,
    set_truncations_apart,
    spell_out_slopes,
    widen_transposed_convolutions,
)
from .backward_slices import slice_forwards
from .decisions import keep_decisions_exact
from .device import (
    count_flags,
    gather_by_rows,
    hold_branch_results,
    index_by_gather,
    separate_reductions,
    spell_out_ellipses,
    widen_ids,
)
from .dilation import restore_dilations
from .draws import draw_afresh
from .false_cells import hide_false_cells
from .lists import append_by_output, refuse_ragged_lists, shape_new_lists
from .loops import bypass_idle_loops, copy_shifted_variables, guard_skipped_loops, settle_unused_variables
from .merged_channels import set_merged_channels_apart
from .new_axes import add_axes_apart
from .number_types import refuse_missing_types, refuse_wide_integers
from .products import (
    keep_floats_unrounded,
    set_gated_keys_apart,
    set_reset_products_apart,
    transpose_left_weights,
    widen_integer_products,
)
from .shapes import broadcast_conditions, keep_empty_broadcasts, measure_empty_concats, reshape_empty_transposes
from .shuffles import hide_false_shuffles
from .states import guard_initial_values
from .sums import set_reshaped_sums_apart
from .wide_integers import keep_integers_exact

# For what OpenVINO's optimiser gets wrong, or would spell so that the cure no longer sees it.
_BEFORE_OPTIMISER = (
    refuse_missing_types,
    hide_false_cells,
    restore_dilations,
    bypass_idle_loops,
    refuse_ragged_lists,
    append_by_output,
    settle_unused_variables,
    guard_skipped_loops,
    widen_integer_products,
    draw_afresh,
    slice_forwards,
    broadcast_conditions,
    measure_empty_concats,
    reshape_empty_transposes,
    hide_false_shuffles,
)
# For what a device gets wrong. The optimiser may bring that about, or undo the cure.
_AFTER_OPTIMISER = (
    refuse_wide_integers,
    shape_new_lists,
    copy_shifted_variables,
    hold_branch_results,
    gather_by_rows,
    index_by_gather,
    widen_ids,
    add_axes_apart,
    spell_out_ellipses,
    keep_empty_broadcasts,
    separate_reductions,
    set_reshaped_sums_apart,
    guard_initial_values,
    count_flags,
    spell_out_slopes,
    widen_transposed_convolutions,
    crop_transposed_convolutions,
    set_merged_channels_apart,
)

_Cures = Sequence[Callable[[ov.Model], object]]


def guard_against_optimiser(model: ov.Model) -> None:
    """Also where none follows, as each device runs it. Raises Error where there is no cure.

    The optimiser folds a scale into whole weights, which then look trained, so decisions are kept here. It drops the
    marks of the nodes that it replaces, so they are kept again after it. test_decisions.py shows both.
    """
    _apply(model, _BEFORE_OPTIMISER, (set_gated_keys_apart, keep_decisions_exact))


def guard_against_devices(model: ov.Model) -> None:
    """Raises Error where there is no cure."""
    whole = set_reset_products_apart, transpose_left_weights, keep_floats_unrounded, keep_decisions_exact
    _apply(model, _AFTER_OPTIMISER, (keep_integers_exact,))
    _apply(model, (set_truncations_apart, put_casts_first), whole)  # last, as other cures add casts and their readers


def _apply(model: ov.Model, to_each_graph: _Cures, to_the_whole: _Cures) -> None:
    with term_pool(), keeping_output_names(model):
        for graph in list(all_graphs(model)):
            for cure in to_each_graph:
                cure(graph)
        for cure in to_the_whole:
            cure(model)
