"""A checkpoint gives the weights that TensorFlow would restore, or an error."""

import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
from user_models import with_ovc

from ov_gru_frontend import Error, convert_model, verify
from ov_gru_frontend.formats.tensorflow.weight_files import weight_files

v1 = tf.compat.v1
WEIGHTS = np.float32([1.5, -2.25, 1e-3])


both_routes = pytest.mark.parametrize("convert", [convert_model, with_ovc])


def weights_of(model):
    return ov.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(np.ones(3, np.float32))[0]


def save_run(folder, steps, *, meta_steps=None, bare_meta=False):
    """At each step, the weights are multiplied by its number."""
    with tf.Graph().as_default(), v1.Session() as session:
        scale = v1.Variable(WEIGHTS, name="scale")
        tf.multiply(v1.placeholder(tf.float32, [3], name="x"), scale, name="y")
        saver = v1.train.Saver()
        for step in steps:
            session.run(scale.assign((step or 1) * WEIGHTS))
            saver.save(session, str(folder / "run"), step, write_meta_graph=meta_steps is None or step in meta_steps)
        if bare_meta:
            saver.export_meta_graph(str(folder / "run.meta"))


@both_routes
@pytest.mark.parametrize("resource", [False, True])
@pytest.mark.parametrize("own", ["values", "averages"])
@pytest.mark.parametrize("as_saved_model", [False, True])
@pytest.mark.in_turn("convert")
def test_the_files_own_saver_decides(tmp_path, convert, resource, own, as_saved_model):
    with tf.Graph().as_default(), v1.Session() as session:
        scale = v1.Variable(WEIGHTS, name="scale", use_resource=resource)
        average = v1.Variable(5 * WEIGHTS, name="average", use_resource=resource)
        y = tf.multiply(x := v1.placeholder(tf.float32, [3], name="x"), scale, name="y")
        savers = {"values": v1.train.Saver(), "averages": v1.train.Saver({"average": scale, "scale": average})}
        session.run(v1.global_variables_initializer())
        if as_saved_model:
            builder = v1.saved_model.Builder(str(path := tmp_path / "saved"))
            signatures = {"serving_default": v1.saved_model.predict_signature_def({"x": x}, {"y": y})}
            builder.add_meta_graph_and_variables(session, ["serve"], signatures, saver=savers[own])
            builder.save()
        else:
            path = savers[own].save(session, str(tmp_path / "run")) + ".meta"
    options = {} if as_saved_model else {"output": "y:0"}
    np.testing.assert_array_equal(weights_of(convert(path, **options)), WEIGHTS)


@both_routes
def test_a_signature_that_restores_other_weights(tmp_path, convert):
    module = tf.Module()
    module.scale, module.other = tf.Variable(WEIGHTS), tf.Variable(5 * WEIGHTS)

    @tf.function(input_signature=[tf.TensorSpec([], tf.string)])
    def swap(path):
        keys = ["other/.ATTRIBUTES/VARIABLE_VALUE"]
        (value,) = tf.raw_ops.RestoreV2(prefix=path, tensor_names=keys, shape_and_slices=[""], dtypes=[tf.float32])
        return module.scale.assign(tf.identity(value))

    serve = tf.function(lambda x: x * module.scale, input_signature=[tf.TensorSpec([3])])
    tf.saved_model.save(module, str(tmp_path), {"serving_default": serve, "swap": swap})
    np.testing.assert_array_equal(weights_of(convert(tmp_path)), WEIGHTS)


@both_routes
@pytest.mark.parametrize("step", [100, None])
@pytest.mark.parametrize("lost", [".index", ".[id]*"])
@pytest.mark.parametrize("later_has_meta", [False, True])
@pytest.mark.in_turn("convert")
def test_a_step_without_its_weights_gets_no_others(tmp_path, convert, step, lost, later_has_meta):
    save_run(tmp_path, [step, 200], meta_steps=None if later_has_meta else [step])
    name = f"run-{step}" if step else "run"
    for file in tmp_path.glob(name + lost):
        file.unlink()
    with pytest.raises(Error, match=f"variables are missing.*{name}.index"):
        convert(tmp_path / f"{name}.meta", output="y:0")


@both_routes
def test_a_meta_file_of_no_step_serves_the_latest(tmp_path, convert):
    save_run(tmp_path, [100, 200], meta_steps=[], bare_meta=True)
    np.testing.assert_array_equal(weights_of(convert(tmp_path / "run.meta", output="y:0")), 200 * WEIGHTS)


def test_a_folder_does_not_stand_for_its_first_step(tmp_path):
    save_run(tmp_path, [100, 200], meta_steps=[100])
    with pytest.raises(Error, match="2 checkpoints"):
        convert_model(tmp_path)
    with pytest.raises(Error, match=r"Copy its run's \.meta file to 'run-200\.meta'"):
        convert_model(tmp_path / "run-200")
    (tmp_path / "run-200.meta").write_bytes((tmp_path / "run-100.meta").read_bytes())
    np.testing.assert_array_equal(weights_of(convert_model(tmp_path / "run-200", output="y:0")), 200 * WEIGHTS)
    assert verify(tmp_path / "run-200", output="y:0").passed


@both_routes
def test_a_changed_bit_in_the_weights(tmp_path, convert):
    save_run(tmp_path, [None])
    data = bytearray((shard := tmp_path / "run.data-00000-of-00001").read_bytes())
    data[5] ^= 1
    shard.write_bytes(data)
    with pytest.raises(Error, match=r"'scale' in run\.data-00000-of-00001 does not match its checksum"):
        convert(tmp_path / "run.meta", output="y:0")


def test_every_byte_that_matters_is_checked(tmp_path):
    """With text, slices, an empty tensor and two shards."""
    config = v1.ConfigProto(device_count={"CPU": 2})
    with tf.Graph().as_default(), v1.Session(config=config) as session:
        v1.get_variable("parts", [4, 2], partitioner=v1.fixed_size_partitioner(2))
        v1.Variable(np.zeros((0, 3)))
        with tf.device("/cpu:1"):
            v1.Variable(["", "é", 130 * "a"])
        session.run(v1.global_variables_initializer())
        v1.train.Saver(sharded=True).save(session, str(prefix := tmp_path / "run"))
    index, *shards = weight_files(prefix)
    assert len(shards) == 2
    for file in (index, *shards):
        data = file.read_bytes()
        for place in range(len(data) - (100 if file == index else 0)):  # an index ends in padding
            file.write_bytes(data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :])
            with pytest.raises(Error, match="damaged"):
                weight_files(prefix)
        file.write_bytes(data)


def test_an_index_of_several_blocks(tmp_path):
    names = [f"{number}{'x' * 1000}" for number in range(600)]
    prefix = tmp_path / "run"
    tf.raw_ops.SaveV2(prefix=str(prefix), tensor_names=names, shape_and_slices=600 * [""], tensors=600 * [1.0])
    _, shard = weight_files(prefix)
    shard.write_bytes(shard.read_bytes()[:-1] + b"\0")
    with pytest.raises(Error, match="'599x"):
        weight_files(prefix)
