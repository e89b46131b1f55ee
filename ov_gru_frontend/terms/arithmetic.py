"""Terms that compute, built in normal form.

Integer comparisons all become `Less` or its negation, with a scalar on the left; between scalars, `0 < margin`.
Dropout that keeps everything vanishes.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from .evaluate import elements, integers, scalar, uniform, value
from .functions import COMPARISONS, Fn
from .operations import Axes, Broadcast, Choose, Concat, Dot, Elementwise, Native, Opaque, Range, Slice
from .pool import constant, make
from .term import INDEX_TYPES, ONE, ZERO, Dimensions, Integer, Term
from .views import axes, broadcast, shared_permutation, with_rank, without_integer_casts

_PREDICATES = COMPARISONS | {Fn.IS_FINITE, Fn.IS_INF, Fn.IS_NAN}


def elementwise(function: Fn | Elementwise, *args: Term) -> Term:
    op = function if isinstance(function, Elementwise) else Elementwise(function)
    fn = op.fn
    dtype = "boolean" if fn in _PREDICATES else op.attribute("destination_type") or args[-1].dtype
    if not all(arg.ranked for arg in args):
        return make(op, args, dtype, None)
    if fn is Fn.SELECT and (opposite := _without_negation(args[0])):
        return elementwise(op, opposite, args[2], args[1])
    shape = broadcast_shape(*args)
    simpler = _on_integers(fn, args, dtype) or _logic(fn, args) or _keeping_all(fn, args) or _neutral(fn, args, dtype)
    if simpler:
        if simpler.shape == tuple(shape) or _covers(simpler, shape):
            return simpler
        if all(isinstance(size, Integer) for size in shape):
            return broadcast(simpler, [size for size in shape if isinstance(size, Integer)])
    tensors = [arg for arg in args if any(size != ONE for size in arg.shape)]
    if tensors and (layout := shared_permutation(tensors)) and len(layout) == len(shape):
        return axes(elementwise(op, *(arg.args[0] if arg in tensors else arg for arg in args)), layout)
    return make(op, args, dtype, shape)


def opened(term: Term) -> Term:
    """With its transpose moved to its operands, out of the normal form: OpenVINO leaves one anywhere in a step."""
    layout = shared_permutation([term])
    inner = term.args[0] if layout else term
    if not layout or not isinstance(inner.op, Elementwise | Concat | Slice):
        return term
    args = [axes(with_rank(arg, len(layout)), layout) if arg.shape else arg for arg in inner.args]
    op = inner.op if isinstance(inner.op, Elementwise) else replace(inner.op, axis=layout.index(inner.op.axis))
    return make(op, args, term.dtype, term.shape)


def broadcast_shape(*args: Term) -> Dimensions:
    rank = max(len(arg.shape) for arg in args)
    return [_broadcast_size({arg.shape[axis] for arg in args if len(arg.shape) >= -axis}) for axis in range(-rank, 0)]


def _broadcast_size(sizes: set[Integer]) -> Integer | None:
    wide = {size for size in sizes if size.static != 1} or sizes
    static = [size for size in wide if size.static is not None]
    if static:
        return min(static, key=lambda size: [symbol.term.serial for symbol, _ in size.summands] or [float("inf")])
    return wide.pop() if len(wide) == 1 else None  # of two unknown sizes, either may be 1


def common_size(sizes: Sequence[Integer]) -> Integer:
    """What they broadcast to, though any of them may turn out to be 1."""

    def of_two(a: Integer, b: Integer) -> Integer:
        operands = broadcast(constant(False), [a]), integers([b])
        return make(Native.of("Broadcast", "opset3", mode="bidirectional"), operands, "boolean", [None]).shape[0]

    wide = [size for size in sizes if size.static != 1] or sorted(sizes, key=lambda size: size == ONE)
    return next((size for size in wide if size.static is not None), None) or reduce(of_two, dict.fromkeys(wide))


def _covers(term: Term, shape: Dimensions) -> bool:
    pairs = zip(term.shape, shape, strict=False)
    return term.rank == len(shape) and all(isinstance(size, Integer) and size.equals(own) for own, size in pairs)


def _on_integers(fn: Fn, args: Sequence[Term], dtype: str) -> Term | None:
    """Shape and counter arithmetic."""
    choice = fn is Fn.SELECT and args[0].is_constant and dtype in INDEX_TYPES and args[0].rank in (0, 1)
    columns = [elements(arg) for arg in args[choice:]]
    if dtype not in INDEX_TYPES or not all(columns) or all(arg.is_constant for arg in args):
        return None
    if choice:
        columns.insert(0, tuple(Integer(int(flag)) for flag in value(args[0]).flat))
    results = []
    for index in range(max(len(column or ()) for column in columns)):
        result = _integer_operation(fn, [column[index % len(column)] for column in columns if column])
        if result is None:
            return None
        results.append(result)
    return integers(results if any(arg.shape for arg in args) else results[0], dtype)


def _integer_operation(fn: Fn, operands: Sequence[Integer]) -> Integer | None:
    match fn, operands:
        case Fn.CONVERT, [a]:
            return a
        case Fn.NEGATIVE, [a]:
            return -a
        case Fn.ADD, [a, b]:
            return a + b
        case Fn.SUBTRACT, [a, b]:
            return a - b
        case Fn.MULTIPLY, [a, b] if not (a.factors and b.factors):
            return a * b.offset if a.factors else b * a.offset
        case Fn.MINIMUM | Fn.MAXIMUM, [a, b]:
            return extreme(fn, a, b)
        case Fn.SELECT, [flag, a, b]:
            return a if flag.offset else b
    return None


def extreme(fn: Fn, *candidates: Integer) -> Integer:
    """Their minimum or their maximum."""

    def of_two(a: Integer, b: Integer) -> Integer:
        for low, high in ((a, b), (b, a)):
            if never_exceeds(low, high):
                return low if fn is Fn.MINIMUM else high
        args = sorted(map(integers, (a, b)), key=lambda term: term.serial)
        return scalar(make(Elementwise(fn), args, "i64", ())) or ZERO

    return reduce(of_two, candidates)


def never_exceeds(low: Integer, high: Integer) -> bool:
    greatest = high.scalar
    floors = map(scalar, greatest.args) if greatest and greatest.fn is Fn.MAXIMUM else ()
    return (high - low).never_negative or any(floor and never_exceeds(low, floor) for floor in floors)


def positive(margin: Integer) -> Term:
    if (margin - 1).never_negative or (-margin).never_negative:
        return constant((margin - 1).never_negative)
    return make(Elementwise(Fn.LESS), [integers(ZERO), integers(margin)], "boolean", ())


def margin_of(condition: Term) -> Integer | None:
    """The inverse of `positive`."""
    is_margin = condition.fn is Fn.LESS and condition.rank == 0 and condition.args[0] is integers(ZERO)
    return scalar(condition.args[1]) if is_margin else None


def negate(condition: Term) -> Term:
    return elementwise(Fn.NOT, condition)


def _without_negation(condition: Term) -> Term | None:
    if isinstance(condition.op, Axes) and condition.args[0].fn is Fn.NOT:
        return axes(condition.args[0].args[0], condition.op.layout)
    return condition.args[0] if condition.fn is Fn.NOT else None


def _logic(fn: Fn, args: Sequence[Term]) -> Term | None:
    if fn is Fn.NOT:
        margin = margin_of(args[0])
        return positive(-margin + 1) if margin else _without_negation(args[0])
    if fn in (Fn.AND, Fn.OR) and args[0] is args[1]:
        return args[0]
    if fn is Fn.OR and all(arg.fn is Fn.NOT and arg.args[0].fn is Fn.LESS for arg in args):
        (first, lengths), (second, same) = (arg.args[0].args for arg in args)  # two ways of being past the end
        if lengths is same and (a := scalar(first)) and (b := scalar(second)) and (b - a).never_negative:
            return args[1]
    if fn is Fn.SELECT:
        flag = True if args[1] is args[2] else uniform(args[0])
        return None if flag is None else args[1 if flag else 2]
    if fn not in COMPARISONS - {Fn.EQUAL, Fn.NOT_EQUAL} or args[0].dtype not in INDEX_TYPES:
        return None
    return _comparison(fn, *(args if fn in (Fn.LESS, Fn.GREATER_EQUAL) else args[::-1]))


def _comparison(fn: Fn, a: Term, b: Term) -> Term:
    low, high = scalar(a), scalar(b)
    if low is not None and high is not None and a.rank == b.rank == 0:
        less = positive(high - low)
    elif low is not None and len(a.shape) <= len(b.shape) and (high is None or not a.shape):
        less = below(low, b)
    elif high is not None and len(b.shape) <= len(a.shape) and (low is None or not b.shape):
        less = negate(below(high - 1, a))
    else:
        less = make(Elementwise(Fn.LESS), [a, b], "boolean", broadcast_shape(a, b))
    return less if fn in (Fn.LESS, Fn.GREATER) else negate(less)


def below(position: Integer, lengths: Term) -> Term:
    lengths = without_integer_casts(lengths)
    return make(Elementwise(Fn.LESS), [integers(position, lengths.dtype), lengths], "boolean", lengths.shape)


def _keeping_all(fn: Fn, args: Sequence[Term]) -> Term | None:
    """Dropout's two spellings: `noise >= rate` and `floor(keep + noise)`."""
    if fn is Fn.GREATER_EQUAL and _is_unit_noise(args[0]) and uniform(args[1], up_to=1) == 0:
        return constant(True)
    if fn is Fn.FLOOR and args[0].fn is Fn.ADD:
        for noise, keep in (args[0].args, args[0].args[::-1]):
            if _is_unit_noise(noise) and uniform(keep, up_to=1) == 1:
                return constant(1, noise.dtype)
    return None


def _is_unit_noise(term: Term) -> bool:
    return term.op == Opaque("RandomUniform") and [uniform(limit) for limit in term.args[1:]] == [0, 1]


def _neutral(fn: Fn, args: Sequence[Term], dtype: str) -> Term | None:
    if fn is Fn.CONVERT:
        source = args[0]
        if source.dtype == dtype:
            return source
        return convert(source.args[0], dtype) if isinstance(source.op, Broadcast) else None
    if fn is Fn.MAXIMUM and args[0] is args[1]:
        return args[0]
    if fn in (Fn.MULTIPLY, Fn.DIVIDE, Fn.ADD, Fn.SUBTRACT):
        for x, other in (args, args[::-1]) if fn in (Fn.MULTIPLY, Fn.ADD) else (args,):
            # A tensor of zeros stays in sight: it may be an initial state.
            neutral = 1 if fn in (Fn.MULTIPLY, Fn.DIVIDE) else 0 if other.rank == 0 else None
            if neutral is not None and uniform(other, up_to=1) == neutral:
                return x
    return None


def convert(x: Term, dtype: str) -> Term:
    return elementwise(Elementwise.of(Fn.CONVERT, destination_type=dtype), x)


def dot(a: Term, b: Term, a_axes: Sequence[int], b_axes: Sequence[int]) -> Term:
    shape = [size for x, gone in ((a, a_axes), (b, b_axes)) for axis, size in enumerate(x.shape) if axis not in gone]
    return make(Dot(tuple(a_axes), tuple(b_axes)), [a, b], a.dtype, shape)


def choose(condition: Term, then: Term, otherwise: Term) -> Term:
    if then is otherwise:
        return then
    if condition.fn is Fn.NOT:
        return choose(condition.args[0], otherwise, then)
    if not then.ranked or then.rank != otherwise.rank:
        return make(Choose(), [condition, then, otherwise], then.dtype, None)
    shape = [a if a.equals(b) else None for a, b in zip(then.shape, otherwise.shape, strict=True)]
    return make(Choose(), [condition, then, otherwise], then.dtype, shape)


def gather(table: Term, indices: Term, axis: int) -> Term:
    shape = [*table.shape[:axis], *indices.shape, *table.shape[axis + 1 :]]
    return make(Native.of("Gather", "opset8", batch_dims=0), [table, indices, constant(axis)], table.dtype, shape)


def gathered_axis(term: Term) -> int | None:
    """The inverse of `gather`."""
    is_plain = isinstance(term.op, Native) and term.native == "Gather" and not term.op.attribute("batch_dims")
    if not is_plain or not term.args[0].shape or not term.args[1].ranked:
        return None
    axis = scalar(term.args[2])
    return None if axis is None or axis.factors else axis.offset % len(term.args[0].shape)


def count_up(length: Integer, dtype: str) -> Term:
    return make(Range(length), (), dtype, [length])


def counted_length(term: Term) -> Integer | None:
    """The inverse of `count_up`, for constants too."""
    term = without_integer_casts(term)
    if isinstance(term.op, Range):
        return term.shape[0]
    if term.is_constant and term.rank == 1 and value(term).tolist() == list(range(len(value(term)))):
        return Integer(len(value(term)))
    return None
