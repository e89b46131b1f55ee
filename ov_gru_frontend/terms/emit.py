"""Writes terms back as nodes. They stand beside the model until `rewire` splices them in."""

from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..errors import Refusal
from ..graph import build
from ..graph.uses import users_of
from ..graph.walk import post_order_of_all
from .evaluate import node_for, value
from .lift import Lifter
from .operations import Axes, Broadcast, Choose, Concat, Dot, Integers, Native, Pick, Range, Reshape, Reverse, Slice
from .term import ZERO, Integer, Symbol, Term


class Emitter:
    def __init__(self, lifter: Lifter) -> None:
        self.lift = lifter
        self._sources = lifter.sources
        self._symbols: dict[Symbol, ov.Output] = {}

    def __call__(self, term: Term) -> ov.Output:
        """An output that computes `term`. What the graph already computes is not built again."""
        for pending in self.unbuilt(term):
            inputs = [] if _is_foldable(pending) else [self._sources[arg] for arg in pending.args]
            output = self.build(pending, inputs)
            self.lift.note(output, pending)
            self._sources[pending] = output
        return self._sources[term]

    def unbuilt(self, *roots: Term) -> Iterator[Term]:
        """What the graph lacks to compute the roots, each after its ingredients."""
        return (term for term in post_order_of_all(roots, self._missing) if term not in self._sources)

    def rewire(self, old: ov.Output, new: ov.Output, term: Term) -> ov.Output:
        """Hands the consumers and the names of `old` to `new`, which computes `term`. Returns what they got."""
        if old != new:
            if _is_exposed(new) and _is_exposed(old):
                new = ops.convert(new, new.get_element_type()).output(0)  # a tensor of its own, for names of its own
            self.lift.redirect(old, new)
            self.lift.note(new, term)
            old.replace(new)
        return new

    def _missing(self, term: Term) -> list[Term]:
        return [] if term in self._sources or _is_foldable(term) else term.ingredients()

    def build(self, term: Term, inputs: Sequence[ov.Output]) -> ov.Output:
        if _is_foldable(term):
            return ops.constant(np.array(value(term), order="C")).output(0)
        match term.op:
            case Integers(values, is_scalar):
                vector = self._vector(values)
                return build.as_type(build.squeeze(vector, 0) if is_scalar else vector, term.dtype)
            case Range(length):
                stop = build.squeeze(self._vector([length]), 0)
                node = ops.range(build.integers(0), stop, build.integers(1), term.dtype)
            case Axes(layout):
                return _rearranged(inputs[0], len(term.args[0].shape), layout)
            case Slice(axis, start, stop, step):
                return self._slice(inputs[0], axis, start, stop, step)
            case Pick(axis, position):
                index = build.squeeze(self._vector([position]), 0) if position.factors else position.offset
                node = ops.gather(inputs[0], index, build.integers(axis))
            case Reverse(axis, None):
                return self._slice(inputs[0], axis, None, None, -1)
            case Reverse(axis, rows):
                node = ops.reverse_sequence(*inputs, rows, axis)
            case Concat(axis):
                node = ops.concat(list(inputs), axis)
            case Broadcast(shape):
                node = ops.broadcast(inputs[0], self._vector(shape))
            case Reshape(sizes):
                node = ops.reshape(inputs[0], self._vector([size or Integer(-1) for size in sizes]), False)
            case Dot() as op:
                node = _contraction(op, term.args, *inputs)
            case Choose():
                if term.args[1].static_shape != term.args[2].static_shape:
                    raise Refusal("the branches of an If give different shapes")
                node = ops.select(*inputs)
            case Native() as op:
                return node_for(op, inputs).output(op.port)
            case _:
                raise Refusal(f"{term.op.name} cannot move out of the body that it is in")
        return node.output(0)

    def _slice(self, x: ov.Output, axis: int, start: Integer | None, stop: Integer | None, step: int) -> ov.Output:
        if abs(step) > 1:  # half of the limit below is a length's upper bound that reads as 0 in i32
            return self._strided(x, axis, start, stop, step)
        limits = np.iinfo(np.int64)
        bounds = (start or Integer(0 if step > 0 else -1), stop or Integer(limits.max if step > 0 else limits.min))
        vectors = [self._vector([bound]) for bound in bounds]
        return ops.slice(x, *vectors, build.integers([step]), build.integers([axis])).output(0)

    def _strided(self, x: ov.Output, axis: int, start: Integer | None, stop: Integer | None, step: int) -> ov.Output:
        vectors = [self._vector([*[ZERO] * axis, bound or ZERO]) for bound in (start, stop)]
        open_ends = [[*[1] * axis, int(bound is None)] for bound in (start, stop)]
        return ops.strided_slice(x, *vectors, build.integers([*[1] * axis, step]), *open_ends).output(0)

    def _vector(self, values: Sequence[Integer]) -> ov.Output:
        if not any(item.factors for item in values):
            return build.integers([item.offset for item in values])
        parts = [self._sum(item) for item in values]
        return ops.concat(parts, 0).output(0) if len(parts) > 1 else parts[0]

    def _sum(self, integer: Integer) -> ov.Output:
        parts = [
            self._symbol(symbol) if factor == 1 else ops.multiply(self._symbol(symbol), build.integers([factor]))
            for symbol, factor in integer.summands
        ]
        if integer.offset or not parts:
            parts.append(build.integers([integer.offset]))
        total = reduce(ops.add, parts)
        return total if isinstance(total, ov.Output) else total.output(0)

    def _symbol(self, symbol: Symbol) -> ov.Output:
        if symbol not in self._symbols:
            source = self._sources[symbol.term]
            if symbol.axis is None:
                self._symbols[symbol] = build.unsqueeze(build.as_type(source, "i64"), 0)
            else:
                size = ops.gather(ops.shape_of(source), build.integers([symbol.axis]), build.integers(0))
                self._symbols[symbol] = size.output(0)
        return self._symbols[symbol]


def _is_foldable(term: Term) -> bool:
    return term.is_constant and not isinstance(term.op, Broadcast | Native)


def _is_exposed(output: ov.Output) -> bool:
    """Whether the model's interface takes names from it."""
    nodes = [output.get_node(), *users_of(output)]
    return any(node.get_type_name() in ("Parameter", "Result") for node in nodes)


def _rearranged(x: ov.Output, rank: int, layout: Sequence[int | None]) -> ov.Output:
    kept = [axis for axis in layout if axis is not None]
    x = build.squeeze(x, *(axis for axis in range(rank) if axis not in kept))
    if kept != sorted(kept):
        x = ops.transpose(x, build.integers([sorted(kept).index(axis) for axis in kept])).output(0)
    return build.unsqueeze(x, *(place for place, axis in enumerate(layout) if axis is None))


def _contraction(op: Dot, args: Sequence[Term], a: ov.Output, b: ov.Output) -> ov.Node:
    a_rank, b_rank = (len(arg.shape) for arg in args)
    a_axes, b_axes = op.left, op.right
    if a_axes == (a_rank - 1,) and b_rank <= 2:
        return ops.matmul(a, b, False, b_axes == (1,))
    left, right = list("abcdefgh"[:a_rank]), list("ijklmnop"[:b_rank])
    for a_axis, b_axis in zip(a_axes, b_axes, strict=True):
        right[b_axis] = left[a_axis]
    kept = [label for label in left + right if (label in left) != (label in right)]
    return ops.einsum([a, b], f"{''.join(left)},{''.join(right)}->{''.join(kept)}")
