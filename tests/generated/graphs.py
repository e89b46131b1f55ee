"""Graphs of the kernel's layers and views around recurrences, drawn from a seed."""

import random
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import twins
from twins import END, Window, applied, weights

SIZES = ["static", "open", "reshaped", "opened", "closed"]  # the last three by `Model.reshape`
IDS = 7


class Graph(NamedTuple):
    steps: tuple[tuple[str, int], ...]  # each has a kind, and the seed of its settings
    seed: int = 0  # of the inputs
    sizes: str = "static"
    is_direct: bool = False  # it is called through `compile_model`


class Drawing:
    """Each public method but `model` is a kind of step. ValueError or LookupError means that it does not fit."""

    def __init__(self, graph):
        draw, numbers = random.Random(graph.seed), np.random.default_rng(graph.seed)
        width, is_fixed = draw.choice([1, 2, 3, 4, 6, 8, 17, 32]), draw.random() < 0.2
        batches, lengths = draw.sample([1, 1, 2, 3, 4], 3), draw.sample([1, 2, 4, 5, 6, 8, 9, 12, 19], 3)
        shapes = list(zip(batches[:1] * 3 if is_fixed else batches, lengths, strict=True))
        shapes = shapes[: 1 if graph.sizes == "static" else 3]
        self.feeds = [
            [*numbers.standard_normal((2, *shape, width), np.float32), numbers.integers(IDS, size=shape, dtype="i4")]
            for shape in shapes
        ]
        is_open = graph.sizes in ("open", "closed")
        self.inputs = [twins.fed(list(arrays), is_open=is_open) for arrays in zip(*self.feeds, strict=True)]
        self.values, self.kinds, self.outputs = self.inputs[1::-1], [], []
        for kind, seed in graph.steps:
            self._draw = random.Random(seed)
            self._add(kind)
        self.outputs.append(self.values[-1])
        if not has_recurrence(self.model()):
            self.outputs += [y for y, kind in zip(self.values[2:], self.kinds, strict=True) if kind == "recurrence"]

    def model(self):
        return twins.model_of(self.outputs, self.inputs)

    def _add(self, kind):
        for _ in range(6):
            x = self.values[-1] if self._draw.random() < 0.85 else self._draw.choice(self.values)
            with suppress(ValueError, LookupError):
                y = getattr(self, kind)(x)
                if 0 < y.rank < 6 and all(0 < own.size < 20_000 and np.abs(own).max() < 30 for own in y.arrays):
                    self.values.append(y)
                    return self.kinds.append(kind)
        return None

    def _any(self, *choices):
        return self._draw.choice(choices)

    def _axis(self, x):
        return self._draw.randrange(x.rank)

    def _axes(self, x):
        return self._draw.sample(range(x.rank), min(self._any(1, 1, 2, 3), x.rank))

    def _units(self):
        return self._any(1, 2, 3, 4, 6, 9, 16, 25)

    def _other(self):
        return self._any(*self.values[-4:], *self.values)

    def _arranged(self, x, ranks, place):
        """With one of these ranks, and with an axis at that place that all feeds agree on."""
        while x.rank not in ranks:
            x = self.merge(x) if x.rank > max(ranks) else self.new_axis(x)
        fixed = [axis for axis, size in enumerate(x.shape) if size]
        order, axis = list(range(x.rank)), self._any(*fixed, *fixed[-1:] * 3)
        order.insert(place % x.rank, order.pop(axis))
        return x if order == sorted(order) else twins.transposed(x, *order)

    def _window(self, count, *, dilated=True):
        kernel = tuple(self._any(1, 2, 3, 3, 4) for _ in range(count))
        strides, dilations = ((self._any(1, 1, 2, 3), self._any(1, 1, 2)) for _ in range(2))
        given = tuple(tuple(self._draw.randrange(size) for size in kernel) for _ in range(2))
        return Window(
            kernel, strides, dilations if dilated else (1, 1), self._any(given, "valid", "same_upper", "same_lower")
        )

    def recurrence(self, x):
        x, starts = self._arranged(x, [3], -1), [own for own in self.values if own.rank == 2 and own.shape[1]]
        start = self._any(None, *(own for own in starts if own.shape[0] == x.shape[0] and own.shape[1] < 40))
        options = {"reverse": self._any(False, True), "start": start, "final": self._any(False, False, False, True)}
        return twins.recurred(x, start.shape[1] if start else self._units(), self._any("gru", "lstm", "rnn"), **options)

    def transpose(self, x):
        return twins.transposed(x, *self._draw.sample(range(x.rank), x.rank))

    def new_axis(self, x):
        return twins.expanded(x, self._draw.randint(0, x.rank))

    def squeeze(self, x):
        return twins.squeezed(x, self._any(*(axis for axis, size in enumerate(x.shape) if size == 1)))

    def _spelled(self, x, axes):
        return [self._any((axis,), x.shape[axis] or (axis,)) for axis in axes]

    def merge(self, x):
        axis = self._any(*range(x.rank - 1))
        before = self._any([0] * axis, self._spelled(x, range(axis)))
        return twins.reshaped(x, *before, self._any(-1, (axis, axis + 1)), *self._spelled(x, range(axis + 2, x.rank)))

    def split(self, x):
        axis = self._axis(x)
        parts = self._any([-1, self._any(1, 2, 3, 4)], [self._any(1, 2, 3), -1])
        return twins.reshaped(x, *[0] * axis, *parts, *self._spelled(x, range(axis + 1, x.rank)))

    def refold(self, x):
        return twins.reshaped(x, *self._spelled(x, self._draw.sample(range(x.rank), x.rank)))

    def slice(self, x):
        start, stop = (self._any(-END, -7, -3, -2, -1, 0, 1, 2, 5, END) for _ in range(2))
        return twins.sliced(x, self._axis(x), start, stop, self._any(1, 1, 1, 2, 3, -1, -2))

    def pick(self, x):
        return twins.picked(x, self._axis(x), self._any(0, 0, -1, -1, 1, -2))

    def reverse(self, x):
        return twins.flipped(x, self._axis(x))

    def broadcast(self, x):
        x = self._any(x, twins.reduced("mean", x, self._axis(x), keep=True), twins.expanded(x, self._axis(x)))
        return twins.broadcast(x, self._other(), self._any("NUMPY", "BIDIRECTIONAL"))

    def tile(self, x):
        return twins.tiled(x, *(self._any(1, 1, 2, 3) for _ in range(x.rank)))

    def concat(self, x):
        others = (self._any(self._other(), self._other(), self.unary(x)) for _ in range(self._any(1, 1, 2)))
        return twins.joined(self._axis(x), *self._any(list, reversed)([x, *others]))

    def pad(self, x):
        ends = [self._any((0, 0), (0, 0), (2, 0), (0, 1), (1, 2)) for _ in range(x.rank)]
        return twins.padded(x, ends, self._any("constant", "constant", "edge", "reflect", "symmetric"))

    def unary(self, x):
        return applied(self._any("tanh", "sigmoid", "relu", "abs", "negative", "swish", "sin"), x)

    def _combined(self, x, other):
        name = self._any("add", "add", "multiply", "multiply", "subtract", "maximum", "minimum", "squared_difference")
        return applied(name, *self._any([x, other], [other, x]))

    def binary(self, x):
        return self._combined(x, self._any(self._other(), self._other(), self.reduction(x), self.reverse(x)))

    def constant(self, x):
        shape = [self._any(1, size or 1) for size in x.shape[self._draw.randint(0, x.rank) :]]
        return self._combined(x, weights(*shape))

    def position(self, x):
        y = twins.places(x, axis := self._axis(x)) if self._any(True, False) else twins.size(x, axis := self._axis(x))
        for _ in range(axis + 1, x.rank):
            y = twins.expanded(y, 1)
        return self._combined(x, applied("sin", y))

    def mask(self, x):
        flags = self._any(
            applied("greater", self.inputs[1], np.float32(0.25)),
            twins.expanded(applied("not_equal", self.inputs[2], np.int32(0)), 2),
        )
        return self._any(
            applied("select", flags, x, np.float32(-1)), applied("multiply", x, twins.cast(flags, np.float32))
        )

    def channels(self, x):
        x = self._arranged(x, [2, 3, 4], 1)
        return self._any(twins.batch_normalised(x), twins.leaky(x, weights(x.shape[1], *[1] * (x.rank - 2))))

    def dense(self, x):
        return twins.dense(self._arranged(x, range(2, 6), -1), self._units())

    def einsum(self, x):
        own, fixed = "abcde"[: x.rank], [axis for axis, size in enumerate(x.shape) if size]
        self._draw.shuffle(fixed)
        summed = [own[fixed.pop()] for _ in range(self._any(1, 1, 2))]
        sizes = {
            label: x.shape[own.index(label)] for label in [*summed, *(own[axis] for axis in fixed[: self._any(0, 1)])]
        }
        sizes |= {label: self._any(1, 2, 5) for label in "uv"[: self._any(0, 1, 1, 2)]}
        right, kept = list(sizes), sorted({*own, *sizes} - {*summed})
        self._draw.shuffle(right), self._draw.shuffle(kept)
        return twins.einsum(f"{own},{''.join(right)}->{''.join(kept)}", x, weights(*map(sizes.get, right)))

    def attention(self, x):
        x = self._arranged(x, [3], -1)
        query = twins.reduced("mean", x, 1, keep=True)
        scores = twins.softmax(twins.product(x, query, flip_b=True), 1)
        return twins.product(scores, x, True) if self._any(True, False) else twins.einsum("ntk,ntc->nkc", scores, x)

    def convolution(self, x):
        x = self._arranged(x, self._any([3, 4], [3, 4], [4]), 1)
        groups = self._any(1, 1, *(count for count in (2, 3, x.shape[1]) if x.shape[1] % count == 0))
        if self._any(False, False, True):
            kernel, strides, front, back = (
                [self._any(*own) for _ in x.shape[2:]] for own in ((3, 4, 5), (1, 2, 3), (0, 1, 2), (0, 1))
            )
            dilations = [self._any(1, 2) if stride == 1 else 1 for stride in strides]
            back = [min(end, size - 1 - start) for size, start, end in zip(kernel, front, back, strict=True)]
            window = twins.Window(tuple(kernel), tuple(strides), tuple(dilations), (front, back))
            return twins.spread(x, self._any(1, 2), window, groups, self._any(0, min(strides) - 1))
        return twins.convolved(x, self._any(1, 1, 2, 5), self._window(x.rank - 2), groups)

    def pool(self, x):
        x, name = self._arranged(x, [3, 4], 1), self._any("max", "mean", "nanmean")
        return twins.pooled(name, x, self._window(x.rank - 2, dilated=name == "max"))

    def reduction(self, x):
        name = self._any("sum", "mean", "max", "min", "l1", "l2")
        return twins.reduced(name, x, *self._axes(x), keep=self._any(False, True))

    def extreme(self, x):
        axis, mode, port = self._axis(x), self._any("max", "min"), self._any(0, 1)
        if port and any((np.diff(np.sort(own, axis), axis=axis) < 1e-4).any() for own in x.arrays):
            raise ValueError
        return twins.cast(twins.top(x, axis, mode, port), np.float32)

    def softmax(self, x):
        return twins.softmax(x, self._axis(x), log=self._any(False, True))

    def normalisation(self, x):
        if self._any(True, False):
            return twins.unit_length(x, *self._axes(x), mode=self._any("add", "max"))
        mode = self._any("inside_sqrt", "outside_sqrt")
        return twins.standardised(x, *self._axes(x), mode=mode, scaled=self._any(True, True, False))

    def lookup(self, x):
        ids = self._any(lambda ids: ids, self.transpose, self.reverse, self.slice)(self.inputs[2])
        y = twins.looked_up(weights(IDS, self._units()), ids) if self._any(1, 1, 0) else twins.one_hot(ids, IDS)
        return y if len(self.kinds) < 2 else twins.joined(-1, x, y)

    def lacking(self, x):
        return twins.lacking(x, self._axis(x))

    def output(self, x):
        self.outputs.append(y := self.unary(x) if any(x is own for own in self.inputs) else x)
        return y


KINDS = [name for name in vars(Drawing) if not name.startswith("_") and name != "model"]


def has_recurrence(model):
    return any(node.get_type_name().endswith("Sequence") for node in model.get_ops())


def drawn(seed):
    draw = random.Random(seed)
    kinds = ["recurrence", *draw.choices([*KINDS, "recurrence", "dense", "transpose"], k=draw.randint(1, 10))]
    draw.shuffle(kinds)
    return Graph(tuple((kind, draw.randrange(10**4)) for kind in kinds), seed, draw.choice(SIZES), draw.random() < 0.5)


def shrunk(graph, fails):
    """A graph that still fails, with no step to spare."""
    shorter = (graph._replace(steps=graph.steps[:at] + graph.steps[at + 1 :]) for at in range(len(graph.steps)))
    smaller = next(filter(fails, shorter), None)
    return shrunk(smaller, fails) if smaller else graph
