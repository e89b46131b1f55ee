"""A model's inputs and outputs, each under one name."""

from dataclasses import dataclass

import openvino as ov


@dataclass(frozen=True)
class Port:
    name: str
    type: str
    shape: str  # as --input spells it: [?,100,40]


def name_of(port: ov.Output) -> str:
    """A tensor may have several names. Its node is named after the one that the user knows."""
    node_name, names = port.get_node().get_friendly_name(), port.get_names()
    return next((name for name in (node_name, f"{node_name}:0") if name in names), min(names, default=node_name))


def describe_ports(ports: list[ov.Output]) -> tuple[Port, ...]:
    return tuple(
        Port(name_of(port), port.get_element_type().get_type_name(), str(port.get_partial_shape())) for port in ports
    )
