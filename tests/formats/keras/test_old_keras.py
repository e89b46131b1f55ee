"""Files from old releases give those releases' own predictions. tools/make_keras_fixtures.py wrote the archives."""

import json
import shutil
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import tf_keras
from user_models import assert_close, operations, request_for

from ov_gru_frontend import Error, convert_model

ARCHIVES = sorted((Path(__file__).parent / "fixtures").glob("*.tar.xz"))
GRU_SEQUENCES = {
    "activation_layers": 2,
    "bidirectional": 4,
    "convolutions": 1,
    "fixed_batch": 1,
    "gate_layouts": 3,
    "initial_states": 5,
    "nested": 2,
    "sentences": 1,
    "small_layers": 1,
    "stateful": 1,
    "text_classifier": 0,  # with hard_sigmoid, which needs the kernel
}


def release_of(archive):
    return archive.name.removesuffix(".tar.xz")


def saved(ending):
    found = []
    for archive in ARCHIVES:
        with tarfile.open(archive) as members:
            found += [f"{release_of(archive)}/{name}" for name in members.getnames() if name.endswith(ending)]
    return found


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old_keras")
    for archive in ARCHIVES:
        with tarfile.open(archive) as members:
            members.extractall(folder / release_of(archive), filter="data")
    return folder


def assert_predicts(converted, folder):
    request, calls = request_for(converted), sorted(folder.glob("inputs_*.npz"))
    assert calls
    for call in calls:
        results = request.infer(list(np.load(call).values())).to_tuple()
        expected = np.load(call.with_name(call.name.replace("in", "out"))).values()
        for result, prediction in zip(results, expected, strict=True):
            assert_close(result, prediction)


def with_layer(sequential, layer, tmp_path, **writer):
    copy = shutil.copy(sequential, tmp_path)
    with h5py.File(copy, "r+") as file:
        model = json.loads(file.attrs["model_config"])
        (model["config"] if isinstance(model["config"], list) else model["config"]["layers"]).append(layer)
        file.attrs.update(model_config=json.dumps(model), **writer)
        file["model_weights"].attrs.update(writer)
    return copy


def test_every_generation_has_an_archive():
    assert {release_of(archive) for archive in ARCHIVES} >= {"keras_1.2.2", "keras_2.2.4", "tensorflow_1.15.5"}


@pytest.mark.parametrize("name", saved("whole.h5"))
@pytest.mark.every_other
def test_whole_model(old, name):
    folder = (old / name).parent
    converted = convert_model(old / name)
    assert operations(converted).count("GRUSequence") == GRU_SEQUENCES[folder.name]
    assert_predicts(converted, folder)


@pytest.mark.parametrize("name", saved("model.json"))
@pytest.mark.every_other
def test_architecture_and_weights_with_the_kernel(old, name):
    converted = convert_model(old / name, target="kernel")
    assert not {"Loop", "TensorIterator"} & set(operations(converted))
    assert_predicts(converted, (old / name).parents[1])


@pytest.mark.parametrize("release", ["keras_1.2.2", "keras_2.0.4"])
@pytest.mark.every_other
def test_an_embedding_declares_its_input(old, release):
    (port,) = convert_model(old / release / "text_classifier/whole.h5").inputs
    assert (port.get_any_name(), port.get_element_type().get_type_name()) == ("embedding_1_input", "i32")


@pytest.mark.parametrize("release", ["keras_1.2.2", "keras_2.0.4"])
@pytest.mark.every_other
def test_json_that_names_no_release(old, release, tmp_path):
    folder = shutil.copytree(old / release / "text_classifier/pair", tmp_path / "pair")
    config = json.loads((folder / "model.json").read_text())
    del config["keras_version"]
    (folder / "model.json").write_text(json.dumps(config))
    assert_predicts(convert_model(folder), old / release / "text_classifier")


def test_names_that_only_theano_accepts(old, tmp_path):
    folder = shutil.copytree(old / "keras_1.0.8_theano/convolutions/pair", tmp_path / "pair")
    text = (folder / "model.json").read_text()
    (folder / "model.json").write_text(text.replace('"gru_1"', '"GRU (1)"').replace('"input_1"', '"GRU [1]"'))
    (folder / "weights.h5").rename(folder / "model_weights.h5")  # as its layers now have other names than the JSON's
    converted = convert_model(folder)
    assert [converted.input().get_any_name(), converted.output(0).get_any_name()] == ["GRU__1", "GRU__1_"]
    assert_predicts(converted, old / "keras_1.0.8_theano/convolutions")


@pytest.mark.parametrize("name", ["keras_1.2.2/nested", "keras_2.2.4/stateful"])
@pytest.mark.every_other
def test_verify(ov_gru, old, name):
    assert ov_gru("verify {}", old / name / "whole.h5").code == 0


@pytest.mark.parametrize(
    ("kind", "settings", "cause"),
    [
        ("Highway", {}, "the Highway layer 'odd' of Keras 1"),
        ("Lambda", {"function": "c", "function_type": "lambda"}, "Lambda layer 'odd'.*even with --allow_code"),
        ("Merge", {"mode": "c", "mode_type": "lambda"}, "Merge layer 'odd'.*runs code"),
        ("Merge", {"mode": "cos"}, "mode is 'cos'"),
        ("Merge", {"mode": "sum", "layers": []}, "joins whole models"),
        ("Activation", {"activation": "gelu"}, "activation 'gelu' is its author's own"),
        ("BatchNormalization", {"mode": 2}, "formula"),
        ("Convolution1D", {"border_mode": "full"}, "border_mode"),
        ("Dense", {"output_dim": 2}, "do not fit .*5 layers have weights, and the file has them for 4"),
    ],
)
@pytest.mark.parametrize("allow_code", [False, True])
def test_keras_1_layer_that_is_refused(old, tmp_path, kind, settings, cause, allow_code):
    layer = {"class_name": kind, "config": {"name": "odd", **settings}}
    with pytest.raises(Error, match=cause):
        convert_model(with_layer(old / "keras_1.2.2/text_classifier/whole.h5", layer, tmp_path), allow_code=allow_code)


STACK = {"class_name": "StackedRNNCells", "config": {"cells": []}}


@pytest.mark.parametrize(
    ("kind", "settings", "writer", "cause"),
    [
        ("Conv2D", {}, {"backend": "theano"}, "flipped its kernel"),
        ("MaxPooling1D", {"padding": "same"}, {"backend": "theano"}, "padded it"),
        ("RNN", {"cell": STACK, "return_state": True}, {"keras_version": "2.2.2"}, "another order"),
        ("RNN", {"cell": STACK}, {}, "at masked steps"),
    ],
)
def test_keras_2_layer_whose_meaning_is_lost(old, tmp_path, kind, settings, writer, cause):
    layer = {"class_name": kind, "config": {"name": "odd", **settings}}
    with pytest.raises(Error, match=f"the {kind} layer 'odd'.*{cause}"):
        convert_model(with_layer(old / "keras_2.2.4/stateful/whole.h5", layer, tmp_path, **writer))


def test_a_mask_that_tensorflow_1_12_dropped_behind_a_nested_model(tmp_path):
    k = tf_keras.layers
    inner = tf_keras.Sequential([k.Embedding(9, 4, mask_zero=True), k.GRU(3, return_sequences=True)], "inner")
    tf_keras.Model(ids := tf_keras.Input([5]), k.GRU(2)(inner(ids))).save(path := tmp_path / "model.h5")
    assert operations(convert_model(path)).count("GRUSequence") == 2
    with h5py.File(path, "r+") as file:
        file.attrs["keras_version"] = "2.1.6-tf"
    with pytest.raises(Error, match=r"'inner'.* may have dropped the mask behind it"):
        convert_model(path)
