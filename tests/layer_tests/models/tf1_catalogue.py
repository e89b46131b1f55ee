"""The graphs that TensorFlow 1.15 writes into fixtures/, by name. `k.rnn` is `tf.contrib.rnn` here."""

from collections import namedtuple
from pathlib import Path

import tensorflow.compat.v1 as tf

from . import decoders, keras_forms, rnn_api
from .rnn_api import one_way, run
from .scenario import FORWARD, HIDDEN, REVERSE, TWO_NODES, WIDTH, WORDS, Scenario
from .session_export import CHECKPOINT, FROZEN, SAVED_MODEL

ARCHIVE = Path(__file__).parents[1] / "fixtures" / "tensorflow_1_15.tar.xz"
CELL_KINDS = ("gru", "block", "cudnn_compatible")
OTHER_KINDS = {"lstm": "LSTM", "lstm_block": "LSTM", "rnn": "RNN"}  # by kit
FOR_OTHER_KINDS = ("static_shapes", "bidi", "bidi_lengths", "raw_rnn", "static_rnn", "static_rnn_lengths", "one_step")
KERAS_FORMS = ("dynamic_shapes", "unrolled", "bidi_concat", "mask_all_states", "mask_bidi_states")

# `weights` is "blank" (NaN, for the test to fill, which keeps the archive small), "random" or "initialised".
Entry = namedtuple("Entry", "scenario kit file weights", defaults=(FROZEN, "blank"))


def initialised_with(initializer):
    def build(k, x):
        with tf.variable_scope("model", initializer=initializer):
            return one_way(k, x)

    return Scenario(build, batch=2, steps=5)


def stack_both_ways(k, x, lengths):
    forward, backward = ([k.Cell(HIDDEN), k.Cell(5)] for _ in range(2))
    return k.rnn.stack_bidirectional_dynamic_rnn(forward, backward, x, dtype=tf.float32, sequence_length=lengths)


def embedding_wrapper(k, tokens):
    return run(k.rnn.EmbeddingWrapper(k.Cell(HIDDEN), WORDS, WIDTH), tf.expand_dims(tokens, 2))


def fused_adaptor(k, x_time_major, lengths):
    backward = k.rnn.TimeReversedFusedRNN(k.rnn.FusedRNNCellAdaptor(k.Cell(HIDDEN), use_dynamic_rnn=True))
    return backward(x_time_major, dtype=tf.float32, sequence_length=lengths)


def not_a_gru(make_cell, reason):
    return Scenario(lambda k, x: run(make_cell(k), x)[0]).scanned("^(?!.*LSTM).*" + reason)


INITIALISERS = {
    "initialiser_constant": initialised_with(tf.constant_initializer(0.3)),
    "initialiser_uniform": initialised_with(tf.random_uniform_initializer(-1, 1, seed=1)),
    "initialiser_default": initialised_with(None),
}

CONTRIB = {
    "bidi_stack": Scenario(stack_both_ways, TWO_NODES * 2),
    "time_reversed": Scenario(fused_adaptor, [REVERSE]),
    "input_projection": Scenario(lambda k, x: run(k.rnn.InputProjectionWrapper(k.Cell(HIDDEN), 5), x)),
    "input_projection_relu": Scenario(lambda k, x: run(k.rnn.InputProjectionWrapper(k.Cell(HIDDEN), 5, tf.nn.relu), x)),
    "output_projection": Scenario(
        lambda k, x, lengths: run(k.rnn.OutputProjectionWrapper(k.Cell(HIDDEN), 3), x, sequence_length=lengths)
    ),
    "embedding": Scenario(embedding_wrapper),
    "highway_wrapper": Scenario(lambda k, x: run(k.rnn.HighwayWrapper(k.Cell(WIDTH)), x)),
    "multi_joined_state": Scenario(
        lambda k, x: run(k.rnn.MultiRNNCell([k.Cell(HIDDEN), k.Cell(3)], state_is_tuple=False), x), [FORWARD] * 2
    ),
}

NOT_GRUS = {
    "attention_wrapper": not_a_gru(lambda k: k.rnn.AttentionCellWrapper(k.Cell(HIDDEN), 3), ""),
    "ind_rnn": not_a_gru(lambda k: k.rnn.IndRNNCell(HIDDEN), "an IndRNN"),
    "ugrnn": not_a_gru(lambda k: k.rnn.UGRNNCell(HIDDEN), "no reset gate"),
    "sru": not_a_gru(lambda k: k.rnn.SRUCell(HIDDEN), "weighted by an input"),
}

# Its recurrent matrices are diagonal, which a GRU can express but need not.
EITHER = {"indy_gru": Scenario(lambda k, x: run(k.rnn.IndyGRUCell(HIDDEN), x), None, loops=None)}


def _entries():
    for kind in CELL_KINDS:
        for name, scenario in {**rnn_api.FOR_EVERY_CELL, **CONTRIB}.items():
            yield f"{kind}-{name}", Entry(scenario, kind)
        for name, scenario in INITIALISERS.items():
            yield f"{kind}-{name}", Entry(scenario, kind, FROZEN, "initialised")
        yield f"{kind}-saved_model", Entry(rnn_api.LOOPS["bidi_lengths"], kind, SAVED_MODEL, "random")
        yield f"{kind}-checkpoint", Entry(rnn_api.LOOPS["lengths_i32"], kind, CHECKPOINT, "random")
    for name, scenario in {**rnn_api.FOR_GRU_CELL, **rnn_api.WITH_A_TRAINING_FLAG, **NOT_GRUS, **EITHER}.items():
        yield f"gru-{name}", Entry(scenario, "gru")
    for name, scenario in {**keras_forms.FOR_EVERY_KERAS, **keras_forms.BEFORE_KERAS_3}.items():
        yield f"keras-{name}", Entry(scenario, "keras")
    for name in (f"{kind}_{form}" for kind in ("lstm", "rnn") for form in KERAS_FORMS):
        yield f"keras-{name}", Entry(keras_forms.OTHER_CELLS[name], "keras")
    for kit, kind in OTHER_KINDS.items():
        for name in FOR_OTHER_KINDS:
            yield f"{kit}-{name}", Entry(rnn_api.for_kind(kind)[name], kit)
    for name, scenario in rnn_api.OTHER_CELLS.items():
        yield f"cells-{name}", Entry(scenario, "gru")
    for name, scenario in decoders.teacher_forced(decoders.from_contrib).items():
        for kind in ("GRU", "LSTM"):
            yield f"seq2seq-{kind.lower()}_{name}", Entry(scenario.but(kind=kind), kind.lower())
    yield "seq2seq-lstm_greedy", Entry(decoders.GREEDY_FROM_CONTRIB, "lstm")
    yield "keras-saved_model", Entry(keras_forms.MASKS["mask_bidi"], "keras", SAVED_MODEL, "random")


CATALOGUE = dict(_entries())
