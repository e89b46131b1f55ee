"""What the affine forms of a cell are made of."""

import math
from dataclasses import dataclass

from ..terms.term import Term
from .affine import Affine, Atom


@dataclass(frozen=True, eq=False)
class State(Atom):
    pass


@dataclass(frozen=True, eq=False)
class Input(Atom):
    """A tensor that does not depend on the state."""

    term: Term
    batch: int | None  # its batch axis; None where all rows share it


@dataclass(frozen=True, eq=False)
class Squashed(Atom):
    function: str  # "Sigmoid", "Tanh" or "Clamp", which covers relu and the hard sigmoids
    argument: Affine
    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True, eq=False)
class Product(Atom):
    left: Affine
    right: Affine
