"""Has the generation of Keras that wrote a model build it again, from a prepared configuration."""

import json
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from typing import Any

from ...errors import Error
from ..extras import require, summary
from . import hdf5, keras_2, keras_3
from .walking import Entry
from .writer import Writer

_log = logging.getLogger(__name__)


class OtherWeights(Exception):
    """Why weights are not those of an architecture."""


def load_whole(path: Path, config: Entry, writer: Writer, allow_code: bool) -> Any:
    """From a file that holds `config` and the weights."""

    def load(keras: Any, classes: dict[str, type]) -> Any:
        return keras.models.load_model(str(path), classes, compile=False, safe_mode=not allow_code)

    return _build(load, config, writer, allow_code)


def load_pair(config: Entry, weights: Path, writer: Writer, allow_code: bool) -> Any:
    """Raises OtherWeights."""

    def load(keras: Any, classes: dict[str, type]) -> Any:
        if writer.is_keras_3:  # which takes apart the configuration that it is given
            return keras.saving.deserialize_keras_object(deepcopy(config), classes, safe_mode=not allow_code)
        return keras.models.model_from_json(json.dumps(config), classes)

    model = _build(load, config, writer, allow_code)
    if not hasattr(model, "load_weights") or not model.built:
        raise Error(
            "the architecture is no model with declared inputs. "
            "Build the model in Python, call `load_weights`, and give it to `convert_model`."
        )
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that the optimiser's state is left out
            _load_weights(model, config, weights, writer)
    except Exception as error:  # Keras passes on whatever a layer raises
        raise OtherWeights(summary(error).partition(". Example error")[0]) from None
    check_all_taken(model, weights)
    return model


@contextmanager
def blaming(weights: Path) -> Iterator[None]:
    """Names the user's file, of which a copy is loaded."""
    try:
        yield
    except OtherWeights as why:
        raise Error(
            f"the weights in {weights.name!r} do not fit the architecture ({why}). Use those that were saved with it. "
            "If these are, save the whole model: JSON does not keep a layer that nested models share."
        ) from None


def check_all_taken(model: Any, weights: Path) -> None:
    """From a tree, Keras takes the arrays that it looks for and passes over the others. Raises OtherWeights."""
    with hdf5.opened(weights) as file:
        if hdf5.lists_by_layer(file) is None and (count := hdf5.count_arrays(file)) != len(model.weights):
            raise OtherWeights(f"it has {len(model.weights)} arrays, and the file has {count}")


def _load_weights(model: Any, config: Entry, weights: Path, writer: Writer) -> None:
    if writer.is_keras_1:
        from . import keras_1_weights  # it imports tf_keras

        keras_1_weights.load(model, config, weights)
    else:
        model.load_weights(str(weights))


def _build(load: Callable[[Any, dict[str, type]], Any], config: Entry, writer: Writer, allow_code: bool) -> Any:
    require("tensorflow", hdf5.PURPOSE)
    keras = require("keras" if writer.is_keras_3 else "tf_keras", hdf5.PURPOSE)
    from .harmless import check_harmless  # both import TensorFlow
    from .rolled import built_as_loops

    if not allow_code:
        check_harmless(keras, config)
    # The argument `safe_mode` does not reach the loaders of HDF5 and JSON.
    safe_mode = require(f"{keras.__name__}.src.saving.serialization_lib", hdf5.PURPOSE).SafeModeScope(not allow_code)
    _log.info("building the Keras %s model", writer.version)
    classes = keras_3.operations(keras) if writer.is_keras_3 else _earlier_classes()
    try:
        with warnings.catch_warnings(), built_as_loops(keras), safe_mode:
            warnings.simplefilter("ignore")  # advice to the model's author
            model = load(keras, classes)
    except Exception as error:  # Keras passes on whatever a layer raises
        raise Error(
            f"Keras cannot load it ({summary(error).partition('. Please ensure')[0]}). If it has custom layers, "
            "load it in Python with `custom_objects` and give the model to `convert_model`."
        ) from None
    if writer.is_keras_3:
        keras_3.keep_masks(keras, model, config, writer)
    return model


def _earlier_classes() -> dict[str, type]:
    from .earlier_layers import CLASSES  # it imports tf_keras

    return {keras_2.EARLIER + kind.__name__: kind for kind in CLASSES}
