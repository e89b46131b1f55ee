"""Results as text. There is no markup, so a name from a model is shown as it is."""

from collections.abc import Iterable, Iterator, Sequence

from ..cells.table import FAMILIES
from ..checking.verdict import Verification
from ..commands.benchmarking import Benchmark
from ..commands.converting import Conversion
from ..commands.inspection import Inspection
from ..report import Finding, Form, Report
from ..streaming.ports import StateInfo

_GRU_KINDS = {family.kind for family in FAMILIES if family.is_gru}


def as_text(result: object) -> str:
    match result:
        case Inspection():
            blocks = _inspection(result)
        case Conversion():
            blocks = _conversion(result)
        case Verification():
            blocks = _verification(result)
        case Benchmark():
            blocks = _benchmark(result)
        case _:
            return str(result)
    return "\n\n".join("\n".join(map(plain, lines)) for lines in blocks if lines)


def plain(text: str) -> str:
    """Escapes what a terminal would obey."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    cells = [list(header), *([plain(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _inspection(result: Inspection) -> Iterator[list[str]]:
    if result.obstacle:
        yield [
            f"As it stands, {result.obstacle}",
            f"Convert it with: {result.suggested_flags}",
            "The tables show the model with those flags.",
        ]
    yield from _model(result)


def _conversion(result: Conversion) -> Iterator[list[str]]:
    yield from _model(result)
    if result.verification:
        yield from _verification(result.verification)
    if result.ir:
        yield [f"Saved {result.ir} and {result.ir.with_suffix('.bin')}"]


def _model(result: Inspection | Conversion) -> Iterator[list[str]]:
    ports = [("input", port) for port in result.inputs] + [("output", port) for port in result.outputs]
    yield _table(("Port", "Name", "Type", "Shape"), ((side, port.name, port.type, port.shape) for side, port in ports))
    if result.recurrences:
        yield _table(
            ("Recurrence", "Cell", "From", "Input", "Hidden", "Form", "Becomes"), map(_row, result.recurrences)
        )
    if result.states:
        yield _states(result.states)
    yield [_time(name, axis) for name, axis in result.time_axes.items()]
    yield _summary(result)
    yield [f"Warning: {warning}" for warning in result.warnings]


def _states(states: Sequence[StateInfo]) -> list[str]:
    header = ["State", "Of", "Type", "Shape", "Bytes a stream", *(["Input", "Output"] if states[0].input else [])]
    rows = [
        (state.name, state.layer, state.type, state.shape, state.bytes or "-", state.input, state.output)[: len(header)]
        for state in states
    ]
    return _table(header, rows)


def _time(name: str, axis: int | None) -> str:
    return f"Each call is one frame of {name!r}." if axis is None else f"Time is axis {axis} of {name!r}."


def _summary(result: Inspection | Conversion | Benchmark) -> list[str]:
    report = Report(result.recurrences, result.faults)
    return [line[0].upper() + line[1:] for line in report.lines()]


def _row(finding: Finding) -> tuple[object, ...]:
    form = finding.form
    sizes = (form.input_size, form.hidden_size, _variant(form, finding.kind in _GRU_KINDS)) if form else ("-", "-", "-")
    return finding.name, finding.kind or "-", finding.source, *sizes, finding.fused_into or "not fused"


def _variant(form: Form, has_reset: bool) -> str:
    reset = ["reset after" if form.reset_after else "reset before"] * has_reset
    activations = f"{form.gate_activation}/{form.candidate_activation}".removeprefix("none/")
    return ", ".join([form.direction, *reset, activations, *["masked"] * form.masked])


def _shapes(sample: dict[str, list[int]]) -> str:
    return ", ".join(f"{name}[{','.join(map(str, shape))}]" for name, shape in sample.items())


def _verification(result: Verification) -> Iterator[list[str]]:
    yield [f"Tried {shapes}" for shapes in dict.fromkeys(map(_shapes, result.samples))]
    if result.outputs:
        rows = (
            (row.name, f"{row.error:.1e}", f"{row.scaled_error:.1e}", row.problem or _mark(row.scaled_error, result))
            for row in result.outputs
        )
        yield _table(("Output", "Largest error", "Scaled", "Result"), rows)
    setting = f"{result.device} in {result.precision}, tolerance {result.tolerance:.0e}"
    verdicts = {
        "match": f"OpenVINO matches {result.reference} ({setting}).",
        "mismatch": f"MISMATCH: OpenVINO differs from {result.reference} ({setting}).",
        "unverified": "NOT VERIFIED." if result.outputs else "NOT VERIFIED: nothing was compared.",
    }
    yield [verdicts[result.verdict], *result.notes]
    yield [f"WARNING: {warning}" for warning in result.warnings]


def _mark(error: float, result: Verification) -> str:
    return "ok" if error <= result.tolerance else "too large"


def _benchmark(result: Benchmark) -> Iterator[list[str]]:
    yield [f"{result.device} in {result.precision}, {_shapes(result.shapes)}", *_summary(result)]
    timings = [(name, timing) for name, timing in (("stock", result.stock), ("fused", result.fused)) if timing]
    rows = ((name, f"{timing.median_ms:.3f}", f"{timing.fastest_ms:.3f}", timing.calls) for name, timing in timings)
    yield _table(("Model", "Median ms", "Fastest ms", "Calls"), rows)
    if result.speed_up is not None:
        yield [f"Speed-up: {result.speed_up:.2f}x. The results differ by {result.difference:.1e}."]
    if result.agree is False:
        yield ["MISMATCH: the two models disagree. `ov-gru verify` tells which is right."]
    yield [f"Note: {note}" for note in result.notes]
