"""Reads a loop into terms over the step number and the values that it really carries."""

from collections.abc import Container, Mapping
from dataclasses import replace
from typing import NamedTuple

import openvino as ov

from ...algebra.obstacles import unknown_rank
from ...errors import Refusal
from ...graph.bodies import never_changes
from ...graph.uses import uses_of
from ...terms import views
from ...terms.evaluate import integers, scalar
from ...terms.lift import Lifter, given, static_shape, type_name
from ...terms.operations import Concat, Variable
from ...terms.pool import variable
from ...terms.term import INDEX_TYPES, ONE, Integer, Symbol, Term
from .closed_forms import Carried, closed_form
from .finished_rows import ends_of, finished_at
from .packed_states import Packing, packing_of


class LoopOutput(NamedTuple):
    output: ov.Output
    value: Term
    initial: Term | None  # what it is after no iterations, if it is carried
    axis: int | None  # along which the iterations' values are joined; None for the last value alone
    backwards: bool


class Counter(NamedTuple):
    start: Integer
    stride: int


class Body:
    def __init__(self, loop: ov.Node, outer: Lifter) -> None:
        self.step = variable("i64", ())
        self.t = Integer.of(Symbol(self.step))
        self.inputs = [outer(source) for source in loop.input_values()]
        self.sliced_sizes: list[Integer] = []
        self.packed: dict[Term, tuple[list[Carried], Packing]] = {}  # the parts of a result, and how they lie
        self._loop, self._rules, model = loop, outer.rules, loop.get_function()
        self._parameters = [parameter.output(0) for parameter in model.get_parameters()]
        self._results = [result.input_value(0) for result in model.get_results()]
        self._bound: dict[ov.Output, Term] = {}
        self._ends: dict[ov.Output, Term] = {}  # of the flags that tell which rows have finished
        self._merged = {}
        for port in loop.get_input_descriptions():
            parameter, value = self._parameters[port.body_parameter_index], self.inputs[port.input_index]
            if hasattr(port, "body_value_index"):
                self._merged[parameter] = port
            else:
                self._bound[parameter] = self._slice_of(value, port) if hasattr(port, "axis") else value
        if self.is_while and (iteration := loop.get_special_body_ports()[0]) >= 0:
            self._bind_iteration(self._parameters[iteration])
        carried = self._resolve_carried()
        self.carried = [*carried, *(last for whole in carried for last in _last_place(whole))]

    @property
    def is_while(self) -> bool:
        return bool(self._loop.get_type_name() == "Loop")

    @property
    def condition(self) -> Term:
        """Whether another iteration follows."""
        return self._lift(self._results[self._loop.get_special_body_ports()[1]])

    def used_outputs(self) -> list[LoopOutput]:
        initial = {port.body_value_index: self.inputs[port.input_index] for port in self._merged.values()}
        outputs = []
        for port in self._loop.get_output_descriptions():
            output = self._loop.output(port.output_index)
            if not uses_of(output):
                continue
            value, joined = self._lift(self._results[port.body_value_index]), hasattr(port, "axis")
            if not value.ranked:
                raise unknown_rank()
            if not (_covers_all(port) if joined else port.iteration == -1):
                raise Refusal("an output takes only some of the iterations")
            axis = port.axis % len(value.shape) if joined else None
            backwards = joined and port.stride < 0
            outputs.append(LoopOutput(output, value, initial.get(port.body_value_index), axis, backwards))
        return outputs

    def counter_of(self, output: LoopOutput) -> Counter | None:
        value, start = scalar(output.value), scalar(output.initial) if output.initial else None
        if output.value.rank != 0 or value is None or start is None:
            return None
        stride, rest = value.split(self.step)
        return Counter(start, stride) if rest == start + stride else None

    def _slice_of(self, sequence: Term, port: ov.Node) -> Term:
        if not sequence.ranked or not _covers_all(port):
            raise Refusal("the loop slices an input in parts other than single steps")
        axis = port.axis % len(sequence.shape)
        self.sliced_sizes.append(size := sequence.shape[axis])
        return views.expand(views.pick(sequence, axis, self.t if port.stride > 0 else size - 1 - self.t), axis)

    def _bind_iteration(self, parameter: ov.Output) -> None:
        self._bound[parameter] = integers([self.t] if static_shape(parameter) else self.t, type_name(parameter))

    def _resolve_carried(self) -> list[Carried]:
        variables = {}
        for parameter, port in self._merged.items():
            initial = self.inputs[port.input_index]
            if never_changes(self._loop, port):
                self._bound[parameter] = initial
            else:
                variables[parameter] = variable(type_name(parameter), _assumed_shape(parameter, initial))
        # Counters come first, so that the cell is usually read just once.
        self._bind_closed_forms(self._read_carried(variables, INDEX_TYPES), variables)
        while True:
            carried = self._read_carried(variables)
            if wrong := [parameter for parameter, value in carried.items() if _outgrows(value, parameter)]:
                variables |= {parameter: variable(type_name(parameter), static_shape(parameter)) for parameter in wrong}
            elif grown := {key: term for key, value in carried.items() if (term := _growing(value, self.t))}:
                variables |= grown
            elif not self._bind_closed_forms(carried, variables):
                return self._taken_apart(carried, variables)

    def _read_carried(
        self, variables: Mapping[ov.Output, Term], types: Container[str] | None = None
    ) -> dict[ov.Output, Carried]:
        self._read_with(variables)
        return {
            parameter: Carried(term, self._initial(parameter), self._following(parameter))
            for parameter, term in variables.items()
            if types is None or term.dtype in types
        }

    def _initial(self, parameter: ov.Output) -> Term:
        return self.inputs[int(self._merged[parameter].input_index)]

    def _following(self, parameter: ov.Output) -> Term:
        return self._lift(self._results[self._merged[parameter].body_value_index])

    def _bind_closed_forms(self, carried: Mapping[ov.Output, Carried], variables: dict[ov.Output, Term]) -> bool:
        closed = {parameter: form for parameter, value in carried.items() if (form := closed_form(value, self.step))}
        for parameter, value in carried.items():
            if parameter not in closed and (ends := ends_of(value, self.step)):
                self._ends[parameter], closed[parameter] = ends, finished_at(self.t, ends)
        self._bound |= closed
        for parameter in closed:
            del variables[parameter]
        return bool(closed)

    def _read_with(self, variables: Mapping[ov.Output, Term]) -> None:
        bindings = {parameter: given(term) for parameter, term in {**variables, **self._bound}.items()}
        self._lift = Lifter(bindings, self._rules, in_loop=True)
        for parameter, ends in self._ends.items():
            self._lift.note(self._results[self._merged[parameter].body_value_index], finished_at(self.t + 1, ends))

    def _taken_apart(self, carried: Mapping[ov.Output, Carried], variables: Mapping[ov.Output, Term]) -> list[Carried]:
        """Where one tensor holds the states of several layers, each becomes a carried value of its own."""
        packings = {
            parameter: found
            for parameter, value in carried.items()
            if (found := packing_of(value.following, value.variable))
        }
        if not packings:
            return list(carried.values())
        parts = {parameter: packing.variables(variables[parameter]) for parameter, packing in packings.items()}
        self._read_with({**variables, **{key: views.concat(parts[key], packings[key].axis) for key in packings}})
        values = []
        for parameter, whole in carried.items():
            following = self._following(parameter)
            if packing := packings.get(parameter):
                pieces = list(map(Carried, parts[parameter], packing.cut(whole.initial), packing.split(following)))
                self.packed[following] = pieces, packing
                values += pieces
            else:
                values.append(replace(whole, following=following))
        return values


def _covers_all(port: ov.Node) -> bool:
    return (port.start, port.stride, port.part_size, port.end) in ((0, 1, 1, -1), (-1, -1, 1, 0))


def _assumed_shape(parameter: ov.Output, initial: Term) -> list[int | None] | None:
    """Where OpenVINO has lost a state's rank or width, the first iteration's. `_outgrows` checks the assumption."""
    shape = static_shape(parameter)
    if shape is None and initial.ranked:
        shape = [None] * len(initial.shape)
    if shape and shape[-1] is None and len(shape) == initial.rank == 2:
        shape[-1] = initial.static_shape[-1]
    return shape


def _growing(carried: Carried, t: Integer) -> Term | None:
    """The variable with the size that it has in step t, where each step lengthens it by the same.

    Its last place is a value of its own, as that is all which a decoder reads of it.
    """
    current, following, initial = carried.variable, carried.following, carried.initial
    if not isinstance(current.op, Variable) or not current.rank == following.rank == initial.rank:
        return None
    for axis, (old, new) in enumerate(zip(current.shape, following.shape, strict=True)):
        if old == Integer.of(Symbol(current, axis)) and (gain := (new - old).constant):
            before, after = current.static_shape[:axis], current.static_shape[axis + 1 :]
            size = initial.shape[axis] + t * gain
            if (
                gain > 1
                or following.args[:1] != (current,)
                or following.op != Concat(axis)
                or not initial.shape[axis].static
            ):
                return variable(current.dtype, [*before, size, *after])
            return views.concat([variable(current.dtype, [*before, own, *after]) for own in (size - 1, ONE)], axis)
    return None


def _last_place(carried: Carried) -> list[Carried]:
    """Of a variable that `_growing` has divided."""
    if not isinstance(carried.variable.op, Concat) or not isinstance(carried.following.op, Concat):
        return []
    start = views.sliced(carried.initial, carried.variable.op.axis, Integer(-1), None)
    return [Carried(carried.variable.args[1], start, carried.following.args[-1])]


def _outgrows(carried: Carried, parameter: ov.Output) -> bool:
    current, following = carried.variable, carried.following
    assumed = list(current.static_shape) if current.ranked else None
    if assumed == static_shape(parameter):
        return False
    return following.rank != current.rank or current.static_shape[-1:] not in (following.static_shape[-1:], (None,))
