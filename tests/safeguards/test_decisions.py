"""Whole numbers that arrive as floats stay exact, at the device's own precision and in IR that is saved in f16."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
import tensorflow as tf
from deploying import BF16, FATES, HIDDEN, WIDTH, cell_for, gru_cell, kinds, loops_left, noise, run_over, save, weights

from ov_gru_frontend import convert_model
from ov_gru_frontend.openvino_glue.marks import is_precision_kept
from ov_gru_frontend.safeguards import guard_against_devices, guard_against_optimiser

WORDS = 3000
IDS = {  # from [N, T, 2]
    "direct": lambda x: tf.cast(x, tf.int32)[..., 0],
    "column": lambda x: tf.cast(x[..., 1], tf.int32),
    "transposed": lambda x: tf.transpose(tf.cast(tf.transpose(x), tf.int64))[..., 0],
    "padded": lambda x: tf.cast(tf.pad(x[:, 1:, 0], [[0, 0], [1, 0]], constant_values=2049), tf.int32),
    "arithmetic": lambda x: tf.cast(tf.round((x[..., 0] + 4097) * 3 - 12291) / 3, tf.int32),
    "reduced": lambda x: tf.cast(tf.reduce_max(x, 2), tf.int32),
    "hashed": lambda x: tf.cast(tf.tensordot(x, np.float32([1, 3]), 1), tf.int32) % WORDS,
    "scaled_sum": lambda x: tf.cast(x @ np.float32([[1, 2], [1, 0]]) * 0.5, tf.int32)[..., 0],
    "compared": lambda x: tf.where(x[..., 0] + 1 > tf.floor(x[..., 0] / 2) * 2 + 1, 1, 2),
    "looked_up": lambda x: tf.cast(
        tf.gather(np.arange(WORDS, dtype="f")[::-1], tf.cast(x[..., 0], tf.int32)), tf.int32
    ),
    "in_a_branch": lambda x: tf.cond(
        x[0, 0, 0] > 0, lambda: tf.cast(x[..., 0] + 1, tf.int32), lambda: tf.cast(x[..., 1], tf.int32)
    ),
}


def ids(*shape):
    return np.random.default_rng(1).integers(257, WORDS - 1, shape).astype(np.float32)


def classifier(read, cell=None):
    table, head, cell = 2 * weights(WORDS, WIDTH), weights(HIDDEN, 3), cell or gru_cell()

    def run(x):
        embedded = tf.gather(table, read(x))
        return run_over(embedded, lambda t, h: cell(embedded[:, t], h))[1] @ head

    return run


@pytest.mark.parametrize("batch", [1, None])
@pytest.mark.parametrize("path", IDS)
@pytest.mark.in_turn("route", "batch")
def test_ids(tmp_path, route, path, batch):
    save(tmp_path, classifier(IDS[path]), [batch, 6, 2]).check(route, [[ids(batch or 2, 6, 2)]], **BF16)


@pytest.mark.parametrize("fate", FATES)
@pytest.mark.in_turn("route")
def test_ids_that_are_cast_in_the_loop(tmp_path, route, fate):
    table, head, cell = 2 * weights(WORDS, WIDTH), weights(HIDDEN, 3), cell_for(fate)

    def run(x):
        x = tf.transpose(x) + 1
        return run_over(x, lambda t, h: cell(tf.gather(table, tf.cast(x[:, t], tf.int32)), h))[1] @ head

    save(tmp_path, run, [6, None]).check(route, [[ids(6, 2)]], loops=loops_left(fate, route), **BF16)


@pytest.mark.parametrize("source", ["fed", "counted"])
@pytest.mark.in_turn("route")
def test_lengths_above_256(tmp_path, route, source):
    head, cell = weights(HIDDEN, 3), gru_cell()

    def run(x, fed):
        counted = tf.reduce_sum(tf.sign(tf.reduce_max(tf.abs(x), 2)), 1)
        lengths = tf.cast(counted if source == "counted" else fed[:, 0], tf.int32) + 0 * tf.shape(fed)[0]
        return run_over(x, lambda t, h: tf.where((t < lengths)[:, None], cell(x[:, t], h), h))[1] @ head

    x, lengths = noise(2, 310, WIDTH), np.float32([[301], [259]])
    x[0, 301:] = x[1, 259:] = 0
    save(tmp_path, run, [None, None, WIDTH], [None, 1]).check(route, [[x, lengths]], **BF16)


def test_a_model_without_a_gru_is_cured_too(tmp_path, route):
    table, head = 2 * weights(WORDS, WIDTH), weights(WIDTH, 3)
    saved = save(tmp_path, lambda x: tf.gather(table, tf.cast(x[..., 1], tf.int32)) @ head, [None, 6, 2])
    saved.check(route, [[ids(2, 6, 2)]], **BF16)


def test_a_threshold_on_a_trained_layer_leaves_that_layer_alone(tmp_path):
    head, cell = weights(HIDDEN, 3), gru_cell()
    saved = save(
        tmp_path, lambda x: tf.sigmoid(run_over(x, lambda t, h: cell(x[:, t], h))[1] @ head) > 0.5, [1, 5, WIDTH]
    )
    model = saved.converted("ovc")
    ov.serialize(model, tmp_path / "model.xml")
    assert "Select" not in kinds(model)
    assert "DisablePrecisionConversion" not in (tmp_path / "model.xml").read_text()


def test_safeguarding_again_changes_nothing(tmp_path):
    model = save(tmp_path, classifier(IDS["hashed"]), [None, 6, 2]).converted("ovc")
    before = [(node, node.get_friendly_name()) for node in model.get_ordered_ops()]
    guard_against_optimiser(model)
    guard_against_devices(model)
    assert [(node, node.get_friendly_name()) for node in model.get_ordered_ops()] == before


def converted_lookup(compute_ids):
    x = ops.parameter([-1, 1, 2])
    rows = ops.gather(weights(WORDS, WIDTH), ops.convert(compute_ids(x), "i32"), 0)
    return convert_model(ov.Model([ops.matmul(rows, weights(WIDTH, 3), False, False)], [x]))


def test_the_optimiser_folds_no_scale_into_a_sum(tmp_path):
    x, digits = ops.parameter([1, 2, 50]), np.random.default_rng(0).integers(0, 90, (1, 2, 50))
    total = ops.convolution(x, np.float32([[[1], [1001]]]), [1], [0], [0], [1])
    third = ops.convert(ops.add(ops.multiply(total, np.float32(1 / 3)), np.float32(0.1)), "i32")
    ov.save_model(convert_model(ov.Model([third], [x])), tmp_path / "model.xml", compress_to_fp16=True)
    actual = ov.Core().compile_model(tmp_path / "model.xml", "CPU")(digits.astype(np.float32))[0]
    np.testing.assert_array_equal(actual.ravel(), (digits[0, 0] + 1001 * digits[0, 1]) // 3)


def test_the_nodes_that_the_optimiser_puts_in_are_marked():
    model = converted_lookup(lambda x: ops.divide(ops.subtract(x, np.float32(4097)), np.float32(3)))
    (product,) = (node for node in model.get_ops() if node.get_type_name() == "Multiply")
    assert is_precision_kept(product)


def test_a_decision_with_two_outputs(tmp_path, route):
    table, head = 2 * weights(WORDS, WIDTH), weights(WIDTH, 3)
    saved = save(tmp_path, lambda x: tf.gather(table, tf.argmax(x + 1, 1)) @ head, [None, 6])
    saved.check(route, [[ids(2, 6)]], **BF16)
