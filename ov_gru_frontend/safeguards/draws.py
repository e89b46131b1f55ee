"""Random draws that the CPU device repeats in every call, or leaves out.

It carries on only a Philox generator, and only one that depends on an input: a pass that asks for an operand's constant
value, as that of `Subtract` does, draws once and keeps the numbers.
"""

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..errors import Error
from ..graph.bodies import all_graphs, all_of_kind, bodies_of, nodes_of_kind
from ..graph.build import integers, size_of, squeeze, unsqueeze
from ..graph.editing import tied
from ..graph.uses import users_of
from ..graph.walk import reachable
from ..openvino_glue.marks import keep_precision


def draw_afresh(model: ov.Model) -> None:
    for graph in list(all_graphs(model)):
        for node in nodes_of_kind(graph, "Multinomial"):
            node.output(0).replace(_by_noisy_scores(node))
        for node in nodes_of_kind(graph, "RandomUniform"):
            shape, *limits = node.input_values()
            if node.get_output_partial_shape(0).rank == 0:  # the device skips a node with an empty operand
                node.output(0).replace(squeeze(_uniform(node, integers([1]), limits), 0))
            elif node.get_attributes().get("alignment", "tensorflow") != "tensorflow":
                node.output(0).replace(_uniform(node, shape, limits))
    if _has_loose_draws(model):
        _tie_draws(model, _one_element_of_an_input(model))


def _has_loose_draws(graph: ov.Model) -> bool:
    return any(map(_is_loose, all_of_kind(graph, "RandomUniform")))


def _is_loose(draw: ov.Node) -> bool:
    """One that is itself only there to be tied to, as a state's start is, stays as it is."""
    is_a_tie = all(
        user.get_type_name() == "Convert" and user.get_element_type() == ov.Type.boolean
        for user in users_of(draw.output(0))
    )
    return not is_a_tie and draw.input_value(1).get_node().get_type_name() != "Select"


def _one_element_of_an_input(model: ov.Model) -> ov.Output:
    for port in model.inputs:
        if port.get_element_type() != ov.Type.string:
            first = ops.slice(ops.reshape(port, integers([-1]), False), integers([0]), integers([1]), integers([1]))
            return ops.reduce_max(ops.convert(first, "f32"), integers(0)).output(0)
    raise Error("it draws random numbers and has no numeric input, so the CPU device may repeat them. Give it one.")


def _tie_draws(graph: ov.Model, varying: ov.Output) -> None:
    for node in graph.get_ordered_ops():
        if node.get_type_name() == "RandomUniform" and _is_loose(node):
            node.input(1).replace_source_output(tied(node.input_value(1), [varying]))
        elif any(map(_has_loose_draws, bodies := bodies_of(node))):
            parameters = [ops.parameter([], ov.Type.f32) for _ in bodies]
            for body, parameter in zip(bodies, parameters, strict=True):
                body.add_parameters([parameter])
                _tie_draws(body, parameter.output(0))
            if node.get_type_name() == "If":
                node.set_input(varying, *parameters)
            else:
                node.set_invariant_input(*parameters, varying)


def _uniform(seeded: ov.Node, shape: ov.Output, limits: list[ov.Output]) -> ov.Output:
    seeds = (seeded.get_attributes()[name] for name in ("global_seed", "op_seed"))
    return ops.random_uniform(shape, *limits, limits[0].get_element_type().get_type_name(), *seeds).output(0)


def _by_noisy_scores(node: ov.Node) -> ov.Output:
    """The class with the largest `log p - log(-log u)` is drawn with the chance p, and the next ones without it."""
    settings, given = node.get_attributes(), node.input_values()
    scores = ops.convert(given[0], "f32").output(0)
    scores = scores if settings["log_probs"] else ops.log(scores).output(0)
    count = ops.reshape(ops.convert(given[1], "i64"), integers([1]), False).output(0)
    rounds, each = (count, integers([1])) if settings["with_replacement"] else (integers([1]), count)
    shape = ops.concat([size_of(scores, 0), rounds, size_of(scores, 1)], 0).output(0)
    noise = _uniform(node, shape, [ops.constant(np.float32(limit)).output(0) for limit in (2**-25, 1)])
    noisy = ops.subtract(unsqueeze(scores, 1), ops.log(ops.negative(ops.log(noise))))
    best = ops.topk(noisy, squeeze(each, 0), 2, "max", "value", settings["convert_type"])
    for part in reachable(
        [best], lambda part: {value.get_node() for value in part.input_values() if value not in given}
    ):
        keep_precision(part)  # noise of 8 bits would never let a rare class win
    return squeeze(best.output(1), 2 if settings["with_replacement"] else 1)
