"""Lays a TensorFlow model of any kind out in a scratch folder, in one of two forms.

OpenVINO goes by a file's ending, keeps only what a signature names, rejects newer fields in text, and logs protobuf
errors while it probes a .meta file. So it is given a binary GraphDef under a plain name, or a SavedModel with one
MetaGraph and no signature. Weights are linked where they can be, and no parsed message outlives the staging.
"""

import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ...errors import Error
from ..files import check_size
from .outline import Outline
from .parsing import PROTOBUF_LIMIT
from .schema import GraphDef, SavedModel

_GRAPH, _SAVED_MODEL, _VARIABLES = "graph.pb", "saved_model.pb", "variables"


@dataclass(frozen=True)
class StagedGraph:
    path: Path  # the GraphDef, or the SavedModel's folder
    outline: Outline
    inputs: Mapping[str, str] = field(default_factory=dict)  # from the names that users know to the graph's tensors
    outputs: Mapping[str, str] = field(default_factory=dict)
    layers: Mapping[str, str] = field(default_factory=dict)  # Keras layers that were asked for, to their outputs
    own_shapes: Mapping[str, Sequence[int | None]] = field(default_factory=dict)  # of inputs, before it was traced
    captured_variables: tuple[str, ...] = ()  # constants that stand where TensorFlow wants a resource
    is_function: bool = False  # the graph is the body of one
    is_trusted: bool = True  # else TensorFlow may run only its harmless operations
    is_misread: bool = False  # from the files as they came, OpenVINO would take other weights
    initialisers: tuple[str, ...] = ()  # nodes that TensorFlow runs as it loads a SavedModel
    inlined: Callable[[], "StagedGraph"] | None = None  # the same graph with its functions' tensors laid open

    def known_name(self, tensor: str) -> str:
        """Of an input."""
        return next((name for name, same in self.inputs.items() if same == tensor), tensor)


def link_graph_def(path: Path, outline: Outline, scratch: Path) -> StagedGraph:
    (staged := _new_folder(scratch) / _GRAPH).symlink_to(path.resolve())
    return StagedGraph(staged, outline)


def stage_graph_def(graph_def: Any, scratch: Path, outline: Outline | None = None) -> StagedGraph:
    if not graph_def.node:
        raise Error("the graph is empty. Build or import the model into it first.")
    check_size(graph_def.ByteSize(), PROTOBUF_LIMIT, "the graph")
    (staged := _new_folder(scratch) / _GRAPH).write_bytes(graph_def.SerializeToString())
    return StagedGraph(staged, outline or Outline(graph_def))


def stage_meta_graph(meta_graph: Any, outline: Outline, weights: Iterable[Path], scratch: Path) -> StagedGraph:
    """`weights` are a checkpoint's index and shards."""
    folder, saved_model = _new_folder(scratch), SavedModel(meta_graphs=[meta_graph])
    saved_model.meta_graphs[0].ClearField("signature_def")
    (folder / _SAVED_MODEL).write_bytes(saved_model.SerializeToString())
    (folder / _VARIABLES).mkdir()
    for part in weights:
        (folder / _VARIABLES / f"variables{part.suffix}").symlink_to(part.resolve())
    return StagedGraph(folder, outline)


def with_nodes_appended(graph: StagedGraph, node_defs: Iterable[Any]) -> StagedGraph:
    """The outline stays as it was."""
    if graph.path.is_dir():
        saved_model = read_message(graph)
        graph_def_in(saved_model).node.extend(node_defs)
        return with_message(graph, saved_model)
    folder = _new_folder(graph.path.parent)
    shutil.copyfile(graph.path, folder / _GRAPH)
    with (folder / _GRAPH).open("ab") as file:  # protobuf merges messages in a row, so the weights need not be parsed
        file.write(GraphDef(node=node_defs).SerializeToString())
    return replace(graph, path=folder / _GRAPH)


def with_constants(graph: StagedGraph, values: Mapping[str, NDArray[Any]]) -> StagedGraph:
    """`values` are by node, and have the types of those Const nodes."""
    if not values:
        return graph
    message = read_message(graph)
    for node in graph_def_in(message).node:
        if (value := values.get(node.name)) is not None:
            tensor = node.attr["value"].tensor
            shape = {"dim": [{"size": size} for size in value.shape]}
            tensor.CopyFrom(type(tensor)(dtype=tensor.dtype, tensor_shape=shape, tensor_content=value.tobytes()))
    return with_message(graph, message)


def read_message(graph: StagedGraph) -> Any:
    """The SavedModel or the GraphDef."""
    if graph.path.is_dir():
        return SavedModel.FromString((graph.path / _SAVED_MODEL).read_bytes())
    return GraphDef.FromString(graph.path.read_bytes())


def graph_def_in(message: Any) -> Any:
    return message.meta_graphs[0].graph_def if isinstance(message, SavedModel) else message


def with_message(graph: StagedGraph, message: Any) -> StagedGraph:
    """The outline and the weights stay as they were."""
    is_saved_model = graph.path.is_dir()
    folder = _new_folder(graph.path.parent)
    (folder / (_SAVED_MODEL if is_saved_model else _GRAPH)).write_bytes(message.SerializeToString())
    if is_saved_model:
        (folder / _VARIABLES).symlink_to(graph.path / _VARIABLES)
    return replace(graph, path=folder if is_saved_model else folder / _GRAPH)


def _new_folder(scratch: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=scratch))
