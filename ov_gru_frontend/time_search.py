"""Runs the stages for `stateful=True`: with other numbers of frames, to find where time is, and to try cuts."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import openvino as ov

from .advice.layer_borders import borders_of
from .errors import Error
from .formats.cutting import Misfit
from .formats.selection import GivenInput, PortSelection
from .formats.source import Source
from .graph.names import name_of
from .openvino_glue.origins import translating_for_streaming
from .stages import Stages
from .streaming.hidden import hidden_hindrances
from .streaming.outcome import Hindrance, NoState, NotStreamable
from .streaming.ports import fix_state_shapes
from .streaming.reopening import (
    axes_to_open,
    has_other_size_built_in,
    is_beside_open_time,
    resized_time,
    with_frames,
    with_open_time,
    with_own_time,
)
from .targets.target import Target

_CUTS_TRIED = 2  # on each side of what is in the way
_IDLE_STEP = "it takes one step in each call, and a longer sequence would not run it over time"
_BUILT_IN = "it has the model's own number of frames built in"
_ALONG_OPEN_TIME = " along an axis that the model leaves open"
_KEEP_THE_SIZE = "Leave that size as it is, or build and export the model with it open."
_WINDOWED = "If each call gets all that this layer needs, as with overlapping windows, add --windowed."
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Streamer:
    target: Target
    windowed: bool  # whether hindrances are only warned of

    def __call__(self, source: Source) -> Stages:
        """A refusal ends in a cut that streams, if one was found."""
        try:
            streamed = self._stream(source)
        except NotStreamable as error:
            raise self._refusal(source, [error.hindrance], error.cure) from None
        streaming = streamed.streaming
        if streaming.hindrances and not self.windowed:
            raise self._refusal(source, streaming.hindrances, _WINDOWED)
        fix_state_shapes(streamed.model, streaming.time_axes)
        # Following time is its own proof that the number of frames may change, if nothing was in the way.
        streamed.sizes.check_changes(streamed.model, proven=() if streaming.hindrances else streaming.real_axes.items())
        return streamed

    def _translated(self, source: Source) -> Stages:
        with translating_for_streaming():
            return Stages(source.translate(), self.target, stateful=True)

    def _stream(self, source: Source) -> Stages:
        """A hindrance that the graph does not have at its own number of frames comes from a size that is built in."""
        fixed = self._translated(source)
        resized = resized_time(source, fixed.model)
        try:
            streamed = self._fixed_last(source, fixed, resized)
        except NotStreamable as error:
            if not resized:
                raise
            self._translated(with_own_time(source, fixed.model, resized)).fuse()  # raises unless it is the size
            raise NotStreamable(error.hindrance.layer, _BUILT_IN, _KEEP_THE_SIZE) from None
        hindrances, axes = streamed.streaming.hindrances, streamed.streaming.real_axes
        if not hindrances or not has_other_size_built_in(source, fixed.model, axes):
            return streamed
        own = with_own_time(source, fixed.model, axes)
        if not self._at_given_sizes(own, self._translated(own)).streaming.hindrances:
            raise NotStreamable(hindrances[0].layer, _BUILT_IN, _KEEP_THE_SIZE)
        return streamed

    def _fixed_last(self, source: Source, fixed: Stages, resized: dict[int, int]) -> Stages:
        """A fixed size hides where time is, and what a graph does with it. So it is fixed last, where it can be."""
        given, first_axes, guessed = axes_to_open(source, fixed.model)
        is_stateless = bool(given)
        for axes in (*given, *filter(None, [first_axes])):
            try:
                streamed = self._opened(source, fixed.model, axes, is_certain=axes == resized)
            except NoState:
                if axes == resized:
                    raise
                continue
            if streamed and _has_time_along(streamed, axes):
                return _fixed_like(streamed, fixed.model, axes)
            is_stateless &= bool(streamed and streamed.streaming.is_followed and first_axes)  # which is tried last
        if is_stateless and not self.windowed:
            raise NoState(_ALONG_OPEN_TIME, "If each call is one frame, add --windowed.")
        idle = []
        for axes in guessed:
            with suppress(NoState):
                if (streamed := self._opened(source, fixed.model, axes)) and _has_time_along(streamed, axes):
                    if not streamed.streaming.idle_steps:
                        return _fixed_like(streamed, fixed.model, axes)
                    idle.append(streamed.streaming)
        streamed = self._at_given_sizes(source, fixed)
        if not idle:
            return streamed
        # Where a longer sequence meets hindrances, the model is written for one frame, and its steps are time.
        doubts = [Hindrance(name, _IDLE_STEP) for one in idle if not one.hindrances for name in one.idle_steps]
        streamed.streaming = replace(streamed.streaming, idle_steps=idle[0].idle_steps)
        return _hindered(streamed, doubts)

    def _opened(
        self, source: Source, fixed: ov.Model, axes: dict[int, int], *, is_certain: bool = False
    ) -> Stages | None:
        """None if it does not translate like that, and time may be elsewhere. Raises NoState."""
        try:
            opened, is_open = with_open_time(source, fixed, axes)
            if not (is_open or has_other_size_built_in(source, fixed, axes)):
                return None
            streamed = self._translated(opened).fuse()
        except Error as error:
            may_be_a_batch = not any(axes.values())
            if is_certain or isinstance(error, NoState) or (isinstance(error, NotStreamable) and not may_be_a_batch):
                raise
            return None
        if is_certain and not streamed.streaming.is_followed:
            raise NotStreamable(streamed.streaming.hindrances[0].layer, _BUILT_IN)
        return streamed

    def _at_given_sizes(self, source: Source, stages: Stages) -> Stages:
        unfused, streamed = stages.model.clone(), stages.fuse()
        streaming = streamed.streaming
        if not streamed.model.get_sinks():  # as time could not be followed
            raise NotStreamable(*streaming.hindrances[0])
        if is_beside_open_time(source, unfused, streaming):
            raise NoState(_ALONG_OPEN_TIME)
        if not (streaming.frames and (axes := streaming.real_axes)):
            return streamed
        if has_other_size_built_in(source, unfused, axes):
            raise NotStreamable(name_of(unfused.input(next(iter(axes)))), _BUILT_IN, _KEEP_THE_SIZE)
        if streaming.hindrances:
            return streamed
        longer = None
        with suppress(Error):  # so there is no longer sequence to differ from
            other = with_frames(source, unfused, axes, streaming.frames + 1)
            longer = self._translated(other).model if other else None
        return _hindered(streamed, hidden_hindrances(unfused, streaming.frames, longer))

    def _refusal(self, source: Source, hindrances: Sequence[Hindrance], cure: str) -> NotStreamable:
        _log.info("looking for a part that streams")
        selection = source.selection
        before = (border.entering for border in borders_of(source, hindrances[0].layer) if border.entering)
        behind = (border.leaving for border in borders_of(source, hindrances[-1].layer) if border.leaving)
        named = tuple(item for item in selection.inputs if item.name)
        cuts = [
            *(
                ("in front of it", PortSelection(named, names, selection.freeze))
                for names in islice(before, _CUTS_TRIED)
            ),
            *(
                ("behind it", replace(selection, inputs=tuple(map(GivenInput, names))))
                for names in islice(behind, _CUTS_TRIED)
                if hindrances[0].reason != _BUILT_IN  # such a cut would only give up the size that was asked for
            ),
        ]
        for side, cut in cuts:
            with suppress(Error):
                if not self._stream(source.choosing(cut)).streaming.hindrances:
                    return NotStreamable(*hindrances[0], f"{cure} The part {side} streams, with {cut.as_flags()}")
        return NotStreamable(*hindrances[0], cure)


def _hindered(streamed: Stages, more: Sequence[Hindrance]) -> Stages:
    hindrances = tuple(dict.fromkeys([*streamed.streaming.hindrances, *more]))
    streamed.streaming = replace(streamed.streaming, hindrances=hindrances)
    return streamed


def _has_time_along(streamed: Stages, axes: dict[int, int]) -> bool:
    return streamed.streaming.is_followed and streamed.streaming.time_axes.items() <= axes.items()


def _fixed_like(streamed: Stages, fixed: ov.Model, opened: dict[int, int]) -> Stages:
    try:
        streamed.model.reshape({place: port.get_partial_shape() for place, port in enumerate(fixed.inputs)})
    except RuntimeError as error:
        for hindrance in streamed.streaming.hindrances:
            raise NotStreamable(*hindrance) from None
        raise Misfit(error) from None
    place, axis = next(iter(opened.items()))
    frames = fixed.input(place).get_partial_shape()[axis].get_length()
    streamed.streaming = replace(streamed.streaming, frames=frames)
    return streamed
