"""Decides which family's step takes some states to their new values, and reads its weights."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from ..algebra.affine import Affine
from ..algebra.atoms import Input, State
from ..algebra.linearise import Linearisation
from ..algebra.rows import Row, row_of
from ..cells.cell import Cell, Match, Transition
from ..cells.table import FAMILIES
from ..errors import OtherCell, Refusal
from ..terms.term import FLOAT_TYPES, Integer, Term


class NoFamily(OtherCell):
    """No family takes the step even for a near miss."""


@dataclass(frozen=True, eq=False)
class Step:
    """A cell, and where its operands are."""

    cell: Cell
    inputs: tuple[Input, ...]  # the parts of x, and then the cell's other operands
    batch: int | None  # the states' batch axis
    features: int  # and their other one
    broadcasts: bool  # whether a batch of 1 in an input or the first state may meet a larger one in another
    batches: tuple[Integer, ...]  # of tensors that only add rows


def match_step(transition: Transition, *, batch_hint: int | None = None, inputs: Container[Term] = ()) -> Step:
    """Raises Refusal unless it is a cell's step.

    `batch_hint` is the batch axis, counted from the last. `inputs` are terms that are not to be looked into.
    """
    state, states = transition.old[0], (*transition.old, *transition.new)
    rank = len(state.shape)
    if all(len(family.states) != len(transition.old) for family in FAMILIES):
        raise _no_family(len(transition.old))
    if not rank or any(other.dtype not in FLOAT_TYPES or other.rank != rank for other in states):
        raise Refusal("the state is not a batch of vectors of floating-point numbers")
    axes: list[int | None] = [*sorted(range(rank), key=lambda axis: _likeliness(state, axis))] if rank > 1 else [None]
    likeliest: Refusal | None = None
    for batch in axes if batch_hint is None else [axis for axis in axes if axis == rank + batch_hint]:
        try:
            return _match_rows(transition, batch, inputs)
        except Refusal as refusal:
            likeliest = likeliest or type(refusal)(*refusal.args)  # without its frames, which hold the weights
    raise likeliest or Refusal("the mask does not select rows of the batch")


def _likeliness(state: Term, axis: int) -> tuple[bool, bool]:
    """Sorts the axes that are most likely to be the batch first."""
    return state.shape[axis].static is not None, state.rank != 2 and state.shape[axis].static == 1


def _match_rows(transition: Transition, batch: int | None, given: Container[Term]) -> Step:
    new, old = zip(*(_rows(*pair, batch) for pair in zip(*transition, strict=True)), strict=True)
    features = {max((size, axis) for axis, size in enumerate(row.shape) if axis != batch)[1] for row in new}
    if len(features) > 1:
        raise Refusal("the states are laid out differently")
    linearisation = Linearisation(old, transition.new, given)
    states = list(linearisation.states.values())
    cell, x, per_step = _match_family([linearisation.form(row) for row in new], states)
    broadcasts = not linearisation.beside[states[0]].issuperset((*x, *per_step))
    return Step(cell, (*x, *per_step), batch, features.pop(), broadcasts, tuple(linearisation.batches))


def _rows(new_state: Term, state: Term, batch: int | None) -> tuple[Row, Row]:
    new = row_of(new_state, batch, {axis: size for axis, size in enumerate(state.static_shape) if size})
    old = row_of(state, batch, dict(enumerate(new.shape)))
    if old.shape != new.shape or max(new.shape) != new.size:
        raise Refusal("the state is not a batch of vectors of one size")
    return new, old


def _match_family(new: Sequence[Affine], old: Sequence[State]) -> Match:
    for family in (family for family in FAMILIES if len(family.states) == len(old)):
        try:
            if match := family.match(new, old):
                return match
        except Refusal as refusal:
            raise (Refusal if family.is_gru else OtherCell)(*refusal.args) from None
    raise _no_family(len(old))


def _no_family(count: int) -> NoFamily:
    if count == 1:
        return NoFamily("the new state does not depend on the old one")
    return NoFamily(f"it carries {count} values that depend on each other in a way that no sequence operation has")
