"""Leaves a MetaGraph only its own saver.

OpenVINO learns under which key a variable is stored from every RestoreV2 in the graph, and the last one wins. That may
be a saver of moving averages, or a warm start from another model. TensorFlow runs only the one that `saver_def` names.
"""

from typing import Any

from .reach import called_functions, needed_nodes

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
