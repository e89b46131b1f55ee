"""Pairs the ports of IR with those of its model, where the two name them differently.

Keras numbers unnamed tensors anew in each process, and each way to export or convert a model has its own names.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import openvino as ov

from ..errors import Error
from ..graph.names import name_of

_NUMBERED = re.compile(r"(input|output|args|keras_tensor)(_\d+)?")  # some count from 0, and some from 1
_UNNAMED = re.compile(r"keras_tensor(_\d+)?|args(_\d+)?:0")  # inputs that are known only by their places


class Ambiguous(Error):
    """A port could be one of several."""


class Pairs(NamedTuple):
    """From the names in the IR to those in the model."""

    inputs: Mapping[str, str]
    outputs: Mapping[str, str]

    def notes(self) -> list[str]:
        sides = (("input", self.inputs), ("output", self.outputs))
        return [f"The IR's {side} {a!r} was taken for the model's {b!r}." for side, of in sides for a, b in of.items()]

    def renamed(self, ir: ov.Model) -> ov.Model:
        """A copy, with the model's names."""
        copy = ir.clone()
        sides = ((copy.inputs, self.inputs), (copy.outputs, self.outputs))
        for port, name in [(port, of[name_of(port)]) for ports, of in sides for port in ports if name_of(port) in of]:
            port.get_tensor().set_names({name})
            port.get_node().set_friendly_name(name)
        return copy


def pair(
    side: str, ports: Sequence[ov.Output], own: Sequence[ov.Output], is_cut: Callable[[str], bool], *, in_order: bool
) -> dict[str, str]:
    """For the IR's `ports` that the model knows by no name. `in_order`: the user has listed `own` to match them."""
    own_names = {name for port in own for name in port.get_names()}
    foreign = [port for port in ports if own_names.isdisjoint(port.get_names()) and not is_cut(name_of(port))]
    if not foreign:
        return {}
    loose = [port for port in ports if port in foreign or _NUMBERED.fullmatch(name_of(port))]
    settled = {name for port in ports if port not in loose for name in port.get_names()}
    free = [port for port in own if settled.isdisjoint(port.get_names())]
    is_unnamed = side == "input" and all(_UNNAMED.fullmatch(name_of(port)) for port in loose)
    if len(loose) == len(free) and (in_order or is_unnamed or len(free) == 1):
        found = dict(zip(map(name_of, loose), map(name_of, free), strict=True))
    else:
        found = _by_shape(side, loose, free)
    return {name: other for name, other in found.items() if name != other}


def _by_shape(side: str, ports: Sequence[ov.Output], own: Sequence[ov.Output]) -> dict[str, str]:
    fitting = {name_of(port): [name_of(other) for other in own if _is_like(port, other)] for port in ports}
    if not all(fitting.values()):
        return {}
    claimed = [name for names in fitting.values() for name in names]
    if len(claimed) > len(fitting) or len(set(claimed)) < len(claimed):
        raise Ambiguous(
            f"the IR has the {side}s {_listed(ports)} and the model has {_listed(own)}, and their shapes do not tell "
            f"which is which. Give the model's names with --{side}, in the IR's order."
        )
    return dict(zip(fitting, claimed, strict=True))


def _is_like(port: ov.Output, other: ov.Output) -> bool:
    is_same_kind = port.get_element_type().is_real() == other.get_element_type().is_real()
    return bool(is_same_kind and port.get_partial_shape().compatible(other.get_partial_shape()))


def _listed(ports: Sequence[ov.Output]) -> str:
    return ", ".join(repr(name_of(port)) for port in ports)
