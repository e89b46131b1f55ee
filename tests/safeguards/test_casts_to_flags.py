"""A cast to boolean, of another output than a node's first."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest

from ov_gru_frontend import convert_model


@pytest.mark.parametrize("dtype", [np.float32, np.int32, bool])
def test_it_reads_its_own_output(dtype):
    x, values = ops.parameter([2, 4], dtype), np.array([[0, 0, 1, 1], [3, 0, -1, 0]], dtype)
    model = convert_model(ov.Model([ops.convert(ops.split(x, 0, 2).output(1), bool)], [x]))
    np.testing.assert_array_equal(ov.compile_model(model, "CPU")(values)[0], values[1:] != 0, strict=True)
