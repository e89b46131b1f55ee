"""The rule for a node that has no frame's data. Two probes show what depends on the number of frames."""

import math
from collections.abc import Sequence

import numpy as np
import openvino as ov

from ...graph.kinds import LAYOUT
from ...terms.functions import COMPARISONS, ELEMENTWISE
from . import frames, windows
from .probe import Probe
from .site import Site
from .timing import Obstacle, Stream, Timeless, Timing

UNTIMED = "it runs along an input whose axis of time was not found, and would begin anew in each call"
SHAPE_OPERAND = {"Broadcast": 1, "RandomUniform": 0, "Reshape": 1, "Tile": 1}
_KEEPING_AXES_EVEN = ELEMENTWISE | LAYOUT | {"Broadcast", "ConvertLike", "Einsum", "Gather", "MatMul"}
_LARGEST_EVALUATED = 2**20


def growing_axes(output: ov.Output, probes: Sequence[Probe]) -> list[int]:
    small, large = (probe.shape(output) or () for probe in (probes[0], probes[-1]))
    return [axis for axis, sizes in enumerate(zip(small, large, strict=False)) if sizes[0] != sizes[1]]


def of_a_shape(measured: ov.Output, probes: Sequence[Probe]) -> Timeless:
    shapes = {probe.shape(measured) for probe in probes}
    return Timeless.MEASURED if len(shapes) > 1 or None in shapes else Timeless.KNOWN


def on_timeless(sites: Sequence[Site]) -> Timing:
    """`sites` has the node under each probe."""
    site, probes = sites[-1], [site.probe for site in sites]
    node, timings = site.node, [timing for timing in site.timings if isinstance(timing, Timeless)]
    if mask := _mask_of_lengths(site):
        return mask
    if _may_run_along_time(site):
        raise Obstacle(UNTIMED, Timeless.STEADY)
    sizes = SHAPE_OPERAND.get(node.get_type_name())
    data = [timing for operand, timing in enumerate(timings) if operand != sizes or timing is not Timeless.MEASURED]
    if Timeless.MEASURED not in data and _stays_even(site, probes):
        return max(data, default=Timeless.KNOWN)
    return Timeless.KNOWN if all(_settles(output, probes) for output in node.outputs()) else Timeless.MEASURED


def _may_run_along_time(site: Site) -> bool:
    """Whether the node treats an input that was given no time as if it had some."""
    if Timeless.STEADY not in site.timings or not site.node.get_output_element_type(0).is_real():
        return False
    operand, kind = site.timings.index(Timeless.STEADY), site.node.get_type_name()
    if kind not in windows.RULES.keys() | frames.SUMMARIES or (operand and kind != "Concat"):
        return False
    if kind == "Pad" and frames.pads_only_in_front(site):
        return True
    shape, axes = site.node.get_input_partial_shape(operand), frames.axes_mixed(site)
    is_open = shape.rank.is_static and any(shape[axis].is_dynamic for axis in axes)
    return is_open or (kind in windows.SLIDING and any(site.frames or site.shape()[axis] == 1 for axis in axes))


def _stays_even(site: Site, probes: Sequence[Probe]) -> bool:
    node, kind = site.node, site.node.get_type_name()
    growing = growing_axes(node.output(0), probes)
    if kind == "Tile":
        repeated = (axis - len(site.result_shape()) for axis in growing)
        own = growing_axes(node.input_value(0), probes)
        return all(-axis > site.rank() or site.shape()[axis] == 1 or axis % site.rank() in own for axis in repeated)
    if not any(growing_axes(source, probes) for source in node.input_values()):
        return True
    if kind == "Concat":
        return site.attributes["axis"] % site.rank() not in growing
    return kind in LAYOUT or (kind in _KEEPING_AXES_EVEN and bool(growing))


def _settles(output: ov.Output, probes: Sequence[Probe]) -> bool:
    """Whether the number of frames drops out of its value, as from one dimension of a shape."""
    shapes = [probe.shape(output) for probe in probes]
    if any(shape is None or math.prod(shape) > _LARGEST_EVALUATED for shape in shapes):
        return False
    small, large = (probe.value(output) for probe in (probes[0], probes[-1]))
    if small is None or large is None:
        return False
    first = tuple(slice(1) if axis in growing_axes(output, probes) else slice(None) for axis in range(small.ndim))
    return all(bool((values == small[first]).all()) for values in (small, large))


def _mask_of_lengths(site: Site) -> Stream | None:
    """`range(frames) < lengths` is a stream, as lengths describe the chunk that they come with."""
    if site.node.get_type_name() not in COMPARISONS or site.timings.count(Timeless.STEADY) != 1:
        return None
    positions = site.probe.value(site.node.input_value(1 - site.timings.index(Timeless.STEADY)))
    if positions is None or positions.size < 2 or positions.size not in positions.shape:
        return None
    is_time = positions.size == site.frames or Timeless.MEASURED in site.timings
    if not is_time or not np.array_equal(positions.flat, np.arange(positions.size)):
        return None
    return Stream(positions.shape.index(positions.size) - positions.ndim + len(site.result_shape()))
