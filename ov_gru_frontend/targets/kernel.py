"""The kernel target: the extension library's GRUKernel runs a whole program. docs/operations.md specifies it.

It computes every cell that `cells/` describes, and every layer that `layers/` reads.
"""

from collections.abc import Sequence, Set
from typing import Any

import openvino as ov

from ..algebra.activations import Activation
from ..cells.cell import Cell
from ..cells.recurrence import Recurrence
from ..errors import Error
from ..layers.layer import Outside, Part, Program
from ..openvino_glue.nodes import create_node
from .kernel_weights import pooled
from .target import Target

_OPERATION = "GRUKernel"


class KernelTarget(Target):
    def operation(self, family: type[Cell], *, one_step: bool) -> str:
        return _OPERATION

    def check(self, recurrence: Recurrence[Any], *, all_finals: bool, all_steps: bool = False) -> None:
        pass

    def gains_on(self, kind: str, activations: Set[str]) -> bool:
        return activations <= {activation.value for activation in Activation}

    def lower(self, program: Program) -> ov.Node:
        """One node with the program's outputs."""
        first = program.layers[0].sources[0]
        assert isinstance(first, Outside)
        name = next((layer.recurrence for layer in program.layers if layer.recurrence), None)
        try:
            owners = list(dict.fromkeys(layer.weights for layer in program.layers if layer.weights))
            pools, places = pooled(owners, first.value.get_element_type(), self.weight_format)
        except Error as error:
            raise Error(f"{name!r}: {error}" if name else str(error)) from None

        inputs: dict[Outside, str] = {}
        numbers = {layer: number for number, layer in enumerate(program.layers)}

        def name_of(part: Part) -> str:
            if isinstance(part, Outside):
                return inputs.setdefault(part, f"x{len(inputs)}")
            return f"{part.name}{numbers[part.layer]}"

        def joined(parts: Sequence[Part]) -> str:
            return "+".join(map(name_of, parts))

        statements = []
        for layer in program.layers:
            pairs = {"from": joined(layer.sources), **layer.settings}
            pairs |= {key: name_of(operand) for key, operand in layer.operands.items()}
            pairs |= [*sorted(layer.limits), *(places[layer.weights].items() if layer.weights else ())]
            statements.append(" ".join([layer.kind, *(f"{key}={value}" for key, value in pairs.items())]))
        attributes = {
            "inputs": " ".join([*["weights"] * len(pools), *map(_declaration, inputs)]),
            "layers": "; ".join(statements),
            "outputs": " ".join(map(joined, program.outputs)),
        }
        node = create_node(_OPERATION, [*pools, *(part.value for part in inputs)], attributes, opset=None)
        node.set_friendly_name(f"{name or node.get_name()}/{_OPERATION}")
        return node


def _declaration(part: Outside) -> str:
    return "mask" if part.is_mask else f"{'steps' if part.has_steps else 'rows'}:{part.width}"
