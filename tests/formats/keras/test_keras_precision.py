"""Models that compute in 16 bits convert, fuse and verify."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from user_models import assert_close, gru_loop, noise, operations, randomised, request_for

from ov_gru_frontend import Error, convert_model, verify

X = noise(3, 7, 5)
both = pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "keras2"])


def network(package, policy, input_type="float32", batch=None, **gru):
    x = package.Input((None, 5), batch, dtype=input_type, name="x")
    states = package.layers.GRU(6, dtype=policy, recurrent_initializer="zeros", **gru)(x)  # QR has no bfloat16
    return randomised(package.Model(x, package.layers.Dense(2, dtype=policy, name="y")(states)))


@both
@pytest.mark.parametrize("policy", ["mixed_bfloat16", "bfloat16"])
@pytest.mark.in_turn("policy")
def test_bfloat16_becomes_f32_with_the_same_weights(package, policy):
    model, wide = network(package, policy), network(package, "float32")
    wide.set_weights([weights.astype(np.float32) for weights in model.get_weights()])
    before = model(X).numpy()
    converted = convert_model(model)
    assert (operations(converted).count("GRUSequence"), operations(converted).count("Loop")) == (1, 0)
    assert_close(request_for(converted).infer(X)["y"], wide(X).numpy())
    assert model(X).dtype == tf.bfloat16
    assert np.array_equal(model(X).numpy(), before)


@pytest.mark.parametrize(("package", "ending"), [(keras, "keras"), (keras, "h5"), (tf_keras, "h5")])
@pytest.mark.parametrize("target", ["standard", "kernel"])
@pytest.mark.in_turn("target")
def test_a_bfloat16_file_is_verified_in_f32_and_held_against_itself(tmp_path, package, ending, target):
    network(package, "mixed_bfloat16").save(path := str(tmp_path / f"model.{ending}"))
    result = verify(path, target=target)
    assert (result.verdict, result.tolerance) == ("match", 1e-4)
    assert 1e-3 < float(result.notes[-1].rpartition(" differ by ")[2].rstrip(".")) < 5e-2


@both
@pytest.mark.every_other
def test_a_saved_model_converts_unless_its_variables_are_bfloat16(tmp_path, package):
    for policy in ("mixed_bfloat16", "bfloat16"):
        network(package, policy).export(str(tmp_path / policy))
    assert "GRUSequence" in operations(convert_model(tmp_path / "mixed_bfloat16"))
    assert "in bfloat16 differ by" in verify(tmp_path / "mixed_bfloat16").notes[-1]
    with pytest.raises(Error, match="checkpoint holds bfloat16"):
        convert_model(tmp_path / "bfloat16")


def test_a_fault_that_bfloat16_would_hide_is_found():
    model, other = network(keras, "mixed_bfloat16"), network(keras, "mixed_bfloat16")
    other.set_weights([1.005 * weights for weights in model.get_weights()])
    assert verify(model, convert_model(other)).verdict == "mismatch"


def test_a_bfloat16_input_and_state():
    model = network(keras, "mixed_bfloat16", "bfloat16", batch=2, stateful=True)
    assert convert_model(model).input().get_element_type().get_type_name() == "f32"
    result = verify(model)
    assert result.passed
    assert "in bfloat16 differ by" in result.notes[-1]


def test_a_model_that_relies_on_the_rounding_is_a_mismatch():
    def rounding_error(x):
        return tf.cast((tf.cast(gru_loop(x), tf.bfloat16) + 512) - 512, tf.float32)

    result = verify(tf.function(rounding_error), input=[2, 7, 5])
    assert result.verdict == "mismatch"
    assert "beyond that precision's bound" in result.notes[-1]


def test_bits_of_bfloat16_are_not_read_as_those_of_f32():
    with pytest.raises(Error, match=r"bf16|Bitcast"):
        convert_model(tf.function(lambda x: tf.bitcast(tf.cast(x, tf.bfloat16) * 3, tf.int16)), input=[2])


@both
@pytest.mark.parametrize("policy", ["mixed_float16", "float16"])
@pytest.mark.in_turn("policy")
@pytest.mark.every_other
def test_float16_stays(tmp_path, package, policy):
    network(package, policy).save(path := str(tmp_path / "model.keras"))
    assert "GRUSequence" in operations(convert_model(path))
    result = verify(path)
    assert (result.verdict, result.tolerance) == ("match", 1e-2)
