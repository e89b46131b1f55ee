"""Models written with `tf.nn.dynamic_rnn` and its kin. The kit has `Cell`, and the module `rnn` for wrappers."""

import numpy as np
import tensorflow.compat.v1 as tf

from .scenario import BIDIRECTIONAL, FORWARD, HIDDEN, REVERSE, TWO_NODES, WIDTH, WORDS, Scenario


def state_of(cell, h):
    """The cell's state from one tensor for each layer. An LSTM's c is another function of it."""
    if isinstance(h, tuple):
        return tuple(map(state_of, cell._cells, h))
    return type(cell.state_size)(2 * h[:, ::-1], h) if h is not None and isinstance(cell.state_size, tuple) else h


def run(cell, x, initial_state=None, **options):
    return tf.nn.dynamic_rnn(cell, x, initial_state=state_of(cell, initial_state), dtype=tf.float32, **options)


def step(cell, x, h):
    return cell(x, state_of(cell, h))


def one_way(k, x, hidden=HIDDEN, **options):
    return run(k.Cell(hidden), x, **options)


def both_ways(k, x, backward_hidden=HIDDEN, sequence_length=None, starts=(None, None), **options):
    cells = k.Cell(HIDDEN), k.Cell(backward_hidden)
    states = map(state_of, cells, starts)
    return tf.nn.bidirectional_dynamic_rnn(*cells, x, sequence_length, *states, dtype=tf.float32, **options)


def stack(k, *sizes):
    return k.rnn.MultiRNNCell([k.Cell(size) for size in sizes])


def constant_state(k, x):
    return one_way(k, x, initial_state=tf.constant(np.linspace(-1, 1, 2 * HIDDEN), tf.float32, [2, HIDDEN]))


def learned_state(k, x):
    return one_way(k, x, initial_state=tf.tile(tf.get_variable("h0", [1, HIDDEN]), [tf.shape(x)[0], 1]))


def shared_cell(k, x, lengths):
    cell = k.Cell(HIDDEN)
    return tf.nn.bidirectional_dynamic_rnn(cell, cell, x, lengths, dtype=tf.float32)


def a_part_of_each(k, x):
    (forward_outputs, _), (_, backward_state) = both_ways(k, x)
    return forward_outputs, backward_state


def tiled_lengths(k, x):
    batch, steps = tf.shape(x)[0], tf.shape(x)[1]
    lengths = tf.tile([steps], [batch])
    first, _ = both_ways(k, x, sequence_length=lengths, scope="first")
    return both_ways(k, tf.concat(first, 2), sequence_length=lengths, scope="second")


def stacked_both_ways(k, x, lengths):
    return tf.nn.bidirectional_dynamic_rnn(stack(k, HIDDEN, 3), stack(k, HIDDEN, 3), x, lengths, dtype=tf.float32)


def encoder_decoder(k, x, x2, lengths):
    _, state = one_way(k, x, sequence_length=lengths, scope="encoder")
    return tf.nn.dynamic_rnn(k.Cell(HIDDEN), x2, initial_state=state, scope="decoder")


def classifier(k, tokens, lengths):
    """Takes each row's last real output."""
    words = tf.nn.embedding_lookup(tf.get_variable("words", [WORDS, WIDTH]), tokens)
    outputs, _ = one_way(k, words, sequence_length=lengths)
    last = tf.gather_nd(outputs, tf.stack([tf.range(tf.shape(lengths)[0]), tf.maximum(lengths - 1, 0)], 1))
    return tf.nn.softmax(tf.matmul(last, tf.get_variable("classes", [HIDDEN, 3])))


def lengths_from_data(k, x_zero_padded):
    lengths = tf.reduce_sum(tf.sign(tf.reduce_max(tf.abs(x_zero_padded), 2)), 1)
    return one_way(k, x_zero_padded, sequence_length=tf.cast(lengths, tf.int32))


def raw_rnn(k, x_time_major, lengths):
    cell, batch = k.Cell(HIDDEN), tf.shape(x_time_major)[1]
    inputs = tf.TensorArray(tf.float32, tf.shape(x_time_major)[0]).unstack(x_time_major)

    def loop_fn(time, output, state, _):
        finished = time >= lengths
        x = tf.cond(tf.reduce_all(finished), lambda: tf.zeros([batch, WIDTH]), lambda: inputs.read(time))
        return finished, x, cell.zero_state(batch, tf.float32) if output is None else state, output, None

    outputs, state, _ = tf.nn.raw_rnn(cell, loop_fn)
    return outputs.stack(), state


def static(k, x, initial_state=None, **options):
    cell = k.Cell(HIDDEN)
    return tf.nn.static_rnn(cell, tf.unstack(x, axis=1), state_of(cell, initial_state), dtype=tf.float32, **options)


def static_both_ways(k, x):
    return tf.nn.static_bidirectional_rnn(k.Cell(HIDDEN), k.Cell(HIDDEN), tf.unstack(x, axis=1), dtype=tf.float32)


def static_from_split(k, x):
    """The spelling of the early tutorials: flatten time into the batch, then split."""
    steps = tf.split(tf.reshape(tf.transpose(x, [1, 0, 2]), [-1, WIDTH]), 4)
    return tf.nn.static_rnn(k.Cell(HIDDEN), steps, dtype=tf.float32)[0][-1]


def dropout(k, cell, keep=1.0, **options):
    return k.rnn.DropoutWrapper(cell, input_keep_prob=keep, output_keep_prob=keep, state_keep_prob=keep, **options)


def residual_stack(k, x, lengths):
    cells = [k.Cell(HIDDEN), k.rnn.ResidualWrapper(k.Cell(HIDDEN)), dropout(k, k.Cell(3))]
    return run(k.rnn.MultiRNNCell(cells), x, sequence_length=lengths)


LOOPS = {
    "static_shapes": Scenario(lambda k, x: one_way(k, x), batch=2, steps=5),
    "dynamic_batch": Scenario(lambda k, x: one_way(k, x), steps=5),
    "dynamic_time": Scenario(lambda k, x: one_way(k, x), batch=2),
    "dynamic_shapes": Scenario(lambda k, x: one_way(k, x)),
    "time_major": Scenario(lambda k, x_time_major: one_way(k, x_time_major, time_major=True)),
    "wide_one_step": Scenario(lambda k, x: one_way(k, x, 128), batch=2, steps=1, width=133),
    "constant_state": Scenario(constant_state, batch=2),
    "learned_state": Scenario(learned_state),
    "fed_state": Scenario(lambda k, x, h0: one_way(k, x, initial_state=h0)),
    "outputs_only": Scenario(lambda k, x: one_way(k, x)[0]),
    "state_only": Scenario(lambda k, x: one_way(k, x)[1]),
    "last_output": Scenario(lambda k, x: one_way(k, x)[0][:, -1], steps=5),
    "lengths_constant": Scenario(lambda k, x: one_way(k, x, sequence_length=[3, 0, 4]), batch=3, steps=5),
    "lengths_constant_full": Scenario(lambda k, x: one_way(k, x, sequence_length=[5, 5]), batch=2, steps=5),
    "lengths_static_shapes": Scenario(lambda k, x, lengths: one_way(k, x, sequence_length=lengths), batch=3, steps=5),
    "lengths_i32": Scenario(lambda k, x, lengths, h0: one_way(k, x, sequence_length=lengths, initial_state=h0)),
    "lengths_i64": Scenario(lambda k, x, lengths_i64: one_way(k, x, sequence_length=lengths_i64)),
    "lengths_f32": Scenario(lambda k, x, lengths_f32: one_way(k, x, sequence_length=lengths_f32)),
    "lengths_from_data": Scenario(lengths_from_data),
    "lengths_past_the_end": Scenario(lambda k, x, lengths: one_way(k, x, sequence_length=lengths * 2)),
    "lengths_time_major": Scenario(
        lambda k, x_time_major, lengths: one_way(k, x_time_major, sequence_length=lengths, time_major=True)
    ),
    "lengths_nan_padding": Scenario(lambda k, x_nan_padded, lengths: one_way(k, x_nan_padded, sequence_length=lengths)),
    "lengths_huge_state": Scenario(
        lambda k, x, lengths, h0_huge: one_way(k, x, sequence_length=lengths, initial_state=h0_huge)
    ),
    "classifier": Scenario(classifier),
    "side_by_side": Scenario(lambda k, x: [one_way(k, x), one_way(k, x, 3, scope="other")], [FORWARD] * 2),
    "encoder_decoder": Scenario(encoder_decoder, [FORWARD] * 2),
    "multi": Scenario(lambda k, x: run(stack(k, HIDDEN, 5, 3), x), [FORWARD] * 3),
    "multi_lengths": Scenario(
        lambda k, x, lengths, h0, h1: run(stack(k, HIDDEN, HIDDEN), x, sequence_length=lengths, initial_state=(h0, h1)),
        [FORWARD] * 2,
    ),
    "bidi": Scenario(lambda k, x: both_ways(k, x), [BIDIRECTIONAL]),
    "bidi_static_shapes": Scenario(lambda k, x: both_ways(k, x), [BIDIRECTIONAL], batch=2, steps=5),
    "bidi_lengths": Scenario(
        lambda k, x_nan_padded, lengths, h0, h1: both_ways(k, x_nan_padded, sequence_length=lengths, starts=(h0, h1)),
        TWO_NODES,
    ),
    "bidi_time_major": Scenario(
        lambda k, x_time_major, lengths: both_ways(k, x_time_major, sequence_length=lengths, time_major=True),
        TWO_NODES,
    ),
    "bidi_one_fed_state": Scenario(lambda k, x, h0: both_ways(k, x, starts=(None, h0)), [BIDIRECTIONAL]),
    "bidi_states_only": Scenario(lambda k, x, lengths: both_ways(k, x, sequence_length=lengths)[1], TWO_NODES),
    "bidi_a_part_of_each": Scenario(a_part_of_each, [BIDIRECTIONAL]),
    "bidi_shared_cell": Scenario(shared_cell, TWO_NODES),
    "bidi_unequal": Scenario(lambda k, x: both_ways(k, x, backward_hidden=3), [FORWARD, REVERSE]),
    "bidi_tiled_lengths": Scenario(tiled_lengths, [BIDIRECTIONAL] * 2, steps=5),
    "bidi_multi": Scenario(stacked_both_ways, TWO_NODES * 2),
    "raw_rnn": Scenario(raw_rnn, needs_a_step=True),
}

UNROLLED = {
    "static_rnn": Scenario(lambda k, x: static(k, x), steps=4),
    "static_rnn_fed_state": Scenario(lambda k, x, h0: static(k, x, initial_state=h0)[1], batch=2, steps=4),
    "static_rnn_lengths": Scenario(lambda k, x, lengths: static(k, x, sequence_length=lengths), steps=4),
    "static_rnn_from_split": Scenario(static_from_split, steps=4),
    "static_rnn_multi": Scenario(
        lambda k, x: tf.nn.static_rnn(stack(k, HIDDEN, 3), tf.unstack(x, axis=1), dtype=tf.float32),
        [FORWARD] * 2,
        steps=4,
    ),
    "static_rnn_bidi": Scenario(static_both_ways, [BIDIRECTIONAL], steps=4),
    "one_step": Scenario(lambda k, x_step, h0: step(k.Cell(HIDDEN), x_step, h0)[0], [], cells=1),
    "one_step_multi": Scenario(
        lambda k, x_step, h0, h1: step(stack(k, HIDDEN, HIDDEN), x_step, (h0, h1))[1], [], cells=2
    ),
}

WRAPPERS = {
    "dropout": Scenario(lambda k, x: run(dropout(k, k.Cell(HIDDEN)), x)),
    "dropout_tensor_rate": Scenario(lambda k, x: run(dropout(k, k.Cell(HIDDEN), tf.ones([]) * 1), x)),
    "dropout_variational": Scenario(
        lambda k, x: run(dropout(k, k.Cell(HIDDEN), variational_recurrent=True, input_size=WIDTH, dtype=tf.float32), x)
    ),
    "residual": Scenario(lambda k, x: run(k.rnn.ResidualWrapper(k.Cell(WIDTH)), x)),
    "residual_stack": Scenario(residual_stack, [FORWARD] * 3),
}

FOR_EVERY_CELL = {**LOOPS, **UNROLLED, **WRAPPERS}


def relu_cell(k):
    return k.rnn.GRUCell(HIDDEN, activation=tf.nn.relu)


def with_lstm(k, x):
    return run(k.rnn.MultiRNNCell([k.Cell(HIDDEN), k.rnn.LSTMCell(3)]), x)


def training_dropout(k, x, flag):
    return run(dropout(k, k.Cell(HIDDEN), tf.cond(flag, lambda: 0.5, lambda: 1.0)), x)


FOR_GRU_CELL = {
    "relu": Scenario(lambda k, x: run(relu_cell(k), x), native=False),
    "relu_lengths": Scenario(lambda k, x, lengths: run(relu_cell(k), x, sequence_length=lengths), native=False),
    "linear": Scenario(lambda k, x: run(k.rnn.GRUCell(HIDDEN, activation=tf.identity), x), kernel_only=True),
    "beside_an_lstm": Scenario(with_lstm, beside={"LSTM": [FORWARD]}),
}

# These run right only once `flag` is frozen to false.
WITH_A_TRAINING_FLAG = {"dropout_flag": Scenario(training_dropout)}


def for_kind(kind):
    """FOR_EVERY_CELL, for a kit whose `Cell` is of that kind."""
    rows = {name: row.but(kind=kind) for name, row in FOR_EVERY_CELL.items()}
    if kind == "RNN":  # one step is a dense layer like any other
        rows.update({name: rows[name].but(cells=0) for name in ("one_step", "one_step_multi")})
    else:  # a fed c may have one row for all, so each direction broadcasts x on its own
        merged = {"sequences": [BIDIRECTIONAL]}
        rows["bidi_one_fed_state"] = rows["bidi_one_fed_state"].but(sequences=list(TWO_NODES), if_static=merged)
    return rows


def mixed(k):
    return k.rnn.MultiRNNCell([k.rnn.BasicRNNCell(5), k.rnn.LSTMCell(HIDDEN), k.rnn.GRUCell(3)])


def lstm(options, **ir):
    return Scenario(lambda k, x: run(k.rnn.LSTMCell(HIDDEN, **options), x), kind="LSTM", **ir)


def unrolled_lstm(**options):
    def build(k, x):
        return tf.nn.static_rnn(k.rnn.LSTMCell(HIDDEN, **options), tf.unstack(x, axis=1), dtype=tf.float32)

    return Scenario(build, [], batch=2, steps=3)


def joined_states(k, x, lengths):
    cells = [k.rnn.BasicLSTMCell(size, state_is_tuple=False) for size in (HIDDEN, 3)]
    return run(k.rnn.MultiRNNCell(cells, state_is_tuple=False), x, sequence_length=lengths)


_MIXED = {"LSTM": [FORWARD], "RNN": [FORWARD]}
_FOR_THE_KERNEL = {
    "peepholes": ({"use_peepholes": True}, "an LSTM that has peepholes"),
    "cell_clip": ({"cell_clip": 0.25}, "an LSTM that clips its cell state"),
}
_INEXPRESSIBLE = {
    "projection": ({"num_proj": 3}, "an LSTM that projects its output"),
    "square_projection": ({"num_proj": HIDDEN}, "an LSTM that projects its output"),
    "clipped_projection": ({"num_proj": 3, "proj_clip": 0.1}, "an LSTM that projects its output"),
}

# These choose their own cells from `k.rnn`.
OTHER_CELLS = {
    "mixed": Scenario(lambda k, x: run(mixed(k), x), beside=_MIXED),
    "mixed_lengths": Scenario(
        lambda k, x_nan_padded, lengths: run(mixed(k), x_nan_padded, sequence_length=lengths), beside=_MIXED
    ),
    "mixed_static_rnn": Scenario(
        lambda k, x: tf.nn.static_rnn(mixed(k), tf.unstack(x, axis=1), dtype=tf.float32), beside=_MIXED, steps=4
    ),
    "relu_rnn": Scenario(lambda k, x: run(k.rnn.BasicRNNCell(HIDDEN, tf.nn.relu), x), kind="RNN"),
    "relu_lstm": lstm({"activation": tf.nn.relu}, native=False),
    "no_forget_bias": lstm({"forget_bias": 0.0}),
    "joined_state": lstm({"state_is_tuple": False}),
    "joined_states_lengths": Scenario(joined_states, [FORWARD] * 2, kind="LSTM"),
    **{name: lstm(options).scanned(reason) for name, (options, reason) in _INEXPRESSIBLE.items()},
    **{
        f"{name}_static_shapes": lstm(options, batch=2, steps=5).scanned(reason)
        for name, (options, reason) in _INEXPRESSIBLE.items()
    },
    **{f"{name}_unrolled": unrolled_lstm(**options) for name, (options, _) in _INEXPRESSIBLE.items()},
    "square_projection_unrolled": unrolled_lstm(num_proj=HIDDEN).but(kind="LSTM", cells=None),  # each step is a cell
    **{
        f"{name}{form}": scenario.needing_the_kernel(reason)
        for name, (options, reason) in _FOR_THE_KERNEL.items()
        for form, scenario in {
            "": lstm(options),
            "_static_shapes": lstm(options, batch=2, steps=5),
            "_unrolled": unrolled_lstm(**options).but(sequences=[FORWARD], kind="LSTM"),
        }.items()
    },
}
