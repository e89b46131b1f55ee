"""Finds the main file of a model that consists of several."""

import re
from pathlib import Path

from ..errors import Error
from .keras import pairing


def locate(path: Path) -> Path:
    """The file that describes the model, given that file, its folder, or any name of its checkpoint."""
    if path.is_dir():
        files = sorted(path.iterdir())
        found = [file for file in files if file.name.lower() in ("saved_model.pb", "saved_model.pbtxt")][:1]
        found = found or [file for file in files if file.suffix.lower() == ".meta"]
        if len(found) == 1:
            return found[0]
        if found:
            raise Error(f"the folder holds {len(found)} checkpoints. Name one, such as {found[-1].name}.")
        return _keras_model_in(path)
    if path.name == "checkpoint" and path.is_file():
        return locate(path.parent)
    prefix, is_weights = re.subn(r"\.(index|data-\d+-of-\d+)$", "", path.name)
    if is_weights or not path.exists():
        if (meta := path.parent / f"{prefix}.meta").is_file():
            return meta
        if (path.parent / f"{prefix}.index").is_file():
            raise Error("the checkpoint holds weights but no graph. Give its .meta file, or export a SavedModel.")
    return path


def _keras_model_in(folder: Path) -> Path:
    found = pairing.models_in(folder)
    if len(found) > 1:
        raise Error(f"the folder's model could be {pairing.listed(found)}. Name one.")
    if not found:
        raise Error("the folder holds no saved_model.pb, no .meta file and no Keras model. Name the model's file.")
    return found[0]
