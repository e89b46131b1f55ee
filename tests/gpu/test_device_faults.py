"""The list of the software GPU's own faults holds nothing that has been mended."""

import pytest
from bare_models import F32, assert_same_on_gpu
from common.gpu_faults import FAULTS, IN_SOFTWARE
from common.settings import plain_core

import ov_gru_frontend

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not IN_SOFTWARE, reason="the list is the software GPU's")]


@pytest.mark.parametrize("name", FAULTS)
def test_it_is_still_wrong_and_is_expected_cured_or_refused(name):
    model, calls = FAULTS[name].shown_by()
    on_the_cpu = plain_core().compile_model(model, "CPU", F32)
    for inputs in calls:  # so that what fails below is the GPU device
        on_the_cpu(inputs)
    with pytest.raises((AssertionError, RuntimeError)):
        assert_same_on_gpu(model, model, calls)
    converted = ov_gru_frontend.convert_model(model.clone())
    if cure := FAULTS[name].refusal:
        with pytest.raises(RuntimeError, match=f"GPU device misreads.*{cure}"):
            plain_core().compile_model(converted, "GPU")
    elif not any(map(FAULTS[name].met_in, model.get_ops())):
        assert_same_on_gpu(converted, model, calls)
