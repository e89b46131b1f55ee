"""Links the steps of an unrolled graph into chains.

A step continues a chain if it has the chain's cell, starts from its last states, and takes an input that can be had
before the chain runs. A step whose input is fed back from the chain starts another.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import permutations
from typing import NamedTuple

import openvino as ov

from ...algebra.masks import Mask, cases_of, fills
from ...cells.cell import Cell
from ...cells.table import FAMILIES
from ...graph.walk import post_order
from ...terms import views
from ...terms.evaluate import uniform
from ...terms.functions import ELEMENTWISE, Fn
from ...terms.lift import Lifter
from ...terms.term import Term
from .find_steps import StepFinder
from .repeated_steps import Occurrence

_CELLS = frozenset(family.cell_operation for family in FAMILIES)
_LAST_OPERATIONS = _CELLS | ELEMENTWISE - {"Convert"} | {"If"}


class StateUse(NamedTuple):
    """An output that is one of a step's new states, at least where the mask is true."""

    output: ov.Output
    state: int
    mask: Mask | None
    otherwise: Term | None  # where the mask is false; None for the old state
    layout: Sequence[int]  # from the state's axes to the output's


@dataclass(eq=False)
class Link:
    occurrence: Occurrence
    chain: "Chain"
    mask: Mask | None = None
    uses: list[StateUse] = field(default_factory=list)


@dataclass(eq=False)
class Chain:
    name: str
    follows_on: bool  # from a step of the same cell, whose output it takes as input
    links: list[Link] = field(default_factory=list)
    needs: set["Chain"] = field(default_factory=set)

    @property
    def cell(self) -> Cell:
        return self.links[0].occurrence.step.cell


def find_chains(model: ov.Model, lift: Lifter) -> list[Chain]:
    """Each after the chains that it needs."""
    nodes = model.get_ordered_ops()
    if (_CELLS | {"Einsum", "If", "MatMul"}).isdisjoint(node.get_type_name() for node in nodes):
        return []
    linker = _Linker(lift)
    candidates = [
        output
        for node in used_for_their_values(nodes)
        if node.get_type_name() in _LAST_OPERATIONS
        for output in node.outputs()
        if output.get_element_type().is_real()
    ]
    for output in candidates:  # a product first: an LSTM's h tells its c, which would be tried in vain as a GRU's blend
        if output.get_node().get_type_name() == Fn.MULTIPLY:
            linker.find(lift(output))
    for output in candidates:  # all are read before any is linked, since a second step may reveal the first
        linker.read(output)
    for output in candidates:
        linker.visit(output)
    for chain in linker.chains:
        linker.close(chain)
    chains = TopologicalSorter({chain: chain.needs for chain in linker.chains}).static_order()
    return [chain for chain in chains if len(chain.links) > 1 or chain.cell.is_known_by_one_step]


def used_for_their_values(nodes: Sequence[ov.Node]) -> list[ov.Node]:
    """Keras spells out a first step only to take its shape."""
    used: set[ov.Output] = set()
    kept = []
    for node in reversed(nodes):
        op = node.get_type_name()
        if op in ("Result", "Assign") or (op != "ShapeOf" and not used.isdisjoint(node.outputs())):
            used.update(node.input_values())
            kept.append(node)
    return kept[::-1]


class _Start(NamedTuple):
    link: Link
    mask: Mask | None
    place: int  # among the cell's states


class _Linker:
    def __init__(self, lift: Lifter) -> None:
        self.chains: list[Chain] = []
        self._lift, self.find = lift, StepFinder()
        self._readings: dict[ov.Output, list[tuple[Mask | None, Term, Term | None]]] = {}  # mask, live, held
        self._links: dict[Term, Link] = {}  # by each new state before any mask
        self._states: dict[Term, _Start] = {}  # all that a next step may start from
        self._upstream: dict[ov.Output, frozenset[Chain]] = {}

    def read(self, output: ov.Output) -> None:
        term = self._lift(output)
        cases = cases_of(term)
        readings = [cases, (~cases.mask, cases.held, cases.live)] if cases else [(None, term, None)]
        self._readings[output] = [reading for reading in readings if fills(reading[1], term)]
        if any(self.find(live) for _, live, _ in self._readings[output]):
            self.find.outputs.add(term)

    def visit(self, output: ov.Output) -> None:
        for mask, live, held in self._readings[output]:
            if found := self.find(live):
                occurrence, state = found
                self._use(occurrence, StateUse(output, state, mask, held, _layout_of(live, occurrence.new[state])))
                return

    def _use(self, occurrence: Occurrence, use: StateUse) -> None:
        output, state, mask, held, layout = use

        def untransposed(item: Term) -> Term:
            return views.axes(views.with_rank(item, len(layout)), views.inverse(layout))

        mask, held = mask and mask.before_transposing(layout), held and untransposed(held)
        if mask and mask.axis and mask.axis + len(layout) != occurrence.step.batch:
            return
        link = self._link(occurrence, output.get_node().get_friendly_name())
        if held is None or self._is_same_state(held, occurrence.old[state]):
            self._states[untransposed(self._lift(output))], held = _Start(link, mask, state), None
        link.uses.append(use._replace(mask=mask, otherwise=held))
        self._upstream[output] = frozenset({link.chain}) | (self._chains_before(output) if mask else set())

    def close(self, chain: Chain) -> None:
        """No later step tells whether the last one is masked, so its uses do."""
        last = chain.links[-1]
        mask = next((use.mask for use in last.uses if use.mask), None)
        if mask and len(chain.links) > 1 and not _any_needs(needs := self._chains_behind(mask.rows), chain):
            last.mask = mask
            chain.needs |= needs

    def _is_same_state(self, a: Term, b: Term) -> bool:
        return a is b or (a in self._states and self._states[a] == self._states.get(b)) or uniform(a) == 0 == uniform(b)

    def _link(self, occurrence: Occurrence, name: str) -> Link:
        if occurrence.new[0] in self._links:
            return self._links[occurrence.new[0]]
        needs = {chain for source in occurrence.step.inputs for chain in self._chains_behind(source.term)}
        starts = [self._states.get(state) for state in occurrence.old]
        previous, previous_mask, _ = starts[0] or (None, None, 0)
        if previous and previous_mask:
            needs |= self._chains_behind(previous_mask.rows)
        takes_over = starts == [(previous, previous_mask, place) for place in range(len(starts))]
        if previous and takes_over and _continues(previous, occurrence) and not _any_needs(needs, previous.chain):
            chain, previous.mask = previous.chain, previous_mask
        else:
            follows_on = bool(previous and previous.occurrence.step.cell is occurrence.step.cell)
            self.chains.append(chain := Chain(name, follows_on))
            needs = needs.union(*map(self._chains_behind, occurrence.old))
        chain.needs |= needs
        chain.links.append(link := Link(occurrence, chain))
        self._links |= dict.fromkeys(occurrence.new, link)
        return link

    def _chains_behind(self, root: Term) -> set[Chain]:
        def is_placed(term: Term) -> bool:
            return term in self._links or term in self._lift.sources

        chains: set[Chain] = set()
        for term in post_order(root, lambda parent: [] if is_placed(parent) else parent.ingredients()):
            if term in self._links:
                chains.add(self._links[term].chain)
            elif term in self._lift.sources:
                chains |= self._chains_before(self._lift.sources[term])
        return chains

    def _chains_before(self, root: ov.Output) -> frozenset[Chain]:
        """The nearest chains upstream, along every edge: one that only carries a shape would close a cycle too."""

        def unknown_inputs(output: ov.Output) -> list[ov.Output]:
            return [] if output in self._upstream else output.get_node().input_values()

        for output in post_order(root, unknown_inputs):
            if output not in self._upstream:
                before = [self._upstream[source] for source in output.get_node().input_values()]
                self._upstream[output] = before[0] if len(before) == 1 else frozenset().union(*before)
        return self._upstream[root]


def _layout_of(transposed: Term, term: Term) -> Sequence[int]:
    return next(order for order in permutations(range(len(term.shape))) if views.axes(term, order) is transposed)


def _continues(link: Link, occurrence: Occurrence) -> bool:
    def layout(found: Occurrence) -> object:
        inputs = [(source.width, source.batch, source.term.static_shape) for source in found.step.inputs]
        return found.step.cell, found.step.batch, found.step.features, inputs

    return link is link.chain.links[-1] and layout(link.occurrence) == layout(occurrence)


def _any_needs(chains: set[Chain], needed: Chain) -> bool:
    if needed in chains:
        return True
    return any(needed in post_order(chain, lambda parent: parent.needs) for chain in chains)
