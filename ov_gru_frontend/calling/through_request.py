"""Any model, called through one request whose tensors stay bound."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import openvino as ov

from ..openvino_glue.calls import Results, infer_bound, keys_of
from ..terms.term import Array
from .arguments import Arguments, Shape


class BoundModel(ov.CompiledModel):  # type: ignore[misc]
    """OpenVINO still gets all arguments that are not arrays."""

    def __init__(self, compiled: ov.CompiledModel, compile_for_calls: Callable[[], ov.CompiledModel] | None) -> None:
        super().__init__(compiled)
        self._compile_for_calls, self._has_failed, self._turn = compile_for_calls, False, threading.Lock()
        # Not this object's ports: each would hold it where the collector cannot see.
        self._inputs, self._result_keys = compiled.inputs, keys_of(compiled.outputs)
        self._start(compile_for_calls() if compile_for_calls else compiled)

    def __call__(
        self, inputs: Any = None, share_inputs: bool = True, share_outputs: bool = False, *, decode_strings: bool = True
    ) -> Any:
        """Inputs are never written to. Results are the caller's own, unless `share_outputs` is set."""
        with self._turn:  # another thread must not refill the tensors of a call that is under way
            if self._has_failed and not self._request.query_state():
                self._start_afresh()
            try:
                if self._arguments.filled(inputs):
                    results = infer_bound(self._request, {}, share_outputs, decode_strings)
                else:  # OpenVINO binds the caller's own. Unless it shares them, it would write to them.
                    self._arguments.forget()
                    results = self._request.infer(inputs, True, share_outputs, decode_strings=decode_strings)
            except RuntimeError:
                self._has_failed = True
                raise
        return Results(self._result_keys, [*results.values()])

    def reset_state(self) -> None:
        with self._turn:
            if self._has_failed:
                self._start_afresh()
            self._request.reset_state()

    def query_state(self) -> Any:
        return self._request.query_state()

    def _start(self, compiled: ov.CompiledModel) -> None:
        self._request = compiled.create_infer_request()
        types = [port.get_element_type() for port in self._inputs]
        self._arguments = Arguments(self._inputs, partial(_bound_tensor, self._request, types))

    def _start_afresh(self) -> None:
        """A call that fails half-way leaves the graph with sizes that fail the next good call too."""
        if self._compile_for_calls:
            self._start(self._compile_for_calls())
        self._has_failed = False


def _bound_tensor(request: ov.InferRequest, types: list[ov.Type], index: int, shape: Shape) -> Array:
    request.set_input_tensor(index, tensor := ov.Tensor(types[index], shape))
    data: Array = tensor.data
    return data
