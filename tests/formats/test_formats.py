"""Every format reaches the same fused model."""

import shutil

import keras
import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
from user_models import (
    assert_close,
    frozen,
    graph_of,
    gru_loop,
    in_tensorflow,
    keras_model,
    noise,
    operations,
    plain_graph,
    request_for,
    runtime_operations,
    v1,
    with_ovc,
    write_checkpoint,
    write_graph,
)

from ov_gru_frontend import Error, convert_model, verify

X = noise(3, 7, 5)


@pytest.fixture(scope="module")
def last():
    return in_tensorflow(plain_graph, "last:0", {"x:0": X})


def assert_fused_and_right(model, output, expected):
    assert (operations(model).count("GRUSequence"), operations(model).count("Loop")) == (1, 0)
    assert_close(request_for(model).infer(X)[output], expected)


@pytest.mark.parametrize("name", ["modèle entraîné.PB", "no_ending", "misleading.h5"])
@pytest.mark.parametrize("text", [False, True])
@pytest.mark.in_turn("text")
def test_graph_is_told_by_content(tmp_path, last, name, text):
    tf.io.write_graph(frozen(plain_graph), str(tmp_path), name, as_text=text)
    assert_fused_and_right(convert_model(tmp_path / name), "last:0", last)


@pytest.mark.parametrize("name", ["run é.meta", "run é", "run é.index", "checkpoint", "."])
def test_checkpoint_by_any_of_its_names(tmp_path, last, name, capfd):
    write_checkpoint(tmp_path / "run é")
    capfd.readouterr()
    model = convert_model(tmp_path / name)
    assert [port.get_names() for port in model.outputs] == [{"last:0"}]
    assert_fused_and_right(model, "last:0", last)
    assert capfd.readouterr().err == ""


def test_one_meta_file_serves_a_later_checkpoint(tmp_path, last):
    write_checkpoint(tmp_path / "run", global_step=900, write_meta_graph=False)
    with graph_of(lambda: plain_graph(weights=v1.Variable)).as_default():
        v1.train.Saver().export_meta_graph(str(tmp_path / "run.meta"))
    assert_fused_and_right(convert_model(tmp_path / "run.meta"), "last:0", last)
    assert verify(tmp_path / "run.meta").passed


def test_saved_model_and_its_signatures(saved_model):
    scores = keras_model(keras)(X).numpy()
    assert_fused_and_right(convert_model(saved_model), "scores", scores)
    doubled = convert_model(saved_model / "saved_model.pb", signature="doubled")
    assert [port.get_names() for port in doubled.inputs + doubled.outputs] == [{"features"}, {"twice"}]
    assert_fused_and_right(doubled, "twice", 2 * scores)
    assert_fused_and_right(
        convert_model(tf.saved_model.load(str(saved_model)), signature="doubled"), "twice", 2 * scores
    )


def test_signature_that_feeds_inner_tensors(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        x = tf.exp(v1.placeholder(tf.float32, [2]))
        gain = v1.placeholder_with_default(5.0, [])
        v1.saved_model.simple_save(session, str(tmp_path / "m"), {"x": x, "gain": gain}, {"y": x * gain})
    results = request_for(convert_model(tmp_path / "m")).infer({"x": noise(2), "gain": np.float32(3)})
    assert_close(results["y"], 3 * noise(2))


def test_ir_with_upper_case_endings(tmp_path, plain_pb, last):
    ov.save_model(ov.convert_model(plain_pb), tmp_path / "stock.xml", compress_to_fp16=False)
    for ending in ("xml", "bin"):
        shutil.move(tmp_path / f"stock.{ending}", tmp_path / f"à b.{ending.upper()}")
    assert_fused_and_right(convert_model(tmp_path / "à b.XML"), "last:0", last)


def test_a_given_ov_model_is_left_alone(plain_pb, last):
    stock = ov.convert_model(plain_pb)
    assert_fused_and_right(convert_model(stock), "last:0", last)
    assert "Loop" in operations(stock)


def test_static_model_runs_natively_without_being_saved(tmp_path):
    def build():
        tf.identity(gru_loop(gru_loop(v1.placeholder(tf.float32, [2, 7, 5], name="x"))), name="y")

    path = write_graph(build, tmp_path / "two.pb")
    for model in (convert_model(path), with_ovc(path)):
        assert runtime_operations(model).count("RNNSeq") == 2


def test_graph_in_memory(last):
    assert_fused_and_right(convert_model(frozen(plain_graph)), "last:0", last)
    assert_fused_and_right(convert_model(graph_of(plain_graph), output="last"), "last:0", last)
    assert verify(graph_of(plain_graph)).passed  # with every variable of its loop as an output


def test_functions(last):
    def network(x):
        return {"last": gru_loop(2 * x)[:, -1]}

    spec = tf.TensorSpec([None, None, 5], name="audio")
    declared = convert_model(tf.function(network, input_signature=[spec]))
    assert declared.input().get_names() == {"audio"}
    assert_fused_and_right(declared, "last", last)
    assert_fused_and_right(convert_model(tf.function(network).get_concrete_function(spec)), "last", last)
    assert_fused_and_right(convert_model(tf.function(network), input=[-1, -1, 5]), "last", last)
    with pytest.raises(Error, match="input_signature"):
        convert_model(tf.function(network))


def test_tensor_that_serves_several_ports(tmp_path):
    module = tf.Module()
    module.scale = tf.Variable(np.float32(3))
    specs = [tf.TensorSpec([2], name=name) for name in ("z", "a")]
    function = tf.function(lambda z, a: {"same": z, "product": z * a * module.scale, "again": z}, input_signature=specs)
    tf.saved_model.save(module, str(tmp_path), signatures=function)
    z, a = noise(2), noise(2, seed=1)
    results = request_for(convert_model(tmp_path)).infer({"z": z, "a": a})
    for name, expected in {"same": z, "again": z, "product": 3 * z * a}.items():
        assert_close(results[name], expected)
