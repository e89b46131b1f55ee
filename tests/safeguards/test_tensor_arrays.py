"""TensorArrays that grow, or that the loop does not fill, in loops that are fused and in loops that stay."""

import itertools
from functools import partial

import numpy as np
import pytest
import tensorflow as tf
from deploying import F32, FATES, FORMS, HIDDEN, WIDTH, cell_for, gru_cell, loops_left, noise, save, weights, zeros_for

pytestmark = pytest.mark.in_turn("route")

each_form = pytest.mark.parametrize("form", FORMS)
each_fate = pytest.mark.parametrize("fate", FATES)


def collect(cell, x, array, steps, place=lambda t, array: t):
    def body(t, h, array):
        h = cell(x[:, t], h)
        return t + 1, h, array.write(place(t, array), h)

    return tf.while_loop(lambda t, *_: t < steps, body, (0, zeros_for(x), array))[2]


@each_form
@pytest.mark.parametrize("size", [0, 1, 9])
@pytest.mark.in_turn("size")
def test_a_greedy_decoder_that_stops_at_its_end_token(tmp_path, route, form, size):
    cell, table, head = gru_cell(), weights(20, WIDTH), 4 * weights(HIDDEN, 20)

    def decode(h, end):
        def body(t, token, h, tokens):
            h = cell(tf.gather(table, token), h)
            token = tf.argmax(h @ head, 1, tf.int32)
            return t + 1, token, h, tokens.write(t, token)

        start = 0, tf.ones([1], tf.int32), h, tf.TensorArray(tf.int32, size, dynamic_size=True, element_shape=[1])
        tokens = tf.while_loop(lambda t, token, *_: (t < 6) & ((t < 2) | (token[0] < end)), body, start)[3]
        return tf.concat([[[1]], tokens.stack()], 0), tokens.size()

    saved = save(tmp_path, decode, [1, HIDDEN], ([], tf.int32), form=form)
    feeds = [[noise(1, HIDDEN), np.int32(end)] for end in (20, 0, 10)]
    saved.check(route, feeds, loops=loops_left("scanned", route))


@each_form
@each_fate
@pytest.mark.parametrize("batch", [1, None])
@pytest.mark.parametrize("start", ["empty", "short", "written", "appended"])
@pytest.mark.in_turn("batch", "fate")
def test_an_array_that_grows(tmp_path, route, form, fate, batch, start):
    cell, loops = cell_for(fate), loops_left(fate, route)

    def run(x):
        array = tf.TensorArray(tf.float32, 2 if start == "short" else 0, dynamic_size=True)
        place = {"written": lambda t, _: t + 1, "appended": lambda _, array: array.size()}.get(start, lambda t, _: t)
        array = array.write(0, zeros_for(x) + 1) if start == "written" else array
        return collect(cell, x, array, tf.shape(x)[1], place).stack()

    saved = save(tmp_path, run, [batch, None, WIDTH], form=form)
    saved.check(route, [[noise(batch or 3, steps, WIDTH)] for steps in (5, 2, 3)], loops=loops)


@each_form
@each_fate
@pytest.mark.parametrize("steps", [4, None])
@pytest.mark.in_turn("steps", "form")
def test_an_array_that_grows_by_unstacking(tmp_path, route, form, fate, steps):
    cell, loops = cell_for(fate), loops_left(fate, route)

    def run(x):
        array = tf.TensorArray(tf.float32, 0, dynamic_size=True).unstack(x)
        start = 0, zeros_for(x[0])
        return tf.while_loop(lambda t, _: t < array.size(), lambda t, h: (t + 1, cell(array.read(t), h)), start)[1]

    save(tmp_path, run, [steps, 2, WIDTH], form=form).check(route, [[noise(4, 2, WIDTH)]], loops=loops)


@each_form
def test_writes_past_the_end_outside_a_loop(tmp_path, route, form):
    def run(x):
        return tf.TensorArray(tf.float32, 1, dynamic_size=True).write(0, x).write(3, -x).write(2, 2 * x).stack()

    save(tmp_path, run, [2, WIDTH], form=form).check(route, [[noise(2, WIDTH)]])


@each_fate
@pytest.mark.parametrize(  # TensorFlow 1 writes each element once
    ("form", "start"), [("tf1", "new"), *itertools.product(FORMS[:2], ["new", "unstacked", "only_the_first"])]
)
@pytest.mark.in_turn("fate")
def test_the_unwritten_rest_stays_as_it_was(tmp_path, route, form, fate, start):
    cell, loops = cell_for(fate), loops_left(fate, route)

    def run(x, count):
        array = tf.TensorArray(tf.float32, 6, element_shape=[2, HIDDEN])
        array = array.unstack(tf.tile(x[None, :, 0, :1], [6, 1, HIDDEN])) if start == "unstacked" else array
        return collect(cell, x, array, count, lambda t, _: 0 if start == "only_the_first" else t).stack()

    saved = save(tmp_path, run, [2, 6, WIDTH], ([], tf.int32), form=form)
    saved.check(route, [[noise(2, 6, WIDTH), np.int32(count)] for count in (6, 3, 0, 1)], loops=loops)


@each_fate
@pytest.mark.parametrize("form", FORMS[:2])
def test_an_unstacked_array_keeps_its_open_batch_through_no_steps(tmp_path, route, form, fate):
    cell, loops = cell_for(fate), loops_left(fate, route)

    def run(x, count):
        array = tf.TensorArray(tf.float32, 6).unstack(tf.stack([zeros_for(x) + 2] * 6))
        return collect(cell, x, array, count).stack()

    saved = save(tmp_path, run, [None, 6, WIDTH], ([], tf.int32), form=form)
    calls = (2, 0), (3, 4), (1, 0), (2, 6)
    saved.check(route, [[noise(rows, 6, WIDTH), np.int32(count)] for rows, count in calls], loops=loops)


@each_form
def test_an_array_that_nothing_reads(tmp_path, route, form):
    cell = cell_for("stays")

    def run(x):
        def body(t, h, array):
            return t + 1, cell(x[:, t], h), array.write(2 - t, h)

        return tf.while_loop(lambda t, *_: t < 3, body, (0, zeros_for(x), tf.TensorArray(tf.float32, 3)))[1]

    save(tmp_path, run, [2, 3, WIDTH], form=form).check(route, [[noise(2, 3, WIDTH)]], loops=1)


@each_form
@pytest.mark.parametrize("batch", [1, None])
@pytest.mark.in_turn("batch")
def test_a_growing_array_that_only_its_loop_reads(tmp_path, route, form, batch):
    cell = gru_cell(HIDDEN)

    def run(h):
        def body(t, h, array):
            h = cell(array.read(t), h)
            return t + 1, h, array.write(t + 1, tf.sin(h))

        array = tf.TensorArray(tf.float32, 0, dynamic_size=True).write(0, -h)
        return tf.while_loop(lambda t, *_: t < 4, body, (0, h, array))[1]

    save(tmp_path, run, [batch, HIDDEN], form=form).check(route, [[noise(batch or 3, HIDDEN)]], loops=1)


@each_form
@each_fate
@pytest.mark.in_turn("fate")
def test_a_write_after_a_loop_of_no_steps(tmp_path, route, form, fate):
    cell, loops = cell_for(fate), loops_left(fate, route)

    def run(x, count):
        array = collect(cell, x, tf.TensorArray(tf.float32, 0, dynamic_size=True), count)
        return array.write(count, zeros_for(x) + 2).stack()

    saved = save(tmp_path, run, [None, 4, WIDTH], ([], tf.int32), form=form)
    saved.check(route, [[noise(rows, 4, WIDTH), np.int32(count)] for rows, count in [(3, 4), (2, 0)]], loops=loops)


def gathered(element, x, n, array):
    """`element(t, rows)` for each step. `rows` starts as x, and grows."""

    def body(t, rows, array):
        return t + 1, tf.concat([rows, rows[:1]], 0), array.write(t, element(t, rows))

    shapes = tf.TensorShape([]), tf.TensorShape([None, WIDTH]), None
    return tf.while_loop(lambda t, *_: t < n, body, (0, x, array), shapes)[2]


@pytest.mark.parametrize("grows", [False, True])
@pytest.mark.parametrize(
    "element",
    [
        lambda x, t, rows: x[: t + 1],
        lambda x, t, rows: tf.sin(x[t:]),
        lambda x, t, rows: tf.boolean_mask(x[t], x[t] > 0),
        lambda x, t, rows: tf.cast(tf.range(t + 1), tf.float32) + x[0, 0],
        lambda x, t, rows: rows,
        lambda x, t, rows: x[t * t : (t + 1) * (t + 1)],
        lambda x, t, rows: x[tf.constant([0, 1, 3, 6])[t] : tf.constant([0, 1, 3, 6])[t + 1]],
        lambda x, t, rows: x[tf.maximum(t - 2, 0) : tf.minimum(t + 1, 9)],
        lambda x, t, rows: tf.nn.conv1d(x[None, t:], tf.ones([1, WIDTH, 2]), 1, "SAME")[0],
        lambda x, t, rows: tf.pad(x[t:], [[1, 0], [0, 0]]),
        lambda x, t, rows: tf.slice(x, [t, 0], [tf.minimum(8, 9 - t), -1]),
        lambda x, t, rows: tf.tile(x[:1], [1 + tf.cast(x[t, 1], tf.int32), 1]),
    ],
    ids=[
        *("prefix", "suffix", "mask", "range", "growing_variable", "squares", "offsets", "clipped_window"),
        *("convolved", "padded", "sized", "tiled"),
    ],
)
@pytest.mark.in_turn("grows")
def test_a_call_with_elements_of_different_shapes_fails(tmp_path, element, grows):
    def run(x, n):
        array = tf.TensorArray(tf.float32, 0 if grows else n, dynamic_size=grows, infer_shape=False)
        return gathered(partial(element, x), x, n, array).concat()

    saved, x = save(tmp_path, run, [None, WIDTH], ([], tf.int32)), np.tri(9, WIDTH, dtype=np.float32)
    model = saved.check("kernel", [[x, np.int32(1)]], loops=1)
    with pytest.raises(RuntimeError, match=r"shape changes from step to step.*Pad them"):
        saved.results(model, [[x, np.int32(3)]], F32)


def test_boxes_of_one_size(tmp_path, route):
    def run(x, boxes):
        return tf.map_fn(lambda box: x[box[0] : box[1]], boxes, fn_output_signature=tf.float32)

    saved, x = save(tmp_path, run, [None, WIDTH], ([None, 2], tf.int32)), noise(9, WIDTH)
    model = saved.check(route, [[x, np.int32([[0, size], [4, 4 + size]])] for size in (3, 1)], loops=1)
    for boxes in ([[0, 3], [4, 5]], [[0, 1], [4, 7]], [[0, 2], [4, 7]], [[0, 0], [4, 7]], [[0, 3], [4, 4]]):
        with pytest.raises(RuntimeError, match=r"shape changes from step to step.*Pad them"):
            saved.results(model, [[x, np.int32(boxes)]], F32)


def test_a_window_that_moves_keeps_its_shape(tmp_path, route):
    def run(x, hop):
        array = tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False)
        return gathered(lambda t, _: x[t * hop : (t + 1) * hop], x, 3, array).concat()

    saved = save(tmp_path, run, [None, WIDTH], ([], tf.int32))
    saved.check(route, [[noise(9, WIDTH), np.int32(hop)] for hop in (2, 1, 3)], loops=1)


@each_form
@pytest.mark.parametrize(("rows", "first"), [(None, 0), (3, 1)])
def test_elements_of_no_width_are_counted(tmp_path, route, form, rows, first):
    def run(x):
        array = tf.TensorArray(tf.float32, 0, dynamic_size=True)
        start = 0, array.write(0, x[0]) if first else array
        steps = tf.shape(x)[0]
        array = tf.while_loop(lambda t, _: t < steps, lambda t, a: (t + 1, a.write(t + first, -x[t])), start)[1]
        return array.stack(), array.size(), tf.concat([x, x[1:]], 0)

    save(tmp_path, run, [rows, 0], form=form).check(route, [[noise(rows or count, 0)] for count in (3, 2)], loops=1)


@pytest.mark.parametrize("grows", [False, True])
def test_a_call_whose_last_window_is_cut_short_fails(tmp_path, route, grows):
    def run(x, hop):
        count = (tf.shape(x)[0] + hop - 1) // hop
        array = tf.TensorArray(tf.float32, 0 if grows else count, dynamic_size=grows, infer_shape=False)
        return gathered(lambda t, _: tf.sin(x[t * hop : (t + 1) * hop]), x, count, array).concat()

    saved = save(tmp_path, run, [None, WIDTH], ([], tf.int32))
    model = saved.check(route, [[noise(12, WIDTH), np.int32(hop)] for hop in (3, 4, 20)], loops=1)
    with pytest.raises(RuntimeError, match=r"shape changes from step to step.*Pad them"):
        saved.results(model, [[noise(8, WIDTH), np.int32(3)]], F32)
