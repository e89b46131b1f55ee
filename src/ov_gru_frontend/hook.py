"""Makes `ovc --extension` fuse.

The extension library calls `install` when a Python process loads it. From then on `FrontEnd.convert` asks the
library, after each conversion, whether that conversion had the plugin, and fuses only if so. The step of
`ovc` that follows, its optimiser, is wrapped too: the nodes that it makes need safeguards as well.
"""

import ctypes
import enum
import functools
import sys
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import openvino as ov
import openvino._offline_transformations as passes
from openvino.frontend import FrontEnd

from .faults import FaultLog
from .fusion import TARGETS, after_optimising, fuse_with
from .graph.marks import let_shapes_fold
from .safeguards.loop_starts import restore_starts


class Note(enum.IntFlag):
    """What the library saw during a conversion. Mirrors native/conversion_notes.hpp."""

    PLUGIN_LOADED = 1
    STATE_WRITTEN = 2


Finisher = Callable[[ov.Model, Note], None]
_STATE_WARNING = (
    "the model has a stateful layer, whose state this conversion drops: every call starts afresh. "
    "`ov-gru convert` and `ov_gru_frontend.convert_model` keep it."
)


def _fuse_and_tell(model: ov.Model, notes: Note) -> None:
    _tell(fuse_with(model, TARGETS["standard"]).lines())
    if Note.STATE_WRITTEN in notes:
        _tell([f"warning: {_STATE_WARNING}"])


def _tell(lines: Iterable[str]) -> None:
    for line in lines:
        print(f"ov-gru: {line}", file=sys.stderr)


_finisher: ContextVar[Finisher] = ContextVar("finisher", default=_fuse_and_tell)
_finished: ContextVar[Callable[[], ov.Model | None]] = ContextVar("finished", default=lambda: None)
_note_takers: dict[int, Callable[[bool], int]] = {}  # by address: a process may load several copies of the library
_installing = threading.Lock()


@contextmanager
def finishing_with(finisher: Finisher) -> Iterator[None]:
    """Hands this thread's freshly translated models to `finisher`, in place of the default fusion."""
    token = _finisher.set(finisher)
    try:
        yield
    finally:
        _finisher.reset(token)


def install(take_notes_address: int) -> None:
    with _installing:
        if not _note_takers:
            FrontEnd.convert = _finishing(FrontEnd.convert)
            passes.apply_moc_transformations = _following(passes.apply_moc_transformations)
        _note_takers[take_notes_address] = ctypes.CFUNCTYPE(ctypes.c_uint, ctypes.c_bool)(take_notes_address)


def _take_notes(*, keep_markers: bool) -> Note:
    notes = 0
    for take in tuple(_note_takers.values()):
        notes |= take(keep_markers)
    return Note(notes)


def _finishing(convert: Callable[[FrontEnd, object], ov.Model]) -> Callable[[FrontEnd, object], ov.Model]:
    @functools.wraps(convert)
    def convert_and_finish(self: FrontEnd, model: object) -> ov.Model:
        _take_notes(keep_markers=True)  # drops what Core.read_model left
        try:
            converted = convert(self, model)
            notes = _take_notes(keep_markers=True)
            if notes and converted is not None:
                with FaultLog().undoing(converted, ""):  # fusion tries again, and tells of the fault
                    restore_starts(converted)
                _finisher.get()(converted, notes)
                _finished.set(weakref.ref(converted))
            return converted
        finally:
            _take_notes(keep_markers=False)

    return convert_and_finish


def _following(optimise: Callable[..., None]) -> Callable[..., None]:
    """`ovc` optimises the model after the frontend has returned it. Only one that had the plugin is touched."""

    @functools.wraps(optimise)
    def optimise_and_follow(model: ov.Model, *args: Any, **kwargs: Any) -> None:
        optimise(model, *args, **kwargs)
        if _finished.get()() is model:
            let_shapes_fold(model)
            _tell(f"warning: {fault}" for fault in after_optimising(model))

    return optimise_and_follow
