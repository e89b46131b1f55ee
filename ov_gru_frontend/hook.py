"""Makes `ovc --extension` fuse. The extension library calls `install` when a Python process loads it."""

import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import openvino as ov

from .errors import Error
from .formats.frontends import ModelFile, as_path, finish_for_ovc
from .formats.onnx.source import OnnxFile
from .formats.source import Translation
from .formats.tensorflow.ovc_input import translate_graph
from .formats.tflite.source import TfliteFile
from .openvino_glue import interception
from .openvino_glue.interception import Converted, Hook, Loaded, Notes, Prepared
from .stages import Stages
from .targets.table import find_target

if TYPE_CHECKING:  # the hook must load, and tell of that, in an OpenVINO that lacks them
    from openvino.frontend import FrontEnd

_FILES: dict[str, Callable[[Path], ModelFile]] = {TfliteFile.frontend: TfliteFile, OnnxFile.frontend: OnnxFile}


def install(take_notes_address: int, library: str) -> None:
    interception.install(take_notes_address, library, Hook(_prepare, _convert, _translated))


def _prepare(frontend: "FrontEnd", source: Any) -> Prepared | None:
    if (kind := _FILES.get(frontend.get_name())) is None:
        return None
    with ExitStack() as scratch:
        folder = Path(scratch.enter_context(tempfile.TemporaryDirectory(prefix="ov-gru-")))
        file = kind(as_path(source, folder))
        return Prepared(str(file.prepare(frontend, folder)), partial(finish_for_ovc, file), scratch.pop_all())


def _convert(loaded: Loaded, translate: Callable[[], ov.Model]) -> Converted:
    if loaded.prepared:
        with loaded.prepared.scratch:
            translation = loaded.prepared.finish(translate())
    else:
        translation = translate_graph(loaded, translate)
    return _fuse_and_tell(replace(translation, declared=loaded.declared_shapes(translation.model)), loaded.library)


def _translated(model: ov.Model, notes: Notes, declared: Mapping[str, ov.PartialShape]) -> Converted:
    if notes.drops_writes:
        raise Error(
            "the model writes to variables, and this conversion would drop every such write. "
            "Convert it with `ov-gru convert` or `ov_gru_frontend.convert_model`."
        )
    return _fuse_and_tell(Translation(model, declared=declared), notes.library)


def _fuse_and_tell(translation: Translation, library: str) -> Converted:
    """For the target of the library that took part."""
    stages = Stages(translation, find_target(*library.split()))
    kept = (f"{variable.name!r} lasts from call to call, until reset_state()" for variable in translation.variables)
    for line in (*stages.fuse().report.lines(), *kept):
        sys.stderr.write(f"ov-gru: {line}\n")  # in one piece, as threads may convert at once
    return stages.model, stages.safeguard
