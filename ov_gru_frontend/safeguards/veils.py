"""A *veil* hides a constant from the GPU device, and not from the CPU device. gpu.py steers the former with them.

It adds the LogSoftmax of one number, which is 0. The CPU device takes that apart, folds it, and drops the nodes that
then do nothing. The GPU device keeps a LogSoftmax whole, and so learns nothing.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..graph.bodies import all_of_kind, sources_of
from ..graph.build import integers, squeeze, unsqueeze, up_to
from ..graph.editing import Wiring, rewire
from ..graph.uses import users_of, uses_of
from ..openvino_glue.marks import is_precision_kept, keep_precision
from ..terms.lift import static_shape

_SPELLING = ("Add", "Reshape", "Convert", "Reshape", "LogSoftmax")  # each is the first operand of the one before
_WIDE = [1] * 7


def veiled(values: int | Sequence[int]) -> ov.Output:
    """The 0 has seven axes on its way, which makes the GPU device build the whole graph by its newer method.

    By the older, a static sequence of 16 steps or more crashes the compiler if only its final state is used.
    """
    zero = ops.reshape(ops.log_softmax(np.zeros(1, np.float32), 0), integers(_WIDE), False)
    zero = ops.reshape(ops.convert(zero, "i64"), integers([1] * np.ndim(values)), False)
    return ops.add(zero, integers(values)).output(0)


def through(value: ov.Output, one: ov.Output) -> ov.Output:
    """`value` unchanged, by way of a Slice that ends at a veiled [1]. On the CPU device that is a plain copy."""
    return _as_exact_as(value, squeeze(up_to(unsqueeze(value, 0), one), 0))


def copied(value: ov.Output) -> ov.Output:
    """`value` unchanged, gathered at a veiled 0. The GPU device skips the Slice of `through` as it runs, but not this.

    Arithmetic will not do: both devices fuse it into the node before, which rounds or garbles integers.
    """
    if 0 in (static_shape(value) or ()):  # the CPU device would skip the Gather, and lose the other sizes
        return value
    return _as_exact_as(value, ops.gather(unsqueeze(value, 0), veiled(0), integers(0)).output(0))


def _as_exact_as(value: ov.Output, carried: ov.Output) -> ov.Output:
    link = carried
    while link != value and is_precision_kept(value.get_node()):
        keep_precision(link.get_node())
        link = link.get_node().input_value(0)
    return carried


def of_open_shape(value: ov.Output) -> ov.Output:
    """Something with a shape that the GPU device does not know, even if that of `value` is static."""
    return up_to(unsqueeze(value, 0), veiled((1,)))


def veiled_one(values: Sequence[ov.Output]) -> ov.Output:
    """A veiled [1], for which the GPU device has to read those values that have open shapes. So it cannot fold it."""
    one = veiled((1,))
    return ops.shape_of(up_to(ops.concat([*map(ops.shape_of, values), one], 0).output(0), one)).output(0)


def drop_veils(model: ov.Model) -> Wiring:
    """With the nodes that are there only for them. Returns what would put them back."""
    veils = filter(_is_veil, all_of_kind(model, _SPELLING[0]))
    plain = dict(pair for veil in veils for reader in users_of(veil.output(0)) for pair in _carriers(reader))

    def bare(value: ov.Output) -> ov.Output:
        return bare(plain[value.get_node()]) if value.get_node() in plain else value

    return rewire(model, [(use, bare(value)) for carrier, value in plain.items() for use in uses_of(carrier.output(0))])


def _carriers(reader: ov.Node) -> Iterator[tuple[ov.Node, ov.Output]]:
    """The nodes by which a reader of a veil takes effect, each with what it stands for."""
    users = users_of(reader.output(0))
    match reader.get_type_name():
        case "Gather" if sources_of(reader)[0].get_type_name() == "Unsqueeze":  # a copy
            yield reader, sources_of(reader)[0].input_value(0)
        case "Gather":  # of a size
            yield reader, ops.gather(reader.input_value(0), sources_of(reader)[1].input_value(1), integers(0)).output(0)
        case "Broadcast" | "Tile":
            yield reader, reader.input_value(0)
        case "Concat" | "ShapeOf" | "Slice" | "Transpose":  # on the way to the end of `through`
            yield from (pair for user in users for pair in _carriers(user))
        case "Squeeze":
            yield reader, sources_of(sources_of(reader)[0])[0].input_value(0)
        case "Less":  # whether a reduction has anything to reduce
            yield from ((user, user.input_value(int(user.get_type_name() == "Select"))) for user in users)


def _is_veil(node: ov.Node) -> bool:
    shapes = []
    for kind in _SPELLING:
        if node.get_type_name() != kind:
            return False
        shapes.append(node.get_input_partial_shape(0))
        node = sources_of(node)[0]
    return shapes[1:] == [ov.PartialShape(shape) for shape in (_WIDE, _WIDE, [1], [1])]
