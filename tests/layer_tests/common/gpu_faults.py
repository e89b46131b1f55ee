"""What the software GPU gets wrong with no plugin involved. test_device_faults.py fails when one starts to pass."""

import os
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest

import ov_gru_frontend
from ov_gru_frontend.graph.bodies import all_nodes
from ov_gru_frontend.safeguards.gpu_refusals import refuse_for_gpu
from ov_gru_frontend.safeguards.wrapping import unwrap

IN_SOFTWARE = bool(os.environ.get("SOFTWARE_GPU"))


class Fault(NamedTuple):
    cause: str
    shown_by: Callable  # gives a model of bare operations, and the inputs of a few calls
    met_in: Callable = lambda node: False  # whether a node meets it. Not for what the plugin cures or refuses
    refusal: str = ""  # the cure that the plugin names, if it refuses


def _noise(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


def _halves():
    x = ops.parameter([2, 3], np.float16)
    return ov.Model([ops.convert(x, "f32")], [x]), [[_noise(2, 3).astype(np.float16)]]


def _draw():
    x = ops.parameter([2])
    drawn = ops.random_uniform(np.int64([2]), np.float32(0), np.float32(1), "f32")
    return ov.Model([x + ops.floor(drawn)], [x]), [[_noise(2)]]


def _transpose():
    x = ops.parameter([1, 12, 4])
    return ov.Model([ops.transpose(x, np.int64([0, 2, 1]))], [x]), [[_noise(1, 12, 4)]]


def _is_tiled_transpose(node):
    """An Einsum becomes one."""
    if node.get_type_name() not in ("Einsum", "Transpose") or node.get_input_partial_shape(0).is_dynamic:
        return False
    order, sizes = node.input_value(1).get_node(), list(node.get_input_shape(0))
    if node.get_type_name() == "Transpose" and (
        order.get_type_name() != "Constant" or list(order.get_data()) != [0, 2, 1]
    ):
        return False
    return len(sizes) == 3 and all(size and size % 2 == 0 for size in sizes[1:])


def _remainder():
    x = ops.parameter([4], np.int32)
    return ov.Model([ops.floor_mod(x, np.int32(3))], [x]), [[np.int32([-4, -1, 0, 5])]]


def _fed_biases():
    x, h, b = ops.parameter([-1, 4]), ops.parameter([-1, 6]), ops.parameter([18])
    cell = ops.gru_cell(x, h, _noise(18, 4), _noise(18, 6), b, 6)
    return ov.Model([cell], [x, h, b]), [[_noise(2, 4), _noise(2, 6), _noise(18)]]


def _branch(shape, then, otherwise, inputs_from=lambda x: x.outputs()):
    x, flag = ops.parameter(shape), ops.parameter([], bool)
    branch, inputs = ops.if_op(flag.output(0)), inputs_from(x)
    inner = [[ops.parameter(value.get_partial_shape()) for value in inputs] for _ in range(2)]
    results = [[*map(ops.result, side(*values))] for side, values in zip((then, otherwise), inner, strict=True)]
    for result, name in zip(results[0], "zyx", strict=False):
        result.set_friendly_name(name)
    branch.set_then_body(ov.Model(results[0], inner[0]))
    branch.set_else_body(ov.Model(results[1], inner[1]))
    for ports in zip(inputs, *inner, strict=True):
        branch.set_input(*ports)
    outputs = [branch.set_output(*pair) for pair in zip(*results, strict=True)]
    model = ov.Model([ops.sin(ops.reshape(output, [-1, 2], False)) for output in outputs], [x, flag])
    return model, [[_noise(3, 4) + turn, np.array(turn % 2 == 1)] for turn in range(3)]


def _one_result(shape):
    return _branch(shape, lambda x: [ops.abs(x)], lambda x: [ops.tanh(x)])


def _two_results():
    return _branch([-1, 4], lambda x: [ops.abs(x), ops.reduce_max(x, 0)], lambda x: [ops.tanh(x), ops.reduce_min(x, 0)])


def _constant_results():
    constants = [ops.constant(row) for row in _noise(3, 4)]
    steps = ops.abs, ops.sin, ops.tanh
    return _branch([-1, 4], lambda x: [ops.reduce_max(step(x), 0) for step in steps], lambda _: constants)


def _two_inputs(inputs_from):
    return _branch([-1, 4], lambda a, b: [ops.sin(a) + b], lambda a, b: [ops.tanh(b) - a], inputs_from)


def _variable(start, step):
    """A loop that reads x, and is too long to be unrolled."""
    x, inner, variable = ops.parameter([-1, 4]), ops.parameter([-1, 4]), ops.parameter([-1, 4])
    results = ops.result(ops.constant(True)), ops.result(step(variable, inner))
    loop = ops.loop(ops.constant(np.int64(17)), ops.constant(True))
    loop.set_function(ov.Model(list(results), [inner, variable]))
    loop.set_special_body_ports([-1, 0])
    loop.set_invariant_input(inner, x.output(0))
    loop.set_merged_input(variable, start(x).output(0), results[1].output(0))
    last = loop.get_iter_value(results[1].output(0), -1)
    loop.validate_and_infer_types()
    return ov.Model([last], [x]), [[_noise(rows, 4)] for rows in (5, 5, 1, 3)]


def _widening_variable():
    return _variable(lambda x: ops.reduce_max(x, 0, True), lambda h, x: ops.sin(h + x))


def _growing_variable():
    return _variable(ops.abs, lambda rows, x: ops.concat([rows, ops.reduce_max(x, 0, True)], 0))


def _widening_list():
    x, row, rows = ops.parameter([1, -1, 4]), ops.parameter([1, -1, 4]), ops.parameter([3, -1, 4])
    step = ops.parameter([1], np.int64)
    widened = ops.broadcast(rows, ops.shape_of(ops.concat([row] * 3, 0)))
    written, following = ops.scatter_update(widened, step, ops.tanh(row), np.int64(0)), step + np.int64([1])
    results = [ops.result(value) for value in (ops.less(following, np.int64(3)), written, following)]
    loop = ops.loop(ops.constant(np.int64(-1)), ops.constant(True))
    loop.set_function(ov.Model(results, [step, row, rows]))
    loop.set_special_body_ports([-1, 0])
    loop.set_invariant_input(row, x.output(0))
    loop.set_merged_input(rows, ops.constant(_noise(3, 1, 4)).output(0), results[1].output(0))
    loop.set_merged_input(step, ops.constant(np.int64([0])).output(0), results[2].output(0))
    last = loop.get_iter_value(results[1].output(0), -1)
    loop.validate_and_infer_types()
    return ov.Model([last], [x]), [[_noise(1, count, 4)] for count in (5, 1, 3)]


FAULTS = {
    "f16": Fault(
        "PoCL has no f16",
        _halves,
        lambda node: node.get_type_name() == "Parameter" and node.get_element_type() == ov.Type.f16,
    ),
    "draw": Fault("RandomUniform's kernel needs f16", _draw, lambda node: node.get_type_name() == "RandomUniform"),
    "transpose": Fault("a Transpose's kernel needs threads in lockstep", _transpose, _is_tiled_transpose),
    "remainder": Fault("FloorMod of integers keeps the sign of the first", _remainder),
    "fed_biases": Fault("a GRU misreads biases that are not constant", _fed_biases, refusal="--freeze"),
    "growing_variable": Fault("a loop misreads a variable that grows", _growing_variable, refusal="fixed size"),
    "widening_variable": Fault("a loop misreads a variable that its first step widens", _widening_variable),
    "widening_list": Fault("the same, for a TensorArray", _widening_list),
    "open_branch": Fault("what follows an If reads the side of the first call", partial(_one_result, [-1, 4])),
    "static_branch": Fault("the same, with static shapes", partial(_one_result, [3, 4])),
    "two_results": Fault("an If gives its outputs the shapes of one another", _two_results),
    "constant_results": Fault("an If mixes up the results of a side that computes nothing", _constant_results),
    "equal_inputs": Fault(
        "an If loses the second of two equal inputs", partial(_two_inputs, lambda x: x.outputs() * 2)
    ),
    "split_inputs": Fault(
        "an If misreads the parts of a Split", partial(_two_inputs, lambda x: ops.split(x, np.int64(1), 2).outputs())
    ),
}


def expect_known_faults(request, model):
    """For a layer test's IR, on the GPU device. What the plugin refuses there is not run, as some of it crashes."""
    try:
        unwrap(plain := model.clone())
        refuse_for_gpu(plain)
    except ov_gru_frontend.Error as refusal:
        pytest.xfail(f"--device GPU refuses it: {refusal}")
    for fault in FAULTS.values() if IN_SOFTWARE else ():
        if any(map(fault.met_in, all_nodes(model))):
            request.applymarker(pytest.mark.xfail(reason=fault.cause, strict=True))
