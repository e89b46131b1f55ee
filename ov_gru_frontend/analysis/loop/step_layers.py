"""Reads the work that waits for a loop's states as the body of a scan, or says which operation the kernel lacks."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from ...algebra.obstacles import lacking, unknown_rank
from ...errors import Refusal
from ...graph.walk import reachable
from ...layers.maps import read_choice
from ...layers.reading import Reading
from ...layers.recurrent import recurrent_results
from ...layers.scan import checked
from ...layers.sizes import Atom, Size
from ...layers.table import read_term
from ...layers.tensors import WIDE_TYPES, Body, Constant, Given, Layer, Tensor, layers_giving
from ...terms import views
from ...terms.arithmetic import common_size
from ...terms.operations import Choose, Pick, Variable
from ...terms.pool import constant
from ...terms.term import ONE, Integer, Term
from ..runs import Final, Run
from .hoisting import DividedStep

_AXES = {"width": -1, "steps": -2, "rows": -3}
_CHANGES_SHAPE = "a state changes its shape from step to step"


def read_step(step: DividedStep, real: str, starts: Mapping[Term, Term]) -> "StepReader":
    """`starts` has each state's variable, with its first value. A first reading shows what they are broadcast to."""
    shared: dict[Hashable, Any] = {}
    widened = StepReader(step, real, shared, starts, apart=True).widened_starts()
    return StepReader(step, real, shared, dict(zip(starts, widened, strict=True)), apart=False)


class StepReader:
    def __init__(
        self, step: DividedStep, real: str, shared: dict[Hashable, Any], starts: Mapping[Term, Term], *, apart: bool
    ) -> None:
        """If they are `apart`, no start is taken to have a size in common with anything else."""
        self._step, self._vectorise, self._real, self._shared = step, step.vectorise, real, shared
        self.starts: dict[Given, Term] = {}
        self.sequences: dict[Given, Term] = {}  # with time in front
        self.invariants: dict[Given, Term] = {}
        self.stepwise: list[Term] = []  # what the sequences stand for
        self._sizes: dict[Integer, Size] = {}
        self._outer: dict[Atom, Integer] = {}
        self._refusals: dict[Term, Refusal] = {}
        self._runs: dict[Term, list[Tensor]] = {}
        self._tensors = {
            variable: self._take(self.starts, start, start.shape, apart=apart)._replace(is_rounded=False)
            for variable, start in starts.items()
        }
        self._read_inside()
        self._outputs = [self._exact(term) for term in step.results]
        if any(start.rank != new.rank for start, new in zip(starts.values(), self._outputs, strict=False)):
            raise Refusal(_CHANGES_SHAPE)

    def body(self) -> Body:
        reading = self._reading()
        for size, new in self._state_sizes():
            if not (_is_rows(new) if size.static is None else size.static == new.static):
                raise Refusal(_CHANGES_SHAPE)
            reading.require(new, size)
        outputs = [output._replace(conditions=output.conditions | reading.conditions) for output in self._outputs]
        return Body([*self.starts, *self.sequences, *self.invariants], list(layers_giving(outputs)), outputs)

    def _state_sizes(self) -> Iterator[tuple[Size, Size]]:
        """Before a step and after it."""
        for start, new in zip(self.starts, self._outputs, strict=False):
            yield from zip(start.shape, new.shape, strict=True)

    def _read_inside(self) -> None:
        users = Counter(part for parts in self._step.inside.values() for part in set(parts)) + Counter(
            self._step.results
        )
        for term in [term for term in self._step.inside if term not in self._tensors]:
            try:
                tensor = self._layer(term, reading := self._reading())
            except Refusal as refusal:  # it may be a size, which needs no layer
                self._refusals[term] = refusal if refusal in self._refusals.values() else self._reason(term, refusal)
            else:
                is_shared = tensor.is_shared or users[term] > 1
                self._tensors[term] = tensor._replace(conditions=reading.conditions, is_shared=is_shared)

    def _reading(self) -> Reading:
        return _StepReading(self, self._shared, self._real)

    def _exact(self, term: Term) -> Tensor:
        reading = self._reading()
        return reading.exact(reading.tensor(term))._replace(conditions=reading.conditions)

    def _layer(self, term: Term, reading: Reading) -> Tensor:
        if (respelled := self._step.respelled[term]) is not term:
            return reading.tensor(respelled)
        match term.op:
            case Run(recurrence):
                self._runs[term] = recurrent_results(recurrence.on(map(reading.tensor, term.args)), reading)
                return self._runs[term][0]
            case Final(state):
                reading.tensor(term.args[0])
                return self._runs[term.args[0]][1 + state]
        return read_choice(term, reading) if isinstance(term.op, Choose) else read_term(term, reading)

    def _reason(self, term: Term, refusal: Refusal) -> Refusal:
        if isinstance(term.op, Variable):
            return Refusal("its steps read a tensor that they fill or lengthen")
        return (self._step.objections.get(term) if isinstance(term.op, Pick) else None) or lacking(term, refusal)

    def tensor(self, term: Term) -> Tensor:
        """What is not inside becomes an operand."""
        if term in self._refusals:
            raise self._refusals[term]
        if term not in self._tensors:
            if not term.ranked:
                raise unknown_rank()
            if not self._reading().takes(term):
                raise Refusal(f"its step computes in {self._real} and in {term.dtype}")
            values = self._vectorise(term) if term.varying else term
            self.stepwise += [term] * term.varying
            operands = self.sequences if term.varying else self.invariants
            self._tensors[term] = self._take(operands, values, values.shape[term.varying :])
        return self._tensors[term]

    def axis(self, term: Term, axis: int) -> Size | None:
        """That of a term which is not inside. It needs no more of it than its shape."""
        if term in self._step.inside:
            return None
        size = self._vectorise.outside(term.shape[axis])
        if size.constant is None and size not in self._sizes:
            self._take(self.invariants, measure([size]), [size])
        return self._sizes.get(size) or Size(size.offset)

    def _take(
        self, operands: dict[Given, Term], values: Term, shape: Sequence[Integer], *, apart: bool = False
    ) -> Tensor:
        operands[given := Given()] = values
        for axis, size in enumerate(shape):
            if size.constant is not None and not (apart and size == ONE):
                own = Size(size.offset)
            elif size in self._sizes and not apart:
                own = self._sizes[size]
            else:
                own = Size.of_axis(given, axis, size.static)
                self._outer[own.atoms[0]] = size
                self._sizes |= {} if apart else {size: own}
            given.shape += (own,)
        return Tensor.of(given)._replace(is_rounded=values.dtype in WIDE_TYPES)

    def widened_starts(self) -> list[Term]:
        """The starts in the shapes that the steps broadcast them to, where the added rows change nothing."""
        follows = {old.atoms[0]: new for old, new in self._state_sizes() if old.axis and _is_rows(new)}
        counted = {atom for layer in layers_giving(self._outputs) for size in _across(layer) for atom in size.axes()}

        def widened(size: Size, outer: Integer) -> Integer:
            if not size.axis or size.static not in (None, 1) or size.axis in counted:
                return outer
            atoms = sorted(reachable([size.axis], lambda atom: follows.get(atom, size).axes()))
            numbers = (Integer(new.factor) for atom in atoms if (new := follows.get(atom)) and not new.atoms)
            return common_size([outer, *map(self._outer.__getitem__, atoms), *numbers])

        return [
            views.broadcast(start, [*map(widened, given.shape, start.shape)]) for given, start in self.starts.items()
        ]


class _StepReading(Reading):
    def __init__(self, step: StepReader, shared: dict[Hashable, Any], real: str) -> None:
        super().__init__({}, shared, real)
        self._step = step

    def variable(self, term: Term) -> Tensor:
        return self._step.tensor(term)

    def tensor(self, term: Term) -> Tensor:
        tensor = super().tensor(term)
        if tensor.is_rounded and isinstance(tensor.base, Constant):
            raise Refusal("floats cannot stand for these integers")
        return tensor

    def axis(self, term: Term, axis: int) -> Size:
        return self._step.axis(term, axis) or super().axis(term, axis)

    def exact(self, x: Tensor) -> Tensor:
        return checked(x) if x.is_rounded else x


def measure(shape: Sequence[Integer]) -> Term:
    """An operand that has nothing but a shape."""
    return views.broadcast(constant(False), shape)


def _is_rows(size: Size) -> bool:
    """Whether it is a number, an axis, or what some of those broadcast to."""
    is_common = size.factor == len(size.atoms) == 1 and size.atoms[0].operator == "common"
    return all(map(_is_rows, size.atoms[0].operands)) if is_common else bool(size.axis or not size.atoms)


def _across(layer: Layer) -> Iterator[Size]:
    """The sizes that its results depend on, though all places along them were equal."""
    if layer.kind == "range":
        yield from layer.shape
    elif layer.kind in ("join", "normalise", "reduce") and layer.settings.get("f", "") not in ("max", "min"):
        axis = _AXES[str(layer.settings.get("over") or layer.settings.get("along", "width"))]
        yield from (source.shape[axis] for source in layer.sources if layer.settings)  # a plain copy has none
