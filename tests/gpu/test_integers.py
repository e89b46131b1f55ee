"""Integers beyond 2²⁴ on the GPU device."""

import numpy as np
import pytest
import tensorflow as tf
from deploying import F32, save
from turns import nightly_unless
from wide_integers import WORK, check_exact

from ov_gru_frontend import Error, convert_model


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("work", "rows"),
    [nightly_unless((work, rows) == ("chains", None), work, rows) for work in WORK for rows in (None, 212)],
)
def test_the_results_are_exact(tmp_path, work, rows):
    check_exact(tmp_path, work, rows, "GPU")


@pytest.mark.parametrize("device", ["CPU", pytest.param("GPU", marks=pytest.mark.gpu)])
def test_a_product_along_an_axis_is_refused_for_the_gpu_alone(tmp_path, device):
    saved, cause = save(tmp_path, tf.reduce_prod, ([3], tf.int32)), "which the GPU device rounds.*use the CPU"
    with pytest.raises(Error, match=cause):
        convert_model(saved.path, device="GPU")
    model = saved.check("ovc", [[np.int32([999, 997, 995])]], tolerance=0)
    if device == "GPU":
        with pytest.raises(RuntimeError, match=cause):
            saved.results(model, [], F32, device)
