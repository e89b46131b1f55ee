"""From a model of any format to something to call, with as little as can be between the call and the device."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Unpack

import openvino as ov

from .calling.direct import DirectModel
from .calling.states import States
from .calling.threads import (
    STREAMS,
    THREADS,
    gains_by_threads,
    is_left_open,
    threads_of_a_call,
    with_a_stream_for_each_thread,
)
from .calling.through_request import BoundModel
from .calling.wiring import wiring_of
from .checking.running import compile_raising
from .conversion import convert_model, naming
from .errors import Error
from .openvino_glue.devices import require_device
from .openvino_glue.library import core_with_plugin
from .openvino_glue.messages import cause
from .options import Options, showing_options

_PRECISION, _MODE = "INFERENCE_PRECISION_HINT", "EXECUTION_MODE_HINT"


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
            return _callable(converted, device, settings)
        except RuntimeError as error:
            raise Error(f"{device} cannot compile it: {cause(error)}") from None


def _callable(model: ov.Model, device: str, config: Mapping[str, Any]) -> ov.CompiledModel:
    is_told_one = str(config.get(THREADS)) == "1"  # the caller's own requests then get just what was asked for
    compiled = (core_with_plugin().compile_model if is_told_one else compile_raising)(model, device, config)
    if device == "CPU" and (wiring := wiring_of(model)):
        if (streamed := with_a_stream_for_each_thread(config, compiled)) is not config and not is_told_one:
            compiled = compile_raising(model, device, streamed)
        states = States(
            wiring.variables, model.get_parameters(), partial(compile_raising, device=device, config=config)
        )
        return DirectModel(compiled, wiring, states, threads_of_a_call(compiled))

    is_open = any(port.get_partial_shape().is_dynamic for port in model.inputs)

    def for_calls(is_small: bool) -> ov.CompiledModel:
        """Under open shapes the CPU device leaves a graph pointing at the tensors that one request has bound, even
        freed ones, and copies other requests' inputs there. So calls get a graph of their own.
        """
        if is_small:
            return core_with_plugin().compile_model(model, device, {**config, THREADS: 1, STREAMS: 0})
        return compile_raising(model, device, config) if is_open or is_told_one else compiled

    may_choose = device == "CPU" and is_left_open(config) and compiled.get_property(THREADS) > 1
    return BoundModel(compiled, for_calls, lambda shapes: may_choose and not gains_by_threads(model, shapes))
