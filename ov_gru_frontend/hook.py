"""Makes `ovc --extension` fuse. The extension library calls `install` when a Python process loads it."""

import sys
import tempfile
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import openvino as ov

from .errors import Error, Refusal
from .formats.frontends import ModelFile, as_path, finish_for_ovc
from .formats.onnx.source import OnnxFile
from .formats.tensorflow.ovc_input import translate_again
from .formats.tflite.source import TfliteFile
from .fusion.faults import FaultLog
from .fusion.pipeline import after_optimising, fuse_with
from .graph.editing import let_shapes_fold
from .openvino_glue import interception
from .openvino_glue.interception import Hook, Note, Prepared
from .streaming.own_variables import keep_state
from .targets.table import find_target
from .targets.target import Target

if TYPE_CHECKING:  # the hook must load, and warn, in an OpenVINO that lacks them
    from openvino.frontend import FrontEnd, InputModel

_FILES: dict[str, Callable[[Path], ModelFile]] = {TfliteFile.frontend: TfliteFile, OnnxFile.frontend: OnnxFile}
_FORMATS = {Note.F16_WEIGHTS: "f16", Note.BF16_WEIGHTS: "bf16", Note.INT8_WEIGHTS: "int8"}
_STATE_WARNING = (
    "the model writes to variables, and this conversion drops every such write. "
    "`ov-gru convert` and `ov_gru_frontend.convert_model` keep them."
)


def install(take_notes_address: int, library_notes: int = 0) -> None:
    hook = Hook(_with_state, _prepare, _fuse_and_tell, _safeguard_and_tell, _warn)
    interception.install(take_notes_address, Note(library_notes), hook)


def _prepare(frontend: "FrontEnd", source: Any) -> Prepared | None:
    if (kind := _FILES.get(frontend.get_name())) is None:
        return None
    with ExitStack() as scratch:
        folder = Path(scratch.enter_context(tempfile.TemporaryDirectory(prefix="ov-gru-")))
        file = kind(as_path(source, folder))
        return Prepared(str(file.prepare(frontend, folder)), partial(finish_for_ovc, file), scratch.pop_all())


def _with_state(frontend: "FrontEnd", source: Any, loaded: "InputModel") -> ov.Model | None:
    try:
        with FaultLog().refusing("the variables"):
            translation = translate_again(frontend, source, loaded, keep_state)
    except Refusal as fault:
        raise Error(str(fault)) from None
    if translation is None:
        return None
    for problem in translation.warnings:
        _warn(problem)
    return translation.model


def _target(notes: Note) -> Target:
    """That of the library which took part."""
    weight_format = next((name for note, name in _FORMATS.items() if note in notes), "f32")
    return find_target("kernel" if Note.KERNEL_TARGET in notes else "standard", weight_format)


def _fuse_and_tell(model: ov.Model, notes: Note) -> None:
    _tell(fuse_with(model, _target(notes)).lines())
    if Note.WRITE_DROPPED in notes:
        _warn(_STATE_WARNING)


def _safeguard_and_tell(model: ov.Model, notes: Note) -> None:
    let_shapes_fold(model)
    after_optimising(model, _target(notes))


def _warn(problem: str) -> None:
    _tell([f"warning: {problem}"])


def _tell(lines: Iterable[str]) -> None:
    for line in lines:
        sys.stderr.write(f"ov-gru: {line}\n")  # in one piece, as threads may convert at once
