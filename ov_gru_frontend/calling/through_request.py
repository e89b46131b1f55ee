"""Any model, called through a request whose tensors stay bound."""

import math
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import openvino as ov

from ..openvino_glue.calls import Results, infer_bound, keys_of
from ..terms.term import Array
from .arguments import Arguments, Shape


class BoundModel(ov.CompiledModel):  # type: ignore[misc]
    """OpenVINO still gets all arguments that are not arrays."""

    def __init__(
        self,
        compiled: ov.CompiledModel,
        for_calls: Callable[[bool], ov.CompiledModel],
        is_small: Callable[[Sequence[Shape]], bool],
    ) -> None:
        """`for_calls` is told whether the calls are small. `is_small` is asked for inputs of each order of size."""
        super().__init__(compiled)
        self._for_calls, self._is_small, self._turn = for_calls, is_small, threading.Lock()
        # Not this object's ports: each would hold it where the collector cannot see.
        self._inputs, self._result_keys = compiled.inputs, keys_of(compiled.outputs)
        self._requests: dict[bool, _BoundRequest] = {}
        self._smallness: dict[tuple[int, ...], bool] = {}
        shapes = [port.get_partial_shape() for port in self._inputs]
        is_static = all(shape.is_static for shape in shapes)
        self._bound = self._request_for([tuple(shape.to_shape()) for shape in shapes] if is_static else None)
        self._has_state = bool(self._bound.request.query_state())
        self._is_under_way = self._is_queried = False  # either ties the state to its request

    def __call__(
        self, inputs: Any = None, share_inputs: bool = True, share_outputs: bool = False, *, decode_strings: bool = True
    ) -> Any:
        """Inputs are never written to. Results are the caller's own, unless `share_outputs` is set."""
        with self._turn:  # another thread must not refill the tensors of a call that is under way
            if self._bound.has_failed and not self._has_state:
                self._start_afresh()
            is_filled = self._bound.arguments.filled(inputs)
            if self._bound.resized and is_filled and not (self._is_under_way or self._is_queried):
                self._switch(inputs)
            bound, self._is_under_way = self._bound, self._has_state
            try:
                if is_filled:
                    results = infer_bound(bound.request, {}, share_outputs, decode_strings)
                else:  # OpenVINO binds the caller's own. Unless it shares them, it would write to them.
                    bound.arguments.forget()
                    results = bound.request.infer(inputs, True, share_outputs, decode_strings=decode_strings)
            except RuntimeError:
                bound.has_failed = True
                raise
        return Results(self._result_keys, [*results.values()])

    def reset_state(self) -> None:
        with self._turn:
            if self._bound.has_failed:
                self._start_afresh()
            self._bound.request.reset_state()
            self._is_under_way = False

    def query_state(self) -> Any:
        self._is_queried = self._has_state
        return self._bound.request.query_state()

    def _request_for(self, shapes: Sequence[Shape] | None) -> "_BoundRequest":
        is_small = False
        if shapes is not None:
            if (key := tuple(math.prod(shape).bit_length() for shape in shapes)) not in self._smallness:
                self._smallness[key] = self._is_small(shapes)
            is_small = self._smallness[key]
        if is_small not in self._requests:
            self._requests[is_small] = _BoundRequest(self._for_calls(is_small), self._inputs, is_small)
        return self._requests[is_small]

    def _switch(self, inputs: Any) -> None:
        """Not where an input is left out, as it keeps the value that this request has."""
        old, count = self._bound, len(inputs) if isinstance(inputs, dict | list | tuple) else 1
        if count == len(self._inputs):
            self._bound = self._request_for([tuple(tensor.shape) for tensor in old.request.input_tensors])
            if self._bound is not old:
                self._bound.arguments.filled(inputs)
        self._bound.resized.clear()

    def _start_afresh(self) -> None:
        """A call that fails half-way leaves the graph with sizes that fail the next good call too."""
        is_small = self._bound.is_small
        self._bound = self._requests[is_small] = _BoundRequest(self._for_calls(is_small), self._inputs, is_small)


class _BoundRequest:
    def __init__(self, compiled: ov.CompiledModel, inputs: Sequence[ov.ConstOutput], is_small: bool) -> None:
        self.request, self.is_small, self.has_failed = compiled.create_infer_request(), is_small, False
        self.resized: set[int] = set()
        types = [port.get_element_type() for port in inputs]
        self.arguments = Arguments(inputs, partial(_bound_tensor, self.request, types, self.resized))


def _bound_tensor(request: ov.InferRequest, types: list[ov.Type], resized: set[int], index: int, shape: Shape) -> Array:
    resized.add(index)
    request.set_input_tensor(index, tensor := ov.Tensor(types[index], shape))
    data: Array = tensor.data
    return data
