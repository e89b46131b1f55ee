"""From a model of any format to something to call, with as little as can be between the call and the device."""

import threading
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any, Unpack

import numpy as np
import openvino as ov
from numpy.typing import NDArray

from .checking.running import compile_raising
from .conversion import convert_model, naming
from .errors import Error
from .openvino_glue.devices import require_device
from .openvino_glue.library import core_with_plugin
from .openvino_glue.messages import cause
from .options import Options, showing_options
from .terms.term import NUMPY_TYPES

_PRECISION, _MODE, _THREADS = "INFERENCE_PRECISION_HINT", "EXECUTION_MODE_HINT", "INFERENCE_NUM_THREADS"


@showing_options
def compile_model(
    model: Any, device: str = "CPU", config: Mapping[str, Any] | None = None, **options: Unpack[Options]
) -> ov.CompiledModel:
    """Converts a model as `convert_model` does, and compiles it. Raises `Error` for what the caller can cure.

    Unless `target` is given, it is the kernel on the CPU. Unless `config` sets a precision or an execution mode, the
    device computes in f32. The result is called like any `CompiledModel`, at less cost for each call.
    """
    require_device(device)
    options.setdefault("target", "kernel" if device == "CPU" else "standard")
    converted, settings = convert_model(model, device=device, **options), dict(config or {})
    if settings.keys().isdisjoint((_PRECISION, _MODE)):
        settings[_PRECISION] = "f32"
    with naming(model):
        try:
            return _bound(converted, device, settings)
        except RuntimeError as error:
            raise Error(f"{device} cannot compile it: {cause(error)}") from None


def _bound(model: ov.Model, device: str, config: Mapping[str, Any]) -> "BoundModel":
    """Calls get a graph of their own if shapes are open.

    The CPU device then leaves a graph pointing at the tensors that one request has bound, even freed ones, and copies
    other requests' inputs there.
    """
    compile_for_calls = partial(compile_raising, model, device, config)
    is_open = any(port.get_partial_shape().is_dynamic for port in model.inputs)
    if str(config.get(_THREADS)) == "1":  # the caller's own requests get just what was asked for
        return BoundModel(core_with_plugin().compile_model(model, device, config), compile_for_calls)
    return BoundModel(compile_for_calls(), compile_for_calls if is_open else None)


class BoundModel(ov.CompiledModel):  # type: ignore[misc]
    """Copies arrays into tensors that stay bound to one request.

    OpenVINO's own handling of arguments takes longer than a small model does. It still gets all that is not an array.
    """

    def __init__(self, compiled: ov.CompiledModel, compile_for_calls: Callable[[], ov.CompiledModel] | None) -> None:
        super().__init__(compiled)
        self._compile_for_calls, self._has_failed, self._turn = compile_for_calls, False, threading.Lock()
        self._request = (compile_for_calls() if compile_for_calls else compiled).create_infer_request()
        # Not this object's ports: each would hold it where the collector cannot see.
        inputs, self._result_keys = compiled.inputs, compiled.outputs if compile_for_calls else None
        self._keys: list[list[Hashable]] = [[index, port, *port.get_names()] for index, port in enumerate(inputs)]
        if len(self._keys) == 1:
            self._keys[0].append(None)  # that of an array on its own
        self._indices = {key: index for index, keys in enumerate(self._keys) for key in keys}
        self._ports = [(port.get_element_type(), port.get_partial_shape()) for port in inputs]
        self._bound: dict[Hashable, NDArray[Any]] = {}

    def __call__(
        self, inputs: Any = None, share_inputs: bool = True, share_outputs: bool = False, *, decode_strings: bool = True
    ) -> Any:
        """Inputs are never written to. Results are the caller's own, unless `share_outputs` is set."""
        with self._turn:  # another thread must not refill the tensors of a call that is under way
            if self._has_failed and not self._request.query_state():
                self._start_afresh()
            if self._filled(inputs):
                inputs = None
            else:
                self._bound.clear()  # OpenVINO binds the caller's own. Unless it shares them, it would write to them.
            try:
                results = self._request.infer(inputs, True, share_outputs, decode_strings=decode_strings)
            except RuntimeError:
                self._has_failed = True
                raise
        if self._result_keys is None:
            return results
        return type(results)(dict(zip(self._result_keys, results.values(), strict=True)))

    def reset_state(self) -> None:
        with self._turn:
            if self._has_failed:
                self._start_afresh()
            self._request.reset_state()

    def query_state(self) -> Any:
        return self._request.query_state()

    def _start_afresh(self) -> None:
        """A call that fails half-way leaves the graph with sizes that fail the next good call too."""
        if self._compile_for_calls:
            self._request = self._compile_for_calls().create_infer_request()
            self._bound.clear()
        self._has_failed = False

    def _filled(self, inputs: Any) -> bool:
        kind = type(inputs)
        pairs = inputs.items() if kind is dict else enumerate(inputs) if kind in (list, tuple) else [(None, inputs)]
        for key, value in pairs:
            if type(value) is not np.ndarray:
                return False
            buffer = self._bound.get(key)
            if buffer is None or buffer.shape != value.shape:
                buffer = self._bind(key, value.shape)
                if buffer is None:
                    return False
            buffer[...] = value
        return True

    def _bind(self, key: Hashable, shape: tuple[int, ...]) -> NDArray[Any] | None:
        """None unless the key is that of an input which takes such an array."""
        index = self._indices.get(key)
        if index is None:
            return None
        element_type, allowed = self._ports[index]
        if element_type.get_type_name() not in NUMPY_TYPES or not allowed.compatible(ov.PartialShape(list(shape))):
            return None
        tensor = ov.Tensor(element_type, shape)
        self._request.set_input_tensor(index, tensor)
        self._bound.update(dict.fromkeys(self._keys[index], tensor.data))
        return self._bound[key]
