"""Saves IR so that a failed or interrupted run leaves the destination as it was."""

import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import openvino as ov

from ..errors import Error
from ..openvino_glue.messages import cause

_INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def write_draft(model: ov.Model, folder: Path, *, compress_to_fp16: bool) -> Path:
    xml = Path(tempfile.mkdtemp(dir=folder), "model.xml")
    try:
        ov.save_model(model, xml, compress_to_fp16)
    except RuntimeError as error:
        raise Error(f"cannot write IR to {folder} ({cause(error)}). Free some space, or set TMPDIR.") from None
    return xml


def publish(draft: Path, xml: Path) -> None:
    """Moves both files of the draft into place, or neither."""
    weights = xml.with_suffix(".bin")
    try:
        xml.parent.mkdir(parents=True, exist_ok=True)
        with _uninterrupted(), tempfile.TemporaryDirectory(prefix=".ov-gru-", dir=xml.parent) as name:
            new_xml, new_weights, old_weights = (Path(name, file) for file in ("xml", "weights", "old"))
            shutil.move(draft, new_xml)
            shutil.move(draft.with_suffix(".bin"), new_weights)
            had_weights = weights.exists()
            if had_weights:
                weights.replace(old_weights)
            try:
                new_weights.replace(weights)
                new_xml.replace(xml)
            except OSError:
                weights.unlink(missing_ok=True)
                if had_weights:
                    old_weights.replace(weights)
                raise
    except OSError as error:
        raise unwritable(xml, str(error.strerror)) from None


def unwritable(xml: Path, reason: str) -> Error:
    return Error(f"cannot write {xml} ({reason}). Choose another place with --output_model.")


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Puts off signals until the block ends."""
    received: list[int] = []
    numbers = _INTERRUPTS if threading.current_thread() is threading.main_thread() else ()
    handlers = {number: signal.signal(number, lambda number, _: received.append(number)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for pending in received[:1]:
            signal.raise_signal(pending)
