"""Stores kernel IR as the installed release writes it, with that release's results.

    python tools/make_kernel_fixtures.py tests/targets/fixtures/kernel_0.2.0.tar.xz

Run it with each release that has a new version of the operations. It needs TensorFlow.
"""

import inspect
import os
import sys
import tempfile
from pathlib import Path

os.environ["CI"] = "true"
import numpy as np
import openvino as ov
import tensorflow as tf
import tf_keras as keras
from fixture_archive import pack

import ov_gru_frontend

WIDTH, UNITS = 4, 5


def tagger():
    """Every layer and nearly every setting."""
    x, start = keras.Input([None, WIDTH], name="x"), keras.Input([UNITS], name="start")
    biased = {"bias_initializer": "random_uniform", "return_sequences": True}
    y = keras.layers.Bidirectional(keras.layers.GRU(3, **biased))(keras.layers.Masking()(x))
    y = keras.layers.Dense(6, "relu", bias_initializer="random_uniform")(y)
    old = keras.layers.GRU(UNITS, reset_after=False, recurrent_activation="hard_sigmoid", return_state=True, **biased)
    y, final = old(y, initial_state=start)
    return keras.Model([x, start], [keras.layers.Dense(7, "softmax", bias_initializer="random_uniform")(y), final])


def recommender():
    """An AUGRU."""
    w, r = (tf.constant(tf.random.normal([size, 3 * UNITS]) / 2) for size in (WIDTH, UNITS))

    @tf.function(
        input_signature=[tf.TensorSpec([None, None, WIDTH], name="x"), tf.TensorSpec([None, UNITS], name="start")]
    )
    def run(x, start):
        def step(t, h):
            (xz, xr, xc), (hz, hr, hc) = tf.split(x[:, t] @ w, 3, 1), tf.split(h @ r, 3, 1)
            z = scores[:, t] * tf.sigmoid(xz + hz)
            return t + 1, (1 - z) * h + z * tf.tanh(xc + tf.sigmoid(xr + hr) * hc)

        scores = tf.sigmoid(tf.reduce_sum(x, 2, keepdims=True))
        return tf.while_loop(lambda t, _: t < tf.shape(x)[1], step, (0, start))[1]

    return run


def store(model: ov.Model, core: ov.Core, path: Path, *, compress: bool = False) -> None:
    ov.save_model(model, path.with_suffix(".xml"), compress)
    random = np.random.default_rng(0)
    inputs = {"x": random.standard_normal((3, 6, WIDTH), np.float32), "start": random.random((3, UNITS), np.float32)}
    inputs["x"][1, 2] = inputs["x"][2, 4:] = 0
    compiled = core.compile_model(path.with_suffix(".xml"), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    np.savez(path.with_suffix(".npz"), *compiled(inputs).values(), **inputs)


def write_all(folder: Path) -> None:
    keras.utils.set_random_seed(0)
    model, core, convert = tagger(), ov.Core(), ov_gru_frontend.convert_model
    core.add_extension(ov_gru_frontend.extension_path())
    store(convert(model, target="kernel"), core, folder / "f32")
    store(convert(model, target="kernel"), core, folder / "compressed", compress=True)
    if "weight_format" not in inspect.signature(convert).parameters:
        return
    for name in ("f16", "bf16", "int8"):
        store(convert(model, target="kernel", weight_format=name), core, folder / name)
    store(convert(recommender(), target="kernel"), core, folder / "augru")
    replacing = ov.Core()
    replacing.add_extension(ov_gru_frontend.extension_path(target="kernel"))
    with tempfile.TemporaryDirectory() as scratch:
        ov.save_model(convert(model), f"{scratch}/standard.xml", False)
        store(replacing.read_model(f"{scratch}/standard.xml"), core, folder / "library")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as fixtures:
        write_all(Path(fixtures))
        Path(sys.argv[1]).write_bytes(pack(Path(fixtures)))
