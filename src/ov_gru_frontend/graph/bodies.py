"""The bodies of If and Loop as graphs of their own, which still see the constants that are passed in."""

from collections.abc import Iterable, Iterator
from functools import partial

import openvino as ov

from .evaluate import uniform, value
from .lift import LOOPS, Bindings, Lifter, branch_body
from .term import Term, constant


def bodies_of(node: ov.Node) -> list[ov.Model]:
    kind = node.get_type_name()
    if kind == "If":
        return [branch_body(node, 0), branch_body(node, 1)]
    return [node.get_function()] if kind in LOOPS else []


def inputs_of_bodies(node: ov.Node) -> Iterator[tuple[ov.Model, dict[ov.Node, ov.Output]]]:
    """Each body, with the value outside that each of its parameters starts from."""
    for index, body in enumerate(bodies_of(node)):
        ports = node.get_input_descriptions(index) if node.get_type_name() == "If" else node.get_input_descriptions()
        parameters = body.get_parameters()
        yield body, {parameters[port.body_parameter_index]: node.input_value(port.input_index) for port in ports}


def merged_inputs(loop: ov.Node, result: int) -> list[ov.Node]:
    """The descriptions of the variables that this result of the body updates."""
    return [port for port in loop.get_input_descriptions() if getattr(port, "body_value_index", None) == result]


def sources_of(node: ov.Node) -> list[ov.Node]:
    return [source.get_node() for source in node.input_values()]


def nodes_of_kind(graph: ov.Model, *kinds: str) -> list[ov.Node]:
    return [node for node in graph.get_ordered_ops() if node.get_type_name() in kinds]


def all_graphs(model: ov.Model) -> Iterator[ov.Model]:
    """The bodies of its loops and branches, innermost first, and then the model."""
    for node in model.get_ordered_ops():
        for body in bodies_of(node):
            yield from all_graphs(body)
    yield model


def all_nodes(model: ov.Model) -> Iterator[ov.Node]:
    return (node for graph in all_graphs(model) for node in graph.get_ordered_ops())


def branches(node: ov.Node, outer: Lifter) -> Iterator[tuple[ov.Model, Bindings]]:
    """Those that may be taken."""
    taken = uniform(outer(node.input_value(0)))
    for branch in (0, 1) if taken is None else (0 if taken else 1,):
        body = branch_body(node, branch)
        yield body, _constants(node, body, node.get_input_descriptions(branch), outer)


def loop_body(loop: ov.Node, outer: Lifter) -> tuple[ov.Model, Bindings]:
    body = loop.get_function()
    parameters, results = body.get_parameters(), body.get_results()

    def never_changes(port: ov.Node) -> bool:
        if not hasattr(port, "body_value_index"):
            return not hasattr(port, "axis")
        return bool(results[port.body_value_index].input_value(0) == parameters[port.body_parameter_index].output(0))

    return body, _constants(loop, body, filter(never_changes, loop.get_input_descriptions()), outer)


def _constants(node: ov.Node, body: ov.Model, ports: Iterable[ov.Node], outer: Lifter) -> Bindings:
    parameters = body.get_parameters()
    return {
        parameters[port.body_parameter_index].output(0): partial(_constant, outer, node.input_value(port.input_index))
        for port in ports
    }


def _constant(outer: Lifter, output: ov.Output) -> Term | None:
    term = outer(output)
    return constant(value(term)) if term.is_constant else None
