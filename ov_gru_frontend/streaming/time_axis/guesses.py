"""Where the inputs may have time, to judge by their shapes."""

from collections.abc import Iterator
from itertools import islice, product

import openvino as ov

from ...fusion.raised import ScanNode
from ...graph.bodies import data_sources_of
from ...graph.walk import reachable
from ...terms.lift import static_shape
from .recurrent import Operands
from .walk import Clock

Sizes = list[int | None]
_MOST_CLOCKS = 16  # for one axis of the first input


def sizes_of(parameter: ov.Node) -> Sizes:
    return static_shape(parameter.output(0)) or []


def guesses(model: ov.Model) -> Iterator[list[Clock]]:
    """For each axis of the likeliest sequence, the ways in which the other inputs may go with it. Best first."""
    if not (inputs := _fed_with_frames(model)):
        return
    (first, *others), sizes = inputs, sizes_of(inputs[0])
    has_a_step = any(operands.is_one_step for node in model.get_ops() if (operands := Operands.of(node)))
    for axis in _axes_of_the_first(sizes, has_a_step=has_a_step):
        if axis is None:
            yield [Clock(dict.fromkeys(inputs), 1)]
            continue
        choices = islice(product(*(_axes_beside(sizes, axis, sizes_of(other)) for other in others)), _MOST_CLOCKS)
        timed = ({other: own for other, own in zip(others, axes, strict=True) if own is not None} for axes in choices)
        yield [Clock({first: axis, **axes}, sizes[axis]) for axes in timed]


def _fed_with_frames(model: ov.Model) -> list[ov.Node]:
    """The inputs that give more than shapes and initial states, with the likeliest sequence first."""

    def data_of(node: ov.Node) -> list[ov.Node]:
        sources, operands = data_sources_of(node), Operands.of(node)
        if not operands or (isinstance(node, ScanNode) and not node.scan.sequences):  # a decoder starts from frames
            return sources
        return [sources[place] for place in (*operands.sequences, *operands.invariants)]

    def likelihood(parameter: ov.Node) -> tuple[bool, int]:
        return None in sizes_of(parameter)[1:], len(sizes_of(parameter))

    used = reachable(model.get_results(), data_of)
    return sorted(
        (parameter for parameter in model.get_parameters() if parameter in used), key=likelihood, reverse=True
    )


def _axes_of_the_first(sizes: Sizes, *, has_a_step: bool) -> list[int | None]:
    """None stands for a call that is one frame, with no axis for it."""
    later = range(1, len(sizes))
    if open_axes := [axis for axis in later if sizes[axis] is None]:
        may_be_time_major = sizes[0] is None or (open_axes == [1] and len(sizes) > 2)
        return [*open_axes, *[0] * may_be_time_major]
    units = [axis for axis in later if sizes[axis] == 1]  # nothing runs along one of them, unless it is time
    usual = [axis for axis in (1, 0) if axis < len(sizes)]
    return [*dict.fromkeys([*[None] * (has_a_step and len(sizes) <= 2), *units, *usual, None, *later])]


def _axes_beside(first: Sizes, axis: int, sizes: Sizes) -> list[int | None]:
    """Those of a further input. None stands for no time."""
    alike = [own for own in (*range(1, len(sizes)), 0) if sizes[own : own + 1] == [first[axis]]]
    leading = slice(0, 2) if axis == 0 and len(first) > 2 else slice(axis, axis + 1)
    if sizes[leading] == first[leading]:
        return [*dict.fromkeys([axis, *alike])]
    has_only_a_batch = first.count(None) > 1 and sizes.count(None) == 1  # as a state of [layers, batch, size]
    is_sequence = not has_only_a_batch if first[axis] is None else first[axis] != 1 and len(sizes) > 2
    return [*alike] if is_sequence and any(alike) else [None, *alike]
