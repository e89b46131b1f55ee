"""A cast beside another operand. Only Arm would get these wrong: tools/test-wheel runs this there."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
from cases import assert_close, compiled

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
