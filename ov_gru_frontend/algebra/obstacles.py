"""Words for an operation that has no place in a cell, and other reasons that several parts give."""

from ..errors import Refusal
from ..terms.operations import Opaque
from ..terms.term import Term

_NORMALISATION = "the cell normalises its values (layer normalisation), which no sequence operation can do"
_ATTENTION = "the cell weighs its inputs by its own state (attention), so they cannot be computed ahead of the steps"
_BY_OPERATION = {
    **dict.fromkeys(
        ("MVN", "NormalizeL2", "Power", "ReduceL2", "ReduceMean", "Sqrt", "SquaredDifference"), _NORMALISATION
    ),
    **dict.fromkeys(("Softmax", "LogSoftmax"), _ATTENTION),
    "Select": "a condition chooses between values of the step (zoneout, a reset to a start, a leaky relu), so the "
    "state is not held row by row as under a mask",
    "choose": "the cell branches at run time; if that is on a training flag, freeze the flag (--freeze NAME=false)",
    "Convert": "the cell changes its number type between steps; convert the model in one precision",
}
_FREEZE = "if it holds weights, freeze them (--freeze NAME=VALUE)"
_SPELLED = {"choose": "If", "dot": "MatMul", "pick": "Gather", "reverse": "ReverseSequence"}
_NEARBY = 4


def unexpected(term: Term, weights: Term | None = None) -> Refusal:
    """`weights` is the operand of a matrix product that should have been constant."""
    culprits = _near(term)
    if any(isinstance(culprit.op, Opaque) and culprit.op.is_random for culprit in culprits):
        return random_numbers()
    if weights is not None and not weights.varying:
        return Refusal("the weights are not constant; freeze them (--freeze NAME=VALUE)")
    for culprit in culprits if weights is None else _near(weights):
        reason = _BY_OPERATION.get(culprit.op.name)
        if reason and (culprit is term or reason in (_NORMALISATION, _ATTENTION)):
            return Refusal(reason)
    return foreign(term.op.name) if weights is None else Refusal("the weights change from step to step")


def foreign(operation: str) -> Refusal:
    return Refusal(f"the state passes through {operation}, which is no part of a cell that can be fused")


def lacking(term: Term, why: Refusal) -> Refusal:
    """For a term of a step that the kernel cannot take."""
    if isinstance(term.op, Opaque) and term.op.is_random:
        return random_numbers()
    if term.op.name == "dot" and any(not arg.varying and not arg.is_constant for arg in term.args):
        return Refusal(f"its step multiplies by a matrix that is not constant; {_FREEZE}")
    return Refusal(f"the kernel cannot take the {_SPELLED.get(term.op.name, term.op.name)} in its step: {why}")


def random_numbers() -> Refusal:
    return Refusal("it draws random numbers in each step (dropout or zoneout); freeze the training flag or keep rate")


def unknown_rank() -> Refusal:
    return Refusal("the rank of a tensor in the loop is not known; give each of the model's inputs a shape (--input)")


def _near(term: Term) -> list[Term]:
    found = layer = [term]
    for _ in range(_NEARBY):
        layer = [arg for parent in layer for arg in parent.args]
        found = found + layer
    return found
