"""Rules for operations that compute. Each says where every axis of its operands goes."""

from collections.abc import Iterable

from ...graph.kinds import REDUCTIONS
from ...terms.functions import ELEMENTWISE
from .site import AxisMap, Site, TimeRule
from .timing import OUT_OF_ORDER, REORDERED, Obstacle, Stream, Timing

_OVER_TIME = "it works across time, so each result needs the whole sequence"


def _aligned(site: Site, operand: int) -> AxisMap:
    """As broadcasting aligns it."""
    rank = len(site.result_shape())
    return range(rank - site.rank(operand), rank)


def _elementwise(site: Site) -> Timing:
    return site.carried(*(_aligned(site, operand) for operand in range(len(site.timings))))


def _first_operand(site: Site) -> Timing:
    """The others give a shape or a type."""
    return site.carried(_aligned(site, 0))


def _by_channel(site: Site) -> Timing:
    """A vector among the other operands belongs to the second axis."""
    shape = site.shape()
    others = range(1, len(site.timings))
    return site.carried(range(len(shape)), *([1] if site.shape(n) == shape[1:2] else _aligned(site, n) for n in others))


def _apart_from(site: Site, axes: Iterable[int]) -> AxisMap:
    rank = site.rank()
    mixed = {axis % rank for axis in axes}
    return [None if axis in mixed else axis for axis in range(rank)]


def _across(site: Site, axes: Iterable[int]) -> Timing:
    """For a node that mixes the positions along some axes, and keeps those axes."""
    stream = site.stream()
    after = Stream(stream.axis, stream.outer, stream.inner)
    return site.carried(_apart_from(site, axes), mixing=_OVER_TIME, after=after)


def _across_its_attribute(site: Site) -> Timing:
    return _across(site, [site.attributes["axis"]])


def _across_its_operand(site: Site) -> Timing:
    return _across(site, site.axes(1, site.rank()))


def _roll(site: Site) -> Timing:
    return _across(site, site.axes(2, site.rank()))


def _fourier(site: Site) -> Timing:
    """A complex operand has one more axis, for the two parts."""
    axes = site.axes(1, site.rank() - (site.node.get_type_name() != "RDFT"))
    return site.carried(_apart_from(site, axes), mixing=_OVER_TIME)


def _reduce(site: Site) -> Timing:
    gone = site.axes(1, site.rank())
    kept = [axis for axis in range(site.rank()) if site.attributes["keep_dims"] or axis not in gone]
    places = [None if axis in gone else kept.index(axis) for axis in range(site.rank())]
    return site.carried(places, mixing="it pools over time, so its result needs the whole sequence")


def _reverse_sequence(site: Site) -> Timing:
    places, rows = _apart_from(site, [site.attributes["seq_axis"]]), site.attributes["batch_axis"] % site.rank()
    return site.carried(places, [rows], mixing=OUT_OF_ORDER, after=REORDERED)


def _one_hot(site: Site) -> Timing:
    new = site.attributes["axis"] % (site.rank() + 1)
    return site.carried([axis + (axis >= new) for axis in range(site.rank())])


def _matmul(site: Site) -> Timing:
    rank, (a, b) = len(site.result_shape()), (site.rank(0), site.rank(1))
    rows, columns = rank - 1 - (b > 1), rank - 1
    batch = rank - (a > 1) - (b > 1)

    def places(own: int, matrix: list[int | None], transposed: bool) -> AxisMap:
        return [None] if own == 1 else [*range(batch - own + 2, batch), *(matrix[::-1] if transposed else matrix)]

    left = places(a, [rows, None], site.attributes["transpose_a"])
    return site.carried(left, places(b, [None, columns], site.attributes["transpose_b"]))


def _einsum(site: Site) -> Timing:
    operands, arrow, result = site.attributes["equation"].replace(" ", "").partition("->")
    if not arrow:
        raise Obstacle("its equation does not name the axes of its result")

    def spelled(labels: str, rank: int) -> str:
        return labels.replace("...", "9876543210"[10 - rank + len(labels.replace("...", "")) :])

    result = spelled(result, len(site.result_shape()))
    labels = (spelled(own, site.rank(operand)) for operand, own in enumerate(operands.split(",")))
    return site.carried(*([result.index(label) if label in result else None for label in own] for own in labels))


RULES: dict[str, TimeRule] = {
    **dict.fromkeys([*ELEMENTWISE, "Acos", "Asin", "Atan", "Cosh", "Sinh", "Tan"], _elementwise),
    **dict.fromkeys(["Acosh", "Asinh", "Atanh", "FakeConvert", "FakeQuantize", "Identity"], _elementwise),
    **dict.fromkeys(["BatchNormInference", "PRelu"], _by_channel),
    **dict.fromkeys(["LogSoftmax", "Softmax", "TopK"], _across_its_attribute),
    **dict.fromkeys(["CumSum", "LRN", "MVN", "NormalizeL2"], _across_its_operand),
    **dict.fromkeys(["DFT", "IDFT", "IRDFT", "RDFT"], _fourier),
    **dict.fromkeys(REDUCTIONS, _reduce),
    **dict.fromkeys(["Broadcast", "ConvertLike", "Tile"], _first_operand),
    "Einsum": _einsum,
    "MatMul": _matmul,
    "OneHot": _one_hot,
    "ReverseSequence": _reverse_sequence,
    "Roll": _roll,
}
