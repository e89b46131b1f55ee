"""The shapes and values that a model is fed where its test gives none."""

import numpy as np

# One run each. A dynamic axis takes the size at its position, so the first two serve as batch and time.
DYNAMIC_SIZES = ((3, 7), (1, 1), (4, 12))


class Shapes(dict):
    """Keyed by tensor name, `x:0`. Older tests ask for the node's name, `x`."""

    def __contains__(self, name):
        return super().__contains__(name) or super().__contains__(f"{name}:0")

    def __getitem__(self, name):
        return super().__getitem__(self._key(name))

    def __setitem__(self, name, value):
        super().__setitem__(self._key(name), value)

    def _key(self, name):
        return f"{name}:0" if super().__contains__(f"{name}:0") else name


def input_shapes(model, sizes):
    return Shapes({input_name(port): _concrete(port, sizes) for port in model.inputs})


def input_name(port):
    """The placeholder's own tensor name, though the port may have gained those of the nodes folded into it."""
    node = port.get_node().get_friendly_name()
    return next((name for name in (f"{node}:0", node) if name in port.get_names()), port.get_any_name())


def small_values(rng, shape, dtype):
    """They keep a gate on its slope, where each weight shows in the result."""
    floating = np.issubdtype(dtype, np.floating)
    return (rng.uniform(-1, 1, shape) if floating else rng.integers(0, 2, shape)).astype(dtype)


def saturating_values(rng, shape, dtype):
    """Integers in [-10, 10), as far as the type has them. They drive many gates to 0 or 1."""
    low, high = {"b": (0, 2), "u": (0, 10)}.get(np.dtype(dtype).kind, (-10, 10))
    return rng.integers(low, high, shape).astype(dtype)


def _concrete(port, sizes):
    shape = port.get_partial_shape()
    if shape.rank.is_dynamic:
        raise AssertionError(f"input {input_name(port)!r} has no known rank; pass `feeds` or `input_shapes`")
    return [size.get_length() if size.is_static else (*sizes, 5)[min(axis, 2)] for axis, size in enumerate(shape)]
