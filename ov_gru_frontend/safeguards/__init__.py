"""Steers a model round the places where OpenVINO, or NNCF after it, would silently give a wrong number.

No safeguard changes what the model means, and each finds nothing to do the second time. docs/safeguards.md lists them.
"""

import openvino as ov

from ..graph.bodies import all_graphs
from ..graph.editing import keeping_output_names
from ..terms.pool import term_pool
from .decisions import keep_decisions_exact
from .device import (
    gather_by_rows,
    hold_branch_results,
    index_by_gather,
    separate_reductions,
    spell_out_ellipses,
    widen_ids,
)
from .dilation import restore_dilations
from .false_cells import hide_false_cells
from .loops import guard_skipped_loops, settle_unused_variables, shape_new_lists
from .products import set_gated_keys_apart, set_reset_products_apart, transpose_left_weights
from .states import guard_initial_values
from .sums import set_reshaped_sums_apart

_CURES = (
    hide_false_cells,
    restore_dilations,
    settle_unused_variables,
    guard_skipped_loops,
    shape_new_lists,
    hold_branch_results,
    gather_by_rows,
    index_by_gather,
    widen_ids,
    spell_out_ellipses,
    separate_reductions,
    set_reshaped_sums_apart,
    guard_initial_values,
)


def safeguard(model: ov.Model) -> list[str]:
    """Returns the hazards that have no cure."""
    with term_pool(), keeping_output_names(model):
        hazards = [hazard for graph in list(all_graphs(model)) for cure in _CURES for hazard in cure(graph)]
        set_reset_products_apart(model)
        set_gated_keys_apart(model)
        transpose_left_weights(model)
        keep_decisions_exact(model)
    return hazards
