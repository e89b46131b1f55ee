"""The part of a model that the user asked for: `input`, `output` and `freeze`."""

import difflib
import json
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import openvino as ov
from numpy.typing import ArrayLike, NDArray

from ..errors import Error
from ..openvino_glue.ovc_steps import parse_inputs


@dataclass(frozen=True)
class GivenInput:
    name: str | None  # None: the next of the model's own inputs
    shape: ov.PartialShape | None = None
    type: ov.Type | None = None


@dataclass(frozen=True)
class PortSelection:
    inputs: tuple[GivenInput, ...] = ()
    outputs: tuple[str, ...] = ()
    freeze: Mapping[str, ArrayLike] = field(default_factory=dict)

    @classmethod
    def of(
        cls, input: Any, output: str | Sequence[str] | None, freeze: Mapping[str, ArrayLike] | None
    ) -> "PortSelection":
        try:
            inputs = tuple(GivenInput(*item) for item in parse_inputs(input))
        except ValueError as error:
            raise Error(f"cannot understand input={input!r}: {error}") from None
        names = [item.name for item in inputs if item.name is not None]
        if 0 < len(names) < len(inputs):
            raise Error("some inputs have a name and some have none. Name all of them, or none.")
        outputs = tuple(output) if isinstance(output, list | tuple) else () if output is None else (output,)
        if not all(isinstance(name, str) for name in outputs):
            raise Error(f"output must be a name or a list of names, not {output!r}")
        if not isinstance(freeze, Mapping | None):
            raise Error(f"freeze must map input names to values, not be {freeze!r}")
        return cls(inputs, outputs, dict(freeze or {}))

    @property
    def names(self) -> list[str]:
        return [*(item.name for item in self.inputs if item.name is not None), *self.outputs, *self.freeze]

    def as_flags(self) -> str:
        """For a command line."""
        flags = {
            "--input": [
                _spelled(item.name or "") + ("" if item.shape is None else str(item.shape)) for item in self.inputs
            ],
            "--output": [_spelled(name) for name in self.outputs],
            "--freeze": [f"{_spelled(name)}={_literal(value)}" for name, value in self.freeze.items()],
        }
        return " ".join(f"{flag} {shlex.quote(','.join(items))}" for flag, items in flags.items() if items)

    def named_inputs(self, own_inputs: Iterable[str]) -> dict[str, GivenInput]:
        """The inputs by name. Those without one take the names of `own_inputs`, in order."""
        if all(item.name is not None for item in self.inputs):
            return {str(item.name): item for item in self.inputs}
        names = list(own_inputs)
        if len(names) != len(self.inputs):
            raise Error(
                f"the model has {len(names)} inputs ({', '.join(names)}), but {len(self.inputs)} were described. "
                "Describe all of them, or name those that you describe."
            )
        return dict(zip(names, self.inputs, strict=True))


def _spelled(name: str) -> str:
    """In double quotes, if the command line would read it as anything but this name."""
    is_plain = name.isprintable() and not re.search(r'^[-\s]|\s$|[][,="]', name)
    return name if is_plain else json.dumps(name)


def _literal(value: ArrayLike) -> str:
    return repr(np.asarray(value).tolist()).replace(" ", "")


def unknown_name(what: str, name: str, known: Iterable[str]) -> Error:
    names = list(dict.fromkeys(known))
    # People often leave out the outer scopes, so names also compete by as many last parts as were given.
    tails = {"/".join(other.split("/")[-name.count("/") - 1 :]): other for other in reversed(names)}
    nearest = [tails[tail] for tail in difflib.get_close_matches(name, tails, cutoff=0.5)]
    if longer := [other for other in names if re.match(rf"{re.escape(name)}[\[,]", other)]:
        quoted = shlex.quote(_spelled(longer[0]))
        return Error(f"there is no {what} {name!r}. Did you mean {longer[0]!r}? On a command line, write {quoted}.")
    if nearest:
        return Error(f"there is no {what} {name!r}. Did you mean {' or '.join(map(repr, nearest))}?")
    some = ", ".join(map(repr, names[:5])) + ", ..." * (len(names) > 5)
    return Error(f"there is no {what} {name!r}. There are: {some or 'none'}.")


def frozen_value(name: str, value: ArrayLike, element_type: ov.Type, shape: ov.PartialShape) -> NDArray[Any]:
    """`value` as the tensor `name` holds it. A scalar fills a tensor of static shape."""
    problem = f"cannot freeze {name!r}, which is {element_type.get_type_name()}{shape}, at {value!r}"
    try:
        given = np.asarray(value)
    except ValueError:
        raise Error(f"{problem}: its rows differ in length") from None
    if given.dtype.kind not in "biuf" or element_type == ov.Type.string:
        raise Error(f"{problem}: only numbers and booleans can be frozen")
    with np.errstate(all="ignore"):
        array = given.astype(element_type.to_dtype())
    if not element_type.is_real() and not np.array_equal(array, given):
        raise Error(f"{problem}: the value does not fit that type")
    if array.ndim == 0 and shape.is_static:
        array = np.full(tuple(shape.to_shape()), array)
    if not shape.compatible(ov.PartialShape(list(array.shape))):
        raise Error(f"{problem}: the value has shape {list(array.shape)}")
    return array.copy(order="C")
