"""Standard IR on the oldest releases that docs/deploying.md claims, with no plugin. Each is installed for the test."""

import json
import subprocess
import sys

import keras
import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
from checkout import ROOT
from deploying import BF16, F32, HIDDEN, WIDTH, gru_cell, noise, reseed, save, weights
from keras import layers

import ov_gru_frontend

pytestmark = pytest.mark.nightly

FOR_FUSED_IR, FOR_ANY_IR = "2024.6.0", "2026.4.1"
WORDS, STEPS = 600, 7
RUN = """
import json, numpy as np, openvino as ov, sys
request = ov.Core().compile_model("model.xml", "CPU", json.loads(sys.argv[1])).create_infer_request()
np.save("results.npy", [request.infer([x])[0] for x in np.load("calls.npy")])
print(ov.get_version())
"""


def embedded(*more):
    return [layers.Embedding(WORDS, WIDTH, mask_zero=True), *more]


NETWORKS = {
    "gru": lambda: [layers.GRU(HIDDEN, return_sequences=True), layers.Dense(3)],
    "reset_before_backwards": lambda: [layers.GRU(HIDDEN, reset_after=False, go_backwards=True)],
    "bidirectional": lambda: [layers.Bidirectional(layers.GRU(HIDDEN, return_sequences=True)), layers.SimpleRNN(3)],
    "masked_gru": lambda: embedded(layers.Bidirectional(layers.GRU(HIDDEN, return_sequences=True))),
    "masked_lstm": lambda: embedded(layers.LSTM(HIDDEN)),
}


@pytest.fixture(scope="module")
def release(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("openvino")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin" / "pip", "install", "--quiet", f"openvino=={request.param}"], check=True)

    def run(model, calls, where, config=F32):
        ov.save_model(model, where / "model.xml")
        np.save(where / "calls.npy", calls)
        command = [folder / "bin" / "python", "-Ic", RUN, json.dumps(config)]
        assert subprocess.check_output(command, cwd=where, text=True).startswith(request.param)
        return np.load(where / "results.npy")

    return run


def setup_function():
    reseed()


def on(*releases):
    return pytest.mark.parametrize("release", releases, indirect=True)


def built(parts, shape, dtype="float32"):
    network = keras.Sequential([keras.Input(shape, dtype=dtype, name="x"), *parts])
    network.set_weights([weights(*array.shape) for array in network.get_weights()])
    return network


def padded_ids(batch, dtype):
    ids = np.random.default_rng(0).integers(257, WORDS, (2, batch, STEPS)).astype(dtype)
    ids[0, 0, 4:] = ids[1, -1, :2] = 0
    return ids


def test_the_page_claims_these_releases():
    page = (ROOT / "docs" / "deploying.md").read_text()
    assert all(f"| {version.removesuffix('.0')} or later |" in page for version in (FOR_FUSED_IR, FOR_ANY_IR))


@on(FOR_FUSED_IR, FOR_ANY_IR)
@pytest.mark.parametrize("sizes", [[1, STEPS], [-1, -1]], ids=["static", "open"])
@pytest.mark.parametrize("name", NETWORKS)
def test_whole_sequences(release, name, sizes, tmp_path):
    batch = 1 if sizes[0] == 1 else 3
    calls = padded_ids(batch, "int32") if "masked" in name else noise(2, batch, STEPS, WIDTH)
    network = built(NETWORKS[name](), [None, *calls.shape[3:]], calls.dtype.name)
    model = ov_gru_frontend.convert_model(network, input={"x": [*sizes, *calls.shape[3:]]})
    np.testing.assert_allclose(release(model, calls, tmp_path), [network(x) for x in calls], 1e-4, 1e-4)


@on(FOR_FUSED_IR, FOR_ANY_IR)
@pytest.mark.parametrize("cell", [layers.GRU, layers.LSTM])
def test_a_frame_at_a_time(release, cell, tmp_path):
    network = built([layers.Conv1D(5, 3, padding="causal"), cell(HIDDEN, return_sequences=True)], [None, WIDTH])
    model = ov_gru_frontend.convert_model(network, input={"x": [1, 1, WIDTH]}, stateful=True)
    frames = noise(12, 1, 1, WIDTH)
    expected = network(frames.reshape(1, -1, WIDTH))[0]
    np.testing.assert_allclose(release(model, frames, tmp_path)[:, 0, 0], expected, 1e-4, 1e-4)


@on(FOR_ANY_IR)
def test_float_ids_in_bf16(release, tmp_path):
    network, calls = built(NETWORKS["masked_gru"](), [STEPS]), padded_ids(1, "float32")
    results = release(ov_gru_frontend.convert_model(network), calls, tmp_path, BF16["config"])
    np.testing.assert_allclose(results, [network(x) for x in calls], BF16["tolerance"], BF16["tolerance"])


@on(FOR_ANY_IR)
def test_a_loop_with_a_growing_array(release, tmp_path):
    cell = gru_cell(HIDDEN)

    def body(t, h, states):
        return t + 1, tf.sin(cell(h, h)), states.write(t, h)

    def feed_back(h):
        start = 0, h, tf.TensorArray(tf.float32, 0, dynamic_size=True)
        return tf.while_loop(lambda t, *_: t < 5, body, start)[2].stack()

    saved, calls = save(tmp_path, feed_back, [1, HIDDEN]), noise(2, 1, HIDDEN)
    expected = np.array(saved.expected(calls[:, None]))[:, 0]
    np.testing.assert_allclose(release(saved.converted("ovc"), calls, tmp_path), expected, 1e-4, 1e-4)
