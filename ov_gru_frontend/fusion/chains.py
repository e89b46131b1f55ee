"""Replaces a chain of unrolled steps by a sequence, and a lone step by a cell."""

from collections.abc import Iterable, Iterator

import openvino as ov

from ..analysis.masks import Mask, under
from ..analysis.runs import form_of, run, single, state_from_rows
from ..analysis.unrolled.chains import Chain, Link, find_chains
from ..errors import Refusal
from ..report import Finding
from ..targets.target import Target
from ..terms import views
from ..terms.arithmetic import elementwise
from ..terms.evaluate import uniform
from ..terms.lift import Bindings, Lifter
from ..terms.pool import constant
from ..terms.stacking import stack
from ..terms.term import Integer, Term
from .bidirectional import merge_directions
from .faults import FaultLog
from .splicer import Splicer
from .tidy import tidy


def fuse_steps(model: ov.Model, target: Target, constants: Bindings, log: FaultLog) -> list[Finding]:
    splicer = Splicer(Lifter(constants), target, log)
    try:
        chains = _chains(model, splicer)
        findings = _ChainFuser(splicer).fuse_all(chain for chain in chains if len(chain.links) > 1)
        if splicer.fresh:
            splicer = splicer.afresh(Lifter(constants))
            for node in model.get_ordered_ops():
                tidy(node, splicer)
            merge_directions(splicer.lowered)
            # A masked step stays spelled out if its unmasked value is used too. It is a lone step now.
            chains = _chains(model, splicer := Splicer(Lifter(constants), target, log))
    except Refusal as refusal:
        return [Finding(model.get_friendly_name(), "unrolled", reason=str(refusal), gru_like=False)]
    return findings + _ChainFuser(splicer).fuse_all(chain for chain in chains if len(chain.links) == 1)


def _chains(model: ov.Model, splicer: Splicer) -> list[Chain]:
    with splicer.log.refusing(model.get_friendly_name()):
        return find_chains(model, splicer.lift)


class _ChainFuser:
    def __init__(self, splicer: Splicer) -> None:
        self._splicer = splicer
        self._substitutes: dict[Mask | None, dict[Term, Term]] = {None: {}}  # by the mask under which they hold

    def fuse_all(self, chains: Iterable[Chain]) -> list[Finding]:
        return [finding for chain in chains if (finding := self._fuse(chain))]

    def _fuse(self, chain: Chain) -> Finding | None:
        source, form = "unrolled" if len(chain.links) > 1 else "step", None
        try:
            with self._splicer.log.refusing(chain.name):
                recurrence, states = self._cell(chain) if _is_one_cell(chain) else self._sequence(chain)
                replacements = {
                    output: term
                    for link, (exact, live) in zip(chain.links, states, strict=True)
                    for output, term in self._replacements(link, exact, live).items()
                }
                if not replacements:
                    return None
                form = form_of(recurrence)
                self._splicer.check(recurrence)
                built = self._splicer(recurrence).get_node().get_type_name()
                if source == "unrolled" or any(old.get_node().get_type_name() != built for old in replacements):
                    self._splice(replacements, chain, states)
        except Refusal as refusal:
            return Finding(chain.name, source, form, reason=str(refusal))
        return self._splicer.finding(recurrence, source)

    def _splice(self, replacements: dict[ov.Output, Term], chain: Chain, states: list[tuple[Term, Term]]) -> None:
        self._substitutes[None] |= {self._splicer.lift(output): term for output, term in replacements.items()}
        for output, term in replacements.items():  # one by one: an output may repeat the one before it
            self._splicer.splice({output: term})
        for link, (_, live) in zip(chain.links, states, strict=True):
            self._substitutes.setdefault(link.mask, {})[link.occurrence.new_state] = live

    def _cell(self, chain: Chain) -> tuple[Term, list[tuple[Term, Term]]]:
        ((_, state, step),) = (link.occurrence for link in chain.links)
        cell = single(chain.name, step, [source.term for source in step.inputs], state)
        new_state = state_from_rows(cell, step, len(state.shape))
        return cell, [(new_state, new_state)]

    def _sequence(self, chain: Chain) -> tuple[Term, list[tuple[Term, Term]]]:
        """The recurrence and, for each step, its state and one that is right where the mask is true."""
        _, initial, step = chain.links[0].occurrence
        inputs = [stack(column) for column in zip(*map(self._inputs, chain.links), strict=True)]
        result = run(chain.name, step, inputs, initial, _stacked_masks(chain))
        exact, live = (state_from_rows(rows, step, len(initial.shape)) for rows in (result.states, result.live_states))
        places = map(Integer, range(len(chain.links)))
        return result.recurrence, [(views.pick(exact, 0, place), views.pick(live, 0, place)) for place in places]

    def _inputs(self, link: Link) -> Iterator[Term]:
        for source in link.occurrence.step.inputs:
            term = self._substitutes[None].get(source.term, source.term)
            mask = link.mask and link.mask.on_input(source)
            yield under(mask, term, self._substitutes.get(mask, {})) if mask else term

    def _replacements(self, link: Link, exact: Term, live: Term) -> dict[ov.Output, Term]:
        replacements = {}
        for output, mask, otherwise, layout in link.uses:
            if mask == link.mask and otherwise is None:
                replacements[output] = views.axes(exact, layout)
            # An If between tensors of unrelated sizes is no Select. Around a lone step there is nothing to gain.
            elif mask and link.mask in (mask, None) and len(link.chain.links) > 1 and _is_by_rows(mask, otherwise):
                otherwise = otherwise or link.occurrence.state
                otherwise = constant(0, live.dtype) if uniform(otherwise) == 0 else otherwise
                flags = views.axes(mask.rows, [0, *[None] * (-mask.axis - 1)]) if mask.axis else mask.rows
                replacements[output] = views.axes(elementwise("Select", flags, live, otherwise), layout)
        return replacements


def _is_by_rows(mask: Mask, otherwise: Term | None) -> bool:
    return mask.axis is not None or otherwise is None or otherwise.rank == 0


def _is_one_cell(chain: Chain) -> bool:
    """OpenVINO joins equal GRUCells that pass on their state even if one feeds the next, and so builds a cycle."""
    return len(chain.links) == 1 and not chain.follows_on


def _stacked_masks(chain: Chain) -> Term | None:
    masks = [link.mask.rows if link.mask else constant(True) for link in chain.links]
    shape = max((rows.shape for rows in masks), key=len)
    return stack([views.broadcast(rows, shape) if rows.rank != len(shape) else rows for rows in masks])
