#!/usr/bin/env python3
"""Runs the layer tests on each device in each way of deploying, and writes JUnit XML and a Markdown report.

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
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from defusedxml import ElementTree as SafeTree
from matrix.cells import FAILED, NOT_AVAILABLE, PASSED, Case, Cell, Deployment, Device, cell_name
from matrix.report import junit, markdown

ROOT = Path(__file__).resolve().parents[1]
DEVICES = ("CPU", "GPU", "NPU")
PRECISIONS = ("FP32", "FP16", "BF16")
TARGETS = ("standard", "kernel", "library")
SHAPES = ("declared", "batch_1")
ALL_PASSED, SOME_FAILED, NO_TESTS = 0, 1, 5  # pytest's exit statuses
GPU_PART = 200  # tests for one process: the device never frees a model with a loop, which leaves 35 MB for each test

# Asked in a process of its own, since a broken driver can crash or hang while it lists its devices.
_PROBE = """
import sys, openvino as ov
core, device = ov.Core(), sys.argv[1]
if any(device in (name, name.partition(".")[0]) for name in core.available_devices):
    print("device:", core.get_property(device, "FULL_DEVICE_NAME").strip(), "with OpenVINO", ov.get_version())
    print("capabilities:", *core.get_property(device, "OPTIMIZATION_CAPABILITIES"))
"""

# All combinations would outlast a night. Each target and each kind of shapes runs in FP32, which has the tightest
# tolerance and needs no special processor.
USUAL_DEPLOYMENTS = (
    *map(Deployment, PRECISIONS),
    Deployment("FP32", shapes="batch_1"),
    Deployment("FP32", "kernel"),  # what `compile_model` does by default
    Deployment("FP32", "kernel", "batch_1"),
    Deployment("FP32", "library"),
    Deployment("BF16", "library", "batch_1"),  # what a host program gets by default on a processor with bf16
)


def run_bounded(command: list[str], log: Path, seconds: float, environment: dict[str, str]) -> int | None:
    """Returns the exit status, or None for a hang. Whatever the command started ends with it."""
    environment = {**os.environ, "CI": "true", **environment}
    with log.open("a") as output:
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
    (log := folder / f"{name}.log").unlink(missing_ok=True)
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


def run_device(device: Device, options: argparse.Namespace) -> Iterator[Cell]:
    if device.fault:
        yield Cell(device.name, None, FAILED, device.fault)
    elif device.description is not None:
        for deployment in deployments_for(device.name, options):
            print(f"{cell_name(device.name, deployment)}: ", end="", file=sys.stderr, flush=True)
            cell = run_cell(device, deployment, options)
            print(cell.status, file=sys.stderr)
            yield cell
    elif device.name in options.require:
        yield Cell(device.name, None, FAILED, "required, but there is no such device")
    else:
        yield Cell(device.name, None, NOT_AVAILABLE, "no such device")


def run_cell(device: Device, deployment: Deployment, options: argparse.Namespace) -> Cell:
    if not device.has(deployment.precision):
        return Cell(device.name, deployment, NOT_AVAILABLE, f"the device has no {deployment.precision}")
    if not deployment.runs_on(device.name):
        return Cell(device.name, deployment, NOT_AVAILABLE, "the kernel runs only on the CPU")

    log = options.output / f"{cell_name(device.name, deployment)}.log"
    log.unlink(missing_ok=True)
    cell = Cell(device.name, deployment, FAILED, f"see {log.name}", [])
    environment = {"TEST_DEVICE": device.name, **deployment.environment(), "TEST_MATRIX_CELL": "1"}
    size, deadline = GPU_PART if device.name.startswith("GPU") else sys.maxsize, time.monotonic() + options.timeout
    for start in itertools.count(0, size):
        environment["TEST_MATRIX_PART"] = f"{start}:{start + size}"
        status, cases = run_part(start, log, deadline - time.monotonic(), environment, options)
        cell.cases += cases
        is_sound = status in (ALL_PASSED, NO_TESTS) or (status == SOME_FAILED and cell.having(FAILED))
        if not is_sound or len(cases) < size:
            break
    if not is_sound:
        cell.note = f"{describe_end(status, options.timeout)}; {cell.note}"
    elif cell.having(PASSED) and not cell.having(FAILED):
        cell.status, cell.note = PASSED, ""
    elif not cell.having(FAILED):
        cell.note = f"no test passed; {cell.note}"
    return cell


def run_part(
    start: int, log: Path, seconds: float, environment: dict[str, str], options: argparse.Namespace
) -> tuple[int | None, list[Case]]:
    (kept := log.with_suffix("")).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "junit.xml")
        command = [sys.executable, "-m", "pytest", "-v", "-p", "tools.matrix.parts", f"--junitxml={report}"]
        arguments = [f"--basetemp={kept / str(start)}", *options.tests, *options.pytest_arguments]
        return run_bounded([*command, *arguments], log, seconds, environment), read_cases(report)


def read_cases(report: Path) -> list[Case]:
    try:
        return [Case(element) for element in SafeTree.parse(report).iter("testcase")]
    except (FileNotFoundError, SafeTree.ParseError):  # pytest did not live to write it
        return []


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
    cells = [cell for device in devices for cell in run_device(device, options)]
    junit(cells).write(report, encoding="utf-8", xml_declaration=True)
    table.write_text(markdown(cells, devices))
    print(f"\n{table.read_text()}\nThe report, junit.xml and each cell's log are in {options.output}")
    statuses = {cell.status for cell in cells}
    return int(FAILED in statuses or PASSED not in statuses)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # so that the running cell is stopped too
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
