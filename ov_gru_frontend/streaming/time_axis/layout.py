"""Rules for operations that move, drop or repeat positions."""

import math
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from ...graph.build import BEYOND_ANY_SIZE
from ...terms import rules as term_rules
from ...terms.lift import type_name
from ...terms.operations import Axes, Pick, Reverse, Slice
from ...terms.pool import constant, variable
from ...terms.term import Term
from .site import Site, TimeRule
from .timing import DEPENDS_ON_LENGTH, OUT_OF_ORDER, REORDERED, SOLE_FRAME, Frame, Obstacle, Stream, Timing

_SKIPS = "it skips frames, and would begin counting anew in each chunk"
_REGROUPS = "it regroups the axis of time, so that frames do not stay apart"


def _view(site: Site) -> list[Timing]:
    """Reads the node as terms, which leaves four kinds of step out of its many spellings."""
    stream, source = site.stream(), site.node.input_value(0)
    start = variable(type_name(source), site.shape())
    settings = [constant(site.value(operand)) for operand in range(1, len(site.timings))]
    terms = term_rules.RULES[site.node.get_type_name()]([start, *settings], site.attributes)
    if terms is None:
        raise Obstacle(_REGROUPS)

    def timing_of(term: Term) -> Timing:
        if term is start:
            return stream
        before = timing_of(term.args[0])
        if isinstance(before, Frame):
            return replace(before, recipe=(before.recipe, term.op))
        return _step(site, before, term, recipe=source) if isinstance(before, Stream) else before

    return [*map(timing_of, [terms] if isinstance(terms, Term) else terms)]


def _step(site: Site, stream: Stream, term: Term, recipe: Hashable) -> Timing:
    size = term.args[0].static_shape[stream.axis] or 0
    match term.op:
        case Axes(layout):
            return stream.along(layout.index(stream.axis)) if stream.axis in layout else SOLE_FRAME
        case Pick(axis, position) if axis == stream.axis:
            return _frame(site, stream, size, (position.static or 0) % size, recipe)
        case Pick(axis):
            return stream.along(stream.axis - (axis < stream.axis))
        case Reverse(axis) if axis == stream.axis:
            raise Obstacle(OUT_OF_ORDER, REORDERED)
        case Slice(axis, start, stop, step) if axis == stream.axis:
            bounds = [None if bound is None else bound.static for bound in (start, stop)]
            if site.frames is None and any(size < abs(bound or 0) < BEYOND_ANY_SIZE for bound in bounds):
                raise Obstacle(DEPENDS_ON_LENGTH, Stream(axis))
            return _part(site, stream, size, range(size)[bounds[0] : bounds[1] : step], recipe)
    return stream


def _part(site: Site, stream: Stream, size: int, kept: range, recipe: Hashable) -> Timing:
    if kept.step != 1:
        raise Obstacle(_SKIPS, Stream(stream.axis)) if kept.step > 0 else Obstacle(OUT_OF_ORDER, REORDERED)
    if len(kept) == size:
        return stream
    if stream.outer > 1:
        raise Obstacle(_REGROUPS)
    tail = max(stream.tail - (size - kept.stop), 0)
    lead = len(kept) - tail - (size - stream.lead - stream.tail)
    if lead >= 0:
        return replace(stream, lead=lead, tail=tail)
    if len(kept) == 1 and site.frames != 1:
        return _frame(site, stream, size, kept.start, (recipe, "with its axis"))
    shape = site.shape()
    only_crops = site.result_shape() == (*shape[: stream.axis], len(kept), *shape[stream.axis + 1 :])
    if kept.start == 0 and only_crops and not stream.has_margins:
        return replace(stream, lead=lead)  # filling in front may make a delay of it
    raise Obstacle("it drops frames from each chunk", Stream(stream.axis))


def _frame(site: Site, stream: Stream, size: int, position: int, recipe: Hashable) -> Timing:
    if stream.outer > 1 or stream.tail:
        raise Obstacle(_REGROUPS)
    if site.frames == 1 and not stream.lead:
        return SOLE_FRAME
    return Frame(size - 1 - position, site.frames and size - stream.lead, recipe, stream.buffers)


def _gather(site: Site) -> Timing:
    (axis,), rows = site.axes(2, site.rank()), site.attributes.get("batch_dims", 0)
    data, looked_up = site.timings[0], site.rank(1) - rows
    if not isinstance(data, Stream) or data.axis != axis:
        own = [*range(axis), None, *range(axis + looked_up, site.rank() - 1 + looked_up)]
        return site.carried(own, [*range(rows), *range(axis, axis + looked_up)])
    size, source = site.shape()[axis], site.node.input_value(0)
    positions = site.value(1) % size
    if positions.ndim == 0:
        return _frame(site, data, size, int(positions), source)
    if positions.ndim > 1 or not positions.size:
        raise Obstacle("it cuts time into windows, which would not reach across chunks")
    if (np.diff(positions) < 0).any():
        raise Obstacle(OUT_OF_ORDER, REORDERED)
    times = len(positions) // size
    if times > 1 and not data.has_margins and np.array_equal(positions, np.arange(size).repeat(times)):
        return replace(data, inner=data.inner * times)
    if (np.diff(positions) != 1).any():
        raise Obstacle(_SKIPS, Stream(axis))
    return _part(site, data, size, range(int(positions[0]), int(positions[-1]) + 1), source)


def _gather_nd(site: Site) -> Timing:
    rows, (*leading, depth) = site.attributes["batch_dims"], site.shape(1)
    own = [*range(rows), *[None] * depth, *range(len(leading), len(site.result_shape()))]
    return site.carried(own, [*range(len(leading)), None], mixing="it looks frames up by their place in the chunk")


def _reshape(site: Site) -> Timing:
    """Elements stay where they are in memory, so time goes to the axis that spans the same strides."""
    stream, old, new = site.stream(), site.shape(), site.result_shape()
    stride = math.prod(old[stream.axis + 1 :])
    frame, span = stream.inner * stride, old[stream.axis] // stream.outer * stride
    if frame == span:
        return with_usual_axis(site) if stream.axis != _same_place(old, new, stream.axis) else stream
    for axis, size in enumerate(new):
        within = math.prod(new[axis + 1 :])
        parts = frame, stream.lead * stride, stream.tail * stride
        if within and not any(part % within for part in parts) and size * within % span == 0:
            inner, lead, tail = (part // within for part in parts)
            return Stream(axis, size * within // span, inner, lead, tail, stream.buffers)
    # Several frames become one, or go into the features.
    for axis in range(len(new) - 1):
        if frame < math.prod(new[axis + 1 :]) < span <= math.prod(new[axis:]):
            raise Obstacle(_REGROUPS, Stream(axis, math.prod(new[axis:]) // span))
    raise Obstacle(_REGROUPS)


def _same_place(old: tuple[int, ...], new: tuple[int, ...], axis: int) -> int | None:
    return axis if old[: axis + 1] == new[: axis + 1] and axis < len(new) - 1 else None


def with_usual_axis(site: Site) -> Timing:
    """Strides do not tell one frame's axis from other unit axes, so it is looked for where the inputs have it."""
    shape = site.result_shape()
    has_it = site.usual_axis < len(shape) - 1 and shape[site.usual_axis] == 1
    return Stream(site.usual_axis, is_guessed=True) if has_it else SOLE_FRAME


def _interpolate(site: Site) -> Timing:
    stream, settings = site.stream(), site.attributes
    times, rest = divmod(site.result_shape()[stream.axis], site.shape()[stream.axis])
    how = settings["mode"], settings.get("coordinate_transformation_mode"), settings.get("nearest_mode")
    repeats = how in [("nearest", mode, "floor") for mode in ("asymmetric", "tf_half_pixel_for_nn")]
    if rest or (times > 1 and not repeats):
        raise Obstacle("it interpolates between frames", Stream(stream.axis))
    return replace(stream, inner=stream.inner * times, lead=stream.lead * times, tail=stream.tail * times)


RULES: dict[str, TimeRule] = {
    **dict.fromkeys(["Reverse", "Slice", "Split", "Squeeze", "StridedSlice", "Transpose", "Unsqueeze"], _view),
    "VariadicSplit": _view,
    "Gather": _gather,
    "GatherND": _gather_nd,
    "Interpolate": _interpolate,
    "Reshape": _reshape,
}
