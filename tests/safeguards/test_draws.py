"""Random draws differ from call to call, and have the distribution that the model asks for."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
import tensorflow as tf
from deploying import BF16, F32, save
from user_models import with_ovc

import ov_gru_frontend
from ov_gru_frontend.openvino_glue.nodes import create_node

pytestmark = pytest.mark.in_turn("route")

CHANCES = np.float32([[0.5, 0.3, 0, 0.199, 0.001], [0, 0, 1, 0, 0]])
with np.errstate(divide="ignore"):
    LOGITS = np.log(CHANCES) + 100


@pytest.fixture(autouse=True)
def no_global_seed():
    """Under one, which another test may have set, TensorFlow gives a loop's draw the seed of the first one outside."""
    tf.random.set_seed(None)


def draws(model, x, count, config=F32):
    request = ov.compile_model(model, "CPU", config).create_infer_request()
    return np.array([request.infer(x)[0] for _ in range(count)])


def assert_distributed(drawn, chances):
    """Within six standard deviations, which chance misses once in 10⁸ times."""
    for row, own in zip(np.moveaxis(drawn, 1, 0), chances, strict=True):
        shares = np.bincount(row.ravel(), minlength=len(own)) / row.size
        assert (np.abs(shares - own) <= 6 * np.sqrt(own * (1 - own) / row.size)).all(), shares


@pytest.mark.parametrize("config", [F32, BF16["config"]], ids=["f32", "bf16"])
@pytest.mark.parametrize(("rows", "seed", "dtype"), [(2, None, tf.int64), (None, 7, tf.int32)])
def test_categorical_in_a_saved_model(tmp_path, config, rows, seed, dtype):
    draw = tf.function(lambda x: tf.random.categorical(x, 100, dtype, seed), autograph=False)
    tf.saved_model.save(tf.Module(), tmp_path, draw.get_concrete_function(tf.TensorSpec([rows, 5])))
    drawn = draws(with_ovc(tmp_path), LOGITS, 1000, config)
    assert (drawn.dtype, drawn.shape) == (dtype.as_numpy_dtype, (1000, 2, 100))
    assert_distributed(drawn, CHANCES)
    assert_distributed(drawn[..., 0], CHANCES)


def test_chances_that_are_drawn_without_replacement():
    x = ops.parameter([1, 5])
    model = ov.Model([ops.multinomial(x, ops.constant(np.int32(4)), "i32", False, False)], [x])
    drawn = draws(ov_gru_frontend.convert_model(model), 3 * CHANCES[:1], 1000)
    assert (np.sort(drawn) == [0, 1, 3, 4]).all()
    assert_distributed(drawn[..., 0], CHANCES[:1])


STEPS = {
    "scalar": lambda x: x + tf.random.uniform([]),
    "subtracted": lambda x: x - tf.random.uniform([1])[0],
    "in_a_branch": lambda x: (
        tf.cond(tf.reduce_all(x < 1), lambda: 1 - tf.random.uniform([1]), lambda: tf.ones(1))[0] + x
    ),
    "as_a_position": lambda x: x + tf.range(1e5)[tf.random.uniform([1], 0, 10**5, tf.int32)[0]],
    "scaled": lambda x: x - tf.random.uniform([1], 2.0, 3.0)[0],
    "integer": lambda x: x + tf.cast(tf.random.uniform([], 0, 10**6, tf.int32), tf.float32),
    "categorical": lambda x: x + tf.cast(tf.random.categorical(tf.zeros([1, 10**5]), 1)[0, 0], tf.float32),
}


@pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)
def test_each_step_of_each_call_draws_its_own(tmp_path, route, step):
    saved = save(tmp_path, lambda x: tf.concat([tf.map_fn(step, x), step(x[:1])], 0), [None])
    ov.save_model(saved.converted(route), xml := tmp_path / "model.xml", compress_to_fp16=False)
    assert len(np.unique(draws(xml, np.zeros(4, np.float32), 10))) > 45


def test_a_generator_that_is_aligned_with_pytorch():
    x, limits = ops.parameter([3]), [ops.constant(np.float32(limit)) for limit in (2, 3)]
    settings = {"output_type": "f32", "global_seed": 1, "op_seed": 2, "alignment": "pytorch"}
    model = ov.Model([x + create_node("RandomUniform", [ops.shape_of(x), *limits], settings)], [x])
    drawn = draws(ov_gru_frontend.convert_model(model), np.zeros(3, np.float32), 10)
    assert len(np.unique(drawn)) == 30
    assert ((drawn >= 2) & (drawn < 3)).all()


@pytest.mark.parametrize("step", ["scalar", "categorical"])
def test_a_loop_that_reads_no_input(tmp_path, route, step):
    def run(x):
        return x + tf.while_loop(lambda t, _: t < 3, lambda t, h: (t + 1, STEPS[step](h)), (0, 0.0))[1]

    assert len(np.unique(draws(save(tmp_path, run, [1]).converted(route), np.zeros(1, np.float32), 10))) > 8
