"""Carries time through a model, given where its inputs have it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import openvino as ov

from ...fusion.raised import RecurrenceNode, ScanNode
from ...graph.bodies import data_sources_of
from ...graph.build import dimension
from ...graph.scan import is_scan
from ...graph.walk import reachable
from ...terms.functions import ELEMENTWISE
from . import arithmetic, frames, layout, recurrent, timeless, windows
from .doubts import Doubts
from .probe import Probe
from .recurrent import Operands
from .site import Site
from .timing import (
    DEPENDS_ON_LENGTH,
    LOST,
    SOLE_FRAME,
    Buffer,
    Frame,
    Lost,
    Obstacle,
    Stream,
    Timeless,
    Timing,
    buffers_of,
)

RULES = arithmetic.RULES | layout.RULES | windows.RULES


@dataclass(frozen=True)
class Clock:
    axes: Mapping[ov.Node, int | None]  # of the inputs that have time; None where a call is one frame, with no axis
    frames: int | None  # of the first of them; None where that is open


@dataclass
class Course:
    """What becomes of time in a model."""

    clock: Clock
    timings: dict[ov.Output, Timing] = field(default_factory=dict)
    recurrences: list[ov.Node] = field(default_factory=list)  # those that run over time
    single_steps: list[ov.Node] = field(default_factory=list)  # those that do not, though they take one step
    buffers: list[Buffer] = field(default_factory=list)
    obstacles: dict[ov.Node, Obstacle] = field(default_factory=dict)
    is_followed: bool = True

    def touches_time(self, node: ov.Node) -> bool:
        """Other than by its last frame."""
        timings = (self.timings.get(source, Timeless.KNOWN) for source in node.input_values())
        return any(timing.age if isinstance(timing, Frame) else not isinstance(timing, Timeless) for timing in timings)


def follow(model: ov.Model, clock: Clock, probes: Sequence[Probe]) -> Course:
    """Where time is open there are two probes, and a rule must give the same timing under both."""
    walk = _Walk(Course(clock), probes)
    needed = reachable(model.get_results(), data_sources_of)
    for node in model.get_ordered_ops():
        if node in needed:
            walk.visit(node)
    return walk.finish()


class _Walk:
    def __init__(self, course: Course, probes: Sequence[Probe]) -> None:
        self._course, self._probes = course, probes
        self._usual_axis = next(iter(course.clock.axes.values()))
        self._buffers: dict[Buffer, bool] = {}  # whether no obstacle has come before their margins were used up
        self._recipes: dict[Hashable, int] = {}  # numbered, as they nest as deep as the graph
        self._doubts = Doubts(self._usual_axis)

    def visit(self, node: ov.Node) -> None:
        course, usual_axis = self._course, 1 if self._usual_axis is None else self._usual_axis
        operands = tuple(course.timings.get(source, LOST) for source in node.input_values())
        if node.get_type_name() == "ConvertLike":
            operands = operands[0], Timeless.KNOWN
        if course.clock.frames == 1 and Operands.of(node) and _is_along_features(operands[0], node.input_value(0)):
            operands = SOLE_FRAME, *operands[1:]  # a sole feature was taken for time
        sites = [Site(node, operands, probe, course.clock.frames, usual_axis) for probe in self._probes]
        try:
            timings = self._timings(sites)
            if operands[:1] == (SOLE_FRAME,) and not any(isinstance(timing, Stream) for timing in timings):
                self._doubts.note(sites[0])
        except Obstacle as obstacle:
            course.obstacles[node], timings = obstacle.with_traceback(None), [obstacle.after] * node.get_output_size()
        if node in course.obstacles or any(isinstance(timing, Lost) for timing in operands):
            self._buffers |= {buffer: False for timing in operands for buffer in buffers_of(timing)}
        course.timings |= {
            output: self._settled(timing) for output, timing in zip(node.outputs(), timings, strict=True)
        }

    def finish(self) -> Course:
        for node in self._doubts.nodes(self._course.timings, self._course.recurrences):
            self._course.obstacles[node] = Obstacle(frames.IN_DOUBT)
        self._course.buffers = [buffer for buffer, pays_off in self._buffers.items() if pays_off]
        return self._course

    def _settled(self, timing: Timing) -> Timing:
        for buffer in buffers_of(timing):
            self._buffers.setdefault(buffer, True)
        if isinstance(timing, Frame) and isinstance(timing.recipe, tuple):
            return replace(timing, recipe=self._recipes.setdefault(timing.recipe, len(self._recipes)))
        return replace(timing, buffers=frozenset()) if isinstance(timing, Stream) and not timing.has_margins else timing

    def _timings(self, sites: list[Site]) -> list[Timing]:
        """Of the node's outputs."""
        node = sites[0].node
        if (operands := Operands.of(node)) is not None:
            found = self._on_recurrence(sites, operands)
        elif is_scan(node) and sites[0].timings[-1] is Timeless.KEPT:
            found = [recurrent.with_own_state(site) for site in sites]
            self._course.recurrences.append(node)
        elif node.get_type_name() in ("Parameter", "ReadValue", "Result", "ShapeOf"):
            found = [self._at_an_end(sites[0])]
        elif sites[0].frames == 1 and frames.is_a_first_step(sites[0]):
            raise Obstacle("it belongs to one step of a cell that was not recognised, which gets no state", SOLE_FRAME)
        elif all(isinstance(timing, Timeless) for timing in sites[0].timings):
            found = [timeless.on_timeless(sites)]
        else:
            found = [_on_time(site) for site in sites]
        first, *others = (one if isinstance(one, list) else [one] * node.get_output_size() for one in found)
        ports = zip(first, node.outputs(), strict=True)
        grows = any(isinstance(one, Frame) and timeless.growing_axes(output, self._probes) for one, output in ports)
        if grows or any(other != first for other in others):
            raise Obstacle(DEPENDS_ON_LENGTH, Stream(first[0].axis) if isinstance(first[0], Stream) else LOST)
        return first

    def _at_an_end(self, site: Site) -> Timing:
        node, axes = site.node, self._course.clock.axes
        match node.get_type_name(), site.timings:
            case "Parameter", _ if node not in axes:
                return Timeless.STEADY
            case "Parameter", _:
                return SOLE_FRAME if (axis := axes[node]) is None else Stream(axis)
            case "ReadValue", _:
                return Timeless.KEPT
            case "ShapeOf", _:
                return timeless.of_a_shape(node.input_value(0), self._probes)
            case _, [Stream(has_margins=True)]:
                raise Obstacle("it has more or fewer frames than its chunk")
            case _, [timing] if timing is Timeless.MEASURED or (isinstance(timing, Frame) and timing.age):
                raise Obstacle(DEPENDS_ON_LENGTH)
        return site.timings[0]

    def _on_recurrence(self, sites: list[Site], operands: Operands) -> list[Timing | list[Timing]]:
        site, course = sites[0], self._course
        node, grows = site.node, 1 in timeless.growing_axes(site.node.input_value(0), self._probes)
        over_time = recurrent.runs_over_time(site, operands, has_growing_steps=grows and not operands.is_one_step)
        if over_time:
            course.recurrences.append(node)
        elif recurrent.takes_one_step(site, operands):
            course.single_steps.append(node)
        recurrent.require_order(site, operands, over_time=over_time)
        if over_time:
            found: list[Timing | list[Timing]] = [recurrent.over_time(site, operands) for site in sites]
            whole = (node.input_value(place) for place in (*operands.starts, *operands.invariants))
            if isinstance(node, ScanNode) and any(timeless.growing_axes(value, self._probes) for value in whole):
                raise Obstacle(DEPENDS_ON_LENGTH)
            return found
        if all(isinstance(timing, Timeless) for timing in site.timings):
            if any(site.timings[place] is Timeless.STEADY for place in operands.sequences) and not operands.is_one_step:
                raise Obstacle(timeless.UNTIMED, Timeless.STEADY)
            return [max(timing for timing in site.timings if isinstance(timing, Timeless))]
        return [_on_time(site, operands) for site in sites]


def _is_along_features(timing: Timing, x: ov.Output) -> bool:
    return isinstance(timing, Stream) and timing.axis == 2 and dimension(x, 2) == 1


def _on_time(site: Site, operands: Operands | None = None) -> Timing | list[Timing]:
    """For a node that has some frame's data, and is no recurrence over time."""
    kind = site.node.get_type_name()
    if lost := [timing for timing in site.timings if isinstance(timing, Lost)]:
        return _behind_an_obstacle(site, max(lost, key=lambda timing: timing.is_reordered))
    if any(isinstance(timing, Frame) for timing in site.timings):
        return frames.on_frames(site, _operation_of(site.node))
    if site.frames == 1:
        site = frames.with_sole_frame_placed(site)
    if not (streams := [timing for timing in site.timings if isinstance(timing, Stream)]):
        return frames.on_sole_frame(site)
    found: Timing | list[Timing]
    if operands:
        found = recurrent.within_frames(site, operands)
    elif kind in RULES:
        found = RULES[kind](site)
    else:
        raise Obstacle(f"it applies {kind} to a sequence, and there is no rule for that operation")
    may_be_cropped = kind == "Transpose" or any(one.node == site.node for one in _buffers_in(found))
    if any(stream.lead < 0 for stream in streams) and not may_be_cropped:
        raise Obstacle("it takes a sequence whose last frames were dropped", Stream(streams[0].axis))
    return found


def _buffers_in(found: Timing | list[Timing]) -> frozenset[Buffer]:
    return frozenset() if isinstance(found, list) else buffers_of(found)


def _behind_an_obstacle(site: Site, lost: Lost) -> Timing:
    """A skip connection shows again where time is."""
    if site.node.get_type_name() in ELEMENTWISE | {"Concat"} and not lost.is_reordered:
        for source, timing in zip(site.node.input_values(), site.timings, strict=True):
            if (
                isinstance(timing, Stream)
                and source.get_partial_shape().rank == site.node.output(0).get_partial_shape().rank
            ):
                return Stream(timing.axis, timing.outer, timing.inner)
    return lost


def _operation_of(node: ov.Node) -> Hashable:
    if isinstance(node, RecurrenceNode):
        cell = node.recurrence.cell
        tensors = (tensor.tobytes() for tensor in cell.tensors().values())
        return cell.kind, cell.activations, str(cell.settings()), node.recurrence.reverse, *tensors
    return node if node.get_type_name() not in RULES else (node.get_type_name(), str(node.get_attributes()))
