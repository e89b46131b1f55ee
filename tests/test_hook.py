"""Only a conversion that has the plugin is fused."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import openvino as ov
import pytest
from checkout import EXAMPLE

import ov_gru_frontend

EXTENSION = str(ov_gru_frontend.extension_path())
KERNEL_EXTENSION = str(ov_gru_frontend.extension_path(target="kernel"))


def recurrence(model):
    (kind,) = {node.get_type_name() for node in model.get_ops()} & {"Loop", "GRUSequence", "GRUKernel"}
    return kind


def test_says_what_it_fused(capfd):
    assert recurrence(ov.convert_model(EXAMPLE, extension=EXTENSION)) == "GRUSequence"
    assert "ov-gru: fused 1 GRU into GRUSequence\n" in capfd.readouterr().err


def test_the_kernels_library_converts_to_the_kernel(capfd):
    assert recurrence(ov.convert_model(EXAMPLE, extension=KERNEL_EXTENSION)) == "GRUKernel"
    assert "ov-gru: fused 1 GRU into GRUKernel\n" in capfd.readouterr().err


def test_a_frontend_that_is_called_directly_runs_every_stage_but_the_optimiser():
    frontend = ov.frontend.FrontEndManager().load_by_framework("tf")
    frontend.add_extension(str(ov_gru_frontend.extension_path(weight_format="f16")))
    model = frontend.convert(frontend.load(EXAMPLE))
    (sequence,) = (node for node in model.get_ops() if node.get_type_name() == "GRUSequence")
    assert sequence.input_value(3).get_node().get_input_element_type(0) == ov.Type.f16


def test_a_loop_is_named_by_its_scope():
    (finding,) = ov_gru_frontend.fuse(ov.Core().read_model(EXAMPLE)).fused
    assert finding.name == "sequential/gru/PartitionedCall/while"


def fails():
    with pytest.raises(Exception, match="nowhere"):
        ov.convert_model(EXAMPLE, extension=EXTENSION, output="nowhere:0")


def reads_with_a_core():
    core = ov.Core()
    core.add_extension(EXTENSION)
    assert recurrence(core.read_model(EXAMPLE)) == "Loop"


@pytest.mark.parametrize(
    "earlier",
    [lambda: ov.convert_model(EXAMPLE, extension=EXTENSION), fails, reads_with_a_core],
    ids=["success", "failure", "core"],
)
def test_a_later_conversion_is_stock(earlier):
    earlier()
    assert recurrence(ov.convert_model(EXAMPLE)) == "Loop"


def test_threads_do_not_affect_each_other():
    together = threading.Barrier(4)

    def convert(extension):
        together.wait(timeout=60)
        return recurrence(ov.convert_model(EXAMPLE, extension=extension))

    with ThreadPoolExecutor(4) as pool:
        assert (
            list(pool.map(convert, [EXTENSION, None, KERNEL_EXTENSION] * 4)) == ["GRUSequence", "Loop", "GRUKernel"] * 4
        )


def test_importing_patches_nothing():
    script = """
import openvino._offline_transformations as passes
from openvino.frontend import FrontEnd
before = dict(vars(FrontEnd)), dict(vars(passes))
import ov_gru_frontend
ov_gru_frontend.extension_path()
assert before == (dict(vars(FrontEnd)), dict(vars(passes)))
"""
    subprocess.run([sys.executable, "-c", script], check=True)
