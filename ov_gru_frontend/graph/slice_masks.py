"""The masks of a StridedSlice."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class SliceMasks(NamedTuple):
    """The places among the bounds at which each is set, in the order that `ops.strided_slice` takes them."""

    begin: set[int]
    end: set[int]
    new_axis: set[int]
    shrink_axis: set[int]
    ellipsis: set[int]

    @classmethod
    def of(cls, attributes: Mapping[str, Any]) -> "SliceMasks":
        """A Slice has none."""
        masks = (attributes.get(f"{name}_mask", ()) for name in cls._fields)
        return cls(*({place for place, flag in enumerate(mask) if flag} for mask in masks))

    def flags(self, places: Sequence[int]) -> list[list[int]]:
        """For a StridedSlice that has only these places."""
        return [[int(place in mask) for place in places] for mask in self]
