"""Streaming from a source, which may be translated more than once: with time left open, and to try cuts."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import openvino as ov

from ..errors import Error
from ..formats.cutting import Misfit
from ..formats.selection import Input, Selection
from ..formats.source import Source, Translation
from ..openvino_glue.origins import translating_for_streaming
from ..report import Report
from ..targets.target import Target
from .outcome import Hindrance, NoState, NotStreamable, Streaming
from .pipeline import fuse_for_streaming
from .ports import fix_state_shapes
from .reopening import axes_to_open, is_beside_open_time, resized_time, with_open_time, with_own_time

_CUTS_TRIED = 2  # on each side of what is in the way
_IDLE_STEP = (
    "a recurrence takes one step in each call and gets state, though a longer sequence would not run it over time"
)
_BUILT_IN = "it has the model's own number of frames built in"
_KEEP_THE_SIZE = "Leave that size as it is, or build and export the model with it open."
_log = logging.getLogger(__name__)


class Streamed(NamedTuple):
    model: ov.Model
    report: Report
    streaming: Streaming
    warnings: list[str]


@dataclass(frozen=True)
class Streamer:
    translate: Callable[[Source], Translation]
    target: Target
    windowed: bool

    def __call__(self, source: Source) -> Streamed:
        """Each hindrance is among the warnings. Those and a refusal end in a cut that streams, if one was found."""
        try:
            streamed = self._stream(source)
        except NotStreamable as error:
            if cut := self._cut(source, [error.hindrance]):
                raise NotStreamable(*error.hindrance, f"{error.cure} {cut}") from None
            raise
        fix_state_shapes(streamed.model, streamed.streaming.time_axes)
        hindrances = list(streamed.streaming.hindrances)
        warnings = [f"{hindrance}." for hindrance in hindrances]
        if hindrances and (cut := self._cut(source, hindrances)):
            warnings[0] += f" {cut}"
        return streamed._replace(warnings=streamed.warnings + warnings)

    def _translated(self, source: Source) -> Translation:
        with translating_for_streaming():
            return self.translate(source)

    def _fused(self, translation: Translation) -> Streamed:
        _log.info("fusing")
        return Streamed(translation.model, *fuse_for_streaming(translation.model, self.target), translation.warnings)

    def _stream(self, source: Source) -> Streamed:
        fixed = self._translated(source)
        if not (resized := resized_time(source, fixed.model)):
            return self._fixed_last(source, fixed, {})
        try:
            return self._fixed_last(source, fixed, resized)
        except NotStreamable as error:
            self._fused(self._translated(with_own_time(source, fixed.model, resized)))  # raises unless it is the size
            raise NotStreamable(error.hindrance.layer, _BUILT_IN, _KEEP_THE_SIZE) from None

    def _fixed_last(self, source: Source, fixed: Translation, resized: dict[int, int]) -> Streamed:
        """A fixed size hides where time is, and what a graph does with it. So it is fixed last, where it can be."""
        has_idle_steps = False
        for time_axes in axes_to_open(source, fixed.model):
            is_certain = time_axes == resized
            try:
                opened, is_open = with_open_time(source, fixed.model, time_axes)
                if not (is_open or is_certain):
                    continue
                streamed = self._fused(self._translated(opened))
            except Error as error:
                if is_certain or isinstance(error, NotStreamable):
                    raise
                continue
            streaming = streamed.streaming
            if is_certain and not streaming.is_followed:
                raise NotStreamable(streaming.hindrances[0].layer, _BUILT_IN)
            if streaming.is_followed and streaming.time_axes.items() <= time_axes.items():
                if not streaming.has_idle_steps:
                    return _fixed_like(streamed, fixed.model, time_axes)
                has_idle_steps = True
        streamed = self._fused(fixed)
        if not streamed.model.get_sinks():  # as time could not be followed
            raise NotStreamable(*streamed.streaming.hindrances[0])
        if is_beside_open_time(source, fixed.model, streamed.streaming):
            raise NoState(" along an axis that the model leaves open")
        if not has_idle_steps:
            return streamed
        may_be_longer = any(item.shape is not None for item in source.selection.inputs)
        streaming = replace(streamed.streaming, has_idle_steps=True)
        return streamed._replace(streaming=streaming, warnings=streamed.warnings + [_IDLE_STEP] * may_be_longer)

    def _cut(self, source: Source, hindrances: list[Hindrance]) -> str | None:
        _log.info("looking for a part that streams")
        selection = source.selection
        before = (border.entering for border in source.borders_of(hindrances[0].layer) if border.entering)
        behind = (border.leaving for border in source.borders_of(hindrances[-1].layer) if border.leaving)
        named = tuple(item for item in selection.inputs if item.name)
        cuts = [
            *(("in front of it", Selection(named, names, selection.freeze)) for names in islice(before, _CUTS_TRIED)),
            *(
                ("behind it", replace(selection, inputs=tuple(map(Input, names))))
                for names in islice(behind, _CUTS_TRIED)
            ),
        ]
        for side, cut in cuts:
            with suppress(Error):
                if not self._stream(source.choosing(cut)).streaming.hindrances:
                    return f"The part {side} streams, with {cut.as_flags()}"
        return None


def _fixed_like(streamed: Streamed, fixed: ov.Model, opened: dict[int, int]) -> Streamed:
    try:
        streamed.model.reshape({place: port.get_partial_shape() for place, port in enumerate(fixed.inputs)})
    except RuntimeError as error:
        for hindrance in streamed.streaming.hindrances:
            raise NotStreamable(*hindrance) from None
        raise Misfit(error) from None
    place, axis = next(iter(opened.items()))
    frames = fixed.input(place).get_partial_shape()[axis].get_length()
    return streamed._replace(streaming=replace(streamed.streaming, frames=frames))
