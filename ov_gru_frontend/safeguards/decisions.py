"""Keeps exact what a decision is taken on: a cast to an integer, a comparison, a rounding.

Token ids and lengths often arrive as floats, and bf16 holds no odd number above 256. So each path from an input to a
decision stays in f32. A path ends at a trained layer, whose result is approximate at any precision.

Two things keep it there. Its nodes are marked, which holds for saving in f16 and for most nodes on any device. But the
CPU device drops the mark from each node that it replaces, and goes by one more rule: it keeps in f32 all that reaches
an output with no trained layer in between. So the decision is also tied to an output, by `Select(decision, y, y)`.
"""

from collections.abc import Callable, Iterable

import numpy as np
import openvino as ov

from ..errors import Refusal
from ..graph.bodies import all_nodes, bodies_of, inputs_of_bodies, sources_of
from ..graph.editing import insert_after, set_apart, sets_apart, tied
from ..graph.kernels import kernel_ports
from ..graph.kinds import KERNELS, LAYOUT, SEQUENCES
from ..graph.uses import users_of
from ..graph.walk import reachable
from ..openvino_glue.marks import is_precision_kept, keep_precision
from ..terms.evaluate import value
from ..terms.functions import COMPARISONS, ELEMENTWISE
from ..terms.lift import Lifter
from .quantisation import shield

_DECISIONS = COMPARISONS | {"Bucketize", "Ceiling", "Floor", "FloorMod", "Mod", "Round", "TopK"}
_PRODUCTS = frozenset({"Convolution", "Einsum", "GroupConvolution", "MatMul"})
_APPROXIMATE = (
    SEQUENCES
    | KERNELS
    | {
        *("ConvolutionBackpropData", "GroupConvolutionBackpropData", "GRUCell", "LSTMCell", "RandomUniform"),
        *("RNNCell", "ScaledDotProductAttention"),
    }
)
_LIGHT = (
    ELEMENTWISE
    | LAYOUT
    | {  # sure to stay what the CPU device looks through
        *("Broadcast", "Concat", "Gather", "GatherND", "Range", "ReduceLogicalAnd", "ReduceLogicalOr", "ReduceMax"),
        *("ReduceSum", "Result", "Softmax", "TopK"),
    }
)


def keep_decisions_exact(graph: ov.Model) -> set[ov.Node]:
    """Returns the nodes that it has kept exact."""
    nodes, lift = graph.get_ordered_ops(), Lifter()
    ends = [node for node in nodes if _decides(node)]
    owners = []  # tied too, for the copies that the GPU device needs of their inputs
    for node in nodes:
        for body, sources in inputs_of_bodies(node):
            if entries := [sources[parameter] for parameter in keep_decisions_exact(body) & sources.keys()]:
                ends += [source.get_node() for source in entries]
                keep_precision(node)
                owners.append(node)

    cone = _upstream(ends, lambda node: not _is_approximate(node, lift), _real_sources)
    varying, on_path = set[ov.Node](), set[ov.Node]()
    for node in nodes:
        if node.get_type_name() in ("Parameter", "ReadValue") or not varying.isdisjoint(sources_of(node)):
            varying.add(node)
            reals = varying.intersection(_real_sources(node))
            if node in cone and (not reals or not on_path.isdisjoint(reals)):
                on_path.add(node)

    exact = _upstream(on_path, lambda node: node in on_path or node not in varying, _real_sources)
    for node in exact.union(*(all_nodes(body) for owner in on_path for body in bodies_of(owner))):
        keep_precision(node)
    shield(on_path)
    for node in on_path:  # a scale would be merged with its whole weights, and the mark dropped
        if node.get_type_name() in _PRODUCTS and not all(map(sets_apart, users_of(node.output(0)))):
            insert_after(node.output(0), set_apart)
    ends += [source for node in on_path if node.get_type_name() in _PRODUCTS for source in sources_of(node)]
    ends = [node for node in ends if node in on_path and not _reads_inputs_alone(node, on_path)]
    _tie(graph, dict.fromkeys([*ends, *owners]))
    return exact


def _decides(node: ov.Node) -> bool:
    kind = node.get_type_name()
    if kind in KERNELS:  # it is marked if one of its layers does
        return is_precision_kept(node)
    is_cast = kind in ("Convert", "ConvertLike", "Range") and not _is_real(node.output(0))
    return (is_cast or kind in _DECISIONS) and _is_real(node.input_value(0))


def _is_approximate(node: ov.Node, lift: Lifter) -> bool:
    kind = node.get_type_name()
    if kind in _PRODUCTS:  # sums and hashes are written as products too
        return not any(_holds_whole_numbers(source, lift) for source in node.input_values())
    inner = (other.get_type_name() for body in bodies_of(node) for other in all_nodes(body))
    return (kind in _APPROXIMATE and not _decides(node)) or not (_APPROXIMATE | _PRODUCTS).isdisjoint(inner)


def _holds_whole_numbers(source: ov.Output, lift: Lifter) -> bool:
    try:
        return lift(source).is_constant and not np.modf(value(lift(source)))[0].any()
    except Refusal:
        return False


def _reads_inputs_alone(node: ov.Node, on_path: set[ov.Node]) -> bool:
    """Then the mark is enough."""
    sources = on_path.intersection(_real_sources(node))
    is_plain = node.get_type_name() == "Parameter" or not _is_real(node.output(0))
    return is_plain and all(source.get_type_name() == "Parameter" for source in sources)


def _tie(graph: ov.Model, nodes: Iterable[ov.Node]) -> None:
    results = [result for result in graph.get_results() if result.get_element_type() != ov.Type.string]
    tail = _upstream(results, lambda node: node.get_type_name() in _LIGHT, sources_of)
    reached = tail.union(*map(sources_of, tail))
    loose = [output for node in nodes if node not in reached for output in _used_numbers(node)[:1]]
    if loose and results:
        result = min(results, key=lambda result: _bulk(result.output(0)))
        result.input(0).replace_source_output(tied(result.input_value(0), loose))


def _used_numbers(node: ov.Node) -> list[ov.Output]:
    return [output for output in node.outputs() if users_of(output) and output.get_element_type() != ov.Type.string]


def _bulk(output: ov.Output) -> tuple[bool, int]:
    """The tie copies its output."""
    rank = output.get_partial_shape().rank
    return rank.is_dynamic, rank.get_min_length()


def _is_real(output: ov.Output) -> bool:
    return bool(output.get_element_type().is_real())


def _real_sources(node: ov.Node) -> list[ov.Node]:
    """A kernel's weights that must stay exact have a port of their own, which is marked already."""
    sources = kernel_ports(node).operands if node.get_type_name() in KERNELS else node.input_values()
    return [source.get_node() for source in sources if _is_real(source)]


def _upstream(
    roots: Iterable[ov.Node], through: Callable[[ov.Node], bool], sources: Callable[[ov.Node], list[ov.Node]]
) -> set[ov.Node]:
    return reachable(filter(through, roots), lambda node: filter(through, sources(node)))
