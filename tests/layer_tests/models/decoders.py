"""Decoders that run until all rows have finished. The kit has `Cell`, and `seq2seq` in TensorFlow 1."""

import tensorflow.compat.v1 as tf

from .rnn_api import state_of
from .scenario import HIDDEN, WIDTH, WORDS, Scenario


def spelled_out(k, x, lengths, h0, impute_finished=False, maximum_iterations=None, greedy=False):
    """The loop of `dynamic_decode` with a `TrainingHelper`, since tf.contrib is gone."""
    cell, head = k.Cell(HIDDEN), tf.get_variable("head", [HIDDEN, WORDS])
    words, x = tf.get_variable("words", [WORDS, WIDTH]), tf.transpose(x, [1, 0, 2])
    inputs = tf.TensorArray(tf.float32, tf.shape(x)[0], element_shape=x.shape[1:]).unstack(x)
    nothing = tf.zeros_like(x[0])

    def read(time, finished):
        return tf.cond(tf.reduce_all(finished), lambda: nothing, lambda: inputs.read(time))

    def body(time, arrays, state, x, finished, counts):
        output, new = cell(x, state)
        scores = tf.matmul(output, head)
        outputs, ends = (scores, tf.cast(tf.argmax(scores, -1), tf.int32)), time + 1 >= lengths
        x = tf.gather(tf.identity(words), outputs[1]) if greedy else read(time + 1, ends)
        counts = tf.where(tf.logical_not(finished), tf.fill(tf.shape(counts), time + 1), counts)
        if impute_finished:
            outputs = [tf.where(finished, tf.zeros_like(value), value) for value in outputs]
            new = tf.nest.map_structure(lambda old, own: tf.where(finished, old, own), state, new)
        arrays = [array.write(time, outputs[place]) for place, array in enumerate(arrays)]
        return time + 1, arrays, new, x, tf.logical_or(ends, finished), counts

    finished = tf.equal(0, lengths)
    first = read(0, finished)
    if maximum_iterations is not None:
        finished = tf.logical_or(finished, tf.constant(maximum_iterations) <= 0)
    arrays = [
        tf.TensorArray(dtype, 0, dynamic_size=True, element_shape=[x.shape[1], *shape])
        for dtype, shape in ((tf.float32, [WORDS]), (tf.int32, []))
    ]
    _, arrays, state, _, _, counts = tf.while_loop(
        lambda *carried: tf.logical_not(tf.reduce_all(carried[4])),
        body,
        (0, arrays, state_of(cell, h0), first, finished, tf.zeros_like(lengths)),
        maximum_iterations=maximum_iterations,
    )
    return [array.stack() for array in arrays], state, counts


def from_contrib(k, x, lengths, h0, **options):
    cell, helper = k.Cell(HIDDEN), k.seq2seq.TrainingHelper(x, lengths)
    decoder = k.seq2seq.BasicDecoder(cell, helper, state_of(cell, h0), tf.layers.Dense(WORDS))
    return k.seq2seq.dynamic_decode(decoder, **options)


def greedy_from_contrib(k, h0):
    words = tf.identity(tf.get_variable("words", [WORDS, WIDTH]))
    cell, helper = k.Cell(HIDDEN), k.seq2seq.GreedyEmbeddingHelper(words, tf.fill(tf.shape(h0)[:1], 1), 0)
    decoder = k.seq2seq.BasicDecoder(cell, helper, state_of(cell, h0), tf.layers.Dense(WORDS))
    return k.seq2seq.dynamic_decode(decoder, impute_finished=True, maximum_iterations=5)


def teacher_forced(decode):
    """Each gives scores, sample ids, the last state and the final lengths. Some rows have the length 0."""

    def row(change=lambda lengths: lengths, part=slice(None), batch=None, steps=None, **options):
        def build(k, x, lengths, h0):
            return tf.nest.flatten(decode(k, x, change(lengths), h0, **options))[part]

        return Scenario(build, batch=batch, steps=steps, needs_a_step=batch is None)

    return {
        "plain": row(),
        "scores_only": row(part=slice(1)),
        "imputed": row(impute_finished=True),
        "imputed_static_shapes": row(batch=5, steps=7, impute_finished=True),
        "imputed_one_row": row(batch=1, impute_finished=True),
        "at_most_three": row(maximum_iterations=3),
        "at_most_three_imputed": row(maximum_iterations=3, impute_finished=True),
        "negative_lengths": row(lambda lengths: tf.where(lengths < 5, lengths - 5, lengths)),
        "negative_lengths_imputed": row(lambda lengths: -lengths, impute_finished=True),
        "no_steps": row(lambda lengths: lengths // 2, batch=3),  # in the run with T = 1
        "no_steps_imputed": row(lambda lengths: lengths // 2, batch=3, impute_finished=True),
    }


GREEDY_FROM_CONTRIB = Scenario(greedy_from_contrib, kind="LSTM").scanned("exit depends on the values")
DECODERS = {
    **teacher_forced(spelled_out),
    "greedy": Scenario(
        lambda k, x, lengths, h0: spelled_out(k, x, lengths, h0, greedy=True), needs_a_step=True
    ).scanned("output is fed back as its input"),
}
