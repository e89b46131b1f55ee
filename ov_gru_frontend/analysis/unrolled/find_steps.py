"""Finds the steps of cells in a graph with no loop, where nothing says which tensor is a state.

Each family guesses, and the algebra decides.
"""

from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

from ...algebra.masks import unmasked
from ...cells.cell import Cell, Transition
from ...cells.table import FAMILIES
from ...errors import Refusal
from ...graph.walk import post_order
from ...terms import views
from ...terms.functions import Fn
from ...terms.operations import Concat, Dot
from ...terms.term import FLOAT_TYPES, Term
from ...terms.views import untransposed
from ..step import Step, match_step
from .repeated_steps import Occurrence, by_analogy

_REMEMBERED = 8


class StepFinder:
    def __init__(self) -> None:
        # Layers that start from zeros share that term, so one layer's output seems to depend on the next one's state.
        self.outputs: set[Term] = set()
        self._found: dict[Term, tuple[Occurrence, int] | None] = {}
        self._recent: list[Occurrence] = []  # one for each of the latest cells

    def __call__(self, term: Term) -> tuple[Occurrence, int] | None:
        """The step that gives `term`, or a transpose of it, and as which of its states."""
        output = untransposed(term)
        if output not in self._found:
            self._found[output] = None
            pending = [found] if (found := self._find(output)) else []
            while pending:
                self._note(later := pending.pop())
                pending += self._steps_before(later)
        return self._found[output]

    def _note(self, found: Occurrence) -> None:
        occurrence = _batch_first(found)
        for index, state in enumerate(map(untransposed, found.new)):
            self._found[state] = occurrence, index
            self.outputs.add(state)

    def _steps_before(self, found: Occurrence) -> Iterator[Occurrence]:
        """One may be this cell's too, and have been folded out of recognition, or have had x taken for its state."""
        for before in unmasked(found.old[0]):
            known = self._found.get(untransposed(before))
            is_sure = known and known[0].step.cell is found.step.cell and not known[0].old[0].is_constant
            if not is_sure and not before.is_constant and (earlier := by_analogy(found, before)):
                yield earlier

    def _find(self, output: Term) -> Occurrence | None:
        if output.dtype not in FLOAT_TYPES or not output.shape:
            return None
        guesses: dict[Transition, tuple[type[Cell], ...]] = {}  # with the families that made each
        for family in FAMILIES:
            for guess in map(_on_plain_states, family.guess_states(output)):
                guesses[guess] = (*guesses.get(guess, ()), family)
        for transition, families in guesses.items():
            for earlier in self._recent:
                if (alike := by_analogy(earlier, transition.new[0])) and (alike.new, alike.old) == transition:
                    return alike
            step = _match(transition, self.outputs) or _match(transition, _fed_back(transition))
            if step is None or not isinstance(step.cell, families):
                continue
            if transition.old[0].is_constant and not step.cell.gates[0].recurrent_weights.any():
                continue  # with its weights folded away, a first step is known only by the second
            if not step.cell.is_gru and not any(gate.recurrent_weights.any() for gate in step.cell.gates):
                continue  # only a GRU reads its state past the weights, so any tensor would have fitted
            cells = (earlier.step.cell for earlier in self._recent)
            step = replace(step, cell=next((cell for cell in cells if cell.equals(step.cell)), step.cell))
            self._recent = [Occurrence(*transition, step), *self._recent[: _REMEMBERED - 1]]
            return self._recent[0]
        return None


def _on_plain_states(guess: Transition) -> Transition:
    """With a transpose of the old states undone on both sides."""
    layout = views.shared_permutation(guess.old)
    if layout is None or any(state.rank != len(layout) for state in guess.new):
        return guess
    return Transition(*(tuple(views.axes(state, views.inverse(layout)) for state in side) for side in guess))


def _match(transition: Transition, inputs: Container[Term]) -> Step | None:
    try:
        return match_step(transition, inputs=inputs)
    except Refusal:
        return None


def _fed_back(transition: Transition) -> set[Term]:
    """What the gates multiply by weights besides the state: a decoder computes its input from the state."""
    state, oldest = transition.old[0], min(state.serial for state in transition.old)

    def factors(product: Term) -> list[Term]:
        return [part for arg in product.args for part in (arg.args if isinstance(arg.op, Concat) else [arg])]

    def is_state(term: Term) -> bool:
        return term is state or (term.fn is Fn.MULTIPLY and state in term.args)

    def within_the_cell(term: Term) -> Iterable[Term]:
        if term in transition.old or term.serial < oldest:
            return ()
        return filter(is_state, factors(term)) if isinstance(term.op, Dot) else term.args

    products = (term for term in post_order(transition.new[0], within_the_cell) if isinstance(term.op, Dot))
    return {factor for product in products for factor in factors(product) if not is_state(factor)}


def _batch_first(found: Occurrence) -> Occurrence:
    """One layout for all the steps of a cell that works on columns, wherever their transposes have moved."""
    inputs = (
        replace(source, term=views.move_axis(source.term, source.batch, 0), batch=0) if source.batch else source
        for source in found.step.inputs
    )
    step = replace(found.step, inputs=tuple(inputs))
    if found.old[0].rank != 2 or step.batch != 1:
        return found._replace(step=step)
    new, old = (tuple(views.axes(state, [1, 0]) for state in side) for side in (found.new, found.old))
    return Occurrence(new, old, replace(step, batch=0, features=1))
