"""Writes a sequence operation as loops, where ONNX gave it activations that OpenVINO does not run.

OpenVINO copies any into the node. The CPU device then fails on all but three, and gives a second direction those of
the first. The loops are right as they are, and fusion finds their cells as it does any other's.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import openvino as ov
import openvino.opset13 as ops

from ..graph.bodies import all_graphs, all_of_kind, nodes_of_kind
from ..graph.build import integers, scalar_like, unsqueeze
from ..graph.editing import keeping_output_names
from ..graph.kinds import SEQUENCES
from ..graph.names import plain_name
from ..graph.scan import Inside, flipped, scan
from ..terms.lift import Lifter
from ..terms.pool import term_pool
from .build import ACTIVATIONS
from .lengths import as_mask, clip_of, has_real_lengths, replace_outputs

Squash = Callable[[Any], Any]
_COUNTS = {"RNNSequence": 1, "GRUSequence": 2, "LSTMSequence": 3}  # activations in each direction


def _affine(x: Any, alpha: float, beta: float) -> Any:
    return ops.add(ops.multiply(x, scalar_like(alpha, x)), scalar_like(beta, x))


# Each with the defaults of the alpha and the beta that it takes, if it does.
_ACTIVATIONS: dict[str, tuple[Callable[..., Any], tuple[float, ...]]] = {
    "sigmoid": (ops.sigmoid, ()),
    "tanh": (ops.tanh, ()),
    "relu": (ops.relu, ()),
    "softplus": (ops.softplus, ()),
    "softsign": (ops.softsign, ()),
    "elu": (ops.elu, (1.0,)),
    "leakyrelu": (lambda x, alpha: ops.prelu(x, scalar_like(alpha, x)), (0.01,)),
    "thresholdedrelu": (
        lambda x, alpha: ops.select(ops.greater(x, scalar_like(alpha, x)), x, scalar_like(0, x)),
        (1.0,),
    ),
    "affine": (_affine, (1.0, 0.0)),
    "hardsigmoid": (lambda x, alpha, beta: ops.clamp(_affine(x, alpha, beta), 0.0, 1.0), (0.2, 0.5)),
    "scaledtanh": (lambda x, alpha, beta: _affine(ops.tanh(_affine(x, beta, 0)), alpha, 0), (1.0, 1.0)),
}


class _Direction(NamedTuple):
    node: ov.Node
    place: int
    squashes: Sequence[Squash]

    def operand(self, index: int, axis: int) -> Any:
        return ops.gather(
            self.node.input_value(index % self.node.get_input_size()), integers(self.place), integers(axis)
        )


def spell_out_sequences(model: ov.Model) -> bool:
    """Tells whether there were any."""
    if not any(map(_is_misread, all_of_kind(model, *SEQUENCES))):
        return False
    with term_pool(), keeping_output_names(model):
        for graph in list(all_graphs(model)):
            lift = Lifter()
            for node in filter(_is_misread, nodes_of_kind(graph, *SEQUENCES)):
                _spell_out(node, lift)
    return True


def _is_misread(node: ov.Node) -> bool:
    names, count = node.get_attributes()["activations"], _COUNTS[node.get_type_name()]
    differs = node.get_attributes()["direction"] == "bidirectional" and names[count:] not in ([], names[:count])
    return _ACTIVATIONS.keys() >= {*names} and len(names) >= count and (differs or not ACTIVATIONS.issuperset(names))


def _spell_out(node: ov.Node, lift: Lifter) -> None:
    x, count = node.input_value(0), _COUNTS[node.get_type_name()]
    mask = as_mask(node.input_values()[-4], x) if has_real_lengths(node, lift) else None
    direction, squashes, runs = node.get_attributes()["direction"], list(_squashes(node)), []
    for place, way in enumerate(("forward", "reverse") if direction == "bidirectional" else (direction,)):
        flip = flipped if way == "reverse" else lambda value: value
        own = _Direction(node, place, squashes[place * count : (place + 1) * count] or squashes)
        every_step, *finals = _loop(own, flip(x), mask and flip(mask), f"{plain_name(node)}/{way}")
        runs.append([flip(every_step), *finals])
    replace_outputs(node, runs, mask)


def _squashes(node: ov.Node) -> Iterator[Squash]:
    """The lists of alphas and betas hold one for each activation that takes it."""
    attributes = node.get_attributes()
    given = iter(attributes["activations_alpha"]), iter(attributes["activations_beta"])
    for function, defaults in map(_ACTIVATIONS.__getitem__, attributes["activations"]):
        settings = (next(values, default) for values, default in zip(given, defaults, strict=False))
        yield partial(function, **dict(zip(("alpha", "beta"), settings, strict=False)))


def _loop(direction: _Direction, x: ov.Output, mask: ov.Output | None, name: str) -> list[ov.Output]:
    """Every step's output, and then the final states."""

    def step(frames: list[ov.Node], states: list[ov.Node], inside: Inside) -> list[Any]:
        weights = [inside(direction.operand(index, 0).output(0)) for index in (-3, -2, -1)]
        new = _step(direction, frames[0], states, weights)
        if mask is None:
            return new
        return [ops.select(unsqueeze(frames[1].output(0), 1), live, old) for live, old in zip(new, states, strict=True)]

    starts = [direction.operand(index, 1).output(0) for index in range(1, direction.node.get_output_size())]
    return list(scan(step, [x, *filter(None, [mask])], starts, name).outputs())


def _step(direction: _Direction, x: Any, states: Sequence[Any], weights: Sequence[Any]) -> list[Any]:
    """The new states, by OpenVINO's order of gates."""
    attributes, h = direction.node.get_attributes(), states[0]
    width, clip = attributes["hidden_size"], clip_of(direction.node)

    def squashed(which: int, argument: Any) -> Any:
        return direction.squashes[which](ops.clamp(argument, -clip, clip) if clip else argument)

    def part(which: int, gate: int) -> Any:
        return ops.slice(weights[which], *(integers([value]) for value in (gate * width, (gate + 1) * width, 1)))

    def of_x(gate: int) -> Any:
        return ops.matmul(x, part(0, gate), False, True) + part(2, gate)

    def of_state(gate: int, state: Any = h) -> Any:
        return ops.matmul(state, part(1, gate), False, True)

    match direction.node.get_type_name():
        case "RNNSequence":
            return [squashed(0, of_x(0) + of_state(0))]
        case "GRUSequence":
            z, r = (squashed(0, of_x(gate) + of_state(gate)) for gate in (0, 1))
            recurrent = r * (of_state(2) + part(2, 3)) if attributes["linear_before_reset"] else of_state(2, r * h)
            candidate = squashed(1, of_x(2) + recurrent)
            return [candidate + z * (h - candidate)]
    forget, update, output = (squashed(0, of_x(gate) + of_state(gate)) for gate in (0, 1, 3))
    c = forget * states[1] + update * squashed(1, of_x(2) + of_state(2))
    return [output * direction.squashes[2](c), c]
