"""Tells whether the shapes that the user gave are why a conversion failed, by converting without them."""

from collections.abc import Callable
from dataclasses import replace

import openvino as ov

from ..errors import Error
from ..formats.cutting import describe_clash
from ..formats.selection import GivenInput
from ..formats.source import Source
from ..graph.names import name_of


def check_given_shapes(source: Source, convert: Callable[[Source], ov.Model | None], problem: str | None) -> None:
    """Raises Error if they are. `convert` gives None where it fails too.

    With no `problem` to quote, the failure may as well be the plugin's, so only a size that is built in counts.
    """
    selection = source.selection
    if all(item.shape is None and item.type is None for item in selection.inputs):
        return
    try:
        relaxed = source.choosing(
            replace(selection, inputs=tuple(GivenInput(i.name) for i in selection.inputs if i.name))
        )
        model = convert(relaxed)
        if model is None:
            return
        given = selection.named_inputs(map(name_of, model.inputs))
    except Error:
        return
    own = {name: port.get_partial_shape() for port in model.inputs for name in port.get_names() & given.keys()}
    clashes = {
        name: shape for name in own if (shape := given[name].shape) is not None and not own[name].compatible(shape)
    }
    if clashes:
        raise Error(describe_clash(own, clashes))
    if problem:
        raise Error(
            f"the shapes or types given with --input do not fit the model, which converts without them. {problem}"
        )
