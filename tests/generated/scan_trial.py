"""Converts a drawn loop for the kernel, and compares its results with NumPy's."""

import re
from itertools import pairwise

import numpy as np
from scans import TOLERANCES, Step, distance

from ov_gru_frontend import Error, compile_model
from ov_gru_frontend.calling.wiring import wiring_of
from ov_gru_frontend.conversion import open_job
from ov_gru_frontend.openvino_glue.library import core_with_plugin

_ONE_ROW = re.compile(r"axis 0 of x\d+ (to be (1, as|\d+, as .* got 1\b)|has \d+ built in, and is 1\b)")


def check(scan):
    """Raises on any failure. Returns what became of the loop."""
    step = Step(scan)
    options = {"target": "kernel", "stateful": scan.is_streamed, "weight_format": scan.weight_format}
    try:
        with open_job(step.model(), **options) as job:
            model, report, *_ = job.fuse()
    except Error as error:
        assert scan.is_streamed and "cannot be streamed" in str(error), f"refused: {error}"
        return f"not streamed: {_general(str(error).partition('cannot be streamed')[2])}"
    assert not report.faults, f"a fault: {report.faults[0].traceback}"
    if any(node.get_type_name() in ("Loop", "TensorIterator") for node in model.get_ops()):
        return f"left: {_general(report.refused[0].reason) if report.refused else 'it is no recurrence'}"

    calls = [_compiled(model, scan, threads) for threads in ((1, 2) if scan.is_large else (1,))]
    try:
        compared = sum(_compare(step, scan, calls, feed) for feed in step.feeds)
    except RuntimeError as error:  # no conversion can know how many rows an open start will have
        if step.may_widen and scan.is_open and _ONE_ROW.search(str(error)):
            return "a call refuses a start of one row"
        raise
    if not compared:
        return "nothing to compare"
    if all(finding.kind != "scan" for finding in report.fused):
        return "known cells"
    return "scan" if wiring_of(model) else "scan, with other nodes"


def _general(reason):
    return re.sub(r"'[^']*'|\[[^]]*\]|\d+", "_", reason).strip(" :")[:110]


def _compiled(model, scan, threads):
    """A request of one thread raises its errors only if it has no stream."""
    config = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
    if scan.is_direct:
        return compile_model(model, config=config)
    return core_with_plugin().compile_model(model, "CPU", config | ({"NUM_STREAMS": 0} if threads == 1 else {}))


def _compare(step, scan, calls, feed):
    """Returns how many outputs with elements it has compared."""
    if scan.is_streamed and not feed[0].size:
        return 0
    wanted, is_exact = step.reference(feed)
    try:
        runs = [_streamed(step, call, feed) if scan.is_streamed else call(feed).to_tuple() for call in calls]
    except RuntimeError as error:
        if "integers below 16777216" in str(error) and not is_exact:
            return 0
        raise
    where = f"for inputs of {[own.shape for own in feed]}"
    for at, (own, actual, *others) in enumerate(zip(wanted, *runs, strict=True)):
        assert all(other.tobytes() == actual.tobytes() for other in others), f"threads differ: output {at} {where}"
        if own is None or (step.are_joined[at] and not own.size and not actual.size):
            continue
        if step.may_widen and (len(own), len(actual)) == (1, len(feed[0])):  # a scan broadcasts such a start at once
            own = np.repeat(own, len(actual), 0)
        assert actual.shape == own.shape, f"wrong shape: output {at} is {actual.shape}, not {own.shape}, {where}"
        error = distance(actual, own)
        assert error < TOLERANCES[scan.weight_format], f"wrong values: output {at} is off by {error} {where}"
    return sum(own is not None and own.size > 0 for own in wanted)


def _streamed(step, call, feed):
    call.reset_state()
    length, chunks = feed[0].shape[1], []
    for start, stop in pairwise(sorted({0, 1, length // 2, length})):
        chunk = [own[:, start:stop] if has else own for own, has in zip(feed, step.has_steps, strict=True)]
        chunks.append(call(chunk).to_tuple())
    return [
        np.concatenate(own, 1) if is_joined else own[-1]
        for is_joined, *own in zip(step.are_joined, *chunks, strict=True)
    ]
