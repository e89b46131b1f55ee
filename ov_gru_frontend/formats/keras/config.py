"""Prepares the configuration stored in a Keras file, so that today's Keras builds the model that was saved."""

import re
from collections.abc import Mapping
from typing import Any

from ...errors import Error
from . import keras_1, keras_2
from .renaming import rename_layers
from .walking import Entry, check_layers, describe, entries
from .writer import Writer

_TRAINING_ONLY = re.compile(r"\w+_(constraint|regularizer|initializer)")
_CODE = {"Lambda", "__lambda__", "TorchModuleWrapper", "TFSMLayer", "JaxLayer", "FlaxLayer"}
_OWN_MODULES = re.compile(r"(keras|tf_keras|tensorflow)(\..*)?|builtins")
_SIDE_EFFECTS = re.compile(
    r"(.*\.)?(io|data|raw_ops|saved_model|summary|train|config)\..*|.*(print|load_|_file|_func).*"
)
_PLAIN_GATES = {"activation": "tanh", "recurrent_activation": "sigmoid"}
_CUDNN_LAYERS: dict[str, tuple[str, Mapping[str, object]]] = {
    "CuDNNGRU": ("GRU", {**_PLAIN_GATES, "reset_after": True}),
    "CuDNNLSTM": ("LSTM", _PLAIN_GATES),
}


def prepare(model: Any, writer: Writer, *, allow_code: bool) -> None:
    """Edits `model` in place."""
    if not isinstance(model, dict) or next(entries(model), None) is not model:
        raise _no_model()
    model.pop("compile_config", None)
    for entry in entries(model):
        _tidy(entry)
    if not isinstance(model.get("config"), dict):
        raise _no_model()
    check_layers(model)
    if writer.is_keras_1:
        keras_1.restate(model, writer)
    if not allow_code:
        for entry in entries(model):
            _refuse_code(entry)
    if writer.backend == "theano":
        rename_layers(model)
    if not writer.is_keras_3:
        keras_1.restate_merges(model)
        keras_2.keep_meaning(model, writer)


def _no_model() -> Error:
    return Error("its configuration describes no model. Copy or export the model again.")


def _tidy(entry: Entry) -> None:
    kind, config = entry["class_name"], entry.get("config")
    if kind == "Sequential" and isinstance(config, list):  # until Keras 2.2.3
        entry["config"] = {"name": entry.get("name"), "layers": config}
    elif isinstance(config, dict):
        if "name" in config or kind.endswith("Cell"):  # a layer
            for key in [key for key in config if _TRAINING_ONLY.fullmatch(key)]:
                del config[key]
        if kind in _CUDNN_LAYERS:  # Keras itself rearranges their weights, which it tells by their shapes
            entry["class_name"], settings = _CUDNN_LAYERS[kind]
            config.update(settings)


def _refuse_code(entry: Entry) -> None:
    kind, config, module = entry["class_name"], entry.get("config"), entry.get("module")
    if kind in _CODE:
        what = "a Python function" if kind == "__lambda__" else describe(entry)
    elif kind == "TFOpLambda" and isinstance(config, dict) and _SIDE_EFFECTS.fullmatch(str(config.get("function"))):
        what = f"a call of tf.{config['function']}"
    elif isinstance(module, str) and not _OWN_MODULES.fullmatch(module):
        what = f"a reference to the Python module {module!r}"
    else:
        return
    raise Error(
        f"it holds {what}, and loading that would run code. "
        "If you trust the file, pass --allow_code (allow_code=True in Python)."
    )
