"""Reading a random graph into terms and writing it back keeps its values and its shapes."""

import os

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
from turns import nightly_unless

from ov_gru_frontend.terms.emit import Emitter
from ov_gru_frontend.terms.lift import Lifter
from ov_gru_frontend.terms.pool import term_pool

SHARE = 50
GRAPHS, FIRST = int(os.environ.get("GRAPHS", "50000")) // 10, 10**6 * (1 + int(os.environ.get("TEST_SEED", "0")))
CORE = ov.Core()


class RandomGraph:
    """Each method gives a node and NumPy's value for it, from one that was made before."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.x = self.rng.standard_normal(self.rng.integers(1, 5, self.rng.integers(1, 4))).astype(np.float32)
        self.parameter = ops.parameter([size if self.rng.random() < 0.5 else -1 for size in self.x.shape])
        self.made = [(self.parameter.output(0), self.x)]
        steps = [name for name in vars(RandomGraph) if name.startswith("do_")]
        for _ in range(self.rng.integers(2, 8)):
            node, value = self.made[-1]
            new, value = getattr(self, self.rng.choice(steps))(node, value, int(self.rng.integers(value.ndim)))
            if value.ndim in range(1, 5) and value.size:
                self.made.append((new if isinstance(new, ov.Output) else new.output(0), value))

    def size(self, node, axis):
        return ops.gather(ops.shape_of(node), [axis], 0)

    def do_transpose(self, node, value, axis):
        order = self.rng.permutation(value.ndim)
        return ops.transpose(node, order), value.transpose(order)

    def do_unsqueeze(self, node, value, axis):
        return ops.unsqueeze(node, [axis]), np.expand_dims(value, axis)

    def do_squeeze(self, node, value, axis):
        return (ops.squeeze(node, [axis]), value.squeeze(axis)) if value.shape[axis] == 1 else (node, value)

    def do_pick(self, node, value, axis):
        place = int(self.rng.integers(-value.shape[axis], value.shape[axis]))
        return ops.gather(node, place, axis), value.take(place, axis)

    def do_slice(self, node, value, axis):
        start, stop = (None if self.rng.random() < 0.5 else int(self.rng.integers(-5, 6)) for _ in range(2))
        step, lead = int(self.rng.choice([1, 1, -1, -1, 2, -2, -4])), [0] * axis
        masks = [[*[1] * axis, int(bound is None)] for bound in (start, stop)]
        sliced = value[(slice(None),) * axis + (slice(start, stop, step),)]
        return ops.strided_slice(node, [*lead, start or 0], [*lead, stop or 0], [*[1] * axis, step], *masks), sliced

    def do_drop_the_last(self, node, value, axis):
        stop = ops.subtract(self.size(node, axis), np.int64([1]))
        return ops.slice(node, [0], stop, [1], [axis]), np.delete(value, -1, axis)

    def do_split(self, node, value, axis):
        cut, part = int(self.rng.integers(value.shape[axis] + 1)), int(self.rng.integers(2))
        parts = ops.variadic_split(node, axis, [cut, value.shape[axis] - cut])
        return parts.output(part), np.split(value, [cut], axis)[part]

    def do_concat(self, node, value, axis):
        return ops.concat([node, ops.negative(node)], axis), np.concatenate([value, -value], axis)

    def do_reverse_rows(self, node, value, axis):
        if axis == 0:
            return node, value
        lengths, rows = self.rng.integers(1, value.shape[axis] + 1, len(value)), np.moveaxis(value, axis, 1).copy()
        for row, length in zip(rows, lengths, strict=True):
            row[:length] = row[:length][::-1].copy()
        return ops.reverse_sequence(node, lengths, 0, axis), np.moveaxis(rows, 1, axis)

    def do_flatten(self, node, value, axis):
        return ops.reshape(node, [*[0] * axis, -1], True), value.reshape(*value.shape[:axis], -1)

    def do_broadcast(self, node, value, axis):
        shape = ops.concat([self.size(self.parameter, 0), ops.shape_of(node)], 0)
        return ops.broadcast(node, shape), np.broadcast_to(value, (len(self.x), *value.shape))

    def do_product(self, node, value, axis):
        weights = self.rng.standard_normal((3, value.shape[-1])).astype(np.float32)
        return ops.matmul(node, weights, False, True), value @ weights.T

    def do_combine(self, node, value, axis):
        other, values = self.made[self.rng.integers(len(self.made))]
        if any(
            1 not in pair and pair[0] != pair[1] for pair in zip(value.shape[::-1], values.shape[::-1], strict=False)
        ):
            return ops.multiply(node, np.float32(1)), value
        total = ops.add(node, other)  # the condition too: the CPU device confuses a Select's sizes with a smaller one's
        chosen = np.where(value + values < 9, value + values, values)
        return ops.select(ops.less(total, np.float32(9)), total, other), chosen


def check_round_trip(seed):
    graph = RandomGraph(seed)
    node, expected = graph.made[-1]
    with term_pool():
        lift = Lifter()
        term, source = lift(node), lift(graph.parameter.output(0))
        lift.sources.clear()  # so that all is built anew
        lift.sources[source] = graph.parameter.output(0)
        written = Emitter(lift)(term)
    assert ov.PartialShape([-1 if size is None else size for size in term.static_shape]).compatible(
        ov.PartialShape(expected.shape)
    ), seed
    assert written.get_partial_shape().compatible(ov.PartialShape(expected.shape)), seed
    model = ov.Model([written, ops.shape_of(written, "i32").output(0)], [graph.parameter])
    actual, shape = CORE.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(graph.x).values()
    assert tuple(shape) == expected.shape, seed
    np.testing.assert_allclose(actual, expected, 1e-4, 1e-4, strict=True, err_msg=f"seed {seed}")


@pytest.mark.parametrize(
    "first", [nightly_unless(at == 0, at) for at in (*range(0, 400, SHARE), *range(FIRST, FIRST + GRAPHS, SHARE))]
)
def test_round_trip(first):
    for seed in range(first, first + SHARE):
        check_round_trip(seed)
