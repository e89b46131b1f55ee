"""The last touches to a sequence operation, which fit it to the devices. Fusion reads it without them."""

import openvino as ov

from ..graph.editing import Wiring
from .spare_rows import add_spare_rows, drop_spare_rows
from .veils import add_veils, drop_veils


def wrap_sequences(model: ov.Model, device: str, *, for_any_size: bool) -> None:
    """Whichever device is named, the model serves the CPU device."""
    add_spare_rows(model, for_any_size=for_any_size, at_any_cost="GPU" in device)
    if "NPU" not in device:  # its compiler takes only lengths that fold
        add_veils(model)


def unwrap_sequences(model: ov.Model) -> Wiring:
    """Returns what would wrap them again."""
    veils = drop_veils(model)
    return drop_spare_rows(model) + veils
