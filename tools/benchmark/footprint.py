"""Conversion time and peak memory, each measured in a fresh process that runs this file and imports no TensorFlow."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import openvino as ov

import ov_gru_frontend

ROUTES = ("stock", "standard", "kernel")


def convert(path, route):
    return ov.convert_model(path) if route == "stock" else ov_gru_frontend.convert_model(path, target=route)


def compile_for_cpu(model, threads=2, library="standard"):
    core = ov.Core()
    core.add_extension(ov_gru_frontend.extension_path(library))
    return core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads})


def measure(workload, path, route, repeats):
    """Seconds to convert and save, peak MB meanwhile, and peak MB to load the IR and run it."""
    ir, x = path.with_suffix(".xml"), path.with_suffix(".npy")
    np.save(x, workload.inputs["x"])
    seconds, converting = min(_in_fresh_process("convert", path, route, ir) for _ in range(repeats))
    return seconds, converting, _in_fresh_process("run", ir, x)[1]


def _in_fresh_process(*arguments):
    return json.loads(subprocess.check_output([sys.executable, __file__, *arguments]))


def _convert_and_save(path, route, ir):
    ov.save_model(convert(path, route), ir, compress_to_fp16=False)


def _load_and_run(ir, x):
    compile_for_cpu(ir)(np.load(x))


if __name__ == "__main__":
    start = time.perf_counter()
    {"convert": _convert_and_save, "run": _load_and_run}[sys.argv[1]](*sys.argv[2:])
    # getrusage would count the parent's peak too.
    peak_kilobytes = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    print(json.dumps([time.perf_counter() - start, peak_kilobytes / 1024]))
