"""Runs IRs of keyword_spotter.pb, and shows their error against TensorFlow's recorded result and their speed.

python examples/compare.py stock.xml fused.xml
"""

import os
import sys
import time
from collections import Counter
from pathlib import Path

os.environ["CI"] = "true"  # keeps OpenVINO's telemetry off

import numpy as np
import openvino as ov

TOLERANCE = 1e-4
ROUNDS, CALLS = 20, 20


def milliseconds(request: ov.InferRequest) -> float:
    start = time.perf_counter()
    for _ in range(CALLS):
        request.infer()
    return (time.perf_counter() - start) / CALLS * 1e3


def main(paths: list[str]) -> int:
    recorded = np.load(Path(__file__).with_name("keyword_spotter.npz"))
    core = ov.Core()  # with no plugin: the fused IR is standard
    models = [core.read_model(path) for path in paths]
    compiled = [core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"}) for model in models]
    requests = [model.create_infer_request() for model in compiled]
    errors = [np.abs(request.infer([recorded["features"]])[0] - recorded["scores"]).max() for request in requests]
    # The models take turns, so that a busy machine slows all alike.
    times = np.median([[milliseconds(request) for request in requests] for _ in range(ROUNDS)], axis=0)

    print(f"\n{'IR':24}{'Loop':>6}{'GRUSequence':>13}{'error':>10}{'ms':>8}{'speed-up':>10}")
    for path, model, error, taken in zip(paths, models, errors, times, strict=True):
        counts = Counter(node.get_type_name() for node in model.get_ops())
        print(f"{path:24}{counts['Loop']:6}{counts['GRUSequence']:13}{error:10.0e}{taken:8.2f}{times[0] / taken:9.1f}x")
    return 0 if all(error <= TOLERANCE for error in errors) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]) if sys.argv[1:] else __doc__)
