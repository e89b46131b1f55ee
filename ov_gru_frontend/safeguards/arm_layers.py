"""Single layers that the CPU device gets wrong on Arm, under open shapes. IR does not say where it will run."""

import openvino as ov
import openvino.opset13 as ops

from ..graph.bodies import nodes_of_kind
from ..graph.build import integers, scalar_like, squeeze, unsqueeze
from ..graph.editing import insert_after, set_apart
from ..graph.uses import uses_of
from ..terms.functions import ELEMENTWISE
from ..terms.lift import static_shape

_COMMUTATIVE = ("Add", "Equal", "Maximum", "Minimum", "Multiply", "NotEqual", "SquaredDifference")


def put_casts_first(graph: ov.Model) -> None:
    """`x * cast(mask)`, as in Keras's Masking layer, is fused, and x is then read in the mask's type."""
    for node in nodes_of_kind(graph, *_COMMUTATIVE):
        first, second = node.input_values()
        if _cast_from(second) not in (None, _cast_from(first)):
            operands = (second, first) if _cast_from(first) is None else (first, set_apart(second))
            for port, source in zip(node.inputs(), operands, strict=True):
                port.replace_source_output(source)


def _cast_from(value: ov.Output) -> str | None:
    """The type of whole numbers or flags that it is a cast of."""
    node = value.get_node()
    if node.get_type_name() != "Convert" or node.input_value(0).get_node().get_type_name() == "Constant":
        return None
    source = node.get_input_element_type(0)
    return str(source.get_type_name()) if source.is_integral() else None


def set_truncations_apart(graph: ov.Model) -> None:
    """A cast to integers cuts nothing off once it is fused with its only reader. This holds for static shapes too."""
    live = set(graph.get_ops())
    for node in nodes_of_kind(graph, "Convert"):
        if node.get_input_element_type(0).is_real() and node.get_element_type().is_integral_number():
            readers = [use.node.get_type_name() for use in uses_of(node.output(0)) if use.node in live]
            if len(readers) == 1 and readers[0] in ELEMENTWISE - {"Convert"}:
                insert_after(node.output(0), set_apart)


def spell_out_slopes(graph: ov.Model) -> None:
    """A PRelu with several slopes gives NaN once it is fused with the operation in front of it."""
    for node in nodes_of_kind(graph, "PRelu"):
        (x, slopes), (sizes, own) = node.input_values(), map(static_shape, node.input_values())
        if sizes and own and None in sizes and set(own) != {1}:
            is_by_channel = len(own) == 1 and sizes[1:2] == own
            slopes = unsqueeze(slopes, *range(1, len(sizes) - 1)) if is_by_channel else slopes
            if len(own) > 1 or is_by_channel:  # else only the call's sizes tell which axis is meant
                node.output(0).replace(ops.select(ops.less(x, scalar_like(0, x)), ops.multiply(x, slopes), x).output(0))


def widen_transposed_convolutions(graph: ov.Model) -> None:
    """One along a single axis is wrong, for static shapes too. So it gets a second axis, as TensorFlow gives it."""
    for node in nodes_of_kind(graph, "ConvolutionBackpropData"):
        settings, (x, kernel, *wanted) = node.get_attributes(), node.input_values()
        if len(settings["strides"]) == 1:
            settings |= {name: [1, *settings[name]] for name in ("strides", "dilations")}
            settings |= {name: [0, *(settings[name] or [0])] for name in ("pads_begin", "pads_end", "output_padding")}
            size = ops.concat([integers([1]), ops.convert(wanted[0], "i64")], 0) if wanted else None
            wide = ops.convolution_backprop_data(unsqueeze(x, 2), unsqueeze(kernel, 2), output_shape=size, **settings)
            node.output(0).replace(squeeze(wide.output(0), 2))


def crop_transposed_convolutions(graph: ov.Model) -> None:
    """`same` padding that follows from an open size is left out. So the whole result is computed, and then cropped."""
    for node in nodes_of_kind(graph, "ConvolutionBackpropData"):
        settings, (x, kernel, *wanted) = node.get_attributes(), node.input_values()
        padding, sizes, zeros = settings["auto_pad"], static_shape(kernel), [0] * len(settings["strides"])
        unpadded = settings | {"auto_pad": "explicit", "pads_begin": zeros, "pads_end": zeros}
        if not (wanted and sizes and padding.startswith("same") and node.get_output_partial_shape(0).is_dynamic):
            continue
        steps = zip(sizes[2:], settings["dilations"], settings["strides"], strict=True)
        if all(size and (size - 1) * gap + 1 >= stride for size, gap, stride in steps):  # else nothing is cropped
            whole = ops.convolution_backprop_data(x, kernel, **unpadded)
            axes, size = integers(range(2, len(sizes))), ops.convert(wanted[0], "i64")
            excess = ops.subtract(ops.gather(ops.shape_of(whole), axes, integers(0)), size)
            start = ops.divide(ops.add(excess, integers(int(padding == "same_upper"))), integers(2))
            ones = integers([1] * (len(sizes) - 2))
            node.output(0).replace(ops.slice(whole, start, ops.add(start, size), ones, axes).output(0))
