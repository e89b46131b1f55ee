"""What the affine forms of a cell are made of."""

import math
from dataclasses import dataclass

from ..terms.functions import Fn
from ..terms.term import Term
from .affine import Affine, Atom


@dataclass(frozen=True, eq=False)
class State(Atom):
    pass


@dataclass(frozen=True, eq=False)
class Input(Atom):
    """A tensor that depends on no state."""

    term: Term
    batch: int | None  # its batch axis; None where all rows share it


@dataclass(frozen=True, eq=False)
class Squashed(Atom):
    function: Fn  # SIGMOID, TANH, SOFT_SIGN, EXP, ELU or CLAMP, which covers relu and the hard sigmoids
    argument: Affine
    low: float = -math.inf  # the bounds of a clamp, and the one that an elu tends to
    high: float = math.inf


@dataclass(frozen=True, eq=False)
class Product(Atom):
    left: Affine
    right: Affine
