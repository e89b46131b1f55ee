"""Builds a Loop that carries states along the second axis of some sequences."""

from collections.abc import Callable, Sequence

import openvino as ov
import openvino.opset13 as ops

from .build import integers, size_of, squeeze, unsqueeze

_MARK = "ov_gru_scan"

Inside = Callable[[ov.Output], ov.Node]  # gives a value from outside the loop to its body
ScanStep = Callable[[list[ov.Node], list[ov.Node], Inside], Sequence[ov.Node]]  # frames and states to new states


def scan(step: ScanStep, sequences: Sequence[ov.Output], starts: Sequence[ov.Output], name: str) -> ov.Node:
    """Its outputs are the first state after each step, and then the final states."""
    invariants: dict[ov.Output, ov.Node] = {}

    def inside(value: ov.Output) -> ov.Node:
        return invariants.setdefault(value, _parameter_for(value))

    time, states = ops.parameter([], ov.Type.i64), [*map(_parameter_for, starts)]
    new = step([ops.gather(inside(sequence), time, integers(1)) for sequence in sequences], states, inside)
    results = [ops.result(value) for value in (ops.constant(True), unsqueeze(new[0].output(0), 1), *new)]
    count = squeeze(size_of(sequences[0], 1), 0)
    loop = ops.loop(count, ops.greater(count, integers(0)).output(0))  # by which a safeguard sees that it may not run
    loop.set_function(ov.Model(results, [time, *states, *invariants.values()]))
    loop.set_special_body_ports([0, 0])
    for value, parameter in invariants.items():
        loop.set_invariant_input(parameter, value)
    for parameter, start, result in zip(states, starts, results[2:], strict=True):
        loop.set_merged_input(parameter, start, result.output(0))
    loop.set_friendly_name(name)
    loop.get_rt_info()[_MARK] = True
    loop.get_concatenated_slices(results[1].output(0), 0, 1, 1, -1, 1)
    for result in results[2:]:
        loop.get_iter_value(result.output(0), -1)
    loop.validate_and_infer_types()
    return loop


def is_scan(node: ov.Node) -> bool:
    """Its inputs are its trip count, its condition, its sequences, the rest of what its steps read, and the starts."""
    return node.get_type_name() == "Loop" and _MARK in node.get_rt_info()


def flipped(sequence: ov.Output) -> ov.Output:
    """With its last step first."""
    return ops.strided_slice(sequence, integers([0, -1]), integers([0, 0]), integers([1, -1]), [1, 1], [1, 1]).output(0)


def _parameter_for(value: ov.Output) -> ov.Node:
    return ops.parameter(value.get_partial_shape(), value.get_element_type())
