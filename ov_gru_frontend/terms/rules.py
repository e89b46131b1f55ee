"""How each of OpenVINO's operations reads as a term. A rule that returns None leaves the operation as it is."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

from ..graph.build import BEYOND_ANY_SIZE
from ..graph.slice_masks import SliceMasks
from . import views
from .arithmetic import broadcast_shape, convert, count_up, counted_length, dot, elementwise, never_exceeds
from .evaluate import elements, integers, scalar, static_elements, uniform, value
from .functions import Fn
from .pool import constant
from .reversal import Flip, reversal
from .term import FLOAT_TYPES, INDEX_TYPES, ONE, ZERO, Integer, Term

Attributes = Mapping[str, Any]
Rule = Callable[[Sequence[Term], Attributes], Term | list[Term] | None]
Rules = Mapping[str, Rule]
RULES: dict[str, Rule] = {}  # all operands have a known rank


def _rule(*ops: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(ops, rule))
        return rule

    return register


def _axes_of(term: Term, rank: int) -> list[int] | None:
    is_unsigned = term.is_constant and term.dtype == "u64"  # as behind the ArgMax of ONNX
    axes = static_elements(convert(term, "i64") if is_unsigned else term)
    return None if axes is None or (axes and not rank) else [axis % rank for axis in axes]


@_rule("Identity")
def _identity(args: Sequence[Term], attrs: Attributes) -> Term:
    return args[0]


@_rule("Roll")
def _roll(args: Sequence[Term], attrs: Attributes) -> Term | None:
    return args[0] if args[0].shape == (ONE,) else None


@_rule("ConvertLike")
def _convert_like(args: Sequence[Term], attrs: Attributes) -> Term:
    return convert(args[0], args[1].dtype)


@_rule("PRelu")
def _leaky_relu(args: Sequence[Term], attrs: Attributes) -> Term | None:
    x, slope = args[0], uniform(args[1])
    if slope is None:
        return None
    negative = elementwise(Fn.LESS, x, constant(0, x.dtype))
    return elementwise(Fn.SELECT, negative, elementwise(Fn.MULTIPLY, x, constant(slope, x.dtype)), x)


@_rule("ShapeOf")
def _shape_of(args: Sequence[Term], attrs: Attributes) -> Term:
    return integers(args[0].shape, attrs.get("output_type", "i64"))


@_rule("Range")
def _range(args: Sequence[Term], attrs: Attributes) -> Term | None:
    start, stop, step = map(scalar, args)
    dtype = attrs.get("output_type", args[0].dtype)
    counts_up = start == ZERO and step == ONE and dtype in INDEX_TYPES
    return count_up(stop, dtype) if counts_up and stop and stop.factors and never_exceeds(ZERO, stop) else None


@_rule("ReduceProd")
def _size(args: Sequence[Term], attrs: Attributes) -> Term | None:
    factors = elements(args[0]) if args[0].rank == 1 and static_elements(args[1]) in ([0], [-1]) else None
    unknown = [factor for factor in factors or () if factor.factors]
    if factors is None or len(unknown) > 1:
        return None
    product = [*unknown, ONE][0] * math.prod(factor.offset for factor in factors if not factor.factors)
    return integers([product] if attrs["keep_dims"] else product, args[0].dtype)


@_rule("Transpose")
def _transpose(args: Sequence[Term], attrs: Attributes) -> Term | None:
    order = _axes_of(args[1], len(args[0].shape))
    return None if order is None else views.axes(args[0], order or range(len(args[0].shape))[::-1])


@_rule("Squeeze")
def _squeeze(args: Sequence[Term], attrs: Attributes) -> Term | None:
    sizes = args[0].static_shape
    gone = _axes_of(args[1], len(sizes)) if len(args) > 1 else []
    if gone == [] and None not in sizes:
        gone = [axis for axis, size in enumerate(sizes) if size == 1]
    if not gone or attrs.get("allow_axis_skip") or any(sizes[axis] not in (1, None) for axis in gone):
        return None
    return views.axes(args[0], [axis for axis in range(len(sizes)) if axis not in gone])


@_rule("Unsqueeze")
def _unsqueeze(args: Sequence[Term], attrs: Attributes) -> Term | None:
    rank = len(args[0].shape) + len(elements(args[1]) or ())
    new = _axes_of(args[1], rank)
    if not new or len(set(new)) < len(new):
        return None
    old = iter(range(rank))
    return views.axes(args[0], [None if axis in new else next(old) for axis in range(rank)])


@_rule("Reshape")
def _reshape(args: Sequence[Term], attrs: Attributes) -> Term | None:
    return _reshaped(args, attrs, literal=False)


def _reshaped(args: Sequence[Term], attrs: Attributes, *, literal: bool) -> Term | None:
    x, shape = args[0], elements(args[1])
    if shape is None:
        return None
    if attrs["special_zero"]:
        shape = tuple(x.shape[axis] if size == ZERO else size for axis, size in enumerate(shape))
    if not all(size.never_negative or size.constant == -1 or _is_a_product(size) for size in shape):
        return None  # it may be -1 at run time
    return views.reshape(x, [None if size.constant == -1 else size for size in shape], literal=literal)


def literal_reshape(args: Sequence[Term], attrs: Attributes) -> Term | None:
    """For a reader that must see every reshape of data, as `Model.reshape` may bring an idle one to life."""
    return _reshaped(args, attrs, literal=args[0].dtype in FLOAT_TYPES)


def _is_a_product(size: Integer) -> bool:
    """Of dimensions, as where leading axes are flattened."""
    term = size.scalar
    if term is None or term.native not in (Fn.MULTIPLY, "ReduceProd"):
        return False
    factors = term.args if term.fn is Fn.MULTIPLY else term.args[:1]
    return all(item.never_negative for factor in factors for item in elements(factor) or [Integer(-1)])


@_rule("Broadcast")
def _broadcast(args: Sequence[Term], attrs: Attributes) -> Term | None:
    x, shape, mode = args[0], elements(args[1]), attrs["mode"].lower()
    if shape is None or mode not in ("numpy", "bidirectional"):
        return None
    if mode == "bidirectional":
        both = broadcast_shape(x, views.broadcast(integers(ZERO), shape))
        if None in both:
            return None
        shape = tuple(size for size in both if isinstance(size, Integer))
    return views.broadcast(x, shape)


@_rule("Tile")
def _tile(args: Sequence[Term], attrs: Attributes) -> Term | None:
    repeats = elements(args[1])
    if repeats is None or len(repeats) < len(args[0].shape):
        return None
    x = views.with_rank(args[0], len(repeats))
    pairs = list(zip(x.shape, repeats, strict=True))
    if any(times != ONE and size.static != 1 for size, times in pairs):
        return None
    return views.broadcast(x, [size if times == ONE else times for size, times in pairs])


@_rule("Concat")
def _concat(args: Sequence[Term], attrs: Attributes) -> Term:
    return views.concat(args, attrs["axis"] % len(args[0].shape))


@_rule("Split", "VariadicSplit")
def _split(args: Sequence[Term], attrs: Attributes) -> list[Term] | None:
    x, axes = args[0], _axes_of(args[1], len(args[0].shape))
    if not axes:
        return None
    if "num_splits" not in attrs and args[2].static_shape == (1,):
        return [x]
    total = x.shape[axes[0]].static
    if "num_splits" in attrs:
        sizes = None if total is None else [total // attrs["num_splits"]] * attrs["num_splits"]
    else:
        sizes = value(args[2]).tolist() if args[2].is_constant else static_elements(args[2])
    if sizes is None or (total is None and -1 in sizes):
        return None
    sizes = [(total or 0) - sum(sizes) - 1 if size == -1 else size for size in sizes]
    if set(sizes) == {1}:  # unstacking holds the size to today's, whatever `Model.reshape` does
        x = views.window(x, axes[0], ZERO, Integer(len(sizes)))
    bounds = [Integer(bound) for bound in accumulate(sizes, initial=0)]
    return [views.window(x, axes[0], start, stop - start) for start, stop in pairwise(bounds)]


@_rule("Slice")
def _slice(args: Sequence[Term], attrs: Attributes) -> Term | None:
    x, starts, stops, steps = args[0], elements(args[1]), _stops(args[2]), static_elements(args[3])
    axes = _axes_of(args[4], len(x.shape)) if len(args) > 4 else list(range(len(steps or ())))
    if args[2].fn is Fn.SELECT and all((uniform(stop) or 0) >= BEYOND_ANY_SIZE for stop in args[2].args[1:]):
        return x if starts == (ZERO,) and steps == [1] else None
    if starts is None or stops is None or steps is None or axes is None:
        return None
    for axis, start, stop, step in zip(axes, starts, stops, steps, strict=True):
        x = views.sliced(x, axis, start, stop, step)
    return x


def _stops(term: Term) -> Sequence[Integer] | None:
    """Those of `tf.slice` are `where(-1 < sizes, starts + sizes, shape)`, and a size may follow a loop's steps."""
    if term.fn is not Fn.SELECT or term.args[0].fn is not Fn.LESS:
        return elements(term)
    floor, sizes = term.args[0].args
    columns = [elements(column) or () for column in (sizes, *term.args[1:])]
    if uniform(floor) != -1 or len(set(map(len, columns))) > 1:
        return elements(term)
    stops = []
    for size, given, rest in zip(*columns, strict=True):
        if size.constant is None and not size.never_negative and not views.counts_up(size):
            return None
        stops.append(rest if (size.constant or 0) < 0 else given)
    return stops or elements(term)


@_rule("StridedSlice")
def _strided_slice(args: Sequence[Term], attrs: Attributes) -> Term | None:
    x, starts, stops = args[0], elements(args[1]), elements(args[2])
    steps = static_elements(args[3]) if len(args) > 3 else [1] * len(starts or ())
    if starts is None or stops is None or steps is None:
        return None
    masks, axis = SliceMasks.of(attrs), 0
    for index, (start, stop, step) in enumerate(zip(starts, stops, steps, strict=True)):
        if index in masks.ellipsis:
            axis = len(x.shape) - sum(later not in masks.new_axis for later in range(index + 1, len(starts)))
        elif index in masks.new_axis:
            x, axis = views.expand(x, axis), axis + 1
        elif index in masks.shrink_axis:
            if index in masks.begin and start != ZERO:
                return None
            x = views.pick(x, axis, start)
        else:
            bounds = (None if index in masks.begin else start, None if index in masks.end else stop)
            x, axis = views.sliced(x, axis, *bounds, step), axis + 1
    return x


@_rule("Gather")
def _gather(args: Sequence[Term], attrs: Attributes) -> Term | None:
    x, indices, axes = args[0], args[1], _axes_of(args[2], len(args[0].shape))
    if not axes or attrs.get("batch_dims"):
        return None
    axis, positions = axes[0], elements(indices)
    if positions and indices.rank == 0:
        return views.pick(x, axis, positions[0])
    if (
        positions
        and (values := elements(x))
        and all(item.constant in range(-len(values), len(values)) for item in positions)
    ):
        return integers([values[position.offset] for position in positions], x.dtype)
    if (length := counted_length(indices)) and length.equals(x.shape[axis]):
        return views.window(x, axis, ZERO, length)
    return views.expand(views.pick(x, axis, positions[0]), axis) if positions and len(positions) == 1 else None


@_rule("ScatterNDUpdate")
def _scatter_all(args: Sequence[Term], attrs: Attributes) -> Term | None:
    """A TensorArray that is filled whole is what it was filled with."""
    data, indices, updates = args
    if indices.rank != 2 or indices.shape[1] != ONE or attrs.get("reduction", "none") != "none":
        return None
    length = counted_length(views.axes(indices, [0]))
    return updates if length and length.equals(data.shape[0]) else None


@_rule("Reverse")
def _reverse(args: Sequence[Term], attrs: Attributes) -> Term | None:
    axes = _axes_of(args[1], len(args[0].shape))
    return reversal(args[0], Flip(axes[0])) if axes and len(axes) == 1 else None


@_rule("ReverseSequence")
def _reverse_sequence(args: Sequence[Term], attrs: Attributes) -> Term:
    rank = len(args[0].shape)
    return reversal(args[0], Flip.of_rows(args[0], attrs["seq_axis"] % rank, attrs["batch_axis"] % rank, args[1]))


@_rule("MatMul")
def _matmul(args: Sequence[Term], attrs: Attributes) -> Term | None:
    a, b = args
    a_rank, b_rank = len(a.shape), len(b.shape)
    if min(a_rank, b_rank) > 2:
        if b.is_constant and set(b.static_shape[:-2]) == {1} and b_rank <= a_rank:
            b, b_rank = views.axes(b, [b_rank - 2, b_rank - 1]), 2
        else:
            return None
    a_axis = max(a_rank - (2 if attrs["transpose_a"] else 1), 0)
    b_axis = max(b_rank - (1 if attrs["transpose_b"] else 2), 0)
    product = dot(a, b, [a_axis], [b_axis])
    return views.move_axis(product, 0, b_rank - 2) if a_rank == 2 < b_rank else product


@_rule("Einsum")
def _einsum(args: Sequence[Term], attrs: Attributes) -> Term | None:
    operands, arrow, result = attrs["equation"].replace(" ", "").partition("->")
    if len(args) != 2 or not arrow:
        return None
    labels = operands.split(",")
    spare = max(len(arg.shape) - len(own.replace("...", "")) for arg, own in zip(args, labels, strict=True))
    left, right, result = (own.replace("...", "0123456789"[:spare]) for own in (*labels, result))
    summed = [label for label in left if label in right]
    kept = [label for label in left + right if label not in summed]
    distinct = all(len(set(own)) == len(own) == arg.rank for arg, own in zip(args, (left, right), strict=True))
    if not distinct or not summed or sorted(kept) != sorted(result):
        return None
    product = dot(args[0], args[1], [left.index(label) for label in summed], [right.index(label) for label in summed])
    return views.axes(product, [kept.index(label) for label in result])
