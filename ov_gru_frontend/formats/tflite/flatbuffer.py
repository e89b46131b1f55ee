"""The few parts of a .tflite file that OpenVINO does not hand out, and edits that leave the rest in its place."""

import enum
from collections import Counter
from functools import cached_property
from typing import NamedTuple

from ..limits import check_calls, check_nodes
from .tables import Table

_OPTIONS_WITH_BRANCHES = (92, 93)
_TRANSPOSED_CONVOLUTION_OPTIONS = 49


class TensorType(enum.IntEnum):
    FLOAT32 = 0
    FLOAT16 = 1
    INT8 = 9
    RESOURCE = 13
    VARIANT = 14


class Signature(NamedTuple):
    subgraph: int
    inputs: dict[str, int]  # from names to tensors
    outputs: dict[str, int]


class Flatbuffer:
    """Reading a damaged one raises struct.error, TypeError or IndexError."""

    def __init__(self, data: bytes) -> None:
        self.data = bytearray(data)
        self.model = Table(self.data, 0, "model")

    @property
    def subgraphs(self) -> list[Table]:
        return self.model.children("subgraphs", "subgraph")

    @cached_property
    def _tensors(self) -> list[Table]:
        return [tensor for subgraph in self.subgraphs for tensor in subgraph.children("tensors", "tensor")]

    def signatures(self) -> dict[str, Signature]:
        def ports(signature: Table, side: str) -> dict[str, int]:
            return {port.text("name"): port.number("tensor") for port in signature.children(side, "port")}

        return {
            each.text("key"): Signature(each.number("subgraph"), ports(each, "inputs"), ports(each, "outputs"))
            for each in self.model.children("signatures", "signature")
        }

    def tensor_names(self) -> list[str]:
        """Of the first subgraph."""
        return [tensor.text("name") for tensor in self.subgraphs[0].children("tensors", "tensor")]

    def shape_of(self, tensor: int) -> list[int]:
        """In the first subgraph. An open size is -1."""
        table = self.subgraphs[0].children("tensors", "tensor")[tensor]
        return table.numbers("shape_signature") or table.numbers("shape")

    def plain_signature(self) -> Signature:
        """The first subgraph's ports under their tensors' names, for a file from before there were signatures."""
        names, first = self.tensor_names(), self.subgraphs[0]
        return Signature(
            0, *({names[tensor]: tensor for tensor in first.numbers(side)} for side in ("inputs", "outputs"))
        )

    def tensor_types(self) -> set[int]:
        return {tensor.byte("type") for tensor in self._tensors}

    def variable_tensors(self) -> list[int]:
        """Of the first subgraph."""
        tensors = self.subgraphs[0].children("tensors", "tensor")
        return [index for index, tensor in enumerate(tensors) if tensor.byte("is_variable")]

    def has_variable_operands(self) -> bool:
        return any(
            tensors[tensor].byte("is_variable")
            for subgraph in self.subgraphs
            if (tensors := subgraph.children("tensors", "tensor"))
            for operator in subgraph.children("operators", "operator")
            for tensor in operator.numbers("inputs")
            if tensor >= 0
        )

    def custom_operations(self) -> set[str]:
        return {code.text("custom_code") for code in self.model.children("operator_codes", "operator code")} - {""}

    def transposed_activations(self) -> list[tuple[list[str], int]]:
        """The names of each transposed convolution's operands, and its activation. 0 is none."""
        found = []
        for subgraph in self.subgraphs:
            tensors = subgraph.children("tensors", "tensor")
            for operator in subgraph.children("operators", "operator"):
                if operator.byte("options_type") == _TRANSPOSED_CONVOLUTION_OPTIONS:
                    names = [tensors[tensor].text("name") for tensor in operator.numbers("inputs") if tensor >= 0]
                    options = operator.child("options", "TRANSPOSE_CONV")
                    found.append((names, options.byte("activation")))
        return found

    def check_limits(self) -> None:
        subgraphs = self.subgraphs
        check_nodes(sum(len(subgraph.places("operators")) for subgraph in subgraphs))

        def contents(index: int) -> tuple[int, list[int]]:
            operators = subgraphs[index].children("operators", "operator")
            calls = [each for each in operators if each.byte("options_type") in _OPTIONS_WITH_BRANCHES]
            options = [call.child("options", "IF or WHILE") for call in calls]
            return len(operators), [each.number(field) for each in options for field in ("first", "second")]

        check_calls(0, contents)

    def bring_to_front(self, subgraph: int) -> None:
        """OpenVINO converts only the first subgraph. No loop or branch refers to that of a signature."""
        order = self.subgraphs
        order[0], order[subgraph] = order[subgraph], order[0]
        self.model.set_children("subgraphs", order)

    def make_names_distinct(self) -> None:
        """OpenVINO connects a subgraph's tensors by their names, which TensorFlow Lite neither reads nor checks."""
        for subgraph in self.subgraphs:
            tensors = subgraph.children("tensors", "tensor")
            counts = Counter(tensor.text("name") for tensor in tensors)
            for index, tensor in enumerate(tensors):
                if counts[name := tensor.text("name")] > 1 or not name:
                    tensor.set_text("name", f"{name or 'tensor'}#{index}")

    def retype(self, old: TensorType, new: TensorType) -> None:
        for tensor in self._tensors:
            if tensor.byte("type") == old:
                tensor.set_byte("type", new)
