"""What to tell of a model that needs other flags. Only a TensorFlow graph says enough for a guess."""

from contextlib import suppress
from dataclasses import replace

import openvino as ov

from ..errors import Error
from ..formats.keras.layered_source import LayeredSource
from ..formats.selection import GivenInput, PortSelection
from ..formats.source import Source, Untranslatable
from ..formats.tensorflow.boundary import TrainingGraph, resolve, wanted_tensors
from ..formats.tensorflow.ends import FEEDERS
from ..formats.tensorflow.graph_source import GraphSource
from ..formats.tensorflow.staging import StagedGraph
from ..formats.tensorflow.text import text_sources
from .graph_cuts import suggest_cuts, switches
from .training import Network


def obstacle_in(source: Source) -> str | None:
    """Why the model had better get other flags, even if it translates."""
    if not isinstance(source, GraphSource):
        return None
    outline, boundary = source.staged.outline, resolve(source.staged, source.selection)
    needed = outline.upstream(wanted_tensors(source.staged, boundary), boundary.fed)
    if any(node.name in needed for node in outline.with_op(*FEEDERS)):
        return "it reads from an iterator or a queue, which OpenVINO does not have."
    names = ", ".join(map(repr, switches(source.staged, source.selection)))
    return f"it can still run as in training, by {names}." if names else None


def suggest_part(source: Source) -> Source | None:
    """The same model, with flags that were tried and that translate."""
    if not isinstance(source, GraphSource):
        return None
    if isinstance(source, LayeredSource) and source.trace and text_sources(source.staged.outline):
        with suppress(Error):
            if cuts := _behind_text(source.trace(source.selection, every_layer=True), source.selection):
                part = GraphSource.traced(source.trace, cuts)
                if further := suggest_part(part):  # as for text at the other end
                    return further
                part.translate()
                return part
    cuts = suggest_cuts(source.staged, source.selection)
    return source.of(source.staged, cuts) if cuts else None


def cure_for(error: Untranslatable, source: Source) -> str:
    """For where no flags are found that work."""
    if not (isinstance(error, TrainingGraph) and isinstance(source, GraphSource)):
        return error.cure
    guesses = ", ".join(Network(source.staged.outline).outputs()[:5]) or "none found"
    return f"Name its outputs with --output (candidates: {guesses})."


def _behind_text(staged: StagedGraph, selection: PortSelection) -> PortSelection | None:
    """With an input at each first layer that gives numbers, short of any layer that has weights."""
    outline, text = staged.outline, text_sources(staged.outline)
    named = selection.named_inputs(name for name in staged.inputs if name not in selection.freeze)
    cuts = {name: tensor for name, tensor in staged.layers.items() if name in named}
    for name, tensor in staged.layers.items():
        front = outline.upstream([tensor], cuts.values())
        is_numeric = outline.declared_type(tensor) not in (None, ov.Type.string)
        if is_numeric and not front.isdisjoint(text) and front.isdisjoint(staged.captured_variables):
            cuts[name] = tensor
    needed = outline.upstream((port.tensor for port in resolve(staged, selection).outputs), cuts.values())
    read = {tensor for name in needed for tensor in outline.nodes[name].inputs}
    cut_off = {name for name, tensor in (*staged.inputs.items(), *cuts.items()) if tensor not in read}
    new = {name: GivenInput(name, outline.declared_shape(cuts[name])) for name in cuts if name not in named}
    inputs = [replace(item, name=name) for name, item in (named | new).items() if name not in cut_off]
    return replace(selection, inputs=tuple(inputs)) if new.keys() - cut_off else None
