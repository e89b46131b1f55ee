"""Keeps the meaning that a model had in the release of Keras 3 that wrote it."""

from collections.abc import Iterator
from typing import Any

from ...errors import Error
from .walking import Entry, is_masked, layers
from .writer import Writer

_FIRST_TO_DROP_MASKS = (3, 16)


def operations(keras: Any) -> dict[str, type]:
    """Keras 3 writes the operations that compute masks into .h5 files, but does not look for them there."""
    kinds = [keras.Operation]
    for kind in kinds:  # it grows, by each class's children
        kinds += [child for child in kind.__subclasses__() if child is not keras.layers.Layer]
    return {kind.__name__: kind for kind in kinds if not hasattr(keras.layers, kind.__name__)}


def keep_masks(keras: Any, model: Any, config: Entry, writer: Writer) -> None:
    """In Keras 3.16 some layers drop their mask, so the layers after them would read the padding."""
    dropping = keras.layers.RNN | keras.layers.Bidirectional | keras.layers.TimeDistributed
    if writer.version == "3" and any("optional" in settings for _, settings in layers(config)):
        # JSON from a recent release, which it does not name. A functional model spells its masks out.
        if is_masked(config) and any(isinstance(layer, keras.Sequential) for layer in model._flatten_layers()):
            _refuse_a_mask_in_doubt(keras, model, dropping)
    elif writer.release < _FIRST_TO_DROP_MASKS:
        for layer in model._flatten_layers():
            if isinstance(layer, dropping):
                layer.supports_masking = True
    elif Writer(keras.__version__).release < _FIRST_TO_DROP_MASKS and is_masked(config):
        raise Error(
            f"Keras {writer.version} wrote it, and drops masks that Keras {keras.__version__} hands on. "
            "Upgrade: pip install --upgrade keras"
        )


def _refuse_a_mask_in_doubt(keras: Any, model: Any, dropping: Any) -> None:
    reading = keras.layers.RNN | keras.layers.Bidirectional | keras.layers.GlobalAveragePooling1D
    first = None
    for layer in _in_order(keras, model):
        if first and any(isinstance(part, reading) for part in layer._flatten_layers()):
            raise Error(
                f"the mask goes on from {first.name!r} to {layer.name!r} before Keras 3.16, but not in 3.16, and the "
                'JSON does not say which wrote it. Add the release at its top, as in "keras_version": "3.15.0".'
            )
        if isinstance(layer, dropping) and getattr(layer, "return_sequences", True):
            first = layer


def _in_order(keras: Any, model: Any) -> Iterator[Any]:
    for layer in model.layers:
        yield from _in_order(keras, layer) if isinstance(layer, keras.Model) else [layer]
