"""Reads the configuration of a Keras model, and finds the layers and other objects in it."""

import json
from collections.abc import Iterator
from typing import Any

from ...errors import Error
from ..files import GIB, check_size
from ..limits import NESTING_LIMIT, check_nesting, check_nodes

Entry = dict[str, Any]  # a serialised object: its "class_name", its "config" and, in a graph, its "inbound_nodes"

CONFIG_LIMIT = GIB  # an initialiser may spell out a whole embedding table
LAYER_LIMIT = 10_000  # Keras takes minutes over these, long before they reach the limit on nodes
_MEANINGFUL = (
    *("activation", "recurrent_activation", "inner_activation", "go_backwards", "return_sequences", "merge_mode"),
    *("mask_zero", "mask_value", "padding", "strides", "dilation_rate", "pool_size"),
)
_CONTAINERS_PER_LEVEL = 4  # an entry, its config and its list of layers, and one to spare


def parse(text: str | bytes) -> Any:
    """Raises ValueError for what is not JSON."""
    check_size(len(text), CONFIG_LIMIT, "its configuration")
    try:
        return json.loads(text)
    except RecursionError:
        check_nesting(NESTING_LIMIT + 1)


def entries(value: Any) -> Iterator[Entry]:
    """Every serialised object, outermost first. What the caller removes from one is not visited."""
    pending, count = [(value, 0)], 0
    while pending:
        value, depth = pending.pop()
        check_nesting(depth // _CONTAINERS_PER_LEVEL)
        if _is_entry(value):
            check_nodes(count := count + 1)
            yield value
        children = value.values() if isinstance(value, dict) else value
        pending += reversed([(child, depth + 1) for child in children if type(child) in (dict, list)])


def layers(model: Entry) -> Iterator[tuple[Entry, dict[str, Any]]]:
    """The model and every layer and cell in it, each with its settings, outermost first."""
    yield model, model["config"]
    for part in parts(model):
        yield from layers(part)


def parts(entry: Entry) -> list[Entry]:
    """The layers of a model in the writer's order, or those that a wrapper holds."""
    config = entry["config"]
    held = [config.get(key) for key in ("layer", "backward_layer", "cell")]
    for listed in (config.get("layers"), config.get("cells")):
        held += listed if isinstance(listed, list) else []
    return [part for part in held if _is_entry(part) and isinstance(part.get("config"), dict)]


def meanings(model: Any) -> list[tuple[str, Any]]:
    """The settings that change what its layers compute and leave the shapes of their weights alone."""
    settings = [entry["config"] for entry in entries(model) if isinstance(entry.get("config"), dict)]
    return [(key, config[key]) for config in settings for key in _MEANINGFUL if key in config]


def is_masked(model: Entry) -> bool:
    return any(entry["class_name"] == "Masking" or config.get("mask_zero") for entry, config in layers(model))


def check_layers(model: Entry) -> None:
    if _count_calls(model, 0) > LAYER_LIMIT:
        raise Error(
            f"it has more than {LAYER_LIMIT:,} layers, which is the limit. A shared layer counts once for each call. "
            "Export only the part for inference, with recurrent layers in place of repeated ones."
        )


def _count_calls(entry: Entry, depth: int) -> int:
    check_nesting(depth)
    inside = sum(_count_calls(part, depth + 1) for part in parts(entry))
    if entry["class_name"] == "Bidirectional" and not entry["config"].get("backward_layer"):
        inside *= 2
    calls = entry.get("inbound_nodes")
    return (1 + inside) * (len(calls) if calls and isinstance(calls, list) else 1)


def describe(entry: Entry) -> str:
    config = entry.get("config")
    name = config.get("name") if isinstance(config, dict) else None
    return f"the {entry['class_name']} layer" + (f" {name!r}" if name else "")


def _is_entry(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("class_name"), str)
