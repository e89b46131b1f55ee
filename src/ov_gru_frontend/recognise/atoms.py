"""What the affine forms of a cell are made of."""

import math
from dataclasses import dataclass

from ..graph.term import Term
from .affine import Affine, Atom
from .masks import Mask


@dataclass(frozen=True, eq=False)
class State(Atom):
    pass


@dataclass(frozen=True, eq=False)
class Input(Atom):
    """A tensor that does not depend on the state."""

    term: Term
    batch: int | None  # its batch axis; None where all rows share it

    def rows_under(self, mask: Mask) -> Mask | None:
        """The state's mask, as it lies on this tensor."""
        if mask.axis is None:
            return mask
        return None if self.batch is None else Mask(mask.rows, self.batch - len(self.term.shape))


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
