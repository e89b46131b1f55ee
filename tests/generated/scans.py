"""Loops whose steps are drawn from the kernel's layers, with work before and after them."""

import math
import random
from typing import NamedTuple

import graphs
import numpy as np
import twins
from graphs import IDS, Drawing
from twins import applied, cast, expanded

FORMS = ["while", "while", "counted", "numbered", "sliced", "iterator"]
TOLERANCES = {"f32": 1e-4, "f16": 1e-2, "bf16": 5e-2, "int8": 5e-2}
MOST_EXACT = 2**24


class Scan(NamedTuple):
    steps: tuple[tuple[str, int], ...]  # as a graph's
    seed: int = 0  # of the inputs, and of the work around the loop
    form: str = "while"
    is_open: bool = False
    is_direct: bool = False
    is_backwards: bool = False
    is_streamed: bool = False
    is_large: bool = False  # enough for two threads
    weight_format: str = "f32"


class Sizes(NamedTuple):
    batch: int
    steps: int
    memory: int  # the length of a sequence to attend to
    start: int  # the rows of a start that has either one, or one for each of the batch


class Reference(NamedTuple):
    arrays: list  # None for an output that is undefined, or that rounding may move too far
    is_exact: bool  # floats surely hold all of its integers


class Step(Drawing):
    """More kinds of step. Those that begin a state leave its update to a later `update`, or to the end of the step."""

    def __init__(self, scan):
        self._scan, self._draw, self._numbers = scan, random.Random(scan.seed), np.random.default_rng(scan.seed)
        self._noise, self._is_tied, self._is_exact = 0, False, True
        self._sizes = self._drawn_sizes()
        self.inputs, self.feeds, self.has_steps = [], [[] for _ in self._sizes], []
        self._pending, self._exits, self._results, self.kinds = [], [], [], []
        self._x = self._input("batch", "steps", self._any(1, 2, 3, 4, 6, 8, 17))
        self._ids, self.may_widen = None, False  # whether a start has one row
        self._begin()
        self.values = [self._frame(self._around(self._x))]
        for kind, seed in scan.steps:
            self._draw = random.Random(seed)
            self._add(kind)
        self._draw = random.Random(scan.seed)
        while self._pending:
            self.update(self.values[-1])
        self.output(self.values[-1])
        self.outputs, self.are_joined = self._end()

    def reference(self, feed):
        """No output counts after a decision near a tie. Nor does one that noise moves by a fifth of the tolerance."""
        tolerance, runs = TOLERANCES[self._scan.weight_format], []
        self._is_tied, self._is_exact = False, True
        rounding = 2**-9 * (self._scan.weight_format in ("bf16", "int8"))  # of their weights, which is more
        for self._noise in (0, max(tolerance / 50, rounding)):
            known = {id(x): twins.wide(array) for x, array in zip(self.inputs, feed, strict=True)}
            with np.errstate(all="ignore"):
                runs.append([twins.replayed(x, known) for x in self.outputs])
        arrays = [
            own if not self._is_tied and distance(shaken, own) < tolerance / 5 else None
            for own, shaken in zip(*runs, strict=True)
        ]
        return Reference(arrays, self._is_exact and not self._is_tied)

    # What NumPy watches

    def _shaken(self, x):
        def compute(x):
            return (
                x + self._noise * np.abs(x).max(initial=0) * self._numbers.uniform(-1, 1, x.shape) if self._noise else x
            )

        return twins.in_numpy(compute, x)

    def _deciding(self, x, gaps):
        def compute(x):
            self._is_tied |= bool((gaps(x) < 2 * TOLERANCES[self._scan.weight_format] * (1 + np.abs(x).max())).any())
            return x

        return twins.in_numpy(compute, x)

    def _counted(self, name, *operands):
        def compute(x):
            self._is_exact &= bool(np.abs(x).max() < MOST_EXACT)
            return x

        return twins.in_numpy(compute, applied(name, *operands))

    def _add(self, kind):
        count = len(self.values)
        super()._add(kind)
        self.values[count:] = map(self._shaken, self.values[count:])

    # Around the loop

    def _drawn_sizes(self):
        """The last has no steps, if the model allows that."""
        scan, sample = self._scan, self._draw.sample
        batches, lengths = sample([1, 1, 2, 3, 5], 3), sample([1, 2, 3, 4, 7], 3)
        if scan.is_large:
            batches, lengths = zip(*sample([(24, 19), (1, 120), (3, 2)], 3), strict=True)
        elif self._draw.random() < 0.2:
            batches = batches[:1] * 3
        sizes = [*map(Sizes, batches, lengths, sample([1, 2, 3, 6, 9], 3), [self._any(1, n) for n in batches])]
        self._samples = 3 if scan.is_open else 1  # the feeds that the twins have
        return [*sizes, self._any(*sizes)._replace(steps=0)] if scan.is_open else sizes[:1] * 2

    def _input(self, *axes, below=None, dtype=np.int32):
        """Floats, or integers `below` a number."""
        for feed, sizes in zip(self.feeds, self._sizes, strict=True):
            shape = [getattr(sizes, axis) if isinstance(axis, str) else axis for axis in axes]
            draw = self._numbers
            feed.append(draw.integers(below, size=shape, dtype=dtype) if below else draw.standard_normal(shape, "f4"))
        self.inputs.append(twins.fed([feed[-1] for feed in self.feeds[: self._samples]], is_open=self._scan.is_open))
        self.has_steps.append("steps" in axes)
        return self.inputs[-1]

    def _around(self, x):
        """[N, T, C], from and to."""
        is_reversed = self._any(False, not self._scan.is_streamed)
        for _ in range(self._any(0, 0, 0, 1, 1, 2)):
            x = self._any(
                lambda x: self._dense(x, self._units()),
                lambda x: twins.softmax(x, 2),
                lambda x: twins.recurred(x, self._any(2, 5), self._any(*twins.GATES), reverse=is_reversed),
                self.unary,
            )(x)
            x = self._shaken(x)
        return x

    def _constant(self, value, *sizes):
        return twins.filled(value, self._x, *sizes)

    def _begin(self):
        form = self._scan.form
        self._index = self._any(np.int32, np.int64) if form == "while" else np.int64
        count = twins.length(self._x, 1, "i32" if self._index is np.int32 else "i64")
        if form == "while":
            self._loop = twins.Loop(self._constant(np.int64(-1)), applied("less", self._index(0), count))
        else:
            self._loop = twins.Loop() if form == "iterator" else twins.Loop(count, self._constant(np.True_))
        self._count = self._loop.fixed(count)
        if form == "numbered":
            self._t = self._loop.number()
        else:
            self._t = self._loop.state(self._constant(self._index(0)))
            self._loop.update(self._t, applied("add", self._t, self._index(1)))
        last = applied("subtract", self._count, self._index(1))
        self._place = applied("subtract", last, self._t) if self._scan.is_backwards else self._t

    def _frame(self, x):
        """One step of [N, T, ...]."""
        if self._scan.form in ("sliced", "iterator"):
            return twins.squeezed(self._loop.slices(x, 1, backwards=self._scan.is_backwards), 1)
        if self._any(True, False):
            return twins.taken(self._loop.fixed(x), self._place, 1)
        return twins.taken(self._loop.fixed(twins.transposed(x, 1, 0, *range(2, x.rank))), self._place, 0)

    def _frame_of_ids(self):
        self._ids = self._ids or self._frame(self._input("batch", "steps", below=IDS))
        return self._ids

    def _end(self):
        goes_on = twins.filled(np.True_, self._t)
        if self._scan.form == "while":
            goes_on = applied("less", applied("add", self._t, self._index(1)), self._count)
        for condition in self._exits:
            goes_on = applied("logical_and", goes_on, condition)
        outputs = self._loop.results(goes_on, [(x, way) for x, way, _ in self._results])
        axes = [axis for *_, axis in self._results]
        return [*map(self._after, outputs, axes)], [axis is not None for axis in axes]

    def _after(self, x, axis):
        """`axis` is that of the steps, if it has them."""
        if axis == 0:
            x = twins.transposed(x, 1, 0, *range(2, x.rank))
        return self._around(x) if axis is not None and x.rank == 3 and x.arrays[0].dtype.kind == "f" else x

    # Parts of steps

    def _units(self):
        return self._any(290, 333, 384) if self._scan.is_large else super()._units()

    def _weights(self, *shape):
        return (self._numbers.uniform(-1.5, 1.5, shape) / math.sqrt(shape[0])).astype(np.float32)

    def _dense(self, x, units):
        y = twins.product(x, self._weights(x.shape[-1], units))
        return self._shaken(applied("add", y, self._weights(units)))

    def _batches(self):
        return [sizes.batch for sizes in self._sizes[: self._samples]] * 2

    def _rows(self, x):
        """[N, C], or with one row."""

        def is_batch(axis):
            return all(own.shape[axis] in (1, n) for own, n in zip(x.arrays, self._batches(), strict=True))

        axis = max(
            filter(is_batch, range(x.rank)), key=lambda axis: sum(own.shape[axis] for own in x.arrays), default=None
        )
        if axis is None:
            x = expanded(x, 0)
        elif axis:
            x = twins.transposed(x, axis, *(own for own in range(x.rank) if own != axis))
        if others := [axis for axis, size in enumerate(x.shape) if axis and not size]:
            x = twins.reduced("mean", x, *others)
        return x if x.rank == 2 else twins.reshaped(x, 0, math.prod(x.shape[1:]))

    def _full(self, x):
        """With a row for each of the batch."""
        if [*map(len, x.arrays)] == self._batches():
            return x
        return applied("add", x, twins.sliced(self.values[0], 1, 0, 1))

    def _mixed(self, x, other):
        x, units = self._rows(x), self._units()
        if [*map(len, x.arrays)] == [*map(len, other.arrays)] and self._any(True, False):
            return self._dense(twins.joined(1, *self._any([x, other], [other, x])), units)
        return self._combined(self._dense(x, other.shape[1]), self._any(other, self._dense(other, other.shape[1])))

    def _state(self, *shape, dtype=np.float32, below=None):
        """[N, *shape], which may start with one row."""
        may_widen = self._scan.form != "iterator" and self._draw.random() < 0.3
        self.may_widen |= may_widen
        if self._any(True, False) and dtype is not bool:
            rows = self._any("start", 1) if may_widen else "batch"
            start = self._input(rows, *shape, below=below, dtype=dtype)
        else:
            row = self._numbers.integers(below, size=(1, *shape)) if below else self._weights(1, *shape)
            row = (row * self._any(0, 1)).astype(dtype)
            start = self._constant(row) if may_widen else self._constant(row, (0,), *shape)
        later = [np.resize(own, (n, *shape)) for own, n in zip(start.arrays, self._batches(), strict=False)]
        return self._loop.state(start, later)

    def _renew(self, state, new):
        """Masks it, and gives it or the old one out, at times."""
        if self._draw.random() < 0.25:
            new = self._held(state, new)
        self._loop.update(state, new)
        if self._draw.random() < 0.5:
            self._results.append((new, None, None))
        if self._draw.random() < 0.3:
            self._give(self._any(state, new))
        return new

    def _held(self, old, new):
        if self._scan.is_streamed or self._any(True, False):
            flags = applied("greater", self._frame_of_ids(), np.int32(1))
        else:
            flags = applied("less", self._place, self._loop.fixed(self._input("batch", below=6, dtype=self._index)))
        for axis in range(1, old.rank):
            flags = expanded(flags, axis)
        if old.arrays[0].dtype.kind != "f" or self._any(True, True, False):
            return applied("select", flags, new, old)
        share = cast(flags, np.float32)
        rest = applied("multiply", applied("subtract", np.float32(1), share), old)
        return applied("add", applied("multiply", share, new), rest)

    def _give(self, x):
        """At all steps, if it has the batch's rows in each. Otherwise at the last."""
        scan, dtype = self._scan, x.port.get_element_type().to_dtype()
        is_full = [*map(len, x.arrays)] == self._batches()
        if not is_full or self._draw.random() < 0.15:
            if scan.form == "while":  # a loop that may be skipped must have a start for it
                start = self._constant(dtype.type(1), (0,) if is_full else 1, *x.shape[1:])
                self._loop.update(self._loop.state(start, x.arrays[self._samples :]), x := twins.in_numpy(np.copy, x))
            self._results.append((x, None, None))
        elif scan.form != "iterator" and self._any(True, False):
            start = self._constant(dtype.type(self._any(0, 0, 0, 1)), (1,), (0,), *x.shape[1:])
            buffer = self._loop.state(start)
            self._loop.update(buffer, new := twins.written(buffer, self._any(self._t, self._place), x))
            self._results.append((new, None, 0))
        else:
            axis = self._any(0, 1)
            self._results.append((expanded(x, axis), (axis, scan.form == "iterator" and scan.is_backwards), axis))

    def _flags(self, x):
        """[N, 1]"""
        limit = np.float32(self._any(-0.3, 0.1, 0.6))
        x = self._deciding(self._dense(self._full(self._rows(x)), 1), lambda x: np.abs(x - limit))
        return applied(self._any("greater", "less", "greater_equal", "less_equal"), x, limit)

    def _top(self, x, axis, mode):
        def gaps(x):
            return np.diff(np.sort(x if mode == "min" else -x, axis), axis=axis).take(
                range(x.shape[axis] - 1)[:1], axis
            )

        return twins.top(self._deciding(x, gaps), axis, mode)

    # The kinds

    def state(self, x):
        shape = self._any(*[[self._units()]] * 5, [2, 3], [])
        old = self._state(*shape)

        def renew(x):
            new = applied(self._any("tanh", "sigmoid", "sin"), self._dense(self._rows(x), math.prod(shape)))
            new = self._full(new) if len(shape) == 1 else twins.reshaped(self._full(new), 0, *shape)
            decayed = applied("multiply", old, np.float32(0.7))
            return self._rows(self._renew(old, self._any(new, applied("add", decayed, new))))

        y = self._mixed(x, self._rows(old) if len(shape) != 1 else old)
        self._pending.append(renew)
        return y

    def token(self, x):
        dtype, shape = self._any(np.int32, np.int64), self._any([], [], [1])
        old = self._state(*shape, dtype=dtype, below=IDS)

        def renew(x):
            new = self._top(self._dense(self._full(self._rows(x)), IDS), 1, self._any("max", "max", "min"))
            new = self._renew(old, cast(new if shape else twins.squeezed(new, 1), dtype))
            if self._any(True, False):
                self._may_exit(applied("equal", new, dtype(self._draw.randrange(IDS))))
            return x

        seen = (
            twins.looked_up(self._weights(IDS, self._units()), old) if self._any(1, 1, 0) else twins.one_hot(old, IDS)
        )
        y = self._mixed(x, twins.squeezed(seen, 1) if shape else seen)
        self._pending.append(renew)
        return y

    def flag(self, x):
        old = self._state(1, dtype=bool, below=2)

        def renew(x):
            self._may_exit(self._renew(old, applied(self._any("logical_or", "logical_and"), old, self._flags(x))))
            return x

        y = applied("select", old, np.float32(0.5), self._rows(x))
        self._pending.append(renew)
        return y

    def _may_exit(self, ended):
        if self._scan.form in ("while", "counted", "numbered") and not self._scan.is_streamed and self._any(1, 0):
            ended = twins.reduced(self._any("logical_and", "logical_or"), ended, *range(ended.rank))
            self._exits.append(applied("logical_not", ended))

    def count(self, x):
        """One that grows fast may pass what a float holds."""
        factor = self._any(1, 1, -1, *(() if self._scan.is_large else (2, 60, 60)))
        dtype = np.int64 if factor > 2 else self._any(np.int32, np.int64)
        old = self._state(1, dtype=dtype, below=4)
        more = self._any(lambda: self._flags(x), lambda: expanded(self._frame_of_ids(), 1))()
        scaled = old if factor == 1 else self._counted("multiply", old, dtype(factor))
        new = self._renew(old, self._counted(self._any("add", "subtract"), scaled, cast(more, dtype)))
        self._give(new)
        return x if abs(factor) > 1 else self._mixed(x, applied("sin", cast(self._any(old, new), np.float32)))

    def cell(self, x):
        kind, units, x = self._any("gru", "gru", "lstm", "lstm", "rnn"), self._units(), self._full(self._rows(x))
        olds = [self._state(units) for _ in range(1 + (kind == "lstm"))]
        news = twins.stepped(kind, x, *olds) if self._any(1, 0, 0) else self._spelled_cell(kind, x, *olds)
        news = [*map(self._shaken, news)]
        if kind == "lstm":
            self._renew(olds[1], news[1])
        if self._any(True, False):
            return self._renew(olds[0], news[0])
        self._pending.append(  # so that the work which follows the cell is in the same scan
            lambda x: self._renew(olds[0], applied("tanh", self._dense(self._full(self._rows(x)), units)))
        )
        return news[0]

    def _spelled_cell(self, kind, x, h, c=None):
        def gate(name, h=h, scale=None):
            back = self._dense(h, h.shape[1])
            return applied(
                name, applied("add", self._dense(x, h.shape[1]), applied("multiply", scale, back) if scale else back)
            )

        if kind == "rnn":
            return [gate("tanh")]
        if kind == "lstm":
            c = applied(
                "add", applied("multiply", gate("sigmoid"), c), applied("multiply", gate("sigmoid"), gate("tanh"))
            )
            return [applied("multiply", gate("sigmoid"), applied("tanh", c)), c]
        z, r = gate("sigmoid"), gate("sigmoid")
        new = gate("tanh", scale=r) if self._any(True, False) else gate("tanh", applied("multiply", r, h))
        return [
            applied("add", applied("multiply", z, h), applied("multiply", applied("subtract", np.float32(1), z), new))
        ]

    def update(self, x):
        return self._pending.pop(self._any(*range(len(self._pending))))(x)

    def attend(self, x):
        width = self._any(1, 3, 8)
        memory, query = self._loop.fixed(self._input("batch", "memory", width)), self._dense(self._rows(x), width)
        if self._any(True, False):
            scores = twins.product(memory, expanded(query, 2))
        else:
            scores = self._dense(applied("tanh", applied("add", self._dense(memory, width), expanded(query, 1))), 1)
        if self._any(True, False):
            is_there = applied("not_equal", self._loop.fixed(self._input("batch", "memory", 1, below=3)), np.int32(0))
            scores = applied("select", is_there, scores, np.float32(-1e9))
        shares = twins.softmax(scores, 1)
        if self._any(True, False):
            return self._mixed(x, twins.reduced("sum", applied("multiply", shares, memory), 1))
        return self._mixed(x, twins.squeezed(twins.product(shares, memory, True), 1))

    def layer_norm(self, x):
        x = self._rows(x)
        mean = twins.reduced("mean", x, 1, keep=True)
        centred = applied("subtract", x, mean)
        squares = self._any(applied("squared_difference", x, mean), applied("multiply", centred, centred))
        variance = applied("add", twins.reduced("mean", squares, 1, keep=True), np.float32(0.05))
        gamma, beta = self._weights(2, x.shape[1])
        if self._any(True, False):
            return applied(
                "add", applied("multiply", applied("divide", centred, applied("sqrt", variance)), gamma), beta
            )
        scale = applied("multiply", applied("power", variance, np.float32(-0.5)), gamma)  # as Keras writes it
        return applied(
            "add", applied("multiply", x, scale), applied("subtract", beta, applied("multiply", mean, scale))
        )

    def frame(self, x):
        return self._mixed(x, self._frame(self._around(self._any(self._x, self._input("batch", "steps", 2)))))

    def invariant(self, x):
        return self._mixed(x, self._loop.fixed(self._input(self._any("batch", 1), 3)))

    def step_number(self, x):
        return self._combined(x, applied("sin", cast(self._any(self._t, self._place), np.float32)))

    def mask(self, x):
        flags = self._any(
            lambda: self._flags(x), lambda: expanded(applied("less", self._frame_of_ids(), np.int32(4)), 1)
        )()
        return applied("select", flags, self._rows(x), np.float32(-1))

    def lookup(self, x):
        return self._mixed(x, twins.looked_up(self._weights(IDS, self._units()), self._frame_of_ids()))

    def extreme(self, x):
        axis, mode = self._axis(x), self._any("max", "min")
        return cast(self._top(x, axis, mode), np.float32) if self._any(True, False) else twins.top(x, axis, mode, 0)

    def output(self, x):
        self._give(self._rows(x))
        return x


STATES = ["state", "state", "state", "token", "cell"]
OWN_KINDS = [name for name in vars(Step) if not name.startswith("_") and name != "reference"]
KINDS = sorted({*graphs.KINDS, *OWN_KINDS} - {"recurrence", "lacking"})


def distance(actual, wanted):
    """Integers must be equal."""
    if actual.shape != wanted.shape or (wanted.dtype.kind != "f" and (actual != wanted).any()):
        return math.inf
    return np.abs(np.float64(actual) - wanted).max(initial=0) / (1 + np.abs(np.float64(wanted)).max(initial=0))


def drawn(seed):
    draw = random.Random(seed)
    kinds = [draw.choice(STATES), *draw.choices([*KINDS, *OWN_KINDS * 2], k=draw.randint(0, 6))]
    kinds.insert(draw.choice([0, 0, 0, 1]), kinds.pop(0))
    is_streamed = draw.random() < 0.12
    return Scan(
        tuple((kind, draw.randrange(10**4)) for kind in kinds),
        seed,
        draw.choice(FORMS),
        is_open=is_streamed or draw.random() < 0.6,
        is_direct=draw.random() < 0.5,
        is_backwards=not is_streamed and draw.random() < 0.3,
        is_streamed=is_streamed,
        is_large=draw.random() < 0.03,
        weight_format=draw.choices([*TOLERANCES], [27, 1, 1, 1])[0],
    )
