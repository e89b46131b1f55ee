"""Models written with Keras layers. The kit is the `layers` module of TensorFlow 1's Keras, tf_keras or Keras 3."""

from .scenario import BIDIRECTIONAL, FORWARD, HIDDEN, REVERSE, TWO_NODES, WIDTH, WORDS, Scenario

# Spelled out, because TensorFlow 1 has other defaults.
MODERN = {"recurrent_activation": "sigmoid", "reset_after": True}


def gru(k, units=HIDDEN, **options):
    return k.GRU(units, **{**MODERN, "return_sequences": True, **options})


def last(k, units=HIDDEN, **options):
    return gru(k, units, return_sequences=False, **options)


def cells(k, *sizes, **options):
    return k.RNN([k.GRUCell(size, **MODERN) for size in sizes], return_sequences=True, **options)


def embed(k, tokens):
    return k.Embedding(WORDS, WIDTH, mask_zero=True)(tokens)


def start(k, h):
    """An LSTM's c is another function of the same input."""
    return [h, k.Dense(HIDDEN)(h)] if getattr(k, "kind", None) == "LSTM" else [h]


def plain(sequences=(FORWARD,), ir=None, **options):
    return Scenario(lambda k, x: gru(k, return_state=True, **options)(x), sequences, **ir or {})


def masked(sequences=(FORWARD,), ir=None, **options):
    return Scenario(lambda k, tokens: gru(k, return_state=True, **options)(embed(k, tokens)), sequences, **ir or {})


def bidirectional(merge_mode):
    return Scenario(lambda k, x: k.Bidirectional(gru(k), merge_mode=merge_mode)(x), [BIDIRECTIONAL])


def called_twice(k, x, x2):
    layer = gru(k)
    return [layer(x), layer(x2)]


def encoder_decoder(k, tokens, x):
    return k.Dense(3)(gru(k)(x, initial_state=start(k, last(k)(embed(k, tokens)))))


def speech_model(k, x):
    x = k.Conv1D(5, 3, padding="same", activation="relu")(x)
    for _ in range(2):
        x = k.Dropout(0.5)(k.LayerNormalization()(k.Bidirectional(gru(k))(x)))
    return k.Dense(3, activation="softmax")(x)


def masked_stack(k, tokens):
    embedding = k.Embedding(WORDS, WIDTH, mask_zero=True)
    x, mask = embedding(tokens), embedding.compute_mask(tokens)
    for layer in (gru(k, 5), k.Bidirectional(gru(k)), last(k, 3)):
        x = layer(x, mask=mask)  # Keras 3.16's GRU does not hand its mask on
    return x


LAYERS = {
    "dynamic_shapes": plain(),
    "static_shapes": plain(ir={"batch": 2, "steps": 5}),
    "implementation_1": plain(implementation=1),
    "implementation_2": plain(implementation=2),
    "reset_before_1": plain(reset_after=False, implementation=1),
    "reset_before_2": plain(reset_after=False, implementation=2),
    "no_bias": plain(use_bias=False),
    "no_bias_reset_before": plain(use_bias=False, reset_after=False),
    "relu": plain(ir={"native": False}, activation="relu"),
    "dropout": plain(dropout=0.3, recurrent_dropout=0.2),
    "backwards": plain([REVERSE], go_backwards=True),
    "initial_state": Scenario(lambda k, x, h0: gru(k, return_state=True)(x, initial_state=start(k, h0))),
    "one_timestep": Scenario(
        lambda k, x, h0: gru(k, return_state=True)(x, initial_state=start(k, h0)), batch=1, steps=1
    ),
    "last_only": Scenario(lambda k, x: k.Dense(3)(last(k)(x)), steps=5),
    "last_only_backwards": Scenario(lambda k, x: last(k, go_backwards=True)(x), [REVERSE]),
    "after_convolution": Scenario(lambda k, x: last(k)(k.Conv1D(5, 3, 2, "same", activation="relu")(x))),
    "repeated_vector": Scenario(lambda k, x: gru(k, 3)(k.RepeatVector(4)(last(k)(x))), [FORWARD] * 2),
    "stacked": Scenario(lambda k, x: last(k, 3)(gru(k)(x)), [FORWARD] * 2),
    "cell": Scenario(lambda k, x: k.RNN(k.GRUCell(HIDDEN, **MODERN), return_sequences=True)(x)),
    "cell_called_once": Scenario(lambda k, x_step, h0: k.GRUCell(HIDDEN, **MODERN)(x_step, [h0])[0], [], cells=1),
    "cells": Scenario(lambda k, x: cells(k, HIDDEN, 3, return_state=True)(x), [FORWARD] * 2),
    "time_distributed": Scenario(lambda k, x_groups: k.TimeDistributed(last(k))(x_groups), None, loops=None, steps=5),
    "called_twice": Scenario(called_twice, [FORWARD] * 2),
    "unrolled": plain(ir={"steps": 4}, unroll=True),
    "unrolled_reset_before": plain(ir={"steps": 4}, unroll=True, reset_after=False),
    "unrolled_backwards": plain([REVERSE], {"steps": 4}, unroll=True, go_backwards=True),
    "unrolled_last_only": Scenario(lambda k, x: last(k, unroll=True)(x), batch=2, steps=4),
}

BOTH_WAYS = {
    **{f"bidi_{str(mode).lower()}": bidirectional(mode) for mode in ("concat", "sum", "mul", "ave", None)},
    "bidi_last_only": Scenario(lambda k, x: k.Bidirectional(last(k))(x), [BIDIRECTIONAL]),
    "bidi_states": Scenario(
        lambda k, x, h0, h1: k.Bidirectional(gru(k, return_state=True))(x, initial_state=start(k, h0) + start(k, h1)),
        TWO_NODES,
        if_static={"sequences": [BIDIRECTIONAL]},
    ),
    "bidi_unequal": Scenario(
        lambda k, x: k.Bidirectional(gru(k), backward_layer=gru(k, 3, go_backwards=True))(x), [FORWARD, REVERSE]
    ),
    "bidi_convolution_stack": Scenario(speech_model, [BIDIRECTIONAL] * 2),
    "bidi_unrolled": Scenario(lambda k, x: k.Bidirectional(gru(k, unroll=True))(x), [BIDIRECTIONAL], steps=4),
}

MASKS = {
    "mask_repeats_output": masked(),
    "mask_zeroes_output": masked(zero_output_for_mask=True),
    "mask_static_shapes": masked(ir={"batch": 5, "steps": 7}),
    "mask_reset_before": masked(reset_after=False),
    "mask_backwards": masked([REVERSE], go_backwards=True),
    "mask_unrolled": masked(ir={"steps": 4}, unroll=True),
    "mask_last_only": Scenario(lambda k, tokens: last(k)(embed(k, tokens))),
    # Before the first real step, the repeated output is zero and not the initial state.
    "mask_initial_state": Scenario(
        lambda k, tokens, h0: gru(k, return_state=True)(embed(k, tokens), initial_state=start(k, h0))
    ),
    "mask_initial_state_last_only": Scenario(
        lambda k, tokens, h0: last(k)(embed(k, tokens), initial_state=start(k, h0))
    ),
    "mask_from_masking": Scenario(lambda k, x_zero_padded: gru(k, return_state=True)(k.Masking()(x_zero_padded))),
    "mask_fed_nan_padding": Scenario(lambda k, x_nan_padded, mask: gru(k, return_state=True)(x_nan_padded, mask=mask)),
    "mask_cells": Scenario(lambda k, tokens: cells(k, HIDDEN, 3, return_state=True)(embed(k, tokens)), [FORWARD] * 2),
    "mask_bidi": Scenario(lambda k, tokens: k.Bidirectional(gru(k))(embed(k, tokens)), TWO_NODES),
    "mask_bidi_last_only": Scenario(lambda k, tokens: k.Bidirectional(last(k))(embed(k, tokens)), TWO_NODES),
    "mask_stack": Scenario(masked_stack, [FORWARD, *TWO_NODES, FORWARD]),
    "mask_encoder_decoder": Scenario(encoder_decoder, [FORWARD] * 2),
}

# hard_sigmoid has the slope 0.2 up to Keras 2, and 1/6 in Keras 3.
_HARD = {"kernel_only": True, "reason": "hard_sigmoid"}
_LINEAR = {"kernel_only": True, "reason": "linear", "weight_bound": 0.15}
_SMOOTH = {
    name: masked(ir={"weight_bound": 0.4}, activation=name).needing_the_kernel(f"no {name} activation")
    for name in ("softsign", "elu", "selu")
}
OTHER_GATES = {
    "hard_sigmoid": plain(ir=_HARD, recurrent_activation="hard_sigmoid"),
    "hard_sigmoid_reset_before": plain(ir=_HARD, recurrent_activation="hard_sigmoid", reset_after=False),
    "hard_sigmoid_relu": plain(ir=_HARD, recurrent_activation="hard_sigmoid", activation="relu"),
    "hard_sigmoid_mask": masked(ir=_HARD, recurrent_activation="hard_sigmoid"),
    "hard_sigmoid_bidi": Scenario(
        lambda k, x: k.Bidirectional(gru(k, recurrent_activation="hard_sigmoid"))(x), [BIDIRECTIONAL], **_HARD
    ),
    "linear_gates": plain(ir=_LINEAR, recurrent_activation="linear"),
    "linear_candidate": plain(ir=_LINEAR, activation="linear"),
    "sigmoid_candidate": plain(ir={"native": False}, activation="sigmoid"),
    **_SMOOTH,
}

FOR_EVERY_KERAS = {**LAYERS, **BOTH_WAYS, **MASKS, **OTHER_GATES}

# Keras 3 has no time_major.
BEFORE_KERAS_3 = {
    "time_major": Scenario(lambda k, x_time_major: gru(k, time_major=True, return_state=True)(x_time_major)),
    "time_major_bidi": Scenario(
        lambda k, x_time_major: k.Bidirectional(gru(k, time_major=True))(x_time_major), [BIDIRECTIONAL]
    ),
}


class StandIn:
    """A kit in which another kind of layer takes the place of each GRU, less the options that it lacks."""

    def __init__(self, layers, kind):
        self._layers, self.kind = layers, kind

    def __getattr__(self, name):
        if not name.startswith("GRU"):
            return getattr(self._layers, name)
        layer = getattr(self._layers, name.replace("GRU", {"LSTM": "LSTM", "RNN": "SimpleRNN"}[self.kind]))
        lacks = ["reset_after", *["recurrent_activation"] * (self.kind == "RNN")]
        return lambda units, **options: layer(units, **{key: options[key] for key in options if key not in lacks})


def as_kind(kind, scenario):
    other = scenario.but(kind=kind)
    other.build = lambda k, *inputs: scenario.build(StandIn(k, kind), *inputs)
    return other


def mixed_stack(k, x_nan_padded, mask):
    x = k.SimpleRNN(5, return_sequences=True)(x_nan_padded, mask=mask)
    x = k.Bidirectional(gru(k, 2))(x, mask=mask)
    return k.LSTM(3, recurrent_activation="sigmoid", return_state=True)(x, mask=mask)


def mixed_cells(k, tokens):
    stack = [k.LSTMCell(5, recurrent_activation="sigmoid"), k.GRUCell(HIDDEN, **MODERN), k.SimpleRNNCell(3)]
    return k.RNN(stack, return_sequences=True, return_state=True)(embed(k, tokens))


def all_states(k, x, h0, mask, **options):
    return gru(k, return_state=True, **options)(x, mask=mask, initial_state=start(k, h0))


_SHARED = {
    **{name: row for name, row in {**LAYERS, **BOTH_WAYS, **MASKS}.items() if "reset_before" not in name},
    **BEFORE_KERAS_3,
    "one_row": plain(ir={"batch": 1, "steps": 5}),
    "mask_one_row": masked(ir={"batch": 1, "steps": 7}),
    "mask_all_states": Scenario(lambda k, x_nan_padded, h0, mask: all_states(k, x_nan_padded, h0, mask)),
    "mask_all_states_backwards": Scenario(
        lambda k, x_nan_padded, h0_huge, mask: all_states(k, x_nan_padded, h0_huge, mask, go_backwards=True), [REVERSE]
    ),
    "mask_all_states_unrolled": Scenario(
        lambda k, x_nan_padded, h0, mask: all_states(k, x_nan_padded, h0, mask, unroll=True), steps=4
    ),
    "mask_bidi_states": Scenario(
        lambda k, x_nan_padded, mask: k.Bidirectional(gru(k, return_state=True))(x_nan_padded, mask=mask), TWO_NODES
    ),
}

_LSTMS = {
    **_SHARED,
    "cell_called_once": Scenario(lambda k, x_step, h0, h1: k.GRUCell(HIDDEN)(x_step, [h0, h1])[0], [], cells=1),
    "mask_relu": Scenario(lambda k, tokens: gru(k, activation="relu")(embed(k, tokens)), native=False),
    "mask_relu_last_c": masked(activation="relu").needing_the_kernel("an LSTM whose last cell state is used"),
    "mask_sigmoid_last_c": masked(ir={"native": False}, activation="sigmoid"),
    **{name: OTHER_GATES[name] for name in ("hard_sigmoid", "hard_sigmoid_mask", "hard_sigmoid_bidi", *_SMOOTH)},
    "hard_sigmoid_static_shapes": plain(ir={"batch": 2, "steps": 5, **_HARD}, recurrent_activation="hard_sigmoid"),
    "hard_sigmoid_output": plain(activation="hard_sigmoid").needing_the_kernel("(hard_sigmoid|scales its cell state)"),
}

_RNNS = {
    **{name: row for name, row in _SHARED.items() if not name.startswith("implementation")},
    "relu": plain(activation="relu"),
    "mask_relu": masked(activation="relu"),
    "sigmoid": plain(activation="sigmoid"),
    "linear": plain(ir={"weight_bound": 0.4}, activation="linear").needing_the_kernel("RNNSequence has no linear"),
    "hard_sigmoid": plain(ir=_HARD, activation="hard_sigmoid"),
    **_SMOOTH,
    "cell_called_once": LAYERS["cell_called_once"].but(cells=0),  # one step is a dense layer like any other
}

OTHER_CELLS = {
    **{f"lstm_{name}": as_kind("LSTM", row) for name, row in _LSTMS.items()},
    **{f"rnn_{name}": as_kind("RNN", row) for name, row in _RNNS.items()},
    "mixed_stack": Scenario(mixed_stack, TWO_NODES, beside={"LSTM": [FORWARD], "RNN": [FORWARD]}),
    "mixed_cells": Scenario(mixed_cells, beside={"LSTM": [FORWARD], "RNN": [FORWARD]}),
}
