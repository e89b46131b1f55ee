"""Has the target build the nodes of the raised recurrences, in the groups that are planned for it."""

import openvino as ov

from ..graph.bodies import all_graphs
from ..targets.target import Stacking, Target
from .plan import plan
from .stacks import lower_stacks


def lower_all(model: ov.Model, target: Target) -> None:
    """Builds all groups before it replaces any, as one's operands may be another's outputs."""
    if isinstance(target, Stacking):
        for graph in list(all_graphs(model)):
            lower_stacks(graph, target)
    planned = [each for graph in all_graphs(model) for each in plan(graph)]
    built = [pair for nodes, group in planned for pair in zip(nodes, target.lower(group), strict=True)]
    for node, (lowered, every_step, finals) in reversed(built):  # so that a pair's node has the forward one's name
        lowered.set_friendly_name(f"{node.recurrence.name}/{lowered.get_type_name()}")
        for old, new in zip(node.outputs(), (every_step, *finals), strict=False):
            old.replace(new)
