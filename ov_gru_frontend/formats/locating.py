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
        found = found or _checkpoints_among(files)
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
            raise Error(
                f"the checkpoint holds weights but no graph. Copy its run's .meta file to {meta.name!r}, "
                "or export a SavedModel."
            )
    return path


def _checkpoints_among(files: list[Path]) -> list[Path]:
    """A run may write its .meta file with the first step only, and those weights are hardly the ones that are meant."""
    metas = [file for file in files if file.suffix.lower() == ".meta"]
    if len(metas) == 1 and metas[0].with_suffix(".index") in files:
        run = re.escape(re.sub(r"-\d+$", "", metas[0].stem))
        steps = [file for file in files if re.fullmatch(rf"{run}(-\d+)?\.index", file.name)]
        return steps if len(steps) > 1 else metas
    return metas


def _keras_model_in(folder: Path) -> Path:
    found = pairing.models_in(folder)
    if len(found) > 1:
        raise Error(f"the folder's model could be {pairing.listed(found)}. Name one.")
    if not found:
        raise Error("the folder holds no saved_model.pb, no .meta file and no Keras model. Name the model's file.")
    return found[0]
