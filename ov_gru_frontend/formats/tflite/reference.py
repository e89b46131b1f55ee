"""Runs a model in TensorFlow Lite's interpreter."""

import warnings
from collections.abc import Mapping
from typing import Any

import tensorflow as tf
from numpy.typing import NDArray

from ..extras import summary
from ..source import Arrays, CannotRun, Rejected
from .flatbuffer import Flatbuffer
from .hybrid import with_float_weights


class InterpreterReference:
    def __init__(
        self, model: bytes, inputs: Mapping[str, int], outputs: Mapping[str, int], frozen: Arrays, *, widen: bool = True
    ) -> None:
        """`inputs` and `outputs` map names to tensors."""
        self._model, self._inputs, self._outputs, self._frozen = model, inputs, outputs, frozen
        wide = with_float_weights(model) if widen else None
        self._variables, self._state = Flatbuffer(model).variable_tensors(), dict[int, NDArray[Any]]()
        self.own_precision = "int8" if wide else None
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # that it has moved to another package, and that tensors take memory
                self._interpreter = tf.lite.Interpreter(
                    model_content=wide or model, experimental_preserve_all_tensors=True
                )
        except (RuntimeError, ValueError) as error:
            raise _cannot_run(summary(error)) from None
        if {*inputs.values()} != {port["index"] for port in self._interpreter.get_input_details()}:
            raise _cannot_run("it is fed only at its own inputs, and at all of them")

    def __call__(self, inputs: Arrays) -> Arrays:
        interpreter, fed = self._interpreter, {**inputs, **self._frozen}
        try:
            for name, tensor in self._inputs.items():
                interpreter.resize_tensor_input(tensor, fed[name].shape)
            interpreter.allocate_tensors()
            types = {port["index"]: port["dtype"] for port in interpreter.get_input_details()}
            for name, tensor in self._inputs.items():
                interpreter.set_tensor(tensor, fed[name].astype(types[tensor]))
            interpreter.reset_all_variables()
            for tensor, value in self._state.items():  # which the interpreter would forget as a size changes
                interpreter.set_tensor(tensor, value)
            interpreter.invoke()
        except (RuntimeError, ValueError) as error:
            if "Select TensorFlow op" in str(error) or "unresolved custom op" in str(error):
                raise _cannot_run("the installed interpreter lacks its custom or Flex operations") from None
            raise Rejected(f"TensorFlow Lite: {summary(error)}") from None
        self._state = {tensor: interpreter.get_tensor(tensor) for tensor in self._variables}
        return {name: interpreter.get_tensor(tensor) for name, tensor in self._outputs.items()}

    def as_written(self) -> "InterpreterReference":
        return InterpreterReference(self._model, self._inputs, self._outputs, self._frozen, widen=False)

    def reset_state(self) -> None:
        self._state = {}

    def close(self) -> None:
        """The interpreter holds nothing but memory."""


def _cannot_run(reason: str) -> CannotRun:
    return CannotRun(f"TensorFlow Lite cannot run this model: {reason}.")
