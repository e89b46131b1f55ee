"""tools/device_matrix.py, run on tiny suites that pass, fail, crash and hang."""

from types import SimpleNamespace

import pytest
from checkout import ROOT
from defusedxml import ElementTree

with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(ROOT / "tools")
    import device_matrix
    from matrix import report

SUITE = """
import os, signal, time, pytest

def test_passes(request):
    request.node.user_properties += [("error", 1e-6), ("error", 3e-5), ("sensitive", 0.2)]
    request.node.user_properties += [(name, os.environ[name]) for name in ("TEST_TARGET", "TEST_SHAPES")]

def test_is_skipped():
    pytest.skip()

def test_fp32_misbehaves():
    if os.environ["TEST_PRECISION"] == "FP32":
        {}
"""

MIXED_SUITE = """
import pytest

def test_passes(record_property):
    record_property("error", 1e-6)

@pytest.mark.xfail(strict=True)
def test_known_fault(record_property):
    record_property("error", 900)
    assert False

@pytest.mark.xfail(strict=True, reason="the device is wrong")
def test_mended():
    pass

def test_without_its_fixture(absent):
    pass

class TestWrong:
    @pytest.mark.parametrize("error", [0.25, "inf"], ids=["a|b <i>```", "*nan*"])
    def test_by(self, error, record_property):
        record_property("error", error)
        raise AssertionError(f"off by {error}" + " and more" * 100 * (error != "inf") + "\\nThe IR is kept")
"""

MANY_FAILURES = """
import pytest

@pytest.mark.parametrize("index", range(30))
def test_fails(index, record_property):
    record_property("error", index)
    pytest.fail("wrong", pytrace=False)
"""
ONE_CELL = ("--devices", "CPU", "--precisions", "FP32", "--shapes", "declared")


@pytest.fixture
def matrix(tmp_path, monkeypatch):
    """Runs the tool, and returns its exit status, the report's lines, its table's rows, and the JUnit suites."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def run(*arguments, misbehaviour="pass", source=None):
        suite, output = tmp_path / "test_suite.py", tmp_path / "out"
        suite.write_text(source or SUITE.format(misbehaviour))
        (tmp_path / "pytest.ini").touch()  # tests are named from this folder
        status = device_matrix.main(["--tests", str(suite), "--output", str(output), *arguments])
        lines = (output / "matrix.md").read_text().splitlines()
        table = [[value.strip() for value in line.split("|")[1:-1]] for line in lines if line.startswith("|")]
        suites = {suite.get("name"): suite for suite in ElementTree.parse(output / "junit.xml").getroot()}
        rows = {
            "-".join(part for part in row[:4] if part not in ("standard", "declared")): row[4:] for row in table[2:]
        }
        assert list(rows) == [name for name in suites if "-" in name]
        return SimpleNamespace(status=status, lines=lines, rows=rows, suites=suites)

    return run


@pytest.fixture
def plain_cpu(monkeypatch):
    """A machine whose only device is a CPU without bf16."""
    cpu = device_matrix.Device("CPU", "a processor", ("FP32",))
    monkeypatch.setattr(device_matrix, "probe", lambda name, _: cpu if name == "CPU" else device_matrix.Device(name))


def test_real_devices_are_found(matrix):
    run = matrix("--devices", "cpu", "ABSENT", "--precisions", "FP16")
    assert (run.status, run.rows["CPU-FP16"][0]) == (0, "passed")
    assert "- ABSENT: not available (no such device)" in run.lines


def test_what_is_missing_is_never_passed(matrix, plain_cpu):
    run = matrix()
    assert run.status == 0
    for name in ("FP32", "FP16", "FP32-batch_1", "FP32-kernel", "FP32-kernel-batch_1", "FP32-library"):
        assert run.rows.pop(f"CPU-{name}") == ["passed", "2", "0", "0", "1", "1, by 2.0e-01", "3.0e-05", ""]
    assert {name: row[:2] for name, row in run.rows.items()} == {
        name: ["not available", ""] for name in ("CPU-BF16", "CPU-BF16-library-batch_1")
    }
    for device in ("GPU", "NPU"):
        assert [line for line in run.lines if device in line] == [f"- {device}: not available (no such device)"]
        assert [case[0].tag for case in run.suites[device]] == ["skipped"]


def test_each_given_combination_reaches_the_tests(matrix, plain_cpu, monkeypatch):
    monkeypatch.setenv("TEST_TARGET", "standard;kernel")
    targets = matrix("--devices", "CPU", "--precisions", "FP32", "--targets", "standard", "library", "library")
    static = matrix("--devices", "CPU", "--precisions", "FP32", "--shapes", "batch_1")
    seen = {
        name: [entry.get("value") for entry in suite.iter("property") if entry.get("name").startswith("TEST_")]
        for name, suite in (targets.suites | static.suites).items()
    }
    assert seen == {
        "CPU-FP32": ["standard", "declared"],
        "CPU-FP32-library": ["library", "declared"],
        "CPU-FP32-batch_1": ["standard", "batch_1"],
    }


def test_the_kernel_is_not_available_on_a_gpu(matrix, monkeypatch):
    monkeypatch.setattr(device_matrix, "probe", lambda name, _: device_matrix.Device(name, "a <card>", ("FP32",)))
    run = matrix("--devices", "GPU", "--precisions", "FP32", "--targets", "kernel")
    assert (run.status, run.rows["GPU-FP32-kernel"][0]) == (1, "not available")
    assert r"- GPU: a \<card\>" in run.lines
    assert list(matrix("--devices", "GPU", "--precisions", "FP32").rows) == ["GPU-FP32", "GPU-FP32-batch_1"]


@pytest.mark.parametrize("count", [4, 5])
@pytest.mark.every_other
def test_a_gpu_cell_runs_in_parts(matrix, monkeypatch, count):
    monkeypatch.setattr(device_matrix, "probe", lambda name, _: device_matrix.Device(name, "a card", ("FP32",)))
    monkeypatch.setattr(device_matrix, "GPU_PART", 2)
    source = f"""
import os, pytest
@pytest.mark.parametrize("index", range({count}))
def test_it(index, record_property):
    record_property("process", os.getpid())
    assert index != 0
"""
    run = matrix("--devices", "GPU", "--precisions", "FP32", "--shapes", "declared", source=source)
    assert (run.status, run.rows["GPU-FP32"][:3]) == (1, ["FAILED", str(count - 1), "1"])
    cases = run.suites["GPU-FP32"].findall("testcase")
    assert [case.get("name") for case in cases] == [f"test_it[{index}]" for index in range(count)]
    assert len({case.find(".//property").get("value") for case in cases}) == (count + 1) // 2


def test_a_required_device_must_be_there(matrix, plain_cpu):
    run = matrix(*ONE_CELL, "--require", "GPU")
    assert (run.status, run.rows["CPU-FP32"][0]) == (1, "passed")
    assert "- GPU: FAILED (required, but there is no such device)" in run.lines
    assert run.suites["GPU"].get("failures") == "1"


@pytest.mark.parametrize(
    ("misbehaviour", "note"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", "crashed"),
        ("os._exit(0)", "no test passed"),
        ("time.sleep(600)", "hung"),
    ],
)
def test_a_bad_cell_fails_and_the_rest_still_run(matrix, plain_cpu, misbehaviour, note):
    run = matrix("--devices", "CPU", "--shapes", "declared", "--timeout", "6", misbehaviour=misbehaviour)
    assert (run.status, run.rows["CPU-FP32"][0], run.rows["CPU-FP16"][0]) == (1, "FAILED", "passed")
    assert note in run.rows["CPU-FP32"][-1]
    assert len(run.suites["CPU-FP32"].findall("testcase/failure")) == 1


def test_failing_tests_are_named_and_their_errors_count(matrix, plain_cpu):
    run = matrix(*ONE_CELL, source=MIXED_SUITE)
    assert (run.status, run.rows["CPU-FP32"][:-1]) == (1, ["FAILED", "1", "4", "1", "0", "0", "inf, else 2.5e-01"])
    assert "see CPU-FP32.log" in run.rows["CPU-FP32"][-1]
    opening, *listed, closing = run.lines[run.lines.index("### Failing in CPU-FP32") + 2 :]
    assert (opening, closing) == ("````text", "````")  # longer than the backticks in a name
    assert listed[::2] == [
        "test_suite.py::TestWrong::test_by[*nan*]",
        "test_suite.py::TestWrong::test_by[a|b <i>```]",
        "test_suite.py::test_mended",
        "test_suite.py::test_without_its_fixture",
    ]
    assert listed[1] == "    off by inf"
    assert listed[3].startswith("    off by 0.25 and more")
    assert len(listed[3].strip()) == report.REASON_LENGTH
    assert listed[5] == "    [XPASS(strict)] the device is wrong"


def test_an_expected_failure_fails_no_cell(matrix, plain_cpu):
    run = matrix(*ONE_CELL, "--", "-k", "test_passes or known_fault", source=MIXED_SUITE)
    assert (run.status, run.rows["CPU-FP32"]) == (0, ["passed", "1", "0", "1", "0", "0", "1.0e-06", ""])
    assert not any("known_fault" in line for line in run.lines)


def test_a_long_list_of_failures_is_folded_and_cut(matrix, plain_cpu, monkeypatch):
    monkeypatch.setattr(report, "NAMED_FAILURES", 25)
    lines = matrix(*ONE_CELL, source=MANY_FAILURES).lines
    names = [f"test_suite.py::test_fails[{index}]" for index in range(29, 4, -1)]
    assert [line for line in lines if "::" in line] == names
    assert lines[lines.index("<details><summary>15 more</summary>") + 3] == names[10]
    assert lines[-1] == "junit.xml names another 5."


def test_a_file_that_cannot_be_collected_is_named(matrix, plain_cpu):
    run = matrix(*ONE_CELL, source="import absent")
    assert (run.status, run.lines[-3:-1]) == (1, ["test_suite", "    collection failure"])


def test_a_cell_with_only_skips_fails(matrix, plain_cpu):
    run = matrix(*ONE_CELL, "--", "-k", "skipped")
    assert (run.status, run.rows["CPU-FP32"][0]) == (1, "FAILED")


def test_a_driver_that_crashes_fails_the_matrix(matrix, monkeypatch):
    monkeypatch.setattr(device_matrix, "_PROBE", "import os; os.kill(os.getpid(), 9)")
    run = matrix("--devices", "GPU")
    assert run.status == 1
    assert run.lines[0].startswith("- GPU: FAILED (the search for the device crashed")
    assert run.suites["GPU"].get("failures") == "1"
