"""Opens IR, and OpenVINO's models in memory."""

import re
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import NoReturn

import openvino as ov

from ..errors import Error
from ..openvino_glue.library import core_with_plugin
from ..openvino_glue.messages import cause
from .cutting import cut, shape_of_tensor
from .files import read_head
from .limits import check_nesting, check_nodes
from .source import Completion, Format, Request, Source, Translation, size_in

_BODY_TAGS = re.compile(rb"<(/?)(?:then_|else_)?body>")


@dataclass(frozen=True)
class ModelSource(Source):
    model: ov.Model

    def translate(self, complete: Completion, *, plugin: bool) -> Translation:
        return cut(self.model, self.selection)

    def built_in_size(self, name: str, axis: int) -> int | None:
        return size_in(shape_of_tensor(self.model, name), axis)

    def require_reference(self) -> NoReturn:
        raise Error("verifying needs the original model, and this is IR. Run `ov-gru verify MODEL IR`.")

    def reference(self, inputs: object, outputs: object, frozen: object) -> NoReturn:
        self.require_reference()


def _open(path: Path, request: Request) -> Source:
    request.refuse_signature()
    return ModelSource(request.selection, read_ir(path))


IR = Format(rb"(\xef\xbb\xbf)?\s*(<\?xml[^>]*>\s*)?(<!--.*?-->\s*)*<net\b", _open)


def is_ir(path: Path) -> bool:
    return IR.recognises(read_head(path))


def read_ir(path: Path) -> ov.Model:
    text = path.read_bytes()
    check_nodes(text.count(b"<layer "))
    check_nesting(max(accumulate(-1 if closing else 1 for closing in _BODY_TAGS.findall(text)), default=0))
    candidates = [path.with_suffix(ending) for ending in (".bin", ".BIN", ".Bin")]
    weights = next((file for file in candidates if file.exists()), candidates[0])
    has_weights = b'type="Const"' in text
    if has_weights:
        read_head(weights, f"its weights file {weights.name}")
    try:
        # From memory, so that endings do not matter and the result may be saved over these files.
        return core_with_plugin().read_model(text, weights.read_bytes() if has_weights else b"")
    except (RuntimeError, UnicodeDecodeError) as error:
        raise Error(f"the IR is truncated or damaged ({cause(error)}). Convert or copy it again.") from None
