"""The kernel with each weight format: a row's runners, the size of its IR, and its error."""

from typing import NamedTuple

import numpy as np
import openvino as ov
from calls import Runner, direct_calls
from engines import tensorflow
from footprint import compile_for_cpu
from workloads import Workload

import ov_gru_frontend
from ov_gru_frontend.checking.verdict import TOLERANCES

LONG = Workload(1, 10_000, 64, 128, "Keras")
STRETCH = 1_000  # steps, at either end of it


class Stored(NamedTuple):
    kilobytes: float
    error: float


def scaled_errors(actual, expected):
    return np.abs(actual - expected) / (1 + np.abs(expected))


def in_each_format(source, x, expected, folder, **options):
    """A Runner and a Stored for each format."""
    runners, stored = {}, {}
    for name, bound in TOLERANCES.items():
        ir = folder / f"{name}.xml"
        model = ov_gru_frontend.convert_model(source, target="kernel", weight_format=name, **options)
        ov.save_model(model, ir, compress_to_fp16=False)
        runners[name] = Runner(direct_calls(ir, {0: x}))
        error = np.max([scaled_errors(y.reshape(expected.shape), expected) for y in runners[name].results()])
        if not error <= bound:
            raise SystemExit(f"{name} weights are beyond their bound in {folder}")
        stored[name] = Stored((ir.stat().st_size + ir.with_suffix(".bin").stat().st_size) / 1024, error)
    return runners, stored


def drift(path):
    """For each format, the root mean square of the error at the start of LONG and at its end. `path` has its graph."""
    (expected, *_), errors = tensorflow(LONG, path).results(), {}
    for name in TOLERANCES:
        model = compile_for_cpu(ov_gru_frontend.convert_model(path, target="kernel", weight_format=name))
        squares = np.square(scaled_errors(model(LONG.inputs["x"])[0], expected)[0])
        errors[name] = np.sqrt(squares[:STRETCH].mean()), np.sqrt(squares[-STRETCH:].mean())
    return errors
