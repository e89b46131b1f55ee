"""Inputs for a model: the user's, or seeded ones that make sense."""

import itertools
import os
import zipfile
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import openvino as ov
from numpy.typing import ArrayLike, NDArray

from ..errors import Error
from ..formats.selection import unknown_name
from ..formats.source import Arrays
from ..graph.names import name_of
from .roles import Kind, Role, role_of

Data = str | os.PathLike[str] | Mapping[str, ArrayLike]
_CURE = "Give the sizes with --input, or the inputs themselves with --data."


def given_sample(model: ov.Model, data: Data, time_axes: Mapping[str, int] | None = None) -> Arrays:
    """Along `time_axes` it may have any size."""
    arrays = read_data(data)
    where = "the data" if isinstance(data, Mapping) else os.fspath(data)
    ports = {
        spelling: port for port in model.inputs for n in port.get_names() for spelling in (n, n.removesuffix(":0"))
    }
    ports = {f"arr_{index}": port for index, port in enumerate(model.inputs)} | ports  # as np.savez names them
    sample = {}
    for key, value in arrays.items():
        if key not in ports:
            raise Error(f"in {where}, {unknown_name('input', key, map(name_of, model.inputs))}")
        port, array = ports[key], np.asarray(value)
        element_type, shape = port.get_element_type(), port.get_partial_shape()
        if time_axes and name_of(port) in time_axes:
            shape[time_axes[name_of(port)]] = ov.Dimension()
        fits = array.dtype.kind in "biuf" and shape.compatible(ov.PartialShape(list(array.shape)))
        if not fits or not (element_type.is_real() or np.array_equal(array.astype(element_type.to_dtype()), array)):
            raise Error(
                f"in {where}, {key!r} is {array.dtype}{list(array.shape)}, "
                f"but the model takes {element_type.get_type_name()}{shape}."
            )
        sample[name_of(port)] = array.astype(element_type.to_dtype())
    if missing := [name_of(port) for port in model.inputs if name_of(port) not in sample]:
        raise Error(f"{where} has no array for the input {missing[0]!r}. Add one, or --freeze the input.")
    return sample


def read_data(data: Data) -> dict[str, ArrayLike]:
    return dict(data) if isinstance(data, Mapping) else _read_npz(data)


def _read_npz(path: str | os.PathLike[str]) -> dict[str, ArrayLike]:
    try:
        loaded = np.load(path)  # refuses pickles
        if isinstance(loaded, np.ndarray):
            return {"arr_0": loaded}
        with loaded:
            return dict(loaded)
    except OSError as error:
        raise Error(f"cannot read {os.fspath(path)} ({error.strerror or error}). Check the path.") from None
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise Error(f"{os.fspath(path)} is not a .npz file of numbers. Write it with `numpy.savez`.") from None


def seeded_samples(
    model: ov.Model,
    sizes: Sequence[tuple[int, int]],
    seed: int,
    problem: Callable[[Arrays], str | None],
    *,
    extra: int = 0,
) -> list[Arrays]:
    """One sample for each (batch, steps) that the model accepts. `problem` tells why it does not accept one.

    Up to `extra` more of the last size follow, until each id of each table has been drawn.

    A graph does not say which axis is time, nor whether a scalar is a keep rate or a drop rate, so this tries each.
    """
    roles = {port: role_of(port) for port in model.inputs}
    for variable in model.get_variables()[:1]:  # a stateful layer has one batch size
        if (rows := variable.get_info().data_shape[0]).is_static:
            sizes = [(rows.get_length(), steps) for _, steps in sizes]
    rng, problems = np.random.default_rng(seed), []
    has_switch = any(role.kind is Kind.SWITCH for role in roles.values())
    best: list[Arrays] = []
    for time_axis, rate in itertools.product((1, 0), (1.0, 0.0) if has_switch else (1.0,)):
        decks = {port: _Deck(role.ids, rng) for port, role in roles.items() if role.kind is Kind.TOKENS}
        generators = [_Generator(roles, decks, rng, time_axis, rate, *size) for size in sizes]
        samples = [generator.sample() for generator in generators]
        found = [problem(sample) for sample in samples]
        if not any(found):
            while len(samples) < len(sizes) + extra and not all(deck.is_dealt for deck in decks.values()):
                samples.append(generators[-1].sample())
            return samples[: len(sizes)] + [sample for sample in samples[len(sizes) :] if not problem(sample)]
        problems += [text for text in found if text]
        best = max(best, [sample for sample, text in zip(samples, found, strict=True) if not text], key=len)
    if not best:
        raise Error(f"it accepts none of the seeded inputs ({problems[0]}). {_CURE}")
    return best


class _Deck:
    """Deals each id once before any comes again. The last is first, as rounding hurts it most."""

    def __init__(self, ids: range, rng: np.random.Generator) -> None:
        ids = ids[1:] if ids.start == 0 and len(ids) > 2 else ids  # 0 comes as padding
        self._ids, self._dealt = np.append(ids[-1], rng.permutation(np.arange(ids.start, ids[-1]))), 0

    @property
    def is_dealt(self) -> bool:
        return self._dealt >= len(self._ids)

    def deal(self, count: int) -> NDArray[Any]:
        self._dealt += count
        return self._ids.take(np.arange(self._dealt - count, self._dealt), mode="wrap")


class _Generator:
    def __init__(
        self,
        roles: dict[ov.Output, Role],
        decks: dict[ov.Output, _Deck],
        rng: np.random.Generator,
        time_axis: int,
        rate: float,
        batch: int,
        steps: int,
    ) -> None:
        self._roles, self._decks, self._rng, self._time_axis, self._rate = roles, decks, rng, time_axis, rate
        for port in roles:
            if port.get_element_type() == ov.Type.string:
                raise Error(f"the input {name_of(port)!r} takes text. Cut the graph behind it with --input.")
            if port.get_partial_shape().rank.is_dynamic and roles[port].kind is not Kind.SWITCH:
                raise Error(f"the shape of the input {name_of(port)!r} is unknown. {_CURE}")
        # What one input fixes holds for all.
        axes = [axis for port in roles for axis in zip(self._axis_names(port), self._dimensions(port), strict=False)]
        fixed = {name: size.get_length() for name, size in reversed(axes) if size.is_static}
        self._sizes = {"batch": batch, "steps": steps} | fixed

    def sample(self) -> Arrays:
        return {
            name_of(port): np.asarray(self._values(port, role)).astype(port.get_element_type().to_dtype())
            for port, role in self._roles.items()
        }

    def _values(self, port: ov.Output, role: Role) -> NDArray[Any] | float:
        shape, steps = self._shape(port), self._sizes["steps"]
        if role.kind is Kind.SWITCH:
            element_type = port.get_element_type()
            count = self._sizes["batch" if self._rate else "steps"]
            return self._rate if element_type.is_real() else False if element_type == ov.Type.boolean else count
        values: NDArray[Any]
        if role.kind is Kind.LENGTHS:
            values = self._rng.integers(1, max(steps, 1), shape, endpoint=True)
            values[:1] = steps
            return values
        real = np.ones(shape, bool)
        if "steps" in self._axis_names(port) and shape[1 - self._time_axis] > 1:  # zeros are what masks look for
            np.moveaxis(real, self._time_axis, 1)[-1, steps - steps // 3 :] = False
        if role.kind is Kind.TOKENS:
            values = np.full(shape, role.ids.start)
            values[real] = self._decks[port].deal(int(real.sum()))
            return values
        return real if role.kind is Kind.MASK else np.where(real, self._rng.standard_normal(shape), 0)

    def _axis_names(self, port: ov.Output) -> tuple[str, ...]:
        kind, rank = self._roles[port].kind, len(self._dimensions(port))
        is_sequence = rank >= 3 or (
            rank == 2 and (kind in (Kind.TOKENS, Kind.MASK) or self._dimensions(port)[1].is_dynamic)
        )
        if is_sequence:
            return ("batch", "steps") if self._time_axis == 1 else ("steps", "batch")
        return ("batch",)

    def _shape(self, port: ov.Output) -> list[int]:
        shape = []
        for size, name in itertools.zip_longest(self._dimensions(port), self._axis_names(port)):
            if size is not None:
                wanted = max(self._sizes[name or "steps"], size.get_min_length())
                shape.append(wanted if size.get_max_length() < 0 else min(wanted, size.get_max_length()))
        return shape

    @staticmethod
    def _dimensions(port: ov.Output) -> list[ov.Dimension]:
        shape = port.get_partial_shape()
        return list(shape) if shape.rank.is_static else []
