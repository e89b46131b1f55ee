"""Restates the layers of Keras 1 in the terms of Keras 2."""

import re
from collections.abc import Mapping
from typing import Any

from ...errors import Error
from .walking import Entry, describe, layers
from .writer import Writer

_DENSE = {"output_dim": "units", "bias": "use_bias"}
_RECURRENT = {"output_dim": "units", "inner_activation": "recurrent_activation"}
_CONVOLUTION = {
    "nb_filter": "filters",
    "filter_length": "kernel_size",
    "subsample_length": "strides",
    "atrous_rate": "dilation_rate",
    "border_mode": "padding",
    "bias": "use_bias",
}
_POOLING = {"pool_length": "pool_size", "stride": "strides", "border_mode": "padding"}
_RENAMED_KEYS: dict[str, Mapping[str, str]] = {  # of each layer that is read
    "Activation": {},
    "ActivityRegularization": {},
    "AtrousConvolution1D": _CONVOLUTION,
    "AveragePooling1D": _POOLING,
    "BatchNormalization": {},
    "Bidirectional": {},
    "Convolution1D": _CONVOLUTION,
    "Cropping1D": {},
    "Dense": _DENSE,
    "Dropout": {"p": "rate"},
    "ELU": {},
    "Embedding": {"input_dtype": "dtype", "input_dim": "input_dim"},
    "Flatten": {},
    "GaussianDropout": {"p": "rate"},
    "GaussianNoise": {"sigma": "stddev"},
    "GlobalAveragePooling1D": {},
    "GlobalMaxPooling1D": {},
    "GRU": _RECURRENT,
    "InputLayer": {"input_dtype": "dtype"},
    "LeakyReLU": {},
    "LSTM": _RECURRENT,
    "Masking": {},
    "MaxPooling1D": _POOLING,
    "Merge": {},
    "Model": {},
    "Permute": {},
    "RepeatVector": {},
    "Reshape": {},
    "Sequential": {},
    "SimpleRNN": _RECURRENT,
    "SpatialDropout1D": {"p": "rate"},
    "ThresholdedReLU": {},
    "TimeDistributed": {},
    "TimeDistributedDense": _DENSE,
    "UpSampling1D": {"length": "size"},
    "ZeroPadding1D": {},
}
_RENAMED_LAYERS = {"AtrousConvolution1D": "Conv1D", "Convolution1D": "Conv1D", "TimeDistributedDense": "Dense"}
_UNUSED_KEY = re.compile(r"(\w+_)?init|dropout(_[WU])?|input_(dim|length|dtype)|consume_less")
_ACTIVATIONS = ("elu", "hard_sigmoid", "linear", "relu", "sigmoid", "softmax", "softplus", "softsign", "tanh")
_MERGES = {"sum": "Add", "mul": "Multiply", "ave": "Average", "max": "Maximum", "concat": "Concatenate"}
_FIRST_TO_STORE_VARIANCE = (1, 0, 8)
_FIRST_TO_STORE_FROZEN_WEIGHTS_LAST = (1, 0, 7)


def restate(model: Entry, writer: Writer) -> None:
    """Edits `model` in place."""
    for entry, config in layers(model):
        kind = entry["class_name"]
        _refuse_unread(entry, config, writer)
        renamed = _RENAMED_KEYS[kind]
        entry["class_name"] = _RENAMED_LAYERS.get(kind, kind)
        entry["config"] = restated = {
            renamed.get(key, key): value
            for key, value in config.items()
            if key in renamed or not _UNUSED_KEY.fullmatch(key)
        }
        if kind in ("GRU", "LSTM"):  # which also tells whether the file holds the gates' weights apart
            restated["implementation"] = 2 if config.get("consume_less") == "gpu" else 1
        elif kind == "BatchNormalization":
            restated.pop("mode", None)
        if writer.release < _FIRST_TO_STORE_FROZEN_WEIGHTS_LAST:
            restated.pop("trainable", None)


def restate_merges(model: Entry) -> None:
    """`Merge` lived on until Keras 2.1."""
    for entry, config in layers(model):
        if entry["class_name"] == "Merge":
            if "layers" in config:
                raise _unread(entry, "which joins whole models")
            if config.get("mode_type", "raw") != "raw":
                raise _unread(entry, "which runs code")
            if (mode := str(config.get("mode"))) not in _MERGES:
                raise _unread(entry, f"whose mode is {mode!r}")
            axis = {"axis": config.get("concat_axis", -1)} if mode == "concat" else {}
            entry.update(class_name=_MERGES[mode], config={"name": config.get("name"), **axis})


def _refuse_unread(entry: Entry, config: dict[str, Any], writer: Writer) -> None:
    kind = entry["class_name"]
    if kind == "Lambda":
        raise _unread(entry, "whose code is for an old Python and never runs, even with --allow_code")
    if kind not in _RENAMED_KEYS:
        raise _unread(entry, "which is not among the common layers that are read")
    for key in ("activation", "inner_activation"):
        if config.get(key, "linear") not in _ACTIVATIONS:  # a later Keras may mean another function by the name
            raise _unread(entry, f"whose activation {config[key]!r} is its author's own")
    if config.get("border_mode") == "full":
        raise _unread(entry, "whose border_mode is 'full'")
    if kind == "BatchNormalization" and (config.get("mode") or writer.release < _FIRST_TO_STORE_VARIANCE):
        raise _unread(entry, "whose formula no later Keras has")


def _unread(entry: Entry, why: str) -> Error:
    return Error(
        f"it holds {describe(entry)} of Keras 1, {why}. "
        "Build the model in Python, call `load_weights`, and give it to `convert_model`."
    )
