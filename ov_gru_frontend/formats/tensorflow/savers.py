"""Makes sure that the variables of a MetaGraph get the values that TensorFlow gives them.

OpenVINO learns under which key a variable is stored from every RestoreV2 in the graph, and the last one wins. That may
be a saver of moving averages, or a warm start from another model. TensorFlow runs only the one that `saver_def` names.
"""

from typing import Any

from ...errors import Error
from .outline import VARIABLES, is_write, producer
from .reach import called_functions, needed_nodes
from .signatures import initialisers, signature_names

_SET_ASIDE = "RestoreByAnotherSaver"  # no operation of TensorFlow's or OpenVINO's


def set_other_savers_aside(meta_graph: Any) -> bool:
    """Edits `meta_graph`, and tells whether it had any. With none of its own, each variable has its node's name."""
    graph_def = meta_graph.graph_def
    own_nodes = needed_nodes(graph_def, [meta_graph.saver_def.restore_op_name])
    own_functions = {function.signature.name for function in called_functions(graph_def, own_nodes)}
    own_names = {node.name for node in own_nodes}
    others = [node for node in graph_def.node if node.name not in own_names]
    for function in graph_def.library.function:
        others += () if function.signature.name in own_functions else function.node_def
    restores = [node for node in others if node.op == "RestoreV2"]
    for node in restores:
        node.op = _SET_ASIDE
    return bool(restores)


def check_initialisers(meta_graph: Any) -> None:
    """TensorFlow runs them after it has restored the variables. OpenVINO never does."""
    graph_def, signatures = meta_graph.graph_def, map(meta_graph.signature_def.get, signature_names(meta_graph))
    outputs = [info.name for signature in signatures for info in signature.outputs.values()]
    served = {node.name for node in needed_nodes(graph_def, outputs) if node.op in VARIABLES}
    for node in needed_nodes(graph_def, initialisers(meta_graph)):
        if variables := served.intersection(map(producer, node.input)):
            inner = (each for function in called_functions(graph_def, [node]) for each in function.node_def)
            if any(is_write(each.op) for each in (node, *inner)):
                raise Error(
                    f"its initialiser changes the variable {min(variables)!r} as it is loaded, which OpenVINO would "
                    "not do. Load it in Python, and give the result to `convert_model`."
                )
