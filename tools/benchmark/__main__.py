"""Times every engine on every workload, and rewrites the figures of docs/performance.md, which gives the method."""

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
    from workloads import SHAPES, WORKLOADS, Workload
except ImportError as error:
    sys.exit(f'{error}. Run `pip install ".[benchmark]"` in the checkout.')

PAGE = Path(__file__).parents[2] / "docs" / "performance.md"
FOOTPRINTS = [Workload(*SHAPES[0], "Keras"), Workload(*SHAPES[-1], "TF1")]
TOLERANCE = 1e-4
BURST_SECONDS = 0.06
REST_SECONDS = 0.06  # the last engine's idle threads still spin


def checked_runners(workload, path):
    runners = {name: runner for name, engine in ENGINES.items() if (runner := engine(workload, path))}
    expected = runners["TensorFlow"].result()
    for name, runner in runners.items():
        actual = runner.result()
        if actual.shape != expected.shape or not np.allclose(actual, expected, TOLERANCE, TOLERANCE):
            sys.exit(f"{name} disagrees with TensorFlow on {workload}")
    return runners


def burst(runner):
    """The median milliseconds of a short run of calls."""
    time.sleep(REST_SECONDS)
    runner.call()
    seconds, end = [], time.perf_counter() + BURST_SECONDS
    while len(seconds) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        runner.call()
        seconds.append(time.perf_counter() - start)
    return 1e3 * statistics.median(seconds)


def race(runners, empty_runner, rounds):
    times, empty = {workload: dict.fromkeys(row, math.inf) for workload, row in runners.items()}, math.inf
    for index in range(rounds):
        progress(f"round {index + 1} of {rounds}")
        empty = min(empty, burst(empty_runner))
        for workload, row in runners.items():
            for name, runner in row.items():
                times[workload][name] = min(times[workload][name], burst(runner))
    return times, empty


def others_seconds():
    """The processor time that all other processes have taken so far."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK") - time.process_time()


def progress(message):
    print(message, file=sys.stderr, flush=True)


def main():
    parser = argparse.ArgumentParser("python tools/benchmark", description=__doc__)
    parser.add_argument("--only", metavar="PATTERN", help="print just the rows that match, such as '*masked'")
    parser.add_argument("--rounds", type=int, default=12)
    options = parser.parse_args()
    workloads = [workload for workload in WORKLOADS if fnmatch.fnmatch(str(workload), options.only or "*")]
    if not workloads:
        parser.error(f"no row matches; choose from: {'; '.join(map(str, WORKLOADS))}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    tf.get_logger().setLevel("ERROR")
    warnings.filterwarnings("ignore", ".*GRUCell` is deprecated")

    with tempfile.TemporaryDirectory() as scratch:
        runners, footprints = {}, {}
        for index, workload in enumerate(workloads):
            progress(f"checking {workload}")
            path = Path(scratch, f"{index}.pb")
            path.write_bytes(workload.graph.SerializeToString())
            runners[workload] = checked_runners(workload, path)
            if workload in FOOTPRINTS and not options.only:
                for route in footprint.ROUTES:
                    footprints[workload, route] = footprint.measure(workload, path, route, repeats=3)
        start, taken = time.perf_counter(), others_seconds()
        times, empty = race(runners, empty_request(WORKLOADS[0]), options.rounds)
        busy_cores = max(others_seconds() - taken, 0) / (time.perf_counter() - start)

    print(f"{page.machine(busy_cores)}\n\n{page.timing_table(times, ENGINES)}")
    if not options.only:
        page.write(PAGE, times, ENGINES, empty, footprints, busy_cores)
        print(f"\n{page.summary(times, empty)}\n\nWrote {PAGE}")


main()
