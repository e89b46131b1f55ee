"""How large and how deeply nested a model of any format may be. Both limits lie far above real models."""

from ..errors import Error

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
