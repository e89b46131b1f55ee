"""What the device matrix is made of: devices, ways of deploying, and the tests' results for each pair."""

from dataclasses import dataclass, field
from typing import NamedTuple
from xml.etree.ElementTree import Element

PASSED, FAILED, NOT_AVAILABLE = "passed", "FAILED", "not available"
SKIPPED, EXPECTED_FAILURE = "skipped", "expected failure"  # only of a single test


class Deployment(NamedTuple):
    precision: str
    target: str = "standard"
    shapes: str = "declared"

    def runs_on(self, device: str) -> bool:
        return self.target == "standard" or device == "CPU"

    def environment(self) -> dict[str, str]:
        return {"TEST_PRECISION": self.precision, "TEST_TARGET": self.target, "TEST_SHAPES": self.shapes}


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
class Case:
    """One test, as pytest's JUnit XML has it."""

    element: Element

    @property
    def status(self) -> str:
        if self.reason is not None:
            return FAILED
        if (skip := self.element.find("skipped")) is None:
            return PASSED
        return EXPECTED_FAILURE if skip.get("type") == "pytest.xfail" else SKIPPED

    @property
    def reason(self) -> str | None:
        """Why it failed. A strict xfail that passes is a failure too."""
        return next((part.get("message", "") for part in self.element if part.tag in ("failure", "error")), None)

    @property
    def name(self) -> str:
        """As pytest takes it on its command line. A file that could not be collected keeps its dotted name."""
        path = self.element.get("classname", "").split(".")
        module = "/".join(part for part in path if not part.startswith("Test"))
        classes = [part for part in path if part.startswith("Test")]
        return "::".join([f"{module}.py", *classes, self.element.attrib["name"]][not module :])

    def noted(self, kind: str) -> list[float]:
        """The harness notes each `error`, and as `sensitive` one that the model's sensitivity to rounding explains."""
        return [float(entry.attrib["value"]) for entry in self.element.iterfind(f".//property[@name='{kind}']")]


@dataclass
class Cell:
    device: str
    deployment: Deployment | None  # None stands for all cells of a device that is missing
    status: str
    note: str = ""
    cases: list[Case] = field(default_factory=list)

    @property
    def name(self) -> str:
        return cell_name(self.device, self.deployment)

    def having(self, *statuses: str) -> list[Case]:
        return [case for case in self.cases if case.status in statuses]


def cell_name(device: str, deployment: Deployment | None) -> str:
    return "-".join([device, *(part for part in deployment or () if part not in Deployment._field_defaults.values())])
