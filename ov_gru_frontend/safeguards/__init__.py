"""Steers a model round the places where OpenVINO, or NNCF after it, would silently give a wrong number.

No safeguard changes what the model means, and each finds nothing to do the second time. docs/safeguards.md lists them.
"""

import itertools

import openvino as ov

from ..graph.bodies import all_graphs
from ..graph.editing import keeping_output_names
from ..terms.pool import term_pool
from . import (
    arm_layers,
    backward_slices,
    decisions,
    device,
    dilation,
    draws,
    false_cells,
    lists,
    loops,
    merged_channels,
    new_axes,
    number_types,
    output_names,
    products,
    shapes,
    shuffles,
    states,
    sums,
    wide_integers,
)

# For the faults of OpenVINO's optimiser. Each device runs it again, on what the first run may have brought about, so
# these both precede and follow it. The pooled bins of test_streaming_axes.py show as a false shuffle only after it.
_AROUND_OPTIMISER = (
    false_cells.hide_false_cells,
    shapes.broadcast_conditions,
    shapes.measure_empty_concats,
    shapes.reshape_empty_transposes,
    shuffles.hide_false_shuffles,
    products.set_gated_keys_apart,
)
# For what the optimiser would fold wrongly, or spell so that the cure no longer sees it.
_BEFORE_OPTIMISER = (
    number_types.refuse_missing_types,
    dilation.restore_dilations,
    loops.bypass_idle_loops,
    lists.append_by_output,
    lists.hold_elements_to_one_shape,
    loops.settle_unused_variables,
    loops.guard_skipped_loops,
    products.widen_integer_products,
    draws.draw_afresh,
    backward_slices.slice_forwards,
    *_AROUND_OPTIMISER,
)
# For what a device gets wrong. The optimiser may bring that about, or undo the cure.
_AFTER_OPTIMISER = (
    *_AROUND_OPTIMISER,
    number_types.refuse_wide_integers,
    lists.shape_new_lists,
    loops.copy_shifted_variables,
    device.hold_branch_results,
    device.gather_by_rows,
    device.index_by_gather,
    device.widen_ids,
    new_axes.add_axes_apart,
    device.spell_out_ellipses,
    shapes.keep_empty_broadcasts,
    device.separate_reductions,
    sums.set_reshaped_sums_apart,
    states.guard_initial_values,
    device.count_flags,
    device.compare_instead_of_casting,
    arm_layers.spell_out_slopes,
    arm_layers.widen_transposed_convolutions,
    arm_layers.crop_transposed_convolutions,
    merged_channels.set_merged_channels_apart,
)


def guard_against_optimiser(model: ov.Model) -> None:
    """Also where none follows, as each device runs it. Raises Error where there is no cure.

    The optimiser would fold a scale into whole weights, which then look trained, so decisions are kept here. It drops
    the marks of the nodes that it replaces, so they are kept again after it. test_decisions.py shows both.
    """
    output_names.name_passed_inputs(model)
    with term_pool(), keeping_output_names(model):
        for graph, cure in itertools.product(all_graphs(model), _BEFORE_OPTIMISER):
            cure(graph)
        decisions.keep_decisions_exact(model)


def guard_against_devices(model: ov.Model) -> None:
    """Raises Error where there is no cure."""
    with term_pool(), keeping_output_names(model):
        for graph, cure in itertools.product(all_graphs(model), _AFTER_OPTIMISER):
            cure(graph)
        wide_integers.keep_integers_exact(model)
        for graph in list(all_graphs(model)):  # only now, as other cures add casts, their readers and slices
            arm_layers.set_truncations_apart(graph)
            arm_layers.put_casts_first(graph)
            number_types.keep_ends_through_the_cache(graph)
        products.set_reset_products_apart(model)
        products.transpose_left_weights(model)
        products.keep_floats_unrounded(model)
        decisions.keep_decisions_exact(model)
