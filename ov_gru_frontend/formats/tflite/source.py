"""Opens a .tflite file, under the names of its signature."""

import struct
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

import openvino as ov
from numpy.typing import DTypeLike
from openvino.frontend import ConversionExtension, FrontEnd

from ...errors import Error
from ...graph.bodies import all_of_kind
from ...graph.names import name_of, numbered
from ..extras import require
from ..files import truncated
from ..frontends import MADE_FROM, ModelFile, open_with_frontend
from ..source import Arrays, Format, OwnVariable, Reference, Request, Source, Untranslatable
from ..tensorflow.signatures import choose_signature
from .flatbuffer import Flatbuffer, Signature, TensorType
from .lists import TRANSLATORS, UNKNOWN_RANK
from .ports import add_port_names
from .sequence_operators import take_sequence_operators
from .sequences import obstacle_in, take_variables, translate_sequence
from .transposed import translate_transposed


class TfliteFile(ModelFile):
    frontend = "tflite"
    misfit_cure = "Its loops may have a batch of 1 built in: give 1, or leave the batch open."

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
            self._custom, self._activations = buffer.custom_operations(), buffer.transposed_activations()
            self._inputs, self._outputs = (
                {name: self._names[tensor] for name, tensor in side.items()} for side in self._signature[1:]
            )
            self._shapes = {name: buffer.shape_of(tensor) for name, tensor in self._signature.inputs.items()}
            self._readable = Flatbuffer(bytes(buffer.data))  # the interpreter needs the original
            self._sequences = take_sequence_operators(self._readable)
            self._has_other_variables = self._readable.has_variable_operands()
        except (struct.error, TypeError, IndexError):
            raise truncated() from None

    def prepare(self, frontend: FrontEnd, scratch: Path) -> Path:
        if self._has_other_variables:
            what = "a variable tensor that is not just the state of one sequence LSTM or RNN"
            raise Error(f"{_unreadable(what)} {MADE_FROM}")
        for kind in {operator.kind for operator in self._sequences}:
            frontend.add_extension(ConversionExtension(kind, partial(translate_sequence, self._sequences)))
        if self._has_lists:
            self._readable.retype(TensorType.VARIANT, TensorType.FLOAT32)
            for operation, translator in TRANSLATORS.items():
                frontend.add_extension(ConversionExtension(operation, translator))
        if any(activation for _, activation in self._activations):
            frontend.add_extension(
                ConversionExtension("TRANSPOSE_CONV", partial(translate_transposed, self._activations))
            )
        (path := scratch / "model.tflite").write_bytes(self._readable.data)
        return path

    @property
    def _has_lists(self) -> bool:
        return not self._custom.isdisjoint(TRANSLATORS)

    def is_beyond_stock(self) -> bool:
        return self._has_lists or bool(self._sequences)

    def amend(self, model: ov.Model) -> None:
        add_port_names(model, self._inputs, self._outputs)
        for loop in all_of_kind(model, "Loop"):  # operators have no names, so OpenVINO numbers them
            loop.set_friendly_name(name_of(loop.output(0)))

    def take_variables(self, model: ov.Model) -> list[OwnVariable]:
        return take_variables(model)

    def port_names(self) -> set[str]:
        return {*self._inputs, *self._outputs}

    def objection(self, name: str, shape: ov.PartialShape) -> str | None:
        """The converter builds sizes into its loops' bounds, and into the reshapes that stand for transposes."""
        for own, tensor in self._inputs.items():
            declared = ov.PartialShape(self._shapes[own])
            if name in (own, tensor, tensor.removesuffix(":0")) and self._shapes[own] and not declared.relaxes(shape):
                return (
                    f"it has the shape {declared} of {name!r} built in, and cannot take {shape}. "
                    "Keep those sizes, or convert the model that the file was made from."
                )
        return None

    def explain(self, error: Exception) -> Untranslatable:
        text = str(error)
        if "FlatBuffer verification failed" in text:
            raise truncated() from None
        if TensorType.RESOURCE in self._types:
            return _unreadable("variables or a lookup table")
        if obstacle := next((found for found in map(obstacle_in, self._sequences) if found and found in text), None):
            return Untranslatable(f"{obstacle}.", cure=MADE_FROM)
        if self._has_lists and ("Inconsistent type" in text or UNKNOWN_RANK in text):
            return _unreadable("a tensor list whose items are not f32, or have no known rank")
        if unknown := [name for name in sorted(self._custom - TRANSLATORS.keys()) if name in text]:
            return Untranslatable(f"OpenVINO has no translation for {', '.join(unknown)}.")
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


def _unreadable(what: str) -> Untranslatable:
    return Untranslatable(f"it holds {what}, which OpenVINO cannot read.", cure=MADE_FROM)


def _chosen(signatures: Mapping[str, Signature], request: Request | None) -> Signature | None:
    if request is None:
        return next((each for each in signatures.values() if each.subgraph == 0), None)
    name = choose_signature(sorted(signatures), request.signature)
    return None if name is None else signatures[name]


def _with_distinct_names(signature: Signature) -> Signature:
    """In OpenVINO, an output cannot have an input's name."""
    names = numbered([*signature.inputs, *signature.outputs])[len(signature.inputs) :]
    return signature._replace(outputs=dict(zip(names, signature.outputs.values(), strict=True)))


def _open(path: Path, request: Request) -> Source:
    return open_with_frontend(TfliteFile(path, request), request)


TFLITE = Format(rb"....TFL3", _open)
