"""`example_input` is read as `ov.convert_model` reads it."""

import keras
import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
import tf_keras
from user_models import assert_close, gru_loop, keras_model, noise, operations, randomised, request_for

from ov_gru_frontend import Error, benchmark, convert, convert_model, inspect, verify

both = pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "keras2"])
X, START = noise(3, 7, 5), noise(3, 6)


def ports(model):
    return {port.any_name: str(port.get_partial_shape()) for port in model.inputs}


def subclassed(package, method, *arguments):
    class Network(package.Model):
        call = method

        def __init__(self):
            super().__init__()
            self.gru = package.layers.GRU(6)

    model = Network()
    model(*tf.nest.map_structure(tf.constant, arguments))
    return randomised(model)


def of_one(self, x):
    return self.gru(x)


def of_two(self, x, start):
    return self.gru(x, initial_state=[start])


def of_a_list(self, inputs, training=None):
    x, start = inputs
    return self.gru(x, initial_state=[start])


def of_a_dict(self, inputs):
    return self.gru(inputs["x"], initial_state=[inputs["start"]])


@both
@pytest.mark.parametrize(
    ("method", "arguments", "example", "names"),
    [
        (of_two, (X, START), (X, tf.constant(START)), ("input_1", "input_2")),
        (of_two, (X, START), {"x": X, "start": START}, ("x", "start")),
        (of_a_list, ([X, START],), [[X, START]], ("input_1", "input_2")),
        (of_a_list, ([X, START],), [X, START], ("input_1", "input_2")),
        (of_a_dict, ({"x": X, "start": START},), {"x": X, "start": START}, ("x", "start")),
    ],
    ids=["arguments", "keywords", "list_in_a_list", "list", "dict"],
)
@pytest.mark.in_turn("package")
def test_subclassed_model(package, method, arguments, example, names):
    model = subclassed(package, method, *arguments)
    converted = convert_model(model, example_input=example)
    assert ports(converted) == dict(zip(names, ("[3,7,5]", "[3,6]"), strict=True))
    assert "GRUSequence" in operations(converted)
    expected = model.gru(tf.constant(X), initial_state=[tf.constant(START)]).numpy()
    assert_close(request_for(converted).infer(dict(zip(names, (X, START), strict=True)))[0], expected)


@both
@pytest.mark.parametrize("shape", [[-1, -1, 5], {"input_1": [-1, -1, 5]}])
@pytest.mark.in_turn("package")
def test_input_overrides_the_sizes_of_the_example(package, shape):
    layer, longer = package.layers.GRU(6), noise(2, 11, 5)
    expected = layer(longer).numpy()
    assert_close(request_for(convert_model(layer, example_input=X, input=shape)).infer(longer)[0], expected)


class Scaled(tf.Module):
    def __call__(self, audio, gain, negate=False):
        return gru_loop(-audio if negate else audio) * tf.cast(gain, tf.float32)


@pytest.mark.parametrize("wrap", [lambda module: module, lambda module: tf.function(module.__call__)])
def test_a_function_keeps_the_names_of_its_parameters_and_its_constants(wrap):
    example = (X, np.int32(2), True)
    converted = convert_model(wrap(Scaled()), example_input=example, input={"audio": [-1, 7, 5]})
    assert ports(converted) == {"audio": "[?,7,5]", "gain": "[]"}
    assert converted.input("gain").get_element_type() == ov.Type.i32
    results = request_for(converted).infer({"audio": X[:2], "gain": np.int32(3)})
    assert_close(results[0], 3 * gru_loop(tf.constant(-X[:2])).numpy())


def test_declared_inputs_stay_as_they_are(keras_h5):
    function = tf.function(lambda x: gru_loop(x), [tf.TensorSpec([None, None, 5], name="features")])
    for model in (keras_model(keras), function, keras_h5):
        assert ports(convert_model(model, example_input=X)) == {"features": "[?,?,5]"}
        with pytest.raises(Error, match=r"example_input has the shape \(3, 6\)"):
            convert_model(model, example_input=START)


def test_a_graph_needs_no_example(plain_pb):
    assert ports(convert_model(plain_pb, example_input=X)) == {"x:0": "[?,?,5]"}


@pytest.mark.parametrize(
    ("example", "message"),
    [([[1.0, 2.0]], "holds no tensor"), (tf.ragged.constant([[1.0], []]), "RaggedTensor"), (START, "Check example_i")],
    ids=["numbers", "ragged", "rank"],
)
def test_bad_example(example, message):
    with pytest.raises(Error, match=message):
        convert_model(subclassed(keras, of_one, X), example_input=example)


def test_ir_that_openvino_made_of_the_same_example():
    layer = tf_keras.layers.GRU(6, return_sequences=True)
    layer(X)
    assert verify(layer, ov.convert_model(layer, example_input=X), example_input=X).passed


def test_every_command_takes_it(tmp_path):
    model = subclassed(keras, of_one, X)
    assert [port.shape for port in inspect(model, example_input=X).inputs] == ["[3,7,5]"]
    assert verify(model, convert(model, tmp_path, example_input=X, verify=True).ir, example_input=X).passed
    assert verify(model, example_input=X, stateful=True).passed
    assert benchmark(model, example_input=X, seconds=0.02).agree
