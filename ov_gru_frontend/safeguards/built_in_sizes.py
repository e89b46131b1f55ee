"""A size that a model was exported with is changed only where that is proven right: by `--input`, or by a reshape."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial
from types import MappingProxyType

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..analysis.open_sizes import Axis, obstacle_to_opening, shapes_with
from ..errors import Error
from ..formats.cutting import check_widths, describe_clash
from ..formats.source import size_in
from ..graph.build import integers
from ..graph.editing import insert_after, keeping_output_names
from ..graph.names import name_of

_ADVICE = "built in; convert again for another"


class BuiltInSizes:
    def __init__(self, model: ov.Model, declared: Mapping[str, ov.PartialShape] = MappingProxyType({})) -> None:
        """`model` is not fused yet, as fusion drops what does nothing at today's sizes.

        `declared` has the shapes that inputs had before they were given others.
        """
        self._original = model.clone()
        self._declared: list[ov.PartialShape] = []
        self._sizes: dict[Axis, int] = {}
        for place, port in enumerate(model.inputs):
            given = port.get_partial_shape()
            shape = next((declared[name] for name in sorted(port.get_names()) if name in declared), given)
            axes = range(len(shape)) if shape.rank.is_static and shape.rank == given.rank else ()
            self._sizes |= {(place, axis): size for axis in axes if (size := size_in(shape, axis)) is not None}
            self._declared.append(ov.PartialShape(shape))

    def check_changes(self, model: ov.Model, proven: Collection[Axis] = ()) -> None:
        """Raises Error unless the model takes the sizes that it has now."""
        changed = {
            axis: size for axis, size in self._sizes.items() if _size(model, axis) != size and axis not in proven
        }
        if changed and (obstacle := obstacle_to_opening(self._original, changed)):
            own = {name_of(model.input(place)): self._declared[place] for place, _ in changed}
            given = {name_of(model.input(place)): model.input(place).get_partial_shape() for place, _ in changed}
            raise Error(f"{obstacle} may hold only for the size that was exported: {describe_clash(own, given)}")

    def pin(self, model: ov.Model) -> None:
        """Makes `model.reshape` fail for the sizes that it must not change."""
        pinned: dict[int, dict[int, int]] = {}
        for (place, axis), size in self._sizes.items():
            if self._needs_a_pin(model, (place, axis), size):
                pinned.setdefault(place, {})[axis] = size
        with keeping_output_names(model):
            for place, sizes in pinned.items():
                insert_after(model.input(place), partial(_held, sizes=sizes))

    def _needs_a_pin(self, model: ov.Model, axis: Axis, size: int) -> bool:
        groups, is_last = self._groups(axis), axis[1] + 1 == len(self._declared[axis[0]])
        return (
            _size(model, axis) == size
            and (not is_last or any(_accepts(model, group, size) for group in groups))
            and all(obstacle_to_opening(self._original, dict.fromkeys(group, size)) for group in groups)
        )

    def _groups(self, axis: Axis) -> list[set[Axis]]:
        """It alone, and with the axis of each other input that is likeliest to change with it."""
        alike = [other for other, size in self._sizes.items() if size == self._sizes[axis] and other[0] != axis[0]]
        nearest = dict(sorted(alike, key=lambda other: -abs(other[1] - axis[1])))
        return [{axis}, {axis, *nearest.items()}] if nearest else [{axis}]


def _size(model: ov.Model, axis: Axis) -> int | None:
    return size_in(model.input(axis[0]).get_partial_shape(), axis[1])


def _accepts(model: ov.Model, axes: Collection[Axis], size: int) -> bool:
    """Whether OpenVINO takes another size. It does not for the width of a layer's input, which so needs no pin."""
    for other in {1, size + 1, 2 * size} - {size}:
        trial = model.clone()
        with suppress(RuntimeError):
            trial.reshape(shapes_with(model, axes, ov.Dimension(other)))
            check_widths(trial)
            return True
    return False


def is_pin(node: ov.Node) -> bool:
    """Whether it is what `pin` has put behind an input. It gives that input at any size that the model accepts."""
    return bool(node.get_type_name() == "Slice" and _ADVICE in node.input_value(1).get_node().get_friendly_name())


def _held(value: ov.Output, sizes: Mapping[int, int]) -> ov.Output:
    """`value[0:]`, by a 0 from a split that is valid only at these sizes. It folds away where they are static."""
    own = ops.gather(ops.shape_of(value), integers([*sizes]), integers(0))
    is_kept = ops.reduce_min(ops.convert(ops.equal(own, integers([*sizes.values()])), "i64"), integers([0]), True)
    start = ops.variadic_split(integers([0]), integers(0), ops.subtract(integers([2]), is_kept))
    facts = " and ".join(f"{size} on axis {axis}" for axis, size in sizes.items())
    start.set_friendly_name(f"{name_of(value)} has the size {facts} {_ADVICE}")
    return ops.slice(value, start, integers([np.iinfo(np.int64).max]), integers([1]), integers([0])).output(0)
