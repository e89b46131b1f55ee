"""Finds layer normalisation where it is written out: (x - mean) / √(variance + epsilon) · scale + shift."""

from typing import NamedTuple

from ..terms.evaluate import static_elements, uniform
from ..terms.functions import Fn
from ..terms.operations import Native
from ..terms.term import Term


class Standardisation(NamedTuple):
    x: Term
    axes: list[int]
    epsilon: float
    scale: Term | None = None
    shift: Term | None = None


def standardisation_in(term: Term) -> Standardisation | None:
    if term.fn is Fn.DIVIDE and _is_centred(centred := term.args[0]):
        root = term.args[1]
        return _with_root(centred.args[1], root) if root.fn is Fn.SQRT or _is_power(root, 0.5) else None
    for centred, factor in _orders(term, Fn.MULTIPLY):
        if _is_centred(centred) and (found := _with_factor(centred.args[1], factor)):
            return found
    for scaled, rest in _orders(term, Fn.ADD):  # x·k + (shift - mean·k), as Keras 2 has it
        for mean, factor in _orders(rest.args[1], Fn.MULTIPLY) if rest.fn is Fn.SUBTRACT else ():
            if _axes_of(mean) and (mean.args[0], factor) in _orders(scaled, Fn.MULTIPLY):
                found = _with_factor(mean, factor)
                return found and found._replace(shift=rest.args[0])
    return None


def _with_factor(mean: Term, factor: Term) -> Standardisation | None:
    for root, scale in [(factor, None), *_orders(factor, Fn.MULTIPLY)]:
        if _is_power(root, -0.5) and (found := _with_root(mean, root)):
            return found._replace(scale=scale)
    return None


def _with_root(mean: Term, root: Term) -> Standardisation | None:
    for variance, small in _orders(root.args[0], Fn.ADD):
        if (epsilon := _number(small)) is not None and 0 <= epsilon < 1 and _is_variance(variance, mean):
            return Standardisation(mean.args[0], _axes_of(mean), epsilon)
    return None


def _is_variance(term: Term, mean: Term) -> bool:
    """TensorFlow subtracts the squared mean of what is centred already, and keeps the result from going below 0."""

    def averaged(own: Term | None) -> Term | None:
        return own.args[0] if own and _axes_of(own) == _axes_of(mean) else None

    def is_deviation(own: Term | None) -> bool:
        return bool(own and _is_centred(own) and own.args[1] is mean)

    if term.fn is Fn.MAXIMUM and _number(term.args[1]) == 0:
        term = term.args[0]
    if term.fn is Fn.SUBTRACT and is_deviation(averaged(_base_of(term.args[1]))):
        term = term.args[0]
    if (squares := averaged(term)) and squares.fn is Fn.SQUARED_DIFFERENCE:
        return {*squares.args} == {mean.args[0], mean}
    return bool(squares and is_deviation(_base_of(squares)))


def _is_centred(term: Term) -> bool:
    return term.fn is Fn.SUBTRACT and bool(_axes_of(term.args[1])) and term.args[1].args[0] is term.args[0]


def _axes_of(mean: Term) -> list[int]:
    """None at all for any other term."""
    is_a_mean = isinstance(mean.op, Native) and mean.native == "ReduceMean" and mean.op.attribute("keep_dims")
    axes = static_elements(mean.args[1]) if is_a_mean and mean.shape and mean.args[1].is_constant else None
    return sorted({axis % len(mean.shape) for axis in axes or ()})


def _base_of(square: Term) -> Term | None:
    is_square = _is_power(square, 2) or (square.fn is Fn.MULTIPLY and square.args[0] is square.args[1])
    return square.args[0] if is_square else None


def _is_power(term: Term, exponent: float) -> bool:
    return term.fn is Fn.POWER and _number(term.args[1]) == exponent


def _number(term: Term) -> float | None:
    """OpenVINO's optimiser gives a scalar the rank of what it meets."""
    return uniform(term) if term.is_constant and set(term.static_shape) <= {1} else None


def _orders(term: Term, fn: Fn) -> list[tuple[Term, Term]]:
    return [(term.args[0], term.args[1]), (term.args[1], term.args[0])] if term.fn is fn else []
