"""Gives layers names that TensorFlow accepts. Theano took any, such as "GRU layer (1)"."""

import re
from typing import Any

from .walking import Entry, layers

_NOT_ALLOWED = re.compile(r"[^A-Za-z0-9_./>-]")


def rename_layers(model: Entry) -> None:
    """Edits `model` in place."""
    names = [name for _, config in layers(model) if isinstance(name := config.get("name"), str)]
    taken, renamed = set(names), {}
    for name in dict.fromkeys(filter(_NOT_ALLOWED.search, names)):
        new = _NOT_ALLOWED.sub("_", name).strip("_") or "layer"
        while new in taken:
            new += "_"
        taken.add(new)
        renamed[name] = new
    for entry, config in layers(model):
        for holder, keys in ((entry, ("name", "inbound_nodes")), (config, ("name", "input_layers", "output_layers"))):
            holder.update({key: _replaced(holder[key], renamed) for key in keys if key in holder})


def _replaced(value: Any, renamed: dict[str, str]) -> Any:
    if isinstance(value, list):
        return [_replaced(item, renamed) for item in value]
    return renamed.get(value, value) if isinstance(value, str) else value
