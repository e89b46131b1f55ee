"""Takes the ports that stand for written variables off a translated model, and tells which variables need state."""

import openvino as ov

from ....graph.bodies import sources_of
from ....graph.uses import redirect, uses_of
from ....graph.walk import reachable
from ...source import OwnVariable
from ..outline import producer
from .written import WrittenVariable


def take_variables(model: ov.Model, variables: list[WrittenVariable]) -> list[OwnVariable]:
    """Those whose value matters in the next call. Their parameters are still in the model."""
    results = {result.get_friendly_name(): result for result in model.get_results()}
    values = {name: results[name].input_value(0) for variable in variables for name in variable.outputs}
    for name in values:
        model.remove_result(results[name])
    parameters = {producer(node.get_friendly_name()): node for node in model.get_parameters()}
    by_first = {parameters[producer(variable.first)]: variable for variable in variables}
    lasts = {first: values[variable.last].get_node() for first, variable in by_first.items()}
    needed = reachable(model.get_results(), lambda node: [lasts[node]] if node in lasts else sources_of(node))

    kept = []
    for first, variable in by_first.items():
        if first in needed:
            kept.append(OwnVariable(variable.name, first, _unwrapped(values[variable.stored]), values[variable.last]))
        else:
            redirect(uses_of(first.output(0)), values[variable.stored])
            model.remove_parameter(first)
    return kept


def _unwrapped(stored: ov.Output) -> ov.Output:
    """Its Reshape has not been folded if the variable's shape is open."""
    return stored.get_node().input_value(0) if stored.get_node().get_type_name() == "Reshape" else stored
