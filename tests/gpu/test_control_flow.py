"""TensorFlow's loops and branches that stay as they are, on both devices, from one IR."""

import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
from bare_models import F32, WIDTH, noise
from common.settings import plain_core
from deploying import kinds, save
from turns import nightly_unless

from ov_gru_frontend import Error, convert_model
from ov_gru_frontend.graph.bodies import all_of_kind, sources_of
from ov_gru_frontend.openvino_glue.marks import is_precision_kept

SHAPES = {"open": [None, None], "static": [3, 5], "one_row": [1, None], "reshaped": [3, 18]}
CALLS = [(3, 5, 2), (3, 5, 4), (3, 5, 9), (3, 5, 1), (5, 7, 6), (1, 2, 3), (1, 2, 20)]  # rows, steps and n


def cell(h, x):
    return tf.sin(h @ noise(WIDTH, WIDTH) + x)


def repeat(count, step, *starts):
    return tf.while_loop(lambda t, *_: t < count, lambda t, *old: (t + 1, *step(t, *old)), (0, *starts))[1:]


def growing():
    return tf.TensorArray(tf.float32, 0, dynamic_size=True)


def decode(h, count, array):
    return repeat(count, lambda t, h, array: (cell(h, 1.0), array.write(t, h)), h, array)[1].stack()


def decode_until(x, n, array):
    def goes_on(t, h, _):
        return (t < 30) & (tf.cast(t, tf.float32) + tf.reduce_max(h) < tf.cast(n + 1, tf.float32))

    def step(t, h, array):
        return t + 1, cell(h, 1.0), array.write(t, h)

    return tf.while_loop(goes_on, step, (0, x[:, 0], array))[2].stack()


def pair(x, n):
    return repeat(n, lambda t, a, b: (cell(a, b), tf.cos(b - a)), x[:, 0], x[:, 1])


def branch_on(n, a, b):
    return tf.cond(n > 3, lambda: (tf.sin(a) + b, tf.cos(b)), lambda: (tf.tanh(b) - a, tf.abs(a)))


def branch_on_integers(n, ids):
    return tf.cond(n > 3, lambda: tf.concat([ids, ids], 0), lambda: tf.concat([ids, ids[:1]], 0))


def loop_on(n, a, b):
    return repeat(n, lambda t, h: (tf.sin(h * b + a),), b)


MODELS = {
    "shift": lambda x, n: repeat(n, lambda t, a, b, c: (tf.sin(a + c), a, b), x[:, 0], x[:, 1], -x[:, 0]),
    "swap": lambda x, n: repeat(n, lambda t, a, b, c: (b, a, tf.sin(c + b)), x[:, 0], x[:, 1], -x[:, 0]),
    "sum": lambda x, n: repeat(n, lambda t, total, h: (total + tf.reduce_sum(h), tf.sin(h)), 0.0, x[:, 0]),
    "flags": lambda x, n: repeat(n, lambda t, seen, h: (seen | (h > 0.9), cell(h, 1.0)), x[:, 0] > 1, x[:, 0]),
    "nested": lambda x, n: repeat(n, lambda t, h: repeat(t % 3 + 1, lambda _, g: (cell(g, h),), h), x[:, 0]),
    "scan": lambda x, n: (tf.scan(cell, tf.transpose(x, [1, 0, 2])), n + 1),
    "fed_steps": lambda x, n: decode(x[:, 0], n, tf.TensorArray(tf.float32, n)),
    "steps_of_another_tensor": lambda x, n: (decode(x[:, 0], tf.shape(x)[1], growing()), n + 1),
    "growing_array": lambda x, n: decode(x[:, 0], n, growing()),
    "early_exit": lambda x, n: decode_until(x, n, tf.TensorArray(tf.float32, 30)),
    "branch_of_flags": lambda x, n: tf.cond(n > 3, lambda: x > 0, lambda: x < 0.5),
    "branch_on_equal_values": lambda x, n: branch_on(n, tf.abs(x), tf.abs(x)),
    "branch_on_halves": lambda x, n: branch_on(n, *tf.split(x, 2, 2)),
    "branch_on_counts": lambda x, n: branch_on_integers(n, tf.reduce_sum(tf.cast(x > 0, tf.int32), 1)),
    "branch_on_large_ids": lambda x, n: branch_on_integers(n, tf.cast(x > 0, tf.int32) + (2**24 + 1)),
    "branch_on_a_loop": lambda x, n: branch_on(n, *pair(x, n)),
    "loop_on_a_loop": lambda x, n: loop_on(n, *pair(x, n)),
    "ring": lambda x, n: repeat(n, lambda t, h: (cell(h, tf.cast((t - 2) % 3, tf.float32)),), x[:, 0]),
    "loop_on_a_branch": lambda x, n: loop_on(n * 0 + 3, *branch_on(n, x[:, 0], x[:, 1])),
}
ADDED_FOR_GPU = "LogSoftmax", "Maximum", "Parameter"
BY_DAY = {("shift", "static"), ("growing_array", "open"), ("branch_of_flags", "open"), ("loop_on_a_loop", "open")}


def saved_model(folder, function, sizes):
    return save(folder, function, [*sizes, WIDTH], ([], tf.int32))


def check(saved, model, sizes, device):
    feeds = [[noise(sizes[0] or rows, sizes[1] or steps, WIDTH) + n / 9, np.int32(n)] for rows, steps, n in CALLS]
    for actual, wanted in zip(saved.results(model, feeds, F32, device), saved.expected(feeds), strict=True):
        for got, want in zip(actual, wanted, strict=True):
            tolerance = 1e-4 if want.dtype.kind == "f" else 0
            np.testing.assert_allclose(got, want, tolerance, tolerance, strict=True)


@pytest.mark.parametrize("device", ["CPU", pytest.param("GPU", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(
    ("name", "shapes"), [nightly_unless((name, shapes) in BY_DAY, name, shapes) for name in MODELS for shapes in SHAPES]
)
def test_a_model(name, shapes, device, tmp_path):
    saved = saved_model(tmp_path, MODELS[name], SHAPES["open" if shapes == "reshaped" else shapes])
    ov.save_model(saved.converted("ovc"), "once.xml", compress_to_fp16=False)
    once, twice = plain_core().read_model("once.xml"), convert_model("once.xml")
    assert [*map(kinds(twice).count, ADDED_FOR_GPU)] == [*map(kinds(once).count, ADDED_FOR_GPU)]
    for model in (once, twice):
        if shapes == "reshaped":
            model.reshape({saved.inputs[0]: [*SHAPES[shapes], WIDTH]})
        check(saved, model, SHAPES[shapes], device)


def test_steps_that_are_not_known_ahead_are_refused_for_the_gpu_alone(tmp_path):
    saved = saved_model(tmp_path, lambda x, n: decode_until(x, n, growing()), SHAPES["open"])
    with pytest.raises(Error, match=r"not known ahead.*GPU device.*fixed size"):
        convert_model(saved.path, device="GPU")
    check(saved, saved.converted("ovc"), SHAPES["open"], "CPU")


def test_float_ids_stay_exact_on_their_way_into_a_branch(tmp_path):
    def look_up(x, n):
        return tf.cond(n > 0, *(lambda k=k: tf.gather(noise(9, WIDTH), tf.cast(x, tf.int32) + k) for k in (0, 1)))

    (branch,) = all_of_kind(save(tmp_path, look_up, [None], ([], tf.int32)).converted("ovc"), "If")
    (ids,) = (value.get_node() for value in branch.input_values() if value.get_element_type().is_real())
    path = [ids, widened := sources_of(ids)[0], sources_of(widened)[0]]
    assert [(node.get_type_name(), is_precision_kept(node)) for node in path] == [
        (kind, True) for kind in ("Gather", "Unsqueeze", "Parameter")
    ]


def test_a_branch_of_strings(tmp_path):
    saved = save(
        tmp_path,
        lambda a, b, n: tf.cond(n > 0, lambda: (a, b), lambda: (b, a)),
        *[([None], tf.string)] * 2,
        ([], tf.int32),
    )
    feeds = [[np.array(["one"]), np.array(["two", "three"]), np.int32(n)] for n in (1, 0)]
    firsts = [first.tolist() for first, _ in saved.results(saved.converted("ovc"), feeds, F32)]
    assert firsts == [["one"], ["two", "three"]]
