"""A model in one expression. The names of its parameters say which inputs it has and how they are fed."""

import copy
import inspect
from collections import namedtuple
from functools import partial

import numpy as np
from common.inputs import saturating_values

FORWARD, REVERSE, BIDIRECTIONAL = "forward", "reverse", "bidirectional"
TWO_NODES = FORWARD, REVERSE  # each gathers x under the mask, or broadcasts it against its own state
WIDTH, HIDDEN, WORDS = 4, 6, 20
RUN_SIZES = ((5, 7), (1, 1), (3, 12))  # batch and steps, where the model leaves them free

# `axes` spells the shape: batch N, steps T, input width I, hidden size H, and G for a group of sequences.
# `fill` takes a Draw, the shape, and which steps [N, T] are real rather than padding.
Kind = namedtuple("Kind", "axes dtype fill")
# Each field is a function from a shape to values.
Draw = namedtuple("Draw", "features state words")


def _moderate(rng):
    """It keeps gates on their slopes, where each weight shows in the result."""
    return Draw(rng.standard_normal, partial(rng.uniform, -1, 1), partial(rng.integers, 1, WORDS))


def _saturating(rng):
    integers = partial(saturating_values, rng, dtype=int)
    return _moderate(rng)._replace(features=integers, state=integers)


def _features(draw, shape, real):
    return draw.features(shape)


def _state(draw, shape, real):
    return draw.state(shape)


def _lengths(draw, shape, real):
    return real.sum(axis=1)


def _padded_with(value):
    return lambda draw, shape, real: np.where(real[..., np.newaxis], draw.features(shape), value)


def _huge_where_empty(draw, shape, real):
    """An empty row must hand back its state untouched. In the others, rounding at 1e5 would outweigh any bound."""
    return draw.state(shape) * np.where(real.any(axis=1, keepdims=True), 1, 1e5)


INPUTS = {
    "x": Kind("NTI", "float32", _features),
    "x2": Kind("NTI", "float32", _features),
    "x_time_major": Kind("TNI", "float32", _features),
    "x_groups": Kind("NGTI", "float32", _features),
    "x_step": Kind("NI", "float32", _features),
    "x_zero_padded": Kind("NTI", "float32", _padded_with(0)),
    "x_nan_padded": Kind("NTI", "float32", _padded_with(np.nan)),
    "h0": Kind("NH", "float32", _state),
    "h1": Kind("NH", "float32", _state),
    "h0_huge": Kind("NH", "float32", _huge_where_empty),
    "lengths": Kind("N", "int32", _lengths),
    "lengths_i64": Kind("N", "int64", _lengths),
    "lengths_f32": Kind("N", "float32", _lengths),
    "mask": Kind("NT", "bool", lambda draw, shape, real: real),
    "tokens": Kind("NT", "int32", lambda draw, shape, real: draw.words(shape) * real),
    "flag": Kind("", "bool", lambda draw, shape, real: len(real) > 1),  # false in the run with one row
}


class Scenario:
    """`build(kit, *inputs)` returns the outputs. `ir` holds the fields of the Structure that they must become."""

    def __init__(self, build, sequences=(FORWARD,), *, batch=None, steps=None, width=WIDTH, hidden=HIDDEN, **ir):
        self.build = build
        self.weight_bound = ir.pop("weight_bound", 0.8)  # unbounded gates overflow unless it is small
        self.needs_a_step = ir.pop("needs_a_step", False)  # TensorFlow cannot stack no steps of an open batch
        self.sizes = {"N": batch, "T": steps, "I": width, "H": hidden, "G": 2}
        self.inputs = {name: INPUTS[name] for name in list(inspect.signature(build).parameters)[1:]}
        self.ir = dict(ir, sequences=None if sequences is None else list(sequences))

    def but(self, **ir):
        """The same model, with other fields in its Structure."""
        other = copy.copy(self)
        other.ir = {**self.ir, **ir}
        return other

    def scanned(self, reason=""):
        """The same model, as one loop that the standard target leaves. OpenVINO may find a cell in its body."""
        return self.but(sequences=[], cells=None, loops=1, scanned=True, reason=f"{reason}.*--target kernel")

    def needing_the_kernel(self, reason):
        """The same model, which the standard target leaves for this reason."""
        return self.but(kernel_only=True, reason=f"{reason}.*--target kernel")

    def structure(self, static):
        """The fields of its Structure. `if_static` holds those that differ once all shapes are known."""
        fields = dict(self.ir)
        changes = fields.pop("if_static", {})
        return {**fields, **changes} if static else fields

    def signature(self):
        """(name, shape, dtype) of each input."""
        return [(name, [self.sizes[axis] for axis in kind.axes], kind.dtype) for name, kind in self.inputs.items()]

    def weight(self, rng, shape):
        """Distinct values, smaller in a large matrix so that the gates do not saturate."""
        bound = min(self.weight_bound, 2.5 / np.sqrt(shape[0] if len(shape) > 1 else 1))
        return rng.uniform(-bound, bound, shape).astype(np.float32)

    def batch_axes(self):
        """None, if the model has a batch other than 1 built in."""
        if self.sizes["N"] not in (None, 1):
            return None
        return {name: kind.axes.index("N") for name, kind in self.inputs.items() if "N" in kind.axes}

    def feeds(self, rng, empty_rows=True):
        runs = [*((_moderate(rng), sizes) for sizes in RUN_SIZES), (_saturating(rng), RUN_SIZES[0])]
        return [self._feed(rng, draw, *sizes, empty_rows) for draw, sizes in runs]

    def _feed(self, rng, draw, batch, steps, empty_rows):
        batch, steps = self.sizes["N"] or batch, self.sizes["T"] or steps
        sizes = dict(self.sizes, N=batch, T=steps)
        real = _real_steps(rng, batch, steps)
        if not empty_rows:
            real[~real.any(axis=1), 0] = True
        if any(name.startswith("lengths") for name in self.inputs):
            real = np.arange(steps) < real.sum(axis=1, keepdims=True)
        return {
            name: np.asarray(kind.fill(draw, [sizes[axis] for axis in kind.axes], real), kind.dtype)
            for name, kind in self.inputs.items()
        }


def _real_steps(rng, batch, steps):
    """Five rows show all: a full one, padding in front, an empty one, padding behind, and holes. Fewer have no full."""
    time = np.arange(steps)
    rows = [time >= 0, time >= steps // 3, time < 0, time <= steps // 2, time % 3 != 1]
    rows = rows[1 if batch < len(rows) else 0 :] + list(rng.uniform(size=(batch, steps)) < 0.6)
    return np.array(rows[:batch])
