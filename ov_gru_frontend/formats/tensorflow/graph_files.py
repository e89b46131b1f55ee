"""Opens TensorFlow's own files: GraphDefs, checkpoints and SavedModels."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from ...errors import Error
from ..extras import require
from ..source import Format, Request, Source
from .bfloat16 import in_f32
from .graph_source import GraphSource
from .outline import CALLS, VARIABLES, Outline
from .parsing import TEXT_HEAD, parse_binary, parse_text
from .schema import GraphDef, MetaGraphDef
from .signatures import choose_meta_graph, choose_signature, initialisers, named_tensors, signature_names
from .staging import StagedGraph, link_graph_def, stage_graph_def, stage_meta_graph
from .weight_files import checkpoint_prefix, weight_files


def _open_text(path: Path, request: Request) -> Source:
    message = parse_text(path)
    if not isinstance(message, GraphDef):
        return GraphSource.of(_stage_with_weights(message, path, request), request.selection)
    request.refuse_signature()
    return GraphSource.of(in_f32(stage_graph_def(message, request.scratch), message), request.selection)


def _open_binary(path: Path, request: Request) -> Source | None:
    staged = _stage_binary(path, request)
    return GraphSource.of(staged, request.selection) if staged else None


TEXT_GRAPH = Format(TEXT_HEAD, _open_text)
BINARY_GRAPH = Format(rb"(?=[\x08\x0a\x12\x22]).*[\x00-\x08\x0e-\x1f]", _open_binary)  # a first key, and not text


def _stage_binary(path: Path, request: Request) -> StagedGraph | None:
    message = parse_binary(path)
    if isinstance(message, GraphDef):
        request.refuse_signature()
        return in_f32(link_graph_def(path, Outline(message), request.scratch), message)
    return None if message is None else _stage_with_weights(message, path, request)


def _stage_with_weights(message: Any, path: Path, request: Request) -> StagedGraph:
    """For a MetaGraphDef or a SavedModel."""
    if isinstance(message, MetaGraphDef):
        signature = choose_signature(signature_names(message), request.signature)
        return _stage_signature(message, signature, checkpoint_prefix(path), request.scratch)
    meta_graph = choose_meta_graph(message.meta_graphs, request.signature)
    signature = choose_signature(signature_names(meta_graph), request.signature)
    staged = _stage_signature(meta_graph, signature, path.parent / "variables" / "variables", request.scratch)
    return replace(staged, inlined=cache(lambda: _inline(path.parent, str(signature), request.scratch)))


def _stage_signature(meta_graph: Any, name: str | None, prefix: Path, scratch: Path) -> StagedGraph:
    outline = Outline(meta_graph.graph_def)
    staged = stage_meta_graph(meta_graph, outline, weight_files(prefix) if outline.with_op(*VARIABLES) else [], scratch)
    staged = in_f32(staged, meta_graph.graph_def)
    if name is None:
        if outline.with_op(*CALLS) and not outline.with_op("MatMul", "While", "LoopCond"):
            raise Error("it has no signature. Save it again with `signatures=`, or with Keras's `model.export`.")
        return staged
    signature = meta_graph.signature_def[name]
    inputs, outputs = named_tensors(signature.inputs, outline), named_tensors(signature.outputs, outline)
    return replace(staged, inputs=inputs, outputs=outputs, initialisers=initialisers(meta_graph))


def _inline(folder: Path, signature: str, scratch: Path) -> StagedGraph:
    require("tensorflow", "looking for a tensor inside a SavedModel's functions")
    from .functions import inline_saved_model

    return inline_saved_model(folder, signature, scratch)
