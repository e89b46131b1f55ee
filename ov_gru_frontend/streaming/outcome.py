"""What came of making a model stream."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from ..errors import Error


class Hindrance(NamedTuple):
    layer: str
    reason: str

    def __str__(self) -> str:
        return f"{self.layer!r} sees one chunk at a time, so chunks differ from the whole sequence: {self.reason}"


class NotStreamable(Error):
    def __init__(self, layer: str, reason: str, cure: str = "Leave out --stateful, or cut the model.") -> None:
        super().__init__(f"{layer!r} cannot be streamed, as {reason}. {cure}")
        self.hindrance, self.cure = Hindrance(layer, reason), cure


class NoState(Error):
    def __init__(self, detail: str, other_cure: str = "") -> None:
        super().__init__(
            f"it has no recurrence or causal convolution over time, so there is no state to keep{detail}. "
            f"Leave out --stateful. {other_cure}".rstrip()
        )


@dataclass(frozen=True)
class Streaming:
    """Ports go by their place."""

    time_axes: Mapping[int, int | None]  # of the inputs that have time; None where a call is one frame, with no axis
    frames: int | None  # in each call; None where that is open
    hindrances: tuple[Hindrance, ...] = ()  # in the order of the graph
    reach: int = 0  # the buffers hold no more past frames than this, together
    interleaved: Mapping[int, int] = field(default_factory=dict)  # outputs that merge rows with time: each frame's size
    is_followed: bool = True  # False if no sizes were found to follow time with
    idle_steps: tuple[str, ...] = ()  # the recurrences that take one step in each call, and yet not over time

    @property
    def real_axes(self) -> dict[int, int]:
        """Of the inputs that have an axis for time."""
        return {place: axis for place, axis in self.time_axes.items() if axis is not None}
