"""Keeps the meaning that a layer had in the release that wrote it, where tf_keras gives it another."""

from typing import Any

from ...errors import Error
from .walking import Entry, describe, is_masked, layers, parts
from .writer import Writer

EARLIER = "earlier>"  # before the name of a class in earlier_layers.py
_RECURRENT = ("GRU", "LSTM", "SimpleRNN", "RNN")


def keep_meaning(model: Entry, writer: Writer) -> None:
    """Edits `model` in place."""
    has_masks = is_masked(model)
    has_fixed_batch = any(_fixes_the_batch(config) for _, config in layers(model))
    if has_masks and _may_drop_nested_masks(model, writer) and (nested := _nested_before_a_mask_reader(model)):
        raise _lost(nested, writer, "may have dropped the mask behind it, as TensorFlow did up to 1.13")
    for entry, config in list(layers(model)):
        kind = entry["class_name"]
        if kind in ("GRU", "GRUCell"):
            config.setdefault("reset_after", False)  # the only form before Keras 2.1.5
        elif kind == "Embedding" and _has_integer_dtype(config):
            config["dtype"] = "float32"
        elif kind == "Sequential":
            _declare_integer_input(entry)
        if why := _obstacle(entry, config, writer, has_masks):
            raise _lost(entry, writer, why)
        if _has_changed(entry, config, writer, has_fixed_batch):
            entry["class_name"] = EARLIER + kind


def _lost(entry: Entry, writer: Writer, why: str) -> Error:
    return Error(
        f"it holds {describe(entry)}, and Keras {writer.version} {why}. "
        "Build the model in Python, call `load_weights`, check it, and give it to `convert_model`."
    )


def _may_drop_nested_masks(model: Entry, writer: Writer) -> bool:
    """TensorFlow 1.13 to 2.1 write one version. Only an input layer shows those from 1.15 on."""
    is_later = any("ragged" in config for _, config in layers(model))
    return writer.version == "2.1.6-tf" or (writer.version == "2.2.4-tf" and not is_later)


def _nested_before_a_mask_reader(model: Entry) -> Entry | None:
    """A nested model that may hand a mask on to a later layer."""
    for outer, _ in layers(model):
        for place, part in enumerate(inner := parts(outer)):
            flags = [config["return_sequences"] for _, config in layers(part) if "return_sequences" in config]
            gives_steps = part["class_name"] in ("Model", "Sequential") and (not flags or any(flags[-1:]))
            later = (entry["class_name"] for following in inner[place + 1 :] for entry, _ in layers(following))
            if gives_steps and any(kind in (*_RECURRENT, "GlobalAveragePooling1D") for kind in later):
                return part
    return None


def _has_changed(entry: Entry, config: dict[str, Any], writer: Writer, has_fixed_batch: bool) -> bool:
    """Each class in earlier_layers.py says how."""
    match entry["class_name"]:
        case "Bidirectional":  # TensorFlow 1.13, the first "2.2.4-tf", wrote the choice that it forced
            is_written = any(part["config"].get("zero_output_for_mask") for part in parts(entry))
            return is_written if writer.version == "2.2.4-tf" else not _is_from_tensorflow_1_13_on(writer)
        case "TimeDistributed" if has_fixed_batch:
            return not _is_from_tensorflow_1_13_on(writer)
        case "TimeDistributed":
            return writer.release < (2, 2) and writer.version != "2.1.6-tf"
        case "Softmax":
            return writer.release < (2, 4)
        case "ReLU":
            return writer.version in ("2.2.4-tf", "2.3.0-tf", "2.4.0")
        case "MultiHeadAttention":
            return writer.release < (2, 10)
        case "Conv1D":
            return writer.backend == "theano"
        case kind:
            return kind in _RECURRENT and not config.get("unroll") and _gave_state_at_masked_steps(writer)


def _obstacle(entry: Entry, config: dict[str, Any], writer: Writer, has_masks: bool) -> str | None:
    kind = entry["class_name"]
    if writer.backend == "theano":
        if "Conv" in kind and (kind != "Conv1D" or config.get("data_format") == "channels_first"):
            return "flipped its kernel on Theano"
        if "Pooling" in kind and config.get("padding") == "same":
            return "padded it in another way on Theano"
    if any(part["class_name"] == "StackedRNNCells" for part in parts(entry)):
        has_fed_state = any(len(inputs) > 1 for inputs in entry.get("inbound_nodes", ()))
        if writer.release < (2, 2, 3) and (config.get("return_state") or has_fed_state):
            return "listed the states of its cells in another order"
        if has_masks and _gave_state_at_masked_steps(writer):
            return "gave the state of one of its cells at masked steps"
    return None


def _is_from_tensorflow_1_13_on(writer: Writer) -> bool:
    return writer.release >= ((2, 2, 4) if writer.version.endswith("-tf") else (2, 4))


def _gave_state_at_masked_steps(writer: Writer) -> bool:
    return (1, 0, 8) <= writer.release < (2, 2, 5) and writer.version != "2.2.4-tf" and writer.backend != "theano"


def _fixes_the_batch(config: dict[str, Any]) -> bool:
    shape = config.get("batch_input_shape")
    return isinstance(shape, list) and any(shape[:1])


def _has_integer_dtype(config: dict[str, Any]) -> bool:
    """Until Keras 2.0.8 an Embedding's `dtype` was that of its input."""
    return str(config.get("dtype")).startswith(("int", "uint"))


def _declare_integer_input(model: Entry) -> None:
    for first in parts(model)[:1]:
        config = first["config"]
        if first["class_name"] == "Embedding" and _has_integer_dtype(config):
            declared = {key: config.get(key) for key in ("batch_input_shape", "dtype")}
            name = f"{config.get('name')}_input"
            model["config"]["layers"].insert(0, {"class_name": "InputLayer", "config": {"name": name, **declared}})
