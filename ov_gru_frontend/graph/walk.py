"""Walks of any graph: of nodes, of terms, of names."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item", bound=Hashable)


def post_order(root: Item, children: Callable[[Item], Iterable[Item]]) -> Iterator[Item]:
    """All that `root` reaches, each once and after its children. Graphs are too deep for recursion."""
    return post_order_of_all([root], children)


def post_order_of_all(roots: Iterable[Item], children: Callable[[Item], Iterable[Item]]) -> Iterator[Item]:
    seen: set[Item] = set()
    path, unvisited = list[Item](), [iter(roots)]
    while unvisited:
        for child in unvisited[-1]:
            if child not in seen:
                seen.add(child)
                path.append(child)
                unvisited.append(iter(children(child)))
                break
        else:
            unvisited.pop()
            if path:
                yield path.pop()


def reachable(roots: Iterable[Item], children: Callable[[Item], Iterable[Item]]) -> set[Item]:
    seen = set(roots)
    pending = list(seen)
    while pending:
        fresh = set(children(pending.pop())) - seen
        seen |= fresh
        pending += fresh
    return seen
