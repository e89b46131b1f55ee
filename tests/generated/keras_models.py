"""Builds a network with Keras's functional API."""

import importlib
import random
from functools import partial

import numpy as np
from networks import SHORTEN

FEATURES, WORDS, CONTEXT = 3, 12, 2


def signature(network, batch, steps):
    """The shape and the type of each input."""
    x = ([batch, steps], "int32") if network.source == "tokens" else ([batch, steps, FEATURES], "float32")
    others = {"fed_mask": {"keep": ([batch, steps], "bool")}, "fed_state": {"context": ([batch, CONTEXT], "float32")}}
    return {"x": x, **others.get(network.source, {})}


def built(network, batch, steps):
    """Its weights do not depend on the sizes. Its outputs are out0, out1 and so on."""
    library = importlib.import_module(network.library)
    ports = signature(network, batch, steps).items()
    inputs = {name: library.Input(shape[1:], shape[0], name=name, dtype=dtype) for name, (shape, dtype) in ports}
    k, x = library.layers, inputs["x"]
    if network.source in ("tokens", "masking"):
        x = (k.Embedding(WORDS, FEATURES, mask_zero=True) if network.source == "tokens" else k.Masking())(x)
    earlier = [x]  # those with as many steps as x
    for layer in network.layers:
        maker = _Layers(network, layer.seed, inputs, x.shape[-1])
        apply, other = getattr(maker, layer.kind)(), maker.draw.choice(earlier)
        y = k.Subtract()([apply(x), apply(_as_wide(k, other, x, anew=True))]) if layer.shared else apply(x)
        x = getattr(k, layer.joined)()([y, _as_wide(k, other, y)]) if layer.joined else y
        earlier = [x] if layer.kind in SHORTEN else [*earlier, x]
    results = getattr(_Layers(network, network.seed, inputs, x.shape[-1]), network.ending)(x)
    outputs = [k.Activation("linear", name=f"out{place}")(result) for place, result in enumerate(results)]
    model = library.Model(list(inputs.values()), outputs)
    rng = np.random.default_rng(network.seed)
    model.set_weights([_drawn_weight(weight, rng) for weight in model.weights])
    return model


def _as_wide(k, x, like, anew=False):
    return k.Dense(like.shape[-1])(x) if anew or x.shape[-1] != like.shape[-1] else x


def _drawn_weight(weight, rng):
    """Small enough that no recurrence amplifies its rounding errors."""
    shape = tuple(weight.shape)
    if "variance" in weight.name or "gamma" in weight.name:
        return rng.uniform(0.5, 1.5, shape)
    return rng.uniform(-1, 1, shape) / np.sqrt(max(np.prod(shape[:-1]), 2))


def _chain(*layers):
    def apply(x):
        for layer in layers:
            x = layer(x)
        return x

    return apply


class _Layers:
    """A kind of layer gives a function of one sequence. An ending takes one, and gives the outputs."""

    def __init__(self, network, seed, inputs, width):
        self.library = importlib.import_module(network.library)
        self.k, self.inputs, self.width = self.library.layers, inputs, width
        # With dropout, a recurrent layer of Keras 3 always writes to its seed, which TensorFlow cannot freeze.
        self.rate = 0.0 if network.library == "keras" and network.form in ("frozen", "tflite") else 0.2
        self.draw = draw = random.Random(seed)
        self.units, self.size, self.dilation = draw.choice([1, 2, 4, 5, 17]), draw.randint(2, 3), draw.randint(1, 2)
        self.squash = draw.choice([None, "relu", "tanh", "sigmoid", "elu", "gelu", "softmax", "swish"])

    def _recurrent(self, kind=None, **settings):
        kind = kind or self.draw.choice(["GRU", "GRU", "LSTM", "SimpleRNN"])
        rare = {"use_bias": False, "activation": "relu", "zero_output_for_mask": True, "dropout": self.rate}
        rare |= {"recurrent_activation": "hard_sigmoid"} if kind != "SimpleRNN" else {}
        rare |= {"reset_after": False} if kind == "GRU" else {}
        rare = {name: value for name, value in rare.items() if self.draw.random() < 0.15}
        return getattr(self.k, kind)(self.units, **{"return_sequences": True, **rare, **settings})

    def _fed(self, layer, states):
        """Gives it the mask or the start that the model takes."""
        arguments = {"mask": self.inputs["keep"]} if "keep" in self.inputs else {}
        if "context" in self.inputs:
            starts = (self.k.Dense(self.units, "tanh")(self.inputs["context"]) for _ in range(states))
            arguments["initial_state"] = list(starts)
        return lambda x: layer(x, **arguments)

    def gru(self):
        return self._fed(self._recurrent("GRU"), 1)

    def lstm(self):
        return self._fed(self._recurrent("LSTM"), 2)

    def simple_rnn(self):
        return self._fed(self._recurrent("SimpleRNN"), 1)

    def stacked_cells(self):
        return self.k.RNN([self.k.GRUCell(self.units), self.k.GRUCell(3)], return_sequences=True)

    def backwards(self):
        return self._fed(self._recurrent("GRU", go_backwards=True), 1)

    def both_ways(self):
        return self.k.Bidirectional(self._recurrent(), self.draw.choice(["concat", "concat", "sum", "mul", "ave"]))

    def dense(self):
        return self.k.Dense(self.units, self.squash)

    def time_distributed(self):
        return self.k.TimeDistributed(self.dense())

    def activation(self):
        return self.draw.choice([self.k.LeakyReLU, self.k.ELU, lambda: self.k.PReLU(shared_axes=[1])])()

    def dropout(self):
        return self.draw.choice([self.k.Dropout, self.k.SpatialDropout1D, self.k.GaussianNoise])(0.3)

    def gate(self):
        return self._times(self.k.Dense(self.width, "sigmoid"))

    def nested(self):
        x = self.library.Input([None, self.width])
        return self.library.Model(x, self._recurrent()(self.dense()(x)))

    def batch_norm(self):
        return self.k.BatchNormalization()

    def layer_norm(self):
        return self.k.LayerNormalization()

    def unit_norm(self):
        return _chain(self.k.Dense(5), self.k.UnitNormalization())

    def standardised(self):
        mean = [self.draw.random() for _ in range(self.width)]
        return _chain(self.k.Rescaling(0.5, 0.1), self.k.Normalization(mean=mean, variance=[0.7] * self.width))

    def group_norm(self):
        return _chain(self.k.Conv1D(6, 1), self.k.GroupNormalization(2))

    def _convolution(self, **settings):
        return self.k.Conv1D(self.units, self.size, activation=self.squash, **settings)

    def causal_conv(self):
        return self._convolution(padding="causal", dilation_rate=self.dilation)

    def padded_conv(self):
        kind = self.draw.choice([partial(self.k.SeparableConv1D, self.units), self.k.DepthwiseConv1D])
        return _chain(self.k.ZeroPadding1D((self.size - 1, 0)), kind(self.size))

    def delay(self):
        return _chain(self.k.ZeroPadding1D((self.dilation, 0)), self.k.Cropping1D((0, self.dilation)))

    def conv_2d(self):
        planes, rows = self.k.Reshape([-1, self.width, 1]), self.k.Reshape([-1, 2 * self.width])
        padding = self.k.ZeroPadding2D([(self.size - 1, 0), (1, 1)])
        return _chain(planes, padding, self.k.Conv2D(2, (self.size, 3), activation="relu"), rows)

    def same_conv(self):
        return self._convolution(padding="same", dilation_rate=self.dilation)

    def transposed_conv(self):
        return self.k.Conv1DTranspose(self.units, 3, padding="same", activation=self.squash)

    def resampled(self):
        return _chain(self.k.UpSampling1D(2), self.k.AveragePooling1D(4, 2, "same"))

    def valid_conv(self):
        return self._convolution()

    def strided_conv(self):
        return self._convolution(strides=2, padding=self.draw.choice(["same", "causal"]))

    def pool(self):
        return self.draw.choice([self.k.MaxPooling1D, self.k.AveragePooling1D])(2)

    def attention(self):
        layer = self.k.MultiHeadAttention(2, 3)
        return lambda x: layer(x, x)

    def dot_attention(self):
        layer = self.draw.choice([self.k.Attention, self.k.AdditiveAttention])()
        return lambda x: layer([x, x])

    def _times(self, factor):
        return lambda x: self.k.Multiply()([x, factor(x)])

    def weighted_by_time(self):
        return self._times(_chain(self.k.Conv1D(1, 1), self.k.Softmax(axis=1)))

    def excited(self):
        return self._times(_chain(self.k.GlobalAveragePooling1D(keepdims=True), self.k.Dense(self.width, "sigmoid")))

    def with_its_last(self):
        return lambda x: x + x[:, -1, None]

    def sequence(self, x):
        return [x]

    def last_step(self, x):
        return [self.dense()(self._recurrent(return_sequences=False)(x))]

    def states(self, x):
        return self._recurrent(return_state=True)(x)

    def pooled(self, x):
        return [self.draw.choice([self.k.GlobalMaxPooling1D, self.k.GlobalAveragePooling1D])()(x)]

    def two_outputs(self, x):
        return [self.dense()(x), *self.last_step(x)]
