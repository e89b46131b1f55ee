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
    import numpy as np
    import page
    import tensorflow as tf
    from engines import ENGINES, empty_request
    from whole_models import WHOLE_MODELS, WholeModel
    from workloads import SHAPES, WORKLOADS, Workload
except ImportError as error:
    sys.exit(f'{error}. Run `pip install ".[benchmark]"` in the checkout.')

PAGE = Path(__file__).parents[2] / "docs" / "performance.md"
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
    progress(f"checking {row}")
    folder.mkdir()
    if isinstance(row, WholeModel):
        return checked(row, *row.runners(folder))
    path = saved(row, folder)
    runners = {name: runner for name, engine in ENGINES.items() if (runner := engine(row, path))}
    return checked(row, runners, runners["TensorFlow"].results()[0])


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
    rows = [row for row in (*WHOLE_MODELS, *WORKLOADS) if fnmatch.fnmatch(str(row), options.only or "*")]
    if not rows:
        parser.error(f"no row matches; choose from: {'; '.join(map(str, (*WHOLE_MODELS, *WORKLOADS)))}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    tf.get_logger().setLevel("ERROR")
    warnings.filterwarnings("ignore", ".*GRUCell` is deprecated")

    with tempfile.TemporaryDirectory() as scratch:
        runners = {row: runners_of(row, Path(scratch, str(index))) for index, row in enumerate(rows)}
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
    models = {row: times.pop(row) for row in rows if isinstance(row, WholeModel)}
    print(page.machine(), f"Other processes used {busy_cores:.1f} cores meanwhile.")
    for table in filter(None, (models, times)):
        print(f"\n{page.timing_table(table)}")
    if not options.only:
        page.write(PAGE, models, times, empty, footprints)
        print(f"\nWrote {PAGE}")


main()
