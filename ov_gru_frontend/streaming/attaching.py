"""The stage for `stateful=True`. Chunks give what the whole sequence gives, or the user is told why not."""

from collections.abc import Iterator

import openvino as ov

from ..formats.cutting import Misfit
from ..fusion.splicer import Context
from ..graph.bodies import all_nodes, bodies_of, nodes_of_kind
from ..graph.editing import keeping_output_names
from ..graph.kinds import KERNELS, LOOPS, SLICES
from ..graph.names import loop_name
from ..graph.walk import post_order
from ..openvino_glue.marks import allow_folding
from ..openvino_glue.origins import drop_label
from ..report import Finding
from ..safeguards.dilation import restore_dilations
from ..terms.lift import Lifter
from ..terms.operations import Reverse
from ..terms.pool import term_pool, variable
from ..terms.term import FLOAT_TYPES, Term
from .buffers import add_buffer
from .layers import layer_name
from .outcome import Hindrance, NoState, NotStreamable, Streaming
from .recurrences import check_sequence_nodes, give_state, has_own_state
from .time_axis.frames import IN_DOUBT
from .time_axis.inputs import course_of
from .time_axis.recurrent import Operands
from .time_axis.timing import OUT_OF_ORDER, Barrier, Stream
from .time_axis.walk import Course


def prepare_to_stream(model: ov.Model) -> None:
    """Before the recurrences are raised."""
    with term_pool(), keeping_output_names(model):
        check_sequence_nodes(model)
        restore_dilations(model)


def attach_state(model: ov.Model, findings: list[Finding], context: Context) -> Streaming:
    """Gets each recurrence as a RaisedNode. Raises Error unless every one over time ends up with state."""
    doubtful_slices = [*_check_views(context.views)]
    course = _follow_time(model)
    unraised = nodes_of_kind(model, *LOOPS, *KERNELS)
    loops = [loop_name(node) for node in unraised if course.touches_time(node) and not has_own_state(node)]
    outcome = _outcome(model, course, doubtful_slices)

    place = {node: index for index, node in enumerate(model.get_ordered_ops())}
    buffers = {buffer.node: buffer for buffer in course.buffers}
    for node in sorted([*course.recurrences, *buffers], key=place.__getitem__):
        if node in buffers:
            add_buffer(model, buffers[node])
        elif not has_own_state(node):
            give_state(model, node, context)

    _require_fusion(findings, loops)
    if outcome.is_followed and not model.get_sinks():
        raise NoState(f" ({outcome.hindrances[0]})" if outcome.hindrances else "")
    for node in all_nodes(model):
        drop_label(node)
        if node.get_type_name() == "MatMul":
            allow_folding(node)
    return outcome


def _check_views(views: dict[ov.Node, Term]) -> Iterator[str]:
    """At one frame, a reversal of one position can only be of time. Gives the slices that reverse one or leave none."""
    for node, term in views.items():
        sizes = term.static_shape if term.dtype in FLOAT_TYPES and not term.is_constant else ()
        if node.get_type_name() not in SLICES:
            if sizes and sizes[node.get_attributes()["seq_axis"]] == 1:
                raise NotStreamable(layer_name(node), OUT_OF_ORDER)
        elif 0 in sizes[:-1] or (1 in sizes and any(sizes[axis : axis + 1] == (1,) for axis in _turned_axes(node))):
            yield layer_name(node)


def _turned_axes(node: ov.Node) -> list[int]:
    """Of a slice's result. It is read over open sizes, as reversing one position leaves no trace."""
    rank, lift = node.get_input_partial_shape(0).rank, Lifter()
    lift.note(node.input_value(0), variable("f32", [None] * rank.get_length() if rank.is_static else None))
    whole = lift(node.output(0))
    turned = [term.shape[term.op.axis] for term in post_order(whole, Term.operands) if isinstance(term.op, Reverse)]
    return [axis for axis, size in enumerate(whole.shape) if size in turned]


def _follow_time(model: ov.Model) -> Course:
    try:
        model.validate_nodes_and_infer_types()  # what lay behind a loop has its sizes only now
    except RuntimeError as error:
        raise Misfit(error) from None
    course = course_of(model)
    for node, obstacle in course.obstacles.items():
        if isinstance(obstacle, Barrier):
            raise NotStreamable(layer_name(node), str(obstacle))
    for node in model.get_ordered_ops():
        if course.touches_time(node):
            _refuse_nested(node)
    return course


def _refuse_nested(node: ov.Node) -> None:
    for inner in (inner for body in bodies_of(node) for inner in all_nodes(body)):
        operands = Operands.of(inner)
        if operands and (node.get_type_name() == "If" or not operands.is_one_step):
            raise NotStreamable(layer_name(inner), "it is inside a branch or an outer loop")


def _require_fusion(findings: list[Finding], loops: list[str]) -> None:
    refused = [finding for finding in findings if not finding.fused_into]
    reasons = {finding.name: f"it is not fused: {finding.reason}" for finding in refused}
    for name in (*(finding.name for finding in refused if finding.source == "unrolled"), *loops):
        raise NotStreamable(name, reasons.get(name, "it is a loop or an operation that was not fused here"))


def _outcome(model: ov.Model, course: Course, doubtful_slices: list[str]) -> Streaming:
    hindrances = [Hindrance(layer_name(node), str(obstacle)) for node, obstacle in course.obstacles.items()]
    if course.clock.frames == 1:
        streams = (
            output for output, timing in course.timings.items() if isinstance(timing, Stream) and timing.lead < 0
        )
        followed = {layer_name(output.get_node()) for output in streams}
        hindrances += [Hindrance(name, IN_DOUBT) for name in doubtful_slices if name not in followed]
    outputs = (course.timings.get(result.input_value(0)) for result in model.get_results())
    return Streaming(
        {model.get_parameter_index(parameter): axis for parameter, axis in course.clock.axes.items()},
        course.clock.frames,
        tuple(dict.fromkeys(hindrances)),
        sum(buffer.size for buffer in course.buffers),
        {place: one.inner for place, one in enumerate(outputs) if isinstance(one, Stream) and one.outer > 1},
        course.is_followed,
        tuple(map(layer_name, course.single_steps)),
    )
