"""Finds the weights that belong to an architecture in JSON, and the architecture that belongs to weights."""

import re
from collections.abc import Sequence
from pathlib import Path

from ...errors import Error
from . import hdf5

SHARD_LIST = ".weights.json"
_ENDINGS = (".h5", ".hdf5", ".keras", SHARD_LIST)
_SHARD = re.compile(r"(.*)_\d{5}\.weights\.h5")
_WORDS_FOR_A_ROLE = {"model", "weights", "weight", "architecture", "arch", "structure", "config"}
_HEAD = 4096
_MOST_NAMED = 5


def is_model_folder(folder: Path) -> bool:
    """As Keras 3 writes it, with what a .keras archive would hold."""
    return all((folder / name).is_file() for name in ("config.json", "metadata.json", hdf5.ARCHIVED_WEIGHTS))


def models_in(folder: Path) -> list[Path]:
    """One file for each Keras model that the folder may hold."""
    if is_model_folder(folder):
        return [folder / "config.json"]
    architectures, stores = _architectures(folder), _stores(folder)
    return architectures + (stores if len(stores) > len(architectures) else [])


def weights_for(architecture: Path) -> Path:
    architectures = list(dict.fromkeys([architecture, *_architectures(architecture.parent)]))
    found = [store for store in _stores(architecture.parent) if architecture in _owners(store, architectures)]
    if len(found) > 1:
        found = [store for store in found if not _is_another_model(store, architecture)] or found
    if len(found) > 1:
        raise Error(f"its weights could be in {listed(found)}. Give the right one of these files in place of the JSON.")
    if not found:
        raise Error(
            "the file is a Keras architecture, which holds no weights, and none of its own lie beside it. "
            f"Put the HDF5 file from `save_weights` there, as {architecture.stem + '.h5'!r}."
        )
    if len(owners := _owners(found[0], architectures)) > 1 and found[0].stem != architecture.stem:
        raise Error(f"the weights in {found[0].name!r} could be those of {listed(owners)}. Name them after the JSON.")
    if not is_named_after(found[0], architecture):
        for index in _files(architecture.parent):
            if index.suffix == ".index" and is_named_after(index, architecture):
                raise Error(
                    f"its weights could be in {listed([found[0], index])}. Give the former in place of the JSON. "
                    "A TensorFlow checkpoint is not read: load it in Python, and give the model to `convert_model`."
                )
    return found[0]


def is_named_after(file: Path, architecture: Path) -> bool:
    return _words(architecture) <= _words(file)


def architecture_for(weights: Path) -> Path:
    found = _owners(weights, _architectures(weights.parent))
    if len(found) > 1:
        raise Error(
            f"the file holds weights, whose architecture could be {listed(found)}. "
            "Name the weights after the right one, or move the others away."
        )
    if not found:
        raise Error(
            "the file holds weights but no model. Put the file from `model.to_json` beside it. Or build the model "
            "in Python, call `load_weights`, and give it to `convert_model`."
        )
    return found[0]


def listed(files: Sequence[Path]) -> str:
    names = [repr(file.name) for file in files[:_MOST_NAMED]]
    if len(files) > _MOST_NAMED:
        names.append(f"{len(files) - _MOST_NAMED} more")
    return f"{', '.join(names[:-1])} or {names[-1]}"


def _owners(weights: Path, architectures: list[Path]) -> list[Path]:
    """Those after which the weights are named most fully, or all if they are named after none."""
    words = _words(weights) - _WORDS_FOR_A_ROLE
    matches = {
        file: (len(own), file.stem == weights.stem)
        for file in architectures
        if (own := _words(file) - _WORDS_FOR_A_ROLE) <= words and (own or not words)
    }
    best = max(matches.values(), default=None)
    return [file for file, match in matches.items() if match == best] or architectures


def _is_another_model(store: Path, architecture: Path) -> bool:
    """A whole model, which is not named after the architecture."""
    if is_named_after(store, architecture):
        return False
    if not _head(store).startswith(hdf5.SIGNATURE):
        return _head(store).startswith(b"PK")
    with hdf5.opened(store, repr(store.name)) as file:
        return "model_config" in file.attrs


def _words(file: Path) -> set[str]:
    return set(re.findall(r"[^\W\d_]+|\d+", file.stem.lower()))


def _architectures(folder: Path) -> list[Path]:
    heads = {file: _head(file) for file in _files(folder) if file.suffix.lower() == ".json"}
    is_keras = re.compile(rb'(?!.*"modelTopology").*"class_name\\?"\s*:', re.DOTALL)
    return [file for file, head in heads.items() if is_keras.match(head.replace(b"\0", b""))]


def _stores(folder: Path) -> list[Path]:
    """The files that may hold weights."""
    return [file for file in _files(folder) if not _is_shard(file) and _may_hold_weights(file)]


def _is_shard(file: Path) -> bool:
    match = _SHARD.fullmatch(file.name)
    return match is not None and file.with_name(match[1] + SHARD_LIST).is_file()


def _may_hold_weights(file: Path) -> bool:
    """A damaged file may, lest another be taken in its place."""
    if not _head(file).startswith(hdf5.SIGNATURE):
        return file.name.lower().endswith(_ENDINGS)
    try:
        with hdf5.opened(file) as content:
            return hdf5.holds_weights(content)
    except Error:
        return True


def _files(folder: Path) -> list[Path]:
    """Less hidden ones, such as the "._" twins that macOS leaves."""
    return sorted(file for file in folder.iterdir() if not file.name.startswith(".") and file.is_file())


def _head(file: Path) -> bytes:
    try:
        with file.open("rb") as content:
            return content.read(_HEAD)
    except PermissionError:  # it is reported only if it turns out to be needed
        return b""
