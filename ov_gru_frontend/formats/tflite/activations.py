"""The activations that an operator may hold, by their numbers in TensorFlow Lite's schema."""

from collections.abc import Callable

import openvino as ov
import openvino.opset13 as ops

Activations = dict[int, Callable[[ov.Node], ov.Node]]

CLAMPS: Activations = {  # which are all that a convolution applies
    0: lambda y: y,
    1: ops.relu,
    2: lambda y: ops.clamp(y, -1.0, 1.0),
    3: lambda y: ops.clamp(y, 0.0, 6.0),
}
ACTIVATIONS: Activations = {**CLAMPS, 4: ops.tanh}
