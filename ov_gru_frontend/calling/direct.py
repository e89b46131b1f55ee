"""A model that is one kernel node, called without a request."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
import openvino as ov

from ..graph.kernels import kernel_ports
from ..openvino_glue.calls import Results, arrays_in, keys_of
from ..terms.lift import type_name
from ..terms.term import NUMPY_TYPES, Array
from .arguments import Arguments, Shape
from .engine import Engine, check
from .states import State, States
from .wiring import Wiring, as_floats

_WORTH_ITS_OWN_ARRAY = 2**13  # elements. A smaller result is copied in less time than it takes to hand over an address


class DirectModel(ov.CompiledModel):  # type: ignore[misc]
    """Its requests are the compiled model's. Calls from several threads run at once, unless it has state."""

    def __init__(self, compiled: ov.CompiledModel, wiring: Wiring, states: States, threads: int) -> None:
        super().__init__(compiled)
        node = wiring.node
        pools, _, input_ranks = kernel_ports(node)
        output_ranks = [len(output.get_partial_shape()) for output in node.outputs()]
        engine = Engine.open(node.get_attributes(), [*map(as_floats, pools)], input_ranks, output_ranks)
        # Not this object's ports: each would hold it where the collector cannot see.
        self._new_caller: Callable[[], _Caller] = lambda: _Caller(engine.fork(), compiled, wiring, states, threads)
        self._idle, self._states = [self._new_caller()], states

    def __call__(
        self, inputs: Any = None, share_inputs: bool = True, share_outputs: bool = False, *, decode_strings: bool = True
    ) -> Any:
        """Inputs are never written to. Results are the caller's own, unless `share_outputs` is set."""
        if self._states.values:
            with self._states.turn:
                return self._idle[0].call(inputs, share_outputs)
        try:
            caller = self._idle.pop()
        except IndexError:
            caller = self._new_caller()
        try:
            return caller.call(inputs, share_outputs)
        finally:
            self._idle.append(caller)

    def reset_state(self) -> None:
        with self._states.turn:
            for state in self.query_state():
                state.reset()

    def query_state(self) -> Any:
        return [State(self._states, place) for place in range(len(self._states.values))]


class _Caller:
    def __init__(
        self, engine: Engine, compiled: ov.CompiledModel, wiring: Wiring, states: States, threads: int
    ) -> None:
        self._engine, self._compiled, self._threads = engine, compiled, threads
        self._wiring, self._states = wiring, states
        ports = compiled.inputs
        self._inputs = [
            np.zeros(port.get_partial_shape().get_min_shape(), NUMPY_TYPES[type_name(port)]) for port in ports
        ]
        self._changed = [True]  # shared with `_new_buffer`, which must not hold this object
        self._arguments = Arguments(ports, partial(_new_buffer, self._inputs, self._changed))
        self._keys, self._types = keys_of(compiled.outputs), [NUMPY_TYPES[type_name(port)] for port in compiled.outputs]

    @cached_property
    def _request(self) -> ov.InferRequest:
        """It never runs."""
        return self._compiled.create_infer_request()

    def call(self, inputs: Any, share_outputs: bool) -> Results:
        if not self._arguments.filled(inputs) and not self._arguments.filled(arrays_in(inputs, self._request)):
            raise RuntimeError("the inputs do not have the model's shapes")
        is_new = self._changed or self._states.are_new
        if is_new:
            self._plan()
        for wide, own in self._widened:
            wide[...] = own
        large = {port: self._engine.new_output(port) for port in self._large} if self._large else None
        if reason := self._engine.run():
            check(reason)
        if is_new:
            self._keep_plan()
        for state, following in self._carried:
            state[...] = following
        results = [
            large[port] if large and port in large else array.astype(dtype, copy=not share_outputs)
            for port, array, dtype in self._results
        ]
        for cut in self._wiring.cuts:
            results[cut.result] = cut.of(results[cut.result], self._outputs)
        return Results(self._keys, results)

    def _plan(self) -> None:
        wiring = self._wiring
        floats = [own if own.dtype == np.float32 else np.empty(own.shape, np.float32) for own in self._inputs]
        self._widened = [pair for pair in zip(floats, self._inputs, strict=True) if pair[0] is not pair[1]]
        states = self._states.for_engine(self._inputs) if wiring.variables else []
        known = [*floats, *states, *wiring.constants]
        self._outputs = outputs = self._engine.plan([known[place] for place in wiring.sources], self._threads)
        self._results = [(port, outputs[port], dtype) for port, dtype in zip(wiring.results, self._types, strict=True)]
        readers = [*wiring.results, *(variable.output for variable in wiring.variables)]
        self._large = [
            port
            for port, array, dtype in self._results
            if array.size >= _WORTH_ITS_OWN_ARRAY and dtype == np.float32 and readers.count(port) == 1
        ]
        self._carried = [(state, outputs[own.output]) for state, own in zip(states, wiring.variables, strict=True)]

    def _keep_plan(self) -> None:
        """Only after a call has succeeded, so that one which fails leaves the states as they were."""
        self._changed.clear()
        self._states.are_new = any(state.shape != following.shape for state, following in self._carried)
        self._states.values[:] = [pair[self._states.are_new] for pair in self._carried]
        if self._states.are_new:  # a state that grows
            self._carried = []


def _new_buffer(inputs: list[Array], changed: list[bool], index: int, shape: Shape) -> Array:
    changed.append(True)
    inputs[index] = np.empty(shape, inputs[index].dtype)
    return inputs[index]
