"""Integers beyond 2²⁴, which f32 does not hold."""

import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
from deploying import WIDTH, gru_cell, kinds, noise, run_over, save
from wide_integers import MOST, WORK, check_exact, operands

from ov_gru_frontend import Error, convert_model


@pytest.mark.parametrize("rows", [None, pytest.param(212, marks=pytest.mark.nightly)])
@pytest.mark.parametrize("work", WORK)
def test_the_results_are_exact(tmp_path, work, rows):
    check_exact(tmp_path, work, rows, "CPU")


def test_converting_again_adds_nothing(tmp_path):
    saved = save(tmp_path, lambda a, b: [work(a, b) for work in WORK.values()], *[([None, 12], tf.int32)] * 2)
    ov.save_model(once := saved.converted("ovc"), tmp_path / "once.xml")
    twice = convert_model(tmp_path / "once.xml")
    for kind in ("CumSum", "Divide", "FloorMod", "Mod", "ReduceMax", "Slice"):
        assert kinds(twice).count(kind) <= kinds(once).count(kind), kind


def test_reductions_of_nothing(tmp_path, route):
    def run(x):
        return tf.reduce_sum(x, 1), tf.reduce_max(x, 1), tf.reduce_min(x, 1)

    feeds = [[np.full((2, count), 2**24 + 1, np.int32)] for count in (3, 0)]
    save(tmp_path, run, ([None, None], tf.int32)).check(route, feeds, tolerance=0)


def test_in_a_loop(tmp_path, route):
    def run(x):
        return tf.while_loop(lambda t, _: t < 5, lambda t, h: (t + 1, h // 3 * 2 + tf.reduce_max(h) // 7), (0, x))[1]

    save(tmp_path, run, ([None], tf.int32)).check(route, [[operands(1)[0][-1]]], loops=1, tolerance=0)


def test_counts_sizes_and_counters_stay_as_they_are(tmp_path):
    cell = gru_cell()

    def run(x):
        lengths = tf.reduce_sum(tf.cast(tf.sign(tf.reduce_max(tf.abs(x), 2)), tf.int32), 1)
        _, h = run_over(x, lambda t, h: tf.sin(cell(x[:, t // 2 % tf.shape(x)[1]], h)))
        return h, tf.reduce_max(lengths) // 2 - tf.shape(x)[1] // 3

    saved = save(tmp_path, run, [None, None, WIDTH])
    ours, stock = kinds(saved.check("ovc", [[noise(2, 5, WIDTH)]], loops=1)), kinds(saved.converted("stock"))
    for kind in ("Clamp", "CumSum", "Divide", "ReduceMax"):
        assert ours.count(kind) == stock.count(kind), kind


def test_the_largest_integer_as_a_length(tmp_path, route):
    def run(x, lengths):
        return x[:, : tf.reduce_max(lengths)], tf.sequence_mask(lengths, tf.shape(x)[1])

    saved = save(tmp_path, run, [2, None], ([2], tf.int32))
    model = saved.check(route, [[noise(2, 5), np.int32(lengths)] for lengths in ([2, MOST], [3, 1])])
    assert kinds(model).count("ReduceMax") == 1


def test_what_has_no_exact_spelling_is_refused(tmp_path):
    saved = save(tmp_path, lambda x: tf.einsum("ij,ij->i", x, x), ([2, 3], tf.int32))
    with pytest.raises(Error, match=r"Einsum of integers that may pass 2²⁴.*Cast its operands to floats"):
        saved.converted("kernel")


def test_a_size_beside_an_extreme_that_must_be_exact(tmp_path):
    def run(x):
        most = tf.reduce_max(x)
        with tf.control_dependencies([most]):
            return most, tf.range(tf.reduce_min(x))

    save(tmp_path, run, ([2], tf.int32)).check("kernel", [[np.int32([3, MOST - 1])]], tolerance=0)
