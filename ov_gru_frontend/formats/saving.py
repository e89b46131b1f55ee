"""Saves IR so that a failed or interrupted run leaves the destination as it was."""

import os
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
from .ir import is_ir

_INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def destination(output_model: str | os.PathLike[str] | None, model: object) -> Path:
    """The .xml file, by `ovc`'s rules. Checks that it can be written, as converting may take long."""
    given = os.fspath(output_model or ".")
    xml = Path(given).expanduser()
    try:
        if xml.is_dir() or given.endswith(os.sep):
            xml /= _default_name(model)
        xml = xml if xml.suffix.lower() == ".xml" else xml.with_name(f"{xml.name}.xml")
        _check_writable(xml, model)
    except OSError as error:
        raise _unwritable(xml, str(error.strerror)) from None
    return xml


def _check_writable(xml: Path, model: object) -> None:
    folder = next(parent for parent in xml.absolute().parents if os.path.lexists(parent))
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise _unwritable(xml, f"{folder}: {error.strerror}") from None
    longest = os.pathconf(folder, "PC_NAME_MAX")
    if any(len(os.fsencode(part)) > longest for part in xml.absolute().relative_to(folder).parts):
        raise _unwritable(xml, f"a name in it is too long: the limit is {longest} bytes")
    for file in (xml, xml.with_suffix(".bin")):
        if file.exists() and not file.is_file():
            raise _unwritable(xml, f"{file} is not a file")
        if file.exists() and _is_original(file, model):
            raise _unwritable(xml, f"{file} is the model itself")
    if _may_be_its_weights(weights := xml.with_suffix(".bin"), model):
        raise _unwritable(xml, f"{weights} belongs to no IR, and may hold the model's own weights")


def _is_original(file: Path, model: object) -> bool:
    """Endings say nothing about formats, so a graph may well be called model.bin."""
    is_same = isinstance(model, str | os.PathLike) and Path(model).exists() and file.samefile(model)
    return is_same and not is_ir(file)


def _may_be_its_weights(file: Path, model: object) -> bool:
    """Keras's JSON and ONNX keep them in a file of any name beside the model."""
    if not isinstance(model, str | os.PathLike) or not file.exists() or file.with_suffix(".xml").exists():
        return False
    path = Path(model).expanduser()
    return (
        path.exists()
        and not (path.is_file() and is_ir(path))
        and file.parent.samefile(path if path.is_dir() else path.parent)
    )


def _default_name(model: object) -> str:
    if not isinstance(model, str | os.PathLike):
        return "model"
    path = Path(os.path.normpath(Path(model).absolute()))
    return (path.parent if path.name.lower() == "saved_model.pb" else path).stem or "model"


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
        raise _unwritable(xml, str(error.strerror)) from None


def _unwritable(xml: Path, reason: str) -> Error:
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
