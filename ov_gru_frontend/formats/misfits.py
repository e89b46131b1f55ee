"""Tells whether the shapes that the user gave are why a conversion failed, by converting without them."""

from collections.abc import Callable
from dataclasses import replace

import openvino as ov

from ..errors import Error
from ..graph.names import name_of
from .selection import Input
from .source import Source


def check_given_shapes(source: Source, convert: Callable[[Source], ov.Model | None], problem: str | None) -> None:
    """Raises Error if they are. `convert` gives None where it fails too.

    With no `problem` to quote, the failure may as well be the plugin's, so only a size that is built in counts.
    """
    selection = source.selection
    if all(item.shape is None and item.type is None for item in selection.inputs):
        return
    try:
        relaxed = source.choosing(replace(selection, inputs=tuple(Input(i.name) for i in selection.inputs if i.name)))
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


def describe_clash(own: dict[str, ov.PartialShape], given: dict[str, ov.PartialShape]) -> str:
    facts = ", and ".join(f"{name!r} as {own[name]}, not as {shape}" for name, shape in given.items())
    if any(own[name].rank != shape.rank for name, shape in given.items()):
        return f"the model takes {facts}. Give --input that many axes."
    return (
        f"the model takes {facts}, and has those sizes built in. Give them to --input as they are. "
        "For another batch or length, export the model again with that size left open."
    )
