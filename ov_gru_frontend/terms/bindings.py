"""Lets the body of an If or a Loop see the constants that are passed in."""

from collections.abc import Iterable, Iterator
from functools import partial

import openvino as ov

from ..graph.bodies import branch_body, never_changes
from .evaluate import uniform, value
from .lift import Bindings, Lifter
from .pool import constant
from .term import Term


def branches(node: ov.Node, outer: Lifter) -> Iterator[tuple[ov.Model, Bindings]]:
    """Those that may be taken."""
    taken = uniform(outer(node.input_value(0)))
    for branch in (0, 1) if taken is None else (0 if taken else 1,):
        body = branch_body(node, branch)
        yield body, _constants(node, body, node.get_input_descriptions(branch), outer)


def loop_body(loop: ov.Node, outer: Lifter) -> tuple[ov.Model, Bindings]:
    body, ports = loop.get_function(), loop.get_input_descriptions()
    return body, _constants(loop, body, (port for port in ports if never_changes(loop, port)), outer)


def _constants(node: ov.Node, body: ov.Model, ports: Iterable[ov.Node], outer: Lifter) -> Bindings:
    parameters = body.get_parameters()
    return {
        parameters[port.body_parameter_index].output(0): partial(_constant, outer, node.input_value(port.input_index))
        for port in ports
    }


def _constant(outer: Lifter, output: ov.Output) -> Term | None:
    term = outer(output)
    return constant(value(term)) if term.is_constant else None
