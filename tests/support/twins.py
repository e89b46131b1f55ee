"""Builds an OpenVINO graph, and beside each of its values what NumPy computes for it in f64, for several feeds.

An operation raises ValueError where it has no result for one of the feeds.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from numpy.lib.stride_tricks import sliding_window_view

from ov_gru_frontend.openvino_glue.nodes import create_node

END = 2**31 - 1
GATES = {"gru": 3, "lstm": 4, "rnn": 1}
REDUCTIONS = {
    "sum": np.sum,
    "mean": np.mean,
    "max": np.max,
    "min": np.min,
    "l1": lambda x, **over: np.abs(x).sum(**over),
    "l2": lambda x, **over: np.sqrt(np.square(x).sum(**over)),
    "logical_and": np.all,
    "logical_or": np.any,
}


class Twin(NamedTuple):
    port: ov.Output
    arrays: list  # one for each feed
    compute: Callable | None = None  # from the operands; an input has none
    operands: tuple = ()

    @property
    def rank(self):
        return self.arrays[0].ndim

    @property
    def shape(self):
        """With None where the feeds differ."""
        return [own[0] if len(set(own)) == 1 else None for own in zip(*(x.shape for x in self.arrays), strict=True)]


def twin(build, compute, *operands):
    """An operand that is no Twin is a constant."""
    count = max(len(x.arrays) for x in operands if isinstance(x, Twin))
    kept = tuple(x if isinstance(x, Twin) else wide(x) for x in operands)
    columns = (x.arrays if isinstance(x, Twin) else [x] * count for x in kept)
    with np.errstate(all="ignore"):
        arrays = [np.asarray(compute(*row)) for row in zip(*columns, strict=True)]
    node = build(*(x.port if isinstance(x, Twin) else ops.constant(x).output(0) for x in operands))
    return Twin(node if isinstance(node, ov.Output) else node.output(0), arrays, compute, kept)


def replayed(x, known):
    """Its array for another feed. `known` has that of each input by its `id`, and gains those in between."""
    if isinstance(x, Twin) and id(x) not in known:
        known[id(x)] = x.compute(*(replayed(operand, known) for operand in x.operands))
    return known[id(x)] if isinstance(x, Twin) else x


def wide(array):
    return np.asarray(array, np.float64 if np.asarray(array).dtype.kind == "f" else None)


def fed(arrays, *, is_open):
    """Unless it is open, it has the first array's shape."""
    sizes = [-1 if size is None else size for size in Twin(None, arrays if is_open else arrays[:1]).shape]
    return Twin(ops.parameter(sizes, arrays[0].dtype).output(0), [*map(wide, arrays)])


def model_of(outputs, inputs):
    return ov.Model([ops.result(x.port) for x in outputs], [x.port.get_node() for x in inputs])


def weights(*shape):
    return (np.random.default_rng(shape).uniform(-1, 1, shape) / math.sqrt(shape[0] if shape else 1)).astype(np.float32)


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def in_numpy(compute, x):
    """The graph has no operation for it."""
    return twin(lambda x: x, compute, x)


def _integers(*values):
    return np.array(values, np.int64)


def _sizes(port, *axes):
    return ops.gather(ops.shape_of(port), _integers(*axes), 0)


def transposed(x, *order):
    return twin(lambda x: ops.transpose(x, _integers(*order)), lambda x: x.transpose(order), x)


def expanded(x, axis):
    return twin(lambda x: ops.unsqueeze(x, axis), lambda x: np.expand_dims(x, axis), x)


def squeezed(x, axis):
    return twin(lambda x: ops.squeeze(x, axis), lambda x: x.squeeze(axis), x)


def reshaped(x, *sizes):
    """A 0 keeps the axis. A tuple is the product of those axes, as the graph measures them."""

    def build(x):
        own = (ops.reduce_prod(_sizes(x, *n), [0], True) if isinstance(n, tuple) else _integers(n) for n in sizes)
        is_measured = any(isinstance(size, tuple) for size in sizes)
        return ops.reshape(x, ops.concat([*own], 0) if is_measured else _integers(*sizes), True)

    def compute(x):
        own = [size or (axis,) for axis, size in enumerate(sizes)]
        return x.reshape([math.prod(x.shape[axis] for axis in n) if isinstance(n, tuple) else n for n in own])

    return twin(build, compute, x)


def sliced(x, axis, start, stop, step=1):
    bounds = [_integers(number) for number in (start, stop, step, axis)]
    return twin(lambda x: ops.slice(x, *bounds), lambda x: x.take(np.arange(x.shape[axis])[start:stop:step], axis), x)


def flipped(x, axis):
    return sliced(x, axis, -1, -END, -1)


def picked(x, axis, place):
    if any(not -own.shape[axis] <= place < own.shape[axis] for own in x.arrays):
        raise ValueError
    return twin(lambda x: ops.gather(x, place, axis), lambda x: x.take(place, axis), x)


def broadcast(x, like, mode="NUMPY"):
    def compute(x, like):
        return np.broadcast_to(x, like.shape if mode == "NUMPY" else np.broadcast_shapes(x.shape, like.shape))

    return twin(lambda x, like: ops.broadcast(x, ops.shape_of(like), broadcast_spec=mode), compute, x, like)


def filled(value, like, *sizes):
    """A tuple of one axis stands for its size in `like`. With no sizes it is a plain constant."""

    def build(value, like):
        own = [_sizes(like, *n) if isinstance(n, tuple) else _integers(n) for n in sizes]
        return ops.broadcast(value, ops.concat(own, 0)) if sizes else value

    def compute(value, like):
        own = [like.shape[n[0]] if isinstance(n, tuple) else n for n in sizes]
        return np.broadcast_to(value, own) if sizes else value

    return twin(build, compute, value, like)


def taken(x, place, axis):
    """At a place that the graph computes."""
    return twin(lambda x, place: ops.gather(x, place, axis), lambda x, place: x.take(place, axis), x, place)


def written(buffer, place, x):
    """As to a TensorArray."""

    def build(buffer, place, x):
        return ops.scatter_update(buffer, ops.unsqueeze(place, 0), ops.unsqueeze(x, 0), 0)

    def compute(buffer, place, x):
        buffer = buffer.copy()
        buffer[place] = x
        return buffer

    return twin(build, compute, buffer, place, x)


def length(x, axis, dtype):
    return twin(lambda x: ops.gather(ops.shape_of(x, dtype), axis, 0), lambda x: np.int64(x.shape[axis]), x)


def tiled(x, *repeats):
    return twin(lambda x: ops.tile(x, _integers(*repeats)), lambda x: np.tile(x, repeats), x)


def size(x, axis):
    """As a float."""
    return twin(lambda x: ops.convert(_sizes(x, axis), "f32"), lambda x: np.float64([x.shape[axis]]), x)


def places(x, axis):
    def build(x):
        return ops.convert(ops.range(0, ops.gather(ops.shape_of(x), axis, 0), 1, "i64"), "f32")

    return twin(build, lambda x: np.arange(x.shape[axis], dtype=float), x)


def joined(axis, *parts):
    return twin(lambda *parts: ops.concat(parts, axis), lambda *parts: np.concatenate(parts, axis), *parts)


def padded(x, ends, mode="constant", fill=0.5):
    """`ends` has a pair for each axis."""
    spare = {"constant": -END, "edge": 0, "symmetric": 0, "reflect": 1}[mode]
    needs = [max(pair) and (1 if mode == "edge" else max(pair) + spare) for pair in ends]
    if any(np.less(own.shape, needs).any() for own in x.arrays):
        raise ValueError
    value, settings = ([np.float32(fill)], {"constant_values": fill}) if mode == "constant" else ([], {})
    return twin(
        lambda x: ops.pad(x, *np.int64(ends).T.copy(), mode, *value), lambda x: np.pad(x, ends, mode, **settings), x
    )


def applied(name, *operands):
    compute = {
        "sigmoid": sigmoid,
        "relu": lambda x: np.maximum(x, 0),
        "swish": lambda x: x * sigmoid(x),
        "select": np.where,
        "squared_difference": lambda a, b: (a - b) ** 2,
    }.get(name)
    return twin(getattr(ops, name), compute or getattr(np, name), *operands)


def cast(x, dtype):
    return twin(lambda x: ops.convert(x, dtype), lambda x: wide(x.astype(dtype)), x)


def leaky(x, slope):
    """A vector lies along the second axis if it fits that."""

    def compute(x, slope):
        is_on_channels = slope.ndim == 1 < x.ndim and len(slope) == x.shape[1]
        return np.where(x < 0, x * (slope.reshape(-1, *[1] * (x.ndim - 2)) if is_on_channels else slope), x)

    return twin(ops.prelu, compute, x, slope)


def batch_normalised(x):
    def compute(x, gamma, beta, mean, variance):
        return np.moveaxis((np.moveaxis(x, 1, -1) - mean) / np.sqrt(variance + 0.01) * gamma + beta, -1, 1)

    *statistics, root = weights(4, x.shape[1])
    return twin(lambda *own: ops.batch_norm_inference(*own, 0.01), compute, x, *statistics, 0.5 + root**2)


def one_hot(ids, depth):
    on, off = np.float32([2, -1])
    return twin(
        lambda ids: ops.one_hot(ids, depth, on, off, -1),
        lambda ids: np.where(ids[..., None] == np.arange(depth), 2.0, -1.0),
        ids,
    )


def looked_up(table, ids):
    return twin(lambda table, ids: ops.gather(table, ids, 0), lambda table, ids: table[ids], table, ids)


def reduced(name, x, *axes, keep=False):
    return twin(
        lambda x: getattr(ops, f"reduce_{name}")(x, _integers(*axes), keep),
        lambda x: REDUCTIONS[name](x, axis=axes, keepdims=keep),
        x,
    )


def top(x, axis, mode="max", port=1):
    """The place of the extreme, or with port 0 its value."""
    function = getattr(np, "arg" * port + mode)
    return twin(
        lambda x: ops.topk(x, 1, axis, mode, "value", stable=True).output(port),
        lambda x: function(x, axis, keepdims=True),
        x,
    )


def softmax(x, axis, *, log=False):
    def compute(x):
        logarithm = x - np.logaddexp.reduce(x, axis, keepdims=True)
        return logarithm if log else np.exp(logarithm)

    return twin(lambda x: (ops.log_softmax if log else ops.softmax)(x, axis), compute, x)


def standardised(x, *axes, mode="inside_sqrt", scaled=True):
    def compute(x):
        variance = x.var(axes, keepdims=True)
        scale = np.sqrt(variance + 0.05) if mode == "inside_sqrt" else np.sqrt(variance) + 0.05
        return (x - x.mean(axes, keepdims=True)) / (scale if scaled else 1)

    return twin(lambda x: ops.mvn(x, _integers(*axes), scaled, 0.05, mode), compute, x)


def unit_length(x, *axes, mode="add"):
    def build(x):  # `ops.normalize_l2` drops the mode
        return create_node("NormalizeL2", [x, ops.constant(_integers(*axes))], {"eps": 0.05, "eps_mode": mode})

    floor = np.add if mode == "add" else np.maximum
    return twin(build, lambda x: x / np.sqrt(floor(np.square(x).sum(axes, keepdims=True), 0.05)), x)


def product(a, b, flip_a=False, flip_b=False):
    def compute(a, b):
        return (a.swapaxes(-1, -2) if flip_a else a) @ (b.swapaxes(-1, -2) if flip_b else b)

    return twin(lambda a, b: ops.matmul(a, b, flip_a, flip_b), compute, a, b)


def dense(x, units):
    return applied("add", product(x, weights(x.shape[-1], units)), weights(units))


def einsum(equation, *operands):
    return twin(lambda *own: ops.einsum(own, equation), lambda *own: np.einsum(equation, *own), *operands)


class Window(NamedTuple):
    """Each has a number for each spatial axis."""

    kernel: tuple
    strides: tuple = (1, 1)
    dilations: tuple = (1, 1)
    pads: tuple | str = "valid"  # those in front and those behind, or a mode

    def settings(self):
        count, is_given = len(self.kernel), not isinstance(self.pads, str)
        front, back = self.pads if is_given else [[0] * count] * 2
        mode = "explicit" if is_given else self.pads
        return {"strides": [*self.strides[:count]], "pads_begin": [*front], "pads_end": [*back], "auto_pad": mode}

    def over(self, x, fill):
        """[N, C, *places, *kernel]"""
        for axis, size in enumerate(self.kernel):
            stride, dilation, length = self.strides[axis], self.dilations[axis], x.shape[2 + axis]
            reach = (size - 1) * dilation + 1
            total = max((math.ceil(length / stride) - 1) * stride + reach - length, 0)
            modes = {
                "valid": (0, 0),
                "same_upper": (total // 2, -(-total // 2)),
                "same_lower": (-(-total // 2), total // 2),
            }
            ends = modes[self.pads] if self.pads in modes else [side[axis] for side in self.pads]
            x = np.pad(x, [ends if own == 2 + axis else (0, 0) for own in range(x.ndim)], constant_values=fill)
            x = sliding_window_view(x, reach, 2 + axis)[..., ::dilation]
            x = x.take(range(0, x.shape[2 + axis], stride), 2 + axis)
        return x


def convolved(x, units, window, groups=1):
    """`units` is for each group."""
    count, channels = len(window.kernel), x.shape[1] // groups
    kernels = weights(channels * math.prod(window.kernel), groups * units).T
    kernels = kernels.reshape(groups, units, channels, *window.kernel)

    def build(x):
        function, own = (ops.group_convolution, kernels) if groups > 1 else (ops.convolution, kernels[0])
        return function(x, own.copy(), dilations=[*window.dilations[:count]], **window.settings())

    def compute(x):
        view, places, taps = window.over(x, 0), "xy"[:count], "kl"[:count]
        view = view.reshape(len(x), groups, channels, *view.shape[2:])
        y = np.einsum(f"ngc{places}{taps},guc{taps}->ngu{places}", view, np.float64(kernels))
        return y.reshape(len(x), groups * units, *y.shape[3:])

    return twin(build, compute, x)


def spread(x, units, window, groups=1, extra=0):
    """A transposed convolution. Its padding is given, and crops; `extra` adds places behind."""
    count, channels, (fronts, backs) = len(window.kernel), x.shape[1] // groups, window.pads
    kernels = weights(channels, groups * units * math.prod(window.kernel)).reshape(
        groups, channels, units, *window.kernel
    )
    axes = list(zip(window.kernel, window.strides, window.dilations, fronts, backs, strict=False))

    def build(x):
        settings = {**window.settings(), "dilations": [*window.dilations[:count]], "output_padding": [extra] * count}
        if groups > 1:
            return ops.group_convolution_backprop_data(x, kernels.copy(), **settings)
        return ops.convolution_backprop_data(x, kernels[0].copy(), **settings)

    def compute(x):
        sizes = [(n - 1) * s + (k - 1) * d + 1 + extra for n, (k, s, d, *_) in zip(x.shape[2:], axes, strict=True)]
        y, grouped = np.zeros((len(x), groups, units, *sizes)), x.reshape(len(x), groups, channels, *x.shape[2:])
        for taps in np.ndindex(*window.kernel):
            places = [
                slice(tap * d, tap * d + (n - 1) * s + 1, s)
                for tap, n, (_, s, d, *_) in zip(taps, x.shape[2:], axes, strict=True)
            ]
            y[..., *places] += np.einsum("ngc...,gcu->ngu...", grouped, np.float64(kernels[..., *taps]))
        kept = [slice(front, size - back) for size, (*_, front, back) in zip(sizes, axes, strict=True)]
        return y.reshape(len(x), groups * units, *sizes)[..., *kept]

    return twin(build, compute, x)


def pooled(name, x, window):
    """`name` is max, mean, or nanmean, which leaves the padding out."""
    count = len(window.kernel)
    settings = {"kernel_shape": [*window.kernel], **window.settings()}

    def build(x):
        if name == "max":
            return ops.max_pool(x, dilations=[*window.dilations[:count]], **settings)
        return ops.avg_pool(x, exclude_pad=name == "nanmean", **settings)

    fill = {"max": -np.inf, "mean": 0, "nanmean": np.nan}[name]
    return twin(build, lambda x: getattr(np, name)(window.over(x, fill), tuple(range(-count, 0))), x)


def lacking(x, axis=0):
    """The kernel has no such layer."""
    return twin(lambda x: ops.cum_sum(x, np.int32(axis)), lambda x: x.cumsum(axis), x)


def _step(kind, projected, r, h, c):
    own, back = np.split(projected, GATES[kind], 1), np.split(r, GATES[kind], 1)
    sums = [part + h @ matrix for part, matrix in zip(own, back, strict=True)]
    if kind == "gru":
        return h + sigmoid(-sums[0]) * (np.tanh(own[2] + sigmoid(sums[1]) * h @ back[2]) - h), c
    if kind == "lstm":
        c = sigmoid(sums[0]) * c + sigmoid(sums[1]) * np.tanh(sums[2])
        return sigmoid(sums[3]) * np.tanh(c), c
    return np.tanh(sums[0]), c


def stepped(kind, x, *states):
    """The new states, by OpenVINO's operation for the cell."""
    if len({tuple(map(len, own.arrays)) for own in (x, *states)}) > 1:
        raise ValueError
    units, gates = states[0].shape[1], GATES[kind]
    w, r, b = weights(x.shape[1], gates * units), weights(units, gates * units), weights(gates * units)
    tensors = (ops.constant(own.T.copy()) for own in (w, r, b))
    node = create_node(f"{kind.upper()}Cell", [*(own.port for own in (x, *states)), *tensors], {"hidden_size": units})

    def state(port):
        return twin(
            lambda *_: node.output(port), lambda x, *old: _step(kind, x @ w + b, r, old[0], old[-1])[port], x, *states
        )

    return [*map(state, range(len(states)))]


def recurred(x, units, kind="gru", *, reverse=False, start=None, final=False):
    """[N, T, H], or [N, H] if `final`."""
    gates, width = GATES[kind], x.shape[2]
    w, r, b = weights(width, gates * units), weights(units, gates * units), weights(gates * units)

    def build(x, start):
        shape = ops.concat([_sizes(x, 0), _integers(1, units)], 0)
        state = ops.unsqueeze(start, 1) if len(start.get_partial_shape()) else ops.broadcast(start, shape)
        operands = [x, *[state] * (1 + (kind == "lstm")), ops.broadcast(_sizes(x, 1), _sizes(x, 0))]
        tensors = (own.T[None].copy() for own in (w, r, b))
        node = getattr(ops, f"{kind}_sequence")(*operands, *tensors, units, "reverse" if reverse else "forward")
        return ops.squeeze(node.output(int(final)), 1)

    def compute(x, start):
        if start.shape not in ((), (len(x), units)):
            raise ValueError
        h = c = np.broadcast_to(start, (len(x), units))
        y = np.empty((*x.shape[:2], units))
        for t in range(x.shape[1])[:: -1 if reverse else 1]:
            h, c = _step(kind, x[:, t] @ w + b, np.float64(r), h, c)
            y[:, t] = h
        return h if final else y

    return twin(build, compute, x, np.float32(0) if start is None else start)


class Loop:
    """A Loop, or without `trips` a TensorIterator. Its methods give the twins that its step starts from.

    Those have each feed twice: as in the first step, and as in a later one, where a state may have more rows.
    """

    def __init__(self, trips=None, entered=None):
        self._control = [trips, entered] if trips else []
        self._fixed, self._slices, self._starts, self._updates, self._numbers = [], [], [], {}, []

    def _parameter(self, outer, arrays):
        shape = list(outer.port.get_partial_shape())
        for axis in range(outer.rank):
            if any(own.shape[axis] != first.shape[axis] for own, first in zip(arrays, outer.arrays * 2, strict=True)):
                shape[axis] = ov.Dimension(Twin(None, arrays).shape[axis] or -1)
        return Twin(ops.parameter(ov.PartialShape(shape), outer.port.get_element_type()).output(0), arrays)

    def fixed(self, x):
        self._fixed.append((inner := self._parameter(x, x.arrays * 2), x))
        return inner

    def slices(self, x, axis, *, backwards=False):
        """It keeps the axis."""
        inner = self._parameter(x, [own.take([place], axis) for place in (0, -1) for own in x.arrays])
        self._slices.append((inner, x, axis, backwards))
        return inner

    def number(self):
        """That of the step, by the Loop's own port."""
        self._numbers = [Twin(ops.parameter([], np.int64).output(0), [np.int64(0)] * 2 * len(self._control[0].arrays))]
        return self._numbers[0]

    def state(self, start, later=None):
        self._starts.append((inner := self._parameter(start, start.arrays + (later or start.arrays)), start))
        return inner

    def update(self, state, new):
        self._updates[id(state)] = new

    def results(self, goes_on, outputs):
        """Each output is a value of the step, and a way: None for its last array, or (axis, backwards) for all."""
        states = [(own, start, self._updates[id(own)]) for own, start in self._starts if id(own) in self._updates]
        outer = [*(row[1] for row in (*states, *self._fixed, *self._slices)), *self._control]
        inner = [row[0] for row in (*states, *self._fixed, *self._slices)]

        def compute(*arrays):
            return self._run(dict(zip(map(id, outer), arrays, strict=True)), states, goes_on, outputs)

        with np.errstate(all="ignore"):
            runs = [compute(*row) for row in zip(*(x.arrays for x in outer), strict=True)]
        run, ports = Twin(None, runs, compute, tuple(outer)), self._build(inner, states, goes_on, outputs)
        return [twin(lambda _, at=at: ports[at], lambda all, at=at: all[at], run) for at in range(len(outputs))]

    def _build(self, inner, states, goes_on, outputs):
        node = ops.loop(*(x.port for x in self._control)) if self._control else ops.tensor_iterator()
        given = {id(x): x for x in (*(new for *_, new in states), *(x for x, _ in outputs))}
        results = {key: ops.result(x.port) for key, x in given.items()}
        condition = [ops.result(goes_on.port)] if self._control else []
        node.set_function(ov.Model([*condition, *results.values()], [x.port.get_node() for x in self._numbers + inner]))
        if self._control:
            node.set_special_body_ports([len(self._numbers) - 1, 0])

        def walk(axis, backwards):
            return (-1, -1, 1, 0, axis) if backwards else (0, 1, 1, -1, axis)

        for own, start, new in states:
            node.set_merged_input(own.port.get_node(), start.port, results[id(new)].output(0))
        for own, x in self._fixed:
            node.set_invariant_input(own.port.get_node(), x.port)
        for own, x, *way in self._slices:
            node.set_sliced_input(own.port.get_node(), x.port, *walk(*way))
        ports = [
            node.get_concatenated_slices(result, *walk(*way)) if way else node.get_iter_value(result, -1)
            for result, way in ((results[id(x)].output(0), way) for x, way in outputs)
        ]
        node.validate_and_infer_types()
        return ports

    def _run(self, outer, states, goes_on, outputs):
        """With no step, what is neither a state nor joined is NaN."""
        trips, is_on = [outer[id(x)] for x in self._control] or (outer[id(self._slices[0][1])].shape[1], True)
        current, steps = {id(own): outer[id(start)] for own, start, _ in states}, []
        fixed = {id(own): outer[id(x)] for own, x in self._fixed}
        while is_on and len(steps) != trips:
            known = current | fixed | {id(own): np.int64(len(steps)) for own in self._numbers}
            for own, x, axis, backwards in self._slices:
                known[id(own)] = outer[id(x)].take([-1 - len(steps) if backwards else len(steps)], axis)
            steps.append([replayed(x, known) for x, _ in outputs])
            current = {id(own): replayed(new, known) for own, _, new in states}
            is_on = not self._control or replayed(goes_on, known)

        def result(at, x, way):
            if not steps:
                starts = [outer[id(start)] for _, start, new in states if new is x]
                return x.arrays[0].take([], way[0]) if way else starts[0] if len(starts) == 1 else np.float64("nan")
            return (
                np.concatenate([step[at] for step in steps][:: -1 if way[1] else 1], way[0]) if way else steps[-1][at]
            )

        return [result(at, *output) for at, output in enumerate(outputs)]
