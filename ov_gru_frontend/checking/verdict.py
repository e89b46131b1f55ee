"""What `verify` is asked, and what it answers."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..errors import Error
from .comparison import Difference
from .running import check_device
from .samples import Data

Verdict = Literal["match", "mismatch", "unverified"]
TOLERANCES = {"f32": 1e-4, "f16": 1e-2, "bf16": 5e-2, "int8": 1e-1}


@dataclass(frozen=True)
class Verification:
    verdict: Verdict
    device: str
    precision: str
    tolerance: float
    samples: tuple[dict[str, list[int]], ...] = ()  # the shapes of the inputs that were tried
    outputs: tuple[Difference, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()  # of a mismatch under the device's defaults, where those were not asked for
    reference: str = "TensorFlow"  # what gave the expected results

    @property
    def passed(self) -> bool:
        return self.verdict == "match"


@dataclass(frozen=True)
class Settings:
    device: str = "CPU"
    precision: str = "f32"
    data: Data | None = None
    seed: int = 0
    tolerance: float | None = None

    def __post_init__(self) -> None:
        check_device(self.device, self.precision)
        if self.seed < 0 or not (self.tolerance is None or 0 <= self.tolerance < np.inf):
            raise Error("the seed and the tolerance must be finite and not negative")
