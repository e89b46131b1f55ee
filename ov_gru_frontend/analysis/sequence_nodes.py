"""Reads a sequence operation that is already in a model."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import openvino as ov

from ..algebra.activations import Activation
from ..cells.cell import Cell
from ..cells.table import BY_SEQUENCE_OPERATION
from ..errors import Refusal
from ..graph.build import squeeze
from ..graph.uses import users_of
from ..sequences.build import ACTIVATIONS
from ..sequences.lengths import clip_of, has_real_lengths
from ..sequences.live_steps import LiveSteps
from ..terms.evaluate import uniform, value
from ..terms.lift import Lifter

_REVERSED = {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}
_TOWARDS_THE_MASK = frozenset({"CumSum", "Maximum", "Reshape", "ScatterElementsUpdate", "Unsqueeze"})


class Masked(NamedTuple):
    """A node as the standard target masks it."""

    x: ov.Output  # [N, T, I], with its steps in their own places
    keep: ov.Output  # boolean [N, T]
    every_step: list[ov.Output]  # [N, T, H] each
    final: list[ov.Output]  # [N, H] each


class SequenceNode(NamedTuple):
    directions: list[tuple[Cell, bool]]  # and whether each runs in reverse
    starts: list[ov.Output | None]  # [N, D, H] for each state; None is zeros
    lengths: ov.Output | None  # [N]; None where no row is cut short
    mask: Masked | None

    @property
    def masked(self) -> bool:
        return self.lengths is not None or self.mask is not None


def read_sequence(node: ov.Node, lift: Lifter) -> SequenceNode:
    operation, attributes = node.get_type_name(), node.get_attributes()
    family, (_, *starts, lengths, w, r, b) = BY_SEQUENCE_OPERATION[operation], node.input_values()
    if clip := clip_of(node):
        raise Refusal(f"it stays as it is, as it clips its gates to ±{clip:g}")
    names = attributes["activations"]
    if not ACTIVATIONS.issuperset(names) or len(names) < family.activation_count:
        raise Refusal(f"it stays as it is, as its activations are unknown: {', '.join(names)}")
    if not all(lift(source).is_constant for source in (w, r, b)):
        raise Refusal("it stays as it is, as its weights are not constant; freeze them")

    activations = tuple(map(Activation, names[: family.activation_count]))
    ws, rs, bs = (value(lift(source)).astype(np.float32, copy=False) for source in (w, r, b))
    cells = [family.unpacked(*weights, activations) for weights in zip(ws, rs, bs, strict=True)]
    return SequenceNode(
        list(zip(cells, _REVERSED[attributes["direction"]], strict=True)),
        [None if uniform(lift(start)) == 0 else start for start in starts],
        lengths if has_real_lengths(node, lift) else None,
        read_mask(node, lift),
    )


def read_mask(node: ov.Node, lift: Lifter) -> Masked | None:
    """Sees through what sequences/live_steps.py has built around the node, by building the same again."""
    direction, gathered = node.get_attributes()["direction"], node.input_value(0).get_node()
    if gathered.get_type_name() != "GatherND" or direction == "bidirectional":
        return None
    source = gathered.input_value(1).get_node()
    while source.get_type_name() in _TOWARDS_THE_MASK:
        source = source.input_value(0).get_node()
    if source.get_type_name() != "Convert" or source.get_input_element_type(0) != ov.Type.boolean:
        return None
    x, keep = gathered.input_value(0), source.input_value(0)
    if lift(keep).rank != 2 or has_real_lengths(node, lift):
        return None
    live = LiveSteps(keep, reverse=direction == "reverse")
    every_step, final = map(lift, live.states(node.input_value(1), squeeze(node.output(0), 1)))
    if lift(live.gathered(x)) is not lift(node.input_value(0)):
        return None
    lookups = [output for output in _lookups(node.output(0)) if users_of(output)]  # unlike those just built
    found = [[output for output in lookups if lift(output) is term] for term in (every_step, final)]
    return Masked(x, keep, *found) if any(found) else None


def _lookups(value: ov.Output) -> Iterator[ov.Output]:
    for node in users_of(value):
        if node.get_type_name() == "GatherND":
            yield node.output(0)
        elif node.get_type_name() in ("Concat", "Reshape", "Slice", "Squeeze"):
            yield from _lookups(node.output(0))
