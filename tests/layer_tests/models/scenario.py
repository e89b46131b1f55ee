"""A model in one expression. The names of its parameters say which inputs it has and how they are fed."""

import copy
import inspect
from collections import namedtuple

import numpy as np

FORWARD, REVERSE, BIDIRECTIONAL = "forward", "reverse", "bidirectional"
TWO_NODES = FORWARD, REVERSE  # each gathers x under the mask, or broadcasts it against its own state
WIDTH, HIDDEN, WORDS = 4, 6, 20
RUN_SIZES = ((5, 7), (1, 1), (3, 12))  # batch and steps, where the model leaves them free

# `axes` spells the shape: batch N, steps T, input width I, hidden size H, and G for a group of sequences.
# `fill` takes a generator, the shape, and which steps [N, T] are real rather than padding.
Kind = namedtuple("Kind", "axes dtype fill")


def _features(rng, shape, real):
    return rng.standard_normal(shape)


def _state(rng, shape, real):
    return rng.uniform(-1, 1, shape)


def _lengths(rng, shape, real):
    return real.sum(axis=1)


def _padded_with(value):
    return lambda rng, shape, real: np.where(real[..., np.newaxis], rng.standard_normal(shape), value)


def _huge_where_empty(rng, shape, real):
    """An empty row must hand back its state untouched. In the others, rounding at 1e5 would outweigh any bound."""
    return rng.uniform(-1, 1, shape) * np.where(real.any(axis=1, keepdims=True), 1, 1e5)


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
    "mask": Kind("NT", "bool", lambda rng, shape, real: real),
    "tokens": Kind("NT", "int32", lambda rng, shape, real: rng.integers(1, WORDS, shape) * real),
    "flag": Kind("", "bool", lambda rng, shape, real: len(real) > 1),  # false in one run of the three
}


class Scenario:
    """`build(kit, *inputs)` returns the outputs. `ir` holds the fields of the Structure that they must become."""

    def __init__(self, build, sequences=(FORWARD,), *, batch=None, steps=None, width=WIDTH, hidden=HIDDEN, **ir):
        self.build = build
        self.weight_bound = ir.pop("weight_bound", 0.8)  # unbounded gates overflow unless it is small
        self.sizes = {"N": batch, "T": steps, "I": width, "H": hidden, "G": 2}
        self.inputs = {name: INPUTS[name] for name in list(inspect.signature(build).parameters)[1:]}
        self.ir = dict(ir, sequences=None if sequences is None else list(sequences))

    def but(self, **ir):
        """The same model, with other fields in its Structure."""
        other = copy.copy(self)
        other.ir = {**self.ir, **ir}
        return other

    def refused(self, reason):
        """The same model, as one loop that stays. OpenVINO may find a cell in its body."""
        return self.but(sequences=[], cells=None, loops=1, reason=reason)

    def signature(self):
        """(name, shape, dtype) of each input."""
        return [(name, [self.sizes[axis] for axis in kind.axes], kind.dtype) for name, kind in self.inputs.items()]

    def weight(self, rng, shape):
        """Distinct values, smaller in a large matrix so that the gates do not saturate."""
        bound = min(self.weight_bound, 2.5 / np.sqrt(shape[0] if len(shape) > 1 else 1))
        return rng.uniform(-bound, bound, shape).astype(np.float32)

    def feeds(self, rng, run_sizes=RUN_SIZES):
        return [self._feed(rng, self.sizes["N"] or batch, self.sizes["T"] or steps) for batch, steps in run_sizes]

    def _feed(self, rng, batch, steps):
        sizes = dict(self.sizes, N=batch, T=steps)
        real = _real_steps(rng, batch, steps)
        if any(name.startswith("lengths") for name in self.inputs):
            real = np.arange(steps) < real.sum(axis=1, keepdims=True)
        return {
            name: np.asarray(kind.fill(rng, [sizes[axis] for axis in kind.axes], real), kind.dtype)
            for name, kind in self.inputs.items()
        }


def _real_steps(rng, batch, steps):
    """Five rows show all: a full one, padding in front, an empty one, padding behind, and holes. Fewer have no full."""
    time = np.arange(steps)
    rows = [time >= 0, time >= steps // 3, time < 0, time <= steps // 2, time % 3 != 1]
    rows = rows[1 if batch < len(rows) else 0 :] + list(rng.uniform(size=(batch, steps)) < 0.6)
    return np.array(rows[:batch])
