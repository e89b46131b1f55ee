"""Prepares the configuration stored in a Keras file, so that today's Keras builds the model that was saved."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ...errors import Error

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


def prepare(model: dict[str, Any], *, backend: str, allow_code: bool) -> None:
    """Edits `model` in place."""
    model.pop("compile_config", None)
    for entry in _objects(model):
        kind, config = entry["class_name"], entry.get("config")
        if not allow_code:
            _refuse_code(entry)
        if not isinstance(config, dict):
            continue
        if "name" in config or kind.endswith("Cell"):  # a layer
            _drop_training_objects(config)
        if kind in _CUDNN_LAYERS:  # Keras itself rearranges their weights, which it tells by their shapes
            entry["class_name"], settings = _CUDNN_LAYERS[kind]
            config.update(settings)
        elif kind in ("GRU", "GRUCell"):
            config.setdefault("reset_after", False)  # the only form before Keras 2.1.5
        elif "Conv" in kind and backend == "theano":
            raise Error("it was trained with Theano, whose convolutions are flipped. Save it again with TensorFlow.")


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    """Every serialised object. What the caller removes from one is not visited."""
    if isinstance(value, dict):
        if isinstance(value.get("class_name"), str):
            yield value
        value = list(value.values())
    if isinstance(value, list):
        for child in value:
            yield from _objects(child)


def _drop_training_objects(config: dict[str, Any]) -> None:
    for key in [key for key in config if _TRAINING_ONLY.fullmatch(key)]:
        del config[key]


def _refuse_code(entry: dict[str, Any]) -> None:
    kind, config, module = entry["class_name"], entry.get("config"), entry.get("module")
    if kind in _CODE:
        name = config.get("name") if isinstance(config, dict) else None
        what = f"the {kind} layer {name!r}" if name else "a Python function"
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
