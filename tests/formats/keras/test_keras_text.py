"""A Keras model is cut behind its layers for text, by their names."""

import shlex

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from user_models import assert_close, noise, operations, randomised, request_for

from ov_gru_frontend import Error, convert_model, inspect, verify

both = pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "keras2"])
COLOURS = ["red", "green", "blue"]
TEXT = tf.constant([["red blue mauve"], ["green"]])
IDS = np.array([[2, 4, 1, 0, 0], [3, 0, 0, 0, 0]])


def words(package, name="words", steps=5):
    return package.layers.TextVectorization(vocabulary=COLOURS, output_sequence_length=steps, name=name)


def reader(package, steps=None):
    k = package.layers
    layers = package.Input((steps,), dtype="int64"), k.Embedding(5, 3, mask_zero=True), k.GRU(4)
    return randomised(package.Sequential(layers, name="reader"))


def text_input(package, name="text", size=1):
    return package.Input((size,), dtype="string", name=name)


def sequential(package):
    return package.Sequential([text_input(package), words(package), *reader(package).layers])


def nested(package):
    text = text_input(package)
    front = package.Sequential([text_input(package, "inner"), words(package)], name="front")
    return package.Model(text, reader(package)(front(text)))


@both
@pytest.mark.parametrize("build", [sequential, nested])
@pytest.mark.in_turn("package")
@pytest.mark.every_other
def test_the_suggested_cut_converts_and_keeps_the_mask(ov_gru, tmp_path, package, build):
    model = build(package)
    model.save(path := str(tmp_path / "model.keras"))
    flags = ov_gru("inspect {} --json", path).json["suggested_flags"]
    assert shlex.split(flags) == ["--input", "words[?,5]"]
    assert flags in ov_gru("convert {}", path).err
    assert ov_gru(f"convert {{}} {flags} --verify --strict", path).code == 0
    assert_close(request_for(tmp_path / "model.xml").infer({"words": IDS})[0], model(TEXT).numpy())
    assert ov_gru("verify {} model.xml", path).code == 0


@both
@pytest.mark.every_other
def test_a_saved_model_gets_a_cut_too(ov_gru, tmp_path, package):
    model = sequential(package)
    model.export("saved")
    assert ov_gru(f"convert saved {inspect('saved').suggested_flags} --strict").code == 0
    assert_close(request_for(tmp_path / "saved.xml").infer(IDS)[0], model(TEXT).numpy())
    assert verify("saved", "saved.xml").passed


@both
@pytest.mark.every_other
def test_the_cut_takes_its_own_shape_or_another(package):
    model = sequential(package)
    (port,) = convert_model(model, input="words").inputs
    assert (str(port.get_partial_shape()), port.get_element_type().get_type_name()) == ("[?,5]", "i64")
    longer, request = np.array([[2, 0, 3, 4, 1, 1, 3, 0]]), request_for(convert_model(model, input={"words": [-1, -1]}))
    assert_close(request.infer(longer)[0], reader(package)(longer).numpy())
    assert "call" not in vars(model.get_layer("words"))
    with pytest.raises(Error, match="Keep its rank"):
        convert_model(model, input={"words": [5]})


@both
@pytest.mark.parametrize(
    ("layer", "dtype"),
    [
        (lambda k: k.StringLookup(vocabulary=COLOURS, mask_token="", name="ids"), "string"),
        (lambda k: k.IntegerLookup(vocabulary=[70, 80, 90], mask_token=0, name="ids"), "int64"),
        (lambda k: k.Hashing(5, name="ids"), "string"),
        (lambda k: k.Hashing(5, name="ids"), "int64"),
    ],
    ids=["strings", "integers", "hashed_strings", "hashed_integers"],
)
@pytest.mark.in_turn("package")
@pytest.mark.every_other
def test_a_lookup_beside_another_input(package, layer, dtype):
    tokens, extra = package.Input((5,), dtype=dtype, name="tokens"), package.Input((4,), name="extra")
    rest = reader(package)
    model = package.Model([tokens, extra], package.layers.Add()([rest(layer(package.layers)(tokens)), extra]))
    assert inspect(model).suggested_flags == "--input 'ids[?,5]'"
    converted = convert_model(model, input={"ids": [-1, 5]})
    assert "GRUSequence" in operations(converted)
    results = request_for(converted).infer({"ids": IDS, "extra": noise(2, 4)})
    assert_close(results[0], rest(IDS).numpy() + noise(2, 4))
    assert verify(model, converted).passed


@both
@pytest.mark.every_other
def test_a_layer_that_two_inputs_share(package):
    first, second, shared, rest = text_input(package, "a"), text_input(package, "b"), words(package), reader(package)
    left, right = rest(shared(first)), rest(shared(second))
    model = package.Model([first, second], package.layers.Subtract()([right, left]))
    flags = inspect(model).suggested_flags
    assert sorted(flags.split("'")[1].replace("],", "] ").split()) == ["words/1[?,5]", "words/2[?,5]"]
    request = request_for(convert_model(model, input=["words/1", "words/2"]))
    assert_close(request.infer({"words/1": IDS, "words/2": IDS[::-1]})[0], model([TEXT, TEXT[::-1]]).numpy())
    with pytest.raises(Error, match="'reader' is called more than once"):
        convert_model(package.Model([first, second], model([first, second])), output="reader")


@both
def test_the_plain_name_of_a_shared_layer_is_its_last_call(package):
    a, b, shared = package.Input((2,)), package.Input((2,)), package.layers.Dense(3, name="shared")
    first, last = shared(a), shared(package.layers.ReLU()(b))
    model = randomised(package.Model([a, b], package.layers.Add()([last, package.layers.Dense(3)(first)])))
    converted = convert_model(model, output="shared")
    assert_close(request_for(converted).infer(noise(1, 2))[0], shared(np.maximum(noise(1, 2), 0)).numpy())


def test_a_table_is_never_taken_for_an_empty_one():
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(np.arange(2), noise(2)), 0.0)
    with pytest.raises(Error, match="LookupTable"):
        convert_model(tf.function(lambda ids: 2 * table.lookup(ids)), example_input=np.arange(2))
