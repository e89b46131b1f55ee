"""Short looks around a term, by which a family guesses its states in an unrolled graph."""

from collections.abc import Iterator
from itertools import count

from ..graph.walk import post_order
from ..terms import views
from ..terms.arithmetic import opened
from ..terms.functions import SUMS, Fn
from ..terms.limits import Limit
from ..terms.operations import Concat, Dot, Elementwise, Slice
from ..terms.term import Term


def products_in(total: Term, depth: int = 1) -> Iterator[tuple[Term, Term]]:
    """The two factors of each summand that is a product, in both orders."""
    total = opened(total)
    if total.fn is Fn.MULTIPLY:
        yield total.args[0], total.args[1]
        yield total.args[1], total.args[0]
    elif total.fn in SUMS and not Limit.UNROLLED_SUM.stops(depth):
        for arg in total.args:
            yield from products_in(arg, depth + 1)


def is_computed_from(term: Term, source: Term) -> bool:
    source, layer = views.untransposed(source), {term}
    for depth in count(1):
        if not layer or Limit.UNROLLED_GATE.stops(depth):
            break
        layer = {arg for parent in layer for arg in parent.args if arg.serial >= source.serial}
        if source in layer:
            return True
    return False


def within_layer(output: Term) -> list[Term]:
    """From a layer's matrix products to its output. It ends at any product of two tensors, such as a gate's."""
    depths = {output: 0}

    def parts(term: Term) -> list[Term]:
        passes = (isinstance(term.op, Elementwise | Slice) or views.shared_permutation([term])) and not is_gating(term)
        if not passes or term.fn is Fn.SELECT or Limit.UNROLLED_GATE.stops(depths[term]):
            return []
        args = [arg for arg in term.args if not arg.is_constant]
        depths.update(dict.fromkeys(args, depths[term] + 1))
        return args

    return list(post_order(output, parts))


def is_gating(term: Term) -> bool:
    def is_factor(arg: Term) -> bool:
        return not arg.is_constant and arg.fn is not Fn.POWER  # which may divide

    return term.fn is Fn.MULTIPLY and all(map(is_factor, term.args))


def weighted_by(terms: list[Term]) -> list[tuple[Term, Term]]:
    """What a layer's matrix products take, laid out as its output, and the weights. A Concat's parts count singly."""
    turned: set[Term] = set()
    for term in terms:
        if term.rank == 2 and views.shared_permutation([term]):
            turned ^= set(within_layer(term.args[0]))
    return [
        (views.axes(part, [1, 0]) if term in turned and part.rank == 2 else part, weights)
        for term in terms
        if isinstance(term.op, Dot)
        for data, weights in (term.args, term.args[::-1])
        if weights.is_constant
        for part in _parts(data)
    ]


def _parts(term: Term) -> tuple[Term, ...]:
    joined = opened(term)
    return joined.args if isinstance(joined.op, Concat) else (term,)
