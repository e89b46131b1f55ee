"""Opens an ONNX file."""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import openvino as ov
import openvino.opset13 as ops
from google.protobuf.message import DecodeError, Message
from numpy.typing import DTypeLike
from openvino.frontend import FrontEnd

from ...errors import Error
from ...graph.bodies import all_of_kind
from ...graph.build import scalar_like
from ...graph.kinds import SEQUENCES
from ...graph.uses import uses_of
from ..extras import require
from ..files import check_size, read_head
from ..frontends import MADE_FROM, ModelFile, open_with_frontend
from ..limits import check_calls
from ..source import Arrays, Format, Reference, Request, Source
from ..tensorflow.parsing import PROTOBUF_LIMIT
from .reference import RuntimeReference
from .schema import ModelProto

_PEEPHOLES = 7  # among the operands of an LSTM


class OnnxFile(ModelFile):
    frontend = "onnx"

    def __init__(self, path: Path) -> None:
        self._path = path

    @cached_property
    def message(self) -> Any:
        return _parsed(self._path)

    def prepare(self, frontend: FrontEnd, scratch: Path) -> Path:
        model = self.message
        del self.message  # which holds all the weights
        nodes = _checked_nodes(model)
        for node in nodes:
            if node.op_type == "LSTM" and (feature := _ignored_feature(node)):
                raise Error(f"the LSTM {node.name!r} has {feature}, which OpenVINO would ignore. {MADE_FROM}")
        weights = _external_names(model)
        for name in weights:
            read_head(self._path.parent / name, f"its weights file {name}")
        bodies = [attribute.g for node in nodes for attribute in node.attribute if attribute.HasField("g")]
        changes = sum(map(_copy_what_passes_through, bodies))
        changes += sum(map(_compute_starts, [model.graph, *model.functions, *bodies]))
        if not changes:
            return self._path
        for name in weights:  # OpenVINO follows no link out of the model's folder
            if (self._path.parent / name).resolve().is_relative_to(self._path.parent.resolve()):
                (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(self._path.parent / name, scratch / name)
        (staged := scratch / f"{self._path.name}.onnx").write_bytes(model.SerializeToString())
        return staged

    def amend(self, model: ov.Model) -> None:
        for loop in all_of_kind(model, "Loop"):
            _skip_without_steps(loop)
        for sequence in all_of_kind(model, *SEQUENCES):
            _name_after_its_node(sequence)

    def require_reference(self) -> str:
        require("onnxruntime", "verifying", extra="onnx")
        return "ONNX Runtime"

    def reference(self, inputs: Mapping[str, DTypeLike], outputs: Iterable[str], frozen: Arrays) -> Reference:
        return RuntimeReference(_parsed(self._path), self._path.parent, inputs, list(outputs), frozen)


def _skip_without_steps(loop: ov.Node) -> None:
    """A loop whose count is 0 or less runs no step. To OpenVINO, -1 is no limit, and only a condition skips one."""
    count, entered = loop.input_values()[:2]
    is_fixed = count.get_node().get_type_name() == "Constant"
    if not is_fixed or (count.get_names() and count.get_node().data.min() < 0):  # OpenVINO's own -1 has no name
        zero = scalar_like(0, count)
        loop.input(0).replace_source_output(ops.maximum(count, zero).output(0))
        loop.input(1).replace_source_output(ops.logical_and(entered, ops.greater(count, zero)).output(0))


def _name_after_its_node(sequence: ov.Node) -> None:
    """OpenVINO numbers it, and gives the name of its ONNX node, or of an output, to the transposes behind it."""
    if readers := [use.node for output in sequence.outputs() for use in uses_of(output)]:
        sequence.set_friendly_name(f"{readers[0].get_friendly_name()}/sequence")


def _parsed(path: Path) -> Any:
    """Empty if the file is no ONNX model."""
    check_size(path.stat().st_size, PROTOBUF_LIMIT, "the file")
    try:
        return ModelProto.FromString(path.read_bytes())
    except DecodeError as error:
        if "MaxDepth" in str(error) or "depth" in str(error):
            raise Error("its graphs nest deeper than protobuf reads. Export it with fewer levels.") from None
        return ModelProto()


def _checked_nodes(model: Any) -> list[Any]:
    """Those of all its graphs and functions, if the model is within the limits."""
    functions = {(function.domain, function.name): function for function in model.functions}
    parts = {id(graph := model.graph): graph}  # messages have no hash

    def callees(part: Any) -> Iterator[int]:
        for node in part.node:
            inner = [each.g for each in node.attribute if each.HasField("g")]
            for callee in filter(None, [*inner, functions.get((node.domain, node.op_type))]):
                parts[id(callee)] = callee
                yield id(callee)

    check_calls(next(iter(parts)), lambda key: (len(parts[key].node), callees(parts[key])))
    return [node for part in parts.values() for node in part.node]


def _copy_what_passes_through(body: Any) -> int:
    """OpenVINO cannot read a body that gives one of its inputs back, as tf2onnx's do. Returns how many it did."""
    inputs = {port.name for port in body.input}
    passing = [port for port in body.output if port.name in inputs]
    for index, port in enumerate(passing):
        copy = f"{port.name}/copy_{index}"
        body.node.add(op_type="Identity", input=[port.name], output=[copy])
        port.name = copy
    return len(passing)


def _compute_starts(graph: Any) -> int:
    """Of a loop that starts with a constant false, OpenVINO takes the variables for the outputs of the steps.

    So it is given each such start as `start & start`. Returns how many there were.
    """
    loops = [
        (place, node)
        for place, node in enumerate(graph.node)
        if node.op_type == "Loop" and any(node.input[1:2]) and len(node.output) > len(node.input[2:])
    ]
    for place, loop in reversed(loops):
        start, loop.input[1] = loop.input[1], f"{loop.input[1]}/{max(loop.output)}"
        graph.node.insert(place, type(loop)(op_type="And", input=[start, start], output=[loop.input[1]]))
    return len(loops)


def external_files(path: Path) -> list[Path]:
    """A file of another format has none."""
    is_onnx = ONNX.recognises(read_head(path))
    return [path.parent / name for name in _external_names(_parsed(path))] if is_onnx else []


def _tensors(message: Any) -> Iterator[Any]:
    """Wherever they are: in bodies, in functions, in the attributes of nodes."""
    if hasattr(message, "external_data"):
        yield message
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if isinstance(value, Message) else value:
                yield from _tensors(part)


def _external_names(model: Any) -> set[Path]:
    entries = (entry for tensor in _tensors(model) for entry in tensor.external_data)
    names = {Path(entry.value) for entry in entries if entry.key == "location"}
    if any(name.is_absolute() or ".." in name.parts for name in names):
        raise Error("it takes weights from outside its folder. Export it again, with its weights beside it.")
    return names


def _ignored_feature(lstm: Any) -> str | None:
    if any(each.name == "input_forget" and each.i for each in lstm.attribute):
        return "coupled input and forget gates"
    return "peepholes" if any(lstm.input[_PEEPHOLES:]) else None


def _open(path: Path, request: Request) -> Source | None:
    if not (file := OnnxFile(path)).message.graph.output:
        return None
    request.refuse_signature()
    return open_with_frontend(file, request)


ONNX = Format(rb"\x08[\x02-\x7f]", _open)  # its version. A SavedModel begins alike, with a 1
