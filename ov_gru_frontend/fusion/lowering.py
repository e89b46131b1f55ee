"""Has the target build the nodes of the raised recurrences, in the programs or groups that are planned for it."""

import openvino as ov

from ..graph.bodies import all_graphs
from ..targets.kernel import KernelTarget
from ..targets.standard import StandardTarget
from ..targets.target import Target
from .plan import plan
from .programs import lower_programs


def lower_all(model: ov.Model, target: Target) -> None:
    if isinstance(target, StandardTarget):
        _lower_groups(model, target)
    elif isinstance(target, KernelTarget):
        for graph in list(all_graphs(model)):
            lower_programs(graph, target)


def _lower_groups(model: ov.Model, target: StandardTarget) -> None:
    """Builds all before it replaces any, as one's operands may be another's outputs."""
    planned = [each for graph in all_graphs(model) for each in plan(graph)]
    built = [pair for nodes, group in planned for pair in zip(nodes, target.lower(group), strict=True)]
    for node, (lowered, every_step, finals) in reversed(built):  # so that a pair's node has the forward one's name
        lowered.set_friendly_name(f"{node.recurrence.name}/{lowered.get_type_name()}")
        for old, new in zip(node.outputs(), (every_step, *finals), strict=False):
            old.replace(new)
