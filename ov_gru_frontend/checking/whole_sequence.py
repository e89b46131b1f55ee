"""What a streaming model is held against: the result of its own framework for a whole sequence."""

from contextlib import closing, nullcontext
from dataclasses import dataclass

from ..conversion import Fused
from ..errors import Error
from ..formats.source import Arrays, Reference, Source, Translation
from ..graph.names import name_of
from ..streaming.reopening import with_open_time
from .chunks import Chunker
from .comparison import Difference, compare, worst
from .running import InferenceFailed, Runner

IN_CHUNKS = " (in chunks)"
_FIXED = "It was saved with a fixed number of frames. Build and save it with that size open."


class NoWholeSequence(Exception):
    """Why there is nothing to hold chunks against."""


def open_reference(source: Source, translation: Translation) -> "closing[Reference]":
    model = translation.model
    inputs = {name_of(port): port.get_element_type().to_dtype() for port in model.inputs}
    return closing(source.reference(inputs, [*map(name_of, model.outputs)], translation.frozen))


@dataclass(frozen=True)
class WholeSequence:
    chunker: Chunker
    inputs: Arrays
    expected: Arrays

    def differences(self, runner: Runner) -> list[Difference]:
        return compare([self.expected], [self.chunker.run(runner, self.inputs, self.expected)], IN_CHUNKS)


def whole_sequence(
    source: Source, unfused: Translation, own: Reference, fresh: Fused, chunker: Chunker, inputs: Arrays, bound: float
) -> WholeSequence:
    """`own` is the reference of `source`, which serves where time is open. Raises NoWholeSequence."""
    model, streaming, is_open = unfused.model, fresh.streaming, True
    try:
        if streaming.frames:
            source, is_open = with_open_time(source, model, streaming.real_axes)
        with open_reference(source, unfused) if streaming.frames else nullcontext(own) as reference:
            if model.get_sinks():
                reference.reset_state()
            whole = WholeSequence(chunker, inputs, reference(inputs))
    except Error as error:
        cure = f" {_FIXED}" if streaming.frames else ""
        raise NoWholeSequence(
            f"The model does not run on a longer sequence ({str(error).rstrip('.')}).{cure}"
        ) from None
    if streaming.frames:
        # A graph with that size built in may run on more frames, and mean something else by them.
        try:
            differences = whole.differences(Runner(fresh.model, "CPU", "f32", fresh.zero_states))
        except InferenceFailed:
            return whole
        has_other_shapes = any(difference.problem for difference in differences)
        if worst(differences) > bound and (has_other_shapes or streaming.idle_steps or not is_open):
            raise NoWholeSequence(f"The model does not take a longer sequence for more of the same. {_FIXED}")
    return whole
