"""Gets hold of a model between the steps of `ov.convert_model`, which has no extension point there.

Once `install` has run, `FrontEnd.convert` asks the extension library, after each conversion, whether that conversion
had the plugin, and hands the model on only if so. The step that follows, the optimiser, is wrapped too.
"""

import ctypes
import enum
import functools
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import openvino as ov
from openvino.frontend import FrontEnd

from .library import check_release


class Note(enum.IntFlag):
    """What the library saw during a conversion. Mirrors native/conversion_notes.hpp."""

    PLUGIN_LOADED = 1
    STATE_WRITTEN = 2


Finisher = Callable[[ov.Model, Note], None]


_finisher: ContextVar[Finisher] = ContextVar("finisher")


_finished: ContextVar[Callable[[], ov.Model | None]] = ContextVar("finished", default=lambda: None)


_note_takers: dict[int, Callable[[bool], int]] = {}  # by address: a process may load several copies of the library


_installing = threading.Lock()


@contextmanager
def finishing_with(finisher: Finisher) -> Iterator[None]:
    """Hands this thread's freshly translated models to `finisher`, in place of the one that was installed."""
    token = _finisher.set(finisher)
    try:
        yield
    finally:
        _finisher.reset(token)


def install(take_notes_address: int, translated: Finisher, optimised: Callable[[ov.Model], None]) -> None:
    check_release()
    import openvino._offline_transformations as passes

    with _installing:
        if not _note_takers:
            FrontEnd.convert = _finishing(FrontEnd.convert, translated)
            passes.apply_moc_transformations = _following(passes.apply_moc_transformations, optimised)
        _note_takers[take_notes_address] = ctypes.CFUNCTYPE(ctypes.c_uint, ctypes.c_bool)(take_notes_address)


def _take_notes(*, keep_markers: bool) -> Note:
    notes = 0
    for take in tuple(_note_takers.values()):
        notes |= take(keep_markers)
    return Note(notes)


def _finishing(convert: Callable[..., ov.Model], default: Finisher) -> Callable[..., ov.Model]:
    @functools.wraps(convert)
    def convert_and_finish(self: FrontEnd, model: object) -> ov.Model:
        _take_notes(keep_markers=True)  # drops what Core.read_model left
        try:
            converted = convert(self, model)
            notes = _take_notes(keep_markers=True)
            if notes and converted is not None:
                _finisher.get(default)(converted, notes)
                _finished.set(weakref.ref(converted))
            return converted
        finally:
            _take_notes(keep_markers=False)

    return convert_and_finish


def _following(optimise: Callable[..., None], follow: Callable[[ov.Model], None]) -> Callable[..., None]:
    """`ovc` optimises the model after the frontend has returned it. Only one that had the plugin is touched."""

    @functools.wraps(optimise)
    def optimise_and_follow(model: ov.Model, *args: Any, **kwargs: Any) -> None:
        optimise(model, *args, **kwargs)
        if _finished.get()() is model:
            follow(model)

    return optimise_and_follow
