"""In a graph that is fixed at one frame, finds the layers that may run over time though it has no axis there."""

from collections.abc import Mapping

import openvino as ov

from ...graph.bodies import sources_of
from ...graph.walk import reachable
from . import frames, windows
from .recurrent import Operands
from .site import Site
from .timing import SOLE_FRAME, Timing

_COPYING = frozenset({"Broadcast", "Concat", "Gather", "Pad", "Tile"})


class Doubts:
    """Several positions of a sole frame may be its bins, or the samples that it was expanded to."""

    def __init__(self, usual_axis: int | None) -> None:
        self._usual_axis = usual_axis
        self._steps: dict[ov.Node, int] = {}  # of the recurrences
        self._steps_taken_backward: set[int] = set()
        self._windows: set[ov.Node] = set()
        self._expanded_outputs: list[ov.Node] = []
        self._collapsing: dict[ov.Node, bool] = {}  # windows that leave one position, and whether they would overlap

    def note(self, site: Site) -> None:
        """For a node whose first operand is a sole frame."""
        node, kind = site.node, site.node.get_type_name()
        if operands := Operands.of(node):
            if not operands.is_one_step:
                self._steps[node] = steps = site.shape()[1]
                self._steps_taken_backward |= {steps} if operands.runs_backward else set()
        elif self._usual_axis is None or (shape := site.probe.shape(node.input_value(0))) is None:
            return
        elif kind == "Result":
            has_the_frame = len(shape) < 3 or 1 in shape[1:-1] or shape[self._usual_axis :][:1] == (1,)
            self._expanded_outputs += [] if has_the_frame else [node]
        elif kind in windows.SLIDING and (axes := frames.axes_mixed(site)):
            self._windows.add(node)
            for axis in axes:
                span, stride = windows.spans(site)[axis], site.attributes["strides"][axis - 2]
                if shape[axis] == span and site.result_shape()[axis] == 1:
                    self._collapsing[node] = 1 < stride < span

    def nodes(self, timings: Mapping[ov.Output, Timing], recurrences: list[ov.Node]) -> list[ov.Node]:
        """`recurrences` are those over time."""

        def within_the_frame(node: ov.Node) -> list[ov.Node]:
            return [source for source in sources_of(node) if timings.get(source.output(0)) == SOLE_FRAME]

        def is_over_copies(node: ov.Node) -> bool:
            return any(source.get_type_name() in _COPYING for source in reachable([node], within_the_frame))

        used = {source for output in timings for source in output.get_node().input_values()}
        # One that hands only its last state to a recurrence over time sums up each frame.
        summing_up = {node for node in reachable(recurrences, sources_of) if node.output(0) not in used}
        backward = self._steps_taken_backward  # time is never run through both ways
        one_way = [node for node, count in self._steps.items() if count not in backward and node not in summing_up]
        collapsing = [node for node, overlaps in self._collapsing.items() if overlaps or is_over_copies(node)]
        expanding = [node for node in reachable(self._expanded_outputs, within_the_frame) if node in self._windows]
        return [*one_way, *collapsing, *expanding]
