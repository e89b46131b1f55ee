"""The terms that stand for a recognised recurrence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..algebra.atoms import Input
from ..cells.recurrence import Recurrence
from ..terms import views
from ..terms.arithmetic import common_size, elementwise
from ..terms.evaluate import uniform
from ..terms.functions import Fn
from ..terms.operations import Broadcast, Native
from ..terms.pool import constant, make
from ..terms.reversal import Flip, cancelled, prefix_lengths, reversal
from ..terms.term import ONE, Integer, Operation, Term
from .step import Step

_WHOLE = Flip(1)


@dataclass(frozen=True)
class Run(Operation):
    """[N, T, H]: the first state after each step. Its operands are the recurrence's."""

    recurrence: Recurrence[Term]
    folds = False


@dataclass(frozen=True)
class Final(Operation):
    """[N, H]: one of a Run's states after the last step."""

    state: int
    arities = (1,)


@dataclass(frozen=True)
class History(Operation):
    """[N, T, H]: another of a Run's states after each step."""

    state: int
    arities = (1,)


class Values(NamedTuple):
    """Of one state, in the order of the steps as they were written."""

    every_step: Term  # [N, T, H]
    live_steps: Term  # as `every_step` where the mask is true, and cheaper elsewhere
    final: Term  # [N, H]


def run(
    name: str,
    step: Step,
    inputs: Sequence[Term],
    initial: Sequence[Term],
    mask: Term | None,
    rows: Sequence[Integer] = (),
) -> tuple[Term, list[Values]]:
    """The Run, and the values of each state.

    `inputs` holds the values of each of the step's inputs, and `mask` those of its rows, with time in front. `rows` are
    further batch sizes that the step broadcasts to.
    """
    if mask is not None:
        mask = None if uniform(mask) == 1 else views.axes(mask, [1 if mask.rank == 2 else None, 0])
    parts = [as_rows(values, source, leading=1) for values, source in zip(inputs, step.inputs, strict=True)]
    recurrence, batch = _on_one_batch(name, step, parts, initial, [*(mask.shape[:1] if mask else ()), *rows])
    x, per_step = recurrence.x, recurrence.per_step

    lengths = mask and prefix_lengths(mask, 1, 0)
    flip = None
    for candidate in (_WHOLE, Flip(1, 0, lengths)) if lengths else (_WHOLE,):  # a reversed x is a run in reverse
        if (original := cancelled(x, candidate)) and original is not x:
            flip, x, mask = candidate, original, mask and reversal(mask, candidate)
            per_step = {label: reversal(values, candidate) for label, values in per_step.items()}
            break

    mask = mask and _with_batch(mask, batch, True)
    starts = tuple(start if start and uniform(start) != 0 else None for start in recurrence.starts)
    result = _run_of(Recurrence(name, step.cell, x, starts, mask, flip is not None, per_step), batch, x.shape[1])

    def values(state: int) -> Values:
        history, final = history_of(result, state), final_of(result, state)
        live = reversal(history, flip) if flip else history
        if flip and flip.lengths and mask:  # the padding lies behind the steps, where a forward run has finished
            return Values(elementwise(Fn.SELECT, views.expand(mask, 2), live, views.expand(final, 1)), live, final)
        return Values(live, live, final)

    return result, [values(state) for state in range(len(starts))]


def single(name: str, step: Step, states: Sequence[Term]) -> Term:
    """The Run of one step."""
    parts = [as_rows(source.term, source) for source in step.inputs]
    recurrence, batch = _on_one_batch(name, step, parts, states, ())
    return _run_of(replace(recurrence, is_one_step=True), batch, ONE)


def history_of(result: Term, state: int) -> Term:
    return make(History(state), [result], result.dtype, result.shape) if state else result


def final_of(result: Term, state: int) -> Term:
    return make(Final(state), [result], result.dtype, result.shape[::2])


def recurrence_of(result: Term) -> Recurrence[Term]:
    assert isinstance(result.op, Run)
    return result.op.recurrence


def _run_of(recurrence: Recurrence[Term], batch: Integer, steps: Integer) -> Term:
    shape = [batch, steps, Integer(recurrence.cell.hidden_size)]
    return make(Run(recurrence), recurrence.operands(), recurrence.x.dtype, shape)


def _on_one_batch(
    name: str, step: Step, inputs: Sequence[Term], states: Sequence[Term], rows: Sequence[Integer]
) -> tuple[Recurrence[Term], Integer]:
    first, *others = (state_as_rows(state, step) for state in states)
    batch, broadcasts = _batch_of([*inputs, first], step, [*rows, *(state.shape[0] for state in others)])
    *parts, first = (_with_batch(operand, batch, broadcasts) for operand in (*inputs, first))
    starts = first, *(_with_batch(state, batch, True) for state in others)
    count = len(parts) - len(step.cell.per_step)
    x = views.concat(parts[:count], len(parts[0].shape) - 1)
    per_step = dict(zip(step.cell.per_step, parts[count:], strict=True))
    return Recurrence(name, step.cell, x, starts, per_step=per_step), batch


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
    return make(Native.of("Reshape", special_zero=True), [rows, pattern], rows.dtype, shape)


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
        return operand.shape[0].static == 1, operand.shape[0] == ONE, isinstance(operand.op, Broadcast)

    sizes = [operand.shape[0] for operand in sorted(operands, key=is_shared)]
    batch = common_size([*(sizes if step.broadcasts else sizes[:1]), *others])
    return batch, step.broadcasts or batch != sizes[0]


def _with_batch(term: Term, batch: Integer, may_be_one: bool) -> Term:
    """A sequence operation does not broadcast, and the CPU device gives empty results for batches that differ."""
    size = term.shape[0].static
    return views.broadcast(term, [batch, *term.shape[1:]]) if size == 1 or (size is None and may_be_one) else term
