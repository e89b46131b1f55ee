"""Prepares a staged graph for a TensorFlow session, which runs only what is needed."""

from collections.abc import Collection, Iterable
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from .harmless import check_harmless
from .reach import needed_nodes
from .staging import StagedGraph


def read_graph(staged: StagedGraph) -> tuple[Any, Any]:
    """The GraphDef, and the SaverDef that restores its variables."""
    if staged.path.is_dir():
        meta_graph = SavedModel.FromString((staged.path / "saved_model.pb").read_bytes()).meta_graphs[0]
        if not any((staged.path / "variables").iterdir()):
            meta_graph.ClearField("saver_def")
        return meta_graph.graph_def, meta_graph.saver_def
    return tf.compat.v1.GraphDef.FromString(staged.path.read_bytes()), tf.compat.v1.train.SaverDef()


def prune(graph_def: Any, roots: Iterable[str], fed: Collection[str]) -> None:
    """Drops what was cut off, which TensorFlow may not know, and what ties nodes to devices and shapes."""
    unfed: set[str] = set()  # the nodes of an inlined function wait for all of its arguments
    for node in graph_def.node:
        if f"{node.name}:0" not in fed and (
            node.op == "Placeholder" or (node.op == "Identity" and node.input[0] in unfed)
        ):
            unfed.add(node.name)
    for node in (node for node in graph_def.node if node.op == "NoOp"):
        node.input[:] = [name for name in node.input if name.removeprefix("^") not in unfed]
    kept = {node.name for node in needed_nodes(graph_def, roots, fed)}
    for index in reversed(range(len(graph_def.node))):
        node = graph_def.node[index]
        node.device = ""
        for attribute in {"_class", "_output_shapes"}.intersection(node.attr):
            del node.attr[attribute]
        if node.name not in kept:
            del graph_def.node[index]


def new_session(staged: StagedGraph, graph_def: Any, saver: Any) -> Any:
    """An empty one, for a pruned graph. Raises Error unless that may run."""
    if not staged.is_trusted:
        check_harmless(graph_def, saver.filename_tensor_name)
    return tf.compat.v1.Session(graph=tf.Graph(), config=tf.compat.v1.ConfigProto(device_count={"GPU": 0}))


def restore(session: Any, staged: StagedGraph, saver: Any) -> None:
    if saver.restore_op_name:
        session.run(saver.restore_op_name, {saver.filename_tensor_name: str(staged.path / "variables" / "variables")})
