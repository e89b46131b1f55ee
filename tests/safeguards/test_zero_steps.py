"""After no steps each variable is what it started as, whatever the request before has left."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from deploying import (
    FATES,
    FORMS,
    HIDDEN,
    WIDTH,
    cell_for,
    gru_cell,
    kinds,
    loops_left,
    noise,
    run_over,
    save,
    zeros_for,
)

import ov_gru_frontend

pytestmark = pytest.mark.in_turn("route")

# The second variable's next value, from the old and new state and its own value.
UPDATES = {
    "lagging": lambda old, new, own: (old, new),
    "twin": lambda old, new, own: (new, new),
    "twin_of_a_sum": lambda old, new, own: (total := own + new, total),
}


def two_more_variables(cell, update):
    def run(x, count):
        def body(t, h, first, second):
            new = cell(x[:, t], h)
            return t + 1, new, *update(h, new, first)

        start = 0, zeros_for(x), zeros_for(x) + 1, x[:, 0, :1] + zeros_for(x)
        return tf.while_loop(lambda t, *_: t < count, body, start)[1:]

    return run


@pytest.mark.parametrize("batch", [2, None])
@pytest.mark.parametrize("fate", FATES)
@pytest.mark.parametrize(  # OpenVINO's frontend fails on Enter and Exit nodes with a variable that no step reads
    ("update", "form"), [("lagging", "while"), *itertools.product(["twin", "twin_of_a_sum"], FORMS)]
)
@pytest.mark.in_turn("batch")
def test_variables_keep_their_own_starts(tmp_path, route, form, batch, fate, update):
    run, loops = two_more_variables(cell_for(fate), UPDATES[update]), loops_left(fate, route)
    saved = save(tmp_path, run, [batch, 4, WIDTH], ([], tf.int32), form=form)
    saved.check(route, [[noise(2, 4, WIDTH), np.int32(count)] for count in (0, 4, 0, 1)], loops=loops)


# The total's shape after its batch axis, and what a step adds to it.
SUMS = {
    "states": ([HIDDEN], lambda h: h),
    "one_row": ([HIDDEN], lambda h: tf.reduce_max(h, 0)),
    "one_column": ([HIDDEN], lambda h: h[:, :1]),
    "one_number": ([HIDDEN], tf.reduce_sum),
    "scores": ([], lambda h: tf.reduce_max(h, 1)),
    "counts": ([HIDDEN], lambda h: tf.cast(h > 0, tf.int32)),
}


@pytest.mark.parametrize("batch", [1, None])
@pytest.mark.parametrize("name", SUMS)
@pytest.mark.in_turn("batch")
def test_a_running_sum_begins_at_its_start(tmp_path, route, batch, name):
    cell, (sizes, summand) = gru_cell(), SUMS[name]

    def run(x, count):
        def body(t, h, total):
            h = cell(x[:, t], h)
            return t + 1, h, total + summand(h)

        start = tf.fill([tf.shape(x)[0], *sizes], tf.cast(3, summand(zeros_for(x)).dtype))
        return tf.while_loop(lambda t, *_: t < count, body, (0, zeros_for(x), start))[2] * 2

    saved = save(tmp_path, run, [batch, 4, WIDTH], ([], tf.int32))
    saved.check(route, [[noise(batch or 3, 4, WIDTH), np.int32(count)] for count in (4, 0, 1)])


@pytest.mark.parametrize(
    "activations",
    [{"squash": tf.nn.relu}, {"gate": tf.nn.relu, "scale": 0.25}, {}],
    ids=["relu", "relu_gates", "usual"],
)
def test_no_steps_on_one_thread(tmp_path, route, activations):
    cell = gru_cell(**activations)
    saved = save(tmp_path, lambda x, h: run_over(x, lambda t, h: cell(x[:, t], h), h), [2, None, WIDTH], [2, HIDDEN])
    saved.check(route, [[noise(2, steps, WIDTH), noise(2, HIDDEN)] for steps in (3, 0, 2)])


@pytest.mark.parametrize("fate", FATES[1:])
def test_another_cell_gives_no_steps_from_the_request_before(tmp_path, route, fate):
    cell = cell_for(fate)
    saved = save(tmp_path, lambda x: run_over(x, lambda t, h: cell(x[:, t], h)), [2, None, WIDTH])
    saved.check(route, [[noise(2, steps, WIDTH)] for steps in (3, 0, 2)], loops=loops_left(fate, route))


def test_ir_that_has_lost_a_start_is_refused(tmp_path):
    run = two_more_variables(gru_cell(), UPDATES["lagging"])
    model = save(tmp_path, run, [2, 4, WIDTH], ([], tf.int32)).converted("stock")
    for call in (ov_gru_frontend.convert_model, ov_gru_frontend.fuse):
        with pytest.raises(ov_gru_frontend.Error, match=r"'while' has lost the start .* with the plugin"):
            call(model)
    assert "Loop" in kinds(model)
