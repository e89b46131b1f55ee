"""Makes a graph that computes in bfloat16 compute in f32, as OpenVINO's frontend reads no bfloat16 constant.

Each bfloat16 number is an f32 one, so the weights stay as they are, and only the rounding on the way is left out.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...errors import Error
from .outline import Outline
from .schema import DATA_TYPES
from .staging import StagedGraph, graph_def_in, read_message, with_message

_BF16, _F32 = DATA_TYPES["DT_BFLOAT16"], DATA_TYPES["DT_FLOAT"]
_READS_BITS = {"Bitcast", "DecodeRaw", "ParseTensor", "RestoreV2"}  # these would take them for another type's


@dataclass(frozen=True, kw_only=True)
class WidenedGraph(StagedGraph):
    narrow: StagedGraph  # as it was written

    def as_written(self) -> StagedGraph:
        return replace(self, path=self.narrow.path, outline=self.narrow.outline)


def in_f32(staged: StagedGraph, graph_def: Any) -> StagedGraph:
    """`graph_def` is the staged one. A graph with no bfloat16 constant is returned as it is."""
    if not any(_is_narrow_constant(node) for node in _nodes(graph_def)):
        return staged
    readers = {node.op for node in _nodes(graph_def) if node.op in _READS_BITS and _names_narrow_type(node)}
    if "RestoreV2" in readers:
        raise Error("its checkpoint holds bfloat16, which does not convert. Give the Keras file or the model itself.")
    if readers:
        return staged
    message = read_message(staged)
    _widen(wide := graph_def_in(message))
    return WidenedGraph(**vars(replace(with_message(staged, message), outline=Outline(wide))), narrow=staged)


def _nodes(graph_def: Any) -> Iterator[Any]:
    yield from graph_def.node
    for function in graph_def.library.function:
        yield from function.node_def


def _is_narrow_constant(node: Any) -> bool:
    return bool(node.op == "Const" and "value" in node.attr and node.attr["value"].tensor.dtype == _BF16)


def _names_narrow_type(node: Any) -> bool:
    return any(_BF16 in (value.type, *value.list.type) for value in node.attr.values())


def _widen(graph_def: Any) -> None:
    for node in _nodes(graph_def):
        node.ClearField("experimental_type")  # an annotation, which would name the old type
        for value in node.attr.values():
            if value.type == _BF16:
                value.type = _F32
            if _BF16 in value.list.type:
                value.list.type[:] = [_wide(kind) for kind in value.list.type]
            if value.tensor.dtype == _BF16:
                _widen_tensor(value.tensor)
    for function in graph_def.library.function:
        for argument in (*function.signature.input_arg, *function.signature.output_arg):
            argument.ClearField("experimental_full_type")
            argument.type = _wide(argument.type)
            for content in argument.handle_data:
                content.dtype = _wide(content.dtype)


def _wide(kind: int) -> int:
    return _F32 if kind == _BF16 else kind


def _widen_tensor(tensor: Any) -> None:
    """A bfloat16 is the upper half of an f32."""
    tensor.dtype = _F32
    tensor.tensor_content = (np.frombuffer(tensor.tensor_content, "<u2").astype("<u4") << 16).tobytes()
    tensor.float_val.extend((np.array(tensor.half_val, np.uint32) << 16).view(np.float32))
    tensor.ClearField("half_val")
