#!/usr/bin/env python3
"""Runs the layer tests on each device in each way of deploying, and writes JUnit XML and a Markdown table.

Without --targets and --shapes, a chosen few combinations run. With either, every combination of the given values does.
Arguments after `--` go to pytest. The exit status is 1 if a cell failed or if nothing ran.
"""

import argparse
import contextlib
import itertools
import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ElementTree, SubElement

from defusedxml import ElementTree as SafeTree

ROOT = Path(__file__).resolve().parents[1]
DEVICES = ("CPU", "GPU", "NPU")
PRECISIONS = ("FP32", "FP16", "BF16")
TARGETS = ("standard", "kernel", "library")
SHAPES = ("declared", "batch_1")
PASSED, FAILED, NOT_AVAILABLE = "passed", "FAILED", "not available"

# Asked in a process of its own, since a broken driver can crash or hang while it lists its devices.
_PROBE = """
import sys, openvino as ov
core, device = ov.Core(), sys.argv[1]
if any(device in (name, name.partition(".")[0]) for name in core.available_devices):
    print("device:", core.get_property(device, "FULL_DEVICE_NAME").strip(), "with OpenVINO", ov.get_version())
    print("capabilities:", *core.get_property(device, "OPTIMIZATION_CAPABILITIES"))
"""


class Deployment(NamedTuple):
    precision: str
    target: str = "standard"
    shapes: str = "declared"

    def runs_on(self, device: str) -> bool:
        return self.target == "standard" or device == "CPU"

    def environment(self) -> dict[str, str]:
        return {"TEST_PRECISION": self.precision, "TEST_TARGET": self.target, "TEST_SHAPES": self.shapes}


# All combinations would outlast a night. Each target and each kind of shapes runs in FP32, which has the tightest
# tolerance and needs no special processor. The last is what a host program gets by default on a processor with bf16.
USUAL_DEPLOYMENTS = (
    *map(Deployment, PRECISIONS),
    Deployment("FP32", shapes="batch_1"),
    Deployment("FP32", "kernel", "batch_1"),
    Deployment("FP32", "library"),
    Deployment("BF16", "library", "batch_1"),
)


@dataclass
class Device:
    name: str
    description: str | None = None  # None where the machine has no such device
    capabilities: tuple[str, ...] = ()
    fault: str | None = None

    def has(self, precision: str) -> bool:
        # The CPU device runs f16 weights in f32, so it needs no f16 arithmetic.
        return precision in self.capabilities or (self.name, precision) == ("CPU", "FP16")


@dataclass
class Cell:
    device: str
    deployment: Deployment
    status: str
    note: str = ""
    cases: list[Element] = field(default_factory=list)

    def count(self, *paths: str) -> int:
        return sum(any(case.find(path) is not None for path in paths) for case in self.cases)

    @property
    def name(self) -> str:
        return cell_name(self.device, self.deployment)

    @property
    def failed(self) -> int:
        return self.count("failure", "error")

    @property
    def passed(self) -> int:
        return len(self.cases) - self.count("failure", "error", "skipped")

    @property
    def sensitive(self) -> int:
        """Tests with a result that only the model's sensitivity to rounding explains."""
        return self.count(".//property[@name='sensitive']")

    @property
    def worst_error(self) -> float | None:
        errors = [entry for case in self.cases for entry in case.iterfind(".//property[@name='error']")]
        return max((float(entry.attrib["value"]) for entry in errors), default=None)


def cell_name(device: str, deployment: Deployment) -> str:
    return "-".join([device, *(part for part in deployment if part not in Deployment._field_defaults.values())])


def run_bounded(command: list[str], log: Path, seconds: float, environment: dict[str, str]) -> int | None:
    """Returns the exit status, or None for a hang. Whatever the command started ends with it."""
    environment = {**os.environ, "CI": "true", **environment}
    with log.open("w") as output:
        process = subprocess.Popen(
            command, cwd=ROOT, env=environment, stdout=output, stderr=subprocess.STDOUT, start_new_session=True
        )
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def describe_end(status: int | None, seconds: float) -> str:
    if status is None:
        return f"hung: stopped after {seconds:g} s"
    return f"crashed: {signal.strsignal(-status)}" if status < 0 else f"ended with status {status}"


def probe(name: str, folder: Path, seconds: float = 120) -> Device:
    log = folder / f"{name}.log"
    status = run_bounded([sys.executable, "-c", _PROBE, name], log, seconds, {})
    if status != 0:
        return Device(name, fault=f"the search for the device {describe_end(status, seconds)}; see {log.name}")
    said = dict(line.partition(": ")[::2] for line in log.read_text().splitlines())
    return Device(name, said.get("device"), tuple(said.get("capabilities", "").split()))


def deployments_for(device: str, options: argparse.Namespace) -> list[Deployment]:
    if not (options.targets or options.shapes):
        return [one for one in USUAL_DEPLOYMENTS if one.precision in options.precisions and one.runs_on(device)]
    combinations = itertools.product(options.precisions, options.targets or TARGETS[:1], options.shapes or SHAPES[:1])
    return list(dict.fromkeys(itertools.starmap(Deployment, combinations)))


def obstacle(device: Device, deployment: Deployment, required: bool) -> tuple[str, str] | None:
    """The status and the note of a cell that cannot run."""
    if device.fault:
        return FAILED, device.fault
    if device.description is None:
        return (FAILED, "required, but not available") if required else (NOT_AVAILABLE, "no such device")
    if not device.has(deployment.precision):
        return NOT_AVAILABLE, f"the device has no {deployment.precision}"
    if not deployment.runs_on(device.name):
        return NOT_AVAILABLE, "the kernel runs only on the CPU"
    return None


def run_cell(device: Device, deployment: Deployment, options: argparse.Namespace) -> Cell:
    if verdict := obstacle(device, deployment, device.name in options.require):
        return Cell(device.name, deployment, *verdict)

    log = options.output / f"{cell_name(device.name, deployment)}.log"
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "junit.xml")
        command = [sys.executable, "-m", "pytest", "-v", f"--junitxml={report}", f"--basetemp={log.with_suffix('')}"]
        environment = {"TEST_DEVICE": device.name, **deployment.environment(), "TEST_MATRIX_CELL": "1"}
        status = run_bounded([*command, *options.tests, *options.pytest_arguments], log, options.timeout, environment)
        cell = Cell(device.name, deployment, FAILED, f"see {log.name}", read_cases(report))
    if status == 0 and cell.passed and not cell.failed:
        cell.status, cell.note = PASSED, ""
    elif status in (0, 5) and not cell.failed:
        cell.note = f"no test ran; {cell.note}"
    elif status != 1 or not cell.failed:
        cell.note = f"{describe_end(status, options.timeout)}; {cell.note}"
    return cell


def read_cases(report: Path) -> list[Element]:
    try:
        return list(SafeTree.parse(report).iter("testcase"))
    except (FileNotFoundError, SafeTree.ParseError):  # pytest did not live to write it
        return []


def junit(cells: list[Cell]) -> ElementTree:
    """One suite per cell. Where no test speaks for a cell's status, a made-up one does."""
    suites = Element("testsuites")
    for cell in cells:
        cases, failures, skipped = list(cell.cases), cell.failed, cell.count("skipped")
        if cell.status != PASSED and not failures:
            cases.append(Element("testcase", classname="device_matrix", name=cell.name))
            SubElement(cases[-1], "failure" if cell.status == FAILED else "skipped", message=cell.note)
            failures, skipped = int(cell.status == FAILED), skipped + (cell.status == NOT_AVAILABLE)
        counts = {"tests": str(len(cases)), "failures": str(failures), "skipped": str(skipped)}
        SubElement(suites, "testsuite", counts, name=cell.name).extend(cases)
    return ElementTree(suites)


def markdown(cells: list[Cell], devices: list[Device]) -> str:
    words = ("Device", "Precision", "Target", "Shapes", "Status")
    numbers = ("Passed", "Failed", "Skipped", "Sensitive", "Worst error")
    rows: list[tuple[object, ...]] = [(*words, *numbers, "Note")]
    rows.append((*["---"] * len(words), *["--:"] * len(numbers), "---"))
    for cell in cells:
        counts = (cell.passed, cell.failed, cell.count("skipped"), cell.sensitive) if cell.cases else ("",) * 4
        error = "" if cell.worst_error is None else f"{cell.worst_error:.1e}"
        rows.append((cell.device, *cell.deployment, cell.status, *counts, error, cell.note))
    table = [f"| {' | '.join(map(str, row))} |" for row in rows]
    return "\n".join([*table, "", *(f"- {d.name}: {d.description}" for d in devices if d.description), ""])


def parse_options(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    several = partial(parser.add_argument, nargs="+", action="extend")
    several("--devices", type=str.upper, metavar="DEVICE", help=f"default: {' '.join(DEVICES)}")
    several("--precisions", type=str.upper, choices=PRECISIONS, help="default: all")
    several("--targets", choices=TARGETS, help="library: standard IR, read with the kernel's library")
    several("--shapes", choices=SHAPES, help="batch_1: converted with static shapes and a batch of 1")
    several("--require", type=str.upper, default=[], metavar="DEVICE", help="fail if this device is missing")
    parser.add_argument("--timeout", type=float, default=7200, metavar="SECONDS", help="per cell; default: 7200")
    parser.add_argument("--output", type=_absolute, default=ROOT / "build/matrix", help="default: build/matrix")
    parser.add_argument("--tests", type=_absolute, nargs="+", default=[ROOT / "tests/layer_tests"], metavar="PATH")
    split = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_args(arguments[:split])
    options.pytest_arguments = arguments[split + 1 :]
    options.devices = list(dict.fromkeys([*(options.devices or DEVICES), *options.require]))
    options.precisions = options.precisions or PRECISIONS
    try:
        options.output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make the folder {options.output}: {error.strerror}")
    return options


def _absolute(text: str) -> Path:
    return Path(text).resolve()


def main(arguments: list[str]) -> int:
    options = parse_options(arguments)
    table, report = options.output / "matrix.md", options.output / "junit.xml"
    for stale in (table, report):  # an interrupted run must not leave an earlier run's verdict
        stale.unlink(missing_ok=True)
    devices = [probe(name, options.output) for name in options.devices]
    cells = []
    for device in devices:
        for deployment in deployments_for(device.name, options):
            print(f"{cell_name(device.name, deployment)}: ", end="", file=sys.stderr, flush=True)
            cells.append(run_cell(device, deployment, options))
            print(cells[-1].status, file=sys.stderr)
    junit(cells).write(report, encoding="utf-8", xml_declaration=True)
    table.write_text(markdown(cells, devices))
    print(f"\n{table.read_text()}\nThe table, junit.xml and each cell's log are in {options.output}")
    statuses = {cell.status for cell in cells}
    return int(FAILED in statuses or PASSED not in statuses)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # so that the running cell is stopped too
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
