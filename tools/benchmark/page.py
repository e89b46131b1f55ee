"""The tables and the chart of docs/performance.md."""

import os
import platform
import re
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import matplotlib
from matplotlib.figure import Figure

BEGIN, END = "<!-- written by tools/benchmark -->\n", "<!-- end -->\n"
CHART = "performance.svg"
STYLES = {
    "TensorFlow": ("#e69f00", "v"),
    "bare": ("#999999", "s"),
    "ONNX Runtime": ("#009e73", "^"),
    "standard": ("#56b4e9", "o"),
    "kernel": ("#d55e00", "D"),
    "compile_model": ("#cc79a7", "P"),
}


class Formats(NamedTuple):
    """One row's figures."""

    peer: float  # the faster peer's milliseconds
    times: dict
    stored: dict


def faster_peer(row):
    return min(row[name] for name in ("ONNX Runtime", "LiteRT") if name in row)


def machine():
    processor = Path("/proc/cpuinfo").read_text()
    name = re.search(r"model name\s*: (.*)", processor)
    vectors = "AVX-512" if " avx512f" in processor else "AVX2" if " avx2" in processor else platform.machine()
    vectors += "".join(f", {word}" for word in ("VNNI", "bf16") if f"_{word.lower()} " in processor)
    packages = {"OpenVINO": "openvino", "ONNX Runtime": "onnxruntime", "TensorFlow": "tensorflow"}
    versions = ", ".join(f"{title} {version(package)}" for title, package in packages.items())
    return f"{name[1] if name else platform.processor()} ({vectors}), {os.cpu_count()} cores; {versions}."


def _table(header, rows):
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _milliseconds(value):
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2 if value >= 1 else 3}f}"


def timing_table(times, title=""):
    def cell(row, engine):
        if engine not in row:
            return "n/a"
        return f"**{_milliseconds(row[engine])}**" if row[engine] == min(row.values()) else _milliseconds(row[engine])

    engines = max(times.values(), key=len)
    return _table([title, *engines], [[key, *(cell(row, name) for name in engines)] for key, row in times.items()])


def ratio_table(title, rows, pairs):
    def speed_ups(engine, other):
        ratios = [row[other] / row[engine] for row in rows if engine in row and other in row]
        figures = (f"{pick(ratios):.2f}" for pick in (geometric_mean, min, max))
        return [f"{engine} against {other}", len(ratios), *figures]

    return _table([title, "rows", "geometric mean", "worst", "best"], [speed_ups(*pair) for pair in pairs])


def models_section(times, empty):
    pairs = [(engine, "the faster peer") for engine in ("standard", "library", "kernel", "compile_model")]
    rows = [row | {"the faster peer": faster_peer(row)} for row in times.values()]
    return [
        "## Whole models",
        "Milliseconds for one call, at a batch of 1 and static shapes:",
        timing_table(times, "Model"),
        ratio_table("Speed", rows, pairs),
        f"An OpenVINO request that computes nothing takes {_milliseconds(empty)} ms.",
    ]


def loops_section(times):
    pairs = [(engine, other) for engine in ("kernel", "compile_model") for other in ("standard", "the faster peer")]
    rows = [row | {"the faster peer": faster_peer(row)} for row in times.values()]
    return [
        "## Custom cells and decoders",
        "Milliseconds for one call, at a batch of 1 and static shapes:",
        timing_table(times, "Model"),
        ratio_table("Speed", rows, pairs),
    ]


def layers_section(times):
    masked = [(row, times[workload.plain]) for workload, row in times.items() if workload.variant == "masked"]
    pairs = [("standard", "stock"), ("standard", "bare"), ("kernel", "stock"), ("kernel", "ONNX Runtime")]
    pairs += [("compile_model", other) for other in ("stock", "ONNX Runtime", "TensorFlow")]
    mask_cost = max(row["standard"] / twin["standard"] for row, twin in masked) - 1
    return [
        "## Single layers",
        f"![Each engine's speed against stock OpenVINO]({CHART})",
        "Milliseconds for one call, with batch and time open:",
        timing_table(times, "N,T,I,H"),
        ratio_table("Speed", times.values(), pairs),
        f"A mask changes the standard target's time by at most {mask_cost:+.0%}.",
    ]


def formats_table(rows):
    def cell(row, name):
        kilobytes, error = row.stored[name]
        return f"{_milliseconds(row.times[name])} / {kilobytes:.0f} / {error:.0e}"

    names = list(next(iter(rows.values())).times)
    return _table(["", *names], [[key, *(cell(row, name) for name in names)] for key, row in rows.items()])


def formats_section(rows, models, drift):
    def against_peer(title, own):
        ratios = [[row.peer / row.times[name] for row in own] for name in drift]
        return [title, *(f"{geometric_mean(each):.2f} ({min(each):.2f})" for each in ratios)]

    groups = {
        "Whole models": [rows[row] for row in models],
        "Single layers": [rows[row] for row in rows if row not in models],
    }
    ends = zip(("First 1,000 steps", "Last 1,000 steps"), zip(*drift.values(), strict=True), strict=True)
    return [
        "## Weight formats",
        "`compile_model` with each [format](weight-formats.md), as milliseconds / KB of IR / largest error:",
        formats_table(rows),
        "Its speed against the faster peer in f32 on these rows, as the geometric mean and the worst:",
        _table(["", *drift], [against_peer(*group) for group in groups.items()]),
        "The error's root mean square in a GRU of 128 that runs for 10,000 steps:",
        _table(["", *drift], [[title, *(f"{error:.1e}" for error in errors)] for title, errors in ends]),
    ]


def footprint_table(footprints):
    def weights_mb(workload):
        return sum(array.nbytes for direction in workload.weights for array in direction) / 2**20

    rows = [
        [f"{workload}, {route}", f"{weights_mb(workload):.0f}", f"{seconds:.2f}", f"{converting:.0f}", f"{running:.0f}"]
        for (workload, route), (seconds, converting, running) in footprints.items()
    ]
    return _table(["N,T,I,H", "weights, MB", "conversion, s", "peak MB converting", "peak MB running"], rows)


def draw_chart(times, path):
    figure = Figure(figsize=(8.5, 1.4 + 0.3 * len(times)), layout="constrained")
    axes = figure.subplots()
    for engine, (colour, marker) in STYLES.items():
        points = [(row["stock"] / row[engine], y) for y, row in enumerate(times.values()) if engine in row]
        axes.scatter(*zip(*points, strict=True), c=colour, marker=marker, s=32, label=engine, zorder=2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="times as fast as stock OpenVINO", ylim=(len(times) - 0.5, -0.5))
    axes.set_yticks(range(len(times)), list(map(str, times)))
    axes.xaxis.set_major_locator(matplotlib.ticker.LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.grid(color="#e5e5e5")
    figure.legend(loc="outside upper center", ncols=len(STYLES), frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": CHART}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def write(page, models, loops, times, empty, footprints, by_format, drift):
    """Replaces the page's generated part, and the chart beside it."""
    before, rest = page.read_text().split(BEGIN)
    parts = [
        machine(),
        *models_section(models, empty),
        *loops_section(loops),
        *layers_section(times),
        *formats_section(by_format, models, drift),
        "## Memory",
        footprint_table(footprints),
    ]
    draw_chart(times, page.with_name(CHART))
    page.write_text(before + BEGIN + "\n" + "\n\n".join(parts) + "\n\n" + END + rest.split(END)[1])
