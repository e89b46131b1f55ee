"""A first pass over protobuf text, many times as quick as the parser. It sees only where blocks open and close."""

import re

from ..limits import check_nesting, check_nodes

_TOKEN = re.compile(
    rb"""[^"'#{}<>\[\]]*+(?:"(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|#[^\r\n]*+|([{<\[])|([}>\]])|\Z)"""
)
_LAST_NAME = re.compile(rb"\b(\w++)[\s:]*+\Z")
_LONGEST_NAME = 64  # with the space behind it
_NODES = (b"node", b"node_def")
# What a MetaGraph keeps for TensorFlow's Python side. It holds no weights, and changes from release to release.
_UNUSED = {
    *(b"stripped_op_list", b"any_info", b"function_aliases", b"collection_def", b"asset_file_def"),
    *(b"object_graph_def", b"defaults", b"coo_sparse", b"composite_tensor"),
}


def prepare(text: memoryview) -> None:
    """Checks the limits, and blanks the blocks that are not needed. Every other line keeps its number."""
    names: list[bytes] = []  # of the open blocks
    nodes, unused_from, unused_depth = 0, 0, 0
    for token in _TOKEN.finditer(text):
        if token.lastindex == 1 and unused_depth:
            unused_depth += 1
        elif token.lastindex == 2 and unused_depth:
            unused_depth -= 1
            if not unused_depth:
                text[unused_from : token.end()] = re.sub(rb"[^\n]", b" ", text[unused_from : token.end()])
        elif token.lastindex == 1:
            found = _name_before(text, token)
            name = found[1] if found else b"".join(names[-1:])  # an item of a list has the list's name
            if found and name in _UNUSED:
                unused_from, unused_depth = found.start(), 1
                continue
            names.append(name)
            check_nesting(len(names))
            if name in _NODES and token[1] != b"[":
                nodes += 1
                check_nodes(nodes)
        elif token.lastindex == 2:
            del names[-1:]


def _name_before(text: memoryview, bracket: re.Match[bytes]) -> re.Match[bytes] | None:
    return _LAST_NAME.search(text, max(bracket.start(), bracket.end() - _LONGEST_NAME), bracket.start(1))
