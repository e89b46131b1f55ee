"""A model from the cache gives what it gave when it was compiled."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest

from ov_gru_frontend import convert_model

X = np.arange(8, dtype=np.float32).reshape(2, 4)
LEAST, MOST = np.iinfo(np.int64).min, np.iinfo(np.int64).max
SLICES = {
    "from_the_second": (lambda x: ops.slice(x, [1], [MOST], [1], [1]), X[:, 1:]),
    "backwards": (lambda x: ops.slice(x, [-1], [LEAST], [-1], [1]), X[:, ::-1]),
    "beside_a_size": (
        lambda x: ops.slice(
            x, [0, 1], ops.concat([ops.gather(ops.shape_of(x), [1], 0), ops.constant([MOST])], 0), [1, 1]
        ),
        X[:, 1:],
    ),
}


@pytest.mark.parametrize("name", SLICES)
def test_a_slice_with_an_open_end(name, tmp_path):
    (build, expected), x = SLICES[name], ops.parameter([-1, -1])
    ov.save_model(convert_model(convert_model(ov.Model([build(x)], [x]))), tmp_path / "model.xml")
    config = {"CACHE_DIR": str(tmp_path / "cache"), "CACHE_MODE": "OPTIMIZE_SIZE"}
    for is_cached in (False, True):
        compiled = ov.Core().compile_model(tmp_path / "model.xml", "CPU", config)
        assert compiled.get_property("LOADED_FROM_CACHE") == is_cached
        np.testing.assert_array_equal(compiled(X)[0], expected)
