"""What a graph stores in its variables."""

import openvino as ov

STREAM_PREFIX = "gru_state_"  # of those that `stateful=True` adds


def assigned(sink: ov.Node) -> ov.Output:
    """Without the nodes that change nothing, and that `streaming/variables.py` puts there for the device's sake."""
    value = sink.input_value(0)
    node = value.get_node()
    if node.get_type_name() == "Convert" and node.get_input_element_type(0) == value.get_element_type():
        value = node.input_value(0)
    if value.get_node().get_type_name() == "Broadcast" and sink.get_variable_id().startswith(STREAM_PREFIX):
        return value.get_node().input_value(0)
    return value
