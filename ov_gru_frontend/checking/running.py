"""Runs an `ov.Model` on a device, at a precision."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import openvino as ov
from numpy.typing import NDArray

from ..errors import Error
from ..formats.source import Arrays
from ..graph.names import name_of
from ..openvino_glue.devices import require_device
from ..openvino_glue.library import core_with_plugin
from ..openvino_glue.messages import cause
from ..streaming.ports import state_ports

PRECISIONS = ("f32", "f16", "bf16", "default")
ZeroStates = Callable[[Sequence[NDArray[Any]]], Arrays]
_HINT = "INFERENCE_PRECISION_HINT"


class InferenceFailed(Error):
    """OpenVINO rejects these inputs."""


def check_device(device: str, precision: str) -> None:
    if precision not in PRECISIONS:
        raise Error(f"unknown precision {precision!r}; choose from {', '.join(PRECISIONS)}")
    require_device(device)


def compile_raising(model: ov.Model, device: str, config: Mapping[str, Any]) -> ov.CompiledModel:
    """So that a call raises its errors.

    With one stream of one thread, the CPU device swallows them, gives the last call's results, and runs the failed call
    again before the next. With no stream it computes on the caller's thread just the same, and does not.
    """
    core = core_with_plugin()
    compiled = core.compile_model(model, device, config)
    if device == "CPU" and compiled.get_property("INFERENCE_NUM_THREADS") == 1:
        return core.compile_model(model, device, {**config, "NUM_STREAMS": 0})
    return compiled


class Runner:
    def __init__(self, model: ov.Model, device: str, precision: str, zero_states: ZeroStates = lambda _: {}) -> None:
        """Explicit states go from each call to the next, as the others do."""
        config = {} if precision == "default" else {_HINT: precision}
        try:
            compiled = compile_raising(model, device, config)
        except RuntimeError as error:
            raise Error(
                f"{device} cannot run it at {precision} precision ({cause(error)}). "
                "Try another --device or --precision, or static shapes with --input."
            ) from None
        is_told = _HINT in compiled.get_property("SUPPORTED_PROPERTIES")
        self.precision: str = compiled.get_property(_HINT).get_type_name() if is_told else precision
        self.request = compiled.create_infer_request()
        self._state_ports, self._zero_states, self._states = state_ports(model), zero_states, Arrays()
        self._input_names = {name_of(port): port.get_names() for port in model.inputs}
        self._output_names = [port.get_names() for port in model.outputs]

    def reset(self) -> None:
        self.request.reset_state()
        self._states = {}

    def __call__(self, inputs: Mapping[str, NDArray[Any]]) -> Arrays:
        """The results under each of their names."""
        feed = {own: inputs[name] for own, names in self._input_names.items() for name in names & inputs.keys()}
        if self._state_ports:
            feed |= self._states or self._zero_states([*feed.values()])
        if missing := [name for name in self._input_names if name not in feed]:
            raise Error(f"the IR has the input {missing[0]!r}, which the model lacks. Give the flags that made the IR.")
        try:
            values = self.request.infer([feed[name] for name in self._input_names])
        except RuntimeError as error:
            raise InferenceFailed(f"OpenVINO fails on the inputs: {cause(error)}") from None
        results = {name: np.asarray(values[index]) for index, names in enumerate(self._output_names) for name in names}
        self._states = {taking: results[giving] for taking, giving in self._state_ports.items()}
        return results
