"""`ov-gru verify`: TensorFlow against OpenVINO."""

import os
from pathlib import Path
from typing import Any, Unpack

import openvino as ov

from ..checking.ports import name_of
from ..checking.samples import Data
from ..checking.trial import run_trial
from ..checking.verdict import Settings, Verification
from ..conversion import naming, open_job
from ..errors import Error
from ..formats.ir import is_ir, read_ir
from ..options import Options, showing_options


@showing_options
def verify(
    model: Any,
    ir: str | os.PathLike[str] | ov.Model | None = None,
    *,
    device: str = "CPU",
    precision: str = "f32",
    data: Data | None = None,
    seed: int = 0,
    tolerance: float | None = None,
    **options: Unpack[Options],
) -> Verification:
    """Compares TensorFlow's results for `model` with OpenVINO's, for `ir` or else for a fresh conversion.

    `data` is a .npz file or a mapping with one array for each input; without it, inputs are drawn from `seed`.
    `options` are those of `convert_model`.
    """
    settings = Settings(device, precision, data, seed, tolerance)
    candidate = None if ir is None else _read_ir(ir)
    if candidate is not None:  # its ports tell where it was cut
        inputs = [(name_of(port), port.get_partial_shape(), port.get_element_type()) for port in candidate.inputs]
        options["input"] = inputs if options.get("input") is None else options["input"]
        options["output"] = options.get("output") or [name_of(port) for port in candidate.outputs]
    with open_job(model, **options) as job:
        return run_trial(job, candidate, settings)


def _read_ir(ir: str | os.PathLike[str] | ov.Model) -> ov.Model:
    if isinstance(ir, ov.Model):
        return ir
    with naming(ir):
        if not is_ir(Path(ir)):
            raise Error("this is not IR. Give the TensorFlow model first, and the .xml file second.")
        return read_ir(Path(ir))
