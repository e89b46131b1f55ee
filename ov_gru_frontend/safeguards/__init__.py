"""Steers a model round the places where OpenVINO, or NNCF after it, would silently give a wrong number.

No safeguard changes what the model means, and each finds nothing to do the second time. docs/safeguards.md lists them.
"""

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
from .number_types import divide_for_remainders, refuse_missing_types
from .products import (
    keep_floats_unrounded,
    set_gated_keys_apart,
    set_reset_products_apart,
    transpose_left_weights,
    widen_integer_products,
)
from .shapes import broadcast_conditions, keep_empty_broadcasts, reshape_empty_transposes
from .shuffles import hide_false_shuffles
from .states import guard_initial_values
from .sums import set_reshaped_sums_apart

_CURES = (
    refuse_missing_types,
    hide_false_cells,
    restore_dilations,
    bypass_idle_loops,
    refuse_ragged_lists,
    append_by_output,
    settle_unused_variables,
    guard_skipped_loops,
    shape_new_lists,
    copy_shifted_variables,
    hold_branch_results,
    gather_by_rows,
    index_by_gather,
    divide_for_remainders,
    widen_ids,
    widen_integer_products,
    draw_afresh,
    add_axes_apart,
    slice_forwards,
    spell_out_ellipses,
    broadcast_conditions,
    keep_empty_broadcasts,
    reshape_empty_transposes,
    separate_reductions,
    set_reshaped_sums_apart,
    hide_false_shuffles,
    guard_initial_values,
    count_flags,
    set_truncations_apart,
    put_casts_first,
    spell_out_slopes,
    widen_transposed_convolutions,
    crop_transposed_convolutions,
    set_merged_channels_apart,
)


def guard_against_optimiser(model: ov.Model) -> None:
    """Raises Error where there is no cure."""
    with term_pool(), keeping_output_names(model):
        for graph in list(all_graphs(model)):
            for cure in _CURES:
                cure(graph)
        set_reset_products_apart(model)
        set_gated_keys_apart(model)
        transpose_left_weights(model)
        keep_floats_unrounded(model)
        keep_decisions_exact(model)


guard_against_devices = guard_against_optimiser
