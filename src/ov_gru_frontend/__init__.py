"""Turns TensorFlow GRUs into OpenVINO's GRUCell and GRUSequence."""

from .errors import Error
from .fusion import fuse
from .library import extension_path
from .report import Report

__all__ = ["Error", "Report", "extension_path", "fuse"]
