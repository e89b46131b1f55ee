"""Makes `ovc --extension` fuse. The extension library calls `install` when a Python process loads it."""

import sys
from collections.abc import Iterable

import openvino as ov

from .fusion.pipeline import after_optimising, fuse_with
from .graph.editing import let_shapes_fold
from .openvino_glue import interception
from .openvino_glue.interception import Hook, Note
from .targets.table import TARGETS

_STATE_WARNING = (
    "the model has a stateful layer, whose state this conversion drops: every call starts afresh. "
    "`ov-gru convert` and `ov_gru_frontend.convert_model` keep it."
)


def install(take_notes_address: int) -> None:
    interception.install(take_notes_address, Hook(_fuse_and_tell, _safeguard_and_tell, _warn))


def _fuse_and_tell(model: ov.Model, notes: Note) -> None:
    _tell(fuse_with(model, TARGETS["standard"]).lines())
    if Note.STATE_WRITTEN in notes:
        _warn(_STATE_WARNING)


def _safeguard_and_tell(model: ov.Model) -> None:
    let_shapes_fold(model)
    _tell(f"warning: {fault}" for fault in after_optimising(model))


def _warn(problem: str) -> None:
    _tell([f"warning: {problem}"])


def _tell(lines: Iterable[str]) -> None:
    for line in lines:
        sys.stderr.write(f"ov-gru: {line}\n")  # in one piece, as threads may convert at once
