"""Translates what `ovc` has loaded once more, if it writes variables or if OpenVINO takes the wrong weights."""

import mmap
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...errors import Error
from ...openvino_glue.ovc_steps import TracedGraph, traced_graph
from ..source import Completion, Translation
from .boundary import Boundary, Port
from .graph_files import stage_file
from .outline import Outline, producer, with_port
from .signatures import signature_names
from .staging import StagedGraph, stage_graph_def
from .translation import translate
from .written_variables import find_writes, inference_ends

if TYPE_CHECKING:  # the hook must load, and warn, in an OpenVINO that lacks them
    from openvino.frontend import FrontEnd, InputModel


def translate_again(
    frontend: "FrontEnd", source: Any, loaded: "InputModel", complete: Completion
) -> Translation | None:
    """`frontend` has made `loaded` of `source`, and `ovc` has set its ports. None if there is no need."""
    with tempfile.TemporaryDirectory(prefix="ov-gru-") as scratch:
        staged = _stage(source, Path(scratch))
        if staged is None:
            return None
        boundary = _boundary(staged, loaded)
        writes = find_writes(staged, [port.tensor for port in boundary.outputs], boundary.fed)
        if not (writes.variables or writes.valueless or writes.strays or staged.is_misread):
            return None
        return translate(staged, boundary, complete, frontend=frontend)


def _stage(source: Any, scratch: Path) -> StagedGraph | None:
    """None only if the graph has no write at all, and so no saver either."""
    if traced := traced_graph(source):
        return _stage_traced(traced, scratch)
    path = Path(source, "saved_model.pb") if Path(source).is_dir() else Path(source)
    if not _may_write(path):
        return None
    if (found := stage_file(path, scratch)) is None:
        raise Error("its graph cannot be read")
    staged, meta_graph = found
    return staged if meta_graph is None else _with_signatures(staged, meta_graph)


def _stage_traced(traced: TracedGraph, scratch: Path) -> StagedGraph | None:
    from .functions import stage_body

    graph = traced.graph
    graph_def = graph.as_graph_def()
    if not Outline(graph_def).has_writes:
        return None
    if not hasattr(graph, "captures"):
        return stage_graph_def(graph_def, scratch)
    outputs = traced.outputs or {tensor.name: tensor.name for tensor in graph.outputs}
    return replace(stage_body(graph, scratch, graph.captures), inputs=traced.inputs, outputs=outputs)


def _may_write(path: Path) -> bool:
    """Spares most frozen graphs the parsing."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return any(data.find(word) >= 0 for word in (b"Assign", b"ResourceScatter"))


def _with_signatures(staged: StagedGraph, meta_graph: Any) -> StagedGraph:
    """Without a default one, OpenVINO takes them all."""
    names = signature_names(meta_graph)
    signatures = [
        meta_graph.signature_def[name] for name in (["serving_default"] if "serving_default" in names else names)
    ]
    return replace(
        staged,
        inputs={name: with_port(info.name) for each in signatures for name, info in each.inputs.items()},
        outputs={name: with_port(info.name) for each in signatures for name, info in each.outputs.items()},
    )


def _boundary(staged: StagedGraph, loaded: "InputModel") -> Boundary:
    inputs = []
    for place in loaded.get_inputs():
        port, kind = _port(place, staged, staged.inputs), loaded.get_element_type(place)
        inputs.append(replace(port, shape=loaded.get_partial_shape(place), type=kind if kind.is_static() else None))
    outputs = [_port(place, staged, staged.outputs) for place in loaded.get_outputs()]
    # Without a signature, OpenVINO takes every node that nothing consumes.
    if staged.is_function:
        outputs = [port for port in outputs if port.tensor in staged.outputs.values()]
    elif not staged.outputs:
        ends = inference_ends(staged.outline, (producer(port.tensor) for port in outputs))
        outputs = [port for port in outputs if producer(port.tensor) in ends] or outputs
    return Boundary(tuple(inputs), tuple(outputs), {}, is_cut=False)


def _port(place: Any, staged: StagedGraph, signature: Mapping[str, str]) -> Port:
    tensor = next(with_port(name) for name in place.get_names() if producer(name) in staged.outline.nodes)
    names = sorted(name for name, same in signature.items() if same == tensor) or [tensor]
    return Port(tensor, names[0], set(names))
