"""Fixtures for every folder. They import what they need when they are used, as a wheel is tested without TensorFlow."""

import json
import shlex
import sys
from typing import NamedTuple

import pytest


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def ov_gru(capsys, monkeypatch, tmp_path):
    """Runs a command line in this process, which has TensorFlow loaded already, and in `tmp_path`."""
    from ov_gru_frontend.cli.arguments import parse
    from ov_gru_frontend.cli.running import run

    monkeypatch.chdir(tmp_path)

    def command(line, *paths):
        capsys.readouterr()
        words = shlex.split(line.format(*(shlex.quote(str(path)) for path in paths)) if paths else line)
        try:
            code = run(parse(words), sys.stderr)
        except SystemExit as usage:
            code = usage.code
        return Outcome(code, *capsys.readouterr())

    return command


@pytest.fixture(scope="session")
def plain_pb(tmp_path_factory):
    from user_models import plain_graph, write_graph

    return write_graph(plain_graph, tmp_path_factory.mktemp("plain") / "plain.pb")


@pytest.fixture(scope="session")
def speech_pb(tmp_path_factory):
    from user_models import speech_graph, write_graph

    return write_graph(speech_graph, tmp_path_factory.mktemp("speech") / "speech.pb")


@pytest.fixture(scope="session")
def keras_h5(tmp_path_factory):
    import keras
    from user_models import keras_model

    path = tmp_path_factory.mktemp("keras") / "model.h5"
    keras_model(keras).save(path)
    return path


@pytest.fixture(scope="session")
def saved_model(tmp_path_factory):
    """With the signatures serving_default (features → scores) and doubled (features → twice)."""
    import keras
    import tensorflow as tf
    from user_models import keras_model

    model, folder = keras_model(keras), tmp_path_factory.mktemp("saved") / "saved"
    archive, spec = keras.export.ExportArchive(), [tf.TensorSpec([None, None, 5], name="features")]
    archive.track(model)
    archive.add_endpoint("serving_default", lambda features: {"scores": model(features)}, spec)
    archive.add_endpoint("doubled", lambda features: {"twice": 2 * model(features)}, spec)
    archive.write_out(str(folder), verbose=False)
    return folder
