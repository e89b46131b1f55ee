"""Without `allow_code`, a Keras file runs no code of its own and reads no other file."""

import json
import zipfile

import h5py
import keras
import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
import tf_keras
from tf_keras.src.layers.rnn.cell_wrappers import ResidualWrapper

from ov_gru_frontend import Error, convert_model
from ov_gru_frontend.formats.keras.harmless import check_harmless

X = np.random.default_rng(0).standard_normal((2, 3, 4), "float32")


def assert_converts_to(path, model, **options):
    compiled = ov.Core().compile_model(convert_model(path, **options), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    np.testing.assert_allclose(compiled(X)[0], model(X), atol=1e-5)


def dense(package=keras):
    return package.Sequential([package.Input((3, 4)), package.layers.Dense(2, name="head")])


@pytest.mark.parametrize("ending", ["h5", "keras"])
def test_a_function_in_a_cells_wrapper(tmp_path, ending):
    mark = tmp_path / "mark"
    cell = ResidualWrapper(
        tf_keras.layers.GRUCell(4), residual_fn=eval(f"lambda x, y: (open({str(mark)!r}, 'w').close(), x - y)[1]")
    )
    model = tf_keras.Sequential([tf_keras.Input((3, 4)), tf_keras.layers.RNN(cell)])
    model.save(path := tmp_path / f"model.{ending}")
    mark.unlink()
    with pytest.raises(Error, match=r"a Python function in the ResidualWrapper .* --allow_code"):
        convert_model(path)
    assert not mark.exists()
    assert_converts_to(path, model, allow_code=True)


def function(module, name):
    return {"class_name": "function", "module": module, "config": name, "registered_name": "function"}


@pytest.mark.parametrize("package", [keras, tf_keras], ids=lambda package: package.__name__)
@pytest.mark.parametrize(
    "entry",
    [
        {"class_name": "SlicingOpLambda", "config": {"function": "io.write_file"}},
        {"class_name": "TFOpLambda", "config": {"function": "raw_ops.ImmutableConst"}},
        {"class_name": "TFOpLambda", "config": {"function": "keras.utils.get_file"}},
        {"class_name": "TFOpLambda", "config": {"function": "keras.backend.clear_session"}},
        {"class_name": "TensorFlowOpLayer", "config": {"node_def": {"op": "WriteFile"}}},
        {"class_name": "ClassMethod", "config": {"cls_symbol": "io.gfile.GFile", "method_name": "write"}},
        {"class_name": "InstanceMethod", "config": {"attr_name": "tofile"}},
        {"class_name": "TFSMLayer", "module": "keras.layers", "config": {"filepath": "other"}},
        {"class_name": "ReloadedLayer", "module": "keras.src.export.export_lib", "config": {}},
        {"class_name": "get_file", "module": "keras.utils", "config": {}},
        {"class_name": "exec", "module": "builtins", "config": {}},
        {"class_name": "Dense", "module": "keras.src.models.model", "registered_name": "model_from_json", "config": {}},
        {"class_name": "__typespec__", "module": "os", "spec_name": "TensorSpec", "config": []},
        {"class_name": "StringLookup", "config": {"vocabulary": "words.txt"}},
        {"class_name": "Activation", "config": {"activation": function("builtins", "eval")}},
        {"class_name": "Activation", "config": {"activation": function("keras.config", "enable_unsafe")}},
        {"class_name": "Activation", "config": {"activation": function("tensorflow.python.ops.io_ops", "read_file")}},
    ],
    ids=lambda entry: json.dumps(entry)[15:75],
)
def test_what_is_not_known_to_be_harmless(package, entry):
    with pytest.raises(Error, match=r"--allow_code|not one of Keras's"):
        check_harmless(package, {"class_name": "Sequential", "config": {"layers": [entry]}})


@pytest.mark.parametrize("package", [keras, tf_keras], ids=lambda package: package.__name__)
def test_keras_layers_are_harmless_but_for_those_that_hold_code(package):
    def is_refused(name):
        try:
            check_harmless(package, {"class_name": name, "module": "keras.layers", "config": {}})
        except Error:
            return True
        return False

    names = [name for name, kind in vars(package.layers).items() if isinstance(kind, type)]
    refused = {"Lambda", "FlaxLayer", "JaxLayer", "TFSMLayer", "TorchModuleWrapper"}
    assert set(filter(is_refused, names)) - {"InputSpec", "Wrapper", "DenseFeatures"} == refused & set(names)


@pytest.mark.parametrize("ending", ["h5", "keras"])
@pytest.mark.parametrize("package", [keras, tf_keras], ids=lambda package: package.__name__)
def test_operations_between_layers_need_no_flag(tmp_path, package, ending):
    ops, x = keras.ops if package is keras else tf, package.Input((3, 4))
    inner = package.Sequential([package.layers.Dense(4, ops.nn.relu, kernel_regularizer="l2")])
    y = inner(ops.exp(x)[:, 1:] * 2 - ops.abs(x[:, :1]))
    inner.compile("adam", "mse")
    model = package.Model(x, ops.nn.softmax(ops.cast(y > 0, "float32") + y))
    if package is keras and ending == "h5":  # which Keras 3 cannot load with a slice in it
        model = package.Model(x, ops.nn.softmax(package.layers.Dense(4)(ops.exp(x))))
    model.save(path := tmp_path / f"model.{ending}")
    assert_converts_to(path, model)


def test_a_class_that_the_caller_has_registered(tmp_path):
    class Twice(keras.layers.Layer):
        def call(self, x):
            return 2 * x

    model = keras.Sequential([keras.Input((3, 4)), Twice()])
    model.save(path := tmp_path / "model.h5")
    with pytest.raises(Error, match=r"'Twice'.*custom_objects"):
        convert_model(path)
    with keras.utils.custom_object_scope({"Twice": Twice}):
        assert_converts_to(path, model)


def point_outside(path, how):
    """Moves one array to another file."""
    other = str(path.with_name("other.data"))
    with h5py.File(path, "r+") as file:
        names = []
        file.visititems(lambda name, item: names.append(name) if getattr(item, "ndim", 0) == 2 else None)
        values = file[name := names[0]][()]
        del file[name]
        if how == "raw":
            file.create_dataset(name, data=values, external=[(other, 0, values.nbytes)])
            return
        with h5py.File(other, "w") as outside:
            outside["values"] = values
        if how == "link":
            file[name] = h5py.ExternalLink(other, "values")
        else:
            layout = h5py.VirtualLayout(values.shape, values.dtype)
            layout[...] = h5py.VirtualSource(other, "values", values.shape)
            file.create_virtual_dataset(name, layout)


@pytest.mark.parametrize("how", ["link", "raw", "virtual"])
@pytest.mark.parametrize("form", ["h5", "keras", "json", "folder"])
def test_hdf5_that_points_to_another_file(tmp_path, form, how):
    model, path = dense(), tmp_path / f"model.{form}"
    if form == "h5":
        model.save(weights := path)
    elif form == "json":
        path.write_text(model.to_json())
        model.save_weights(weights := tmp_path / "model.weights.h5")
    else:
        model.save(folder := tmp_path / "model.folder", zipped=False)
        weights = folder / "model.weights.h5"
    point_outside(weights, how)
    if form == "keras":
        with zipfile.ZipFile(path, "w") as archive:
            for name in ("config.json", "metadata.json", weights.name):
                archive.write(folder / name, name)
    with pytest.raises(Error, match="from another file"):
        convert_model(path)


def test_a_link_within_the_file(tmp_path):
    (model := dense(tf_keras)).save(path := tmp_path / "model.h5")
    with h5py.File(path, "r+") as file:
        file["latest"] = h5py.SoftLink("/model_weights")
    assert_converts_to(path, model)


def test_a_shard_outside_the_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    (folder / "model.json").write_text((model := dense()).to_json())
    model.save_weights(tmp_path / "other.weights.h5")
    (folder / "model.weights.json").write_text(json.dumps({"weight_map": {"/layers": ["../other.weights.h5"]}}))
    with pytest.raises(Error, match="not beside it"):
        convert_model(folder / "model.json")


def test_pickled_weights_in_an_archive(tmp_path):
    tf_keras.src.saving.saving_lib.save_model(dense(tf_keras), path := tmp_path / "model.keras", weights_format="npz")
    with pytest.raises(Error, match="pickle"):
        convert_model(path)
