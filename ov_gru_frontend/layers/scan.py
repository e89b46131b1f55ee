"""A loop whose step is made of the kernel's other layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from .joins import innermost
from .reading import Reading
from .sizes import ONE, Atom, Size, product
from .tensors import Body, Layer, Result, Shape, Tensor

Value = TypeVar("Value")
Extent = TypeVar("Extent")


class ScanOperands(NamedTuple, Generic[Value]):
    """Whatever has steps is [1, T, ...]: they are the second axis, as in any other recurrence."""

    sequences: Sequence[Value]
    steps: Value  # [1, T]; only its shape counts
    starts: Sequence[Value]
    invariants: Sequence[Value]

    def flat(self) -> list[Value]:
        return [*self.sequences, self.steps, *self.starts, *self.invariants]


class ScanResults(NamedTuple, Generic[Value]):
    histories: Sequence[Value]  # of each output of the body, with zeros for the steps that were not taken
    finals: Sequence[Value]
    taken: Value  # the number of steps

    def flat(self) -> list[Value]:
        return [self.histories[0], *self.finals, *self.histories[1:], self.taken]


@dataclass(frozen=True, eq=False)
class Scan:
    """Its body takes the states, a step of each sequence and the invariants. Its first outputs are the new states."""

    name: str
    body: Body
    states: int
    sequences: int
    types: tuple[str, ...]  # of the body's outputs
    real: str  # the type of its floats
    exits: bool  # then the last state is a flag, and a step is taken only while that is set

    def operands(self, flat: Sequence[Value]) -> ScanOperands[Value]:
        steps, *rest = flat[self.sequences :]
        return ScanOperands(flat[: self.sequences], steps, rest[: self.states], rest[self.states :])

    def results(self, flat: Sequence[Value]) -> ScanResults[Value]:
        return ScanResults([flat[0], *flat[1 + self.states : -1]], flat[1 : 1 + self.states], flat[-1])

    def result_types(self) -> list[str]:
        return ScanResults(self.types, self.types[: self.states], "i32").flat()

    def axes(self, shapes: Sequence[Sequence[Extent]]) -> list[tuple[Size, Extent]]:
        """Each axis of the body's inputs, with what it is in operands of these shapes."""
        sequences, _, starts, invariants = self.operands(shapes)
        given = zip(self.body.inputs, [*starts, *(shape[2:] for shape in sequences), *invariants], strict=True)
        return [pair for own, shape in given for pair in zip(own.shape, shape, strict=True)]

    def result_shapes(self, steps: Size) -> ScanResults[Shape]:
        """In the body's sizes."""
        finals = [own.shape for own in self.body.inputs[: self.states]]
        others = (own.shape for own in self.body.outputs[self.states :])
        return ScanResults([(ONE, steps, *shape) for shape in (*finals, *others)], finals, ())


def scan_results(scan: Scan, tensors: Sequence[Tensor], reading: Reading) -> list[Tensor]:
    sequences, measure, starts, invariants = scan.operands(tensors)
    steps, axes = measure.shape[1], scan.axes([own.shape for own in tensors])
    known: dict[Atom, Size] = {own.axis: size for own, size in reversed(axes) if own.axis}
    for own, size in axes:
        reading.require(size, own.given(known))
    for sequence in sequences:
        reading.require(sequence.shape[1], steps)
    for size, wanted in frozenset().union(*(own.conditions for own in scan.body.outputs)):
        reading.require(size.given(known), wanted.given(known))

    shapes = [tuple(size.given(known) for size in shape[2:]) for shape in scan.result_shapes(ONE).histories]
    sources = [
        *(_flat(checked(own) if own.is_rounded else own, 0) for own in starts),
        *(_flat(own.transposed(range(1, own.rank)), 1) for own in sequences),
        *(_flat(own, 0) for own in invariants),
    ]
    settings = {
        "states": scan.states,
        "sequences": scan.sequences,
        "steps": steps,
        "axes": tuple(size for _, size in axes),
        "widths": tuple(map(product, shapes[scan.states :])),
        **({"while": "state"} if scan.exits else {}),
    }
    is_trained = any(layer.is_trained for layer in scan.body.layers)
    layer = Layer("scan", tuple(sources), (), settings, recurrence=scan.name, is_trained=is_trained, body=scan.body)
    return ScanResults(
        [Tensor.of(Result(layer, f"y{i}_", (steps, product(own))), (ONE, steps, *own)) for i, own in enumerate(shapes)],
        [Tensor.of(Result(layer, f"s{i}_", (product(own),)), own) for i, own in enumerate(shapes[: scan.states])],
        Tensor.of(Result(layer, "taken", ())),
    ).flat()


def checked(x: Tensor) -> Tensor:
    """Integers that are exact, as the call fails otherwise."""
    return Tensor.of(Layer("whole", (x,), x.shape).result())


def _flat(x: Tensor, kept: int) -> Tensor:
    """With all but its first `kept` axes as one, in order."""
    x = innermost(x, range(kept, x.rank))
    return x._replace(shape=(*x.shape[:kept], product(x.shape[kept:])), strides=(*x.strides[:kept], ONE))
