"""Packs fixtures, for the scripts that write them. Those run on Python 3.6 and later."""

import io
import lzma
import tarfile
from pathlib import Path


def pack(folder: Path) -> bytes:
    """With no dates or owners, so that equal files give an equal archive."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path in sorted(filter(Path.is_file, folder.rglob("*"))):
            member = tarfile.TarInfo(path.relative_to(folder).as_posix())
            member.size = path.stat().st_size
            archive.addfile(member, io.BytesIO(path.read_bytes()))
    return lzma.compress(packed.getvalue())
