"""TensorFlow Lite files, as its converter writes them."""

import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path

import keras
import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
import tf_keras
from models.scans import custom_cell
from quick_keras import only_the_signature
from tensorflow.lite.tools import flatbuffer_utils
from user_models import FEATURES, HIDDEN, keras_model, noise, randomised, with_ovc

import ov_gru_frontend
from ov_gru_frontend import Error, convert_model, extension_path, inspect, verify
from ov_gru_frontend.graph.bodies import all_nodes

STEPS, L = 7, tf_keras.layers
FLEX = {
    "_experimental_lower_tensor_list_ops": False,
    "ops": [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS],
}
ONE_ROW = {"_experimental_default_to_single_batch_in_tensor_list_ops": True}  # which leaves the input's batch open


@only_the_signature()
def converted(model, ops=None, **settings):
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.target_spec.supported_ops = ops or converter.target_spec.supported_ops
    for name, value in settings.items():
        setattr(converter, name, value)
    return converter.convert()


def chain(*layers, batch=1, shape=(STEPS, FEATURES), dtype="float32"):
    return randomised(tf_keras.Sequential([tf_keras.Input(shape, batch, "features", dtype), *layers]))


def masked(batch):
    layers = L.Embedding(9, FEATURES, mask_zero=True), L.Bidirectional(L.GRU(HIDDEN, return_sequences=True)), L.GRU(3)
    return chain(*layers, batch=batch, shape=[STEPS], dtype="int32")


@cache
def plain():
    model = keras_model(tf_keras, batch=1, steps=STEPS)
    return model, converted(model)


def saved(folder, data, name="model.tflite"):
    (path := folder / name).write_bytes(data)
    return path


def edited(data, edit):
    model = flatbuffer_utils.convert_bytearray_to_object(data)
    edit(model)
    return flatbuffer_utils.convert_object_to_bytearray(model)


def kinds(model):
    return Counter(node.get_type_name() for node in all_nodes(model))


def assert_computes(model, original, x):
    result = ov_gru_frontend.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(x)[0]
    np.testing.assert_allclose(result, original(x), atol=1e-5)


TOKENS = np.array([[3, 5, 0, 2, 7, 0, 0], [0, 0, 4, 1, 8, 8, 2]], np.int32)
SCENES = {  # a model, the converter's settings, an input, and the number of GRUs
    "every step": (lambda: keras_model(tf_keras, batch=3, steps=STEPS), {}, noise(3, STEPS, FEATURES), 1),
    "last step": (lambda: chain(L.GRU(HIDDEN, reset_after=False)), {}, noise(1, STEPS, FEATURES), 1),
    "open time": (lambda: keras_model(tf_keras, batch=1), {}, noise(1, 9, FEATURES), 1),
    "open batch": (lambda: keras_model(tf_keras, steps=STEPS), ONE_ROW, noise(1, STEPS, FEATURES), 1),
    "keras 3": (lambda: keras_model(keras, batch=1, steps=STEPS), {}, noise(1, STEPS, FEATURES), 1),
    "masked": (lambda: masked(2), {}, TOKENS, 3),
    "unrolled": (lambda: keras_model(tf_keras, steps=STEPS, unroll=True), {}, noise(2, STEPS, FEATURES), 1),
    "lists": (lambda: keras_model(tf_keras), FLEX, noise(3, 9, FEATURES), 1),
    "lists, last step": (lambda: chain(L.GRU(HIDDEN), batch=None), FLEX, noise(3, STEPS, FEATURES), 1),
    "lists, keras 3": (lambda: keras_model(keras), FLEX, noise(3, 9, FEATURES), 1),
    "lists, masked": (lambda: masked(None), FLEX, TOKENS, 3),
}


@pytest.mark.parametrize("scene", SCENES)
@pytest.mark.every_other
def test_its_loops_fuse(tmp_path, scene):
    build, settings, x, count = SCENES[scene]
    path = saved(tmp_path, converted(original := build(), **settings))
    for target, operation in (("standard", "GRUSequence"), ("kernel", "GRUKernel")):
        assert [found.fused_into for found in inspect(path, target=target).recurrences] == [operation] * count
        assert_computes(model := convert_model(path, target=target), original, x)
        assert not kinds(model)["Loop"]
    if settings is not FLEX:
        assert verify(path).verdict == "match"


def test_loops_go_by_their_tensors_names(tmp_path):
    names = [found.name for found in inspect(saved(tmp_path, converted(masked(2)))).recurrences]
    assert len(set(names)) == 3
    assert all("while" in name for name in names)


def test_a_loop_of_lists_that_stays_is_right(tmp_path):
    original = keras_model(tf_keras, activation="softsign")
    model = convert_model(saved(tmp_path, converted(original, **FLEX)))
    assert kinds(model)["Loop"] == 1
    assert_computes(model, original, noise(3, 4, FEATURES))


@pytest.mark.parametrize(
    ("layers", "batch", "settings"),
    [
        (lambda custom: [custom()], 2, {}),
        (lambda custom: [L.Masking(), L.Bidirectional(custom())], 2, {}),
        (lambda custom: [custom()], None, FLEX),
    ],
    ids=["plain", "masked, both ways", "lists"],
)
@pytest.mark.every_other
def test_a_custom_cell_becomes_a_scan(tmp_path, layers, batch, settings):
    original = chain(*layers(lambda: L.RNN(custom_cell(L)(HIDDEN), return_sequences=True)), batch=batch)
    path, x = saved(tmp_path, converted(original, **settings)), noise(2, STEPS, FEATURES) * (TOKENS > 0)[..., None]
    assert {found.kind for found in inspect(path, target="kernel").recurrences} == {"scan"}
    assert_computes(model := convert_model(path, target="kernel"), original, x)
    assert (kinds(model)["GRUKernel"], kinds(model)["Loop"]) == (1, 0)
    if settings is not FLEX:
        assert verify(path, target="kernel").verdict == "match"


def test_ports_have_the_signatures_names_whatever_the_ending(tmp_path):
    path = saved(tmp_path, plain()[1], "model.bin")
    for options in ({}, {"input": {"features": [1, STEPS, FEATURES]}, "output": "scores"}):
        model = convert_model(path, **options)
        assert [port.get_names() for port in (*model.inputs, *model.outputs)] == [{"features"}, {"scores"}]


def test_a_file_without_a_signature_has_its_tensors_names(tmp_path):
    path = saved(tmp_path, edited(plain()[1], lambda model: setattr(model, "signatureDefs", None)))
    assert convert_model(path).input().get_names() == {"serving_default_features:0"}
    assert verify(path).verdict == "match"


@pytest.mark.parametrize("rename", [lambda name: b"", lambda name: name.replace(b"mul_1", b"mul")])
def test_tensors_may_share_a_name(tmp_path, rename):
    def edit(model):
        for tensor in (tensor for subgraph in model.subgraphs for tensor in subgraph.tensors):
            tensor.name = rename(tensor.name)

    assert_computes(convert_model(saved(tmp_path, edited(plain()[1], edit))), plain()[0], noise(1, STEPS, FEATURES))


def test_each_signature_can_be_chosen(tmp_path):
    original, spec = plain()[0], tf.TensorSpec([1, STEPS, FEATURES], name="x")
    factors = {"once": 1, "twice": 2}
    functions = {name: tf.function(lambda x, f=f: {"x": f * original(x)}) for name, f in factors.items()}
    signatures = {name: function.get_concrete_function(spec) for name, function in functions.items()}
    with only_the_signature():
        tf.saved_model.save(original, tmp_path / "saved", signatures)
    path = saved(tmp_path, tf.lite.TFLiteConverter.from_saved_model(str(tmp_path / "saved")).convert())
    with pytest.raises(Error, match="the signatures 'once', 'twice'"):
        convert_model(path)
    for name, factor in factors.items():
        model = convert_model(path, signature=name, input={"x": spec.shape.as_list()}, output="x_1")
        assert_computes(model, lambda x, factor=factor: factor * original(x), noise(1, STEPS, FEATURES))
        assert verify(path, model, signature=name).verdict == "match"


def test_ovc_fuses_and_keeps_both_names(tmp_path):
    path = saved(tmp_path, plain()[1])
    flags = ["--extension", extension_path(), "--compress_to_fp16=False"]
    subprocess.run([Path(sys.executable).with_name("ovc"), path, *flags], cwd=tmp_path, check=True)
    model = ov.Core().read_model(tmp_path / "model.xml")
    assert (kinds(model)["GRUSequence"], kinds(model)["Loop"]) == (1, 0)
    assert {"features", "serving_default_features:0"} <= model.input().get_names()
    assert verify(path, tmp_path / "model.xml").verdict == "match"


def test_only_a_conversion_with_the_library_fuses(tmp_path):
    path = saved(tmp_path, plain()[1])
    assert kinds(ov.convert_model(path, extension=str(extension_path("kernel"))))["GRUKernel"] == 1
    ov.Core().add_extension(str(extension_path()))
    stock = ov.convert_model(path)
    assert kinds(stock)["Loop"] == 1
    assert verify(path, stock).verdict == "match"


@pytest.mark.parametrize("per_tensor", [False, True])
@pytest.mark.every_other
def test_int8_weights_are_verified_as_strictly_as_floats(tmp_path, per_tensor):
    original = chain(
        L.Conv1DTranspose(32, 2), L.Conv1D(32, 2), L.GRU(64, return_sequences=True), L.Dense(64), shape=(STEPS, 24)
    )
    original.set_weights([0.3 * weights for weights in original.get_weights()])
    settings = {"optimizations": [tf.lite.Optimize.DEFAULT], "_experimental_disable_per_channel": per_tensor}
    path = saved(tmp_path, converted(original, **settings))
    assert kinds(convert_model(path))["GRUSequence"] == 1
    result = verify(path, ov_gru_frontend.convert(path, tmp_path).ir)
    assert (result.verdict, result.tolerance, result.reference) == ("match", 1e-4, "TensorFlow Lite")
    assert 1e-4 < float(result.notes[-1].removesuffix(".").partition("in int8 differ by ")[2]) < 0.1


def test_ovc_refuses_a_size_that_is_built_in(tmp_path):
    path = saved(tmp_path, converted(keras_model(tf_keras, batch=3, steps=STEPS)))
    with pytest.raises(Error, match=r"it has the shape \[3,7,5\] of 'features' built in"):
        with_ovc(path, input=[3, 9, FEATURES])


def test_ports_that_share_a_tensor_keep_their_names(tmp_path):
    x, h = tf_keras.Input([2, FEATURES], 1, "x"), tf_keras.Input([HIDDEN], 1, "h")
    output, state = L.GRU(HIDDEN, return_state=True, unroll=True, name="gru")(x, initial_state=h)
    original = randomised(tf_keras.Model([x, h], [output, state, h]))
    ir = ov_gru_frontend.convert(path := saved(tmp_path, converted(original)), tmp_path).ir
    model = ov.Core().read_model(ir)
    assert sorted(map(sorted, (port.get_names() for port in model.inputs))) == [["h"], ["x"]]
    assert sorted(map(sorted, (port.get_names() for port in model.outputs))) == [["gru"], ["gru_1"], ["h_1"]]
    assert verify(path, ir).verdict == "match"


def test_a_list_of_integers_is_named(tmp_path):
    class Counting(L.Layer):
        def call(self, x):
            return tf.scan(lambda total, row: total + tf.cast(row > 0, tf.int32), x, tf.zeros([HIDDEN], tf.int32))

    path = saved(tmp_path, converted(chain(L.GRU(HIDDEN), Counting(), batch=None), **FLEX))
    with pytest.raises(Error, match=r"a tensor list whose items are not f32.* Convert the model that the file"):
        convert_model(path)


def test_verify_sees_other_weights(tmp_path):
    other = keras_model(tf_keras, batch=1, steps=STEPS)
    other.set_weights([0.9 * weights for weights in other.get_weights()])
    ir = convert_model(saved(tmp_path, converted(other), "other.tflite"))
    assert verify(saved(tmp_path, plain()[1]), ir).verdict == "mismatch"


def test_it_streams_where_time_is_open(tmp_path):
    path = saved(tmp_path, converted(keras_model(tf_keras, batch=1)))
    verification = verify(path, stateful=True, input=[1, 1, FEATURES])
    assert verification.verdict == "match"
    assert "scores (in chunks)" in [output.name for output in verification.outputs]


@pytest.mark.parametrize("shape", [[2, STEPS, FEATURES], [1, 2 * STEPS, FEATURES], [1, -1, FEATURES]])
def test_a_size_that_is_built_in_cannot_change(tmp_path, shape):
    with pytest.raises(Error, match=r"has the shape \[1,7,5\] of 'features' built in"):
        convert_model(saved(tmp_path, plain()[1]), input=shape)


def test_an_open_batch_that_the_loop_takes_for_one_row(tmp_path):
    path = saved(tmp_path, converted(original := keras_model(tf_keras, steps=STEPS), **ONE_ROW))
    assert_computes(convert_model(path), original, noise(3, STEPS, FEATURES))
    with pytest.raises(Error, match="give 1, or leave the batch open"):
        convert_model(path, input=[3, STEPS, FEATURES])


def test_an_unknown_operation_is_named_and_can_be_cut_off(tmp_path):
    class Bessel(L.Layer):
        def call(self, x):
            return tf.math.special.bessel_i0e(x)

    original = chain(L.GRU(HIDDEN), Bessel())
    data = converted(original, allow_custom_ops=True)
    with pytest.raises(Error, match="no translation for BesselI0e"):
        convert_model(path := saved(tmp_path, data))
    main = flatbuffer_utils.convert_bytearray_to_object(data).subgraphs[0]
    model = convert_model(path, output=main.tensors[main.operators[-1].inputs[0]].name.decode())
    assert_computes(model, original.layers[0], noise(1, STEPS, FEATURES))


def test_the_variables_of_a_stateful_layer_are_named(tmp_path):
    with pytest.raises(Error, match=r"it holds variables.* Convert the model that the file was made from.$"):
        convert_model(saved(tmp_path, converted(chain(L.GRU(HIDDEN, stateful=True)))))


@pytest.mark.parametrize("share", [0.002, 0.1, 0.5, 0.99])
def test_a_truncated_file(tmp_path, share):
    with pytest.raises(Error, match="truncated or damaged"):
        convert_model(saved(tmp_path, plain()[1][: int(share * len(plain()[1]))]))


def test_a_loop_that_runs_itself_is_refused(tmp_path):
    def edit(model):
        loop = next(each for each in model.subgraphs[0].operators if hasattr(each.builtinOptions, "bodySubgraphIndex"))
        model.subgraphs[loop.builtinOptions.bodySubgraphIndex].operators.append(loop)

    with pytest.raises(Error, match="nest more than"):
        convert_model(saved(tmp_path, edited(plain()[1], edit)))
