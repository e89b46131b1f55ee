"""OpenVINO leaves out an output that is a constant. Such a graph is translated again, with a node behind each."""

import openvino as ov

from .boundary import Boundary, TensorPort
from .outline import Outline, producer
from .staging import StagedGraph, with_nodes_appended
from .variables.writes import Nodes


def lost_outputs(model: ov.Model, outline: Outline, boundary: Boundary) -> list[TensorPort]:
    names = {name for result in model.get_results() for name in result.input_value(0).get_names()}
    names |= {result.get_friendly_name() for result in model.get_results()}  # a tensor may have lost its name
    if boundary.outputs:
        return [
            port for port in boundary.outputs if port.tensor not in names and len(model.outputs) < len(boundary.outputs)
        ]
    return [TensorPort(tensor, tensor, {tensor}) for tensor in marked_results(outline) if tensor not in names]


def marked_results(outline: Outline) -> list[str]:
    """Authors and `tf.function` mark one by an Identity. Other constants that nothing reads are left over."""
    ends = (node for node in outline.with_op("Identity") if not outline.consumers[node.name])
    return [f"{node.name}:0" for node in ends if "/" not in node.name]


def kept_name(port: TensorPort) -> str:
    """OpenVINO orders the outputs that it finds by their names."""
    return f"{port.tensor.replace(':', '/')}/ov_gru_kept:0"


def with_results_kept(staged: StagedGraph, ports: list[TensorPort]) -> StagedGraph:
    nodes = Nodes(in_function=False, scope="ov_gru_kept")
    for port in ports:
        nodes.result(port.tensor, ov.PartialShape.dynamic(), producer(kept_name(port)))
    return with_nodes_appended(staged, nodes.added) if ports else staged


def restore_names(model: ov.Model, ports: list[TensorPort]) -> None:
    by_name = {kept_name(port): port for port in ports}
    for result in model.get_results():
        if port := by_name.get(result.get_friendly_name()):
            result.set_friendly_name(port.tensor)
            result.get_output_tensor(0).set_names({port.tensor})
