"""Checks that a file of any format is there, whole, and not too large."""

from pathlib import Path

from ..errors import Error

GIB = 1 << 30
_HEAD = 4096


def read_head(path: Path, what: str = "the file") -> bytes:
    """The first bytes of a file that must hold something."""
    if not path.exists():
        raise Error(f"{what} does not exist. Check the path.")
    if not path.is_file():
        raise Error(f"{what} is not a regular file. Save the model to a file first.")
    with path.open("rb") as file:
        head = file.read(_HEAD)
    if not head:
        raise Error(f"{what} is empty. Copy or export the model again.")
    if head.startswith(b"version https://git-lfs"):
        raise Error(f"{what} is a Git LFS pointer, not the data. Run `git lfs pull` in its repository.")
    return head


def truncated(what: str = "the file") -> Error:
    return Error(f"{what} is truncated or damaged. Copy or export the model again.")


def check_size(size: int, limit: int, what: str) -> None:
    if size >= limit:
        raise Error(
            f"{what} takes {size / GIB:.1f} GiB, and the limit is {limit // GIB} GiB. "
            "Export the model as a SavedModel, whose variables have no limit."
        )


def untrusted(what: str, danger: str) -> Error:
    return Error(
        f"it holds {what}, {danger}, and which is not known to be harmless. "
        "If you trust the file, pass --allow_code (allow_code=True in Python)."
    )
