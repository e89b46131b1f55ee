"""Embeddings, and the places that a loop reads one after the other."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..algebra.affine import Floats
from ..errors import Refusal
from ..terms.arithmetic import counted_length, gathered_axis
from ..terms.term import Term
from .dense import weights_of
from .joins import padded
from .reading import MOST_EXACT, Reading, filled
from .sizes import ZERO, Size, combined
from .tensors import Layer, Tensor, table_axes


@dataclass(frozen=True, eq=False)
class Table:
    rows: Floats
    takes_format: bool = False

    def tensors(self) -> Mapping[str, Floats]:
        return {"T": self.rows if self.takes_format else self.rows.ravel()}

    def layer(self, ids: Tensor) -> Layer:
        """The ids have a last axis of size 1."""
        count, units = self.rows.shape
        shape = (*ids.shape[:-1], Size(units))
        return Layer(
            "lookup", (ids,), shape, {"ids": count, "units": units}, weights=self, is_trained=self.takes_format
        )


def read_lookup(term: Term, reading: Reading) -> Tensor:
    if (axis := gathered_axis(term)) is not None and (length := counted_length(term.args[1])):
        return _first_places(reading.tensor(term.args[0]), axis, reading.size(length), reading)
    if axis != 0:
        raise Refusal("it is no embedding")
    array, ids = weights_of(term.args[0], reading), reading.tensor(term.args[1])
    if array.size >= MOST_EXACT:
        raise Refusal("the device reads so large a table where it is, without a copy")
    table, order = reading.once((term.args[0], Table), lambda: Table(array.reshape(len(array), -1))), ids.order()
    layer = table.layer(ids.over([*table_axes([ids], order, 2), []]))
    shape = [*ids.shape, *map(Size, array.shape[1:])]
    return Tensor.of(layer.result(), shape, [*order, *range(ids.rank, len(shape))])


def _first_places(x: Tensor, axis: int, count: Size, reading: Reading) -> Tensor:
    """Gather gives zeros for those that do not exist."""
    present = combined("min", count, x.shape[axis])
    y = padded(x.along(axis, present), axis, [ZERO, count - present], filled(0, ()), reading)
    return y.along(axis, count)
