"""Times every engine on every row, and rewrites the figures of docs/performance.md, which gives the method."""

import argparse
import fnmatch
import math
import os
import statistics
import sys
import tempfile
import time
import warnings
from pathlib import Path

os.environ |= {"CI": "true", "TF_USE_LEGACY_KERAS": "1", "TF_CPP_MIN_LOG_LEVEL": "3", "CUDA_VISIBLE_DEVICES": ""}

try:
    import footprint
    import formats
    import numpy as np
    import page
    import tensorflow as tf
    from engines import ENGINES, empty_request
    from loops import LOOP_MODELS, LoopModel
    from whole_models import WHOLE_MODELS, WholeModel
    from workloads import SHAPES, WORKLOADS, Workload
except ImportError as error:
    sys.exit(f'{error}. Run `pip install ".[benchmark]"` in the checkout.')

PAGE = Path(__file__).parents[2] / "docs" / "performance.md"
ROWS = (*WHOLE_MODELS, *LOOP_MODELS, *WORKLOADS)
FOOTPRINTS = [Workload(*SHAPES[0], "Keras"), Workload(*SHAPES[-1], "TF1"), Workload(1, 20, 2048, 2048, "Keras")]
TOLERANCE = 1e-4
PLAINLY_SLOWER = 1.25
BURST_SECONDS = 0.03
REST_SECONDS = 0.04  # the last engine's idle threads still spin


def checked(row, runners, expected):
    for name, runner in runners.items():
        for actual in runner.results():
            if actual.shape != expected.shape or not np.allclose(actual, expected, TOLERANCE, TOLERANCE):
                sys.exit(f"{name} disagrees with TensorFlow on {row}")
    return runners


def runners_of(row, folder):
    """By engine and by weight format, and what is stored in each format."""
    progress(f"checking {row}")
    folder.mkdir()
    if isinstance(row, LoopModel):
        return checked(row, *row.runners()), {}
    if isinstance(row, WholeModel):
        runners, expected, network, x = row.runners(folder)
        narrow, stored = formats.in_each_format(network, x, expected, folder, stateful=row.streamed)
        return checked(row, runners, expected) | narrow, stored
    path = saved(row, folder)
    runners = {name: runner for name, engine in ENGINES.items() if (runner := engine(row, path))}
    expected = runners["TensorFlow"].results()[0]
    narrow, stored = ({}, {}) if row.variant else formats.in_each_format(path, row.inputs["x"], expected, folder)
    return checked(row, runners, expected) | narrow, stored


def saved(workload, folder):
    path = folder / "model.pb"
    path.write_bytes(workload.graph.SerializeToString())
    return path


def burst(call):
    """The median milliseconds of a short run of calls."""
    time.sleep(REST_SECONDS)
    call()
    seconds, end = [], time.perf_counter() + BURST_SECONDS
    while len(seconds) < 2 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return 1e3 * statistics.median(seconds)


def race(runners, rounds):
    """Each engine's lowest burst. After two rounds, its ways of calling that are plainly slower drop out."""
    best = {
        row: {name: dict.fromkeys(runner.calls, math.inf) for name, runner in engines.items()}
        for row, engines in runners.items()
    }
    for index in range(rounds):
        progress(f"round {index + 1} of {rounds}")
        for ways in (ways for engines in best.values() for ways in engines.values()):
            cutoff = math.inf if index < 2 else PLAINLY_SLOWER * min(ways.values())
            ways |= {call: min(lowest, burst(call)) for call, lowest in ways.items() if lowest <= cutoff}
    return {row: {name: min(ways.values()) for name, ways in engines.items()} for row, engines in best.items()}


def others_seconds():
    """The processor time that all other processes have taken so far."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK") - time.process_time()


def progress(message):
    print(message, file=sys.stderr, flush=True)


def main():
    parser = argparse.ArgumentParser("python tools/benchmark", description=__doc__)
    parser.add_argument("--only", metavar="PATTERN", help="print just the rows that match, such as '*masked'")
    parser.add_argument("--rounds", type=int, default=10)
    options = parser.parse_args()
    rows = [row for row in ROWS if fnmatch.fnmatch(str(row), options.only or "*")]
    if not rows:
        parser.error(f"no row matches; choose from: {'; '.join(map(str, ROWS))}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    tf.get_logger().setLevel("ERROR")
    warnings.filterwarnings("ignore", ".*GRUCell` is deprecated")

    with tempfile.TemporaryDirectory() as scratch:
        runners, stored = {}, {}
        for index, row in enumerate(rows):
            runners[row], stored[row] = runners_of(row, Path(scratch, str(index)))
        drift = None if options.only else formats.drift(saved(formats.LONG, Path(scratch)))
        footprints = {
            (workload, route): footprint.measure(workload, path, route, repeats=2)
            for workload in ([] if options.only else FOOTPRINTS)
            for path in [saved(workload, Path(scratch))]
            for route in footprint.ROUTES
        }
        start, taken = time.perf_counter(), others_seconds()
        times = race({**runners, None: {"empty": empty_request()}}, options.rounds)
        busy_cores = max(others_seconds() - taken, 0) / (time.perf_counter() - start)

    empty = times.pop(None)["empty"]
    by_format = {
        row: page.Formats(page.faster_peer(times[row]), {name: times[row].pop(name) for name in own}, own)
        for row, own in stored.items()
        if own
    }
    models = {row: times.pop(row) for row in rows if isinstance(row, WholeModel)}
    loops = {row: times.pop(row) for row in rows if isinstance(row, LoopModel)}
    print(page.machine(), f"Other processes used {busy_cores:.1f} cores meanwhile.")
    for table in filter(None, (models, loops, times)):
        print(f"\n{page.timing_table(table)}")
    if by_format:
        print(f"\n{page.formats_table(by_format)}")
    if not options.only:
        page.write(PAGE, models, loops, times, empty, footprints, by_format, drift)
        print(f"\nWrote {PAGE}")


main()
