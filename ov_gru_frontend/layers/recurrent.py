"""The layer of any cell. The cell's own file has its settings and its tensors."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..algebra.affine import Floats
from ..cells.cell import Cell
from ..cells.recurrence import Recurrence
from .joins import innermost, side_by_side
from .lookup import Table
from .reading import Reading
from .sizes import ONE, Size
from .tensors import Layer, Result, Tensor, Weights


def recurrent_results(recurrence: Recurrence[Tensor], reading: Reading) -> list[Tensor]:
    """Every step's h, each final state, and the other states at every step."""
    cell, units = recurrence.cell, Size(recurrence.cell.hidden_size)
    others = cell.states[1:]
    starts = zip(["start", *(f"start_{state}" for state in others)], recurrence.starts, strict=True)
    given = {**dict(starts), "mask": recurrence.mask, **recurrence.per_step}
    operands = {key: innermost(own, [own.rank - 1]) for key, own in given.items() if own}
    settings = {
        "units": cell.hidden_size,
        **dict(zip("fgs", (activation.value for activation in cell.activations), strict=False)),
        **cell.settings(),
        "direction": "reverse" if recurrence.reverse else "forward",
    }
    x = reading.fixed(
        recurrence.x, -1, len(cell.gates) * cell.hidden_size if recurrence.is_projected else cell.input_size
    )
    weights: Weights = cell
    if projections := x if recurrence.is_projected else _looked_up(x, cell, reading):
        x, weights, settings["W"] = projections, reading.once((cell, _Projected), lambda: _Projected(cell)), "none"
    x = innermost(x, [x.rank - 1])
    shape = (*x.shape[:-1], units)
    layer = Layer(cell.layer, side_by_side(x), shape, settings, operands, weights, recurrence.name, is_trained=True)

    finals = [Tensor.of(Result(layer, state, (shape[0], units))) for state in cell.states]
    every_step = [Tensor.of(Result(layer, name, shape)) for name in ("y", *(f"{state}s" for state in others))]
    if recurrence.is_one_step:
        every_step = [final.transposed([0, None, 1]) for final in finals]
    return [every_step[0], *finals, *every_step[1:]]


@dataclass(frozen=True, eq=False)
class _Projected:
    cell: Cell

    def tensors(self) -> Mapping[str, Floats]:
        return {key: array for key, array in self.cell.tensors().items() if key != "W"}


def _looked_up(x: Tensor, cell: Cell, reading: Reading) -> Tensor | None:
    """x·Wᵀ as an embedding of its own, where that takes no more room than the cell's weights."""
    layer, width = x.layer, Size(cell.input_size)
    table = layer and layer.weights
    if not layer or not isinstance(table, Table) or layer.shape[-1] != width or not x.has_unit_stride([x.rank - 1]):
        return None
    rows = [size.exactly_over(width) for size in (x.offset, *x.strides[:-1])]
    if len(table.rows) > cell.input_size + cell.hidden_size or not all(rows):
        return None

    def projected() -> Table:
        return Table((table.rows @ cell.tensors()["W"].T.astype(np.float64)).astype(np.float32), takes_format=True)

    base = reading.once((table, cell), projected).layer(layer.sources[0]).result()
    offset, *strides = (size * base.shape[-1] for size in rows if size)
    return x._replace(base=base, shape=(*x.shape[:-1], base.shape[-1]), strides=(*strides, ONE), offset=offset)
