"""The layer of any cell. The cell's own file has its settings and its tensors."""

import openvino as ov

from ..cells.recurrence import Recurrence
from .layer import Layer, Outside, Reading, Result


def recurrent_results(recurrence: Recurrence[ov.Output], x: Reading) -> list[Result]:
    """Of a new layer that reads `x`: every step's h, each final state, and the other states at every step."""
    cell, has_steps = recurrence.cell, not recurrence.is_one_step
    first, *others = cell.states
    starts = zip(["start", *(f"start_{state}" for state in others)], recurrence.starts, strict=True)
    operands = {key: Outside(start, cell.hidden_size, False) for key, start in starts if start is not None}
    if recurrence.mask is not None:
        operands["mask"] = Outside(recurrence.mask, 1, True, is_mask=True)
    operands |= {key: Outside(cell.as_operand(values), 1, has_steps) for key, values in recurrence.per_step.items()}
    settings = {
        "units": cell.hidden_size,
        **dict(zip("fgs", (activation.value for activation in cell.activations), strict=False)),
        **cell.settings(),
        "direction": "reverse" if recurrence.reverse else "forward",
    }
    layer = Layer(cell.layer, cell.hidden_size, *x, settings, operands, cell, recurrence.name)
    finals = [Result(layer, state, is_final=True) for state in (first, *others)]
    return [Result(layer), *finals, *(Result(layer, f"{state}s") for state in others)]
