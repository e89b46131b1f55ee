"""Runs the chosen part of a model in ONNX Runtime."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ...graph.walk import reachable
from ..extras import require, summary
from ..source import Arrays, CannotRun, Rejected
from .schema import ELEMENT_TYPES

_ONLY_FATAL = 4


class RuntimeReference:
    def __init__(
        self, model: Any, folder: Path, inputs: Mapping[str, DTypeLike], outputs: list[str], frozen: Arrays
    ) -> None:
        """`folder` holds the model's external weights."""
        runtime = require("onnxruntime", "verifying", extra="onnx")
        self._frozen = frozen
        known = {*(port.name for port in model.graph.input), *(name for n in model.graph.node for name in n.output)}
        self._tensors = {name: name if name in known else f"{name}:0" for name in (*inputs, *frozen, *outputs)}
        self._outputs = outputs
        types = {**inputs, **{name: value.dtype for name, value in frozen.items()}}
        fed = {self._tensors[name]: np.dtype(dtype) for name, dtype in types.items()}
        self._types = _cut(model.graph, fed, [self._tensors[name] for name in outputs])
        options = runtime.SessionOptions()
        options.log_severity_level = _ONLY_FATAL
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(folder))
        try:
            self._session = runtime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        except Exception as error:  # its exceptions share no base class
            raise CannotRun(f"ONNX Runtime cannot run this model: {summary(error)}.") from None

    def __call__(self, inputs: Arrays) -> Arrays:
        fed = {self._tensors[name]: value for name, value in {**inputs, **self._frozen}.items()}
        try:
            results = self._session.run(
                [self._tensors[name] for name in self._outputs],
                {tensor: fed[tensor].astype(dtype) for tensor, dtype in self._types.items()},
            )
        except Exception as error:
            raise Rejected(f"ONNX Runtime: {summary(error)}") from None
        return dict(zip(self._outputs, map(np.asarray, results), strict=True))

    def reset_state(self) -> None:
        """ONNX has no variables."""

    def close(self) -> None:
        """A session holds nothing but memory."""


def _cut(graph: Any, fed: Mapping[str, np.dtype[Any]], outputs: list[str]) -> dict[str, str]:
    """Leaves the graph these ports, of any shape. Returns the inputs' types: their own, where they declare one."""
    names = ELEMENT_TYPES.split()
    declared = {port.name: port.type.tensor_type.elem_type for port in (*graph.input, *graph.value_info)}
    types = {name: names[declared[name] - 1] if declared.get(name) else dtype.name for name, dtype in fed.items()}
    _prune(graph, fed, outputs)
    for field in ("input", "output", "value_info"):
        graph.ClearField(field)
    for name, dtype in types.items():
        graph.input.add(name=name).type.tensor_type.elem_type = names.index(dtype) + 1
    for name in dict.fromkeys(outputs):
        graph.output.add(name=name)
    return types


def _prune(graph: Any, fed: Collection[str], outputs: list[str]) -> None:
    producers = {name: at for at, node in enumerate(graph.node) for name in node.output if name and name not in fed}
    needed = reachable(outputs, lambda name: _read_by(graph.node[producers[name]]) if name in producers else ())
    kept = {producers[name] for name in needed & producers.keys()}
    for at in reversed(range(len(graph.node))):
        if at not in kept:
            del graph.node[at]
    for node in graph.node:  # one of several outputs may be fed
        node.output[:] = [f"{name}/replaced" if name in fed else name for name in node.output]


def _read_by(node: Any) -> Iterator[str]:
    """A body may read any tensor from outside."""
    yield from node.input
    for attribute in node.attribute:
        yield from (port.name for port in attribute.g.output)
        yield from (name for inner in attribute.g.node for name in _read_by(inner))
