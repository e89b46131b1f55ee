"""From a model of any format to something to call, with as little as can be between the call and the device."""

import threading
from collections.abc import Hashable, Mapping
from typing import Any, Unpack

import numpy as np
import openvino as ov
from numpy.typing import NDArray

from .checking.running import check_device, compile_raising
from .conversion import convert_model, naming
from .errors import Error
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
    check_device(device, "default")
    options.setdefault("target", "kernel" if device == "CPU" else "standard")
    converted, settings = convert_model(model, **options), dict(config or {})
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
    for_calls = compile_raising(model, device, config)
    if str(config.get(_THREADS)) == "1":  # the caller's own requests get just what was asked for
        return BoundModel(core_with_plugin().compile_model(model, device, config), for_calls)
    is_open = any(port.get_partial_shape().is_dynamic for port in model.inputs)
    return BoundModel(compile_raising(model, device, config) if is_open else for_calls, for_calls)


class BoundModel(ov.CompiledModel):  # type: ignore[misc]
    """Copies arrays into tensors that stay bound to one request.

    OpenVINO's own handling of arguments takes longer than a small model does. It still gets all that is not an array.
    """

    def __init__(self, compiled: ov.CompiledModel, for_calls: ov.CompiledModel) -> None:
        super().__init__(compiled)
        self._request, self._turn = for_calls.create_infer_request(), threading.Lock()
        # Not this object's ports: each would hold it where the collector cannot see.
        inputs, self._result_keys = compiled.inputs, None if compiled is for_calls else compiled.outputs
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
            if self._filled(inputs):
                inputs = None
            else:
                self._bound.clear()  # OpenVINO binds the caller's own. Unless it shares them, it would write to them.
            results = self._request.infer(inputs, True, share_outputs, decode_strings=decode_strings)
        if self._result_keys is None:
            return results
        return type(results)(dict(zip(self._result_keys, results.values(), strict=True)))

    def reset_state(self) -> None:
        with self._turn:
            self._request.reset_state()

    def query_state(self) -> Any:
        return self._request.query_state()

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
