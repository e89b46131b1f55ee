"""Loads the weights that Keras 1 saved.

tf_keras rearranges those of one layer rightly. But it miscounts them in a nested model, and expects parallel layers
in its own order, which is not always the writer's.
"""

from collections import defaultdict
from pathlib import Path
from typing import Any

from tf_keras import layers
from tf_keras.src.saving.legacy import hdf5_format

from . import hdf5
from .walking import Entry, parts

_GATES = {layers.GRU: 3, layers.LSTM: 4}


def load(model: Any, config: Entry, weights: Path) -> None:
    """Raises ValueError if they do not fit."""
    if (stored := _read(weights)) is None:
        model.load_weights(str(weights))
        return
    wanted = [(entry, layer) for entry, layer in _layers_of(config, model) if layer.weights]
    if len(stored) != len(wanted):
        raise ValueError(f"{len(wanted)} layers have weights, and the file has them for {len(stored)}")
    for (entry, layer), arrays in zip(wanted, stored, strict=True):
        trained, fixed = _owners(entry, layer)
        if len(arrays) != len(trained + fixed):
            raise ValueError(f"{layer.name!r} has {len(trained + fixed)} arrays, and the file has {len(arrays)}")
        by_owner = defaultdict(list)
        for owner, array in zip(trained + fixed, arrays, strict=True):
            by_owner[owner].append(array)
        for owner, own in by_owner.items():
            owner.set_weights(hdf5_format.preprocess_weights_for_loading(owner, own, "1"))


def _read(weights: Path) -> list[list[Any]] | None:
    """The arrays of each layer that has any. None if a later release saved them."""
    with hdf5.opened(weights) as file:
        if (group := hdf5.lists_by_layer(file)) is None or "keras_version" in group.attrs:
            return None
        names = hdf5_format.load_attributes_from_hdf5_group(group, "layer_names")
        return [arrays for name in names if (arrays := hdf5_format.load_subset_weights_from_hdf5_group(group[name]))]


def _owners(entry: Entry, layer: Any) -> tuple[list[Any], list[Any]]:
    """The innermost layer that each stored array belongs to: for those that are trained, and for the others."""
    if not parts(entry):
        pieces = next((n for kind, n in _GATES.items() if isinstance(layer, kind) and layer.implementation == 1), 1)
        return [layer] * pieces * len(layer.trainable_weights), [layer] * pieces * len(layer.non_trainable_weights)
    inside = [_owners(*part) for part in _layers_of(entry, layer)]
    trained, fixed = ([owner for owners in inside for owner in owners[index]] for index in (0, 1))
    if isinstance(layer, layers.TimeDistributed) and not layer.trainable:
        return [], trained + fixed
    return trained, fixed


def _layers_of(entry: Entry, layer: Any) -> list[tuple[Entry, Any]]:
    inner = [part for part in parts(entry) if part["class_name"] != "InputLayer"]
    if isinstance(layer, layers.Bidirectional):
        return [(inner[0], layer.forward_layer), (inner[0], layer.backward_layer)]
    if isinstance(layer, layers.TimeDistributed):
        return [(inner[0], layer.layer)]
    if entry["class_name"] == "Sequential":  # whose nested models have no names
        return list(zip(inner, (part for part in layer.layers if not isinstance(part, layers.InputLayer)), strict=True))
    return [(part, layer.get_layer(part["config"]["name"])) for part in inner]
