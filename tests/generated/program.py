"""What a recipe computes, written once for both backends, and what it is fed."""

from functools import partial

import numpy as np

WORDS = 3000  # far beyond the whole numbers that bf16 and f16 hold
SENTINEL = 1001.25  # marks padding; in bf16 and f16 it equals its neighbour below
HUGE = 2.0**40
STATES = ("state0", "state1", "memory0", "memory1")
GATES = {"GRU": 3, "LSTM": 4, "RNN": 1}


class Program:
    def __init__(self, recipe, backend):
        self.r, self.b, self._known = recipe, backend, {}
        self._rng = np.random.default_rng(recipe.seed)

    def weights(self, name, *shape):
        """They survive saving in f16, and none is 0. The same name gives the same values."""
        if name not in self._known:
            bound = 16 if "relu" in self.r.activations or self.r.hidden > 4 else 48
            self._known[name] = (self._rng.integers(-bound, bound, shape) + 0.5) / 64
        return self.b.constant(self._known[name])

    def outputs(self):
        r, b = self.r, self.b
        self.weights("words", WORDS, r.width)
        self._draw_cells()
        x, flags = self._source(), self._flags()
        runs = [self._run("forward", x, flags, "forward" if r.direction == "both" else r.direction)]
        runs += [self._run("backward", x, flags, "reversed")] if r.direction == "both" else []
        every_step = b.concat([run[0] for run in runs], 2) if runs[1:] else runs[0][0]
        finals = [value for run in runs for value in run[1]]
        return [
            *([] if r.outputs == "final" else [self._tail(every_step)]),
            *([] if r.outputs == "every_step" else finals),
        ]

    def layer(self, x):
        """The recurrence alone, for x [N, T, I]."""
        self._draw_cells()
        return self._run("forward", x, self._flags(), self.r.direction)[0]

    def _draw_cells(self):
        """At once, as a loop of no steps would not draw them."""
        for name in ("forward", "backward"):
            for layer, cell in enumerate(self.r.cells):
                self._draw_cell(f"{name}{layer}", GATES[cell], self.r.hidden if layer else self.r.width)

    def _source(self):
        r, b = self.r, self.b
        if r.source == "features":
            return b.input("x")
        if r.source == "some_columns":
            return b.columns(b.concat([b.input("x"), b.tanh(b.input("x"))], 2), 1, 1 + r.width)
        if r.source == "branched":
            return b.branch(b.less(b.input("count"), b.constant(2)), b.input("x"))
        if r.source == "pooled_and_scaled":
            pooled = b.reduce("max", b.input("x"), 0, True)
            return b.add(b.multiply(pooled, self.weights("scale", r.steps, 1)), b.input("x"))
        if r.source == "ids_in_the_loop":
            return b.input("ids")
        if r.source == "ids_in_a_column":
            return self._embedded(b.index(b.input("columns"), b.constant(1), 2))
        ids = b.input("ids")
        if r.source == "ids_by_arithmetic":
            ids = b.subtract(b.floor(b.add(ids, b.constant(4097.5))), b.constant(4097.0))
        return self._embedded(ids)

    def _embedded(self, ids):
        return self.b.take(self.weights("words"), self.b.cast(ids, np.int32), 0)

    def _lengths(self):
        if self.r.mask == "float_lengths":  # counted from 300, so that bf16 would round them
            return self.b.cast(self.b.subtract(self.b.input("ends"), self.b.constant(300.0)), np.int32)
        return self.b.input("lengths")

    def _flags(self):
        r, b = self.r, self.b
        if r.mask == "sentinel":
            return b.not_equal(b.index(b.input("marks"), b.constant(0), 2), b.constant(SENTINEL))
        if r.mask == "product":
            return b.cast(b.input("flags"), np.float32)
        return b.input("flags") if r.mask == "flags" else None

    def _turned(self, sequence, direction):
        if direction == "reversed_rows":
            return self.b.reverse_rows(sequence, self._lengths())
        return self.b.stride(sequence, -1) if direction == "reversed" else sequence

    def _run(self, name, x, flags, direction):
        r, b = self.r, self.b
        steps = b.size(x, 1)
        captured = {"x": self._turned(x, direction), "last": b.subtract(steps, b.constant(1))}
        if flags is not None:
            captured["flags"] = self._turned(flags, direction)
        elif r.mask:
            captured["lengths"] = self._lengths()
        starts = [self._start(x, layer) for layer in range(r.layers)]
        fills = [0.0] * bool(r.mask and r.masked_output == "repeated") + [0.5] * bool(r.extra)
        starts += [b.spread(b.constant(fill), [b.size(starts[-1], 0), r.hidden]) for fill in fills]
        memories = [self._start(x, layer, "memory") for layer, cell in enumerate(r.cells) if cell == "LSTM"]

        def body(t, seen, values):
            t = b.subtract(seen["last"], t) if direction == "count_down" else t
            return self._step(name, t, seen, values[: len(starts)], values[len(starts) :])

        count = b.input("count") if r.trips == "fed" else steps
        finals, every_step = b.loop(r.form, count, captured, starts + memories, body, r.hidden)
        return self._turned(every_step, direction), finals if r.last_c else finals[: len(starts)]

    def _start(self, x, layer, name="state"):
        r, b = self.r, self.b
        if r.start in ("fed", "huge"):
            return b.input(f"{name}{layer}")
        row = b.constant(
            0.0 if r.start == "zeros" else np.arange(r.hidden)[None] / 16 - (0.5 if name == "state" else 1)
        )
        return b.spread(row, [b.size(x, 0), r.hidden])

    def _step(self, name, t, seen, values, memories):
        r, b = self.r, self.b
        x, live = getattr(b, r.read)(seen["x"], t, 1), None
        x = self._embedded(x) if r.source == "ids_in_the_loop" else x
        x = b.spread(x, [b.size(values[0], 0), r.width]) if r.one_row == "x_spread" else x
        if r.mask:
            live = b.expand(
                getattr(b, r.read)(seen["flags"], t, 1) if "flags" in seen else b.less(t, seen["lengths"]), 1
            )
        following, remembered = [], []
        for layer, (cell, old) in enumerate(zip(r.cells, values, strict=False)):
            if cell == "LSTM":
                x, c = self._lstm(f"{name}{layer}", x, old, old_c := memories[len(remembered)])
                remembered.append(self._masked(live, c, old_c))
            else:
                x = (self._gru if cell == "GRU" else self._rnn)(f"{name}{layer}", x, old)
            following.append(self._masked(live, x, old))
        output = state = following[-1]
        if r.mask and r.masked_output == "zero":
            output = self._masked(live, x, b.constant(0.0))
        elif r.mask and r.masked_output == "repeated":
            following.append(output := self._masked(live, b.tanh(x), values[r.layers]))
        if r.memory == "shown" and remembered:
            output = b.add(output, remembered[-1])
        if r.extra:
            following.append({"lagging": old, "twin": state, "sum": b.add(values[-1], output)}[r.extra])
        return following + remembered, output

    def _masked(self, live, new, old):
        b = self.b
        if live is None or self.r.mask != "product":
            return new if live is None else b.select(live, new, old)
        return b.add(b.multiply(live, new), b.multiply(b.subtract(b.constant(1.0), live), old))

    def _draw_cell(self, name, gates, width):
        for part, rows in (("x", width), ("h", self.r.hidden), ("bx", 1), ("bh", 1)):
            self.weights(name + part, gates, rows, self.r.hidden)

    def _joined(self, name, parts, gates):
        return self.b.constant(np.concatenate([np.hstack(self._known[name + part][gates]) for part in parts]))

    def _layer(self, name, operand, part, gates):
        """One result for each of the gates."""
        b, groups = self.b, [[gate] for gate in gates] if self.r.kernels == "separate" else [gates]
        results = []
        for group in groups:
            weights = self._joined(name, part, group)
            if self.r.kernels == "columns":
                product = b.transpose(b.matmul(b.transpose(weights, [1, 0]), b.transpose(operand, [1, 0])), [1, 0])
            else:
                product = b.matmul(operand, weights)
            total = b.add(product, self._joined(name, ["b" + part[0]], group))
            results += b.split(total, len(group), 1) if group[1:] else [total]
        return results

    def _activation(self, name, x):
        if name == "hard_sigmoid":
            return self.b.clip(self.b.add(self.b.multiply(x, self.b.constant(0.25)), self.b.constant(0.5)))
        return getattr(self.b, name)(x)

    def _sums(self, name, x, h, gates):
        b = self.b
        if self.r.kernels == "joint":
            return self._layer(name, b.concat([x, h], 1), "xh", gates)
        return [*map(b.add, self._layer(name, x, "x", gates), self._layer(name, h, "h", gates))]

    def _rnn(self, name, x, h):
        return self._activation(self.r.activations.split()[1], *self._sums(name, x, h, [0]))

    def _lstm(self, name, x, h, c):
        r, b = self.r, self.b
        gate, squash = (partial(self._activation, function) for function in r.activations.split())
        i, g, f, o = self._sums(name, x, h, [0, 1, 2, 3])

        def peeping(total, memory, place):
            weights = b.constant(np.arange(r.hidden)[::-1] / 16 - place / 4)
            return b.add(total, b.multiply(weights, memory)) if "peepholes" in r.memory else total

        i, f = peeping(i, c, 1), gate(peeping(b.add(f, b.constant(1.0)), c, 2))
        if r.blend == "keep":
            c = b.add(b.multiply(c, f), b.multiply(gate(i), squash(g)))
        elif r.blend == "move":  # coupled gates
            c = b.add(c, b.multiply(gate(i), b.subtract(squash(g), c)))
        else:
            c = b.subtract(b.multiply(f, c), b.multiply(squash(g), gate(i)))
        c = b.clip(c, -0.5, 0.5) if "clipped" in r.memory else c
        return b.multiply(squash(c), gate(peeping(o, c, 3))), c

    def _gru(self, name, x, h):
        r, b = self.r, self.b
        gate, squash = r.activations.split()
        if r.kernels == "joint":
            both = b.add(
                b.matmul(b.concat([x, h], 1), self._joined(name, "xh", [0, 1])), self._joined(name, ["bx"], [0, 1])
            )
            z, reset = b.split(self._activation(gate, both), 2, 1)
            (argument,) = self._layer(name, b.concat([x, b.multiply(reset, h)], 1), "xh", [2])
        else:
            *inputs, from_x = self._layer(name, x, "x", [0, 1, 2])
            recurrent = self._layer(name, h, "h", [0, 1, 2] if r.reset_after else [0, 1])
            z, reset = (self._activation(gate, b.add(*pair)) for pair in zip(inputs, recurrent, strict=False))
            from_h = (
                b.multiply(reset, recurrent[2])
                if r.reset_after
                else self._layer(name, b.multiply(reset, h), "h", [2])[0]
            )
            argument = b.add(from_x, from_h)
        c = self._activation(squash, argument)
        if r.blend == "keep" or r.flaw:
            share = b.subtract(
                b.constant(2.0 if r.flaw == "blend_from_two" else 1.0), reset if r.flaw == "blend_by_reset" else z
            )
            return b.add(b.multiply(share, c), b.multiply(z, b.tanh(h) if r.flaw == "other_state" else h))
        if r.blend == "move":
            return b.add(h, b.multiply(z, b.subtract(c, h)))
        return b.subtract(c, b.multiply(b.subtract(c, h), z))

    def _tail(self, y):
        b, (kind, _, step) = self.b, (self.r.tail or "").partition(" ")
        match kind:
            case "dense":
                return b.matmul(y, self.weights("dense", self.r.hidden * (1 + (self.r.direction == "both")), 2))
            case "stride":
                y = b.stride(y, int(step))
                return b.multiply(y, b.cast(b.size(y, 1), np.float32))  # its inferred length counts too
            case "last":
                return b.index(y, b.subtract(b.size(y, 1), b.constant(1)), 1)
            case "by_lengths":
                return b.take_by_rows(y, b.subtract(self._lengths(), b.constant(1)))
            case "pooled":
                return b.reduce("max", y, 2, False)
        return y


def signature(recipe):
    """Each input's axes and type. N is the batch, n a batch that may be one row, T the steps and I the width."""
    rows = {name: "n" if (recipe.one_row or "").startswith(name) else "N" for name in ("x", "state", "mask")}
    return {
        "x": ([rows["x"], "T", "I"], np.float32),
        "ids": ([rows["x"], "T"], np.float32),
        "columns": ([rows["x"], "T", 2], np.float32),
        "marks": (["N", "T", 1], np.float32),
        "flags": ([rows["mask"], "T"], bool),
        "lengths": (["N"], np.int32),
        "ends": (["N"], np.float32),
        "count": ([], np.int32),
        **dict.fromkeys(STATES, ([rows["state"], recipe.hidden], np.float32)),
    }


def feed(recipe, batch, steps, rng):
    sizes = {"N": batch, "n": 1, "T": steps, "I": recipe.width}
    shapes = {name: [sizes.get(axis, axis) for axis in axes] for name, (axes, _) in signature(recipe).items()}
    lengths, live = rng.integers(0, steps + 1, batch), rng.random((batch, steps)) < 0.6
    values = {name: rng.uniform(-1, 1, shapes[name]) for name in ("x", *STATES)}
    values |= {name: rng.integers(0, WORDS, shapes[name]) for name in ("ids", "columns")}
    if recipe.start == "huge" and batch:  # in a row with no live step, which must hand it back untouched
        lengths[0], live[0] = 0, False
        values["state0"][0] *= HUGE
        values["memory0"][0] *= HUGE
    values |= {
        "marks": np.where(live, SENTINEL - 0.125, SENTINEL)[..., None],
        "flags": live if recipe.one_row != "mask" else np.zeros((1, steps), bool) | live[:1].any(0),
        "lengths": lengths,
        "ends": lengths + 300,
        "count": rng.integers(0, steps + 1),
    }
    return {name: np.asarray(values[name], dtype) for name, (_, dtype) in signature(recipe).items()}
