"""The last touches, which fit a model to the devices. Everything else reads it without them."""

from collections.abc import Collection
from typing import NamedTuple

import openvino as ov

from ..graph.editing import Wiring, rewire
from .gpu import steer_gpu
from .gpu_refusals import refuse_for_gpu
from .spare_rows import add_spare_rows, drop_spare_rows
from .veils import drop_veils


class Wrapping(NamedTuple):
    veils: Wiring
    spare_rows: Wiring


def wrap(model: ov.Model, devices: Collection[str] = ()) -> None:
    """`devices` are the kinds that the user has named. The model serves the CPU device in any case."""
    if "GPU" in devices:
        refuse_for_gpu(model)
    add_spare_rows(model, for_any_size=True, at_any_cost="GPU" in devices)
    if "GPU" in devices or "NPU" not in devices:  # the NPU's compiler takes only lengths that it can fold
        steer_gpu(model)


def unwrap(model: ov.Model) -> Wrapping:
    return Wrapping(drop_veils(model), drop_spare_rows(model))


def wrap_again(model: ov.Model, wrapping: Wrapping) -> None:
    """For a model that has not changed. It gets the same nodes back, unless an open size lacks its spare rows."""
    rewire(model, wrapping.spare_rows)
    if add_spare_rows(model, for_any_size=False):
        steer_gpu(model)
    else:
        rewire(model, wrapping.veils)
