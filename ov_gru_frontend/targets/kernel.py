"""The kernel target: the extension library's GRUKernel runs a whole program. docs/operations.md specifies it.

It computes every cell that `cells/` describes, and every layer that `layers/` reads.
"""

from collections.abc import Iterable, Sequence, Set
from typing import Any

import openvino as ov
import openvino.opset13 as ops

from ..algebra.activations import Activation
from ..cells.cell import Cell
from ..cells.recurrence import Recurrence
from ..errors import Error
from ..graph.walk import reachable
from ..layers.tensors import Constant, Layer, Outside, Program, Tensor, Weights
from ..openvino_glue.marks import keep_precision
from ..openvino_glue.nodes import create_node
from .kernel_text import Text
from .kernel_weights import pooled
from .target import Target

_OPERATION = "GRUKernel"


class KernelTarget(Target):
    scan_operation = _OPERATION

    def operation(self, family: type[Cell], *, one_step: bool) -> str:
        return _OPERATION

    def check(self, recurrence: Recurrence[Any], *, all_finals: bool, all_steps: bool = False) -> None:
        pass

    def gains_on(self, kind: str, activations: Set[str]) -> bool:
        return activations <= {activation.value for activation in Activation}

    def lower(self, program: Program) -> ov.Node:
        """One node with the program's outputs."""
        name = next((layer.recurrence for layer in program.layers if layer.recurrence), None)
        outputs = [output.tensor for output in program.outputs]
        exact = _exact_layers(program.layers, outputs)
        try:
            pools, places = pooled(_owners(program.layers, outputs, exact), program.real_type, self.weight_format)
        except Error as error:
            raise Error(f"{name!r}: {error}" if name else str(error)) from None
        text = Text(program.layers, outputs, places)
        inputs = [
            (base.value if isinstance(base, Outside) else program.elsewhere[base], declaration)
            for base, declaration in text.inputs.items()
        ]
        if not any(value.get_element_type().is_real() for value, _ in inputs):  # the results take their type from one
            inputs.append((ops.constant(0, program.real_type).output(0), "[]"))
        attributes = {
            "inputs": " ".join([*["weights"] * len(pools), *(declaration for _, declaration in inputs)]),
            "layers": "; ".join(text.statements),
            "outputs": " ".join(
                name + ":i32" * own.is_whole for name, own in zip(text.outputs, program.outputs, strict=True)
            ),
        }
        node = create_node(_OPERATION, [*pools, *(value for value, _ in inputs)], attributes, opset=None)
        node.set_friendly_name(f"{name or node.get_name()}/{_OPERATION}")
        if exact:
            keep_precision(node)
        return node


def _exact_layers(layers: Sequence[Layer], outputs: Sequence[Tensor]) -> set[Layer]:
    """Those between the inputs and a decision, with no trained layer in between.

    safeguards/decisions.py has the reason. Other nodes may decide on an output.
    """
    untrained: set[Layer] = set()  # an untrained path leads to it from an input, or from a size
    approximate: set[Layer] = set()
    for layer in layers:
        sources = {own.layer for own in layer.reads() if not isinstance(own.base, Constant)}
        if not layer.is_trained and (not sources or None in sources or sources & untrained):
            untrained.add(layer)
        if layer.is_trained or sources & approximate:
            approximate.add(layer)

    def before(layer: Layer) -> list[Layer]:
        return [own.layer for own in layer.reads() if own.layer and not own.layer.is_trained]

    given = {output.layer for output in outputs} - approximate
    ends = {layer for layer in untrained if layer.decides or (layer in given and layer.kind != "join")}
    within = {
        layer: _exact_layers(layer.body.layers, layer.body.outputs if layer in ends else ())
        for layer in layers
        if layer.body
    }
    return reachable([*ends, *(layer for layer, own in within.items() if own)], before).union(*within.values())


def _owners(layers: Sequence[Layer], outputs: Iterable[Tensor], exact: Set[Layer]) -> dict[Weights, bool]:
    """Each with whether it must be stored as it is. The recurrences come first, and so have the first pool."""
    owners: dict[Weights, bool] = {}
    for layer in sorted(layers, key=lambda layer: not layer.recurrence):
        for owner, is_exact in _owners(layer.body.layers, layer.body.outputs, exact).items() if layer.body else ():
            owners[owner] = owners.get(owner, False) or is_exact
        for owner in filter(None, [layer.weights, *_constants(layer.reads())]):
            is_whole = isinstance(owner, Constant) and owner.is_exact
            owners[owner] = owners.get(owner, False) or is_whole or layer in exact
    return owners | dict.fromkeys(_constants(outputs), True)


def _constants(tensors: Iterable[Tensor]) -> list[Constant]:
    return [tensor.base for tensor in tensors if isinstance(tensor.base, Constant)]
