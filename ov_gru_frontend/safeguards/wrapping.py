"""The last touches to a sequence operation, which fit it to the devices. Fusion reads it without them."""

from collections.abc import Collection

import openvino as ov

from ..graph.editing import Wiring
from .spare_rows import add_spare_rows, drop_spare_rows
from .veils import add_veils, drop_veils


def wrap_sequences(model: ov.Model, devices: Collection[str], *, for_any_size: bool) -> None:
    """`devices` are the kinds that the user has named. The model serves the CPU device in any case."""
    add_spare_rows(model, for_any_size=for_any_size, at_any_cost="GPU" in devices)
    if "GPU" in devices or "NPU" not in devices:  # the NPU's compiler takes only lengths that it can fold
        add_veils(model)


def unwrap_sequences(model: ov.Model) -> Wiring:
    """Returns what would wrap them again."""
    veils = drop_veils(model)
    return drop_spare_rows(model) + veils
