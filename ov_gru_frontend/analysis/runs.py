"""The terms that stand for a recognised GRU.

states   [N, T, H], the state after each step; its operands are x, then the initial state and the mask if any
final    [N, H], the state after the last
step     [N, H], from x [N, I] and a state
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..algebra.atoms import Input
from ..report import Form
from ..terms import views
from ..terms.arithmetic import common_size, elementwise
from ..terms.evaluate import uniform
from ..terms.pool import constant, make
from ..terms.reversal import Flip, cancelled, prefix_lengths, reversal
from ..terms.term import ONE, Integer, Term
from .step import Step

_WHOLE = Flip(1)


class Run(NamedTuple):
    """A cell's results, in the order of the steps as they were written."""

    recurrence: Term
    states: Term  # [N, T, H]
    live_states: Term  # as `states` where the mask is true, and cheaper elsewhere
    final: Term  # [N, H]


def run(
    name: str, step: Step, inputs: Sequence[Term], initial: Term, mask: Term | None, rows: Sequence[Integer] = ()
) -> Run:
    """`inputs` holds the values of each of the step's inputs, and `mask` those of its rows, with time in front.

    `rows` are further batch sizes that the step broadcasts to.
    """
    parts = [as_rows(values, source, leading=1) for values, source in zip(inputs, step.inputs, strict=True)]
    start = state_as_rows(initial, step)
    if mask is not None:
        mask = None if uniform(mask) == 1 else views.axes(mask, [1 if mask.rank == 2 else None, 0])
    batch, broadcasts = _batch_of([*parts, start], step, [*(mask.shape[:1] if mask else ()), *rows])
    x = views.concat([_with_batch(part, batch, broadcasts) for part in parts], 2)

    lengths = mask and prefix_lengths(mask, 1, 0)
    flip = None
    for candidate in (_WHOLE, Flip(1, 0, lengths)) if lengths else (_WHOLE,):  # a reversed x is a run in reverse
        if (original := cancelled(x, candidate)) and original is not x:
            flip, x, mask = candidate, original, mask and reversal(mask, candidate)
            break

    mask = mask and _with_batch(mask, batch, True)
    state = None if uniform(start) == 0 else _with_batch(start, batch, broadcasts)
    hidden = Integer(step.cell.hidden_size)
    states = make(
        "states",
        [operand for operand in (x, state, mask) if operand],
        x.dtype,
        [batch, x.shape[1], hidden],
        name=name,
        cell=step.cell,
        reverse=flip is not None,
        started=state is not None,
        masked=mask is not None,
    )
    states.is_constant = False
    final = final_of(states)
    live = reversal(states, flip) if flip else states
    if flip and flip.lengths and mask:  # the padding lies behind the steps, where a forward run has finished
        return Run(states, elementwise("Select", views.expand(mask, 2), live, views.expand(final, 1)), live, final)
    return Run(states, live, live, final)


def single(name: str, step: Step, inputs: Sequence[Term], state: Term) -> Term:
    parts = [as_rows(term, source) for term, source in zip(inputs, step.inputs, strict=True)]
    start = state_as_rows(state, step)
    batch, broadcasts = _batch_of([*parts, start], step)
    *parts, start = (_with_batch(operand, batch, broadcasts) for operand in (*parts, start))
    x = views.concat(parts, 1)
    shape = [batch, Integer(step.cell.hidden_size)]
    result = make("step", [x, start], x.dtype, shape, name=name, cell=step.cell, reverse=False, masked=False)
    result.is_constant = False
    return result


def final_of(states: Term) -> Term:
    return make("final", [states], states.dtype, states.shape[::2])


def form_of(states: Term) -> Form:
    return Form.of(states.attrs["cell"], reverse=states.attrs["reverse"], masked=states.attrs["masked"])


def as_rows(values: Term, source: Input, *, leading: int = 0) -> Term:
    """[N, I], or [N, T, I] from values with one leading axis of time."""
    batch = None if source.batch is None else source.batch + leading
    features = [axis for axis in range(leading, len(values.shape)) if axis != batch]
    wide = [axis for axis in features if values.shape[axis].static != 1] or features[-1:]
    rows = views.axes(values, [batch, *range(leading), *wide] if wide else [batch, *range(leading), None])
    if len(wide) <= 1 and rows.shape[-1].static is not None:
        return rows
    # The native primitive needs a static width, which OpenVINO sees only in a constant pattern.
    shape, pattern = (*rows.shape[: 1 + leading], Integer(source.width)), constant([*[0] * (1 + leading), source.width])
    return make("Reshape", [rows, pattern], rows.dtype, shape, special_zero=True)


def state_as_rows(state: Term, step: Step) -> Term:
    rank = max(step.features + 1, (step.batch or 0) + 1, len(state.shape))
    return views.axes(views.with_rank(state, rank), [step.batch, step.features])


def state_from_rows(rows: Term, step: Step, rank: int) -> Term:
    """The inverse of `state_as_rows`. An axis of time, as in [N, T, H], goes in front."""
    origin = {step.batch: 0, step.features: len(rows.shape) - 1}
    return views.axes(rows, [*range(1, len(rows.shape) - 1), *map(origin.get, range(rank))])


def _batch_of(operands: Sequence[Term], step: Step, others: Sequence[Integer] = ()) -> tuple[Integer, bool]:
    """The batch size, and whether an operand with an open one may have to be broadcast to it."""

    def is_shared(operand: Term) -> tuple[bool, bool, bool]:
        return operand.shape[0].static == 1, operand.shape[0] == ONE, operand.op == "broadcast"

    sizes = [operand.shape[0] for operand in sorted(operands, key=is_shared)]
    batch = common_size([*(sizes if step.broadcasts else sizes[:1]), *others])
    return batch, step.broadcasts or batch != sizes[0]


def _with_batch(term: Term, batch: Integer, may_be_one: bool) -> Term:
    """GRUSequence does not broadcast, and the CPU device gives empty results for batches that differ."""
    size = term.shape[0].static
    return views.broadcast(term, [batch, *term.shape[1:]]) if size == 1 or (size is None and may_be_one) else term
