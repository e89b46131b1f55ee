"""IR is verified against its model, though the two name their ports differently."""

import keras
import pytest
import tf_keras
from user_models import keras_model, noise, randomised, with_ovc

from ov_gru_frontend import Error, convert_model, verify


def sequential(package):
    layers = package.Input((None, 5)), package.layers.GRU(6, return_sequences=True), package.layers.Dense(2)
    return randomised(package.Sequential(layers))


def saved(model, path):
    model.export(str(path)) if path.suffix == "" else model.save(str(path))
    return path


@pytest.mark.parametrize(
    ("package", "build", "name", "converter"),
    [
        (keras, sequential, "model.keras", convert_model),
        (keras, sequential, "model.h5", convert_model),
        (keras, sequential, "exported", convert_model),
        (keras, keras_model, "model.keras", with_ovc),
        (tf_keras, sequential, "exported", convert_model),
        (tf_keras, sequential, "model.h5", with_ovc),
    ],
)
@pytest.mark.every_other
def test_ir_of_a_model_in_memory_against_its_file(tmp_path, package, build, name, converter):
    model = build(package)
    ir, path = converter(model), saved(model, tmp_path / name)
    names = [port.get_names() for port in ir.inputs + ir.outputs]
    assert verify(path, ir).passed
    assert [port.get_names() for port in ir.inputs + ir.outputs] == names


def test_the_pairing_is_told_and_hides_no_fault(tmp_path):
    model = sequential(keras)
    ir, path = convert_model(model, input=[1, -1, 5], explicit_state=True), saved(model, tmp_path / "model.keras")
    name = ir.input(0).any_name
    result = verify(path, ir, data={name: noise(1, 9, 5)})
    assert result.passed
    assert f"The IR's input {name!r} was taken for the model's 'input_layer" in result.notes[-1]
    model.set_weights([1.01 * weights for weights in model.get_weights()])
    assert verify(path, convert_model(model)).verdict == "mismatch"


def test_a_cut_output_keeps_its_meaning(tmp_path):
    model = sequential(keras)
    result = verify(saved(model, tmp_path / "model.keras"), convert_model(model, output=model.layers[0].name))
    assert (result.verdict, [output.name for output in result.outputs]) == ("match", [model.layers[0].name])


def test_inputs_with_no_names_are_known_by_their_places(tmp_path):
    second, first = keras.Input((None, 5)), keras.Input((None, 5))
    model = randomised(keras.Model([first, second], keras.layers.GRU(4)(second, [keras.layers.GRU(4)(first)])))
    result = verify(saved(model, tmp_path / "model.keras"), convert_model(model))
    assert result.passed
    assert sum("The IR's input" in note for note in result.notes) == 2


def two_heads(names, sizes):
    inputs = [keras.Input((None, 5), name=f"{name}_in") for name in names]
    heads = [keras.layers.GRU(size, name=name)(x) for name, size, x in zip(names, sizes, inputs, strict=True)]
    return randomised(keras.Model(inputs, heads))


def test_ports_of_one_shape_are_paired_only_as_the_user_says():
    model, ir = two_heads("ab", (4, 4)), convert_model(two_heads("cd", (4, 4)))
    with pytest.raises(Error, match=r"'c_in', 'd_in' and the model has 'a_in', 'b_in'.*--input, in the IR's order"):
        verify(model, ir)
    with pytest.raises(Error, match="--output, in the IR's order"):
        verify(model, ir, input=["a_in", "b_in"])
    assert verify(model, ir, input=["a_in", "b_in"], output=["a", "b"]).passed
    assert verify(model, ir, input=["b_in", "a_in"], output=["a", "b"]).verdict == "mismatch"


def test_outputs_of_different_shapes_are_told_apart(tmp_path):
    model = two_heads("ab", (3, 4))
    result = verify(saved(model, tmp_path / "exported"), convert_model(model))
    assert (result.verdict, [output.name for output in result.outputs]) == ("match", ["output_0", "output_1"])
