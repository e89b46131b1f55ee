"""Gets hold of a model between the steps of `ov.convert_model`, which has no extension point there.

Once `install` has run, `FrontEnd.convert` hands on each model whose conversion has the plugin. `ovc`'s has it if the
library was loaded while that ran; any other, if the library's translators have left notes. The step that follows, the
optimiser, is wrapped too. A conversion that goes round either wrapper, or lacks the name that it would wrap, ends in an
error. `FrontEnd.load` is wrapped to learn what is being converted. Without that, the library tells of the writes that
OpenVINO drops.
"""

import ctypes
import functools
import os
import pkgutil
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from types import FrameType
from typing import Any, NamedTuple

import openvino as ov
from openvino.frontend import FrontEnd, InputModel, Place

from ..errors import Error
from .bypasses import await_step, running_conversion, step_came
from .library import check_release, extension_path
from .ovc_steps import traced_graph


class Notes(NamedTuple):
    """What a library saw during a conversion."""

    library: str  # its target and its weight format, such as "kernel int8"
    drops_writes: bool = False


Follower = Callable[[], None]
Converted = tuple[ov.Model, Follower]  # with what is to be done once OpenVINO has optimised it


class Prepared(NamedTuple):
    source: Any  # for the frontend to load
    finish: Callable[[ov.Model], Any]  # gets what it has translated
    scratch: AbstractContextManager[object]  # holds its files until then


class Loaded(NamedTuple):
    """A model as the frontend has loaded it, before `ovc` sets its ports."""

    frontend: FrontEnd
    source: Any
    model: InputModel  # which `ovc` goes on to change
    shapes: list[tuple[Place, ov.PartialShape]]  # of its inputs
    output_count: int
    library: str
    prepared: Prepared | None

    def declared_shapes(self, converted: ov.Model) -> dict[str, ov.PartialShape]:
        """By name. An input that a signature has renamed may be any that now has its shape, so all of those count."""
        declared: dict[str, ov.PartialShape] = {}
        for port in converted.inputs:
            given, names = port.get_partial_shape(), port.get_names()
            alike = [own for place, own in self.shapes if self.model.get_partial_shape(place) == given]
            owns = [own for place, own in self.shapes if names.intersection(place.get_names())] or alike
            if owns := [own for own in owns if own.rank.is_static and own.rank == given.rank]:
                sizes = [
                    max(others, key=lambda other: (other.is_static, other != size))
                    for size, *others in zip(given, *owns, strict=True)
                ]
                declared |= dict.fromkeys(names, ov.PartialShape(sizes))
        return declared


@dataclass(frozen=True)
class Hook:
    # Gets a frontend and what it is about to load. Gives None unless it is one of the other two that the plugin serves.
    prepare: Callable[[FrontEnd, Any], Prepared | None]
    # For `ovc`. Gets a call that has OpenVINO translate, which may fail.
    convert: Callable[[Loaded, Callable[[], ov.Model]], Converted]
    # For any other translation. Also gets the shapes that the model declared.
    translated: Callable[[ov.Model, Notes, Mapping[str, ov.PartialShape]], Converted]


_LOADED = "ov_gru_loaded"  # on a frontend, from `load` to `convert`

_is_aside: ContextVar[bool] = ContextVar("is_aside", default=False)
_finished: ContextVar[Converted | None] = ContextVar("finished", default=None)  # until the optimiser has run
_loaded: ContextVar[tuple[FrameType | None, str]] = ContextVar("loaded", default=(None, ""))  # until `load`
_TakeNotes = ctypes.CFUNCTYPE(ctypes.c_uint, ctypes.c_bool)
_WRITE_DROPPED = 2  # kWriteDropped of native/conversion_notes.hpp
_note_takers: dict[int, str] = {}  # from their addresses to their libraries: a process may load several
_installing = threading.Lock()


def install(take_notes_address: int, library: str, hook: Hook) -> None:
    """To be called each time that the library is loaded, on the thread that loads it."""
    try:
        check_release()
    except Error:
        if running_conversion():  # a Core needs no hook
            raise
        return
    with _installing:
        _wrap_steps(hook)
        _note_takers[take_notes_address] = library
    if conversion := running_conversion():
        _loaded.set((conversion, library))
    await_step(_bypassed("translating"))


@contextmanager
def hook_aside() -> Iterator[None]:
    """Leaves this thread's freshly translated models as they are, for a caller that will safeguard them.

    Raises Error if the plugin's translators have run, and the block ends well, but no model has passed the hook.
    """
    own = ctypes.CDLL(str(extension_path())).ov_gru_take_notes  # `install` may be what has failed
    _note_takers[ctypes.cast(own, ctypes.c_void_p).value or 0] = "standard f32"
    _take_notes(watching=False)  # drops what Core.read_model left
    token = _is_aside.set(True)
    try:
        yield
    finally:
        _is_aside.reset(token)
    if _take_notes(watching=False):  # which the wrapper would have taken
        raise _bypassed("translating", "Use an OpenVINO release that the plugin has been run with")


def _bypassed(step: str, cure: str = "Convert with `ov-gru convert` or `ov_gru_frontend.convert_model`") -> Error:
    return Error(
        f"OpenVINO {ov.get_version().partition('-')[0]} did not hand the model to the plugin after {step} it, "
        f"so it could be wrong. {cure}, and please report it."
    )


@functools.cache  # once
def _wrap_steps(hook: Hook) -> None:
    _wrap("openvino.frontend:FrontEnd", "load", functools.partial(_remembering, hook=hook))
    _wrap("openvino.frontend:FrontEnd", "convert", functools.partial(_finishing, hook=hook))
    _wrap("openvino._offline_transformations", "apply_moc_transformations", _following)


def _wrap(place: str, name: str, wrapper: Callable[[Any], object]) -> None:
    with suppress(ImportError, AttributeError):  # a conversion will miss the step, and say so
        owner = pkgutil.resolve_name(place)
        setattr(owner, name, wrapper(getattr(owner, name)))


def _take_notes(*, watching: bool) -> Notes | None:
    """Of the library whose translators have run."""
    taken = [(_TakeNotes(address)(watching), library) for address, library in tuple(_note_takers.items())]
    flags, library = max(taken, default=(0, ""))
    return Notes(library, bool(flags & _WRITE_DROPPED)) if flags else None


def _remembering(load: Callable[..., InputModel], hook: Hook) -> Callable[..., InputModel]:
    @functools.wraps(load)
    def load_and_remember(frontend: FrontEnd, *args: Any, **kwargs: Any) -> InputModel:
        conversion, library = _loaded.get()
        _loaded.set((None, ""))
        if not (args and conversion and conversion is running_conversion()):
            return load(frontend, *args, **kwargs)
        prepared = hook.prepare(frontend, args[0])
        model = load(frontend, source := prepared.source if prepared else args[0], *args[1:], **kwargs)
        if prepared or frontend.get_name() == "tf":
            shapes = [(place, model.get_partial_shape(place)) for place in model.get_inputs()]
            count = len(model.get_outputs())
            setattr(frontend, _LOADED, Loaded(frontend, source, model, shapes, count, library, prepared))
        return model

    return load_and_remember


def _finishing(convert: Callable[..., ov.Model], hook: Hook) -> Callable[..., ov.Model]:
    def fuse(frontend: FrontEnd, model: Any) -> tuple[ov.Model, Follower | None]:
        loaded, is_aside = vars(frontend).pop(_LOADED, None), _is_aside.get()
        if loaded and not is_aside and (isinstance(loaded.source, str | os.PathLike) or traced_graph(loaded.source)):
            return hook.convert(loaded, functools.partial(convert, frontend, model))
        converted, notes = convert(frontend, model), _take_notes(watching=True)
        if notes and not is_aside and converted is not None:
            return hook.translated(converted, notes, loaded.declared_shapes(converted) if loaded else {})
        return converted, None

    @functools.wraps(convert)
    def convert_and_finish(frontend: FrontEnd, model: Any) -> ov.Model:
        step_came()
        _take_notes(watching=True)  # drops what Core.read_model left
        try:
            converted, follower = fuse(frontend, model)
            if follower and running_conversion():
                _finished.set((converted, follower))
                await_step(_bypassed("optimising"))
            elif follower:  # no optimiser will come
                follower()
            return converted
        finally:
            _take_notes(watching=False)

    return convert_and_finish


def _following(optimise: Callable[..., None]) -> Callable[..., None]:
    """`ovc` optimises the model after the frontend has returned it. Only one that had the plugin is touched."""

    @functools.wraps(optimise)
    def optimise_and_follow(model: ov.Model, *args: Any, **kwargs: Any) -> None:
        optimise(model, *args, **kwargs)
        if (finished := _finished.get()) and finished[0] is model:
            _finished.set(None)
            step_came()
            finished[1]()

    return optimise_and_follow
