"""Finds GRU steps in a graph with no loop, where nothing says which tensor is a state.

The state is guessed: it is one of the blend's factors, and the other factor, the gate, depends on it.
"""

from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

import numpy as np

from ...cells.cell import Cell
from ...errors import Refusal
from ...graph.walk import post_order
from ...terms import views
from ...terms.arithmetic import opened
from ...terms.term import FLOAT_TYPES, Term
from ..masks import cases_of
from ..step import Step, match_step
from .repeated_steps import Occurrence, by_analogy

_SUMS = ("Add", "Subtract")
_DEEPEST_SUM = 3
_DEEPEST_GATE = 16
_REMEMBERED = 8


class StepFinder:
    def __init__(self) -> None:
        # Layers that start from zeros share that term, so one layer's output seems to depend on the next one's state.
        self.outputs: set[Term] = set()
        self._found: dict[Term, Occurrence | None] = {}
        self._recent: list[Occurrence] = []  # one for each of the latest cells

    def __call__(self, term: Term) -> Occurrence | None:
        """The step whose new state is `term`, or a transpose of it."""
        blend = _untransposed(term)
        if blend not in self._found:
            self._found[blend] = None
            if found := self._find(blend):
                self._note(found)
                self._look_back(found)
        return self._found[blend]

    def _note(self, found: Occurrence) -> None:
        blend = _untransposed(found.new_state)
        self._found[blend] = _batch_first(found)
        self.outputs.add(blend)

    def _look_back(self, found: Occurrence) -> None:
        """The step before may be this cell's too, and have been folded out of recognition."""
        cases = cases_of(found.state)
        for before in (cases.live, cases.held) if cases else (found.state,):
            known = self._found.get(_untransposed(before))
            if (known is None or known.state.is_constant) and (first := by_analogy(found, before)):
                self._note(first)

    def _find(self, blend: Term) -> Occurrence | None:
        if blend.op not in _SUMS or blend.dtype not in FLOAT_TYPES or not blend.shape:
            return None
        for factor in dict.fromkeys(_likely_states(blend)):
            layout, state = views.shared_permutation([factor]), _untransposed(factor)
            new_state = views.axes(blend, views.inverse(layout)) if layout else blend
            for earlier in self._recent:
                if (alike := by_analogy(earlier, new_state)) and alike.state is state:
                    return alike
            step = _match(new_state, state, self.outputs) or _match(new_state, state, _fed_back(new_state, state))
            if step is None or (state.is_constant and not step.cell.update.recurrent_weights.any()):
                continue  # with its weights folded away, a first step is known only by the second
            cells = (earlier.step.cell for earlier in self._recent)
            step = replace(step, cell=next((cell for cell in cells if _same_weights(cell, step.cell)), step.cell))
            self._recent = [Occurrence(new_state, state, step), *self._recent[: _REMEMBERED - 1]]
            return self._recent[0]
        return None


def _match(new_state: Term, state: Term, inputs: Container[Term]) -> Step | None:
    try:
        return match_step(new_state, state, inputs=inputs)
    except Refusal:
        return None


def _fed_back(new_state: Term, state: Term) -> set[Term]:
    """What the gates multiply by weights besides the state: a decoder computes its input from the state."""

    def factors(product: Term) -> list[Term]:
        return [part for arg in product.args for part in (arg.args if arg.op == "concat" else [arg])]

    def is_state(term: Term) -> bool:
        return term is state or (term.op == "Multiply" and state in term.args)

    def within_the_cell(term: Term) -> Iterable[Term]:
        return () if term.serial <= state.serial else filter(is_state, factors(term)) if term.op == "dot" else term.args

    products = (term for term in post_order(new_state, within_the_cell) if term.op == "dot")
    return {factor for product in products for factor in factors(product) if not is_state(factor)}


def _batch_first(found: Occurrence) -> Occurrence:
    """One layout for all the steps of a cell that works on columns, wherever their transposes have moved."""
    new_state, state, step = found
    inputs = (
        replace(source, term=views.move_axis(source.term, source.batch, 0), batch=0) if source.batch else source
        for source in step.inputs
    )
    step = replace(step, inputs=tuple(inputs))
    if state.rank != 2 or step.batch != 1:
        return Occurrence(new_state, state, step)
    return Occurrence(views.axes(new_state, [1, 0]), views.axes(state, [1, 0]), replace(step, batch=0, features=1))


def _untransposed(term: Term) -> Term:
    return term.args[0] if views.shared_permutation([term]) else term


def _likely_states(blend: Term) -> Iterator[Term]:
    for product in _summands(blend, _DEEPEST_SUM):
        for factor, gate in (product.args, product.args[::-1]) if product.op == "Multiply" else ():
            for state in (factor, *(factor.args if factor.op in _SUMS else ())):
                if state.rank == blend.rank and _is_computed_from(gate, _untransposed(state)):
                    yield state


def _summands(term: Term, depth: int) -> list[Term]:
    term = opened(term)
    if term.op not in _SUMS or not depth:
        return [term]
    return [summand for arg in term.args for summand in _summands(arg, depth - 1)]


def _is_computed_from(gate: Term, state: Term) -> bool:
    layer = {gate}
    for _ in range(_DEEPEST_GATE):
        layer = {arg for term in layer for arg in term.args if arg.serial >= state.serial}
        if state in layer:
            return True
    return False


def _same_weights(a: Cell, b: Cell) -> bool:
    def arrays(cell: Cell) -> list[object]:
        return [*(array for gate in cell.gates for array in vars(gate).values()), cell.recurrent_bias]

    alike = (a.gate_activation, a.candidate_activation) == (b.gate_activation, b.candidate_activation)
    return alike and all(map(np.array_equal, arrays(a), arrays(b)))  # type: ignore[arg-type]
