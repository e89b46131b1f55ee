"""Keras models keep their names and their meaning, and their code does not run."""

import json
import zipfile

import h5py
import keras
import numpy as np
import pytest
import tf_keras
from user_models import assert_close, keras_model, noise, operations, randomised, request_for

from ov_gru_frontend import Error, convert_model

X = noise(3, 7, 5)
both = pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "keras2"])


def edit_layers(path, edit, **attributes):
    with h5py.File(path, "r+") as file:
        config = json.loads(file.attrs["model_config"])
        edit({layer["config"]["name"]: layer for layer in config["config"]["layers"]})
        file.attrs.update(model_config=json.dumps(config), **attributes)


def assert_same(converted, original):
    assert [port.get_names() for port in converted.inputs + converted.outputs] == [{"features"}, {"scores"}]
    assert_close(request_for(converted).infer(X)[0], original(X).numpy())


@both
@pytest.mark.parametrize("ending", ["h5", "keras"])
@pytest.mark.in_turn("ending")
def test_hard_sigmoid_keeps_the_slope_of_its_generation(tmp_path, package, ending):
    model = keras_model(package, recurrent_activation="hard_sigmoid")
    model.save(str(tmp_path / f"model.{ending}"))
    assert_same(convert_model((tmp_path / f"model.{ending}").rename(tmp_path / "modèle 1.HDF5")), model)


def test_old_file_with_training_objects(tmp_path):
    def age(layers):
        del layers["gru"]["config"]["reset_after"]
        layers["gru"]["config"]["kernel_constraint"] = {"class_name": "WeightClip", "config": {"c": 0.5}}
        layers["scores"]["config"]["activity_regularizer"] = {"class_name": "Sparse", "module": "mine", "config": {}}

    model = keras_model(tf_keras, reset_after=False)
    model.save(tmp_path / "old.h5")
    edit_layers(tmp_path / "old.h5", age, keras_version="2.1.4", training_config='{"loss": "my_loss"}')
    converted = convert_model(tmp_path / "old.h5")
    assert "GRUSequence" in operations(converted)
    assert_same(converted, model)


def test_cudnn_layer(tmp_path):
    def to_cudnn(layers):
        layers["gru"].update(class_name="CuDNNGRU", config={"name": "gru", "units": 6, "return_sequences": True})

    model = keras_model(tf_keras)
    model.save(tmp_path / "cudnn.h5")
    edit_layers(tmp_path / "cudnn.h5", to_cudnn)
    with h5py.File(tmp_path / "cudnn.h5", "r+") as file:
        group = file["model_weights/gru"]
        kernel, recurrent, bias = group.attrs["weight_names"]
        for name in (kernel, recurrent):  # cuDNN holds each gate's matrix transposed, in Keras's shape
            group[name][...] = np.hstack([gate.T.reshape(gate.shape) for gate in np.hsplit(group[name][...], 3)])
        group[bias] = group.pop(bias)[...].ravel()
    assert_same(convert_model(tmp_path / "cudnn.h5"), model)


@both
def test_several_inputs_and_outputs(package):
    x, start = package.Input((None, 5), name="x"), package.Input((6,), name="start")
    model = package.Model(
        [x, start], package.layers.GRU(6, return_sequences=True, return_state=True, name="g")(x, [start])
    )
    converted, feed = convert_model(randomised(model)), {"x": X, "start": noise(3, 6)}
    assert [port.get_names() for port in converted.inputs + converted.outputs] == [{"x"}, {"start"}, {"g"}, {"g_1"}]
    for name, expected in zip(("g", "g_1"), model(list(feed.values())), strict=True):
        assert_close(request_for(converted).infer(feed)[name], expected.numpy())


def test_dictionaries_of_inputs_and_outputs():
    inputs = {"b": keras.Input((2,), name="b"), "a": keras.Input((2,), name="a")}
    model = keras.Model(inputs, {"minus": inputs["a"] - inputs["b"], "double": 2 * inputs["b"]})
    a, b = noise(1, 2), noise(1, 2, seed=1)
    results = request_for(convert_model(model)).infer({"a": a, "b": b})
    assert_close(results["minus"], a - b)
    assert_close(results["double"], 2 * b)


def test_masked_functional_model_in_a_keras_3_h5_file(tmp_path):
    ids = keras.Input((None,), dtype="int32", name="ids")
    embedded = keras.layers.Embedding(9, 3, mask_zero=True)(ids)
    model = randomised(keras.Model(ids, keras.layers.GRU(4)(embedded, mask=keras.ops.not_equal(ids, 0))))
    model.save(tmp_path / "masked.h5")
    tokens = np.array([[3, 0, 8, 0], [1, 2, 0, 0]], np.int32)
    assert_close(request_for(convert_model(tmp_path / "masked.h5")).infer(tokens)[0], model(tokens).numpy())


@pytest.mark.parametrize(
    "first",
    [
        lambda k: k.GRU(4, return_sequences=True),
        lambda k: k.Bidirectional(k.GRU(4, return_sequences=True)),
        lambda k: k.TimeDistributed(k.Dense(4)),
    ],
    ids=["gru", "bidirectional", "time_distributed"],
)
@pytest.mark.every_other
def test_a_mask_reaches_the_layers_that_it_reached_in_the_writer(tmp_path, first):
    layers = keras.layers.Embedding(9, 3, mask_zero=True), first(keras.layers), keras.layers.GRU(2)
    model = randomised(keras.Sequential([keras.Input((None,)), *layers]))
    model.save(path := tmp_path / "masked.h5")
    padded = np.array([[3, 8, 1, 0, 0]], np.float32)
    assert_close(request_for(convert_model(path)).infer(padded)[0], model(padded).numpy())
    edit_layers(path, lambda _: None, keras_version="3.15.1")
    assert_close(request_for(convert_model(path)).infer(padded)[0], model(padded[:, :3]).numpy())


@both
@pytest.mark.parametrize("batch", [None, 1])
@pytest.mark.in_turn("batch")
def test_time_distributed_head_over_an_open_number_of_steps(package, batch):
    k = package.layers
    head = k.TimeDistributed(k.Dense(3, "softmax"))
    model = randomised(package.Sequential([package.Input((None, 5), batch), k.GRU(6, return_sequences=True), head]))
    converted = convert_model(model)
    assert "Loop" not in operations(converted)
    assert "call" not in vars(head)
    for x in (noise(batch or 2, 7, 5), noise(batch or 3, 1, 5)):
        assert_close(request_for(converted).infer(x)[0], model(x).numpy())


def test_time_distributed_gru_over_an_open_number_of_masked_sentences():
    layers = keras.layers.Embedding(9, 3, mask_zero=True), keras.layers.TimeDistributed(keras.layers.GRU(4))
    model = randomised(keras.Sequential([keras.Input((None, 3)), *layers]))
    converted, sentences = convert_model(model), np.array([[[3, 8, 0], [1, 0, 0], [0, 2, 7], [0, 0, 0]]], np.float32)
    assert "Loop" not in operations(converted)
    assert_close(request_for(converted).infer(sentences)[0], model(sentences).numpy())


def test_subclassed_model_needs_shapes():
    class Network(keras.Model):
        def __init__(self):
            super().__init__()
            self.gru = keras.layers.GRU(6)

        def call(self, x):
            return self.gru(x)

    model = Network()
    expected = model(X).numpy()
    with pytest.raises(Error, match="does not declare its inputs"):
        convert_model(model)
    assert_close(request_for(convert_model(model, input=[-1, -1, 5])).infer(X)[0], expected)


def test_a_fixed_number_of_steps_can_be_changed():
    converted = convert_model(keras_model(keras, steps=4), input={"features": [-1, -1, 5]})
    assert_same(converted, keras_model(keras))


@pytest.mark.parametrize(("package", "ending"), [(keras, "keras"), (tf_keras, "h5")], ids=["keras3", "keras2"])
def test_lambda_runs_only_when_allowed(tmp_path, package, ending):
    trace = tmp_path / "ran"
    layer = package.layers.Lambda(eval(f"lambda x: (open({str(trace)!r}, 'w').close(), 3 * x)[1]"), (2,), name="triple")
    package.Sequential([package.Input((2,)), layer]).save(tmp_path / f"code.{ending}")
    trace.unlink(missing_ok=True)
    with pytest.raises(Error, match=r"Lambda layer 'triple'.*--allow_code"):
        convert_model(tmp_path / f"code.{ending}")
    assert not trace.exists()
    converted = convert_model(tmp_path / f"code.{ending}", allow_code=True)
    assert_close(request_for(converted).infer(noise(1, 2))[0], 3 * noise(1, 2))


@pytest.mark.parametrize(
    ("layer", "config", "message"),
    [
        ("Dense", {"activation": {"module": "mine", "class_name": "function", "config": "snake"}}, "module 'mine'"),
        ("TFOpLambda", {"function": "io.write_file"}, "a call of tf.io.write_file"),
    ],
)
def test_other_ways_to_run_code_are_refused(tmp_path, layer, config, message):
    with zipfile.ZipFile(tmp_path / "model.keras", "w") as archive:
        archive.writestr("metadata.json", '{"keras_version": "2.15.0"}')
        archive.writestr("config.json", json.dumps({"class_name": layer, "config": config}))
    with pytest.raises(Error, match=message):
        convert_model(tmp_path / "model.keras")


def test_custom_layer_is_named(tmp_path, keras_h5):
    (path := tmp_path / "custom.h5").write_bytes(keras_h5.read_bytes())
    edit_layers(path, lambda layers: layers["scores"].update(class_name="Attend"))
    with pytest.raises(Error, match=r"'Attend'.*custom_objects") as raised:
        convert_model(path)
    assert len(str(raised.value)) < 400


def test_a_mask_from_a_newer_keras_is_refused(tmp_path, monkeypatch):
    model = keras.Sequential([keras.Input((3, 2)), keras.layers.Masking(), keras.layers.GRU(2)])
    monkeypatch.setattr("keras.src.saving.saving_lib.keras_version", "3.16.0")
    model.save(tmp_path / "masked.keras")
    monkeypatch.setattr(keras, "__version__", "3.15.0")
    with pytest.raises(Error, match=r"Keras 3\.16\.0 wrote it.*upgrade keras"):
        convert_model(tmp_path / "masked.keras")
