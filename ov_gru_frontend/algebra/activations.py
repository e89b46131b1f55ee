"""Tells an activation by the values that it takes, however it is written.

1 - sigmoid(u)                      =  sigmoid(-u)
2·sigmoid(2u) - 1                   =  tanh(u)
(c·eᵘ + d·eᵛ) / (a·eᵘ + b·eᵛ)       =  d/b + (c/a - d/b)·sigmoid(u - v + ln(a/b))
"""

import enum
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..errors import Refusal
from ..terms.functions import Fn
from .affine import ROUNDING, Affine, Floats, close, same_sources
from .atoms import Squashed
from .obstacles import foreign


class Activation(enum.Enum):
    SIGMOID = "sigmoid"
    TANH = "tanh"
    RELU = "relu"
    HARD_SIGMOID = "hard_sigmoid"  # clip(0.2·x + 0.5, 0, 1); any other slope is folded into the weights
    LINEAR = "linear"
    SOFTSIGN = "softsign"
    ELU = "elu"
    SELU = "selu"


# Each is scale · elu(x), with an elu that tends to -alpha.
_ELUS = {Activation.ELU: (1.0, 1.0), Activation.SELU: (1.0507009873554805, 1.6732632423543772)}


class Activated(NamedTuple):
    function: Activation
    argument: Affine


def require_activation(form: Affine, otherwise: str) -> Activated:
    if found := activation_of(form):
        return found
    if any(isinstance(atom, Squashed) and atom.function is Fn.EXP for atom in form.blocks):
        raise foreign(Fn.EXP)
    raise Refusal(otherwise)


def activation_of(form: Affine) -> Activated | None:
    """f and u, such that form = f(u)."""
    atom = next((atom for atom in form.blocks if isinstance(atom, Squashed)), None)
    if atom is None:
        return Activated(Activation.LINEAR, form)
    if len(form.blocks) > 1 or (block := form.selection(atom)) is None:
        return None
    argument, scale, shift = atom.argument.take(block.source), block.scale, form.bias

    def spans(ends: tuple[float, float], low: float, high: float) -> bool:
        mapped = np.sort([scale * end + shift for end in ends], axis=0)
        return bool((np.abs(mapped - [[low], [high]]) <= ROUNDING).all())

    sign = np.sign(scale)
    match atom.function:
        case Fn.SIGMOID if spans((0, 1), 0, 1):
            return Activated(Activation.SIGMOID, argument * sign)
        case Fn.SIGMOID if spans((0, 1), -1, 1):
            return Activated(Activation.TANH, argument * sign * 0.5)
        case Fn.TANH if spans((-1, 1), -1, 1):
            return Activated(Activation.TANH, argument * sign)
        case Fn.TANH if spans((-1, 1), 0, 1):
            return Activated(Activation.SIGMOID, argument * (2 * sign))
        case Fn.CLAMP if (atom.low, atom.high) == (0, math.inf) and (scale > 0).all() and not shift.any():
            return Activated(Activation.RELU, argument * scale)
        case Fn.CLAMP if math.isfinite(atom.high - atom.low) and spans((atom.low, atom.high), 0, 1):
            return Activated(Activation.HARD_SIGMOID, argument * (5 * scale) + (5 * shift - 2.5))
        case Fn.SOFT_SIGN if spans((-1, 1), -1, 1):
            return Activated(Activation.SOFTSIGN, argument * sign)
        case Fn.ELU if not shift.any():
            for function, (factor, alpha) in _ELUS.items():
                if close(scale, factor) and math.isclose(-atom.low, alpha, rel_tol=ROUNDING):
                    return Activated(function, argument)
    return None


class Logistic(NamedTuple):
    """low + (high - low) · sigmoid(argument)"""

    argument: Affine
    low: Floats
    high: Floats


def as_logistic(numerator: Affine, denominator: Affine) -> Logistic | None:
    """A quotient of sums of the same two powers of e. One of them may be e⁰."""
    if not numerator.blocks.keys() <= denominator.blocks.keys():
        return None
    powers: list[tuple[Affine, Floats, Floats]] = []  # each exponent, and its coefficients above and below
    for atom in denominator.blocks:
        above, below = numerator.selection(atom), denominator.selection(atom)
        is_power = isinstance(atom, Squashed) and atom.function is Fn.EXP
        if not (isinstance(atom, Squashed) and is_power and above and below and same_sources(above, below)):
            return None
        powers.append((atom.argument.take(below.source), above.scale, below.scale))
    if numerator.bias.any() or denominator.bias.any():
        powers.append((Affine({}, np.zeros_like(denominator.bias)), numerator.bias, denominator.bias))
    if len(powers) != 2:
        return None
    (u, c, a), (v, d, b) = powers
    return Logistic(u - v + np.log(a / b), d / b, c / a) if (a * b > 0).all() else None


def clamped(argument: Affine, low: float, high: float) -> Affine:
    if inner := clip_of(argument):
        tighter = replace(inner, low=max(low, inner.low), high=min(high, inner.high))
        if tighter.low < tighter.high:
            return Affine.of(tighter)
    return Affine.of(Squashed(len(argument), Fn.CLAMP, argument, low, high))


def clip_of(form: Affine) -> Squashed | None:
    """The clamp that the form is, if it does nothing else."""
    atom = next(iter(form.blocks), None)
    return atom if isinstance(atom, Squashed) and atom.function is Fn.CLAMP and form.matches(Affine.of(atom)) else None
