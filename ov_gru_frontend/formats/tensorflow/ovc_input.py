"""Translates what `ovc` has loaded once more, where OpenVINO drops writes or outputs, or takes the wrong weights."""

import mmap
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import openvino as ov

from ...errors import Error
from ...openvino_glue.interception import Loaded
from ...openvino_glue.ovc_steps import TracedGraph, traced_graph
from ..source import Translation, Untranslatable
from .boundary import Boundary, TensorPort
from .constant_outputs import marked_results
from .graph_files import stage_file
from .outline import Outline, producer, with_port
from .staging import StagedGraph, stage_graph_def
from .translation import translate
from .variables.written import find_writes, inference_ends


def translate_graph(loaded: Loaded, by_openvino: Callable[[], ov.Model]) -> Translation:
    try:
        first = by_openvino()
    except Exception:  # OpenVINO fails on some writes
        if again := _translate_again(loaded, None):
            return again
        raise
    return _translate_again(loaded, first) or Translation(first)


def _translate_again(loaded: Loaded, first: ov.Model | None) -> Translation | None:
    """`ovc` has set the ports, and `first` is OpenVINO's translation unless that failed. None if there is no need."""
    known = {name for port in first.outputs for name in port.get_names()} if first else set()
    may_lack_outputs = first is not None and _may_lack_outputs(loaded, len(first.outputs), known)
    with tempfile.TemporaryDirectory(prefix="ov-gru-") as scratch:
        staged = _stage(loaded.source, Path(scratch), in_any_case=may_lack_outputs)
        if staged is None:
            return None
        boundary = _boundary(staged, loaded)
        lacks_output = may_lack_outputs and any(
            known.isdisjoint({port.tensor, *port.names}) for port in boundary.outputs
        )
        try:
            writes = find_writes(staged, [port.tensor for port in boundary.outputs], boundary.fed)
            if not (writes.variables or writes.valueless or staged.is_misread or lacks_output):
                return None
            return translate(staged, boundary, frontend=loaded.frontend)
        except Untranslatable as error:
            raise Error(f"{error} {error.cure}") from None


def _may_lack_outputs(loaded: Loaded, count: int, names: set[str]) -> bool:
    """Spares most graphs the staging. A function's outputs have other names than its tensors anyway."""
    places = loaded.model.get_outputs()
    is_renamed = not traced_graph(loaded.source) and any(names.isdisjoint(place.get_names()) for place in places)
    return is_renamed or count < len(places)


def _stage(source: Any, scratch: Path, *, in_any_case: bool) -> StagedGraph | None:
    """None only if the graph has no write at all, and so no saver either."""
    if traced := traced_graph(source):
        return _stage_traced(traced, scratch, in_any_case=in_any_case)
    path = Path(source, "saved_model.pb") if Path(source).is_dir() else Path(source)
    if not in_any_case and not _may_write(path):
        return None
    if (found := stage_file(path, scratch)) is None:
        raise Error("its graph cannot be read")
    return found[0]


def _stage_traced(traced: TracedGraph, scratch: Path, *, in_any_case: bool) -> StagedGraph | None:
    from .functions import stage_body

    graph = traced.graph
    graph_def = graph.as_graph_def()
    if not in_any_case and not Outline(graph_def).has_writes:
        return None
    if not hasattr(graph, "captures"):
        return stage_graph_def(graph_def, scratch)
    outputs = traced.outputs or {tensor.name: tensor.name for tensor in graph.outputs}
    return replace(stage_body(graph, scratch, graph.captures), inputs=traced.inputs, outputs=outputs)


def _may_write(path: Path) -> bool:
    """Spares most frozen graphs the parsing."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return any(data.find(word) >= 0 for word in (b"Assign", b"ResourceScatter"))


def _boundary(staged: StagedGraph, loaded: Loaded) -> Boundary:
    inputs, graph = [], loaded.model
    for place in graph.get_inputs():
        port, kind = _port(place, staged, staged.inputs), graph.get_element_type(place)
        inputs.append(replace(port, shape=graph.get_partial_shape(place), type=kind if kind.is_static() else None))
    outputs = [_port(place, staged, staged.outputs) for place in graph.get_outputs()]
    # Without a signature, OpenVINO takes every node that nothing consumes.
    if staged.is_function:
        outputs = [port for port in outputs if port.tensor in staged.outputs.values()]
    elif not staged.outputs and len(outputs) == loaded.output_count:  # else the user has chosen
        ends = inference_ends(staged.outline, (producer(port.tensor) for port in outputs))
        ends += map(producer, marked_results(staged.outline))
        outputs = [port for port in outputs if producer(port.tensor) in ends] or outputs
    return Boundary(tuple(inputs), tuple(outputs), {}, is_cut=False)


def _port(place: Any, staged: StagedGraph, signature: Mapping[str, str]) -> TensorPort:
    tensor = next(with_port(name) for name in place.get_names() if producer(name) in staged.outline.nodes)
    names = sorted(name for name, same in signature.items() if same == tensor) or [tensor]
    return TensorPort(tensor, names[0], set(names))
