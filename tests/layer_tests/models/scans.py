"""Cells and decoders that are no GRU, LSTM or simple RNN, which the kernel runs as they are written."""

from functools import cache

import keras
import tensorflow as tf
import tf_keras

from . import other_cells
from .cells import gate_input, joint_kernels, textbook, usual_blend, with_sum
from .loops import for_each_step, swap, twice, zeros
from .near_misses import highway, layer_norm
from .scenario import HIDDEN, WIDTH, WORDS, Scenario

BOUND = 6  # of a decoder's steps


def normalised(w, name, value):
    return layer_norm(value) * w(f"{name}/gain", value.shape[-1]) + w(f"{name}/offset", value.shape[-1])


def sru(w, x, c):
    forget = tf.sigmoid(w.dense("f", x, HIDDEN) + w("peephole", HIDDEN) * c)
    return usual_blend(c, forget, w.product("x", x, HIDDEN))


def light_gru(w, x, h):
    return usual_blend(h, tf.sigmoid(gate_input(w, "z", x, h)), tf.nn.relu(gate_input(w, "c", x, h)))


def fast_grnn(w, x, h):
    total = gate_input(w, "shared", x, h)
    z = tf.sigmoid(total + w("z", HIDDEN))
    return z * h + (tf.sigmoid(w("zeta", 1, 1)) * (1 - z) + tf.sigmoid(w("nu", 1, 1))) * tf.tanh(total)


def continuous_time(w, x, h):
    features = tf.nn.silu(w.dense("backbone", tf.concat([x, h], 1), 8))
    gate = tf.exp(-tf.nn.softplus(w.dense("rate", features, HIDDEN)))
    return usual_blend(h, gate, tf.tanh(w.dense("goal", features, HIDDEN)))


def mogrifier(w, x, h):
    x *= 2 * tf.sigmoid(w.product("q", h, x.shape[1]))
    return textbook(w, x, h * tf.sigmoid(w.product("r", x, HIDDEN)))


CELLS = {
    "normalised_gru": with_sum(lambda w, name, x, h: normalised(w, name, gate_input(w, name, x, h))),
    "zoneout": lambda w, x, h: 0.1 * h + 0.9 * textbook(w, x, h),
    "ind_rnn": lambda w, x, h: tf.nn.relu(w.dense("x", x, HIDDEN) + w("u", HIDDEN) * h),
    "highway": highway,
    "sru": sru,
    "light_gru": light_gru,
    "fast_grnn": fast_grnn,
    "continuous_time": continuous_time,
    "mogrifier": mogrifier,
    "multiplicative": lambda w, x, h: tf.tanh(w.dense("x", x, HIDDEN) * w.dense("h", h, HIDDEN)),
}


def normalised_lstm(w, x, h, c):
    i, f, g, o = tf.split(normalised(w, "all", w.product("all", tf.concat([x, h], 1), 4 * HIDDEN)), 4, 1)
    c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(g)
    return tf.sigmoid(o) * tf.tanh(normalised(w, "c", c)), c


def projected_lstm(w, x, h, c):
    h, c = other_cells.lstm()(w, x, h, c)
    return w.product("projection", h, HIDDEN), c


def zoneout_lstm(w, x, h, c):
    new = other_cells.lstm()(w, x, h, c)
    return 0.1 * h + 0.9 * new[0], 0.2 * c + 0.8 * new[1]


def oscillator(w, x, y, z):
    z += 0.1 * (tf.tanh(w.dense("force", tf.concat([x, y, z], 1), HIDDEN)) - y - z)
    return y + 0.1 * z, z


PAIRS = {
    "normalised_lstm": normalised_lstm,
    "projected_lstm": projected_lstm,
    "zoneout_lstm": zoneout_lstm,
    "oscillator": oscillator,
}


def average(x):
    return swap(tf.scan(lambda mean, frame: 0.9 * mean + 0.1 * frame, swap(x)))


def pcen(k, x):
    energy = tf.square(x)
    return tf.sqrt(energy / (1e-3 + average(energy)) ** 0.98 + 2) - 2**0.5


def fast_weights(k, x):
    def body(t, memory):
        query, key, value = (tf.tanh(k.w.dense(name, x[:, t], size)) for name, size in (("q", 3), ("k", 3), ("v", 5)))
        error = value - tf.einsum("bk,bkv->bv", key, memory)
        memory = 0.9 * memory + 0.3 * key[:, :, None] * error[:, None]
        return tf.einsum("bk,bkv->bv", query, memory), memory

    return for_each_step(x, tf.zeros([tf.shape(x)[0], 3, 5]), body)


def spiking(k, x):
    """Its states are a float, a flag and an integer."""

    def body(t, state):
        potential, fired, count = state
        potential = tf.where(fired, 0.0, 0.5 * potential + x[:, t])
        fired = potential > 0.7
        return potential, (potential, fired, count + tf.cast(fired, tf.int32))

    start = zeros(x, WIDTH)
    return for_each_step(x, (start, start > 0, tf.zeros_like(start, tf.int32)), body)


def viterbi(k, x):
    def step(state, frame):
        paths = state[0][:, :, None] + k.w("transitions", WIDTH, WIDTH)
        return frame + tf.reduce_max(paths, 1), tf.argmax(paths, 1, tf.int32)

    return tf.scan(step, swap(x), (x[:, 0], tf.zeros_like(x[:, 0], tf.int32)))


def from_one_row(k, x):
    """A trained start, which the first step broadcasts."""

    def body(t, h):
        return t + 1, CELLS["normalised_gru"](k.w, x[:, t], h)

    shapes = tf.TensorShape([]), tf.TensorShape([None, HIDDEN])
    return tf.while_loop(lambda t, _: t < tf.shape(x)[1], body, (0, k.w("start", 1, HIDDEN)), shapes)[1]


OTHER_STATES = {
    "average": Scenario(lambda k, x: average(x)),
    "pcen": Scenario(pcen),
    "peak_follower": Scenario(lambda k, x: tf.scan(lambda peak, v: tf.maximum(0.9 * peak, v), swap(tf.abs(x)))),
    "discounted_return": Scenario(lambda k, x: tf.scan(lambda later, now: now + 0.9 * later, swap(x), reverse=True)),
    "fast_weights": Scenario(fast_weights),
    "spiking": Scenario(spiking),
    "viterbi": Scenario(viterbi),
    "from_one_row": Scenario(from_one_row),
}


def embedded(w, words):
    return tf.gather(w("words", WORDS, WIDTH), words)


def best(w, h):
    return tf.argmax(w.dense("out", h, WORDS), -1, tf.int32)


def first_words(h):
    return tf.ones(tf.shape(h)[:1], tf.int32)


def greedy(k, h0, cell=textbook):
    def step(state, _):
        h = cell(k.w, embedded(k.w, state[0]), state[1])
        return best(k.w, h), h

    return tf.scan(step, tf.range(BOUND), (first_words(h0), h0))


def greedy_lstm(k, h0, h1):
    def step(state, _):
        h, c = other_cells.lstm()(k.w, embedded(k.w, state[0]), *state[1:])
        return best(k.w, h), h, c

    return tf.scan(step, tf.range(BOUND), (first_words(h0), h0, h1))[0]


def until_all_stop(k, h0, **array):
    """Half of the words end a row, so that the loop often ends before its bound."""

    def body(t, word, h, ended, lengths, words):
        h = textbook(k.w, embedded(k.w, word), h)
        word = tf.where(ended, 0, best(k.w, h))
        lengths += tf.cast(~ended, tf.int32)
        return t + 1, word, h, ended | (word < WORDS // 2), lengths, words.write(t, word)

    word = first_words(h0)
    start = 0, word, h0, word < 0, 0 * word, tf.TensorArray(tf.int32, element_shape=[None], **array)
    t, _, h, _, lengths, words = tf.while_loop(lambda t, *rest: (t < BOUND) & ~tf.reduce_all(rest[2]), body, start)
    return words.stack(), lengths, h, t


def without_a_batch(k, h0):
    def body(word, h, words):
        h = textbook(k.w, embedded(k.w, word)[None], h[None])[0]
        word = best(k.w, h[None])[0]
        return word, h, words.write(words.size(), word)

    start = WORDS - 1, h0[0], tf.TensorArray(tf.int32, 0, dynamic_size=True, element_shape=[])
    return tf.while_loop(lambda word, *_: word >= WORDS // 2, body, start, maximum_iterations=BOUND)[2].stack()


def with_a_break(k, h0):
    @tf.function
    def decode(word, h):
        words = tf.TensorArray(tf.int32, 0, dynamic_size=True, element_shape=[None])
        for t in tf.range(BOUND):
            h = textbook(k.w, embedded(k.w, word), h)
            word = best(k.w, h)
            words = words.write(t, word)
            if tf.reduce_all(word < WORDS // 2):
                break
        return words.stack()

    return decode(first_words(h0), h0)


def prompted(k, tokens, h0):
    """It is fed the given words, and its own where there are none."""

    def step(state, given):
        h = textbook(k.w, embedded(k.w, tf.where(given > 0, given, state[0])), state[1])
        return best(k.w, h), h

    return tf.scan(step, tf.transpose(tokens), (first_words(h0), h0))


def warmed_up(k, x, h0):
    """A forecast that reads two frames, and then its own results."""

    def body(t, state):
        h = textbook(k.w, tf.cond(t < 2, lambda: x[:, t], lambda: state[0]), state[1])
        guess = k.w.dense("out", h, WIDTH)
        return guess, (guess, h)

    return for_each_step(x, (zeros(x, WIDTH), h0), body)


def deciding(k, x, h0):
    def body(t, h):
        h = textbook(k.w, x[:, t], h)
        return twice(tf.cond(tf.reduce_max(h) > 0.5, lambda: h / 2, lambda: h + 0.1))

    return for_each_step(x, h0, body)


def additive(w, h, memory, focus, places=0.0):
    keys = tf.tensordot(memory, w("keys", WIDTH, 5), 1)
    return tf.reduce_sum(w("v", 5) * tf.tanh(keys + w.dense("query", h, 5)[:, None] + places), 2)


def multiplicative(w, h, memory, focus):
    return tf.matmul(w.product("query", h, WIDTH)[:, None], memory, transpose_b=True)[:, 0]


def location_sensitive(w, h, memory, focus):
    return additive(w, h, memory, focus, tf.nn.conv1d(focus[..., None], w("filters", 3, 1, 5), 1, "SAME"))


def attending(score, k, x, mask, h0, *, tokens=None):
    """Over x. It is fed `tokens`, or else its own words."""

    def step(state, given):
        word, h, focus = state
        scores = tf.where(mask, score(k.w, h, x, focus), -1e9)
        context = tf.reduce_sum((new := tf.nn.softmax(scores))[..., None] * x, 1)
        h = joint_kernels(k.w, tf.concat([embedded(k.w, word if tokens is None else given), context], 1), h)
        return best(k.w, tf.concat([h, context], 1)), h, focus + new

    given = tf.range(BOUND) if tokens is None else tf.transpose(tokens)
    return tf.scan(step, given, (first_words(h0), h0, tf.zeros_like(mask, tf.float32)))


def translator(k, tokens):
    x = embedded(k.w.scope("source"), tokens)
    h = tf.foldl(lambda h, frame: textbook(k.w.scope("source"), frame, h), swap(x), zeros(x))
    return attending(additive, k, x, tokens > 0, h)[0]


DECODERS = {
    "greedy": Scenario(lambda k, h0: greedy(k, h0)),
    "greedy_lstm": Scenario(greedy_lstm),
    "greedy_normalised": Scenario(lambda k, h0: greedy(k, h0, CELLS["normalised_gru"])),
    "stop_token": Scenario(lambda k, h0: until_all_stop(k, h0, size=0, dynamic_size=True)),
    "stop_token_padded": Scenario(lambda k, h0: until_all_stop(k, h0, size=BOUND), batch=2),
    "without_a_batch": Scenario(without_a_batch),
    "with_a_break": Scenario(with_a_break),
    "prompted": Scenario(prompted),
    "warmed_up": Scenario(warmed_up),
    "deciding": Scenario(deciding),
    "bahdanau": Scenario(lambda k, x, mask, h0: attending(additive, k, x, mask, h0)),
    "luong": Scenario(lambda k, x, mask, h0: attending(multiplicative, k, x, mask, h0)),
    "location_sensitive": Scenario(lambda k, x, mask, h0: attending(location_sensitive, k, x, mask, h0)),
    "teacher_forced": Scenario(lambda k, x, mask, h0, tokens: attending(additive, k, x, mask, h0, tokens=tokens)),
    "translator": Scenario(translator),
}


@cache
def custom_cell(layers):
    """The class of a layer-normalised minimal gated unit, for tf_keras or Keras 3."""

    class Cell(layers.Layer):
        def __init__(self, units, **options):
            super().__init__(**options)
            self.state_size = self.output_size = units
            self.gate, self.candidate = layers.Dense(units), layers.Dense(units)
            self.norm = layers.LayerNormalization(epsilon=0.1)

        def get_config(self):
            return {"units": self.state_size}

        def build(self, shape):
            for layer in (self.gate, self.candidate):
                layer.build((None, shape[-1] + self.state_size))
            self.norm.build((None, self.state_size))
            self.built = True

        def call(self, x, states):
            forget = tf.sigmoid(self.norm(self.gate(tf.concat([x, states[0]], 1))))
            h = usual_blend(states[0], forget, tf.tanh(self.candidate(tf.concat([x, forget * states[0]], 1))))
            return h, [h]

    package = keras if layers is keras.layers else tf_keras
    return package.saving.register_keras_serializable()(Cell)  # Bidirectional copies a layer through its config


class CustomKit:
    """Keras's layers, with that cell in the place of each GRU."""

    def __init__(self, layers):
        self._layers = layers

    def __getattr__(self, name):
        return getattr(self._layers, name)

    def GRUCell(self, units, **_):
        return custom_cell(self._layers)(units)

    def GRU(self, units, recurrent_activation, reset_after, **options):
        return self._layers.RNN(self.GRUCell(units), **options)


def with_custom_cells(scenario):
    other = scenario.but()
    other.build = lambda k, *inputs: scenario.build(CustomKit(k), *inputs)
    return other
