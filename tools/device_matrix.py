#!/usr/bin/env python3
"""Runs the layer tests on each device in each precision, and writes JUnit XML and a Markdown table.

Arguments after `--` go to pytest. The exit status is 1 if a cell failed or if nothing ran.
"""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

from defusedxml import ElementTree as SafeTree

ROOT = Path(__file__).resolve().parents[1]
DEVICES = ("CPU", "GPU", "NPU")
PRECISIONS = ("FP32", "FP16", "BF16")
PASSED, FAILED, NOT_AVAILABLE = "passed", "FAILED", "not available"

# Asked in a process of its own, since a broken driver can crash or hang while it lists its devices.
_PROBE = """
import sys, openvino as ov
core, device = ov.Core(), sys.argv[1]
if any(device in (name, name.partition(".")[0]) for name in core.available_devices):
    print("device:", core.get_property(device, "FULL_DEVICE_NAME").strip(), "with OpenVINO", ov.get_version())
    print("capabilities:", *core.get_property(device, "OPTIMIZATION_CAPABILITIES"))
"""


@dataclass
class Device:
    name: str
    description: str | None = None  # None where the machine has no such device
    capabilities: tuple[str, ...] = ()
    fault: str | None = None

    def has(self, precision):
        # The CPU device runs f16 weights in f32, so it needs no f16 arithmetic.
        return precision in self.capabilities or (self.name, precision) == ("CPU", "FP16")


@dataclass
class Cell:
    device: str
    precision: str
    status: str
    note: str = ""
    cases: list[Element] = field(default_factory=list)

    def count(self, *outcomes):
        return sum(any(case.find(outcome) is not None for outcome in outcomes) for case in self.cases)

    @property
    def failed(self):
        return self.count("failure", "error")

    @property
    def passed(self):
        return len(self.cases) - self.count("failure", "error", "skipped")

    @property
    def worst_error(self):
        errors = [entry for case in self.cases for entry in case.iterfind(".//property[@name='error']")]
        return max((float(entry.get("value")) for entry in errors), default=None)


def run_bounded(command, log, seconds, environment):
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


def describe_end(status, seconds):
    if status is None:
        return f"hung: stopped after {seconds:g} s"
    return f"crashed: {signal.strsignal(-status)}" if status < 0 else f"ended with status {status}"


def probe(name, folder, seconds=120):
    log = folder / f"{name}.log"
    status = run_bounded([sys.executable, "-c", _PROBE, name], log, seconds, {})
    if status != 0:
        return Device(name, fault=f"the search for the device {describe_end(status, seconds)}; see {log.name}")
    said = dict(line.partition(": ")[::2] for line in log.read_text().splitlines())
    return Device(name, said.get("device"), tuple(said.get("capabilities", "").split()))


def run_cell(device, precision, options):
    if device.fault:
        return Cell(device.name, precision, FAILED, device.fault)
    if device.description is None:
        if device.name in options.require:
            return Cell(device.name, precision, FAILED, "required, but not available")
        return Cell(device.name, precision, NOT_AVAILABLE, "no such device")
    if not device.has(precision):
        return Cell(device.name, precision, NOT_AVAILABLE, f"the device has no {precision}")

    log = options.output / f"{device.name}-{precision}.log"
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "junit.xml")
        command = [sys.executable, "-m", "pytest", "-v", f"--junitxml={report}", f"--basetemp={log.with_suffix('')}"]
        environment = {"TEST_DEVICE": device.name, "TEST_PRECISION": precision, "TEST_MATRIX_CELL": "1"}
        status = run_bounded([*command, *options.tests, *options.pytest_arguments], log, options.timeout, environment)
        cell = Cell(device.name, precision, FAILED, f"see {log.name}", read_cases(report))
    if status == 0 and cell.passed and not cell.failed:
        cell.status, cell.note = PASSED, ""
    elif status in (0, 5) and not cell.failed:
        cell.note = f"no test ran; {cell.note}"
    elif status != 1 or not cell.failed:
        cell.note = f"{describe_end(status, options.timeout)}; {cell.note}"
    return cell


def read_cases(report):
    try:
        return list(SafeTree.parse(report).iter("testcase"))
    except (FileNotFoundError, SafeTree.ParseError):  # pytest did not live to write it
        return []


def junit(cells):
    """One suite per cell. Where no test speaks for a cell's status, a made-up one does."""
    suites = Element("testsuites")
    for cell in cells:
        name, cases = f"{cell.device}-{cell.precision}", list(cell.cases)
        failures, skipped = cell.failed, cell.count("skipped")
        if cell.status != PASSED and not failures:
            cases.append(Element("testcase", classname="device_matrix", name=name))
            SubElement(cases[-1], "failure" if cell.status == FAILED else "skipped", message=cell.note)
            failures, skipped = int(cell.status == FAILED), skipped + (cell.status == NOT_AVAILABLE)
        counts = {"tests": str(len(cases)), "failures": str(failures), "skipped": str(skipped)}
        SubElement(suites, "testsuite", counts, name=name).extend(cases)
    return ElementTree(suites)


def markdown(cells, devices):
    rows = [("Device", "Precision", "Status", "Passed", "Failed", "Skipped", "Worst error", "Note")]
    rows.append(("---", "---", "---", "--:", "--:", "--:", "--:", "---"))
    for cell in cells:
        counts = (cell.passed, cell.failed, cell.count("skipped")) if cell.cases else ("", "", "")
        error = "" if cell.worst_error is None else f"{cell.worst_error:.1e}"
        rows.append((cell.device, cell.precision, cell.status, *counts, error, cell.note))
    table = [f"| {' | '.join(map(str, row))} |" for row in rows]
    return "\n".join([*table, "", *(f"- {d.name}: {d.description}" for d in devices if d.description), ""])


def parse_options(arguments):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    several = {"nargs": "+", "action": "extend", "type": str.upper}
    parser.add_argument("--devices", **several, metavar="DEVICE", help=f"default: {' '.join(DEVICES)}")
    parser.add_argument("--precisions", **several, choices=PRECISIONS, help="default: all")
    parser.add_argument("--require", **several, default=[], metavar="DEVICE", help="fail if this device is missing")
    parser.add_argument("--timeout", type=float, default=3600, metavar="SECONDS", help="per cell; default: 3600")
    parser.add_argument("--output", type=_absolute, default=ROOT / "build/matrix", help="default: build/matrix")
    parser.add_argument("--tests", type=_absolute, nargs="+", default=[ROOT / "tests/layer_tests"], metavar="PATH")
    split = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_args(arguments[:split])
    options.pytest_arguments = arguments[split + 1 :]
    options.devices = list(dict.fromkeys([*(options.devices or DEVICES), *options.require]))
    options.precisions = list(dict.fromkeys(options.precisions or PRECISIONS))
    try:
        options.output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"cannot make the folder {options.output}: {error.strerror}")
    return options


def _absolute(text):
    return Path(text).resolve()


def main(arguments):
    options = parse_options(arguments)
    table, report = options.output / "matrix.md", options.output / "junit.xml"
    for stale in (table, report):  # an interrupted run must not leave an earlier run's verdict
        stale.unlink(missing_ok=True)
    devices = [probe(name, options.output) for name in options.devices]
    cells = []
    for device in devices:
        for precision in options.precisions:
            print(f"{device.name} {precision}: ", end="", file=sys.stderr, flush=True)
            cells.append(run_cell(device, precision, options))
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
