"""Turns TensorFlow's GRUs, and the LSTMs and simple RNNs beside them, into OpenVINO's sequence operations."""

from .openvino_glue import quiet_import  # noqa: F401  # isort: skip  (first: it is what imports OpenVINO)
from .commands.benchmarking import benchmark
from .commands.converting import convert
from .commands.inspection import inspect
from .commands.verification import verify
from .conversion import convert_model
from .errors import Error
from .openvino_glue.library import extension_path
from .report import Report
from .runner import compile_model
from .stages import fuse

__all__ = [
    "Error",
    "Report",
    "benchmark",
    "compile_model",
    "convert",
    "convert_model",
    "extension_path",
    "fuse",
    "inspect",
    "verify",
]
