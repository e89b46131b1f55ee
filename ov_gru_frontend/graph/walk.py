"""Walks of any graph: of nodes, of terms, of names."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item", bound=Hashable)


def post_order(root: Item, children: Callable[[Item], Iterable[Item]]) -> Iterator[Item]:
    """All that `root` reaches, each once and after its children. Graphs are too deep for recursion."""
    seen, stack = {root}, [(root, iter(children(root)))]
    while stack:
        item, remaining = stack[-1]
        for child in remaining:
            if child not in seen:
                seen.add(child)
                stack.append((child, iter(children(child))))
                break
        else:
            stack.pop()
            yield item


def reachable(roots: Iterable[Item], children: Callable[[Item], Iterable[Item]]) -> set[Item]:
    seen = set(roots)
    pending = list(seen)
    while pending:
        fresh = set(children(pending.pop())) - seen
        seen |= fresh
        pending += fresh
    return seen
