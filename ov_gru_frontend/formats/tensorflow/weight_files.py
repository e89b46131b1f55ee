"""Finds the files that hold the variables of a checkpoint or a SavedModel."""

import re
from pathlib import Path

from ...errors import Error
from ..files import read_head
from .checksums import check_checksums

_LISTED = re.compile(r'^(?:all_)?model_checkpoint_paths?: "(?:.*[/\\])?(.+)"', re.MULTILINE)  # the latest comes first


def checkpoint_prefix(meta: Path) -> Path:
    """The weights of the same name. A .meta file that never had any serves the latest step of its run."""
    own, state = meta.with_suffix(""), meta.with_name("checkpoint")
    if Path(f"{own}.index").exists() or _shards(own) or not state.is_file():
        return own
    listed = _LISTED.findall(state.read_text(errors="replace"))
    if listed and own.name not in listed and re.fullmatch(rf"{re.escape(own.name)}-\d+", listed[0]):
        return own if meta.with_name(f"{listed[0]}.meta").exists() else meta.with_name(listed[0])
    return own


def weight_files(prefix: Path) -> list[Path]:
    index, shards = Path(f"{prefix}.index"), _shards(prefix)
    if not index.exists() or not shards or len(shards) != int(shards[0].name.rpartition("-")[2]):
        raise Error(f"its variables are missing. Put {index} and every {prefix.name}.data-* file in place.")
    for file in (index, *shards):
        if file == index or len(shards) == 1 or file.stat().st_size:  # one shard of several may be empty
            read_head(file, file.name)
    check_checksums(index, shards)
    return [index, *shards]


def _shards(prefix: Path) -> list[Path]:
    siblings = sorted(prefix.parent.iterdir()) if prefix.parent.is_dir() else []
    return [file for file in siblings if re.fullmatch(rf"{re.escape(prefix.name)}\.data-\d+-of-\d+", file.name)]
