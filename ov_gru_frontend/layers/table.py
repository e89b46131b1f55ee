"""The kinds of layer that are read from the terms around a recurrence."""

from collections.abc import Callable

from ..terms.term import Term
from .blank import read_blank
from .dense import read_dense
from .layer import Layer, Surroundings

# Each gives the layer whose result a term is, or None.
READERS: tuple[Callable[[Term, Surroundings], Layer | None], ...] = (read_dense, read_blank)
