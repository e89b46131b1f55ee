"""A weight format for the nodes that do not get it as they are built, and what to tell of those that cannot."""

from collections.abc import Sequence

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from openvino.op import Constant

from ..cells.table import FAMILIES
from ..errors import Error
from ..graph.bodies import all_graphs, all_of_kind, nodes_of_kind
from ..graph.kinds import KERNELS
from ..report import Finding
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
                    if (key := (elements.shape, elements.tobytes())) not in tensors:
                        tensors[key] = as_stored([elements], weight_format)
                    widened = ops.convert(Constant(tensors[key], shared_memory=True), port.get_element_type())
                    port.replace_source_output(widened.output(0))


def check_earlier_kernels(model: ov.Model, weight_format: WeightFormat) -> None:
    """A kernel node that the model came with stays as it is, so it must not be asked for another format."""
    for node in all_of_kind(model, *KERNELS) if weight_format.store else ():
        if _stored_type(node.input_value(0)) != weight_format.element_type:
            raise Error(
                f"{node.get_friendly_name()!r} is a kernel node already, and cannot be changed to "
                f"{weight_format.name}. Convert the original model, or its standard IR."
            )


def left_wide(model: ov.Model, findings: Sequence[Finding], weight_format: WeightFormat) -> tuple[str, ...]:
    """A warning, if the format has not reached every recurrence of the fused model."""
    if weight_format.store is None:
        return ()
    kinds = KERNELS if weight_format.needs_kernel else KERNELS.union(_KINDS)
    names = dict.fromkeys(repr(finding.name) for finding in findings if finding.fused_into not in kinds)
    if not names and all_of_kind(model, *kinds):
        return ()
    takers = "the recurrences that " + ("the kernel takes over" if weight_format.needs_kernel else "are fused")
    return (f"the weights of {', '.join(names) or 'the model'} stay as they are: {weight_format.name} is for {takers}",)


def _stored_type(weights: ov.Output) -> str:
    node = weights.get_node()
    return str(
        (node.input_value(0) if node.get_type_name() == "Convert" else weights).get_element_type().get_type_name()
    )
