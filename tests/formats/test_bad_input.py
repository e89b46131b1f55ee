"""Each kind of bad input gets one line with the file, the cause and the cure."""

import gzip
import os
import shutil
import sys
import zipfile
from pathlib import Path

import keras
import openvino as ov
import pytest
import tensorflow as tf
from user_models import graph_of, keras_model, plain_graph, v1, write_graph

from ov_gru_frontend import Error, convert_model

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:0a\nsize 12\n"


@pytest.fixture
def refused(ov_gru):
    def check(path, *phrases, command="convert {} --output_model out/"):
        outcome = ov_gru(command, path)
        (line,) = (line for line in outcome.err.splitlines() if not line.startswith("["))
        assert outcome.code == 2
        assert len(line) < 600
        for phrase in (str(path), *phrases):
            assert phrase in line
        assert not Path("out").exists()

    return check


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (LFS_POINTER, "git lfs pull"),
        (b"<!DOCTYPE html><html>", "web page"),
        (b'{"class_name": "Sequential"}', "holds no weights"),
        (gzip.compress(b"model"), "Unpack it"),
        (b"\x1c\0\0\0TFL3", "truncated"),
        (b"\x80\x04\x95", "pickle"),
        (b"\nhello\n", "not a model"),
        (bytes(range(255, 0, -1)), "not a model"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_not_a_model(refused, content, cause):
    Path("model.pb").write_bytes(content)
    refused("model.pb", cause)


def test_missing_file_empty_folder_and_pipe(refused):
    refused("absent.h5", "does not exist")
    Path("folder").mkdir()
    refused("folder", "no saved_model.pb")
    os.mkfifo("pipe.pb")
    refused("pipe.pb", "not a regular file")


@pytest.mark.parametrize("kept", [0.05, 0.5, 0.97])
@pytest.mark.parametrize("name", ["m.pb", "m.pbtxt", "m.h5", "m.keras", "m.xml"])
@pytest.mark.in_turn("kept")
def test_truncated_file(refused, plain_pb, keras_h5, name, kept):
    {
        "m.pb": lambda: shutil.copy(plain_pb, name),
        "m.pbtxt": lambda: tf.io.write_graph(graph_of(plain_graph), ".", name),
        "m.h5": lambda: shutil.copy(keras_h5, name),
        "m.keras": lambda: keras_model(keras).save(name),
        "m.xml": lambda: ov.save_model(ov.convert_model(plain_pb), name),
    }[name]()
    os.truncate(name, int(kept * Path(name).stat().st_size))
    refused(name, "truncated")


@pytest.mark.parametrize(
    ("part", "content", "cause"),
    [
        ("variables/variables.index", None, "variables are missing"),
        ("variables/variables.data-00000-of-00001", None, "variables are missing"),
        ("variables/variables.data-00000-of-00001", LFS_POINTER, "Git LFS pointer"),
        ("variables/variables.data-00000-of-00001", 100, "truncated"),
        ("variables/variables.index", 100, "truncated"),
        ("saved_model.pb", 3000, "truncated"),
    ],
    ids=lambda value: str(value)[-16:],
)
def test_damaged_saved_model(refused, saved_model, part, content, cause):
    path = Path(shutil.copytree(saved_model, "saved"), part)
    if content is None:
        path.unlink()
    else:
        path.write_bytes(content if isinstance(content, bytes) else path.read_bytes()[:content])
    refused("saved", cause)


def test_ir_without_its_weights(refused, plain_pb):
    ov.save_model(ov.convert_model(plain_pb), "m.xml")
    os.truncate("m.bin", 20)
    refused("m.xml", "truncated")
    Path("m.bin").unlink()
    refused("m.xml", "m.bin does not exist")


def test_weights_without_a_model(refused):
    keras_model(keras).save_weights("m.weights.h5")
    refused("m.weights.h5", "weights but no model")
    tf.train.Checkpoint(v=tf.Variable(1.0)).write("ckpt")
    refused("ckpt.index", "weights but no graph")
    with zipfile.ZipFile("m.zip", "w") as archive:
        archive.writestr("readme", "")
    refused("m.zip", "not a Keras model")


def test_graph_that_is_not_frozen(refused):
    refused(write_graph(lambda: plain_graph(weights=v1.Variable), Path("graph.pb")), "not frozen", ".meta")


@pytest.mark.parametrize(("head", "size"), [(b"\x0a\x05\x0a\x01x\x12", 2), (b"\x89HDF\r\n\x1a\n", 8)])
def test_size_limit(refused, head, size):
    Path("huge").write_bytes(head)
    os.truncate("huge", size << 30)  # sparse
    refused("huge", f"the limit is {size} GiB")


def test_unknown_signature(refused, saved_model, plain_pb):
    refused(saved_model, "Did you mean 'doubled'", command="inspect {} --signature double")
    refused(plain_pb, "only a SavedModel", command="inspect {} --signature double")


def test_missing_extra(refused, monkeypatch, keras_h5, plain_pb):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    refused(keras_h5, "ov-gru-frontend[tensorflow]")
    refused(plain_pb, "ov-gru-frontend[tensorflow]", command="verify {}")


def test_verify_with_the_files_swapped(refused, plain_pb):
    ov.save_model(ov.convert_model(plain_pb), "m.xml")
    refused("m.xml", "needs the original model", command="verify {}")
    refused(plain_pb, "this is not IR", command="verify m.xml {}")


def test_missing_device(ov_gru, plain_pb):
    outcome = ov_gru("benchmark {} --device abacus --json", plain_pb)
    assert outcome.code == outcome.json["exit_code"] == 2
    assert "no device 'ABACUS'. Choose from CPU" in outcome.json["error"]


def test_unwritable_destination(ov_gru, plain_pb):
    Path("file").touch()
    Path("taken.bin").mkdir()
    for destination in ("file/m.xml", "taken.xml"):
        outcome = ov_gru("convert {} --output_model {}", plain_pb, destination)
        assert outcome.code == 2
        assert f"cannot write {destination}" in outcome.err


def test_output_never_replaces_a_tensorflow_model(ov_gru, plain_pb):
    shutil.copy(plain_pb, "model.bin")
    assert "the model itself" in ov_gru("convert model.bin").err
    assert Path("model.bin").read_bytes() == plain_pb.read_bytes()


@pytest.mark.parametrize("thing", [None, 3, b"bytes", v1.GraphDef()], ids=lambda thing: type(thing).__name__)
def test_object_that_is_no_model(thing):
    with pytest.raises(Error, match=f"the given {type(thing).__name__}: "):
        convert_model(thing)
