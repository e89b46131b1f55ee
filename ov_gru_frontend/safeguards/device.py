"""Respells the single operations that a device gets wrong: the CPU device, unless another is named."""

from functools import partial

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..errors import Error
from ..graph.bodies import from_shapes_alone, nodes_of_kind, sources_of
from ..graph.build import BEYOND_ANY_SIZE, integers, scalar_like, squeeze, unsqueeze, up_to
from ..graph.editing import insert_after, set_apart
from ..graph.kinds import LAYOUT, REDUCTIONS
from ..graph.names import plain_name
from ..graph.slice_masks import SliceMasks
from ..graph.uses import users_of, uses_of
from ..terms.emit import Emitter
from ..terms.evaluate import static_elements, uniform
from ..terms.functions import ELEMENTWISE
from ..terms.lift import Lifter, static_shape

MAY_VANISH = LAYOUT | {"Broadcast", "Tile"}
NEVER_UNROLLED = 16  # steps, by the GPU device


def loops_on_gpu(graph: ov.Model) -> list[ov.Node]:
    """Those that the GPU device does not unroll."""
    return [loop for loop in nodes_of_kind(graph, "Loop") if not 0 < loop.get_num_iterations() < NEVER_UNROLLED]


def gather_by_rows(graph: ov.Model) -> None:
    """Gather with `batch_dims` crashes, or takes wrong rows, at a static batch of 1. A reshape may yet bring that."""
    lift = Lifter()
    for node in nodes_of_kind(graph, "Gather"):
        if batch := node.get_attributes().get("batch_dims"):
            data, indices, axis = map(lift, node.input_values())
            axes = static_elements(axis)
            if batch > 0 and axes == [batch]:
                node.output(0).replace(_gather_nd(node, batch, batch))
            elif axes and data.rank is not None and indices.rank is not None:
                node.output(0).replace(_gather_nd(node, batch + indices.rank * (batch < 0), axes[0] % data.rank))
            else:
                raise Error(
                    f"{plain_name(node)!r} gathers by rows from a tensor of unknown rank, which the CPU device gets "
                    "wrong at a batch of 1. Give the model's inputs their shapes with --input."
                )


def _gather_nd(node: ov.Node, batch: int, axis: int) -> ov.Output:
    data, indices = node.input_values()[:2]
    size = ops.gather(ops.shape_of(data, indices.get_element_type()), integers(axis), integers(0))
    zero, one = scalar_like(0, indices), scalar_like(1, indices)
    # GatherND checks no bounds.
    indices = ops.maximum(ops.minimum(indices, ops.subtract(size, one)), ops.negative(size))
    indices = ops.unsqueeze(ops.select(ops.less(indices, zero), ops.add(indices, size), indices), integers(-1))
    if axis == batch:
        return ops.gather_nd(data, indices, batch).output(0)
    rank, index_rank = len(node.get_input_partial_shape(0)), len(node.get_input_partial_shape(1)) - batch
    axis_first = ops.transpose(data, integers([*range(batch), axis, *range(batch, axis), *range(axis + 1, rank)]))
    looked_up, skipped = range(batch, batch + index_rank), range(batch + index_rank, axis + index_rank)
    order = [*range(batch), *skipped, *looked_up, *range(axis + index_rank, rank - 1 + index_rank)]
    return ops.transpose(ops.gather_nd(axis_first, indices, batch), integers(order)).output(0)


def index_by_gather(graph: ov.Model) -> None:
    """`table[t]` as a StridedSlice of static shapes fails as it runs. On one thread that silently gives garbage."""
    emit = Emitter(lift := Lifter())
    for node in nodes_of_kind(graph, "StridedSlice"):
        output, (data, begin, *_) = node.output(0), node.input_values()
        is_static = data.get_partial_shape().is_static and output.get_partial_shape().is_static
        if is_static and SliceMasks.of(node.get_attributes()).shrink_axis and not lift(begin).is_constant:
            term = lift(output)
            if term.native != "StridedSlice" and any(symbol.static is None for symbol in lift(begin).symbols):
                if lift.sources.get(term) == output:
                    del lift.sources[term]
                emit.rewire(output, emit(term), term)


def widen_ids(graph: ov.Model) -> None:
    """OneHot does not compile for ids of 8 bits, as characters often are."""
    for node in nodes_of_kind(graph, "OneHot"):
        if node.get_input_element_type(0) in (ov.Type.i8, ov.Type.u8):
            node.input(0).replace_source_output(ops.convert(node.input_value(0), ov.Type.i32).output(0))


def count_flags(graph: ov.Model) -> None:
    """The GPU device leaves what follows from shapes alone to the host, which then cannot reduce its booleans."""
    nodes = nodes_of_kind(graph, "ReduceLogicalAnd", "ReduceLogicalOr")
    for node in from_shapes_alone(graph).intersection(nodes) if nodes else ():
        flags, is_or = ops.convert(node.input_value(0), "i32"), node.get_type_name() == "ReduceLogicalOr"
        deciding = flags if is_or else ops.subtract(np.int32(1), flags)
        count = ops.reduce_sum(deciding, node.input_value(1), node.get_attributes()["keep_dims"])
        node.output(0).replace((ops.greater if is_or else ops.equal)(count, np.int32(0)).output(0))


def compare_instead_of_casting(graph: ov.Model) -> None:
    """A cast to boolean reads the first output of the node before it, whichever it is connected to."""
    for node in nodes_of_kind(graph, "Convert", "ConvertLike"):
        if node.get_element_type() == ov.Type.boolean and (x := node.input_value(0)).get_index() > 0:
            node.output(0).replace(ops.not_equal(x, scalar_like(0, x)).output(0))


def spell_out_ellipses(graph: ov.Model) -> None:
    """`x[..., a:b]` gives garbage or crashes where the device has put the channels last, as it does in bf16."""
    for node in nodes_of_kind(graph, "StridedSlice"):
        masks, rank = SliceMasks.of(node.get_attributes()), node.get_input_partial_shape(0).rank
        is_known = rank.is_static and node.get_input_partial_shape(1).is_static and node.get_input_size() == 4
        if masks.ellipsis and not masks.new_axis | masks.shrink_axis and is_known and rank.get_length() > 2:
            node.output(0).replace(_without_ellipsis(node, masks, rank.get_length()))


def _without_ellipsis(node: ov.Node, masks: SliceMasks, rank: int) -> ov.Output:
    (data, *bounds), count, ellipsis = node.input_values(), node.get_input_shape(1)[0], min(masks.ellipsis)
    places = [*range(ellipsis), *[count] * (rank - count + 1), *range(ellipsis + 1, count)]  # `count` is a whole axis
    begin, end, strides = (
        ops.gather(ops.concat([bound, ops.constant([1], bound.get_element_type())], 0), integers(places), integers(0))
        for bound in bounds
    )
    flags = ([int(at == count or at in mask) for at in places] for mask in (masks.begin, masks.end))
    return ops.strided_slice(data, begin, end, strides, *flags).output(0)


def hold_branch_results(graph: ov.Model) -> None:
    """In a request that is the largest yet, the memory of an If's dynamic result is given away before it is read.

    The device does hold it for an operation whose shape depends on values, such as a Slice to an end that is computed.
    """
    live = set(graph.get_ops())
    for node in nodes_of_kind(graph, "If"):
        for output in node.outputs():
            is_open = None in (static_shape(output) or []) and output.get_element_type() != ov.Type.string
            if is_open and not _is_held(output, live):
                insert_after(output, partial(held, condition=node.input_value(0)))


def _is_held(value: ov.Output, live: set[ov.Node]) -> bool:
    def holds(node: ov.Node) -> bool:
        kind = node.get_type_name()
        if kind in ("Reshape", "Unsqueeze"):
            return _is_held(node.output(0), live)
        return bool(kind == "ShapeOf" or (kind == "Slice" and sources_of(node)[2].get_type_name() == "Select"))

    return all(map(holds, users_of(value) & live))


def held(value: ov.Output, condition: ov.Output) -> ov.Output:
    """Along an axis of its own, so that no size becomes less well known."""
    end = ops.select(condition, integers([BEYOND_ANY_SIZE]), integers([BEYOND_ANY_SIZE + 1]))
    return squeeze(up_to(unsqueeze(value, 0), end.output(0)), 0)


def separate_reductions(graph: ov.Model) -> None:
    """A reduction of three axes absorbs the scale or shift that follows it, and then applies it to the wrong elements.

    Measured: a vector after reducing floats along the first or last axis, any number after reducing integers along the
    second.
    """
    live, lift = {node for node in graph.get_ops() if node.get_type_name() != "ShapeOf"}, Lifter()
    for node in nodes_of_kind(graph, *REDUCTIONS):
        is_number = node.get_element_type() != ov.Type.boolean
        if is_number and node.get_input_partial_shape(0).rank == 3 and _would_absorb(node, live, lift):
            insert_after(node.output(0), set_apart)


def _would_absorb(node: ov.Node, live: set[ov.Node], lift: Lifter) -> bool:
    is_real = node.get_element_type().is_real()
    if is_real and static_elements(lift(node.input_value(1))) in ([1], [-2]):
        return False
    while len(uses := [use for use in uses_of(node.output(0)) if use.node in live]) == 1:
        before, (node, operand) = lift(node.output(0)), uses[0]
        kind, others = node.get_type_name(), [lift(source) for source in node.input_values()]
        del others[operand]
        if kind in MAY_VANISH and operand == 0:
            continue
        if not is_real and kind in ("Add", "Divide", "Multiply", "Negative", "Subtract"):
            return True
        if kind not in ELEMENTWISE | {"PRelu"} or not all(other.is_constant for other in others):
            break
        if any(uniform(other) is None for other in others):  # unless it widens the result, as a layer norm's scale does
            return before.static_shape[-1:] != (1,) or lift(node.output(0)).static_shape[-1:] == (1,)
    return False
