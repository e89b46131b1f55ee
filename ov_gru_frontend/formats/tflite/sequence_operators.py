"""Finds TensorFlow Lite's own sequence LSTMs and RNNs in a file, and edits them so that OpenVINO loads it."""

from collections import Counter
from typing import NamedTuple

from .flatbuffer import Flatbuffer, TensorType
from .tables import Table

STATE = "state#"  # begins the name of an empty constant that stands for a variable
_DEQUANTIZE = 6
_KINDS = {  # by the type of their options
    31: "UNIDIRECTIONAL_SEQUENCE_RNN",
    69: "BIDIRECTIONAL_SEQUENCE_LSTM",
    70: "BIDIRECTIONAL_SEQUENCE_RNN",
    71: "UNIDIRECTIONAL_SEQUENCE_LSTM",
}


class Tensor(NamedTuple):
    name: str
    type: int
    shape: list[int]
    has_only_a_scale: bool  # one, and no zero point


class SequenceOptions(NamedTuple):
    activation: int
    time_major: bool
    merge_outputs: bool
    cell_clip: float  # a clip applies only above 0
    projection_clip: float


class SequenceOperator(NamedTuple):
    kind: str
    name: str  # that of its first output
    operands: dict[int, Tensor]  # those that are present, by their place
    options: SequenceOptions
    is_nested: bool  # not in the first subgraph


def take_sequence_operators(file: Flatbuffer) -> list[SequenceOperator]:
    """OpenVINO takes neither an absent operand nor a variable.

    So the first operand fills each gap, and each variable that nothing else uses becomes an empty constant, with a
    name that no other subgraph has.
    """
    found = []
    for index, subgraph in enumerate(file.subgraphs):
        tensors = subgraph.children("tensors", "tensor")
        operators = [each for each in subgraph.children("operators", "operator") if not _zeroes(each, tensors, file)]
        subgraph.set_children("operators", operators)
        users = subgraph, *operators
        uses = Counter(tensor for user in users for side in ("inputs", "outputs") for tensor in user.numbers(side))
        for operator in operators:
            if kind := _KINDS.get(operator.byte("options_type")):
                inputs, name = operator.numbers("inputs"), tensors[operator.numbers("outputs")[0]].text("name")
                operands = {
                    place: _take(tensors[tensor], f"{STATE}{index}#{tensor}" if uses[tensor] == 1 else None)
                    for place, tensor in enumerate(inputs)
                    if tensor >= 0
                }
                operator.set_numbers("inputs", [inputs[0] if tensor < 0 else tensor for tensor in inputs])
                found.append(SequenceOperator(kind, name, operands, _options_of(operator, kind), is_nested=index > 0))
    return found


def _zeroes(operator: Table, tensors: list[Table], file: Flatbuffer) -> bool:
    """With f16 weights, the converter has each variable dequantised from zeros. The interpreter does that only once."""
    if not any(tensors[tensor].byte("is_variable") for tensor in operator.numbers("outputs")):
        return False
    code = file.model.children("operator_codes", "operator code")[operator.number("code")]
    source = tensors[operator.numbers("inputs")[0]]
    data = file.model.children("buffers", "buffer")[source.number("buffer")].raw("data")
    return (code.byte("builtin_code"), source.byte("type"), set(data)) == (_DEQUANTIZE, TensorType.FLOAT16, {0})


def _take(tensor: Table, name_as_state: str | None) -> Tensor:
    shape, rounding = tensor.numbers("shape"), tensor.place("rounding") and tensor.child("rounding", "rounding")
    if name_as_state and tensor.byte("is_variable"):
        tensor.set_byte("is_variable", False)
        tensor.set_text("name", name_as_state)
        tensor.set_numbers("shape", [0])
        tensor.set_numbers("shape_signature", [0])
    is_scaled = rounding and len(rounding.places("scales")) == 1 and not any(rounding.numbers("zero_points"))
    return Tensor(tensor.text("name"), tensor.byte("type"), shape, bool(is_scaled))


def _options_of(operator: Table, kind: str) -> SequenceOptions:
    options = operator.child("options", kind)
    return SequenceOptions(
        options.byte("activation"),
        bool(options.byte("time_major", default=kind == "BIDIRECTIONAL_SEQUENCE_LSTM")),
        bool(options.byte("merges")),
        options.real("cell_clip"),
        options.real("proj_clip"),
    )
