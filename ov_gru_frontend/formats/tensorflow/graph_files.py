"""Opens TensorFlow's own files: GraphDefs, checkpoints and SavedModels."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from ..extras import require
from ..files import read_head
from ..source import Format, Request, Source
from .bfloat16 import in_f32
from .graph_source import GraphSource
from .outline import VARIABLES, Outline
from .parsing import TEXT_HEAD, parse_binary, parse_text
from .savers import check_initialisers, set_other_savers_aside
from .schema import GraphDef, MetaGraphDef, SavedModel
from .signatures import check_signature, choose_meta_graph, initialisers, named_tensors, served_signatures
from .staging import StagedGraph, link_graph_def, stage_graph_def, stage_meta_graph
from .weight_files import checkpoint_prefix, weight_files


def stage_file(path: Path, scratch: Path, signature: str | None = None) -> tuple[StagedGraph, Any] | None:
    """The graph with its weights and its ports, and its MetaGraphDef if it has one. None for another format."""
    is_text = TEXT_GRAPH.recognises(read_head(path))
    message = parse_text(path) if is_text else parse_binary(path)
    if message is None:
        return None
    if isinstance(message, GraphDef):
        staged = stage_graph_def(message, scratch) if is_text else link_graph_def(path, Outline(message), scratch)
        return in_f32(staged, message), None
    if isinstance(message, SavedModel):
        meta_graph, prefix = choose_meta_graph(message.meta_graphs, signature), path.parent / "variables" / "variables"
    else:
        meta_graph, prefix = message, checkpoint_prefix(path)
    outline = Outline(meta_graph.graph_def)
    weights = weight_files(prefix) if outline.with_op(*VARIABLES) else []
    check_initialisers(meta_graph)
    is_borrowed = isinstance(message, MetaGraphDef) and prefix != path.with_suffix("")
    is_misread = bool(weights) and (set_other_savers_aside(meta_graph) or is_borrowed)
    signatures = served_signatures(meta_graph, signature)
    staged = replace(
        stage_meta_graph(meta_graph, outline, weights, scratch),
        inputs=named_tensors((each.inputs for each in signatures), outline),
        outputs=named_tensors((each.outputs for each in signatures), outline),
        initialisers=initialisers(meta_graph) if signatures else (),
        is_misread=is_misread,
    )
    return in_f32(staged, meta_graph.graph_def), meta_graph


def _open(path: Path, request: Request) -> Source | None:
    if (found := stage_file(path, request.scratch, request.signature)) is None:
        return None
    staged, meta_graph = replace(found[0], is_trusted=request.allow_code), found[1]
    if meta_graph is None:
        request.refuse_signature()
    else:
        check_signature(meta_graph, request.signature, staged.outline)
    inlined = cache(lambda: _inline(staged, request.scratch)) if staged.outputs else None
    return GraphSource.of(replace(staged, inlined=inlined), request.selection)


_LONG_COMMENT = rb"(?=.{4096})(?:\xef\xbb\xbf)?(?:\s|#[^\n\0]*)++\w*\s*\Z"
TEXT_GRAPH = Format(b"%b|%b" % (TEXT_HEAD, _LONG_COMMENT), _open)
BINARY_GRAPH = Format(rb"(?=[\x08\x0a\x12\x22]).*[\x00-\x08\x0e-\x1f]", _open)  # a first key, and not text


def _inline(staged: StagedGraph, scratch: Path) -> StagedGraph:
    require("tensorflow", "looking for a tensor inside a SavedModel's functions")
    from .saved_functions import inline_saved_model

    return inline_saved_model(staged, scratch)
