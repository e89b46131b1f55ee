"""Says why OpenVINO's TensorFlow frontend failed, and what cures it."""

from ...errors import Error
from ...openvino_glue.messages import cause, read_failure
from ..source import Untranslatable
from .boundary import Boundary, shapeless
from .ends import is_for_training
from .staging import StagedGraph

_GIVE_SHAPES = "Give each a shape, as in --input 'x[?,?,40],lengths[?]', or a value with --freeze."
# OpenVINO says that it has no translation for these where it cannot lay a loop out.
_LOOP_PARTS = ("TensorArray", "TensorList", "Enter", "Exit", "Merge", "Switch", "NextIteration", "LoopCond", "While")


class _UnknownOperations(Untranslatable):
    """No shape would help."""


def explain(error: Exception) -> Error:
    failure = read_failure(error)
    if failure.has_damaged_variables:
        return Error("its variables are truncated, or belong to another model. Copy or export the model again.")
    operations = frozenset((*failure.unknown_operations, *failure.failed_operations))
    if unknown := failure.unknown_operations:
        kind = Untranslatable if all(map(is_loop_part, unknown)) else _UnknownOperations
        return kind(f"OpenVINO has no translation for {', '.join(unknown)}.", operations)
    if failure.own_refusal:
        return Error(failure.own_refusal)
    return Untranslatable(f"OpenVINO cannot convert it: {cause(error)}", operations)


def is_loop_part(operation: str) -> bool:
    return operation.removeprefix("Stateless").startswith(_LOOP_PARTS)


def with_true_cure(error: Untranslatable, staged: StagedGraph, boundary: Boundary) -> Untranslatable:
    """Where a cut is not the cure, the result names no operations to cut around."""
    outline = staged.outline
    if isinstance(error, _UnknownOperations):
        return error
    if "TensorListElementShape" in error.operations and is_for_training(outline):
        cure = "Build the model again without its optimiser, restore the weights, and export that."
        return Untranslatable("its loops keep every step for the gradients, which OpenVINO cannot convert.", cure=cure)
    if tensors := shapeless(staged, boundary):
        fact = f"the graph gives no shape for {', '.join(repr(staged.known_name(tensor)) for tensor in tensors)}"
        is_loop = error.operations and all(map(is_loop_part, error.operations))
        problem = "OpenVINO cannot convert its loops like that." if is_loop else str(error)
        return Untranslatable(f"{fact}, and {problem}", cure=_GIVE_SHAPES)
    for port in boundary.inputs:
        if port.shape is not None and not (own := outline.declared_shape(port.tensor)).compatible(port.shape):
            return Untranslatable(str(error), cure=f"Check the shape of {port.name!r}, which the graph gives as {own}.")
    return error
