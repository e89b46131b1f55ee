"""Loops that look like a GRU and are not one, or that run one in an unusual way. All must keep their results."""

import tensorflow as tf

from .cells import blended, gate_input, gates, textbook, usual_blend, with_sum
from .loops import for_each_step, twice
from .scenario import FORWARD, HIDDEN, REVERSE, WIDTH, Scenario

NO_BLEND = r"is not z·h \+ \(1 - z\)·c"
NO_LSTM = "^(?!.*LSTM).*"


def scanned(build, reason, **options):
    return Scenario(build, **options).scanned(reason).but(cells=0)


def stays(build, reason, **options):
    """On the kernel target too."""
    return Scenario(build, [], loops=1, reason=reason, **options)


def looped(cell):
    return lambda k, x, h0: for_each_step(x, h0, lambda t, h: twice(cell(k.w, x[:, t], h)))


def layer_norm(value):
    mean, variance = tf.nn.moments(value, [1], keepdims=True)
    return (value - mean) * tf.math.rsqrt(variance + 1e-3)


def uncoupled(w, x, h):
    z, c = gates(w, x, h)
    return z * h + (1 - tf.sigmoid(gate_input(w, "v", x, h))) * c


def reset_on_input(w, x, h):
    z, r = (tf.sigmoid(gate_input(w, name, x, h)) for name in "zr")
    return usual_blend(h, z, tf.tanh(r * w.dense("xc", x, HIDDEN) + w.product("hc", h, HIDDEN)))


def gate_sees_reset_state(w, x, h):
    reset = tf.sigmoid(gate_input(w, "r", x, h)) * h
    return usual_blend(h, tf.sigmoid(gate_input(w, "z", x, reset)), tf.tanh(gate_input(w, "c", x, reset)))


def mixed_gate_activations(w, x, h):
    z, r = tf.sigmoid(gate_input(w, "z", x, h)), tf.tanh(gate_input(w, "r", x, h))
    return usual_blend(h, z, tf.tanh(gate_input(w, "c", x, r * h)))


def highway(w, x, h):
    for name in ("first", "second"):
        carry = tf.sigmoid(gate_input(w, f"{name}_carry", x, h))
        h = usual_blend(h, carry, tf.tanh(gate_input(w, name, x, h)))
    return h


def minimal_gated_unit(w, x, h):
    forget = tf.sigmoid(gate_input(w, "f", x, h))
    return (1 - forget) * h + forget * tf.tanh(gate_input(w, "c", x, forget * h))


def no_reset_gate(w, x, h):
    return usual_blend(h, tf.sigmoid(gate_input(w, "z", x, h)), tf.tanh(gate_input(w, "c", x, h)))


def output_fed_back(k, x, h0):
    def body(_, state):
        h = k.step(*state)
        guess = tf.nn.softmax(k.w.dense("out", h, WIDTH))
        return guess, (guess, h)

    return for_each_step(x, (x[:, 0], h0), body)


def attention(k, x, x2, h0):
    def body(t, h):
        focus = tf.nn.softmax(tf.einsum("bti,bi->bt", x2, k.w.product("query", h, WIDTH)))
        return twice(k.step(tf.concat([x[:, t], tf.einsum("bt,bti->bi", focus, x2)], 1), h))

    return for_each_step(x, h0, body)


def data_dependent_exit(k, x, h0):
    def running(t, h):
        return (t < tf.shape(x)[1]) & ((t < 2) | (h[0, 0] * x[0, 0, 0] > 0))

    return tf.while_loop(running, lambda t, h: (t + 1, k.step(x[:, t], h)), [0, h0])


def weights_per_step(k, x, h0):
    def body(t, h):
        z, _ = gates(k.w, x[:, t], h)
        r = tf.sigmoid(gate_input(k.w, "r", x[:, t], h))
        c = tf.tanh(k.w.dense("xc", x[:, t], HIDDEN) + (r * h) @ tf.gather(k.w("each", 5, HIDDEN, HIDDEN), t))
        return twice(usual_blend(h, z, c))

    return for_each_step(x, h0, body)


def reset_between_episodes(k, x, h0, mask):
    return for_each_step(x, h0, lambda t, h: twice(k.step(x[:, t], tf.where(mask[:, t, tf.newaxis], h, 0.0))))


def soft_mask(k, x, x2, h0):
    def body(t, h):
        keep = tf.sigmoid(x2[:, t, :1])
        return twice(keep * k.step(x[:, t], h) + (1 - keep) * h)

    return for_each_step(x, h0, body)


def emitting(choose):
    """`choose(old state, update gate, new state)` is the step's output."""

    def build(k, x, h0):
        def body(t, h):
            z, c = gates(k.w, x[:, t], h)
            new = usual_blend(h, z, c)
            return choose(h, z, new), new

        return for_each_step(x, h0, body)

    return Scenario(build)


def reading(index, direction=FORWARD, **options):
    def build(k, x, h0):
        return for_each_step(x, h0, lambda t, h: twice(k.step(x[:, index(t)], h)), **options)

    return Scenario(build, [direction], steps=6)


def every_other_step(k, x, h0):
    return tf.while_loop(lambda t, _: t < tf.shape(x)[1], lambda t, h: (t + 2, k.step(x[:, t], h)), [0, h0])


def summing_states(k, x, h0):
    def body(t, state):
        h = k.step(x[:, t], state[0])
        return h, (h, state[1] + h)

    return for_each_step(x, (h0, h0), body)


NOT_GRUS = {
    "output_fed_back": scanned(output_fed_back, "output is fed back"),
    "attention": scanned(attention, "weighs its inputs by its own state"),
    "layer_norm": scanned(
        looped(with_sum(lambda w, name, x, h: layer_norm(gate_input(w, name, x, h)))), "layer normalisation"
    ),
    "clipped_state": scanned(
        looped(lambda w, x, h: tf.clip_by_value(textbook(w, x, h), -0.5, 0.5)), "new state is clipped"
    ),
    "clipped_far_out": scanned(
        looped(lambda w, x, h: tf.clip_by_value(textbook(w, x, h), -1e3, 1e3)), "new state is clipped"
    ),
    "zoneout": scanned(looped(lambda w, x, h: 0.1 * h + 0.9 * textbook(w, x, h)), "update gate is scaled"),
    "data_dependent_exit": scanned(data_dependent_exit, "exit depends on the values"),
    "weights_per_step": stays(weights_per_step, "weights change from step to step", steps=5),
    "ind_rnn": scanned(
        looped(lambda w, x, h: tf.nn.relu(w.dense("x", x, HIDDEN) + w("u", HIDDEN) * h)), NO_LSTM + "an IndRNN"
    ),
    "leaky_rnn": scanned(looped(lambda w, x, h: 0.5 * h + tf.tanh(gate_input(w, "c", x, h))), NO_LSTM + "is leaky"),
    "no_reset_gate": scanned(looped(no_reset_gate), NO_LSTM + "has no reset gate"),
    "highway": scanned(looped(highway), NO_LSTM + NO_BLEND),
    "uncoupled": scanned(looped(uncoupled), NO_BLEND),
    "leaky_blend": scanned(looped(blended(lambda h, z, c: z * h + (0.999 - z) * c)), NO_BLEND),
    "blend_of_another_state": scanned(looped(blended(lambda h, z, c: z * tf.reverse(h, [1]) + (1 - z) * c)), NO_BLEND),
    "reset_on_input": scanned(looped(reset_on_input), "past the reset gate"),
    "gate_sees_reset_state": scanned(looped(gate_sees_reset_state), "not an affine function"),
    "mixed_gate_activations": scanned(looped(mixed_gate_activations), "sigmoid but the reset gate is tanh"),
    "leaky_relu_candidate": scanned(looped(blended(usual_blend, activate=tf.nn.leaky_relu)), "a leaky relu"),
    "rows_mixed": scanned(looped(lambda w, x, h: textbook(w, x, tf.reverse(h, [0]))), "mixes the rows", batch=HIDDEN),
    "reset_between_episodes": scanned(reset_between_episodes, "a reset to a start"),
    "soft_mask": scanned(soft_mask, "may be other than 0 or 1"),
}

UNUSUAL = {
    "minimal_gated_unit": Scenario(looped(minimal_gated_unit)),
    "emits_the_old_state": emitting(lambda old, z, new: old),
    "emits_the_gate": emitting(lambda old, z, new: z),
    "emits_the_change": emitting(lambda old, z, new: new - old),
    "skips_the_first_step": reading(lambda t: t, start=1),
    "stops_early": reading(lambda t: t, condition=lambda t, _: t < 4, array={"size": 4}),
    "reads_one_step_throughout": reading(lambda t: 2),
    "reads_each_step_twice": reading(lambda t: t // 2),
    "reads_backwards_writes_forwards": reading(lambda t: 5 - t, REVERSE),
    "every_other_step": stays(every_other_step, "does not move by one"),
    "sums_its_states": Scenario(summing_states),
    "uses_the_counter": Scenario(
        lambda k, x, h0: for_each_step(x, h0, lambda t, h: twice(k.step(x[:, t] * tf.cast(t, tf.float32), h)))
    ),
    "input_centred_over_the_batch": Scenario(looped(lambda w, x, h: textbook(w, x - tf.reduce_mean(x, 0), h))),
}
