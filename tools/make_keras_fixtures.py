"""Saves small models with an old release of Keras, together with that release's own predictions.

Each run writes one archive in tests/formats/keras/fixtures, named after the release that it finds installed.

micromamba create -p .venv-old -c conda-forge python=3.7 pip
.venv-old/bin/pip install tensorflow==1.15.5 "protobuf<3.21" "h5py<3" theano==1.0.5 keras==2.2.4
.venv-old/bin/python tools/make_keras_fixtures.py keras
KERAS_BACKEND=theano THEANO_FLAGS=cxx=,optimizer=None .venv-old/bin/python tools/make_keras_fixtures.py keras
.venv-old/bin/python tools/make_keras_fixtures.py tensorflow

Repeat that for the other releases in RECIPES. TensorFlow 1.12 needs Python 3.6, and 2.9 needs 3.10 and NumPy 1.
"""

import importlib
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from fixture_archive import pack

FIXTURES = Path(__file__).resolve().parents[1] / "tests" / "formats" / "keras" / "fixtures"
TOKENS = np.array([[3, 5, 2, 7, 0, 0], [0, 0, 4, 1, 9, 8], [0, 6, 0, 0, 2, 0], [0, 0, 0, 0, 0, 0]], "int32")
STEPS = TOKENS.shape[1]

package = importlib.import_module(sys.argv[1])
keras = getattr(package, "keras", package)
L, Model, Sequential = keras.layers, keras.models.Model, keras.models.Sequential
RELEASE = tuple(int(number) for number in re.findall(r"\d+", keras.__version__))
IS_KERAS_1, ON_THEANO = RELEASE < (2,), keras.backend.backend() == "theano"
rng = np.random.RandomState(0)


def noise(*shape):
    return rng.uniform(-1, 1, shape).astype("float32")


def gru(units, **settings):
    """With the gates that the standard target fuses."""
    return L.GRU(units, **{"inner_activation" if IS_KERAS_1 else "recurrent_activation": "sigmoid"}, **settings)


def embedded_tokens():
    tokens = L.Input((STEPS,), dtype="int32", name="tokens")
    return tokens, L.Embedding(10, 3, mask_zero=True)(tokens)


def bidirectional():
    tokens, x = embedded_tokens()
    return Model(tokens, [L.Bidirectional(gru(2, return_sequences=every))(x) for every in (True, False)]), [[TOKENS]]


def initial_states():
    (tokens, x), h, c = embedded_tokens(), L.Input((2,), name="h"), L.Input((2,), name="c")
    outputs = [
        gru(2, return_sequences=True, go_backwards=True)(x, initial_state=h),
        gru(2, return_sequences=True, unroll=True)(x, initial_state=h),
        L.SimpleRNN(2)(x, initial_state=h),
        L.LSTM(2, return_sequences=True)(x, initial_state=[h, c]),
        L.RNN(L.GRUCell(2, recurrent_activation="sigmoid"), return_sequences=True)(x, initial_state=h),
        *L.Bidirectional(gru(2, return_sequences=True, return_state=True))(x, initial_state=[h, c]),
    ]
    return Model([tokens, h, c], outputs), [[TOKENS, noise(4, 2), noise(4, 2)]]


def stateful():
    model = Sequential([L.Masking(batch_input_shape=(4, STEPS, 3)), gru(2, return_sequences=True, stateful=True)])
    return model, [[noise(4, STEPS, 3) * (TOKENS > 0)[:, :, None]] for _ in range(2)]


def sentences():
    """A mask that is made inside `TimeDistributed`."""
    documents = L.Input((2, STEPS), dtype="int32")
    words = L.TimeDistributed(L.Embedding(10, 3, mask_zero=True))(documents)
    return Model(documents, L.TimeDistributed(gru(2))(words)), [[TOKENS.reshape(2, 2, STEPS)]]


def fixed_batch():
    """With which `TimeDistributed` made no mask for longer."""
    tokens = L.Input(batch_shape=(4, STEPS, 1), dtype="int32")
    words = L.TimeDistributed(L.Embedding(10, 3, mask_zero=True))(tokens)
    return Model(tokens, gru(2)(L.TimeDistributed(L.Reshape((3,)))(words))), [[TOKENS[:, :, None]]]


def activation_layers():
    tokens, x = embedded_tokens()
    layers = [L.ReLU()] if RELEASE >= (2, 4) else [L.ReLU(), L.Softmax()]
    outputs = [gru(2)(layer(x)) for layer in layers]
    if RELEASE >= (2, 4):
        outputs.append(gru(2)(L.MultiHeadAttention(2, 2)(x, x)))
    return Model(tokens, outputs), [[TOKENS]]


def text_classifier():
    """With the defaults of the time, `hard_sigmoid` among them."""
    layers = [L.Embedding(10, 3, input_length=STEPS), L.GRU(4, return_sequences=True), L.Dropout(0.5), L.GRU(3)]
    return Sequential([*layers, L.Dense(2), L.Activation("softmax")]), [[TOKENS]]


def convolutions():
    x = L.Input((9, 3))
    if IS_KERAS_1:
        layers = [
            L.Convolution1D(3, 3, activation="relu"),
            L.Convolution1D(2, 4, border_mode="same", subsample_length=2, bias=False),
        ]
        if RELEASE >= (1, 2):
            layers.append(L.AtrousConvolution1D(2, 2, atrous_rate=3, border_mode="same"))
    else:
        layers = [
            L.Conv1D(3, 3, padding="causal"),
            L.Conv1D(2, 4, padding="same", strides=2, use_bias=False),
            L.Conv1D(2, 2, dilation_rate=3, padding="same"),
        ]
    first, *others = (layer(x) for layer in layers)
    return Model(x, [gru(2)(first), *others]), [[noise(2, 9, 3)]]


def gate_layouts():
    """Parallel layers of one shape, whose names and places are in different orders."""
    x = L.Input((STEPS, 3))
    names = iter("fbdace")
    outputs = [
        make(2, consume_less=mode, name=next(names))(x) for make in (gru, L.LSTM) for mode in ("cpu", "mem", "gpu")
    ]
    merged = [L.merge(outputs[:3], mode=mode) for mode in ("sum", "mul", "ave", "max")]
    return Model(x, L.merge([*merged, *outputs[3:]], mode="concat")), [[noise(2, STEPS, 3)]]


def nested():
    """Whose frozen weights are stored after the others."""
    words = L.Input((STEPS,), dtype="int32")
    x = L.Dense(3, trainable=False)(L.Bidirectional(gru(2))(L.Embedding(10, 3, trainable=False)(words)))
    encoder = Model(words, L.Dense(3)(L.Dense(3, trainable=False)(L.Dense(3)(x))))
    head = Sequential([gru(2, input_shape=(2, 3)), L.BatchNormalization(), L.Dense(2)])
    documents = L.Input((2, STEPS), dtype="int32")
    return Model(documents, head(L.TimeDistributed(encoder)(documents))), [[TOKENS.reshape(2, 2, STEPS)]]


def small_layers():
    layers = [
        *(L.GaussianNoise(0.5, input_shape=(8, 3)), L.ZeroPadding1D(2), L.MaxPooling1D(3, stride=1), L.ELU(0.5)),
        *(L.AveragePooling1D(2), L.UpSampling1D(2), L.Cropping1D((1, 3)), L.SpatialDropout1D(0.5), L.Permute((2, 1))),
        *(L.TimeDistributedDense(4), L.LeakyReLU(0.2), L.Flatten(), L.Reshape((2, 6)), L.GaussianDropout(0.5)),
        *(L.GlobalAveragePooling1D(), L.ActivityRegularization(0.1), L.ThresholdedReLU(0.1), L.RepeatVector(3)),
        *(gru(3, return_sequences=True, go_backwards=True), L.TimeDistributed(L.Dense(2)), L.GlobalMaxPooling1D()),
    ]
    return Sequential(layers), [[noise(2, 8, 3)]]


RECIPES = {  # on either side of each change of meaning
    "keras_1.0.8_theano": [convolutions, gate_layouts, stateful],
    "keras_1.2.2": [text_classifier, bidirectional, convolutions, gate_layouts, nested, small_layers],
    "keras_2.0.4": [text_classifier, sentences],
    "keras_2.2.4": [bidirectional, initial_states, stateful, sentences, fixed_batch, activation_layers],
    "keras_2.2.4_theano": [convolutions],
    "keras_2.3.1": [bidirectional, stateful],
    "tensorflow_1.12.3": [bidirectional, stateful, sentences],
    "tensorflow_1.13.2": [bidirectional, stateful],
    "tensorflow_1.15.5": [bidirectional, activation_layers],
    "tensorflow_2.9.3": [activation_layers],
}


def write(recipe, folder):
    model, calls = recipe()
    for variable in model.weights:
        values = 0.8 * noise(*keras.backend.get_value(variable).shape)
        is_variance = re.search("variance|std", variable.name or "")
        keras.backend.set_value(variable, np.abs(values) + 0.1 if is_variance else values)
    folder.mkdir()
    model.save(str(folder / "whole.h5"))
    if recipe is text_classifier or recipe is convolutions:
        (folder / "pair").mkdir()
        (folder / "pair" / "model.json").write_text(model.to_json())
        model.save_weights(str(folder / "pair" / "weights.h5"))
    for index, inputs in enumerate(calls):
        outputs = model.predict(inputs, batch_size=len(inputs[0]))
        np.savez(str(folder / f"inputs_{index}.npz"), *inputs)
        np.savez(str(folder / f"outputs_{index}.npz"), *(outputs if isinstance(outputs, list) else [outputs]))


def main():
    release = f"{package.__name__}_{package.__version__}{'_theano' * ON_THEANO}"
    if release not in RECIPES:
        sys.exit(f"This needs one of {', '.join(RECIPES)}, not {release}.\n\n{__doc__}")
    archive = FIXTURES / f"{release}.tar.xz"
    with tempfile.TemporaryDirectory() as scratch:
        for recipe in RECIPES[release]:
            print(recipe.__name__, flush=True)
            write(recipe, Path(scratch, recipe.__name__))
        archive.write_bytes(pack(Path(scratch)))
    print(f"Wrote {archive} ({archive.stat().st_size // 1024} KiB)")


if __name__ == "__main__":
    main()
