"""A fault of the CPU device on Arm alone. It is reported only there, as IR does not say where it will run."""

import platform

import openvino as ov

from ..graph.bodies import nodes_of_kind
from ..graph.build import dimension
from ..graph.kinds import SEQUENCES
from ..graph.names import plain_name


def report_open_batches(graph: ov.Model) -> list[str]:
    """After a call with one row and one step, a sequence operation with an open batch gives garbage for other sizes."""
    if platform.machine() != "aarch64":
        return []
    return [
        f"{plain_name(node)!r} has an open batch. On Arm, the CPU device gets it wrong after a call with one row and "
        "one step. Give the batch a size (--input), or use --target kernel for a GRU."
        for node in nodes_of_kind(graph, *SEQUENCES)
        if _may_have_one_row_and_step(node.input_value(0))
    ]


def _may_have_one_row_and_step(x: ov.Output) -> bool:
    # Not by their bounds: OpenVINO's lower ones can be wrong.
    rows, steps = dimension(x, 0), dimension(x, 1)
    return bool(rows.is_dynamic and (steps.is_dynamic or steps == 1))
