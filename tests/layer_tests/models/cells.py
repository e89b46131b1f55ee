"""Hand-written GRU cells. Each takes the weights `w`, this step's input and the state, and returns the new state."""

import tensorflow as tf


class Weights:
    """Hands out one random tensor per name: a constant, or a variable for a SavedModel."""

    def __init__(self, draw, *, variables=False):
        self._draw, self._variables, self._known = draw, variables, {}

    def __call__(self, name, *shape):
        if name not in self._known:
            value = self._draw(shape)
            with tf.init_scope():
                self._known[name] = tf.Variable(value) if self._variables else value
        return tf.convert_to_tensor(self._known[name])

    def scope(self, name):
        """Weights of their own, for another cell."""
        return self._known.setdefault(name, Weights(self._draw, variables=self._variables))

    def product(self, name, value, width):
        return tf.matmul(value, self(f"{name}/kernel", value.shape[-1], width))

    def dense(self, name, value, width):
        return self.product(name, value, width) + self(f"{name}/bias", width)


def gate_input(w, name, x, h):
    return w.dense(f"x{name}", x, h.shape[1]) + w.product(f"h{name}", h, h.shape[1])


def gates(w, x, h, squash=tf.sigmoid, activate=tf.tanh):
    """The update gate and the candidate, from six matrices."""
    z, r = squash(gate_input(w, "z", x, h)), squash(gate_input(w, "r", x, h))
    return z, activate(gate_input(w, "c", x, r * h))


def blended(blend, **activations):
    return lambda w, x, h: blend(h, *gates(w, x, h, **activations))


def usual_blend(h, z, c):
    return z * h + (1 - z) * c


textbook = blended(usual_blend)


def joint_kernels(w, x, h):
    r, z = tf.split(tf.sigmoid(w.dense("gates", tf.concat([x, h], 1), 2 * h.shape[1])), 2, 1)
    return usual_blend(h, z, tf.tanh(w.dense("candidate", tf.concat([x, r * h], 1), h.shape[1])))


def state_first(w, x, h):
    z, r = map(tf.sigmoid, tf.split(w.dense("gates", tf.concat([h, x], -1), 2 * h.shape[1]), 2, -1))
    return usual_blend(h, z, tf.tanh(w.dense("candidate", tf.concat([h * r, x], -1), h.shape[1])))


def reset_after(order):
    """PyTorch's cell has the order "rzc"."""

    def cell(w, x, h):
        from_x, from_h = (
            dict(zip(order, tf.split(w.dense(name, value, 3 * h.shape[1]), 3, 1), strict=True))
            for name, value in (("x", x), ("h", h))
        )
        z, r = (tf.sigmoid(from_x[gate] + from_h[gate]) for gate in "zr")
        return usual_blend(h, z, tf.tanh(from_x["c"] + r * from_h["c"]))

    return cell


def sliced_activations(w, x, h):
    size = h.shape[1]
    from_x, kernel = w.dense("x", x, 3 * size), w("h", size, 3 * size)
    both = tf.sigmoid(from_x[:, : 2 * size] + h @ kernel[:, : 2 * size])
    z, r = both[:, :size], tf.slice(both, [0, size], [-1, size])
    return usual_blend(h, z, tf.tanh(from_x[:, -size:] + (r * h) @ kernel[:, -size:]))


def gates_on_their_own_axis(w, x, h):
    both = tf.sigmoid(w.dense("gates", tf.concat([x, h], 1), 2 * h.shape[1]))
    z, r = tf.unstack(tf.reshape(both, [-1, 2, h.shape[1]]), axis=1)
    return usual_blend(h, z, tf.tanh(gate_input(w, "c", x, r * h)))


def interleaved_gates(w, x, h):
    both = tf.sigmoid(w.dense("gates", tf.concat([x, h], 1), 2 * h.shape[1]))
    return usual_blend(h, both[:, 0::2], tf.tanh(gate_input(w, "c", x, both[:, 1::2] * h)))


def stacked_weights(w, x, h):
    """One [3, ...] tensor for all gates, indexed in the step, as in Theano's tutorials."""
    size = h.shape[1]
    u, v, b = w("u", 3, x.shape[1], size), w("v", 3, size, size), w("b", 3, size)
    z, r = (tf.sigmoid(x @ u[gate] + h @ v[gate] + b[gate]) for gate in range(2))
    return usual_blend(h, z, tf.tanh(x @ u[2] + (h * r) @ v[2] + b[2]))


def with_sum(affine):
    """A cell whose three sums are each spelled `affine(w, name, x, h)`."""

    def cell(w, x, h):
        z, r = (tf.sigmoid(affine(w, name, x, h)) for name in "zr")
        return usual_blend(h, z, tf.tanh(affine(w, "c", x, r * h)))

    return cell


def with_product(multiply, transposed=False):
    def affine(w, name, x, h):
        size = h.shape[1]
        input_kernel = w(f"x{name}", *((size, x.shape[1]) if transposed else (x.shape[1], size)))
        return multiply(x, input_kernel) + multiply(h, w(f"h{name}", size, size)) + w(f"b{name}", size)

    return with_sum(affine)


def _products(w, name, x, h):
    return [w.product(f"x{name}", x, h.shape[1]), w.product(f"h{name}", h, h.shape[1])]


def _bias_as_a_column_of_ones(w, name, x, h):
    return w.product(name, tf.concat([x, h, tf.ones([tf.shape(x)[0], 1])], 1), h.shape[1])


def _normalised_weights(w, name, x, h):
    kernel = tf.nn.l2_normalize(w(name, x.shape[1] + h.shape[1], h.shape[1]), 0) * w(f"gain{name}", h.shape[1])
    return tf.concat([x, h], 1) @ kernel


def _frozen_batch_norm(w, name, x, h):
    mean, spread, offset, scale = (w(name + part, h.shape[1]) for part in ("mean", "spread", "offset", "scale"))
    return tf.nn.batch_normalization(gate_input(w, name, x, h), mean, tf.square(spread) + 0.5, offset, scale, 1e-3)


def _low_rank(w, name, x, h):
    return w.dense(f"x{name}", x, h.shape[1]) + w.product(f"up{name}", w.product(f"down{name}", h, 2), h.shape[1])


def block_cell(w, x, h):
    joined, size = x.shape[1] + h.shape[1], h.shape[1]
    weights = {"w_ru": (joined, 2 * size), "w_c": (joined, size), "b_ru": (2 * size,), "b_c": (size,)}
    return tf.raw_ops.GRUBlockCell(x=x, h_prev=h, **{name: w(name, *shape) for name, shape in weights.items()}).h


def complement_by_negation(w, x, h):
    update = gate_input(w, "z", x, h)
    c = tf.tanh(gate_input(w, "c", x, tf.sigmoid(gate_input(w, "r", x, h)) * h))
    return tf.sigmoid(update) * h + tf.sigmoid(-update) * c


GRU_CELLS = {
    "separate_kernels": textbook,
    "joint_kernels": joint_kernels,
    "state_first": state_first,
    **{f"order_{order}": reset_after(order) for order in ("rzc", "zrc", "czr", "rcz")},
    "sliced_activations": sliced_activations,
    "gates_on_their_own_axis": gates_on_their_own_axis,
    "interleaved_gates": interleaved_gates,
    "stacked_weights": stacked_weights,
    "block_cell": block_cell,
    "transpose_b": with_product(lambda v, m: tf.matmul(v, m, transpose_b=True), transposed=True),
    "transposed_weights": with_product(lambda v, m: v @ tf.transpose(m), transposed=True),
    "weights_on_the_left": with_product(lambda v, m: tf.transpose(m @ tf.transpose(v)), transposed=True),
    "einsum": with_product(lambda v, m: tf.einsum("bi,ih->bh", v, m)),
    "einsum_transposed": with_product(lambda v, m: tf.einsum("hi,...i->...h", m, v), transposed=True),
    "tensordot": with_product(lambda v, m: tf.tensordot(v, m, 1)),
    "matvec": with_product(lambda v, m: tf.linalg.matvec(m, v), transposed=True),
    "no_bias": with_sum(lambda w, name, x, h: tf.add(*_products(w, name, x, h))),
    "one_bias": with_sum(lambda w, name, x, h: tf.add(*_products(w, name, x, h)) + (1.0 if name == "z" else 0.0)),
    "bias_add": with_sum(lambda w, name, x, h: tf.nn.bias_add(sum(_products(w, name, x, h)), w(name, h.shape[1]))),
    "bias_row": with_sum(lambda w, name, x, h: w(name, 1, h.shape[1]) + tf.add_n(_products(w, name, x, h))),
    "bias_as_ones": with_sum(_bias_as_a_column_of_ones),
    "scaled_sums": with_sum(lambda w, name, x, h: gate_input(w, name, 2 * x - 1, h) / 3),
    "normalised_weights": with_sum(_normalised_weights),
    "frozen_batch_norm": with_sum(_frozen_batch_norm),
    "low_rank": with_sum(_low_rank),
    "blend_swapped": blended(lambda h, z, c: (1 - z) * h + z * c),
    "blend_towards_candidate": blended(lambda h, z, c: h + z * (c - h)),
    "blend_towards_state": blended(lambda h, z, c: c + (h - c) * z),
    "blend_subtracted": blended(lambda h, z, c: h - z * (h - c)),
    "blend_expanded": blended(lambda h, z, c: z * h + c - z * c),
    "blend_ones_like": blended(lambda h, z, c: tf.add_n([c * (tf.ones_like(z) - z), h * z])),
    "blend_negated": blended(lambda h, z, c: h * z - (z - 1) * c),
    "blend_minus_z_plus_one": blended(lambda h, z, c: (-z + 1) * c + z * h),
    "blend_sigmoid_of_negation": complement_by_negation,
    "stop_gradient": lambda w, x, h: tf.identity(textbook(w, x, tf.stop_gradient(h))),
    "dropout_rate_zero": lambda w, x, h: textbook(w, tf.nn.dropout(x, tf.constant(0.0)), h),
    "input_layer": lambda w, x, h: textbook(w, tf.nn.relu(w.dense("in", x, 5)), h),
}

KERNEL_ONLY_CELLS = {
    "clip_by_value": blended(usual_blend, squash=lambda v: tf.clip_by_value(0.2 * v + 0.5, 0, 1)),
    "relu6": blended(usual_blend, squash=lambda v: tf.nn.relu6(v + 3) / 6),
    "minimum_maximum": blended(usual_blend, squash=lambda v: tf.maximum(0.0, tf.minimum(1.0, (v + 1) / 2))),
    "swapped_blend": blended(lambda h, z, c: h + z * (c - h), squash=lambda v: tf.clip_by_value(v / 5 + 0.5, 0, 1)),
    "linear_candidate": blended(usual_blend, activate=tf.identity),
}
