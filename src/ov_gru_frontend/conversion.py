"""The whole way from a model of any format to a fused `ov.Model`."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import openvino as ov
from numpy.typing import ArrayLike
from openvino._offline_transformations import apply_fused_names_cleanup, apply_moc_transformations

from .fusion import find_target, fuse_with
from .loading.boundary import resolve
from .loading.formats import open_model
from .loading.ir import cut
from .loading.selection import Selection
from .loading.translation import translate


def convert_model(
    model: Any,
    *,
    input: Any = None,
    output: str | Sequence[str] | None = None,
    freeze: Mapping[str, ArrayLike] | None = None,
    target: str = "standard",
) -> ov.Model:
    """Converts a TensorFlow model and fuses its GRUs."""
    selection, lowering = Selection.of(input, output, freeze), find_target(target)
    with tempfile.TemporaryDirectory() as scratch:
        source = open_model(model, selection, Path(scratch), signature=None, allow_code=False)
        if isinstance(source, ov.Model):
            converted = cut(source, selection)
        else:
            converted = translate(source, resolve(source, selection)).model
    fuse_with(converted, lowering)
    apply_moc_transformations(converted, cf=False, smart_reshape=True)
    apply_fused_names_cleanup(converted)
    return converted
