"""An architecture in JSON with its weights beside it, and a Keras 3 model that was saved as a folder."""

import json
import shutil
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from user_models import assert_close, keras_model, noise, operations, randomised, request_for, v1

from ov_gru_frontend import Error, convert_model

X = noise(3, 7, 5)
LAYOUTS = [(keras, "m.weights.h5"), (tf_keras, "m.weights.h5"), (tf_keras, "m.h5")]
layouts = pytest.mark.parametrize(("package", "weights"), LAYOUTS, ids=["keras3", "keras2_tree", "keras2_lists"])


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_pair(model, architecture="m.json", weights="m.weights.h5"):
    Path(architecture).write_text(model.to_json())
    model.save_weights(weights)
    return model


def doubled(model):
    model.set_weights([2 * weights for weights in model.get_weights()])
    return model


def assert_converts_to(path, model, x=X, **options):
    converted = convert_model(path, **options)
    assert_close(request_for(converted).infer(x)[0], model(x).numpy())
    return converted


@layouts
def test_each_generation_keeps_its_meaning(package, weights):
    model = save_pair(keras_model(package, recurrent_activation="hard_sigmoid"), weights=weights)
    converted = assert_converts_to("m.json", model)
    assert [port.get_names() for port in converted.inputs + converted.outputs] == [{"features"}, {"scores"}]


@pytest.mark.parametrize("given", ["network.json", "best epoch.HDF5", "."])
def test_either_file_or_the_folder_can_be_given(ov_gru, given):
    save_pair(keras_model(keras), "network.json")
    Path("m.weights.h5").rename("best epoch.HDF5")
    assert ov_gru("convert {} --output_model out/m.xml --strict --verify", given).code == 0


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: json.dumps(json.loads(text), indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: json.dumps(text).encode(),
    ],
    ids=["bom_and_crlf", "utf_16", "encoded_twice"],
)
def test_json_as_people_save_it(encode):
    model = save_pair(keras_model(keras))
    Path("m.json").write_bytes(encode(model.to_json()))
    assert "GRUSequence" in operations(assert_converts_to(".", model))


@pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "keras2"])
@pytest.mark.parametrize("ending", ["h5", "keras"])
@pytest.mark.in_turn("ending")
def test_weights_from_a_whole_model_of_another_shape(package, ending):
    keras_model(package, steps=4).save(f"trained.{ending}")
    Path("m.json").write_text((model := keras_model(package)).to_json())
    assert_converts_to("m.json", model)


def test_sharded_weights():
    Path("m.json").write_text((model := keras_model(keras)).to_json())
    model.save_weights("m.weights.json", max_shard_size=500 / 2**30)
    shards = sorted(Path().glob("*.h5"))
    assert len(shards) > 1
    assert_converts_to("m.json", model)
    assert_converts_to("m.weights.json", model)
    shards[-1].unlink()
    with pytest.raises(Error, match=f"{shards[-1]}' does not exist"):
        convert_model("m.json")


def test_other_files_in_the_folder():
    model = save_pair(keras_model(keras), "model_1.json", "model_1.weights.h5")
    other = save_pair(doubled(keras_model(keras)), "model_10_architecture.json", "model_10_best.weights.h5")
    other.save("final.h5")
    other.save("final.keras")
    Path("._model_1.weights.h5").write_bytes(b"\0\5\26\7")
    Path("history.json").write_text('{"loss": [0.5]}')
    with h5py.File("data.h5", "w") as data:
        data["x"] = X
    assert_converts_to("model_1.json", model)
    assert_converts_to("model_10_best.weights.h5", other)
    with pytest.raises(Error, match=r"could be 'model_1.json', 'model_10_architecture.json'.*Name one"):
        convert_model(".")
    with pytest.raises(Error, match="neither a model nor weights"):
        convert_model("data.h5")


def test_two_candidates_for_the_weights():
    save_pair(keras_model(keras)).save_weights("last.weights.h5")
    (best := doubled(keras_model(keras))).save_weights("m.weights.h5")
    with pytest.raises(Error, match=r"'last.weights.h5' or 'm.weights.h5'. Give the right one"):
        convert_model("m.json")
    assert_converts_to("m.weights.h5", best)


def test_two_candidates_for_the_architecture():
    save_pair(keras_model(keras), "a.json")
    shutil.copy("a.json", "b.json")
    with pytest.raises(Error, match=r"'a.json' or 'b.json'"):
        convert_model("m.weights.h5")


@pytest.mark.parametrize(("first", "given"), [("forwards.json", "forwards.json"), ("model.json", "bwd.weights.h5")])
def test_weights_that_are_named_after_neither_architecture(first, given):
    Path(first).write_text(keras_model(keras).to_json())
    save_pair(keras_model(keras, go_backwards=True), "backwards.json", "bwd.weights.h5")
    with pytest.raises(Error, match=r"could be .*'backwards\.json'"):
        convert_model(given)


@pytest.mark.parametrize("other", ["other.h5", "other.keras"])
def test_a_whole_model_with_other_layers_is_not_taken(other):
    Path("m.json").write_text(keras_model(keras).to_json())
    keras_model(keras, go_backwards=True).save(other)
    with pytest.raises(Error, match=f"'{other}', a whole model whose layers differ"):
        convert_model("m.json")


def test_its_own_checkpoint_is_not_passed_over():
    save_pair(keras_model(tf_keras), "gru.json", "gru.ckpt").save_weights("old.h5")
    with pytest.raises(Error, match=r"'old\.h5' or 'gru\.ckpt\.index'"):
        convert_model("gru.json")


def test_the_weights_of_another_architecture_are_not_taken():
    save_pair(keras_model(keras), "tanh.json", "tanh.weights.h5")
    Path("relu.json").write_text(keras_model(keras, activation="relu").to_json())
    with pytest.raises(Error, match="holds no weights"):
        convert_model("relu.json")


@layouts
@pytest.mark.parametrize("sizes", [[3], [3, 3, 3], [3, 4]], ids=["fewer", "more", "wider"])
def test_weights_that_do_not_fit(package, weights, sizes):
    def dense(sizes):
        return package.Sequential([package.Input((3,)), *map(package.layers.Dense, sizes)])

    Path("m.json").write_text(dense([3, 3]).to_json())
    dense(sizes).save_weights(weights)
    with pytest.raises(Error, match=f"the weights in '{weights}' do not fit"):
        convert_model("m.json")


@pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "keras2"])
@pytest.mark.every_other
def test_weights_of_a_trained_stateful_model(package):
    k = package.layers
    layers = k.Normalization(), k.BatchNormalization(), k.Dropout(0.5), k.GRU(2, dropout=0.5, stateful=True)
    model = package.Sequential([package.Input((7, 5), 3), *layers])
    layers[0].adapt(X)
    model.compile("adam", "mse", metrics=["mae"])
    model.train_on_batch(X, noise(3, 2))
    layers[-1].reset_states()
    assert_converts_to("m.json", save_pair(model))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"version https://git-lfs.github.com/spec/v1\n", "'m.weights.h5' is a Git LFS pointer"),
        (b"\x89HDF\r\n\x1a\n", "'m.weights.h5' is truncated"),
    ],
    ids=["pointer", "truncated"],
)
def test_damaged_weights(content, cause):
    save_pair(keras_model(keras))
    Path("m.weights.h5").write_bytes(content)
    with pytest.raises(Error, match=cause):
        convert_model("m.json")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"loss": [0.5]}', "not a Keras architecture"),
        ('{"format": "layers-model", "modelTopology": {"class_name": "Sequential"}}', "TensorFlow.js"),
        ('{"class_name": "Sequential",\n"config": [', "damaged .*line 2"),
        ('{"class_name": "Sequential", "keras_version": "2.2.4", "config": 3}', "describes no model"),
        ('{"class_name": "Sequential", "config": []}', "which release wrote it"),
    ],
)
def test_json_that_is_no_model(text, cause):
    keras_model(keras).save_weights("m.weights.h5")
    Path("m.json").write_text(text)
    with pytest.raises(Error, match=cause):
        convert_model("m.json")


def test_a_graph_that_begins_like_json():
    with tf.Graph().as_default() as graph:
        tf.negative(v1.placeholder(tf.float32, [2], name="x"))
    graph_def = graph.as_graph_def()
    first, second = graph_def.node
    first.name = second.input[0] = "x" * (1 + ord("{") - first.ByteSize())
    Path("m.pb").write_bytes(content := graph_def.SerializeToString())
    assert content.startswith(b"\n{")
    assert_close(request_for(convert_model("m.pb")).infer(noise(2))[0], -noise(2))


def test_a_mask_whose_reach_depends_on_the_release():
    layers = keras.layers.Embedding(9, 3, mask_zero=True), keras.layers.GRU(4, return_sequences=True)
    model = save_pair(randomised(keras.Sequential([keras.Input((None,)), *layers, keras.layers.GRU(2)])))
    padded = np.array([[3, 8, 1, 0, 0]], np.float32)
    with pytest.raises(Error, match='Add the release at its top, as in "keras_version"'):
        convert_model("m.json")
    named = json.dumps({"keras_version": "3.15.0", **json.loads(model.to_json())})
    for earlier in (named, model.to_json().replace(', "optional": false', "")):
        Path("m.json").write_text(earlier)
        assert_close(request_for(convert_model("m.json")).infer(padded)[0], model(padded[:, :3]).numpy())


def test_a_functional_model_keeps_the_masks_that_it_had():
    ids = keras.Input((None,), dtype="int32")
    states = keras.layers.GRU(4, return_sequences=True)(keras.layers.Embedding(9, 3, mask_zero=True)(ids))
    model = save_pair(randomised(keras.Model(ids, keras.layers.GRU(2)(states))))
    assert_converts_to("m.json", model, np.array([[3, 8, 1, 0, 0]], np.int32))


def test_folder(ov_gru):
    (model := keras_model(keras)).save("saved", zipped=False)
    assert "GRUSequence" in operations(assert_converts_to("saved", model))
    assert ov_gru("verify saved/model.weights.h5").code == 0
    keras.Sequential([keras.Input((7, 5)), *model.layers[1:], keras.layers.Dense(2)]).save_weights("m.weights.h5")
    Path("m.weights.h5").replace("saved/model.weights.h5")
    with pytest.raises(Error, match="do not fit"):
        convert_model("saved")


def test_folder_with_a_vocabulary():
    lookup = keras.layers.IntegerLookup(name="ids")
    lookup.adapt([[5, 7, 7]])
    model = keras.Sequential([keras.Input((2,), dtype="int64"), lookup, keras.layers.Embedding(3, 2)])
    randomised(model).save("saved", zipped=False)
    converted, words = convert_model("saved", input="ids"), np.array([[7, 5]])
    assert_close(request_for(converted).infer(lookup(words).numpy())[0], model(words).numpy())


@pytest.mark.parametrize("kind", ["keras3", "keras2", "folder"])
def test_code_runs_only_when_allowed(tmp_path, kind):
    package, trace = tf_keras if kind == "keras2" else keras, tmp_path / "ran"
    layer = package.layers.Lambda(eval(f"lambda x: (open({str(trace)!r}, 'w').close(), 3 * x)[1]"), (2,), name="triple")
    model = randomised(package.Sequential([package.Input((2,)), layer, package.layers.Dense(2)]))
    model.save("m", zipped=False) if kind == "folder" else save_pair(model, "m")
    trace.unlink(missing_ok=True)
    with pytest.raises(Error, match=r"Lambda layer 'triple'.*--allow_code"):
        convert_model("m")
    assert not trace.exists()
    assert_converts_to("m", model, noise(1, 2), allow_code=True)


def test_a_custom_activation_is_not_imported(tmp_path, monkeypatch):
    Path("snakes.py").write_text("open('ran', 'w').close()\ndef snake(x): return x")
    monkeypatch.syspath_prepend(tmp_path)
    text = save_pair(keras_model(tf_keras)).to_json()
    snake = {"module": "snakes", "class_name": "function", "config": "snake", "registered_name": "snake"}
    Path("m.json").write_text(text.replace('"linear"', json.dumps(snake)))
    with pytest.raises(Error, match=r"module 'snakes'.*--allow_code"):
        convert_model("m.json")
    assert not Path("ran").exists()


@pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras", "tf_keras"])
def test_sole_weights_of_other_layers_are_not_taken(package):
    def build(name):
        return package.Sequential([package.Input((2,)), package.layers.Dense(2, name=name)])

    Path("speech.json").write_text(build("scores").to_json())
    weights = Path("best.weights.h5" if package is keras else "best.h5")
    (other := build("prices")).save_weights(str(weights))
    with pytest.raises(Error, match="a layer 'prices' that it lacks"):
        convert_model("speech.json")
    assert_converts_to(weights, other, noise(1, 2))
    (rebuilt := build("scores_7")).save_weights(str(weights))
    assert_converts_to("speech.json", rebuilt, noise(1, 2))
