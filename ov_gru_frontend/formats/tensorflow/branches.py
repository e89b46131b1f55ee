"""Takes the branch of each TF1 `tf.cond` whose condition is known, as a training flag's is once frozen.

OpenVINO fails on the commonest of them, whose branches are constants. So the graph is staged again, with a plain
identity appended for each such Switch and Merge: of two nodes with one name, OpenVINO takes the later.
"""

import dataclasses
import json
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ..detect import map_protobuf
from ..source import GraphSource
from . import schema
from .outline import Node, Outline, producer
from .protobuf import BinaryMessage, Bytes, follow, wrap

_PASS_THROUGH = ("Identity", "Enter", "PlaceholderWithDefault", "Squeeze", "Switch", "LogicalNot")


class _Identity(NamedTuple):
    name: str
    inputs: tuple[str, ...]


def with_known_branches(source: GraphSource, frozen: Mapping[str, NDArray[Any]], fed: list[str]) -> GraphSource:
    outline = source.outline
    conditions = {node: _value(outline, node.inputs[-1], frozen, fed) for node in outline.with_op("Switch")}
    taken = {node: value for node, value in conditions.items() if value is not None}
    if not taken:
        return source
    identities = [_Identity(node.name, node.inputs[:1] * 2) for node in taken]
    untaken = {f"{node.name}:{int(not value)}" for node, value in taken.items()}
    dead = _dead_nodes(outline, untaken)
    for merge in outline.with_op("Merge"):
        live = tuple(tensor for tensor in merge.inputs if tensor not in untaken and producer(tensor) not in dead)
        if merge.name not in dead and len(live) == 1:
            identities.append(_Identity(merge.name, live))
    return dataclasses.replace(source, path=_stage(source.path, identities))


def _value(outline: Outline, tensor: str, frozen: Mapping[str, NDArray[Any]], fed: list[str]) -> bool | None:
    negated = False
    while tensor not in fed and (node := outline.nodes[producer(tensor)]).op in _PASS_THROUGH:
        negated ^= node.op == "LogicalNot"
        tensor = node.inputs[0]
    if tensor in fed:
        return bool(frozen[tensor].all()) != negated if tensor in frozen else None
    value = node.attribute("value") if node.op == "Const" else None
    flags = [flag for data in follow(value, schema.TENSOR) for flag in data.scalars(schema.BOOLS)] if value else []
    return (flags[0] in (1, "true")) != negated if len(flags) == 1 else None


def _dead_nodes(outline: Outline, untaken: set[str]) -> set[str]:
    """A node is dead if anything that it waits for is, but a branch's Merge only if all is."""
    waiting: dict[str, list[Node]] = defaultdict(list)
    for node in outline.nodes.values():
        for name in (*map(producer, node.inputs), *node.controls):
            waiting[name].append(node)
    dead: set[str] = set()
    pending = [producer(tensor) for tensor in untaken]
    while pending:
        for node in waiting[pending.pop()]:
            inputs = [tensor for tensor in node.inputs if outline.nodes[producer(tensor)].op != "NextIteration"]
            flags = [tensor in untaken or producer(tensor) in dead for tensor in inputs]
            is_dead = all(flags) if node.op == "Merge" else any(flags) or not dead.isdisjoint(node.controls)
            if is_dead and node.name not in dead:
                dead.add(node.name)
                pending.append(node.name)
    return dead


def _stage(original: Path, identities: list[_Identity]) -> Path:
    staged = Path(tempfile.mkdtemp(dir=original.parent), original.name)
    parts: list[Bytes]
    if original.is_dir():
        staged.mkdir()
        (staged / "variables").symlink_to(original / "variables")
        (meta_graph,) = BinaryMessage(map_protobuf(original / "saved_model.pb")).messages(schema.META_GRAPHS)
        assert isinstance(meta_graph, BinaryMessage)
        parts = wrap(schema.META_GRAPHS, [meta_graph.data, *wrap(schema.GRAPH_DEF, list(map(_binary, identities)))])
    else:
        parts = [map_protobuf(original), *map(_text if original.suffix == ".pbtxt" else _binary, identities)]
    with (staged / "saved_model.pb" if original.is_dir() else staged).open("wb") as file:
        file.writelines(parts)
    return staged


def _binary(node: _Identity) -> bytes:
    fields = [(schema.NAME, node.name), (schema.OP, "IdentityN"), *((schema.INPUT, name) for name in node.inputs)]
    return b"".join(wrap(schema.NODES, [part for field, text in fields for part in wrap(field, [text.encode()])]))


def _text(node: _Identity) -> bytes:
    return f'\nnode {{ name: {json.dumps(node.name)} op: "IdentityN" input: {json.dumps(node.inputs)} }}'.encode()
