"""What TensorFlow runs to give some tensors of a GraphDef."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from ...graph.walk import reachable
from .outline import producer, with_port


def needed_nodes(graph_def: Any, roots: Iterable[str], fed: Collection[str] = ()) -> list[Any]:
    """Of the top level. Unlike `Outline.upstream`, it follows control inputs too."""
    inputs = {node.name: node.input for node in graph_def.node}

    def makers(tensors: Iterable[str]) -> Iterator[str]:
        return (producer(tensor.removeprefix("^")) for tensor in tensors if with_port(tensor) not in fed)

    names = reachable(makers(roots), lambda name: makers(inputs.get(name, ())))
    return [node for node in graph_def.node if node.name in names]


def called_functions(graph_def: Any, nodes: Iterable[Any]) -> list[Any]:
    """Also those that they call in turn, and those that TensorFlow may take in their place."""
    functions = list(graph_def.library.function)
    places: dict[str | bytes, list[int]] = {}  # by name, and by the interface that several implement
    for place, function in enumerate(functions):
        for key in (function.signature.name, *_interface(function)):
            places.setdefault(key, []).append(place)

    def callees(nodes: Iterable[Any], *others: bytes) -> Iterator[int]:
        names = (name for node in nodes for name in (node.op, *_functions_in(node)))
        return (place for key in (*names, *others) for place in places.get(key, ()))

    called = reachable(callees(nodes), lambda at: callees(functions[at].node_def, *_interface(functions[at])))
    return [functions[place] for place in sorted(called)]


def _interface(function: Any) -> list[bytes]:
    return [function.attr["api_implements"].s] if "api_implements" in function.attr else []


def _functions_in(holder: Any) -> Iterator[str]:
    for value in holder.attr.values():
        for function in (value.func, *value.list.func):
            if function.name:
                yield function.name
                yield from _functions_in(function)
