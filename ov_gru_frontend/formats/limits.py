"""How large and how deeply nested a model of any format may be. Both limits lie far above real models."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from ..errors import Error

_Part = TypeVar("_Part", bound=Hashable)

NODE_LIMIT = 500_000
NESTING_LIMIT = 64


def check_nodes(count: int) -> None:
    """`count` takes a function once for each call, as translating inlines it."""
    if count > NODE_LIMIT:
        raise Error(
            f"it has more than {NODE_LIMIT:,} nodes, which is the limit. "
            "Export only the part for inference, with loops in place of unrolled steps."
        )


def check_nesting(depth: int) -> None:
    if depth > NESTING_LIMIT:
        raise Error(
            f"its functions, loops or models nest more than {NESTING_LIMIT} deep, which is the limit. "
            "Export it with fewer levels, and without recursion."
        )


def check_calls(root: _Part, contents: Callable[[_Part], tuple[int, Iterable[_Part]]]) -> None:
    """Holds a graph to both limits. `contents` gives a part's number of nodes, and the part that each call runs."""
    measured: dict[_Part, tuple[int, int]] = {}

    def measure(part: _Part, depth: int) -> tuple[int, int]:
        """Its nodes with those that it calls, and the levels below it."""
        check_nesting(depth)
        if part not in measured:
            (nodes, callees), levels = contents(part), 0
            check_nodes(nodes)
            for callee in callees:
                more, below = measure(callee, depth + 1)
                nodes, levels = nodes + more, max(levels, below + 1)
                check_nodes(nodes)
            measured[part] = nodes, levels
        return measured[part]

    check_nesting(measure(root, 0)[1])
