"""Prepares the configuration stored in a Keras file, so that today's Keras builds the model that was saved."""

import re
from collections.abc import Mapping
from typing import Any

from ...errors import Error
from . import keras_1, keras_2
from .renaming import rename_layers
from .walking import Entry, check_layers, entries
from .writer import Writer

_TRAINING_ONLY = re.compile(r"\w+_(constraint|regularizer|initializer)")
_PLAIN_GATES = {"activation": "tanh", "recurrent_activation": "sigmoid"}
_CUDNN_LAYERS: dict[str, tuple[str, Mapping[str, object]]] = {
    "CuDNNGRU": ("GRU", {**_PLAIN_GATES, "reset_after": True}),
    "CuDNNLSTM": ("LSTM", _PLAIN_GATES),
}


def prepare(model: Any, writer: Writer) -> None:
    """Edits `model` in place."""
    if not isinstance(model, dict) or next(entries(model), None) is not model:
        raise _no_model()
    for entry in entries(model):
        _tidy(entry)
    if not isinstance(model.get("config"), dict):
        raise _no_model()
    check_layers(model)
    if writer.is_keras_1:
        keras_1.restate(model, writer)
    if writer.backend == "theano":
        rename_layers(model)
    if not writer.is_keras_3:
        keras_1.restate_merges(model)
        keras_2.keep_meaning(model, writer)


def _no_model() -> Error:
    return Error("its configuration describes no model. Copy or export the model again.")


def _tidy(entry: Entry) -> None:
    kind, config = entry["class_name"], entry.get("config")
    entry.pop("compile_config", None)
    if kind == "Sequential" and isinstance(config, list):  # until Keras 2.2.3
        entry["config"] = {"name": entry.get("name"), "layers": config}
    elif isinstance(config, dict):
        if "name" in config or kind.endswith("Cell"):  # a layer
            for key in [key for key in config if _TRAINING_ONLY.fullmatch(key)]:
                del config[key]
        if kind in _CUDNN_LAYERS:  # Keras itself rearranges their weights, which it tells by their shapes
            entry["class_name"], settings = _CUDNN_LAYERS[kind]
            config.update(settings)
