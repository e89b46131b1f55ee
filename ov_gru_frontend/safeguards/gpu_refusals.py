"""What the GPU device gets wrong however it is spelled."""

from collections.abc import Iterator

import openvino as ov

from ..errors import Error
from ..graph.bodies import all_graphs, nodes_of_kind
from ..graph.names import loop_name, plain_name
from ..graph.uses import Use
from ..terms.lift import Lifter, given
from ..terms.pool import term_pool
from ..terms.term import Term
from .device import loops_on_gpu
from .gpu_steps import loops_of_open_length
from .wide_integers import rounded_on_gpu

_FED_BIASES = "has biases that are not constant, which the GPU device misreads. Fix them with --freeze, or use the CPU."
_ROUNDED = "has integers that may pass 2²⁴, which the GPU device rounds. Cast them to floats, or use the CPU."
_GROWS = (
    "has a variable that changes its shape from step to step, which the GPU device misreads. "
    "Give it one shape from the start, as a TensorArray of a fixed size has, or use the CPU."
)
_UNKNOWN_LENGTH = (
    "keeps a result of each step, and their number is not known ahead, so the GPU device overruns its memory. "
    "Write them to a TensorArray of a fixed size, or use the CPU."
)


def refuse_for_gpu(model: ov.Model) -> None:
    with term_pool():
        for _, message in misread_on_gpu(model):
            raise Error(message)


def misread_on_gpu(model: ov.Model) -> Iterator[tuple[Use, str]]:
    """An operand of each such node, and what to tell the user."""
    for node in rounded_on_gpu(model):
        yield Use(node, 0), f"{plain_name(node)!r} {_ROUNDED}"
    for graph in all_graphs(model):
        lift = Lifter()
        for node in nodes_of_kind(graph, "GRUCell", "GRUSequence"):
            if not lift((biases := Use(node, node.get_input_size() - 1)).source).is_constant:
                yield biases, f"{plain_name(node)!r} {_FED_BIASES}"
        for loop in loops_on_gpu(graph):
            if _changes_a_size(loop, lift):
                yield Use(loop, 1), f"{loop_name(loop)!r} {_GROWS}"
        for loop, steps in loops_of_open_length(graph, lift).items():
            if steps is None:
                yield Use(loop, 1), f"{loop_name(loop)!r} {_UNKNOWN_LENGTH}"


def _changes_a_size(loop: ov.Node, lift: Lifter) -> bool:
    """The first step may, as that is cured. A change that cannot be proved makes the device raise."""
    parameters, results = loop.get_function().get_parameters(), loop.get_function().get_results()
    ports = [port for port in loop.get_input_descriptions() if not hasattr(port, "axis")]
    outputs = [parameters[port.body_parameter_index].output(0) for port in ports]

    def stepped(values: list[Term]) -> list[Term]:
        step = Lifter(dict(zip(outputs, map(given, values), strict=True)))
        return [
            step(results[port.body_value_index].input_value(0)) if hasattr(port, "body_value_index") else value
            for port, value in zip(ports, values, strict=True)
        ]

    values = stepped([lift(loop.input_value(port.input_index)) for port in ports])
    return any(
        (after - before).static
        for old, new in zip(values, stepped(values), strict=True)
        for before, after in zip(old.shape, new.shape, strict=False)
    )
