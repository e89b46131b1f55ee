"""Writes the device matrix's cells as JUnit XML and as Markdown."""

import math
import re
from xml.etree.ElementTree import Element, ElementTree, SubElement

from .cells import EXPECTED_FAILURE, FAILED, NOT_AVAILABLE, PASSED, SKIPPED, Case, Cell, Device

# A page must stay readable, and GitHub drops a job's summary that exceeds 1 MiB.
EXPLAINED_FAILURES, NAMED_FAILURES, REASON_LENGTH = 10, 1000, 200

_WORDS = ("Device", "Precision", "Target", "Shapes", "Status")
_COUNTS = {"Passed": PASSED, "Failed": FAILED, "Expected failures": EXPECTED_FAILURE, "Skipped": SKIPPED}
_NUMBERS = (*_COUNTS, "Sensitive", "Worst error")


def junit(cells: list[Cell]) -> ElementTree:
    """One suite per cell. Where no test speaks for a cell's status, a made-up one does."""
    suites = Element("testsuites")
    for cell in cells:
        cases = [case.element for case in cell.cases]
        failures, skipped = len(cell.having(FAILED)), len(cell.having(SKIPPED, EXPECTED_FAILURE))
        if cell.status != PASSED and not failures:
            cases.append(Element("testcase", classname="device_matrix", name=cell.name))
            SubElement(cases[-1], "failure" if cell.status == FAILED else "skipped", message=cell.note)
            failures, skipped = int(cell.status == FAILED), skipped + (cell.status == NOT_AVAILABLE)
        counts = {"tests": str(len(cases)), "failures": str(failures), "skipped": str(skipped)}
        SubElement(suites, "testsuite", counts, name=cell.name).extend(cases)
    return ElementTree(suites)


def markdown(cells: list[Cell], devices: list[Device]) -> str:
    missing = {cell.device: f"{cell.status} ({cell.note})" for cell in cells if not cell.deployment}
    lines = [_escaped(f"- {device.name}: {device.description or missing[device.name]}") for device in devices]
    blocks = [_table([cell for cell in cells if cell.deployment]), "\n".join(lines)]
    blocks += [block for cell in cells for block in _failures(cell)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(cells: list[Cell]) -> str:
    head = [(*_WORDS, *_NUMBERS, "Note"), (*["---"] * len(_WORDS), *["--:"] * len(_NUMBERS), "---")]
    rows = [(cell.device, *(cell.deployment or ()), cell.status, *_numbers(cell), cell.note) for cell in cells]
    return "\n".join(f"| {' | '.join(row)} |" for row in head + rows) if rows else ""


def _numbers(cell: Cell) -> list[str]:
    if not cell.cases:
        return [""] * len(_NUMBERS)
    judged = cell.having(PASSED, FAILED)  # a known fault's error would hide all others
    misses = [max(noted) for case in judged if (noted := case.noted("sensitive"))]
    return [
        *(str(len(cell.having(status))) for status in _COUNTS.values()),
        f"{len(misses)}, by {_worst(misses)}" if misses else "0",
        _worst([error for case in judged for error in case.noted("error")]),
    ]


def _worst(errors: list[float]) -> str:
    """One NaN must not hide how far off the other results are."""
    finite = [error for error in errors if math.isfinite(error)]
    return ", else ".join(["inf"] * (len(finite) < len(errors)) + ([f"{max(finite):.1e}"] if finite else []))


def _failures(cell: Cell) -> list[str]:
    """Wrong results come first, the worst at the top, as nothing warns a user of them."""
    failed = sorted(cell.having(FAILED), key=lambda case: -max(case.noted("error"), default=0))
    if not failed:
        return []
    explained = [line for case in failed[:EXPLAINED_FAILURES] for line in (case.name, f"    {_reason(case)}")]
    blocks = [f"### Failing in {cell.name}", _verbatim(explained)]
    if named := [case.name for case in failed[EXPLAINED_FAILURES:NAMED_FAILURES]]:
        blocks += [f"<details><summary>{len(named)} more</summary>", _verbatim(named), "</details>"]
    if unnamed := failed[NAMED_FAILURES:]:
        blocks.append(f"junit.xml names another {len(unnamed)}.")
    return blocks


def _reason(case: Case) -> str:
    text = (case.reason or "").partition("\n")[0].removeprefix("AssertionError: ")
    return text if len(text) <= REASON_LENGTH else f"{text[: REASON_LENGTH - 3]}..."


def _verbatim(lines: list[str]) -> str:
    text = "\n".join(lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&~$]", r"\\\g<0>", text)
