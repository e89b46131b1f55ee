"""Opens TensorFlow's own files: GraphDefs, checkpoints and SavedModels.

OpenVINO goes by a file's ending, keeps only what a signature names, and logs protobuf errors while it probes a .meta
file. So each model is staged in a scratch folder under a plain name, and each MetaGraph as a SavedModel with no
signature. Weights are linked, not copied.
"""

import dataclasses
import re
from pathlib import Path

from ...errors import Error
from ..detect import map_protobuf, read_head, truncated
from ..extras import require
from ..selection import unknown_name
from ..source import GraphSource
from . import schema
from .outline import CALLS, VARIABLES, Outline, with_port
from .protobuf import BinaryMessage, Field, Message, TextMessage, follow, string, text_without, wrap

_INDEX_ENDING = (0xDB4775248B80FB57).to_bytes(8, "little")


def open_graph(path: Path, scratch: Path) -> GraphSource:
    (staged := scratch / "graph.pb").symlink_to(path.resolve())
    return GraphSource(staged, Outline(BinaryMessage(map_protobuf(path))))


def open_text_graph(path: Path, scratch: Path) -> GraphSource:
    text, staged = map_protobuf(path), scratch / "graph.pbtxt"
    outline = Outline(TextMessage.parse(text))
    with staged.open("wb") as file:  # in text, a field that OpenVINO does not know is an error
        file.writelines(text_without(text, b"experimental_type"))
    return GraphSource(staged, outline)


def open_checkpoint(path: Path, scratch: Path, signature: str | None) -> GraphSource:
    meta_graph = BinaryMessage(map_protobuf(path))
    name = choose_signature(list(_signatures(meta_graph)), signature)
    return _stage(meta_graph, _checkpoint_prefix(path), scratch, name)


def open_saved_model(path: Path, scratch: Path, signature: str | None) -> GraphSource:
    meta_graphs = BinaryMessage(map_protobuf(path)).messages(schema.META_GRAPHS)
    chosen = max(meta_graphs, key=lambda meta: (signature in _signatures(meta), _is_for_serving(meta)))
    assert isinstance(chosen, BinaryMessage)
    name = choose_signature(list(_signatures(chosen)), signature)
    source = _stage(chosen, path.parent / "variables" / "variables", scratch, name)

    def inline() -> GraphSource:
        require("tensorflow", "looking for a tensor inside a SavedModel's functions")
        from .functions import inline_saved_model

        return inline_saved_model(path.parent, str(name), scratch)

    return dataclasses.replace(source, inlined=inline)


def _is_for_serving(meta_graph: Message) -> bool:
    return any(info.strings(schema.TAGS) == ["serve"] for info in meta_graph.messages(schema.META_INFO))


def _stage(meta_graph: BinaryMessage, weights: Path, scratch: Path, signature_name: str | None) -> GraphSource:
    outline = Outline(meta_graph.messages(schema.GRAPH_DEF)[0])
    folder = scratch / "saved_model"
    (folder / "variables").mkdir(parents=True)
    with (folder / "saved_model.pb").open("wb") as file:
        file.writelines(wrap(schema.META_GRAPHS, list(meta_graph.without(schema.SIGNATURES))))
    if outline.with_op(*VARIABLES):
        for part in _weight_files(weights):
            (folder / "variables" / f"variables{part.suffix}").symlink_to(part.resolve())
    if signature_name is None:
        if outline.with_op(*CALLS) and not outline.with_op("MatMul", "While", "LoopCond"):
            raise Error("it has no signature. Save it again with `signatures=`, or with Keras's `model.export`.")
        return GraphSource(folder, outline)
    signature = _signatures(meta_graph)[signature_name]
    inputs = _tensors(signature, schema.SIGNATURE_INPUTS, outline)
    outputs = _tensors(signature, schema.SIGNATURE_OUTPUTS, outline)
    initialisers = tuple(
        string(tensor, schema.NAME)
        for entry in meta_graph.messages(schema.SIGNATURES)
        if string(entry, schema.KEY) == "__saved_model_init_op"
        for tensor in follow(entry, schema.VALUE, schema.SIGNATURE_OUTPUTS, schema.VALUE)
    )
    return GraphSource(folder, outline, inputs, outputs, initialisers=initialisers)


def _signatures(meta_graph: Message) -> dict[str, Message]:
    entries = {string(entry, schema.KEY): entry for entry in meta_graph.messages(schema.SIGNATURES)}
    return {
        name: signature
        for name, entry in sorted(entries.items())
        for signature in entry.messages(schema.VALUE)
        if not name.startswith("__saved_model_")  # the init and train ops
    }


def choose_signature(names: list[str], wanted: str | None) -> str | None:
    if wanted is not None and wanted not in names:
        raise unknown_name("signature", wanted, names)
    if wanted is None and len(names) > 1 and "serving_default" not in names:
        raise Error(f"it has the signatures {', '.join(map(repr, names))}. Choose one with --signature.")
    return wanted or ("serving_default" if "serving_default" in names else next(iter(names), None))


def _tensors(signature: Message, side: Field, outline: Outline) -> dict[str, str]:
    """By their names in the signature. A map has no order, so they come in the graph's, as from `ovc`."""
    tensors = {}
    for entry in signature.messages(side):
        name, tensor = string(entry, schema.KEY), "".join(string(i, schema.NAME) for i in follow(entry, schema.VALUE))
        if not tensor:
            raise Error(f"the signature's {name!r} is sparse or ragged. Export one that has only dense tensors.")
        tensors[name] = with_port(tensor)
    position = {name: index for index, name in enumerate(outline.nodes)}

    def order(item: tuple[str, str]) -> tuple[int, int, str]:
        node, _, port = item[1].rpartition(":")
        return position.get(node, 0), int(port), item[0]

    return dict(sorted(tensors.items(), key=order))


def _checkpoint_prefix(meta: Path) -> Path:
    """The weights of the same name or, as one .meta often serves a whole run, those that `checkpoint` calls latest."""
    own, state = meta.with_suffix(""), meta.with_name("checkpoint")
    if not Path(f"{own}.index").exists() and state.is_file():
        latest = re.search(r'^model_checkpoint_path: "(?:.*[/\\])?(.+)"', state.read_text(errors="replace"), re.M)
        if latest and latest[1].rpartition("-")[0] == re.sub(r"-\d+$", "", own.name):
            return meta.with_name(latest[1])
    return own


def _weight_files(prefix: Path) -> list[Path]:
    index = Path(f"{prefix}.index")
    siblings = sorted(prefix.parent.iterdir()) if prefix.parent.is_dir() else []
    shards = [file for file in siblings if re.fullmatch(rf"{re.escape(prefix.name)}\.data-\d+-of-\d+", file.name)]
    if not index.exists() or not shards or len(shards) != int(shards[0].name.rpartition("-")[2]):
        raise Error(f"its variables are missing. Put {index} and every {prefix.name}.data-* file in place.")
    for file in (index, *shards):
        if file == index or len(shards) == 1 or file.stat().st_size:  # one shard of several may be empty
            read_head(file, file.name)
    if not index.read_bytes().endswith(_INDEX_ENDING):
        raise truncated(index.name)
    return [index, *shards]
