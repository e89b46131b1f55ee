"""`ov-gru verify`: TensorFlow against OpenVINO."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import openvino as ov

from ..checking.comparison import MISSING
from ..checking.pairing import Ambiguous, Pairs, pair
from ..checking.samples import Data, read_data
from ..checking.trial import run_trial
from ..checking.verdict import Settings, Verification
from ..conversion import Job, naming, open_job
from ..errors import Error
from ..formats.ir import read_ir, read_outline
from ..graph.names import name_of
from ..options import Options, showing_options
from ..streaming.ports import state_ports, was_streamed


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
    if ir is None:
        with open_job(model, device, **options) as job:
            return run_trial(job, None, settings)
    candidate = _read_ir(ir)
    options["windowed"] = options.get("windowed") or was_streamed(candidate)  # IR is judged, and not refused
    options["explicit_state"] = options.get("explicit_state") or bool(state_ports(candidate))
    try:
        result = _verify_ir(model, candidate, settings, options)
    except Error:
        if not any(pairs := _find_pairs(model, candidate, options)):
            raise
    else:
        lacks_output = any(difference.problem == MISSING for difference in result.outputs)
        if not lacks_output or not any(pairs := _find_pairs(model, candidate, options)):
            return result
    if data is not None:  # which may have either name for an input
        names = {name: own for name, own in pairs.inputs.items() if name not in pairs.inputs.values()}
        settings = replace(settings, data={names.get(key, key): value for key, value in read_data(data).items()})
    result = _verify_ir(model, pairs.renamed(candidate), settings, options)
    return replace(result, notes=(*result.notes, *pairs.notes()))


def _verify_ir(model: Any, candidate: ov.Model, settings: Settings, options: Options) -> Verification:
    """Its ports tell where it was cut."""
    outputs = options.get("output") or [*map(name_of, _own_ports(candidate)[1])]
    with open_job(model, **_with_inputs_of(candidate, options) | {"output": outputs}) as job:
        return run_trial(job, candidate, settings)


def _own_ports(candidate: ov.Model) -> tuple[list[ov.Output], list[ov.Output]]:
    """Its inputs and outputs, less those of explicit states."""
    states = state_ports(candidate)
    inputs = [port for port in candidate.inputs if name_of(port) not in states]
    return inputs, [port for port in candidate.outputs if name_of(port) not in states.values()]


def _with_inputs_of(candidate: ov.Model, options: Options) -> Options:
    inputs = [(name_of(port), port.get_partial_shape(), port.get_element_type()) for port in _own_ports(candidate)[0]]
    return options | {"input": inputs} if options.get("input") is None else options


def _find_pairs(model: Any, candidate: ov.Model, options: Options) -> Pairs:
    """Empty where names are not what is wrong."""
    for tried in (options, _with_inputs_of(candidate, options)):  # a model may need a cut, or shapes
        try:
            with open_job(model, **tried) as job:
                return _pairs_in(job, candidate)
        except Ambiguous as error:
            raise error from None
        except Error:
            continue
    return Pairs({}, {})


def _pairs_in(job: Job, candidate: ov.Model) -> Pairs:
    selection, own = job.source.selection, job.translate().model

    def is_tensor(name: str) -> bool:
        try:
            replace(job, source=job.source.choosing(replace(selection, outputs=(name,)))).translate()
        except Error:
            return False
        return True

    inputs, outputs = _own_ports(candidate)
    places = {item.name: place for place, item in enumerate(selection.inputs)}
    own_inputs = sorted(own.inputs, key=lambda port: places.get(name_of(port), len(places)))
    is_listed = all(name_of(port) in places for port in own_inputs)
    return Pairs(
        pair("input", inputs, own_inputs, is_tensor, in_order=is_listed),
        pair("output", outputs, own.outputs, is_tensor, in_order=bool(selection.outputs)),
    )


def _read_ir(ir: str | os.PathLike[str] | ov.Model) -> ov.Model:
    if isinstance(ir, ov.Model):
        return ir
    with naming(ir):
        if not read_outline(Path(ir)).is_ir:
            raise Error("this is not IR. Give the TensorFlow model first, and the .xml file second.")
        return read_ir(Path(ir))
