"""Finds the tensors that enter and leave a layer. A graph has no layers, so the scopes of a node's name stand in."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ..errors import Error
from ..formats.source import Source
from ..formats.tensorflow.graph_source import GraphSource
from ..formats.tensorflow.outline import CALLS, producer

_CALLS = re.compile(r"^(\w*PartitionedCall\w*/)+")  # in front of the names that the model's author gave
_RESULTS = {"Identity", "IdentityN", "NoOp"}


class Border(NamedTuple):
    """The names to cut at, in front of a layer and behind it."""

    entering: tuple[str, ...]
    leaving: tuple[str, ...]


def borders_of(source: Source, name: str) -> Iterator[Border]:
    """For each scope that the named node lies in, from the outermost. A side at the model's own end is empty."""
    if not isinstance(source, GraphSource):
        return
    staged, outline = source.staged, source.staged.outline
    if staged.inlined and outline.with_op(*CALLS) and producer(name) not in outline.nodes:
        with suppress(Error):  # without TensorFlow
            outline = staged.inlined().outline
    parts = _CALLS.sub("", name).split("/")
    inputs = {node.name for node in outline.with_op("Placeholder")}
    has_data = outline.downstream(inputs, barriers=["Shape"])
    edges = [(tensor, node) for node in outline.nodes.values() if node.name in has_data for tensor in node.inputs]
    for depth in range(1, len(parts) + 1):
        scope = "/".join(parts[:depth]) + "/"
        inside = {node for node in has_data if (_CALLS.sub("", node) + "/").startswith(scope)}
        outside = has_data - inside
        entering = [tensor for tensor, node in edges if node.name in inside and producer(tensor) in outside]
        leaving = [(tensor, node) for tensor, node in edges if node.name not in inside and producer(tensor) in inside]
        is_first = not inputs.isdisjoint(map(producer, entering))
        is_last = all(
            outline.nodes[node].op in _RESULTS for node in outline.downstream(node.name for _, node in leaving)
        )
        yield Border(() if is_first else _names(entering), () if is_last else _names([tensor for tensor, _ in leaving]))


def _names(tensors: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_CALLS.sub("", tensor) for tensor in tensors))
