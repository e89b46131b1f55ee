"""A weight format for the nodes that do not get it as they are built."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from openvino.op import Constant

from ..cells.table import FAMILIES
from ..errors import Error
from ..graph.bodies import all_graphs, all_nodes, nodes_of_kind
from ..graph.kinds import KERNELS
from ..terms.evaluate import value
from ..terms.lift import Lifter
from ..terms.pool import term_pool
from ..weight_formats import WeightFormat
from .weights import as_stored

_KINDS = [kind for family in FAMILIES for kind in (family.sequence_operation, family.cell_operation) if kind]


def narrow_standard_nodes(model: ov.Model, weight_format: WeightFormat) -> None:
    """Also those that the model came with. OpenVINO's optimiser widens them again, so this must follow it."""
    if weight_format.store is None or weight_format.needs_kernel:
        return
    tensors: dict[tuple[tuple[int, ...], bytes], ov.Tensor] = {}  # equal weights share their memory
    with term_pool():
        for graph in list(all_graphs(model)):
            lift = Lifter()
            for node in nodes_of_kind(graph, *_KINDS):
                for port in node.inputs()[-3:-1]:  # W and R
                    term = lift(port.get_source_output())
                    if not term.is_constant or port.get_element_type().get_type_name() == weight_format.element_type:
                        continue
                    try:
                        elements = weight_format.store(np.asarray(value(term))).elements
                    except Error as error:
                        raise Error(f"{node.get_friendly_name()!r}: {error}") from None
                    tensor = tensors.setdefault(
                        (elements.shape, elements.tobytes()), as_stored(elements, weight_format)
                    )
                    widened = ops.convert(Constant(tensor, shared_memory=True), port.get_element_type())
                    port.replace_source_output(widened.output(0))


def kernel_format(node: ov.Node) -> str | None:
    """The format that a kernel node names. Those with exact arithmetic name none."""
    return node.get_attributes().get("weight_format") if node.get_type_name() in KERNELS else None


def check_earlier_kernels(model: ov.Model, weight_format: WeightFormat) -> None:
    """A kernel node that the model came with stays as it is, so it must not be asked for another format."""
    for node in all_nodes(model) if weight_format.store else ():
        if node.get_type_name() in KERNELS and kernel_format(node) != weight_format.name:
            raise Error(
                f"{node.get_friendly_name()!r} is a kernel node already, and cannot be changed to "
                f"{weight_format.name}. Convert the original model, or its standard IR."
            )
