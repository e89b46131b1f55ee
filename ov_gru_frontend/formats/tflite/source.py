"""Opens a .tflite file, under the names of its signature."""

import struct
from collections.abc import Iterable, Mapping
from itertools import chain, count
from pathlib import Path

from numpy.typing import DTypeLike
from openvino.frontend import ConversionExtension, FrontEnd

from ..extras import require
from ..files import truncated
from ..frontends import ModelFile, open_with_frontend
from ..source import Arrays, Format, Reference, Request, Source
from ..tensorflow.signatures import choose_signature
from .flatbuffer import Flatbuffer, Signature, TensorType
from .lists import TRANSLATORS

_CURE = "Convert the Keras model or the SavedModel that it was made from."


class TfliteFile(ModelFile):
    frontend = "tflite"
    has_sizes_built_in = True  # in its loops' bounds, and in the reshapes that stand for transposes

    def __init__(self, path: Path, request: Request | None = None) -> None:
        """With no request, it is the first subgraph, as `ovc` has it."""
        try:
            self._buffer = buffer = Flatbuffer(path.read_bytes())
            signature = _chosen(buffer.signatures(), request)
            buffer.bring_to_front(signature.subgraph if signature else 0)
            buffer.check_limits()
            buffer.make_names_distinct()
            self._signature = _with_distinct_names(signature) if signature else buffer.plain_signature()
            self._names, self._types = buffer.tensor_names(), buffer.tensor_types()
            self._custom, self._has_fused_rnn = buffer.custom_operations(), buffer.has_variable_tensors()
            self.port_names()
        except (struct.error, TypeError, IndexError):
            raise truncated() from None

    def prepare(self, frontend: FrontEnd, scratch: Path) -> Path:
        readable = Flatbuffer(bytes(self._buffer.data))
        if self.is_beyond_stock():
            readable.retype(TensorType.VARIANT, TensorType.FLOAT32)
            for operation, translator in TRANSLATORS.items():
                frontend.add_extension(ConversionExtension(operation, translator))
        (path := scratch / "model.tflite").write_bytes(readable.data)
        return path

    def is_beyond_stock(self) -> bool:
        return not self._custom.isdisjoint(TRANSLATORS)

    def port_names(self) -> tuple[Mapping[str, str], Mapping[str, str]]:
        _, inputs, outputs = self._signature
        return (
            {self._names[tensor]: name for name, tensor in inputs.items()},
            {self._names[tensor]: name for name, tensor in outputs.items()},
        )

    def explain(self, error: Exception) -> str:
        if "FlatBuffer verification failed" in str(error):
            return str(truncated())
        if TensorType.RESOURCE in self._types:
            return f"it holds variables or a lookup table, which OpenVINO cannot read from TensorFlow Lite. {_CURE}"
        if self._has_fused_rnn and "already produced" in str(error):
            return f"it holds TensorFlow Lite's own LSTM or RNN operation, which OpenVINO cannot read. {_CURE}"
        if unknown := [name for name in sorted(self._custom - TRANSLATORS.keys()) if name in str(error)]:
            return f"OpenVINO has no translation for {', '.join(unknown)}."
        return super().explain(error)

    def require_reference(self) -> str:
        require("tensorflow", "verifying")
        return "TensorFlow Lite"

    def reference(self, inputs: Mapping[str, DTypeLike], outputs: Iterable[str], frozen: Arrays) -> Reference:
        from .reference import InterpreterReference

        tensors = {spelling: at for at, name in enumerate(self._names) for spelling in (name.removesuffix(":0"), name)}
        fed, fetched = tensors | self._signature.inputs, tensors | self._signature.outputs
        return InterpreterReference(
            bytes(self._buffer.data),
            {name: fed[name] for name in (*inputs, *frozen)},
            {name: fetched[name] for name in outputs},
            frozen,
        )


def _chosen(signatures: Mapping[str, Signature], request: Request | None) -> Signature | None:
    if request is None:
        return next((each for each in signatures.values() if each.subgraph == 0), None)
    name = choose_signature(sorted(signatures), request.signature)
    return None if name is None else signatures[name]


def _with_distinct_names(signature: Signature) -> Signature:
    """In OpenVINO, an output cannot have an input's name."""
    outputs: dict[str, int] = {}
    for name, tensor in signature.outputs.items():
        taken = {*signature.inputs, *outputs, *(signature.outputs.keys() - {name})}
        outputs[next(each for each in chain([name], (f"{name}_{n}" for n in count(1))) if each not in taken)] = tensor
    return signature._replace(outputs=outputs)


def _open(path: Path, request: Request) -> Source:
    return open_with_frontend(TfliteFile(path, request), request)


TFLITE = Format(rb"....TFL3", _open)
