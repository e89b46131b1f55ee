"""One set of operations, twice: NumPy computes them in f64, and `Graph` writes them as OpenVINO nodes."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops


class Rejected(Exception):
    """TensorFlow would not run these inputs."""


class NumPy:
    add, subtract, multiply, matmul, less, not_equal = (
        np.add,
        np.subtract,
        np.multiply,
        np.matmul,
        np.less,
        np.not_equal,
    )
    tanh, floor, select, transpose = np.tanh, np.floor, staticmethod(np.where), staticmethod(np.transpose)
    concat, split, expand = staticmethod(np.concatenate), staticmethod(np.split), staticmethod(np.expand_dims)

    def __init__(self, feed):
        self._feed = feed

    def input(self, name):
        return self.constant(self._feed[name])

    def constant(self, value):
        value = np.asarray(value)
        return value.astype(np.float64) if value.dtype.kind == "f" else value

    def sigmoid(self, x):
        return 0.5 + 0.5 * np.tanh(x / 2)

    def relu(self, x):
        return np.maximum(x, 0)

    def softsign(self, x):
        return x / (1 + np.abs(x))

    def elu(self, x):
        return np.where(x > 0, x, np.expm1(np.minimum(x, 0)))

    def clip(self, x, low=0, high=1):
        return np.clip(x, low, high)

    def cast(self, x, dtype):
        return self.constant(x.astype(dtype))

    def size(self, x, axis):
        return np.int32(x.shape[axis])

    def spread(self, x, sizes):
        return np.broadcast_to(x, sizes)

    def take(self, x, indices, axis):
        return np.take(x, indices, axis)

    index = take

    def take_by_rows(self, x, indices):
        if (indices < 0).any():
            raise Rejected
        return x[np.arange(len(x)), indices]

    def stride(self, x, step):
        return x[:, ::step]

    def columns(self, x, start, stop):
        return x[..., start:stop]

    def reverse_rows(self, x, lengths):
        x = x.copy()
        for row, length in zip(x, lengths, strict=True):
            row[:length] = row[:length][::-1].copy()
        return x

    def branch(self, condition, x):
        return np.tanh(x) if condition else np.maximum(x, 0)

    def reduce(self, kind, x, axis, keep):
        if not x.size:
            raise Rejected
        return getattr(np, kind)(x, axis, keepdims=keep)

    def loop(self, form, count, captured, starts, body, hidden):
        values, outputs = starts, []
        for t in range(count):
            values, output = body(np.int32(t), captured, values)
            outputs.append(output)
        return values, np.stack(outputs, 1) if outputs else np.zeros((len(starts[0]), 0, hidden))


def _node(function):
    return staticmethod(lambda *arguments: function(*arguments).output(0))


class Graph:
    add, subtract, multiply, less = map(_node, (ops.add, ops.subtract, ops.multiply, ops.less))
    not_equal, tanh, sigmoid, relu = map(_node, (ops.not_equal, ops.tanh, ops.sigmoid, ops.relu))
    floor, select, transpose, concat = map(_node, (ops.floor, ops.select, ops.transpose, ops.concat))
    cast, expand, take, softsign = map(_node, (ops.convert, ops.unsqueeze, ops.gather, ops.softsign))

    def __init__(self, signature, unrolled_steps):
        """`signature` maps each name to a shape and a type."""
        self.parameters, self._signature, self._unrolled_steps = {}, signature, unrolled_steps

    def input(self, name):
        if name not in self.parameters:
            self.parameters[name] = ops.parameter(*self._signature[name], name=name)
        return self.parameters[name].output(0)

    def constant(self, value):
        value = np.asarray(value)
        return ops.constant(value.astype({"f": np.float32, "i": np.int32}[value.dtype.kind])).output(0)

    def matmul(self, a, b):
        return ops.matmul(a, b, False, False).output(0)

    def elu(self, x):
        return ops.elu(x, 1.0).output(0)

    def clip(self, x, low=0, high=1):
        return ops.clamp(x, low, high).output(0)

    def split(self, x, count, axis):
        return ops.split(x, axis, count).outputs()

    def size(self, x, axis):
        return ops.gather(ops.shape_of(x, "i32"), axis, 0).output(0)

    def _vector(self, sizes):
        return ops.concat([ops.unsqueeze(self.constant(n) if isinstance(n, int) else n, 0) for n in sizes], 0)

    def spread(self, x, sizes):
        return ops.broadcast(x, self._vector(sizes)).output(0)

    def index(self, x, t, axis):
        """As TensorFlow writes `x[:, t]`."""
        begin, end = (self._vector([*[0] * axis, bound]) for bound in (t, self.add(t, self.constant(1))))
        whole, last = [*[1] * axis, 0], [*[0] * axis, 1]
        return ops.strided_slice(x, begin, end, np.ones(axis + 1, np.int32), whole, whole, [], last).output(0)

    def take_by_rows(self, x, indices):
        return ops.gather(x, indices, 1, 1).output(0)

    def stride(self, x, step):
        return ops.strided_slice(x, [0, 0], [0, 0], [1, step], [1, 1], [1, 1]).output(0)

    def columns(self, x, start, stop):
        return ops.strided_slice(x, [0, start], [0, stop], [1, 1], [0, 0], [0, 0], ellipsis_mask=[1, 0]).output(0)

    def reverse_rows(self, x, lengths):
        return ops.reverse_sequence(x, lengths, 0, 1).output(0)

    def branch(self, condition, x):
        node, parameters = ops.if_op(condition), [_parameter_like(x), _parameter_like(x)]
        results = [ops.result(ops.tanh(parameters[0])), ops.result(ops.relu(parameters[1]))]
        node.set_then_body(ov.Model(results[:1], parameters[:1]))
        node.set_else_body(ov.Model(results[1:], parameters[1:]))
        node.set_input(x, *parameters)
        return node.set_output(*results)

    def reduce(self, kind, x, axis, keep):
        return getattr(ops, f"reduce_{kind}")(x, [axis], keep).output(0)

    def loop(self, form, count, captured, starts, body, hidden):
        """`body(t, captured, values)` gives the next values and the step's output. Returns the last, and [N, T, H]."""
        if form == "unrolled":
            values, outputs = starts, []
            for t in range(self._unrolled_steps):
                values, output = body(self.constant(t), captured, values)
                outputs.append(self.expand(output, 1))
            return values, self.concat(outputs, 1)
        zero, one, limit = self.constant(0), self.constant(1), ops.maximum(count, np.int32(0)).output(0)
        buffers = {
            "buffer": lambda: self.spread(self.constant(0.0), [limit, 1, 1]),
            "growing": lambda: self.spread(self.constant(0.0), [0, self.size(starts[0], 0), hidden]),
        }
        carried = [zero, *starts, *([buffers[form]()] if form in buffers else [])]
        inner, fixed = (
            [_parameter_like(value) for value in values] for values in (carried, [count, *captured.values()])
        )
        (t, *values), (bound, *seen) = ([node.output(0) for node in nodes] for nodes in (inner, fixed))
        following, output = body(t, dict(zip(captured, seen, strict=True)), values[: len(starts)])
        output, then = self.expand(output, 0), self.add(t, one)
        if form == "buffer":
            shaped = self.spread(values[-1], [self.size(values[-1], 0), self.size(output, 1), self.size(output, 2)])
            output = ops.scatter_update(shaped, self.expand(t, 0), output, 0).output(0)
        elif form == "growing":
            output = self.concat([values[-1], output], 0)
        goes_on = ops.constant(True) if form == "counted" else ops.less(then, bound)
        results = [ops.result(value) for value in (then, *following, output, goes_on)]

        trips = ops.convert(limit, "i64") if form == "counted" else ops.constant(np.int64(-1))
        loop = ops.loop(trips, ops.less(zero, count))
        loop.set_function(ov.Model(results, [*inner, *fixed]))
        loop.set_special_body_ports([-1, len(results) - 1])
        for parameter, start, result in zip(inner, carried, results, strict=False):
            loop.set_merged_input(parameter, start, result.output(0))
        for parameter, value in zip(fixed, [count, *captured.values()], strict=True):
            loop.set_invariant_input(parameter, value)
        last = [loop.get_iter_value(result.output(0), -1) for result in results[: len(carried)]]
        joined = last[-1] if form in buffers else loop.get_concatenated_slices(results[-2].output(0), 0, 1, 1, -1, 0)
        loop.validate_and_infer_types()
        return last[1 : 1 + len(starts)], self.transpose(joined, [1, 0, 2])


def _parameter_like(value):
    return ops.parameter(value.get_partial_shape(), value.get_element_type())
