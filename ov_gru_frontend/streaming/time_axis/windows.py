"""Rules for filling put around a stream, and for the windows that slide over it.

Filling in front makes a lead, which a buffer will fill with the past. A window of k positions uses up k - 1 of it.
So a causal convolution is no pattern, and anything may stand between the padding and the convolution.
"""

from dataclasses import replace

from ...graph.kinds import CONVOLUTIONS
from .site import Site, TimeRule
from .timing import SOLE_FRAME, Buffer, Obstacle, Stream, Timeless, Timing

POOLS = frozenset({"AvgPool", "MaxPool"})
TRANSPOSED = frozenset({"ConvolutionBackpropData", "GroupConvolutionBackpropData"})
SLIDING = CONVOLUTIONS | POOLS | TRANSPOSED
_CURE = 'pad only in front, as padding="causal" does'


def _extended(site: Site, stream: Stream, front: int, back: int, *, operand: int = 0, kept: bool = False) -> Stream:
    """`kept` if the model fills in the past itself."""
    if not (front or back):
        return stream
    if stream.outer > 1 or min(front, back, stream.lead + front) < 0 or (kept and stream.lead < 0):
        raise Obstacle("it drops frames from each chunk", Stream(stream.axis))
    added = [Buffer(site.node, operand, stream.axis, front, stream.lead + stream.tail)] if front and not kept else []
    return replace(stream, lead=stream.lead + front, tail=stream.tail + back, buffers=stream.buffers.union(added))


def _pad(site: Site) -> Timing:
    stream = site.stream()
    front, back = (int(site.value(operand)[stream.axis]) for operand in (1, 2))
    if (front or back) and site.attributes["pad_mode"] != "constant":
        raise Obstacle("it pads time with copies of later frames", Stream(stream.axis))
    return _extended(site, stream, front, back)


def _concat(site: Site) -> Timing:
    axis, timings = site.attributes["axis"] % site.rank(), site.timings
    if not any(isinstance(timing, Stream) and timing.axis == axis for timing in timings):
        return site.carried(*[range(site.rank())] * len(timings))
    timed = [operand for operand, timing in enumerate(timings) if not isinstance(timing, Timeless)]
    if len(timed) > 1:
        if site.frames == 1:
            return SOLE_FRAME  # the unit axis that was taken for time is stacked along, so it was another
        raise Obstacle("it joins sequences end to end", Stream(axis))
    (operand,), sizes = timed, [site.shape(operand)[axis] for operand in range(len(timings))]
    kept = Timeless.KEPT in timings[:operand]
    return _extended(
        site, site.stream(operand), sum(sizes[:operand]), sum(sizes[operand + 1 :]), operand=operand, kept=kept
    )


def spans(site: Site) -> dict[int, int]:
    """How many positions the window covers, by the operand's axis."""
    count = site.rank() - 2
    kernel = site.attributes.get("kernel") or site.shape(1)[-count:]
    dilations = site.attributes.get("dilations") or [1] * count
    return {axis: (size - 1) * gap + 1 for axis, (size, gap) in enumerate(zip(kernel, dilations, strict=True), 2)}


def _beside_the_window(site: Site) -> Timing:
    is_pool, shape = site.node.get_type_name() in POOLS, site.shape()
    if site.frames == 1 and not is_pool and site.stream().axis == shape[1] == 1:  # a sole channel was taken for time
        return Stream(shape.index(1, 2), is_guessed=True) if 1 in shape[2:] else SOLE_FRAME
    return site.carried([0, 1 if is_pool else None], mixing="it takes the frames for its channels")


def _window(site: Site) -> Timing:
    stream, settings = site.stream(), site.attributes
    if stream.axis < 2:
        return _beside_the_window(site)
    span, after, is_pool = spans(site)[stream.axis], Stream(stream.axis), site.node.get_type_name() in POOLS
    stride, front, back = (settings[name][stream.axis - 2] for name in ("strides", "pads_begin", "pads_end"))
    if stride > 1:
        what = "pools over time" if is_pool else f"has a stride of {stride} in time"
        raise Obstacle(f"it {what}, and would begin counting anew in each chunk", after)
    if span > 1 and (settings["auto_pad"].startswith("same") or (is_pool and (front or back))):
        raise Obstacle(f"it pads both ends of each chunk ('same' padding in time); {_CURE}", after)
    stream = _extended(site, stream, front, back)
    if stream.lead < span - 1 or (span > 1 and stream.outer > 1):
        if stream.tail:
            raise Obstacle(f"it reads later frames, which each chunk pads with zeros; {_CURE}", after)
        raise Obstacle(f"its window spans {span} frames, with no padding for them ('valid' in time); {_CURE}", after)
    return replace(stream, lead=stream.lead - span + 1)


def _transposed(site: Site) -> Timing:
    """Each frame adds to the positions from its own on, so with nothing cropped in front it is causal."""
    stream = site.stream()
    if (axis := stream.axis) < 2:
        return _beside_the_window(site)
    stride, cropped = (site.attributes[name][axis - 2] for name in ("strides", "pads_begin"))
    reach, beyond = (spans(site)[axis] - 1) // stride, site.result_shape()[axis] - stride * site.shape()[axis]
    if (stride, reach, beyond) == (1, 0, 0):
        return stream
    if cropped or beyond < 0 or stream.has_margins or stream.outer > 1:
        raise Obstacle(
            "it spreads each frame over earlier ones, which the chunk before has given already", Stream(axis)
        )
    buffers = frozenset([Buffer(site.node, 0, axis, reach)] if reach else [])
    return Stream(axis, inner=stream.inner * stride, tail=beyond, buffers=buffers)


RULES: dict[str, TimeRule] = {
    **dict.fromkeys(CONVOLUTIONS | POOLS, _window),
    **dict.fromkeys(TRANSPOSED, _transposed),
    "Concat": _concat,
    "Pad": _pad,
}
