"""Reads a GRUSequence that is already in a model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import openvino as ov

from ..algebra.affine import Floats
from ..cells.cell import Activation, Cell, Gate
from ..errors import Refusal
from ..graph.build import squeeze
from ..graph.uses import users_of
from ..sequences.lengths import are_full, clip_of
from ..sequences.live_steps import LiveSteps
from ..terms.evaluate import uniform, value
from ..terms.lift import Lifter

_REVERSED = {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}
_TOWARDS_THE_MASK = frozenset({"CumSum", "Maximum", "Reshape", "ScatterElementsUpdate", "Unsqueeze"})


class Masked(NamedTuple):
    """A GRUSequence as the standard target masks it."""

    x: ov.Output  # [N, T, I], with its steps in their own places
    keep: ov.Output  # boolean [N, T]
    every_step: list[ov.Output]  # [N, T, H] each
    final: list[ov.Output]  # [N, H] each


@dataclass(frozen=True, eq=False)
class GRUSequence:
    directions: tuple[tuple[Cell, bool], ...]  # and whether each runs in reverse
    x: ov.Output  # [N, T, I]
    initial_state: ov.Output | None  # [N, D, H]; None is zeros
    lengths: ov.Output | None  # [N]; None where no row is cut short
    mask: Masked | None

    @property
    def masked(self) -> bool:
        return self.lengths is not None or self.mask is not None


def read_sequence(node: ov.Node, lift: Lifter) -> GRUSequence:
    x, initial_state, lengths, *weights = node.input_values()
    attributes = node.get_attributes()
    if clip := clip_of(node):
        raise Refusal(f"it stays a GRUSequence, as it clips its gates to ±{clip:g}")
    known = {activation.value: activation for activation in Activation}
    if len(names := attributes["activations"][:2]) != 2 or not known.keys() >= set(names):
        raise Refusal(f"it stays a GRUSequence, as its activations are unknown: {', '.join(names)}")
    if not all(lift(source).is_constant for source in weights):
        raise Refusal("it stays a GRUSequence, as its weights are not constant; freeze them")

    f, g = (known[name] for name in names)
    w, r, b = (value(lift(source)).astype(np.float32) for source in weights)
    cells = [_cell(*direction, f, g) for direction in zip(w, r, b, strict=True)]
    return GRUSequence(
        tuple(zip(cells, _REVERSED[attributes["direction"]], strict=True)),
        x,
        None if uniform(lift(initial_state)) == 0 else initial_state,
        None if are_full(lift(lengths), lift(node.input_value(0))) else lengths,
        read_mask(node, lift),
    )


def _cell(w: Floats, r: Floats, b: Floats, f: Activation, g: Activation) -> Cell:
    biases = b.reshape(-1, r.shape[1])
    update, reset, candidate = map(Gate, np.split(w, 3), np.split(r, 3), biases)
    return Cell(update, reset, candidate, biases[3] if len(biases) == 4 else None, f, g)


def read_mask(node: ov.Node, lift: Lifter) -> Masked | None:
    """Sees through what lower/live_steps.py has built around the node, by building the same again."""
    direction, gathered = node.get_attributes()["direction"], node.input_value(0).get_node()
    if gathered.get_type_name() != "GatherND" or direction == "bidirectional":
        return None
    source = gathered.input_value(1).get_node()
    while source.get_type_name() in _TOWARDS_THE_MASK:
        source = source.input_value(0).get_node()
    if source.get_type_name() != "Convert" or source.get_input_element_type(0) != ov.Type.boolean:
        return None
    x, keep = gathered.input_value(0), source.input_value(0)
    if lift(keep).rank != 2 or not are_full(lift(node.input_value(2)), lift(node.input_value(0))):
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
