"""Reasons that several parts give, and words for an operation that has no place in a GRU."""

from ..errors import OtherCell, Refusal
from ..terms.term import Term

_NORMALISATION = "the cell normalises its values (layer normalisation), which GRUSequence cannot do"
_ATTENTION = "the cell weighs its inputs by its own state (attention), so they cannot be computed ahead of the steps"
_BY_OPERATION = {
    **dict.fromkeys(
        ("MVN", "NormalizeL2", "Power", "ReduceL2", "ReduceMean", "Sqrt", "SquaredDifference"), _NORMALISATION
    ),
    **dict.fromkeys(("Softmax", "LogSoftmax"), _ATTENTION),
    "Select": "a condition chooses between values of the step (zoneout, a reset to a start, a leaky relu), so the "
    "state is not held row by row as under a mask",
    "if": "the cell branches at run time; if that is on a training flag, freeze the flag (--freeze NAME=false)",
    "Convert": "the cell changes its number type between steps; convert the model in one precision",
}
_NEARBY = 4


def unexpected(term: Term, weights: Term | None = None) -> Refusal:
    """`weights` is the operand of a matrix product that should have been constant."""
    culprits = _near(term)
    if any(culprit.attrs.get("kind") in ("RandomUniform", "Multinomial") for culprit in culprits):
        return random_numbers()
    if weights is not None and not weights.varying:
        return Refusal("the weights are not constant; freeze them (--freeze NAME=VALUE)")
    for culprit in culprits if weights is None else _near(weights):
        if culprit.op in _BY_OPERATION and (
            culprit is term or _BY_OPERATION[culprit.op] in (_NORMALISATION, _ATTENTION)
        ):
            return Refusal(_BY_OPERATION[culprit.op])
    if weights is not None:
        return Refusal("the weights change from step to step")
    return Refusal(f"the state passes through {term.attrs.get('kind', term.op)}, which is no part of a GRU")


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


def coupled(holds_a_gru: bool) -> Refusal:
    """For carried values that read each other."""
    if holds_a_gru:
        return Refusal(
            "the GRU's output is fed back as its input (a decoder, or attention), so steps cannot be batched"
        )
    return OtherCell("it carries states that depend on each other, as an LSTM's two do")
