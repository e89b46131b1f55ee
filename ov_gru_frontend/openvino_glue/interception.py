"""Gets hold of a model between the steps of `ov.convert_model`, which has no extension point there.

Once `install` has run, `FrontEnd.convert` asks the extension library, after each conversion, whether that conversion
had the plugin, and hands the model on only if so. The step that follows, the optimiser, is wrapped too. A conversion
that goes round either wrapper, or lacks the name that it would wrap, ends in a warning. `FrontEnd.load` is wrapped to
learn what is being converted. Without that, the library tells of the writes that OpenVINO drops.

The frontends for TensorFlow Lite and ONNX run none of the library's translators. Their conversion has the plugin if
the library was loaded while it ran.
"""

import ctypes
import enum
import functools
import os
import pkgutil
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from types import FrameType
from typing import Any, NamedTuple

import openvino as ov
from openvino.frontend import FrontEnd, InputModel

from ..errors import Error
from .bypasses import await_step, running_conversion, step_came
from .library import check_release, extension_path
from .ovc_steps import traced_graph


class Note(enum.IntFlag):
    """What the library saw during a conversion. Mirrors native/conversion_notes.hpp."""

    PLUGIN_LOADED = 1
    WRITE_DROPPED = 2
    KERNEL_TARGET = 4
    F16_WEIGHTS = 8
    BF16_WEIGHTS = 16
    INT8_WEIGHTS = 32


Finisher = Callable[[ov.Model, Note], None]


class Prepared(NamedTuple):
    source: Any  # for the frontend to load
    amend: Callable[[ov.Model], None]  # what it has translated
    scratch: AbstractContextManager[object]  # holds its files until then


@dataclass(frozen=True)
class Hook:
    # Gets a frontend, what it was given and what it loaded. Returns a model to take the place of OpenVINO's, or None.
    translate_again: Callable[[FrontEnd, Any, InputModel], ov.Model | None]
    # Gets a frontend and what it is about to load. Gives None unless it is one of the other two that the plugin serves.
    prepare: Callable[[FrontEnd, Any], Prepared | None]
    translated: Finisher
    optimised: Finisher
    warn: Callable[[str], None]


_NOTHING_DONE = "no fusion and no safeguards"
_CURE = "Convert with `ov-gru convert` or `ov_gru_frontend.convert_model`, and please report it."

_SOURCE = "ov_gru_source"  # on a frontend, from `load` to `convert`
_PREPARED = "ov_gru_prepared"  # likewise

_finisher: ContextVar[Finisher] = ContextVar("finisher")
_finished: ContextVar[tuple[Callable[[], ov.Model | None], Note]] = ContextVar(
    "finished", default=(lambda: None, Note(0))
)
_loaded: ContextVar[tuple[FrameType | None, Note]] = ContextVar("loaded", default=(None, Note(0)))  # until `load`
_note_takers: dict[int, Callable[[bool], int]] = {}  # by address: a process may load several copies of the library
_installing = threading.Lock()


def install(take_notes_address: int, library_notes: Note, hook: Hook) -> None:
    """To be called each time that the library is loaded, on the thread that loads it."""
    try:
        check_release()
    except Error as error:
        if running_conversion():  # a Core needs no hook
            hook.warn(f"{_NOTHING_DONE}: {error}")
        return
    with _installing:
        if not _note_takers:
            _wrap("openvino.frontend:FrontEnd", "load", _remembering, hook)
            _wrap("openvino.frontend:FrontEnd", "convert", _finishing, hook)
            _wrap("openvino._offline_transformations", "apply_moc_transformations", _following, hook)
        _note_takers[take_notes_address] = ctypes.CFUNCTYPE(ctypes.c_uint, ctypes.c_bool)(take_notes_address)
    if conversion := running_conversion():
        _loaded.set((conversion, library_notes))
    await_step(lambda: hook.warn(f"{_NOTHING_DONE}: {_bypassed('translating')}. {_CURE}"))


@contextmanager
def finishing_with(finisher: Finisher) -> Iterator[None]:
    """Hands this thread's freshly translated models to `finisher`, in place of the one that was installed.

    Raises Error if the plugin's translators have run, and the block ends well, but `finisher` has had no model.
    """
    called = False

    def finish(model: ov.Model, notes: Note) -> None:
        nonlocal called
        called = True
        finisher(model, notes)

    _take_own_notes()  # drops what Core.read_model left
    token = _finisher.set(finish)
    try:
        yield
    finally:
        _finisher.reset(token)
    if _take_own_notes() and not called:
        raise Error(
            f"{_bypassed('translating')}, so it could be wrong. "
            "Use an OpenVINO release that the plugin has been run with, and please report it."
        )


def _bypassed(step: str) -> str:
    return f"OpenVINO {ov.get_version().partition('-')[0]} did not hand the model to the plugin after {step} it"


def _wrap(place: str, name: str, wrapper: Callable[[Any, Hook], object], hook: Hook) -> None:
    with suppress(ImportError, AttributeError):  # a conversion will miss the step, and say so
        owner = pkgutil.resolve_name(place)
        setattr(owner, name, wrapper(getattr(owner, name), hook))


def _take_own_notes() -> Note:
    """Needs no `install`, which may be what has failed."""
    return Note(ctypes.CDLL(str(extension_path())).ov_gru_take_notes(ctypes.c_bool(False)))


def _take_notes(*, watching: bool) -> Note:
    notes = 0
    for take in tuple(_note_takers.values()):
        notes |= take(watching)
    return Note(notes)


def _remembering(load: Callable[..., InputModel], hook: Hook) -> Callable[..., InputModel]:
    @functools.wraps(load)
    def load_and_remember(frontend: FrontEnd, *args: Any, **kwargs: Any) -> InputModel:
        if args and (isinstance(args[0], str | os.PathLike) or traced_graph(args[0])):
            setattr(frontend, _SOURCE, args[0])
        conversion, notes = _loaded.get()
        _loaded.set((None, Note(0)))
        if args and conversion and conversion is running_conversion() and (prepared := hook.prepare(frontend, args[0])):
            setattr(frontend, _PREPARED, (prepared, notes))
            return load(frontend, prepared.source, *args[1:], **kwargs)
        return load(frontend, *args, **kwargs)

    return load_and_remember


def _finishing(convert: Callable[..., ov.Model], hook: Hook) -> Callable[..., ov.Model]:
    def missed_optimiser() -> None:
        hook.warn(f"safeguards are missing, so numbers could be wrong: {_bypassed('optimising')}. {_CURE}")

    def translate_again(frontend: FrontEnd, source: Any, loaded: InputModel) -> ov.Model | None:
        try:
            return hook.translate_again(frontend, source, loaded)
        except Error as error:
            hook.warn(f"no variable is kept: {error}")
            return None

    def translate(frontend: FrontEnd, model: Any) -> tuple[ov.Model, Note]:
        """OpenVINO's own attempt comes first, as only that tells whether the conversion has the plugin."""
        source = vars(frontend).pop(_SOURCE, None)
        if _PREPARED in vars(frontend):
            prepared, notes = vars(frontend).pop(_PREPARED)
            with prepared.scratch:
                prepared.amend(converted := convert(frontend, model))
            return converted, notes
        if source is None or _finisher.get(hook.translated) is not hook.translated or not running_conversion():
            return convert(frontend, model), _take_notes(watching=True)
        try:
            converted = convert(frontend, model)
        except Exception:  # OpenVINO fails on some writes
            if (notes := _take_notes(watching=True)) and (again := translate_again(frontend, source, model)):
                return again, notes & ~Note.WRITE_DROPPED
            raise
        if not (notes := _take_notes(watching=True)):
            return converted, notes
        return translate_again(frontend, source, model) or converted, notes & ~Note.WRITE_DROPPED

    @functools.wraps(convert)
    def convert_and_finish(frontend: FrontEnd, model: Any) -> ov.Model:
        step_came()
        _take_notes(watching=True)  # drops what Core.read_model left
        try:
            converted, notes = translate(frontend, model)
            if notes and converted is not None:
                _finisher.get(hook.translated)(converted, notes)
                _finished.set((weakref.ref(converted), notes))
                await_step(missed_optimiser)
            return converted
        finally:
            _take_notes(watching=False)

    return convert_and_finish


def _following(optimise: Callable[..., None], hook: Hook) -> Callable[..., None]:
    """`ovc` optimises the model after the frontend has returned it. Only one that had the plugin is touched."""

    @functools.wraps(optimise)
    def optimise_and_follow(model: ov.Model, *args: Any, **kwargs: Any) -> None:
        optimise(model, *args, **kwargs)
        finished, notes = _finished.get()
        if finished() is model:
            step_came()
            hook.optimised(model, notes)

    return optimise_and_follow
