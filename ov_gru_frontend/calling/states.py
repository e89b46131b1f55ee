"""The variables of a model that is called without a request."""

import threading
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np
import openvino as ov

from ..algebra.affine import Floats
from ..graph.bodies import sources_of
from ..graph.walk import reachable
from ..terms.term import Array
from .wiring import Variable, as_floats

Compile = Callable[[ov.Model], ov.CompiledModel]


class States:
    def __init__(self, variables: Sequence[Variable], parameters: Sequence[ov.Node], compile_model: Compile) -> None:
        self.variables, self.turn = variables, threading.RLock()
        self.values: list[Array | None] = [None] * len(variables)  # None until a call starts it
        self.are_new = bool(variables)  # whether `values` has other arrays than the engine reads
        initial = [variable.initial for variable in variables]
        if reachable([value.get_node() for value in initial], sources_of).isdisjoint(parameters):
            constants = [as_floats(value) for value in initial]
            self._initial: Callable[[Sequence[Array]], Sequence[Array]] = lambda _: constants
        else:
            compiled = cache(partial(compile_model, ov.Model(initial, parameters)))
            self._initial = lambda inputs: compiled()(inputs, share_inputs=False).to_tuple()

    def for_engine(self, inputs: Sequence[Array]) -> list[Floats]:
        """Arrays that nothing else holds. They become the values once a call with these inputs has succeeded."""
        initial = self._initial(inputs) if any(value is None for value in self.values) else ()
        return [
            np.array(initial[place] if own is None else own, np.float32, order="C")
            for place, own in enumerate(self.values)
        ]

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
