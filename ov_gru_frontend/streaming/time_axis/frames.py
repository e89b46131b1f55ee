"""Rules for single frames: those of unrolled code, and the one of a graph that is fixed at one frame."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import pairwise

import openvino as ov

from ...graph.kinds import REDUCTIONS, STATE_FACTORS
from ...graph.uses import users_of
from ...terms.evaluate import uniform
from ...terms.functions import Fn
from ...terms.pool import constant
from ...terms.term import Term
from ...terms.views import untransposed
from . import windows
from .layout import with_usual_axis
from .site import Site
from .timing import (
    DEPENDS_ON_LENGTH,
    OUT_OF_ORDER,
    REORDERED,
    SOLE_FRAME,
    Frame,
    Obstacle,
    Stream,
    Timeless,
    Timing,
)

UNROLLED = "it combines single frames, as the unrolled steps of a cell that was not recognised do"
NOT_ONE_SEQUENCE = "its unrolled steps do not form one sequence"
SUMMARIES = REDUCTIONS | {"CumSum", "Softmax"}
IN_DOUBT = (
    "the graph is fixed at one frame, which does not show whether it runs over time or within the frame; "
    "export the model with an open number of frames"
)


def on_frames(site: Site, operation: Hashable) -> Timing | list[Timing]:
    """Anything may be done to one frame. `operation` is equal for nodes that do the same."""
    frames = [timing for timing in site.timings if isinstance(timing, Frame)]
    if streams := [timing for timing in site.timings if isinstance(timing, Stream)]:
        is_alike = site.rank(site.timings.index(streams[0])) == len(site.result_shape())
        reason = "it hands one frame's result, such as the last state, to all frames"
        raise Obstacle(reason, Stream(streams[0].axis)) if is_alike else Obstacle(reason)
    if Timeless.MEASURED in site.timings:
        raise Obstacle(DEPENDS_ON_LENGTH)
    first = replace(frames[0], buffers=frozenset().union(*(frame.buffers for frame in frames)))
    if any(frame.age != first.age for frame in frames):
        return _stacked(site, frames, first)
    operands = tuple(_recipe_of(site, operand) for operand in range(len(site.timings)))
    return [replace(first, recipe=(operation, operands, port)) for port in range(site.node.get_output_size())]


def _recipe_of(site: Site, operand: int) -> Hashable:
    timing, source = site.timings[operand], site.node.input_value(operand)
    if isinstance(timing, Frame):
        return timing.recipe
    term = site.probe.term(source) if timing is Timeless.KNOWN and site.frames else None
    values = site.probe.value(source) if term and not term.native else None
    return (term or source) if values is None else constant(values)


def _stacked(site: Site, frames: list[Frame], first: Frame) -> Stream:
    """The same functions of each frame in turn are a stream again."""
    if site.node.get_type_name() != "Concat" or len(frames) < len(site.timings) or first.frames is None:
        raise Obstacle(UNROLLED)
    if any(later.age > earlier.age for earlier, later in pairwise(frames)):
        raise Obstacle(OUT_OF_ORDER, REORDERED)
    recipes = [frame.recipe for frame in frames if frame.age == first.age]
    count = len(frames) // len(recipes)
    in_turn = [(first.age - place, recipe) for place in range(count) for recipe in recipes]
    if count < first.frames or [(frame.age, frame.recipe) for frame in frames] != in_turn:
        raise Obstacle(UNROLLED)
    axis = site.attributes["axis"] % site.rank()
    inner = site.result_shape()[axis] // count
    return Stream(axis, inner=inner, lead=(count - first.frames) * inner, buffers=first.buffers)


def with_sole_frame_placed(site: Site) -> Site:
    """Nobody pads, convolves or pools along an axis of one position, unless that is time."""
    timed = [(operand, timing) for operand, timing in enumerate(site.timings) if not isinstance(timing, Timeless)]
    if len(timed) != 1:
        return site
    ((operand, timing),) = timed
    if timing != SOLE_FRAME and not (isinstance(timing, Stream) and site.shape(operand)[timing.axis] == 1):
        return site
    axes = _axes_looked_along(site, operand)
    units = [axis for axis in axes if site.shape(operand)[axis] == 1]
    if not units or (isinstance(timing, Stream) and timing.axis in axes):
        return site
    return replace(site, timings=(*site.timings[:operand], Stream(units[0]), *site.timings[operand + 1 :]))


def axes_mixed(site: Site) -> list[int]:
    """Those that it pads in front, joins along, summarises or slides a window over."""
    kind = site.node.get_type_name()
    if kind == "Pad":
        return [axis for axis, front in enumerate(site.value(1)) if front]
    if kind in ("Concat", "Softmax"):
        return [site.attributes["axis"] % site.rank()]
    if kind in SUMMARIES:
        return site.axes(1, site.rank())
    return [axis for axis, span in windows.spans(site).items() if span > 1] if kind in windows.SLIDING else []


def _axes_looked_along(site: Site, operand: int) -> list[int]:
    """Less what is also done to features."""
    kind, axes = site.node.get_type_name(), axes_mixed(site)
    if kind == "Concat":
        return axes if operand and site.rank() - 1 not in axes else []
    if kind in SUMMARIES:
        is_idle = all(site.shape()[axis] == 1 for axis in axes)
        return axes if is_idle and (kind == "Softmax" or site.rank() - 1 not in axes) else []
    return axes


def pads_only_in_front(site: Site) -> bool:
    return any(front and not back for front, back in zip(site.value(1), site.value(2), strict=True))


def on_sole_frame(site: Site) -> Timing:
    kind = site.node.get_type_name()
    if kind == "Pad" and pads_only_in_front(site):
        raise Obstacle(IN_DOUBT, SOLE_FRAME)
    if kind == "Unsqueeze":
        axis = min(site.axes(1, len(site.result_shape())))
        return Stream(axis, is_guessed=True) if axis < min(2, site.rank()) else SOLE_FRAME
    return with_usual_axis(site) if kind == "Reshape" else SOLE_FRAME


def is_a_first_step(site: Site) -> bool:
    """Only a recurrence multiplies zeros by weights or by gates. Other starts show by what is added to the product."""
    kind = site.node.get_type_name()
    for operand in (operand for operand in STATE_FACTORS.get(kind, ()) if site.timings[operand] is Timeless.KNOWN):
        start, factor = (site.probe.term(site.node.input_value(place)) for place in (operand, 1 - operand))
        if start.rank != 2 or start.static_shape[1] == 1:
            continue
        sums = [site.probe.term(node.output(0)) for node in _sums_with(site.node)]
        if kind == "MatMul":  # a simple RNN's h · R
            is_added = bool(sums) and factor.static_shape == (start.static_shape[1],) * 2
        else:  # f * c + i * g, or z * h + (1 - z) * c
            is_added = not factor.is_constant and any(_is_gated(part) for total in sums for part in total.args)
        if is_added or uniform(start) == 0:
            return True
    return False


def _sums_with(addend: ov.Node) -> Iterator[ov.Node]:
    for node in users_of(addend.output(0)):
        if node.get_type_name() == "Transpose":
            yield from _sums_with(node)
        elif node.get_type_name() == "Add":
            yield node


def _is_gated(term: Term) -> bool:
    product = untransposed(term)
    return product.fn is Fn.MULTIPLY and not any(factor.is_constant for factor in product.args)
