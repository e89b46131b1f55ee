"""Runs an `ov.Model` on a device, at a precision."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import openvino as ov
from numpy.typing import NDArray

from ..errors import Error
from ..formats.source import Arrays
from ..openvino_glue.library import core_with_plugin
from ..openvino_glue.messages import cause
from .ports import name_of

PRECISIONS = ("f32", "f16", "bf16", "default")
_HINT = "INFERENCE_PRECISION_HINT"


class InferenceFailed(Error):
    """OpenVINO rejects these inputs."""


def check_device(device: str, precision: str) -> None:
    if precision not in PRECISIONS:
        raise Error(f"unknown precision {precision!r}; choose from {', '.join(PRECISIONS)}")
    if device == "CPU":
        return
    available = ov.Core().available_devices
    known = {"AUTO", "HETERO", "MULTI", *available, *(name.partition(".")[0] for name in available)}
    for name in re.split("[:,]", device):
        if name not in known and name.removesuffix(".0") not in known:
            raise Error(
                f"this machine has no device {name!r}. Choose from {', '.join(available)}, or install its driver."
            )


class Runner:
    def __init__(self, model: ov.Model, device: str, precision: str) -> None:
        config = {} if precision == "default" else {_HINT: precision}
        try:
            compiled = core_with_plugin().compile_model(model, device, config)
        except RuntimeError as error:
            raise Error(
                f"{device} cannot run it at {precision} precision ({cause(error)}). "
                "Try another --device or --precision, or static shapes with --input."
            ) from None
        is_told = _HINT in compiled.get_property("SUPPORTED_PROPERTIES")
        self.precision: str = compiled.get_property(_HINT).get_type_name() if is_told else precision
        self.request = compiled.create_infer_request()
        self.inputs = {name_of(port): port.get_partial_shape() for port in model.inputs}
        self._input_names = [port.get_names() for port in model.inputs]
        self._output_names = [port.get_names() for port in model.outputs]

    def __call__(self, inputs: Mapping[str, NDArray[Any]]) -> Arrays:
        """The results under each of their names."""
        feed = [next((inputs[name] for name in names if name in inputs), None) for names in self._input_names]
        for name, value in zip(self.inputs, feed, strict=True):
            if value is None:
                raise Error(f"the IR has the input {name!r}, which the model lacks. Give the flags that made the IR.")
        try:
            results = self.request.infer(feed)
        except RuntimeError as error:
            raise InferenceFailed(f"OpenVINO fails on the inputs: {cause(error)}") from None
        return {name: np.asarray(results[index]) for index, names in enumerate(self._output_names) for name in names}
