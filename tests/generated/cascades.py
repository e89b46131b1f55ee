"""Drawn cascades of layers over [N, T, 4], causal or not, and the conditions under which they are streamed."""

import random
from typing import NamedTuple

import numpy as np
from program import Program
from recipes import Recipe

WIDTH = 4
CAUSAL = (
    *("convolution", "convolution", "convolution_in_blocks", "depthwise", "separable", "over_frequency_too"),
    *("own_padding", "zeros_in_front", "learned_past", "padded_then_cropped", "work_behind_the_padding"),
    *("delayed", "cropped_then_padded", "padded_pool", "transposed", "upsampled"),
    *("dense", "dense_on_rows", "normalised", "features_reversed", "conditioned", "both_ways_in_a_frame"),
    *("recurrence", "recurrence", "recurrence", "masked", "with_lengths", "unrolled", "state_before", "for_each_bin"),
)
NOT_CAUSAL = (
    *("same", "valid", "look_ahead", "strided", "pooled", "every_other", "attention", "centred", "running_sum"),
    *("backward", "reversed", "by_its_length", "with_its_first", "with_its_last", "flattened_in_pairs"),
)
NEED_OPEN_TIME = {"valid", "pooled", "flattened_in_pairs", "by_its_length", "with_its_first", "with_its_last"}
NEED_SEVERAL_FRAMES = {"upsampled", "for_each_bin", "every_other", "cropped_then_padded", "unrolled", "reversed"}
CHANGE_THE_LENGTH = {"valid", "strided", "pooled", "every_other"}
CONDITIONS = {
    "frames": ["open", "open", "open", 1, 3, "1 by --input", "2 by reshape"],
    "batch": [2, 1, 1],
    "batch_is": ["open", "static"],
    "target": ["standard", "standard", "kernel"],
    "explicit": [False, False, True],
    "saved": [False, True],
    "threads": [None, 1],
    "ending": ["every_frame", "every_frame", "last_frame"],
    "time_major": [False, False, False, True],
}


class Layer(NamedTuple):
    kind: str
    seed: int
    joined: str | None = None  # with its own input


class Cascade(NamedTuple):
    layers: tuple[Layer, ...]
    seed: int = 0
    frames: str | int = "open"
    batch: int = 2
    batch_is: str = "open"
    target: str = "standard"
    explicit: bool = False
    saved: bool = False
    threads: int | None = None
    ending: str = "every_frame"
    time_major: bool = False

    @property
    def is_causal(self):
        return all(layer.kind in CAUSAL for layer in self.layers)

    @property
    def is_sound(self):
        kinds = [layer.kind for layer in self.layers]
        unrolled_steps_are_frames = self.frames == 3 and CHANGE_THE_LENGTH.isdisjoint(kinds)
        return not any(
            [
                self.frames != "open" and not NEED_OPEN_TIME.isdisjoint(kinds),
                self.frames == 1 and not NEED_SEVERAL_FRAMES.isdisjoint(kinds),
                "unrolled" in kinds and not unrolled_steps_are_frames,
                {"masked", "with_lengths"} & set(kinds) and not CHANGE_THE_LENGTH.isdisjoint(kinds),
                any(layer.joined and layer.kind in CHANGE_THE_LENGTH for layer in self.layers),
                "recurrence" not in kinds,  # so that there is a state to keep
                self.time_major and (self.frames != "open" or "masked" in kinds),
            ]
        )


def drawn(seed):
    draw = random.Random(seed)
    has_an_obstacle = draw.random() < 0.35
    while True:
        kinds = [
            *draw.choices(CAUSAL, k=draw.randint(1, 4)),
            "recurrence",
            *draw.choices(NOT_CAUSAL, k=has_an_obstacle),
        ]
        draw.shuffle(kinds)
        layers = (Layer(kind, draw.randrange(10**4), draw.choice([None, None, "sum", "gate"])) for kind in kinds)
        cascade = Cascade(tuple(layers), seed, **{name: draw.choice(options) for name, options in CONDITIONS.items()})
        if cascade.is_sound:
            return cascade


def shrunk(cascade, fails):
    """A cascade that still fails, with no layer to spare."""
    while True:
        fewer = (cascade.layers[:place] + cascade.layers[place + 1 :] for place in range(len(cascade.layers)))
        plainer = [
            *(cascade._replace(layers=layers) for layers in fewer),
            *(cascade._replace(**{name: options[0]}) for name, options in CONDITIONS.items()),
        ]
        smaller = next((other for other in plainer if other != cascade and other.is_sound and fails(other)), None)
        if smaller is None:
            return cascade
        cascade = smaller


def computed(cascade, backend):
    b, x = backend, backend.input("x")
    x = b.transpose(x, [1, 0, 2]) if cascade.time_major else x
    for layer in cascade.layers:
        y = getattr(_Layers(b, layer.seed), layer.kind)(x)
        x = b.add(x, y) if layer.joined == "sum" else b.multiply(x, b.sigmoid(y)) if layer.joined else y
    return b.take(x, b.constant(-1), 1) if cascade.ending == "last_frame" else x


class _Layers:
    def __init__(self, backend, seed):
        self.b, self._seed, self._rng = backend, seed, np.random.default_rng(seed)
        self._size, self._dilation = int(self._rng.integers(2, 5)), int(self._rng.integers(1, 4))
        self._reach = (self._size - 1) * self._dilation

    def _weights(self, *shape):
        return self.b.constant(self._rng.integers(-24, 24, shape) / 64)

    def _padded(self, x, front, back=0, fill=0.0):
        return self.b.pad(x, [0, front, 0], [0, back, 0], fill)

    def _over_time(self, x, window):
        y = window(self.b.expand(self.b.transpose(x, [0, 2, 1]), 3))
        return self.b.transpose(self.b.take(y, self.b.constant(0), 3), [0, 2, 1])

    def _convolved(self, x, shape=(WIDTH, WIDTH), **settings):
        weights, settings = self._weights(*shape, self._size, 1), {"dilation": self._dilation, **settings}
        return self._over_time(x, lambda planes: self.b.convolve(planes, weights, **settings))

    def _recurrent(self, x, width=WIDTH, hidden=WIDTH, **choices):
        draw = random.Random(self._seed)
        usual = {
            "cell": draw.choice(["GRU", "GRU", "LSTM", "RNN"]),
            "form": draw.choice(["joined", "counted", "buffer"]),
            "reset_after": draw.random() < 0.5,
            "start": draw.choice(["zeros", "zeros", "constant", "fed"]) if hidden == WIDTH else "zeros",
        }
        return Program(Recipe(self._seed, width=width, hidden=hidden, **usual | choices), self.b).layer(x)

    def _reshaped(self, y, x, *sizes):
        return self.b.reshape(y, [self.b.size(x, 0), self.b.size(x, 1), *sizes])

    def convolution(self, x):
        return self.b.tanh(self._convolved(self._padded(x, self._reach)))

    def convolution_in_blocks(self, x):
        return self._convolved(self._padded(x, self._reach), spelling="blocks")

    def depthwise(self, x):
        return self._convolved(self._padded(x, self._reach, fill=0.5), (WIDTH, 1, 1))

    def separable(self, x):
        return self.dense(self.depthwise(x))

    def over_frequency_too(self, x):
        planes = self.b.pad(self.b.expand(x, 1), [0, 0, self._reach, 1], [0, 0, 0, 1])
        y = self.b.convolve(planes, self._weights(1, 1, self._size, 3), self._dilation)
        return self.b.take(y, self.b.constant(0), 1)

    def own_padding(self, x):
        return self._convolved(x, padding="front")

    def _behind(self, past, x):
        return self._convolved(self.b.concat([self.b.spread(past, [self.b.size(x, 0), self._reach, WIDTH]), x], 1))

    def zeros_in_front(self, x):
        return self._behind(self.b.constant(0.0), x)

    def learned_past(self, x):
        return self._behind(self._weights(self._reach, WIDTH), x)

    def padded_then_cropped(self, x):
        return self.b.part(self._convolved(self._padded(x, self._reach, self._reach)), 1, None, -self._reach)

    def work_behind_the_padding(self, x):
        """The padding is no longer zero at the first convolution, and the second pads again."""
        y = self.b.sigmoid(self.dense_on_rows(self._padded(x, self._reach + 1)))
        return self._convolved(self._padded(self._convolved(y), self._reach - 1))

    def delayed(self, x):
        return self.b.part(self._padded(x, self._size), 1, None, -self._size)

    def cropped_then_padded(self, x):
        return self._padded(self.b.part(x, 1, None, -1), 1)

    def padded_pool(self, x):
        return self._over_time(self._padded(x, self._size - 1), lambda planes: self.b.pool(planes, self._size, 1))

    def transposed(self, x):
        weights = self._weights(WIDTH, WIDTH, self._size, 1)
        y = self._over_time(x, lambda planes: self.b.spread_out(planes, weights, 1))
        return self.b.part(y, 1, None, 1 - self._size)

    def upsampled(self, x):
        halves = self.b.reshape(self.b.matmul(x, self._weights(WIDTH, 2 * WIDTH)), [self.b.size(x, 0), -1, WIDTH])
        y = self._reshaped(self.recurrence(self.convolution(halves)), x, 2 * WIDTH)
        return self.b.matmul(y, self._weights(2 * WIDTH, WIDTH))

    def dense(self, x):
        return self.b.add(self.b.matmul(x, self._weights(WIDTH, WIDTH)), self._weights(WIDTH))

    def dense_on_rows(self, x):
        return self._reshaped(self.dense(self.b.reshape(x, [-1, WIDTH])), x, WIDTH)

    def normalised(self, x):
        return self.b.softmax(self.b.subtract(x, self.b.reduce("mean", x, 2, True)), 2)

    def features_reversed(self, x):
        return self.b.part(x, 2, None, None, -1)

    def conditioned(self, x):
        b = self.b
        speaker = b.spread(b.expand(b.input("speaker"), 1), [b.size(x, 0), b.size(x, 1), 2])
        return b.matmul(b.concat([x, speaker], 2), self._weights(WIDTH + 2, WIDTH))

    def both_ways_in_a_frame(self, x):
        bins = self.b.reshape(x, [-1, 2, 2])
        runs = (self._recurrent(bins, 2, 2, direction=direction) for direction in ("forward", "reversed"))
        return self._reshaped(self.b.add(*runs), x, WIDTH)

    def for_each_bin(self, x):
        b = self.b
        rows = b.reshape(b.transpose(self._reshaped(x, x, 2, 2), [0, 2, 1, 3]), [-1, b.size(x, 1), 2])
        y = b.reshape(self._recurrent(rows, 2, 2), [b.size(x, 0), 2, -1, 2])
        return self._reshaped(b.transpose(y, [0, 2, 1, 3]), x, WIDTH)

    def recurrence(self, x):
        return self._recurrent(x)

    def masked(self, x):
        return self._recurrent(x, mask="flags")

    def with_lengths(self, x):
        return self._recurrent(x, mask="lengths", masked_output="zero")

    def unrolled(self, x):
        return self._recurrent(x, form="unrolled", start="fed")

    def state_before(self, x):
        b, y = self.b, self.recurrence(x)
        start = b.expand(b.input("state0"), 1)
        return b.subtract(y, b.part(b.concat([start, y], 1), 1, None, -1))

    def same(self, x):
        return self._convolved(x, padding="same")

    def valid(self, x):
        return self._convolved(x)

    def look_ahead(self, x):
        return self._convolved(self._padded(x, self._reach - 1, 1))

    def strided(self, x):
        return self._convolved(self._padded(x, self._reach), stride=2)

    def pooled(self, x):
        return self._over_time(x, lambda planes: self.b.pool(planes, 2, 2))

    def every_other(self, x):
        return self.b.stride(x, 2)

    def attention(self, x):
        return self.b.matmul(self.b.softmax(self.b.matmul(x, self.b.transpose(x, [0, 2, 1])), 2), x)

    def centred(self, x):
        return self.b.subtract(x, self.b.reduce("mean", x, 1, True))

    def running_sum(self, x):
        return self.b.running_sum(x)

    def backward(self, x):
        return self._recurrent(x, direction="reversed")

    def reversed(self, x):
        return self.b.stride(x, -1)

    def by_its_length(self, x):
        return self.b.multiply(x, self.b.cast(self.b.size(x, 1), np.float32))

    def with_its_first(self, x):
        return self.b.subtract(x, self.b.part(x, 1, 0, 1))

    def with_its_last(self, x):
        return self.b.add(x, self.b.part(x, 1, -1, None))

    def flattened_in_pairs(self, x):
        pairs = self.b.reshape(x, [self.b.size(x, 0), -1, 2 * WIDTH])
        return self._reshaped(self.b.matmul(pairs, self._weights(2 * WIDTH, 2 * WIDTH)), x, WIDTH)
