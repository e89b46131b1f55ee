"""Reads a GRUSequence that is already in a model."""

from dataclasses import dataclass

import numpy as np
import openvino as ov

from ..description import Activation, Cell, Floats, Gate
from ..errors import Refusal
from ..graph.build import dimension
from ..graph.evaluate import elements, uniform, value
from ..graph.lift import Lifter
from ..graph.term import Term
from ..lower.standard import ACTIVATIONS, HOLD

_REVERSED = {"forward": (False,), "reverse": (True,), "bidirectional": (False, True)}


@dataclass(frozen=True, eq=False)
class GRUSequence:
    directions: tuple[tuple[Cell, bool], ...]  # and whether each runs in reverse
    x: ov.Output  # [N, T, I]
    initial_state: ov.Output | None  # [N, D, H]; None is zeros
    lengths: ov.Output | None  # [N]; None where no row is cut short
    keep: ov.Output | None  # boolean [N, T, 1]: the mask that the standard target spelled as a hold column

    @property
    def masked(self) -> bool:
        return self.lengths is not None or self.keep is not None


def read_sequence(node: ov.Node, lift: Lifter) -> GRUSequence:
    x, initial_state, lengths, *weights = node.input_values()
    attributes = node.get_attributes()
    if attributes["clip"]:
        raise Refusal(f"it stays a GRUSequence, as it clips its gates to ±{attributes['clip']:g}")
    known = {activation.value: activation for activation in ACTIVATIONS}
    if len(names := attributes["activations"][:2]) != 2 or not known.keys() >= set(names):
        raise Refusal(f"it stays a GRUSequence, as its activations are unknown: {', '.join(names)}")
    if not all(lift(source).is_constant for source in weights):
        raise Refusal("it stays a GRUSequence, as its weights are not constant; freeze them")

    f, g = (known[name] for name in names)
    w, r, b = (value(lift(source)).astype(np.float32) for source in weights)
    keep = None
    if f is Activation.SIGMOID and (unmasked := _without_hold_column(x, w, lift)):
        (x, keep), w = unmasked, w[..., :-1]
    cells = [_cell(*direction, f, g) for direction in zip(w, r, b, strict=True)]
    return GRUSequence(
        tuple(zip(cells, _REVERSED[attributes["direction"]], strict=True)),
        x,
        None if uniform(lift(initial_state)) == 0 else initial_state,
        None if _are_full(lift(lengths), lift(node.input_value(0))) else lengths,
        keep,
    )


def _cell(w: Floats, r: Floats, b: Floats, f: Activation, g: Activation) -> Cell:
    biases = b.reshape(-1, r.shape[1])
    update, reset, candidate = map(Gate, np.split(w, 3), np.split(r, 3), biases)
    return Cell(update, reset, candidate, biases[3] if len(biases) == 4 else None, f, g)


def _are_full(lengths: Term, x: Term) -> bool:
    if not x.ranked:
        return False
    if (length := uniform(lengths)) is not None:
        return length == x.shape[1].static
    values = elements(lengths.args[0] if lengths.op == "broadcast" else lengths)
    return values is not None and all(item.equals(x.shape[1]) for item in values)


def _without_hold_column(x: ov.Output, w: Floats, lift: Lifter) -> tuple[ov.Output, ov.Output] | None:
    """The input and the mask that lower/standard.py joined."""
    joined = x.get_node()
    parts = [source.get_node() for source in joined.input_values()]
    if joined.get_type_name() != "Concat" or [part.get_type_name() for part in parts] != ["Select", "Select"]:
        return None
    (keep, inputs, padding), (same_keep, on_steps, on_padding) = (part.input_values() for part in parts)
    update, *others = np.split(w[..., -1], 3, axis=1)
    is_hold_column = (
        joined.get_attributes()["axis"] in (2, -1)
        and keep == same_keep
        and not any(lift(source).shape for source in (padding, on_steps, on_padding))
        and lift(keep).rank == lift(inputs).rank == 3
        and dimension(keep, 2) == 1
        and [uniform(lift(source)) for source in (padding, on_steps, on_padding)] == [0, 0, HOLD]
        and (update == HOLD).all()
        and not np.any(others)
    )
    return (inputs, keep) if is_hold_column else None
