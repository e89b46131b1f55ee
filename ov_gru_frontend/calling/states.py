"""The variables of a model that is called without a request."""

import threading
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..algebra.affine import Floats
from ..graph.bodies import nodes_of_kind
from ..terms.term import Array
from .wiring import Variable, as_floats, is_constant

Compile = Callable[[ov.Model], ov.CompiledModel]


class States:
    def __init__(self, variables: Sequence[Variable], parameters: Sequence[ov.Node], compile_model: Compile) -> None:
        self.variables, self.turn = variables, threading.RLock()
        self.values: list[Array | None] = [None] * len(variables)  # None until a call starts it
        self.are_new = bool(variables)  # whether `values` has other arrays than the engine reads
        self._starts = [_start_of(variables, place, parameters, compile_model) for place in range(len(variables))]

    def for_engine(self, inputs: Sequence[Array]) -> list[Floats]:
        """Arrays that nothing else holds. They become the values once a call with these inputs has succeeded."""
        arrays: list[Floats] = []
        for value, start in zip(self.values, self._starts, strict=True):
            arrays.append(np.array(start([*inputs, *arrays]) if value is None else value, np.float32, order="C"))
        return arrays

    def set(self, place: int, value: Array | None) -> None:
        with self.turn:
            self.values[place], self.are_new = value, True


class State:
    """What `query_state` gives, in place of an `ov.VariableState`."""

    def __init__(self, states: States, place: int) -> None:
        self._states, self._place, self._variable = states, place, states.variables[place]
        self.name = self._variable.name

    def reset(self) -> None:
        self._states.set(self._place, None)

    @property
    def state(self) -> ov.Tensor:
        """Later calls leave the tensor as it is. The next one sees what has been written to it."""
        with self._states.turn:
            if (value := self._states.values[self._place]) is None:
                return ov.Tensor(np.zeros(self._variable.shape.get_min_shape(), self._variable.dtype))
            self._states.set(self._place, value := value.astype(self._variable.dtype))
        return ov.Tensor(value, shared_memory=True)

    @state.setter
    def state(self, tensor: ov.Tensor) -> None:
        if not self._variable.shape.compatible(ov.PartialShape(tensor.shape)):
            raise RuntimeError(f"the state {self.name!r} has the shape {self._variable.shape}, got {tensor.shape}")
        self._states.set(self._place, np.array(tensor.data, self._variable.dtype))


def _start_of(
    variables: Sequence[Variable], place: int, parameters: Sequence[ov.Node], compile_model: Compile
) -> Callable[[Sequence[Array]], Array]:
    """A variable's initial value, from the inputs and the variables before it."""
    initial = variables[place].initial
    if is_constant(initial):
        constant = as_floats(initial)
        return lambda _: constant

    @cache
    def compiled() -> ov.CompiledModel:
        copy = ov.Model([initial], [*parameters]).clone()
        earlier = {own.name: ops.parameter(own.shape, own.dtype) for own in variables[:place]}
        for read in nodes_of_kind(copy, "ReadValue"):
            read.output(0).replace(earlier[read.get_variable_id()].output(0))
        return compile_model(ov.Model(copy.get_results(), [*copy.get_parameters(), *earlier.values()]))

    return lambda known: compiled()(known, share_inputs=False)[0]
