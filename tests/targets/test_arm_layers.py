"""Layers that only Arm would get wrong: tools/test-wheel runs this there."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
from cases import assert_close, compiled, operations

from ov_gru_frontend import convert_model

X = np.float32([[-2.5, 0.25, 300.75], [1.5, -0.5, 0]])
OPERATIONS = {"add": np.add, "multiply": np.multiply, "maximum": np.maximum, "minimum": np.minimum}


@pytest.mark.parametrize("both", [False, True], ids=["floats", "whole_numbers"])
@pytest.mark.parametrize("name", OPERATIONS)
def test_the_other_operand_is_not_rounded(name, both):
    x = ops.parameter([-1, 3])
    flags = ops.convert(ops.greater(x, np.float32(0)), "f32")
    other = ops.convert(ops.convert(x, "i32"), "f32") if both else x
    model = convert_model(ov.Model([getattr(ops, name)(other, flags)], [x]))
    assert_close(compiled(model)(X), [OPERATIONS[name](np.trunc(X) if both else X, X > 0)])
    last = model.get_results()[0].input_value(0).get_node()
    assert last.input_value(1).get_node().get_type_name() != "Convert"  # on other processors, only this shows it


@pytest.mark.parametrize("shape", [(1, 1, 3), (2,)], ids=["by_feature", "by_channel"])
def test_slopes_behind_another_operation(shape):
    x, slopes = ops.parameter([-1, 2, 3]), np.linspace(0.1, 0.9, shape[-1], dtype=np.float32).reshape(shape)
    model, y = convert_model(ov.Model([ops.prelu(ops.tanh(x), slopes)], [x])), np.tanh(X[None])
    assert_close(compiled(model)(X[None]), [np.where(y < 0, y * (slopes if slopes.ndim > 1 else slopes[:, None]), y)])
    assert not operations(model)["PRelu"]


@pytest.mark.parametrize("padding", ["same_lower", "same_upper"])
@pytest.mark.parametrize(("size", "stride", "short"), [(3, 1, 0), (4, 2, 0), (2, 1, 0), (3, 2, 1), (5, 3, 0)])
def test_a_transposed_convolution_with_same_padding(padding, size, stride, short):
    def network(steps):
        x = ops.parameter([1, 2, steps])
        length = ops.subtract(ops.multiply(ops.gather(ops.shape_of(x), [2], 0), np.int64(stride)), np.int64(short))
        kernel = np.arange(4 * size, dtype=np.float32).reshape(2, 2, size)
        return ov.Model([ops.convolution_backprop_data(x, kernel, [stride], length, auto_pad=padding)], [x])

    model = convert_model(network(-1))
    assert_close(compiled(model)(X[None]), list(compiled(network(3))(X[None]).values()))
    assert [node.get_attributes()["auto_pad"] for node in model.get_ops() if "Backprop" in node.get_type_name()] == [
        "explicit"
    ]


def test_a_cast_to_integers_cuts_off_the_fraction():
    x = ops.parameter([-1, 3])
    model = convert_model(ov.Model([ops.convert(ops.abs(ops.convert(x, "i32")), "f32")], [x]))
    assert_close(compiled(model)(X), [np.abs(np.trunc(X))])
    assert operations(model)["Maximum"] == 1


def test_a_transposed_convolution_along_one_axis_with_no_padding():
    x, kernel = ops.parameter([1, 1, -1]), np.float32([[[1, 2, 4]]])
    model = convert_model(ov.Model([ops.convolution_backprop_data(x, kernel, [1], auto_pad="valid")], [x]))
    assert_close(compiled(model)(X[None, :1]), [np.convolve(X[0], kernel[0, 0])[None, None]])
    assert [
        len(node.get_attributes()["strides"]) for node in model.get_ops() if "Backprop" in node.get_type_name()
    ] == [2]
