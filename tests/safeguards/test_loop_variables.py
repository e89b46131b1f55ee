"""The variables of a loop that stays one, or that becomes a scan."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
import tensorflow as tf
from deploying import F32, loops_left, noise, save

from ov_gru_frontend import convert_model


@pytest.mark.parametrize("shape", [[3], [None]], ids=str)
@pytest.mark.parametrize("step", [lambda a, b, c: (a + c, a, b), lambda a, b, c: (b, a, c * b)], ids=["shift", "swap"])
def test_one_takes_the_old_value_of_another(step, shape, route, tmp_path):
    def run(x, n):
        return tf.while_loop(lambda t, *_: t < n, lambda t, *old: (t + 1, *step(*old)), (0, x, 2 * x, 3 * x))[1:]

    saved = save(tmp_path, run, shape, ([], tf.int32))
    saved.check(route, [[noise(3), np.int32(n)] for n in (3, 0, 4)], loops=loops_left("scanned", route))


def test_a_static_one_is_reshaped_and_then_runs_no_step(tmp_path):
    def run(x, n):
        return tf.while_loop(lambda t, _: t < n, lambda t, h: (t + 1, tf.sin(h) + 1), (0, x))[1]

    saved = save(tmp_path, run, [None, 3], ([], tf.int32))
    model = convert_model(saved.path, input=[("in0:0", [2, 3]), ("in1:0", [])], output=saved.outputs)
    model.reshape({"in0:0": [-1, 3]})
    feeds = [[noise(rows, 3), np.int32(n)] for rows, n in ((3, 0), (4, 2), (1, 0), (9, 3))]
    for (actual,), (wanted,) in zip(saved.results(model, feeds, F32), saved.expected(feeds), strict=True):
        np.testing.assert_allclose(actual, wanted, 1e-4, 1e-4, strict=True)


def test_the_first_step_widens_a_static_one(route, tmp_path):
    def run(x, n):
        start, shapes = (0, tf.zeros([1, 3])), (tf.TensorShape([]), tf.TensorShape([None, 3]))
        return tf.while_loop(lambda t, _: t < n, lambda t, h: (t + 1, tf.sin(h + x)), start, shapes)[1]

    saved = save(tmp_path, run, [2, 3], ([], tf.int32))
    saved.check(route, [[noise(2, 3), np.int32(n)] for n in (3, 1, 4)], loops=loops_left("scanned", route))


def test_a_number_of_steps_of_0_gives_the_start():
    count, total = ops.parameter([], np.int64), ops.parameter([])
    results = ops.result(ops.constant(True)), ops.result(ops.add(total, np.float32(1)))
    loop = ops.loop(count, ops.constant([True]))
    loop.set_function(ov.Model(list(results), [total]))
    loop.set_special_body_ports([-1, 0])
    loop.set_merged_input(total, ops.constant(np.float32(10)).output(0), results[1].output(0))
    last = loop.get_iter_value(results[1].output(0), -1)
    loop.validate_and_infer_types()
    compiled = ov.Core().compile_model(convert_model(ov.Model([last], [count])), "CPU", F32)
    assert [compiled([np.array(steps)])[0].tolist() for steps in (0, 3, 0, 2)] == [10, 13, 10, 12]
