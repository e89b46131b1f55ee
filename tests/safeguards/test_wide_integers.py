"""Integers beyond 2²⁴, which f32 does not hold."""

import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
from deploying import F32, WIDTH, gru_cell, kinds, noise, run_over, save
from wide_integers import LEAST, MOST, WORK, check_exact, operands

from ov_gru_frontend import convert_model
from ov_gru_frontend.checking.running import compile_raising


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
    saved.check(route, [[noise(2, 5), np.int32(lengths)] for lengths in ([2, MOST], [3, 1])])


def test_the_largest_integer_as_a_number_of_steps(tmp_path, route):
    def run(x, lengths):
        steps = tf.minimum(tf.shape(x)[1], tf.reduce_max(lengths))

        def step(t, h):
            return t + 1, tf.where(t < lengths, tf.asinh(h + x[:, t]), h)

        return tf.while_loop(lambda t, _: t < steps, step, (0, x[:, 0]))[1]

    saved = save(tmp_path, run, [2, None], ([2], tf.int32))
    model = saved.check(route, [[noise(2, 5), np.int32(lengths)] for lengths in ([2, MOST], [3, 1])], loops=1)
    assert kinds(model).count("ReduceMax") == 1


@pytest.mark.parametrize("rows", [None, 2])
@pytest.mark.parametrize(
    "work",
    [
        lambda x, axis: tf.matmul(x, x, transpose_b=True),
        lambda x, axis: tf.einsum("ij,ij->i", x, x),
        lambda x, axis: tf.nn.max_pool2d(x[:, :, None, None], [2, 1], [2, 1], "VALID"),
        lambda x, axis: tf.reduce_sum(x, axis, keepdims=True),
        lambda x, axis: tf.cast(tf.cast(x, tf.float64) - tf.cast(x, tf.float64)[:, :1], tf.int32),
    ],
    ids=["matmul", "einsum", "pool", "fed_axis", "in_f64"],
)
@pytest.mark.in_turn("rows")
def test_only_a_call_that_would_round_fails(tmp_path, work, rows):
    saved = save(tmp_path, lambda x, axis: work(x, axis) + axis, ([rows, 4], tf.int32), ([], tf.int32))
    small = [np.int32([[1, 0, -2000, 2001], [5, 1, 1, 0]]), np.int32(1)]
    request = compile_raising(saved.check("kernel", [small], tolerance=0), "CPU", F32).create_infer_request()
    for _ in range(2):
        with pytest.raises(RuntimeError, match=r"of integers that reach 2²⁴, which OpenVINO would round"):
            request.infer([np.int32([[2**24 + 1, 0, 1, 1]] * 2), np.int32(1)])
    np.testing.assert_array_equal(request.infer(small)[0], saved.expected([small])[0][0])


def test_an_einsum_that_sums_nothing(tmp_path):
    saved = save(tmp_path, lambda a, b: tf.einsum("bi,bj->bij", a, b), *[([None, 12], tf.int32)] * 2)
    saved.check("ovc", [operands(3)], tolerance=0)


def test_large_sizes(tmp_path):
    def run(x, lengths):
        most = tf.reduce_max(lengths)
        return x[:most], tf.range(most - 2, most), -most % tf.size(x)

    feed = [np.ones(12_000_003, np.uint8), np.int32([5, 2**23 + 2])]
    save(tmp_path, run, ([None], tf.uint8), ([None], tf.int32)).check("ovc", [feed], tolerance=0)


@pytest.mark.parametrize(("shape", "axes"), [([0, 3], 1), ([0, 3], 0), ([2], []), ([], None)])
def test_reductions_of_no_element_or_along_no_axis(tmp_path, shape, axes):
    def run(x):
        return [reduction(x, axes) for reduction in (tf.reduce_sum, tf.reduce_max, tf.reduce_min, tf.reduce_mean)]

    model = save(tmp_path, run, (shape, tf.int32)).check("kernel", [[np.full(shape, 2**24 + 1, np.int32)]], tolerance=0)
    assert not any(output.names & model.input().names for output in model.outputs)


def test_the_sum_of_an_image(tmp_path):
    saved = save(tmp_path, lambda x: tf.reduce_sum(tf.cast(x, tf.int32), [1, 2, 3]), ([None, 225, 225, 3], tf.uint8))
    model = saved.check("ovc", [[np.full((2, 225, 225, 3), 255, np.uint8)]], tolerance=0)
    assert kinds(model).count("CumSum") == 1


def test_the_least_integer_as_a_divisor(tmp_path, route):
    saved = save(tmp_path, lambda a, b: [tf.truncatemod(a, b), tf.truncatemod(a, LEAST)], *[([None], tf.int32)] * 2)
    saved.check(route, [[np.int32([5, -5, 0, LEAST, MOST]), np.int32([LEAST] * 5)]], tolerance=0)


def test_a_rounded_integer_keeps_its_name(tmp_path):
    with tf.Graph().as_default() as graph:
        tf.identity(tf.round(tf.compat.v1.placeholder(tf.int32, [1], "in0")))
    model = convert_model(tf.io.write_graph(graph, str(tmp_path), "model.pb", as_text=False))
    assert model.input().names == {"in0:0"}
    assert ov.compile_model(model, "CPU")(np.int32([MOST]))["Identity:0"] == MOST


def test_a_size_beside_an_extreme_that_must_be_exact(tmp_path):
    def run(x):
        most = tf.reduce_max(x)
        with tf.control_dependencies([most]):
            return most, tf.range(tf.reduce_min(x))

    save(tmp_path, run, ([2], tf.int32)).check("kernel", [[np.int32([3, MOST - 1])]], tolerance=0)
