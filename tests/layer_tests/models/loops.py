"""Hand-written ways to run a cell over a sequence. The kit has `step(x, h)` and the weights `w`."""

import tensorflow as tf
import tf_keras

from . import cells
from .scenario import BIDIRECTIONAL, FORWARD, HIDDEN, REVERSE, WORDS, Scenario


def swap(sequence):
    """Between batch-major and time-major."""
    return tf.transpose(sequence, [1, 0, 2])


def zeros(x, size=HIDDEN):
    return tf.zeros([tf.shape(x)[0], size])


def for_each_step(x, state, body, *, condition=None, start=0, array=None, **options):
    """A tf.while_loop over time. `body(t, state)` returns this step's output and the new state."""
    steps = tf.shape(x)[1]

    def step(t, state, outputs):
        output, state = body(t, state)
        return [t + 1, state, outputs.write(t - start, output)]

    def running(t, state, _):
        return condition(t, state) if condition else t < steps

    outputs = tf.TensorArray(tf.float32, **array or {"size": steps - start})
    _, state, outputs = tf.while_loop(running, step, [start, state, outputs], **options)
    return swap(outputs.stack()), state


def twice(state):
    return state, state


def tensor_arrays(k, x, h0=None, **options):
    inputs = tf.TensorArray(tf.float32, tf.shape(x)[1], element_shape=[None, x.shape[2]]).unstack(swap(x))
    return for_each_step(x, zeros(x) if h0 is None else h0, lambda t, h: twice(k.step(inputs.read(t), h)), **options)


def reading(read):
    return Scenario(lambda k, x, h0: for_each_step(x, h0, lambda t, h: twice(k.step(read(x, t), h))))


def state_only(k, x, h0):
    return tf.while_loop(lambda t, _: t < tf.shape(x)[1], lambda t, h: (t + 1, k.step(x[:, t], h)), [0, h0])[1]


def counting_down(k, x, h0):
    def body(t, h, outputs):
        h = k.step(x[:, t], h)
        return t - 1, h, outputs.write(t, h)

    steps = tf.shape(x)[1]
    _, h, outputs = tf.while_loop(lambda t, *_: t >= 0, body, [steps - 1, h0, tf.TensorArray(tf.float32, steps)])
    return swap(outputs.stack()), h


def growing_by_concat(k, x, h0):
    def body(t, h, outputs):
        h = k.step(x[:, t], h)
        return t + 1, h, tf.concat([outputs, h[:, tf.newaxis]], 1)

    start = [tf.constant(0), h0, tf.zeros([tf.shape(x)[0], 0, HIDDEN])]
    shapes = [tf.TensorShape([]), h0.shape, tf.TensorShape([None, None, HIDDEN])]
    return tf.while_loop(lambda t, *_: t < tf.shape(x)[1], body, start, shapes)[2]


def scan(k, x, h0=None, **options):
    return swap(tf.scan(lambda h, x: k.step(x, h), swap(x), zeros(x) if h0 is None else h0, **options))


def autograph(function):
    def build(k, x, h0):
        return tf.function(lambda x, h0: function(k.step, x, h0))(x, h0)

    return Scenario(build)


def for_over_range(step, x, h):
    outputs = tf.TensorArray(tf.float32, tf.shape(x)[1])
    for t in tf.range(tf.shape(x)[1]):
        h = step(x[:, t, :], h)
        outputs = outputs.write(t, h)
    return swap(outputs.stack()), h


def for_over_tensor(step, x, h):
    for row in swap(x):
        h = step(row, h)
    return h


def while_appending(step, x, h):
    outputs, t = tf.TensorArray(tf.float32, 0, dynamic_size=True), 0
    while t < tf.shape(x)[1]:
        h = step(x[:, t], h)
        outputs = outputs.write(outputs.size(), h)
        t += 1
    return swap(outputs.stack())


def unrolled(k, steps, h):
    outputs = []
    for x in steps:
        h = k.step(x, h)
        outputs.append(h)
    return tf.stack(outputs, 1), h


def backend_rnn(k, x, h0, **options):
    def step(x, states):
        h = k.step(x, states[0])
        return h, [h]

    return tf_keras.backend.rnn(step, x, [h0], **options)


def projected_before(k, x, h0):
    projected = tf.tensordot(x, k.w("x", x.shape[2], 3 * HIDDEN), 1) + k.w("bias", 3 * HIDDEN)

    def step(h, from_x):
        xz, xr, xc = tf.split(from_x, 3, 1)
        z, r = tf.sigmoid(xz + k.w.product("z", h, HIDDEN)), tf.sigmoid(xr + k.w.product("r", h, HIDDEN))
        return cells.usual_blend(h, z, tf.tanh(xc + k.w.product("c", r * h, HIDDEN)))

    return tf.scan(step, swap(projected), h0)


def projected_per_gate(k, x, h0):
    def step(h, from_x):
        z, r = (tf.sigmoid(from_x[gate] + k.w.product(f"h{gate}", h, HIDDEN)) for gate in "zr")
        return cells.usual_blend(h, z, tf.tanh(from_x["c"] + r * k.w.dense("hc", h, HIDDEN)))

    return tf.scan(step, {gate: k.w.dense(f"x{gate}", swap(x), HIDDEN) for gate in "zrc"}, h0)


def with_context(k, x, h0, h1):
    """A vector that is the same at every step, as in a decoder."""
    return for_each_step(x, h0, lambda t, h: twice(k.step(tf.concat([x[:, t], h1], 1), h)))


def embedding_inside(k, tokens, h0):
    return for_each_step(tokens, h0, lambda t, h: twice(k.step(tf.gather(k.w("words", WORDS, 5), tokens[:, t]), h)))


def output_layer_inside(k, x, h0):
    def body(t, h):
        h = k.step(x[:, t], h)
        return tf.nn.softmax(k.w.dense("out", h, 3)), h

    return for_each_step(x, h0, body)


def two_cells(k, x, h0, h1):
    def body(t, states):
        low = k.step(x[:, t], states[0])
        high = cells.joint_kernels(k.w.scope("high"), low, states[1])
        return low + high, (low, high)

    return for_each_step(x, (h0, h1), body)


def held_by_where(k, x_nan_padded, lengths, h0):
    def body(t, h):
        real = (t < lengths)[:, tf.newaxis]
        h = tf.where(real, k.step(x_nan_padded[:, t], h), h)
        return tf.where(real, h, tf.zeros_like(h)), h

    return for_each_step(x_nan_padded, h0, body)


def held_by_product(k, x, mask, h0):
    def step(h, row):
        x, keep = row
        return keep * k.step(x, h) + (1 - keep) * h

    return tf.scan(step, (swap(x), swap(tf.cast(mask, tf.float32)[..., tf.newaxis])), h0)


def both_ways(k, x):
    backward = tf.scan(lambda h, x: cells.textbook(k.w.scope("backward"), x, h), swap(x[:, ::-1]), zeros(x))
    return tf.concat([scan(k, x), tf.reverse(swap(backward), [1])], 2)


def in_branches(k, x, h0, flag):
    return tf.cond(flag, lambda: scan(k, x, h0), lambda: scan(k, 2 * x, -h0))


def in_an_outer_loop(k, x, h0):
    return tf.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, tf.sin(state_only(k, x, h))), [0, h0])[1]


def in_map_fn(k, x_groups, h0):
    return tf.map_fn(lambda x: state_only(k, x, h0), tf.transpose(x_groups, [1, 0, 2, 3]))


def in_f64(k, x, h0):
    def step(h, x):
        def affine(name, h):
            return tf.concat([x, h], 1) @ tf.cast(k.w(name, x.shape[1] + HIDDEN, HIDDEN), tf.float64)

        return cells.usual_blend(h, tf.sigmoid(affine("z", h)), tf.tanh(affine("c", tf.sigmoid(affine("r", h)) * h)))

    return tf.scan(step, tf.cast(swap(x), tf.float64), tf.cast(h0, tf.float64))


def same_sizes(**sizes):
    return Scenario(lambda k, x, h0: tensor_arrays(k, x, h0), **sizes)


LOOPS = {
    "tensor_arrays": Scenario(lambda k, x: tensor_arrays(k, x)),
    "growing_array": Scenario(lambda k, x: tensor_arrays(k, x, array={"size": 0, "dynamic_size": True})),
    "maximum_iterations": Scenario(
        lambda k, x: tensor_arrays(k, x, condition=lambda *_: True, maximum_iterations=tf.shape(x)[1])
    ),
    "constant_bound": Scenario(lambda k, x: tensor_arrays(k, x, condition=lambda t, _: t <= 4), steps=5),
    "not_equal_bound": Scenario(
        lambda k, x: tensor_arrays(k, x, condition=lambda t, _: tf.not_equal(t, tf.shape(x)[1]))
    ),
    "read_by_index": reading(lambda x, t: x[:, t]),
    "read_by_gather": reading(lambda x, t: tf.gather(x, t, axis=1)),
    "read_time_major": reading(lambda x, t: swap(x)[t]),
    "read_by_slice": reading(lambda x, t: tf.reshape(tf.slice(x, [0, t, 0], [-1, 1, -1]), [-1, x.shape[2]])),
    "state_only": Scenario(state_only),
    "counting_down": Scenario(counting_down, [REVERSE]),
    "growing_by_concat": Scenario(growing_by_concat),
    "scan": Scenario(lambda k, x, h0: scan(k, x, h0)),
    "scan_static_shapes": Scenario(lambda k, x: scan(k, x), batch=2, steps=5),
    "scan_reverse": Scenario(lambda k, x, h0: scan(k, x, h0, reverse=True), [REVERSE]),
    "foldl": Scenario(lambda k, x, h0: tf.foldl(lambda h, x: k.step(x, h), swap(x), h0)),
    "foldr": Scenario(lambda k, x, h0: tf.foldr(lambda h, x: k.step(x, h), swap(x), h0), [REVERSE]),
    "backend_rnn": Scenario(lambda k, x, h0: backend_rnn(k, x, h0)),
    "backend_rnn_mask": Scenario(lambda k, x, h0, mask: backend_rnn(k, x, h0, mask=mask)),
    "unrolled_unstack": Scenario(lambda k, x, h0: unrolled(k, tf.unstack(x, axis=1), h0), steps=4),
    "unrolled_index": Scenario(lambda k, x: unrolled(k, [x[:, t] for t in range(4)], zeros(x)), steps=4),
    "unrolled_constant_zeros": Scenario(
        lambda k, x: unrolled(k, tf.unstack(x, axis=1), tf.zeros([2, HIDDEN])), batch=2, steps=4
    ),
    "one_step": Scenario(lambda k, x_step, h0: k.step(x_step, h0), [], cells=1),
    "with_context": Scenario(with_context),
    "embedding_inside": Scenario(embedding_inside),
    "output_layer_inside": Scenario(output_layer_inside),
    "two_cells": Scenario(two_cells, [FORWARD] * 2),
    "projected_before": Scenario(projected_before),
    "projected_per_gate": Scenario(projected_per_gate),
    "held_by_where": Scenario(held_by_where),
    "held_by_product": Scenario(held_by_product),
    "both_ways": Scenario(both_ways, [BIDIRECTIONAL]),
    "in_f64": Scenario(in_f64, replaceable=False),
    "in_an_outer_loop": Scenario(in_an_outer_loop, loops=1),
    "in_map_fn": Scenario(in_map_fn, loops=1),
    "input_as_wide_as_state": same_sizes(width=HIDDEN),
    "batch_as_long_as_time": same_sizes(batch=5, steps=5),
    "one_unit": same_sizes(hidden=1),
    "one_feature": same_sizes(width=1),
    "all_sizes_equal": same_sizes(batch=3, steps=3, width=3, hidden=3),
    "all_sizes_one": same_sizes(batch=1, steps=1, width=1, hidden=1),
}

# These are written only with TensorFlow 2's While and If.
FUNCTIONAL_LOOPS = {
    "autograph_range": autograph(for_over_range),
    "autograph_tensor": autograph(for_over_tensor),
    "autograph_while": autograph(while_appending),
    "in_branches": Scenario(in_branches, [FORWARD] * 2, others={"If": 1}),
}
