"""Writes a GRU as a TensorFlow graph in a drawn spelling, optionally with one thing changed."""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf
from hypothesis import strategies as st

v1 = tf.compat.v1


@dataclass(frozen=True)
class Spelling:
    sizes: tuple  # N, T, I, H
    static: tuple  # whether N and T are
    layers: int
    reset_after: bool
    kernels: str
    product: str
    order: tuple
    cut: str
    bias: bool
    blend: str
    candidate: str
    driver: str
    control_flow_v2: bool
    mask: str
    masked_output: str
    direction: str
    start: str
    packed_state: bool
    outputs: tuple
    seed: int


BLENDS = {
    "keep": lambda w, z, h, c: w.add(w.multiply(z, h), w.multiply(w.subtract(w.number(1), z), c)),
    "replace": lambda w, z, h, c: w.add(w.multiply(w.subtract(w.number(1), z), h), w.multiply(c, z)),
    "move": lambda w, z, h, c: w.add(h, w.multiply(z, w.subtract(c, h))),
    "pull": lambda w, z, h, c: w.subtract(c, w.multiply(w.subtract(c, h), z)),
    "expanded": lambda w, z, h, c: w.subtract(w.add(w.multiply(h, z), c), w.multiply(z, c)),
    "negated": lambda w, z, h, c: w.add(w.multiply(z, c), w.multiply(w.add(-z, w.number(1)), h)),
}
PRODUCTS = {
    "matmul": lambda x, weights: x @ weights,
    "transposed": lambda x, weights: tf.matmul(x, weights.T.copy(), transpose_b=True),
    "einsum": lambda x, weights: tf.einsum("bi,oi->bo", x, weights.T.copy()),
    "tensordot": lambda x, weights: tf.tensordot(x, weights, 1),
    "columns": lambda x, weights: tf.transpose(weights.T.copy() @ tf.transpose(x)),
}

spellings = st.builds(
    Spelling,
    sizes=st.tuples(st.integers(1, 4), st.integers(2, 4), st.integers(1, 4), st.integers(1, 4)),
    static=st.tuples(st.booleans(), st.booleans()),
    layers=st.sampled_from([1, 1, 2]),
    reset_after=st.booleans(),
    kernels=st.sampled_from(["packed", "separate", "joint", "projected"]),
    product=st.sampled_from(list(PRODUCTS)),
    order=st.permutations("zrc").map(tuple),
    cut=st.sampled_from(["split", "index", "slice"]),
    bias=st.booleans(),
    blend=st.sampled_from(list(BLENDS)),
    candidate=st.sampled_from(["tanh", "tanh", "relu", "sigmoid"]),
    driver=st.sampled_from(["tensor_array", "index", "gather", "scan", "unrolled"]),
    control_flow_v2=st.booleans(),
    mask=st.sampled_from(["none", "lengths", "flags", "arithmetic"]),
    masked_output=st.sampled_from(["state", "zero"]),
    direction=st.sampled_from(["forward", "reversed", "count_down", "reversed_rows"]),
    start=st.sampled_from(["zeros", "constant", "fed"]),
    packed_state=st.sampled_from([False, False, True]),
    outputs=st.sampled_from([("all",), ("final",), ("all", "final")]),
    seed=st.integers(0, 2**16),
)


class Writer:
    """Makes the operations. Each is a site, and the chosen site is written wrongly in the chosen way."""

    _BINARY = (tf.add, tf.subtract, tf.multiply, tf.maximum)
    _UNARY = (tf.sigmoid, tf.tanh, tf.nn.relu, tf.identity, tf.nn.softsign, lambda x: tf.clip_by_value(x, -0.5, 0.5))

    def __init__(self, site=None, way=0):
        self.sites, self._site, self._way, self._values = 0, site, way, []

    def _chosen(self):
        self.sites += 1
        return self.sites - 1 == self._site

    def one_of(self, right, *wrong):
        return wrong[self._way % len(wrong)] if self._chosen() else right

    def edge(self, value):
        """The value, or another of its shape."""
        value = tf.convert_to_tensor(value)
        alike = [other for other in self._values if other.graph is value.graph and other is not value]
        alike = [other for other in alike if other.shape.as_list() == value.shape.as_list()]
        self._values.append(value)
        return self.one_of(value, *alike[::-1], value * 2, value[::-1] if value.shape.rank else -value)

    def forget(self):
        """Values outside a loop's body must not come from inside it."""
        self._values = []

    def number(self, value):
        return tf.constant(self.one_of(value, value + 1, value - 0.5, -1 - value, value + 1e-3), tf.float32)

    def binary(self, right, a, b):
        return self.one_of(right, *(op for op in self._BINARY if op is not right))(self.edge(a), self.edge(b))

    def add(self, a, b):
        return self.binary(tf.add, a, b)

    def subtract(self, a, b):
        return self.binary(tf.subtract, a, b)

    def multiply(self, a, b):
        return self.binary(tf.multiply, a, b)

    def activation(self, name, x):
        right = getattr(tf.nn, name)
        return self.one_of(right, *self._UNARY)(self.edge(x))


class Cell:
    def __init__(self, spelling, writer, width, rng):
        self.s, self.w, self.hidden = spelling, writer, spelling.sizes[3]
        shapes = {
            "x": (width, self.hidden),
            "h": (self.hidden, self.hidden),
            "bx": (self.hidden,),
            "bh": (self.hidden,),
        }
        self.weights = {
            (kind, gate): rng.uniform(-1, 1, shape).astype("f") for kind, shape in shapes.items() for gate in "zrc"
        }

    def packed(self, kind, gates):
        return np.concatenate([self.weights[kind, gate] for gate in gates], -1)

    def dense(self, operand, weights, bias):
        product = PRODUCTS[self.s.product](self.w.edge(operand), weights)
        return self.w.add(product, bias) if self.s.bias else product

    def cut(self, joined, gates):
        size = self.hidden
        if self.s.cut == "split":
            return dict(zip(gates, tf.split(joined, len(gates), 1), strict=True))
        if self.s.cut == "index":
            return {gate: joined[:, place * size : (place + 1) * size] for place, gate in enumerate(gates)}
        return {gate: tf.slice(joined, [0, place * size], [-1, size]) for place, gate in enumerate(gates)}

    def parts(self, operand, kind, gates):
        groups = gates if self.s.kernels == "separate" else [gates]
        products = [self.dense(operand, self.packed(kind, group), self.packed(f"b{kind}", group)) for group in groups]
        return {
            gate: part
            for group, joined in zip(groups, products, strict=True)
            for gate, part in self.cut(joined, group).items()
        }

    def joint(self, x, h, gates):
        weights = np.concatenate([self.packed("x", gates), self.packed("h", gates)])
        return self.cut(self.dense(tf.concat([x, h], 1), weights, self.packed("bx", gates)), gates)

    def __call__(self, x, h, projected):
        s, w = self.s, self.w
        gates = [gate for gate in s.order if gate != "c"]
        joint = s.kernels == "joint" and not s.reset_after
        if joint:
            sums = self.joint(x, h, gates)
        else:
            inputs = self.cut(x, s.order) if projected else self.parts(x, "x", s.order)
            recurrent = self.parts(h, "h", s.order if s.reset_after else gates)
            sums = {gate: w.add(inputs[gate], recurrent[gate]) for gate in gates}
        z, r = (w.activation("sigmoid", sums[gate]) for gate in "zr")
        if joint:
            argument = self.joint(x, w.multiply(r, h), "c")["c"]
        elif s.reset_after:
            argument = w.add(inputs["c"], w.multiply(r, recurrent["c"]))
        else:
            argument = w.add(self.parts(w.multiply(h, r), "h", "c")["c"], inputs["c"])
        return BLENDS[s.blend](w, z, h, w.activation(s.candidate, argument))


class Network:
    """`graph` and `feed` hold the result."""

    def __init__(self, spelling, writer):
        self.s, self.w, self.rng, self.feed = spelling, writer, np.random.default_rng(spelling.seed), {}
        batch, steps, width, hidden = spelling.sizes
        self.cells = [Cell(spelling, writer, hidden if layer else width, self.rng) for layer in range(spelling.layers)]
        self.known = [
            batch if spelling.static[0] else None,
            steps if spelling.static[1] or spelling.driver == "unrolled" else None,
        ]
        (v1.enable_control_flow_v2 if spelling.control_flow_v2 else v1.disable_control_flow_v2)()
        try:
            with tf.Graph().as_default() as self.graph:
                results = self.build()
                self.outputs = [tf.identity(results[name], name).name for name in spelling.outputs]
        finally:
            v1.enable_control_flow_v2()

    def fed(self, name, values, leading):
        self.feed[f"{name}:0"] = values
        return v1.placeholder(values.dtype, [*self.known[:leading], *values.shape[leading:]], name)

    def build(self):
        s = self.s
        batch, steps, width, hidden = s.sizes
        x = self.fed("x", self.rng.uniform(-2, 2, (batch, steps, width)).astype("f"), 2)
        self.steps = self.known[1] or tf.shape(x)[1]
        flags = self.lengths = None
        if s.mask == "lengths" or s.direction == "reversed_rows":
            self.lengths = self.fed("lengths", self.rng.integers(0, steps + 1, batch, dtype=np.int32), 1)
        if s.mask in ("flags", "arithmetic"):
            flags = self.fed("flags", self.rng.random((batch, steps)) < 0.6, 2)
            flags = self.turned(tf.cast(flags, tf.float32) if s.mask == "arithmetic" else flags)
        states = []
        for layer in range(s.layers):
            values = self.rng.uniform(-1, 1, (batch, hidden)).astype("f")
            rows = [self.known[0] or tf.shape(x)[0], 1]
            starts = {
                "zeros": lambda rows=rows: tf.zeros([rows[0], hidden]),
                "constant": lambda rows=rows, values=values: tf.tile(values[:1], rows),
            }
            states.append(self.fed(f"state{layer}", values, 1) if s.start == "fed" else starts[s.start]())
        if s.kernels == "projected":
            x = tf.tensordot(x, self.cells[0].packed("x", s.order), 1) + self.cells[0].packed("bx", s.order)
        outputs, states = getattr(self, s.driver)(self.turned(x), flags, self.pack(states))
        self.w.forget()
        return {"all": self.w.one_of(self.turned, tf.identity)(outputs), "final": tf.concat(states, 1)}

    def turned(self, sequence):
        if self.s.direction == "reversed_rows":
            return tf.reverse_sequence(sequence, self.lengths, seq_axis=1)
        return tf.reverse(sequence, [self.w.one_of(1, 0)]) if self.s.direction == "reversed" else sequence

    def pack(self, states):
        return [tf.concat(states, 1)] if self.s.packed_state and self.s.driver != "unrolled" else states

    def step(self, t, x, flags, carried):
        s, w = self.s, self.w
        if s.mask == "lengths":
            flags = w.one_of(tf.less, tf.less_equal, tf.greater, tf.not_equal)(t, self.lengths)
        states = []
        for layer, state in enumerate(carried if len(carried) == s.layers else tf.split(carried[0], s.layers, 1)):
            x = self.cells[layer](x, state, s.kernels == "projected" and not layer)
            states.append(x)
        states = [self.masked(flags, new, old) for new, old in zip(self.pack(states), carried, strict=True)]
        zeroed = s.masked_output == "zero" or (s.packed_state and s.layers > 1)
        return self.masked(flags, x, tf.zeros_like(x)) if zeroed else states[-1], states

    def masked(self, flags, new, old):
        w = self.w
        if flags is None:
            return new
        if self.s.mask != "arithmetic":
            return tf.where(flags[:, None], w.edge(new), w.edge(old))
        return w.add(w.multiply(flags[:, None], new), w.multiply(w.subtract(w.number(1), flags[:, None]), old))

    def unrolled(self, x, flags, states):
        xs, outputs = tf.unstack(x, axis=1), {}
        for t in range(self.steps)[:: -1 if self.s.direction == "count_down" else 1]:
            read = xs[self.w.one_of(t, t - 1, 0)]
            outputs[t], states = self.step(t, read, None if flags is None else flags[:, t], states)
        return tf.stack([outputs[t] for t in range(self.steps)], 1), states

    def scan(self, x, flags, states):
        def body(carried, items):
            self.w.forget()
            output, following = self.step(items[0], items[1], None if flags is None else items[2], carried[1])
            return output, following

        items = [tf.range(self.steps), tf.transpose(x, [1, 0, 2]), *([] if flags is None else [tf.transpose(flags)])]
        first = tf.zeros_like(states[0][:, : self.s.sizes[3]])
        outputs, history = tf.scan(body, items, (first, states), reverse=self.s.direction == "count_down")
        return tf.transpose(outputs, [1, 0, 2]), [
            state[0 if self.s.direction == "count_down" else -1] for state in history
        ]

    def tensor_array(self, x, flags, states):
        def reader(sequence):
            steps_first = tf.transpose(sequence, [1, 0, 2][: sequence.shape.rank])
            return tf.TensorArray(sequence.dtype, self.steps, clear_after_read=False).unstack(steps_first).read

        return self.loop(reader, x, flags, states)

    def index(self, x, flags, states):
        return self.loop(lambda sequence: lambda t: sequence[:, t], x, flags, states)

    def gather(self, x, flags, states):
        return self.loop(lambda sequence: lambda t: tf.gather(sequence, t, axis=1), x, flags, states)

    def loop(self, reader, x, flags, states):
        w, read_x, read_flags = self.w, reader(x), (lambda t: None) if flags is None else reader(flags)

        def body(count, outputs, carried):
            w.forget()
            t = self.steps - 1 - count if self.s.direction == "count_down" else count
            mirrored = self.steps - 1 - t
            output, following = self.step(
                t, read_x(w.one_of(t, mirrored, t - 1, t * 0, t // 2)), read_flags(t), carried
            )
            following = [tf.ensure_shape(new, old.shape) for new, old in zip(following, carried, strict=True)]
            return count + w.one_of(1, 2), outputs.write(w.one_of(t, mirrored), output), following

        outputs = tf.TensorArray(tf.float32, self.steps, element_shape=[self.known[0], self.s.sizes[3]])
        first, bound = w.one_of(0, 1), self.steps - w.one_of(0, 1, 2)
        _, outputs, states = tf.while_loop(lambda count, *_: count < bound, body, [first, outputs, states])
        return tf.transpose(outputs.stack(), [1, 0, 2]), states
