"""Chooses where IR is saved, so that it replaces nothing that the user may still want."""

import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path

import openvino as ov

from ..errors import Error
from .ir import read_outline, weights_of
from .ir_outline import ORIGIN, IrOutline
from .keras.hdf5 import SIGNATURE
from .locating import locate
from .onnx.source import external_files
from .saving import unwritable


def destination(output_model: str | os.PathLike[str] | None, model: object) -> Path:
    """The .xml file, by `ovc`'s rules. Checks that it can be written, as converting may take long."""
    given = os.fspath(output_model or ".")
    xml = Path(given).expanduser()
    try:
        if in_folder := xml.is_dir() or given.endswith(os.sep):
            xml /= _given_path(model).stem or "model"
        xml = xml if xml.suffix.lower() == ".xml" else xml.with_name(f"{xml.name}.xml")
        _check_writable(xml)
        if existing := [file for file in (xml, xml.with_suffix(".bin")) if file.exists()]:
            _spare_the_model(xml, existing, model, is_named=not in_folder)
            _spare_others(xml, existing, model, is_named=not in_folder, is_default=not output_model)
    except OSError as error:
        raise unwritable(xml, str(error.strerror)) from None
    return xml


def note_origin(converted: ov.Model, model: object) -> None:
    """So that converting `model` again may replace the IR."""
    converted.set_rt_info(_origin(model), ORIGIN)


def _origin(model: object) -> str:
    return hashlib.sha256(os.fsencode(_given_path(model).name)).hexdigest()[:16]


def _given_path(model: object) -> Path:
    if not isinstance(model, str | os.PathLike):
        return Path("model")
    path = Path(os.path.normpath(Path(model).absolute()))
    return path.parent if path.name.lower() == "saved_model.pb" else path


def _check_writable(xml: Path) -> None:
    folder = next(parent for parent in xml.absolute().parents if os.path.lexists(parent))
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise unwritable(xml, f"{folder}: {error.strerror}") from None
    longest = os.pathconf(folder, "PC_NAME_MAX")
    if any(len(os.fsencode(part)) > longest for part in xml.absolute().relative_to(folder).parts):
        raise unwritable(xml, f"a name in it is too long: the limit is {longest} bytes")
    for file in (xml, xml.with_suffix(".bin")):
        if file.exists() and not file.is_file():
            raise unwritable(xml, f"{file} is not a file")


def _spare_the_model(xml: Path, existing: list[Path], model: object, *, is_named: bool) -> None:
    """Endings say nothing about formats, so a graph may well be called model.bin. IR may be named to replace itself."""
    main, weights = None, list[Path]()
    with suppress(Error, OSError):  # opening the model will tell
        if isinstance(model, str | os.PathLike):
            main = locate(Path(model).expanduser())
            is_ir = read_outline(main).is_ir
            weights = [weights_of(main)] if is_ir else external_files(main)
            if is_named and is_ir and xml.samefile(main):
                return
    for file in existing:
        if main and main.exists() and file.samefile(main):
            raise unwritable(xml, f"{file} is the model itself")
        if any(each.exists() and file.samefile(each) for each in weights):
            raise unwritable(xml, f"{file} may hold the model's own weights")


def _spare_others(xml: Path, existing: list[Path], model: object, *, is_named: bool, is_default: bool) -> None:
    """A named file is replaced; in a named folder, any IR; by default, only that of a model of the same name."""
    outline, weights = _outline(xml), xml.with_suffix(".bin")
    if xml in existing and not is_named and not outline.is_ir:
        raise unwritable(xml, f"{xml} is there already, and is no IR")
    if weights in existing and weights.stat().st_size:
        is_part = outline.is_ir and weights.stat().st_size == outline.weights_size
        if not is_part and (not is_named or xml not in existing or _is_keras_weights(weights)):
            raise unwritable(xml, f"{weights} is there already, and belongs to no IR")
    if xml in existing and is_default and outline.origin != _origin(model):
        raise unwritable(xml, f"{xml} is there already, and is not known to be made from this model")


def _outline(xml: Path) -> IrOutline:
    with suppress(Error):  # missing or empty
        return read_outline(xml)
    return IrOutline()


def _is_keras_weights(file: Path) -> bool:
    """They may have any name beside their JSON."""
    with file.open("rb") as content:
        return content.read(len(SIGNATURE)) == SIGNATURE
