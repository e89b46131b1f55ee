"""What `fuse` did to each recurrence, or why it did not."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .cells.cell import Cell
from .cells.gru import GRU
from .cells.recurrence import Recurrence

SCAN = "scan"  # the kind of a loop that is no known cell's, and that the kernel runs as it was written
_REPORT_IT = "Please report it, with the traceback that `ov-gru inspect --verbose` prints."


@dataclass(frozen=True)
class Form:
    """The sizes and the variant of a recognised cell."""

    input_size: int
    hidden_size: int
    reset_after: bool  # False for a cell that has no reset gate
    gate_activation: str  # "none" for a cell that has no gates
    candidate_activation: str
    direction: str  # "forward" or "reverse"
    masked: bool

    @classmethod
    def of(cls, cell: Cell, *, reverse: bool = False, masked: bool = False) -> "Form":
        names = [activation.value for activation in cell.activations]
        gates, candidate = names[:2] if len(names) > 1 else ("none", *names)
        return cls(
            cell.input_size,
            cell.hidden_size,
            isinstance(cell, GRU) and cell.reset_after,
            gates,
            candidate,
            "reverse" if reverse else "forward",
            masked,
        )


@dataclass(frozen=True)
class Finding:
    """One recurrence. Exactly one of `fused_into` and `reason` is set."""

    name: str
    source: str  # "loop", "unrolled", "step" or "sequence"
    form: Form | None = None  # None where no cell was recognised
    fused_into: str | None = None  # the new node's operation
    reason: str | None = None
    gru_like: bool = True  # False for what is plainly another kind of cell, such as an LSTM or a simple RNN
    kind: str | None = None  # "scan", or the family that was recognised: "GRU", "AUGRU", "LSTM" or "RNN"

    @classmethod
    def of(
        cls, recurrence: Recurrence[Any], source: str, *, fused_into: str | None = None, reason: str | None = None
    ) -> "Finding":
        cell = recurrence.cell
        form = Form.of(cell, reverse=recurrence.reverse, masked=recurrence.mask is not None)
        return cls(recurrence.name, source, form, fused_into, reason, cell.is_gru, cell.kind)


@dataclass(frozen=True)
class Fault:
    """A bug in fusion. The model is right, but lacks what the work would have done."""

    work: str
    error: str
    traceback: str

    def __str__(self) -> str:
        return f"a fault in ov-gru-frontend stopped it from {self.work} ({self.error}). {_REPORT_IT}"


@dataclass(frozen=True)
class Report:
    recurrences: tuple[Finding, ...] = ()
    faults: tuple[Fault, ...] = ()
    warnings: tuple[str, ...] = ()  # of what was asked for and not done

    @property
    def fused(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.recurrences if finding.fused_into)

    @property
    def refused(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.recurrences if not finding.fused_into)

    def lines(self) -> Iterator[str]:
        """One line for all that was fused, then one for each refusal, fault and warning."""
        counts = Counter((finding.kind, finding.fused_into) for finding in self.fused)
        parts = [f"{count} {kind}{'s' * (count != 1)} into {operation}" for (kind, operation), count in counts.items()]
        yield f"fused {', '.join(parts)}" if parts else "fused nothing"
        for finding in self.refused:
            yield f"{finding.name!r} is not fused: {finding.reason}"
        yield from (f"warning: {problem}" for problem in (*self.faults, *self.warnings))

    def __str__(self) -> str:
        return "\n".join(self.lines())
