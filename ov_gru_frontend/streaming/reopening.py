"""Opens the number of frames again, where `--input` or a model's author has fixed it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import openvino as ov

from ..formats.selection import GivenInput
from ..formats.source import Source, size_in
from ..graph.names import name_of
from .outcome import Streaming


def with_open_time(source: Source, model: ov.Model, time_axes: Mapping[int, int]) -> tuple[Source, bool]:
    """The source of `model` with those axes of its inputs left open, and whether it was written to allow that."""
    opened = _with_sizes(source, model, time_axes, lambda name, axis: None)
    return opened, all(opened.built_in_size(name_of(model.input(at)), axis) is None for at, axis in time_axes.items())


def with_own_time(source: Source, model: ov.Model, time_axes: Mapping[int, int]) -> Source:
    return _with_sizes(source, model, time_axes, source.declared_size)


def with_frames(source: Source, model: ov.Model, time_axes: Mapping[int, int], frames: int) -> Source | None:
    """None if it has another number built in."""
    other = _with_sizes(source, model, time_axes, lambda name, axis: frames)
    sizes = (other.built_in_size(name_of(model.input(at)), axis) for at, axis in time_axes.items())
    return other if all(size in (None, frames) for size in sizes) else None


def has_other_size_built_in(source: Source, model: ov.Model, axes: Mapping[int, int]) -> bool:
    ports = ((model.input(place), axis) for place, axis in axes.items())
    return any(
        source.built_in_size(name_of(port), axis) not in (None, size_in(port.get_partial_shape(), axis))
        for port, axis in ports
    )


def resized_time(source: Source, model: ov.Model) -> dict[int, int]:
    """The axes whose size `--input` has changed, other than a batch. Nobody does that but to time."""
    return next(_alike(_shapes(model), [_resized_axes(source, port) for port in model.inputs]), {})


class Openings(NamedTuple):
    """Where the inputs may have time, likeliest first."""

    given: list[dict[int, int]]  # axes that the model leaves open, or that `--input` changes
    first_axes: dict[int, int]  # the same for a time-major model, though they are likelier to be a batch
    guessed: list[dict[int, int]]


def axes_to_open(source: Source, model: ov.Model) -> Openings:
    """There are none if time is open already."""
    shapes = _shapes(model)
    if any(shape.rank.is_dynamic or any(size.is_dynamic for size in shape[1:]) for shape in shapes):
        return Openings([], {}, [])
    declared = _alike(shapes, [_open_axes(source, port) for port in model.inputs])
    given, first_axes = _distinct([*declared, resized_time(source, model)]), _first_axes(source, model)
    guessed = (axes for axes in _of_one_frame(model, shapes) if axes not in (*given, first_axes))
    return Openings(given, first_axes, _distinct([*guessed]))


def _distinct(found: list[dict[int, int]]) -> list[dict[int, int]]:
    return [axes for place, axes in enumerate(found) if axes and axes not in found[:place]]


def is_beside_open_time(source: Source, model: ov.Model, streaming: Streaming) -> bool:
    """Whether several frames were found along a built-in size, such as frequency, though another size is open."""
    declared = ((axis, _open_axes(source, model.input(place))) for place, axis in streaming.time_axes.items())
    return streaming.frames not in (None, 1) and any(axis and any(own) and axis not in own for axis, own in declared)


def _with_sizes(
    source: Source, model: ov.Model, axes: Mapping[int, int], size_of: Callable[[str, int], int | None]
) -> Source:
    shapes = _shapes(model)
    for place, axis in axes.items():
        size = ov.Dimension(size_of(name_of(model.input(place)), axis) or -1)
        shapes[place] = ov.PartialShape([*shapes[place][:axis], size, *shapes[place][axis + 1 :]])
    inputs = [
        GivenInput(name_of(port), shape, port.get_element_type())
        for port, shape in zip(model.inputs, shapes, strict=True)
    ]
    return source.choosing(replace(source.selection, inputs=tuple(inputs)))


def _shapes(model: ov.Model) -> list[ov.PartialShape]:
    return [port.get_partial_shape() for port in model.inputs]


def _declared_sizes(source: Source, port: ov.Output) -> list[int | None]:
    shape = port.get_partial_shape()
    return [source.declared_size(name_of(port), axis) for axis in range(len(shape) if shape.rank.is_static else 0)]


def _open_axes(source: Source, port: ov.Output) -> list[int]:
    return [axis for axis, size in enumerate(_declared_sizes(source, port)) if size is None]


def _resized_axes(source: Source, port: ov.Output) -> list[int]:
    sizes = enumerate(_declared_sizes(source, port))
    return [axis for axis, size in sizes if axis and size not in (None, size_in(port.get_partial_shape(), axis))]


def _alike(shapes: list[ov.PartialShape], eligible: list[list[int]]) -> Iterator[dict[int, int]]:
    """Each of these axes of the likeliest sequence, with those of its size in the other inputs."""
    if not (sequences := [place for place, axes in enumerate(eligible) if any(axes)]):
        return
    first = max(sequences, key=lambda place: len(shapes[place]))
    shape, has_batch = shapes[first], 0 in eligible[first]
    axes_within = [axis for axis in eligible[first] if 0 < axis < len(shape) - 1]  # the last is likelier the features
    for axis in sorted(axes_within or eligible[first][-1:], key=lambda axis: shape[axis] != 1):
        found = {}
        for place, axes in enumerate(eligible):
            if alike := [own for own in axes if shapes[place][own] == shape[axis] and (own or not has_batch)]:
                found[place] = axis if axis in alike else alike[-1]
        yield found


def _first_axes(source: Source, model: ov.Model) -> dict[int, int]:
    """Those that `--input` has fixed or changed, and that are as long as that of the likeliest sequence."""
    sizes = {
        place: size
        for place, port in sorted(enumerate(model.inputs), key=lambda pair: -len(pair[1].get_partial_shape()))
        if (size := size_in(port.get_partial_shape(), 0)) not in (None, source.declared_size(name_of(port), 0))
    }
    return {place: 0 for place, size in sizes.items() if size == next(iter(sizes.values()))}


def _of_one_frame(model: ov.Model, shapes: list[ov.PartialShape]) -> Iterator[dict[int, int]]:
    """A Keras model can be traced anew, though it was built for one frame. Not each input's unit axis need be time."""
    least_rank = max(2, min(3, most := max(map(len, shapes), default=0)))
    for axis in (1, 0, *range(2, most)):
        units = [place for place, shape in enumerate(shapes) if len(shape) > max(axis, 1) and shape[axis] == 1]
        is_index = {place: axis == 1 and not model.input(place).get_element_type().is_real() for place in units}
        sequences = [place for place in units if len(shapes[place]) >= least_rank or is_index[place]]
        if axis == 0 and most > 2 and not any(len(shape) > 2 and shape[1] == 1 for shape in shapes):
            continue  # the second axis is likelier to be time than a batch
        for places in (sequences, *((units, *([place] for place in sequences)) if axis and sequences else ())):
            yield dict.fromkeys(places, axis)
