"""Random draws that OpenVINO repeats in every call, or leaves out.

The CPU device carries on only a Philox generator. And any pass that asks for an operand's constant value, as that of
`Subtract` does, draws once and keeps the numbers. So the lower limit goes through a Roll, which no pass can evaluate.
TensorFlow's frontend has such passes too: see native/translators/draws.cpp.
"""

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..graph.bodies import all_of_kind, data_sources_of, nodes_of_kind
from ..graph.build import integers, size_of, squeeze, unsqueeze
from ..graph.editing import tied, varying_number
from ..graph.kinds import LOOPS
from ..graph.walk import reachable
from ..openvino_glue.marks import keep_precision


def draw_afresh(graph: ov.Model) -> None:
    for loop in nodes_of_kind(graph, *LOOPS):  # one whose operands are all constant would run once, or crash
        if all_of_kind(loop.get_function(), "RandomUniform") and not _follows_a_draw(loop):
            last = loop.inputs()[-1]
            last.replace_source_output(tied(last.get_source_output(), [varying_number()]))
    for node in nodes_of_kind(graph, "Multinomial"):
        node.output(0).replace(_by_noisy_scores(node))
    for node in nodes_of_kind(graph, "RandomUniform"):
        shape, low, high = node.input_values()
        if low.get_node().get_type_name() != "Roll":
            low = ops.roll(ops.reshape(low, integers([1]), False), integers([1]), integers([0])).output(0)
            node.input(1).replace_source_output(low)
        if node.get_output_partial_shape(0).rank == 0:  # the device skips a node with an empty operand
            node.output(0).replace(squeeze(_uniform(node, integers([1]), [low, high]), 0))
        elif node.get_attributes().get("alignment", "tensorflow") != "tensorflow":
            node.output(0).replace(_uniform(node, shape, [low, high]))


def _follows_a_draw(node: ov.Node) -> bool:
    return any(source.get_type_name() == "RandomUniform" for source in reachable([node], data_sources_of))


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
