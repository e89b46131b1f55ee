"""The bodies of If and Loop, and walks that enter them."""

from collections.abc import Iterator

import openvino as ov

from .kinds import LOOPS


def branch_body(node: ov.Node, branch: int) -> ov.Model:
    return node.get_else_body() if branch else node.get_then_body()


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


def never_changes(loop: ov.Node, port: ov.Node) -> bool:
    """Whether the input that `port` describes is the same in every iteration."""
    if not hasattr(port, "body_value_index"):
        return not hasattr(port, "axis")
    body = loop.get_function()
    following = body.get_results()[port.body_value_index].input_value(0)
    return bool(following == body.get_parameters()[port.body_parameter_index].output(0))


def changing_variables(loop: ov.Node) -> dict[ov.Node, ov.Node]:
    """The body's parameters that a step may change, each with the result that updates it."""
    parameters, results = loop.get_function().get_parameters(), loop.get_function().get_results()
    return {
        parameters[port.body_parameter_index]: results[port.body_value_index]
        for port in loop.get_input_descriptions()
        if hasattr(port, "body_value_index") and not never_changes(loop, port)
    }


def sources_of(node: ov.Node) -> list[ov.Node]:
    return [source.get_node() for source in node.input_values()]


def data_sources_of(node: ov.Node) -> list[ov.Node]:
    """Those whose values it reads, and not only their shapes."""
    return [] if node.get_type_name() == "ShapeOf" else sources_of(node)


def from_shapes_alone(graph: ov.Model) -> set[ov.Node]:
    """The nodes that no input's and no state's values reach."""
    nodes: set[ov.Node] = set()
    for node in graph.get_ordered_ops():
        if node.get_type_name() not in ("Parameter", "ReadValue") and nodes.issuperset(data_sources_of(node)):
            nodes.add(node)
    return nodes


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


def all_of_kind(model: ov.Model, *kinds: str) -> list[ov.Node]:
    """In its bodies too."""
    return [node for node in all_nodes(model) if node.get_type_name() in kinds]
