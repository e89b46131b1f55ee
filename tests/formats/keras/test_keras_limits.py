"""A Keras configuration that is too deep or too large is refused before Keras sees it."""

import json
import subprocess
import sys
import zipfile

import h5py
import keras
import pytest
import tf_keras
from user_models import assert_close, noise, randomised, request_for

from ov_gru_frontend import convert_model

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (40, 40))
sys.modules["tensorflow"] = None
from ov_gru_frontend import Error, convert_model
for path in sys.argv[1:]:
    try:
        convert_model(path)
    except Error as error:
        print(error)
"""
DENSE = {"class_name": "Dense", "config": {"name": "dense", "units": 1}}


def model_of(*layers, calls=1):
    return {"class_name": "Functional", "config": {"name": "model", "layers": layers}, "inbound_nodes": [[]] * calls}


def nested(wrap, depth):
    model = DENSE
    for _ in range(depth):
        model = wrap(model)
    return json.dumps(model_of(model))


def with_setting(text):
    return json.dumps(model_of(DENSE)).replace('"units": 1', f'"units": {text}')


CONFIGS = {
    "lists": (lambda: with_setting("[" * 200_000 + "]" * 200_000), "more than 64 deep"),
    "fewer_lists": (lambda: with_setting("[" * 600 + "]" * 600), "more than 64 deep"),
    "models": (lambda: nested(model_of, 65), "more than 64 deep"),
    "shared_models": (lambda: nested(lambda inner: model_of(inner, calls=2), 40), "more than 10,000 layers"),
    "wrappers": (
        lambda: nested(lambda inner: {"class_name": "Bidirectional", "config": {"layer": inner}}, 40),
        "more than 10,000 layers",
    ),
    "layers": (lambda: json.dumps(model_of(*[DENSE] * 10_000)), "more than 10,000 layers"),
    "objects": (lambda: with_setting(json.dumps([{"class_name": ""}] * 500_000)), "more than 500,000 nodes"),
}


@pytest.mark.parametrize("name", CONFIGS)
def test_quick_refusal(tmp_path, name):
    make, cause = CONFIGS[name]
    config = make()
    (tmp_path / "m.json").write_text('{"keras_version": "3.0.0", ' + config[1:])
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file.attrs.update(keras_version="1.2.2", model_config=config)
        file.create_group("model_weights").attrs["layer_names"] = []
    with zipfile.ZipFile(tmp_path / "archive", "w") as archive:
        archive.writestr("metadata.json", '{"keras_version": "2.15.0"}')
        archive.writestr("config.json", config)
    command = [sys.executable, "-c", CAPPED, "m.json", "m.h5", "archive"]
    outcome = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120, check=False)
    assert [cause in line for line in outcome.stdout.splitlines()] == [True] * 3, outcome


@pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "keras2"])
def test_models_nested_deeper_than_real_ones(tmp_path, package):
    model = package.layers.Dense(2)
    for _ in range(8):
        model = package.Model(x := package.Input((2,)), model(x))
    randomised(model).save(tmp_path / "m.keras")
    assert_close(request_for(convert_model(tmp_path / "m.keras")).infer(noise(1, 2))[0], model(noise(1, 2)).numpy())
