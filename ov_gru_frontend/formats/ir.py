"""Opens IR, and OpenVINO's models in memory."""

from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import openvino as ov

from ..errors import Error
from ..graph.bodies import all_nodes
from ..openvino_glue.library import core_with_plugin
from ..openvino_glue.messages import cause
from .cutting import cut, shape_of_tensor
from .files import read_head
from .ir_outline import IrOutline, outline_of
from .limits import check_nesting, check_nodes
from .source import Format, Request, Source, Translation, size_in


@dataclass(frozen=True)
class ModelSource(Source):
    model: ov.Model

    def translate(self, *, plugin: bool = True) -> Translation:
        return cut(self.model, self.selection)

    def built_in_size(self, name: str, axis: int) -> int | None:
        return size_in(shape_of_tensor(self.model, name), axis)

    def require_reference(self) -> NoReturn:
        raise Error("verifying needs the original model, and this is IR. Run `ov-gru verify MODEL IR`.")

    def reference(self, inputs: object, outputs: object, frozen: object) -> NoReturn:
        self.require_reference()


def _open(path: Path, request: Request) -> Source | None:
    outline = outline_of(text := path.read_bytes())
    if not outline.is_ir:
        return None
    request.refuse_signature()
    return ModelSource(request.selection, _read(path, text, outline))


IR = Format(rb"(\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*<", _open)  # any XML


def read_outline(path: Path) -> IrOutline:
    """A blank one for a file that is no XML."""
    return outline_of(path.read_bytes()) if IR.recognises(read_head(path)) else IrOutline()


def read_ir(path: Path) -> ov.Model:
    return _read(path, text := path.read_bytes(), outline_of(text))


def weights_of(path: Path) -> Path:
    candidates = [path.with_suffix(ending) for ending in (".bin", ".BIN", ".Bin")]
    return next((file for file in candidates if file.exists()), candidates[0])


def _read(path: Path, text: bytes, outline: IrOutline) -> ov.Model:
    check_nodes(outline.layers)
    check_nesting(outline.levels)
    weights = weights_of(path)
    if outline.has_weights:
        read_head(weights, f"its weights file {weights.name}")
    try:
        # From memory, so that endings do not matter and the result may be saved over these files.
        model = core_with_plugin().read_model(text, weights.read_bytes() if outline.has_weights else b"")
    except (RuntimeError, UnicodeDecodeError) as error:
        raise Error(f"the IR is truncated or damaged ({cause(error)}). Convert or copy it again.") from None
    try:
        for node in all_nodes(model):  # Python decodes a name only when it is asked for
            node.get_friendly_name(), [output.get_names() for output in node.outputs()]
    except UnicodeDecodeError:
        raise Error("a name in the IR is not in the encoding that the file declares. Save it as UTF-8.") from None
    return model
