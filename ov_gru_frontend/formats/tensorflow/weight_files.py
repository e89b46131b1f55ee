"""Finds the files that hold the variables of a checkpoint or a SavedModel."""

import re
from pathlib import Path

from ...errors import Error
from ..files import read_head, truncated

_INDEX_ENDING = (0xDB4775248B80FB57).to_bytes(8, "little")


def checkpoint_prefix(meta: Path) -> Path:
    """The weights of the same name or, as one .meta often serves a whole run, those that `checkpoint` calls latest."""
    own, state = meta.with_suffix(""), meta.with_name("checkpoint")
    if not Path(f"{own}.index").exists() and state.is_file():
        latest = re.search(r'^model_checkpoint_path: "(?:.*[/\\])?(.+)"', state.read_text(errors="replace"), re.M)
        if latest and latest[1].rpartition("-")[0] == re.sub(r"-\d+$", "", own.name):
            return meta.with_name(latest[1])
    return own


def weight_files(prefix: Path) -> list[Path]:
    index = Path(f"{prefix}.index")
    siblings = sorted(prefix.parent.iterdir()) if prefix.parent.is_dir() else []
    shards = [file for file in siblings if re.fullmatch(rf"{re.escape(prefix.name)}\.data-\d+-of-\d+", file.name)]
    if not index.exists() or not shards or len(shards) != int(shards[0].name.rpartition("-")[2]):
        raise Error(f"its variables are missing. Put {index} and every {prefix.name}.data-* file in place.")
    for file in (index, *shards):
        if file == index or len(shards) == 1 or file.stat().st_size:  # one shard of several may be empty
            read_head(file, file.name)
    if not index.read_bytes().endswith(_INDEX_ENDING):
        raise truncated(index.name)
    return [index, *shards]
