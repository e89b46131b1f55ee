"""Hand-written LSTMs and simple RNNs, with their near misses. An LSTM takes `w`, x, h and c, and returns h and c."""

import tensorflow as tf

from .cells import gate_input
from .loops import for_each_step, swap, zeros
from .scenario import HIDDEN, REVERSE, Scenario

EVERY_C = "state c is used at every step"
SIGMOIDS = {
    "quotient": lambda v: 1 / (1 + tf.exp(-v)),
    "reciprocal": lambda v: tf.exp(v) * tf.math.reciprocal(tf.exp(v) + 1),
    "from_tanh": lambda v: 0.5 * tf.tanh(v / 2) + 0.5,
}
TANHS = {
    "quotient": lambda v: (tf.exp(v) - tf.exp(-v)) / (tf.exp(v) + tf.exp(-v)),
    "reciprocal": lambda v: 1 - 2 * tf.math.reciprocal(tf.exp(2 * v) + 1),
    "from_tanh": lambda v: 2 * tf.sigmoid(2 * v) - 1,
}


def joint(order):
    """TensorFlow has the order "igfo", and OpenVINO's own fusion looks for that."""

    def sums(w, x, h):
        total = tf.nn.bias_add(w.product("all", tf.concat([x, h], 1), 4 * HIDDEN), w("bias", 4 * HIDDEN))
        return dict(zip(order, tf.split(total, 4, 1), strict=True))

    return sums


def two_kernels(w, x, h):
    """As Keras has them, which OpenVINO's own fusion also looks for."""
    total = w.product("x", x, 4 * HIDDEN) + w.product("h", h, 4 * HIDDEN) + w("bias", 4 * HIDDEN)
    return dict(zip("ifgo", tf.split(total, 4, 1), strict=True))


def separate(w, x, h):
    return {name: gate_input(w, name, x, h) for name in "ifgo"}


def usual_memory(f, c, i, g):
    return c * f + i * g


def lstm(sums=separate, squash=tf.sigmoid, activate=tf.tanh, memory=usual_memory, emit=None, forget_bias=None):
    """`emit(o, old c, new c)` is the new h."""

    def cell(w, x, h, c):
        gates = sums(w, x, h)
        f, i, o = map(squash, (gates["f"] + forget_bias(w, x) if forget_bias else gates["f"], gates["i"], gates["o"]))
        new = memory(f, c, i, activate(gates["g"]))
        return emit(o, c, new) if emit else activate(new) * o, new

    return cell


def like_tensorflows(**options):
    return lstm(**{"sums": joint("igfo"), "forget_bias": lambda w, x: 1.0, **options})


LSTM_CELLS = {
    "separate_kernels": lstm(),
    "two_kernels": lstm(two_kernels),
    **{f"order_{order}": lstm(joint(order)) for order in ("ifgo", "ifog", "gofi")},
    "forget_bias": like_tensorflows(),
    "forget_bias_per_unit": like_tensorflows(forget_bias=lambda w, x: w("forget", HIDDEN)),
    "coupled": lstm(memory=lambda f, c, i, g: f * c + (1 - f) * g),
    "coupled_towards_candidate": lstm(memory=lambda f, c, i, g: c + i * (g - c)),
    "forgets_by_subtraction": lstm(memory=lambda f, c, i, g: c - f * c + g * i),
    "subtracts_its_candidate": like_tensorflows(memory=lambda f, c, i, g: c * f - i * g),
    "gates_swapped": like_tensorflows(memory=lambda f, c, i, g: c * i + f * g),
    **{f"written_{name}": lstm(joint("ifgo"), SIGMOIDS[name], TANHS[name]) for name in SIGMOIDS},
}


def simple(activate=tf.tanh):
    return lambda w, x, h: activate(gate_input(w, "all", x, h))


RNN_CELLS = {
    "tanh": simple(),
    "relu": simple(tf.nn.relu),
    "joint_kernel": lambda w, x, h: tf.sigmoid(w.dense("all", tf.concat([h, x], 1), h.shape[1])),
    **{f"sigmoid_{name}": simple(function) for name, function in SIGMOIDS.items()},
    **{f"tanh_{name}": simple(function) for name, function in TANHS.items()},
}


def looped(k, x, h0, h1, output=lambda h, c: h):
    def body(t, state):
        state = k.step(x[:, t], *state)
        return output(*state), state

    return for_each_step(x, (h0, h1), body)


def c_first(k, x, h0, h1):
    return for_each_step(x, (h1, h0), lambda t, state: ((new := k.step(x[:, t], *state[::-1]))[0], new[::-1]))


def stacked_states(k, x, h0, h1):
    def step(state, x):
        return tf.stack(k.step(x, *tf.unstack(state)))

    return tf.foldl(step, swap(x), tf.stack([h0, h1]))


def on_columns(k, x, h0, h1):
    def body(t, state):
        h, c = state
        total = k.w("x", 4 * HIDDEN, x.shape[2]) @ tf.transpose(x[:, t]) + k.w("h", 4 * HIDDEN, HIDDEN) @ h
        i, f, g, o = tf.split(total + k.w("bias", 4 * HIDDEN, 1), 4)
        c = usual_memory(tf.sigmoid(f), c, tf.sigmoid(i), tf.tanh(g))
        h = tf.sigmoid(o) * tf.tanh(c)
        return h, (h, c)

    return for_each_step(x, (tf.transpose(h0), tf.transpose(h1)), body)


def masked(hold):
    """`hold(real, new states, old states)` gives the next ones."""

    def build(k, x, h0, h1, mask):
        def body(t, state):
            state = tuple(hold(mask[:, t, tf.newaxis], k.step(x[:, t], *state), state))
            return state[0], state

        return for_each_step(x, (h0, h1), body)

    return Scenario(build, kind="LSTM")


def masked_head(head, **sizes):
    """The head reads the new h before the mask, which would take each step's c were its result not masked too."""

    def build(k, x, h0, h1, mask):
        def body(t, state):
            real, new = mask[:, t, tf.newaxis], k.step(x[:, t], *state)
            return tf.where(real, head(k.w.dense("out", new[0], 3)), 0.0), tuple(map(tf.where, [real] * 2, new, state))

        return for_each_step(x, (h0, h1), body)

    return Scenario(build, kind="LSTM", **sizes)


def by_product(real, new, old):
    keep = tf.cast(real, tf.float32)
    return [keep * own + (1 - keep) * before for own, before in zip(new, old, strict=True)]


def unrolled(k, x, h, c):
    states = [(h, c)]
    for row in tf.unstack(x, axis=1):
        states.append(k.step(row, *states[-1]))
    return [tf.stack(column, 1) for column in zip(*states[1:], strict=True)], states[-1]


def only_h(every_step, finals):
    return every_step[0], finals


def carrier(build, *directions, **options):
    return Scenario(build, *directions, kind="LSTM", **options)


LSTM_LOOPS = {
    "h_first": carrier(lambda k, x, h0, h1: looped(k, x, h0, h1)),
    "static_shapes": carrier(lambda k, x, h0, h1: looped(k, x, h0, h1), batch=2, steps=5),
    "unrolled": carrier(lambda k, x, h0, h1: only_h(*unrolled(k, x, h0, h1)), steps=4),
    "one_step": carrier(lambda k, x_step, h0, h1: k.step(x_step, h0, h1), [], cells=1),
    "c_first": carrier(c_first),
    "one_start_for_both": carrier(lambda k, x, h0: looped(k, x, h0, h0)),
    "last_c_only": carrier(lambda k, x: looped(k, x, zeros(x), zeros(x))[1][1]),
    "foldr": carrier(lambda k, x, h0, h1: tf.foldr(lambda state, x: k.step(x, *state), swap(x), (h0, h1)), [REVERSE]),
    "stacked_states": carrier(stacked_states),
    "on_columns": carrier(on_columns),
    "held_by_where": masked(lambda real, new, old: map(tf.where, [real] * 2, new, old)),
    "softmax_under_the_mask": masked_head(tf.nn.softmax),
    "softmax_over_the_batch": masked_head(
        lambda v: tf.transpose(tf.nn.softmax(tf.transpose(v))), batch=3
    ).needing_the_kernel(EVERY_C),
    "held_by_product": masked(by_product),
    "all_sizes_equal": carrier(lambda k, x, h0, h1: looped(k, x, h0, h1), batch=HIDDEN, steps=HIDDEN, width=HIDDEN),
    "unrolled_from_zeros": carrier(
        lambda k, x: only_h(*unrolled(k, x, *[tf.zeros([2, HIDDEN])] * 2)), batch=2, steps=4
    ),
    "unrolled_every_c": carrier(lambda k, x, h0, h1: unrolled(k, x, h0, h1), None, cells=None, steps=4),
    "every_c": carrier(lambda k, x, h0, h1: looped(k, x, h0, h1, tf.add)).needing_the_kernel(EVERY_C),
    "every_c_static_shapes": carrier(
        lambda k, x, h0, h1: looped(k, x, h0, h1, lambda h, c: c), batch=2, steps=5
    ).needing_the_kernel(EVERY_C),
    "only_h_is_held": masked(lambda real, new, old: (tf.where(real, new[0], old[0]), new[1])).scanned(
        "not held row by row"
    ),
    "only_c_is_held": masked(lambda real, new, old: (new[0], tf.where(real, new[1], old[1]))).scanned(
        "not held row by row"
    ),
}


def clipped(low, high):
    return lambda *operands: tf.clip_by_value(usual_memory(*operands), low, high)


def peeping(memory=usual_memory, seen=lambda gate, old, new: new if gate == "o" else old):
    """`seen` is what a gate's peephole looks at. Only the output gate's may choose the new c."""

    def cell(w, x, h, c):
        gates = joint("igfo")(w, x, h)

        def gate(name, new=None):
            return tf.sigmoid(gates[name] + w(f"peephole_{name}", HIDDEN) * seen(name, c, new))

        new = memory(gate("f"), c, gate("i"), tf.tanh(gates["g"]))
        return gate("o", new) * tf.tanh(new), new

    return cell


def tflite_softsign(v):
    return v / (tf.abs(v) + 1)


# With the reason for which the standard target leaves each.
KERNEL_ONLY_LSTMS = {
    "no_output_activation": (like_tensorflows(emit=lambda o, old, new: new * o), "no linear activation"),
    "softsign": (like_tensorflows(activate=tflite_softsign), "no softsign activation"),
    "steep_output": (lstm(emit=lambda o, old, new: tf.tanh(-2 * new) * o), "scales its cell state"),
    "clipped_relu": (lstm(activate=tf.nn.relu, memory=clipped(-0.3, 0.3)), "clips its cell state"),
    "clipped_linear": (lstm(memory=clipped(-0.3, 0.3), emit=lambda o, old, new: new * o), "clips its cell state"),
    "clipped_peepholes": (peeping(clipped(-0.3, 0.3)), "has peepholes"),
    "coupled_peepholes": (peeping(lambda f, c, i, g: f * c + (1 - f) * g), "has peepholes"),
}
FALSE_PEEPHOLES = {
    "output_sees_the_old_c": peeping(seen=lambda gate, old, new: old),
    "sees_other_units": peeping(seen=lambda gate, old, new: new if gate == "o" else tf.reverse(old, [1])),
}

# Changes to `lstm`, and the reason for each. Most keep the kinds of operations that OpenVINO's own fusion goes by.
FALSE_LSTMS = {
    "emits_the_old_c": ({"emit": lambda o, old, new: tf.tanh(old) * o}, "2 values that depend on each other"),
    "forgets_another_c": ({"memory": lambda f, c, i, g: tf.reverse(c, [1]) * f + i * g}, "cell state is not f·c"),
    "never_forgets": ({"memory": lambda f, c, i, g: c + i * g}, "cell state is not f·c"),
    "gated_twice": ({"memory": lambda f, c, i, g: c * f + i * g * f}, "cell state is not f·c"),
    "almost_a_sigmoid": ({"squash": lambda v: 1 / (1.01 + tf.exp(-v))}, "gate is scaled or shifted"),
    "almost_a_tanh": ({"activate": lambda v: 2 * tf.sigmoid(2 * v) - 0.99}, "2 values that depend on each other"),
    "clips_one_side": ({"memory": clipped(-0.3, 0.4)}, "other bounds than ±k"),
    "another_elu": ({"emit": lambda o, old, new: tf.nn.elu(new) * 1.05 * o}, "2 values that depend on each other"),
    "shifted_output": ({"emit": lambda o, old, new: tf.tanh(new + 0.01) * o}, "2 values that depend on each other"),
}

# LSTMs that OpenVINO's operations can express, though not its CPU device's primitive.
OTHER_ACTIVATIONS = {
    "relu_output": {"emit": lambda o, old, new: tf.nn.relu(new) * o},
    "sigmoid_candidate": {"activate": tf.sigmoid, "emit": lambda o, old, new: tf.tanh(new) * o},
    "tanh_gates": {"squash": tf.tanh},
}
