"""Matrix products and einsum: dense layers where one operand is constant, and weighted sums as in attention."""

import math
from string import ascii_letters

from ..errors import Refusal
from ..terms.operations import Dot
from ..terms.term import Term
from .dense import grouped_product, weights_of
from .reading import Reading, attribute
from .reductions import weighted
from .sizes import Size
from .tensors import Tensor
from .views import reshaped


def read_dot(term: Term, reading: Reading) -> Tensor:
    op = term.op
    assert isinstance(op, Dot)
    left, right = (
        list(letters[: len(arg.shape)]) for letters, arg in zip(("abcdefgh", "ijklmnop"), term.args, strict=True)
    )
    for own, other in zip(op.left, op.right, strict=True):
        right[other] = left[own]
    kept = [label for label in left + right if (label in left) != (label in right)]
    return _contracted(term, "".join(left), "".join(right), "".join(kept), reading)


def read_matmul(term: Term, reading: Reading) -> Tensor:
    ranks = [len(arg.shape) for arg in term.args]
    if min(ranks) < 2:
        raise Refusal("it has a vector")
    batch = ascii_letters[: max(ranks) - 2]
    left, right = "KM" if attribute(term, "transpose_a") else "MK", "NK" if attribute(term, "transpose_b") else "KN"
    return _contracted(term, (batch + left)[-ranks[0] :], (batch + right)[-ranks[1] :], batch + "MN", reading)


def read_einsum(term: Term, reading: Reading) -> Tensor:
    operands, arrow, result = attribute(term, "equation").replace(" ", "").partition("->")
    if len(term.args) != 2 or not arrow:
        raise Refusal("it has no two operands")
    labels = []
    for own, arg in zip(operands.split(","), term.args, strict=True):
        labels.append(own.replace("...", "01234567"[8 - max(len(arg.shape) - len(own) + 3, 0) :]))
    spare = "".join(sorted({label for own in labels for label in own if label.isdigit()}))
    return _contracted(term, labels[0], labels[1], result.replace("...", spare), reading)


def _contracted(term: Term, left: str, right: str, result: str, reading: Reading) -> Tensor:
    (a, left), (b, right) = sorted(zip(term.args, (left, right), strict=True), key=lambda pair: pair[0].is_constant)
    summed = [label for label in left if label not in result]
    is_plain = all(len(set(own)) == len(own) == arg.rank for arg, own in ((a, left), (b, right)))
    if not is_plain or term.dtype != reading.real or set(summed) != set(right) - set(result):
        raise Refusal("it is no plain product")
    x = reading.tensor(a)
    if not b.is_constant:
        return _weighted_sum(x, left, reading.tensor(b), right, result, reading)

    weights = weights_of(b, reading)
    sizes = dict(zip(right, weights.shape, strict=True))
    groups = [label for label in right if label in left and label in result and sizes[label] > 1]
    units = [label for label in right if label not in left]
    kept = [label for label in left if label not in (*groups, *summed)]
    if len(groups) > 1 or any(
        x.shape[left.index(label)].static not in (None, sizes[label]) for label in groups + summed
    ):
        raise Refusal("it has groups on several axes, or broadcasts")
    order = [right.index(label) for label in (*(own for own in right if own in kept), *groups, *summed, *units)]
    shape = [math.prod(sizes[label] for label in labels) for labels in (groups, *summed, units)]
    x = x.transposed([*map(left.index, kept), left.index(groups[0]) if groups else None, *map(left.index, summed)])
    y = grouped_product(x, weights.transpose(order).reshape(shape), (b, *order, *shape), reading)
    y = reshaped(y, [*y.shape[: len(kept)], *(Size(sizes[label]) for label in groups + units)], reading)
    return y.transposed(map([*kept, *groups, *units].index, result))


def _weighted_sum(a: Tensor, left: str, b: Tensor, right: str, result: str, reading: Reading) -> Tensor:
    """Only of a matrix with a vector. The device is faster for two matrices."""
    if not any(
        all(size.static == 1 for size, label in zip(x.shape, own, strict=True) if label not in other)
        for x, own, other in ((a, left, right), (b, right, left))
    ):
        raise Refusal("it multiplies two matrices, and neither is constant")
    labels = [*result, *(label for label in left if label not in result)]
    for label in labels[len(result) :]:
        reading.require(a.shape[left.index(label)], b.shape[right.index(label)])
    pairs = ((a, left), (b, right))
    factors = [x.transposed(own.index(label) if label in own else None for label in labels) for x, own in pairs]
    return weighted("sum", factors, range(len(result), len(labels)), reading).transposed(range(len(result)))
