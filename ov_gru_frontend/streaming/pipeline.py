"""`stateful=True`: the order of the work. Chunks give what the whole sequence gives, or the user is told why not."""

import openvino as ov

from ..formats.cutting import Misfit
from ..fusion.pipeline import fuse_with
from ..graph.bodies import all_nodes, bodies_of, nodes_of_kind
from ..graph.editing import keeping_output_names
from ..graph.kinds import KERNELS, LOOPS
from ..graph.names import loop_name
from ..graph.uses import leaving_no_garbage
from ..openvino_glue.marks import allow_folding
from ..openvino_glue.origins import drop_label
from ..report import Report
from ..safeguards.dilation import restore_dilations
from ..safeguards.wrapping import unwrap
from ..targets.target import Target
from ..terms.lift import Lifter
from ..terms.pool import term_pool
from ..terms.term import FLOAT_TYPES
from .buffers import add_buffer
from .layers import layer_name
from .outcome import Hindrance, NoState, NotStreamable, Streaming
from .recurrences import check_sequence_nodes, give_state, has_own_state
from .time_axis.frames import IN_DOUBT
from .time_axis.inputs import course_of
from .time_axis.recurrent import Operands
from .time_axis.timing import OUT_OF_ORDER, Barrier, Stream
from .time_axis.walk import Course


@leaving_no_garbage()
def fuse_for_streaming(model: ov.Model, target: Target) -> tuple[Report, Streaming]:
    """Raises Error unless every recurrence over time ends up with state. The model is then of no use."""
    unwrap(model)
    with term_pool(), keeping_output_names(model):
        check_sequence_nodes(model)
        restore_dilations(model)
    giver = _StateGiver(target)
    report = fuse_with(model, target, state_giver=giver)
    if report.faults or giver.outcome is None:
        raise RuntimeError(f"{report.faults[0]}\n{report.faults[0].traceback}")  # some state may be missing
    _require_fusion(report, giver.loops)
    if giver.outcome.is_followed and not model.get_sinks():
        raise NoState(f" ({giver.outcome.hindrances[0]})" if giver.outcome.hindrances else "")
    for node in all_nodes(model):
        drop_label(node)
        if node.get_type_name() == "MatMul":
            allow_folding(node)
    return report, giver.outcome


class _StateGiver:
    def __init__(self, target: Target) -> None:
        self.outcome: Streaming | None = None
        self.loops: list[str] = []  # that were not raised, and may run over time
        self._target = target
        self._empty_crops: list[str] = []  # as of all frames but the last. Fusion may drop them

    def check(self, node: ov.Node, lift: Lifter) -> None:
        """In a graph that is fixed at one frame, a reversal or a crop of one position can only be of time."""
        if node.get_type_name() == "ReverseSequence":
            x, axis = lift(node.input_value(0)), node.get_attributes()["seq_axis"]
            if x.dtype in FLOAT_TYPES and not x.is_constant and x.static_shape[:-1][axis : axis + 1] == (1,):
                raise NotStreamable(layer_name(node), OUT_OF_ORDER)
        if node.get_type_name() in ("Slice", "StridedSlice"):
            kept = lift(node.output(0))
            if kept.dtype in FLOAT_TYPES and not kept.is_constant and 0 in kept.static_shape[:-1]:
                self._empty_crops.append(layer_name(node))

    def attach(self, model: ov.Model) -> None:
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
        loops = nodes_of_kind(model, *LOOPS, *KERNELS)
        self.loops = [loop_name(node) for node in loops if course.touches_time(node) and not has_own_state(node)]
        self.outcome = _outcome(model, course, self._empty_crops)

        place = {node: index for index, node in enumerate(model.get_ordered_ops())}
        buffers = {buffer.node: buffer for buffer in course.buffers}
        for node in sorted([*course.recurrences, *buffers], key=place.__getitem__):
            if node in buffers:
                add_buffer(model, buffers[node])
            elif not has_own_state(node):
                give_state(model, node, self._target)


def _refuse_nested(node: ov.Node) -> None:
    for inner in (inner for body in bodies_of(node) for inner in all_nodes(body)):
        operands = Operands.of(inner)
        if operands and (node.get_type_name() == "If" or not operands.is_one_step):
            raise NotStreamable(layer_name(inner), "it is inside a branch or an outer loop")


def _require_fusion(report: Report, loops: list[str]) -> None:
    reasons = {finding.name: f"it is not fused: {finding.reason}" for finding in report.refused}
    for name in (*(finding.name for finding in report.refused if finding.source == "unrolled"), *loops):
        raise NotStreamable(name, reasons.get(name, "it is a loop or an operation that was not fused here"))


def _outcome(model: ov.Model, course: Course, empty_crops: list[str]) -> Streaming:
    hindrances = [Hindrance(layer_name(node), str(obstacle)) for node, obstacle in course.obstacles.items()]
    if course.clock.frames == 1:
        streams = (
            output for output, timing in course.timings.items() if isinstance(timing, Stream) and timing.lead < 0
        )
        followed = {layer_name(output.get_node()) for output in streams}
        hindrances += [Hindrance(name, IN_DOUBT) for name in empty_crops if name not in followed]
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
