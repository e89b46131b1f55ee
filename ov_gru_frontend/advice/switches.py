"""Finds the inputs that switch training on, and tells from their use which value switches it off.

Names are never consulted. A switch whose use proves nothing gets no value.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import openvino as ov
from numpy.typing import NDArray

from ..formats.tensorflow.branches import Branches
from ..formats.tensorflow.ends import FEEDERS, SHAPE_READERS
from ..formats.tensorflow.outline import VARIABLES, Node, Outline, producer
from ..graph.walk import reachable

_INPUTS = ("Placeholder", "PlaceholderWithDefault")
_COPIES = ("Identity", "Enter", "Switch", "Squeeze", "Cast", "StopGradient")
_CHOICES = ("Merge", "Select", "SelectV2")
_SUMS = ("Add", "AddV2")
_COMPARISONS = ("Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual")
_NOISE = ("RandomUniform", "RandomStandardNormal", "TruncatedNormal")


class _Origin(NamedTuple):
    """A value is this tensor or, if inverted, 1 less it."""

    tensor: str
    is_inverted: bool


class _Mask(NamedTuple):
    noise: str  # the node that draws the numbers
    reader: str  # the node that sets the rate against them
    keep_rate: _Origin


def inference_values(
    outline: Outline,
    outputs: Collection[str],
    fed: Collection[str],
    frozen: Mapping[str, NDArray[Any]],
    *,
    with_constants: bool,
) -> dict[str, bool | int]:
    """By tensor, for the switches that are neither in `fed` nor off by default. A constant rate is one if asked for."""
    flags: dict[str, bool] = {}

    def run_with(more: Mapping[str, bool]) -> _Run:
        values = {**frozen, **{tensor: np.array(value) for tensor, value in more.items()}}
        return _Run(outline, outputs, [*fed, *values], values)

    for flag in run_with({}).flags():
        runs = {value: run_with({**flags, flag: value}) for value in (False, True)}
        for value, run in runs.items():
            # With an input of its own, the quiet branch may be the one for training, as under teacher forcing.
            if (
                run.signs_of_training() < runs[not value].signs_of_training()
                and run.inputs() <= runs[not value].inputs()
            ):
                flags[flag] = value
    values = {**flags, **run_with(flags).rates(with_constants=with_constants)}
    return {tensor: value for tensor, value in values.items() if _default_of(outline, tensor) != value}


def _default_of(outline: Outline, tensor: str) -> float | None:
    node = outline.nodes[producer(tensor)]
    return outline.scalar(node.inputs[0] if node.op == "PlaceholderWithDefault" else tensor)


class _Run:
    """The nodes that the outputs need, once some flags have their values."""

    def __init__(
        self, outline: Outline, outputs: Collection[str], fed: list[str], frozen: Mapping[str, NDArray[Any]]
    ) -> None:
        self._outline, self._fed, self._frozen = outline, fed, frozen
        self._branches = Branches(outline, frozen, fed)
        self._needed = reachable(
            (producer(tensor) for tensor in outputs if tensor not in fed),
            lambda name: (producer(t) for t in self._branches.live_inputs(outline.nodes[name]) if t not in fed),
        )

    def flags(self) -> list[str]:
        conditions = [node.inputs[-1] for node in self._outline.with_op("Switch")]  # some only start constants
        conditions += [node.inputs[0] for node in self._with_op("Select", "SelectV2")]
        origins = dict.fromkeys(self._origin(tensor).tensor for tensor in conditions)
        return [
            tensor
            for tensor in origins
            if self._can_be_set(tensor) and self._outline.declared_type(tensor) == ov.Type.boolean
        ]

    def inputs(self) -> set[Node]:
        return set(self._with_op("Placeholder", *FEEDERS))

    def signs_of_training(self) -> set[str]:
        """The nodes whose noise, or whose statistics of the batch, reach the outputs."""
        idle = {mask.noise for mask in self._masks() if self._keeps_all(mask)}
        norms = self._with_op("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
        return {
            *({node.name for node in self._with_op(*_NOISE)} - idle),
            *(node.name for node in norms if node.attribute("is_training").b),
            *(
                node.name for node in self._with_op("StopGradient") if self._node(node.inputs[0]).op == "Mean"
            ),  # moments
        }

    def rates(self, *, with_constants: bool) -> dict[str, int]:
        masks = list(self._masks())
        rates = {}
        for tensor, is_inverted in dict.fromkeys(mask.keep_rate for mask in masks):
            is_constant = self._outline.scalar(tensor) is not None and tensor not in self._fed
            readers = {mask.reader for mask in masks if mask.keep_rate == (tensor, is_inverted)}
            can_be_set = self._can_be_set(tensor) or (is_constant and with_constants)
            if can_be_set and self._only_drops(_Origin(tensor, is_inverted), readers):
                rates[tensor] = int(not is_inverted)
        return rates

    def _with_op(self, *ops: str) -> list[Node]:
        return [node for node in self._outline.with_op(*ops) if node.name in self._needed]

    def _node(self, tensor: str) -> Node:
        return self._outline.nodes[producer(tensor)]

    def _can_be_set(self, tensor: str) -> bool:
        """An input, or the read of a variable, that may be a scalar and that the user has not named."""
        node, shape = self._node(tensor), self._outline.declared_shape(tensor)
        is_input = node.op in _INPUTS or self._reads_variable(node)
        return is_input and tensor not in self._fed and shape.compatible(ov.PartialShape([]))

    def _reads_variable(self, node: Node) -> bool:
        return node.op in ("Identity", "ReadVariableOp") and self._node(node.inputs[0]).op in VARIABLES

    def _passed_on(self, node: Node) -> _Origin | None:
        """The operand that is the node's value."""
        if node.op in _COPIES and not self._reads_variable(node):
            return _Origin(node.inputs[0], False)
        if node.op in _CHOICES and len(live := self._branches.live_inputs(node)) == 1:
            return _Origin(live[0], False)
        if node.op == "LogicalNot" or (node.op == "Sub" and self._outline.scalar(node.inputs[0]) == 1):
            return _Origin(node.inputs[-1], True)
        return None

    def _origin(self, tensor: str, *, is_inverted: bool = False) -> _Origin:
        while tensor not in self._fed and (operand := self._passed_on(self._node(tensor))):
            tensor, is_inverted = operand.tensor, is_inverted != operand.is_inverted
        return _Origin(tensor, is_inverted)

    def _masks(self) -> Iterator[_Mask]:
        """TensorFlow has spelled them floor(keep rate + noise), and noise >= drop rate."""
        sums = [node for floor in self._with_op("Floor") if (node := self._node(floor.inputs[0])).op in _SUMS]
        for node in sums:
            for rate, other in (node.inputs, node.inputs[::-1]):
                if noise := self._noise_in(other):
                    yield _Mask(noise, node.name, self._origin(rate))
        for node in self._with_op("GreaterEqual"):
            if noise := self._noise_in(node.inputs[0]):
                yield _Mask(noise, node.name, self._origin(node.inputs[1], is_inverted=True))

    def _noise_in(self, tensor: str) -> str | None:
        """It is scaled to its range, and may come from outside a loop."""
        node = self._node(tensor)
        while node.op in ("Mul", *_SUMS, *_COPIES):
            node = self._node(node.inputs[0])
        return node.name if node.op == "RandomUniform" else None

    def _keeps_all(self, mask: _Mask) -> bool:
        tensor, is_inverted = mask.keep_rate
        value = self._frozen.get(tensor, self._outline.scalar(tensor))
        return value is not None and bool(np.all(value == int(not is_inverted)))

    def _only_drops(self, keep_rate: _Origin, mask_readers: Collection[str]) -> bool:
        """Whether what is kept is divided by the keep rate, and nothing else uses it, as zoneout's average would."""

        def users(name: str) -> list[Node]:
            return [node for node in self._outline.consumers[name] if node.name in self._needed]

        def passes(node: Node) -> bool:
            return node.op in _CHOICES or self._passed_on(node) is not None

        copies = reachable([producer(keep_rate.tensor)], lambda name: (n.name for n in users(name) if passes(n)))
        uses = [node for name in copies for node in users(name) if node.name not in copies]
        divisions = [n for n in uses if n.op in ("RealDiv", "Div") and self._origin(n.inputs[1]) == keep_rate]
        harmless = (*_COMPARISONS, *SHAPE_READERS)  # as in `if keep_rate < 1`
        return bool(divisions) and all(
            node in divisions or node.name in mask_readers or (node.op in harmless and not self._has_noise(node))
            for node in uses
        )

    def _has_noise(self, node: Node) -> bool:
        return any(map(self._noise_in, node.inputs))
