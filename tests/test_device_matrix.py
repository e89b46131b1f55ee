"""tools/device_matrix.py, run on tiny suites that pass, fail, crash and hang."""

import importlib.util
from pathlib import Path

import pytest
from defusedxml import ElementTree

_spec = importlib.util.spec_from_file_location("device_matrix", Path(__file__).parents[1] / "tools/device_matrix.py")
device_matrix = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(device_matrix)

SUITE = """
import os, signal, time, pytest

def test_passes(request):
    request.node.user_properties += [("error", 1e-6), ("error", 3e-5), ("sensitive", True)]
    request.node.user_properties += [(name, os.environ[name]) for name in ("TEST_TARGET", "TEST_SHAPES")]

def test_is_skipped():
    pytest.skip()

def test_fp32_misbehaves():
    if os.environ["TEST_PRECISION"] == "FP32":
        {}
"""


@pytest.fixture
def matrix(tmp_path, monkeypatch):
    """Runs the tool, and returns its exit status, the table's rows, and the JUnit suites."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def run(*arguments, misbehaviour="pass"):
        suite, output = tmp_path / "test_suite.py", tmp_path / "out"
        suite.write_text(SUITE.format(misbehaviour))
        status = device_matrix.main(["--tests", str(suite), "--output", str(output), *arguments])
        lines = [line for line in (output / "matrix.md").read_text().splitlines() if line.startswith("|")]
        rows = [[value.strip() for value in line.split("|")[1:-1]] for line in lines[2:]]
        suites = {suite.get("name"): suite for suite in ElementTree.parse(output / "junit.xml").getroot()}
        names = ["-".join(part for part in row[:4] if part not in ("standard", "declared")) for row in rows]
        assert names == list(suites)
        return status, {name: row[4:] for name, row in zip(names, rows, strict=True)}, suites

    return run


@pytest.fixture
def plain_cpu(monkeypatch):
    """A machine whose only device is a CPU without bf16."""
    cpu = device_matrix.Device("CPU", "a processor", ("FP32",))
    monkeypatch.setattr(device_matrix, "probe", lambda name, _: cpu if name == "CPU" else device_matrix.Device(name))


def test_real_devices_are_found(matrix):
    status, rows, _ = matrix("--devices", "cpu", "ABSENT", "--precisions", "FP16")
    assert (status, rows["CPU-FP16"][0], rows["ABSENT-FP16"][0]) == (0, "passed", "not available")


def test_what_is_missing_is_never_passed(matrix, plain_cpu):
    status, rows, suites = matrix()
    assert status == 0
    assert len(rows) == 7 + 4 + 4  # the kernel has no cells on other devices
    for name in ("FP32", "FP16", "FP32-batch_1", "FP32-kernel-batch_1", "FP32-library"):
        assert rows.pop(f"CPU-{name}") == ["passed", "2", "0", "1", "1", "3.0e-05", ""]
    assert {tuple(row[:2]) for row in rows.values()} == {("not available", "")}
    assert [case[0].tag for case in suites["GPU-FP32"]] == ["skipped"]


def test_each_given_combination_reaches_the_tests(matrix, plain_cpu, monkeypatch):
    monkeypatch.setenv("TEST_TARGET", "standard;kernel")
    _, _, suites = matrix("--devices", "CPU", "--precisions", "FP32", "--targets", "standard", "library", "library")
    _, _, static = matrix("--devices", "CPU", "--precisions", "FP32", "--shapes", "batch_1")
    seen = {
        name: [entry.get("value") for entry in suite.iter("property") if entry.get("name").startswith("TEST_")]
        for name, suite in (suites | static).items()
    }
    assert seen == {
        "CPU-FP32": ["standard", "declared"],
        "CPU-FP32-library": ["library", "declared"],
        "CPU-FP32-batch_1": ["standard", "batch_1"],
    }


def test_the_kernel_is_not_available_on_a_gpu(matrix, monkeypatch):
    monkeypatch.setattr(device_matrix, "probe", lambda name, _: device_matrix.Device(name, "a card", ("FP32",)))
    status, rows, _ = matrix("--devices", "GPU", "--precisions", "FP32", "--targets", "kernel")
    assert (status, rows["GPU-FP32-kernel"][0]) == (1, "not available")


def test_a_required_device_must_be_there(matrix, plain_cpu):
    status, rows, suites = matrix(
        "--devices", "CPU", "--precisions", "FP32", "--shapes", "declared", "--require", "GPU"
    )
    assert (status, rows["CPU-FP32"][0], rows["GPU-FP32"][0]) == (1, "passed", "FAILED")
    assert suites["GPU-FP32"].get("failures") == "1"


@pytest.mark.parametrize(
    ("misbehaviour", "note"),
    [
        ("assert False", "see CPU-FP32.log"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "crashed"),
        ("os._exit(0)", "no test ran"),
        ("time.sleep(600)", "hung"),
    ],
)
def test_a_bad_cell_fails_and_the_rest_still_run(matrix, plain_cpu, misbehaviour, note):
    status, rows, suites = matrix(
        "--devices", "CPU", "--shapes", "declared", "--timeout", "6", misbehaviour=misbehaviour
    )
    assert (status, rows["CPU-FP32"][0], rows["CPU-FP16"][0]) == (1, "FAILED", "passed")
    assert note in rows["CPU-FP32"][-1]
    assert len(suites["CPU-FP32"].findall("testcase/failure")) == 1


def test_a_cell_with_only_skips_fails(matrix, plain_cpu):
    status, rows, _ = matrix("--devices", "CPU", "--precisions", "FP32", "--shapes", "declared", "--", "-k", "skipped")
    assert (status, rows["CPU-FP32"][0]) == (1, "FAILED")


def test_a_matrix_that_ran_nothing_fails(matrix, plain_cpu):
    assert matrix("--devices", "NPU")[0] == 1


def test_a_driver_that_crashes_fails_its_cells(matrix, monkeypatch):
    monkeypatch.setattr(device_matrix, "_PROBE", "import os; os.kill(os.getpid(), 9)")
    status, rows, _ = matrix("--devices", "GPU", "--precisions", "FP16")
    assert (status, rows["GPU-FP16"][0]) == (1, "FAILED")
    assert "crashed" in rows["GPU-FP16"][-1]
