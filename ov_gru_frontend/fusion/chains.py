"""Replaces a chain of unrolled steps, or a lone step, by a recurrence."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import openvino as ov
import openvino.opset13 as ops

from ..algebra.masks import Mask, under
from ..analysis.runs import final_of, recurrence_of, run, single, state_from_rows
from ..analysis.unrolled.chains import Chain, Link, find_chains, used_for_their_values
from ..errors import Refusal
from ..graph.build import dimension, scalar_like, size_of
from ..graph.kinds import STATE_FACTORS
from ..graph.uses import Use
from ..report import Finding
from ..terms import views
from ..terms.arithmetic import elementwise
from ..terms.evaluate import uniform
from ..terms.functions import Fn
from ..terms.lift import Bindings, Lifter
from ..terms.pool import constant
from ..terms.stacking import stack
from ..terms.term import Integer, Term
from .raised import RecurrenceNode
from .splicer import Context, Splicer
from .tidy import tidy

_log = logging.getLogger(__name__)


class _NewState(NamedTuple):
    """One of a step's new states."""

    exact: Term
    live: Term  # right where the mask is true


_NewStates = list[dict[int, _NewState]]  # for each step, those that its recurrence gives, by their place in the cell


def raise_steps(graph: ov.Model, constants: Bindings, context: Context) -> list[Finding]:
    splicer = Splicer(constants, context)
    try:
        chains = _chains(graph, splicer)
        findings = _ChainRaiser(splicer).raise_all(graph, [chain for chain in chains if len(chain.links) > 1])
        if splicer.fresh:
            splicer = splicer.afresh()
            for node in graph.get_ordered_ops():
                tidy(node, splicer)
            # Only now may a last step become a final state: it had to be seen beside the others to be restacked.
            splicer.fresh.update(output for node in splicer.raised.values() for output in node.outputs())
            for node in graph.get_ordered_ops():
                tidy(node, splicer)
            # A masked step stays spelled out if its unmasked value is used too. It is a lone step now.
            chains = _chains(graph, splicer := Splicer(constants, context))
    except Refusal as refusal:
        return [Finding(graph.get_friendly_name(), "unrolled", reason=str(refusal), gru_like=False)]
    return findings + _ChainRaiser(splicer).raise_all(graph, [chain for chain in chains if len(chain.links) == 1])


def unfold_zero_states(graph: ov.Model, constants: Bindings) -> bool:
    """Respells the zeros that a lone LSTM step starts from. Tells whether there were any.

    As constants they would count as weights, and as equal values h and c would be one term. So each takes its rows from
    an input, and h becomes negative zeros.
    """
    lift, inputs = Lifter(constants), [parameter.output(0) for parameter in graph.get_parameters()]
    uses = [
        Use(node, operand)
        for node in used_for_their_values(graph.get_ordered_ops())
        for operand in STATE_FACTORS.get(node.get_type_name(), ())
        if (term := lift(node.input_value(operand))).rank == 2 and uniform(term) == 0
    ]
    for node, operand in uses:
        zeros = node.input_value(operand)
        fitting = (value for value in inputs if lift(zeros).is_constant and dimension(value, 0) == dimension(zeros, 0))
        shape = ops.concat([size_of(next(fitting, zeros), 0), size_of(zeros, 1)], 0)
        fill = scalar_like(-0.0 if node.get_type_name() == "MatMul" else 0.0, zeros)
        node.input(operand).replace_source_output(ops.broadcast(fill, shape).output(0))
    return bool(uses)


def _chains(graph: ov.Model, splicer: Splicer) -> list[Chain]:
    with splicer.context.log.refusing(graph.get_friendly_name()):
        return find_chains(graph, splicer.lift)


class _ChainRaiser:
    def __init__(self, splicer: Splicer) -> None:
        self._splicer = splicer
        self._nodes: dict[Chain, RecurrenceNode] = {}
        self._substitutes: dict[Mask | None, dict[Term, Term]] = {None: {}}  # by the mask under which they hold

    def raise_all(self, graph: ov.Model, chains: Iterable[Chain]) -> list[Finding]:
        findings = [finding for chain in chains if (finding := self._raise(chain))]
        live = set(used_for_their_values(graph.get_ordered_ops())) if self._nodes else set()
        for chain, node in self._nodes.items():
            early = (use.output for link in chain.links[:-1] for use in link.uses if use.state)
            if any(output.get_node() in live for output in early):
                self._splicer.context.beside_states[node] = "it has a second state that is used before the last step"
        return findings

    def _raise(self, chain: Chain) -> Finding | None:
        source, context, recurrence = "unrolled" if len(chain.links) > 1 else "step", self._splicer.context, None
        try:
            with context.log.refusing(chain.name):
                result, states = self._cell(chain) if _is_one_cell(chain) else self._sequence(chain)
                replacements = {
                    output: term
                    for link, given in zip(chain.links, states, strict=True)
                    for output, term in self._replacements(link, given).items()
                }
                if not replacements:
                    return None
                into = context.operation_for(recurrence := recurrence_of(result))
                self._splicer.check(replacements.values())
                is_built = source == "step" and all(old.get_node().get_type_name() == into for old in replacements)
                if context.stateful or not is_built:
                    self._splice(replacements, chain, states)
                    self._nodes[chain] = self._splicer.raised[result]
        except Refusal as refusal:
            _log.debug("%r is not fused: %s\n%s", chain.name, refusal, chain.links[0].occurrence)
            if recurrence is None:
                return Finding(chain.name, source, reason=str(refusal), gru_like=chain.cell.is_gru)
            return Finding.of(recurrence, source, reason=str(refusal))
        return Finding.of(recurrence, source, fused_into=into)

    def _splice(self, replacements: dict[ov.Output, Term], chain: Chain, states: _NewStates) -> None:
        self._substitutes[None] |= {self._splicer.lift(output): term for output, term in replacements.items()}
        for output, term in replacements.items():  # one by one: an output may repeat the one before it
            self._splicer.splice({output: term})
        for link, given in zip(chain.links, states, strict=True):
            self._substitutes.setdefault(link.mask, {})[link.occurrence.new[0]] = given[0].live

    def _cell(self, chain: Chain) -> tuple[Term, _NewStates]:
        ((_, old, step),) = (link.occurrence for link in chain.links)
        result = single(chain.name, step, old)
        new = (state_from_rows(final_of(result, place), step, len(old[0].shape)) for place in range(len(old)))
        return result, [{place: _NewState(state, state) for place, state in enumerate(new)}]

    def _sequence(self, chain: Chain) -> tuple[Term, _NewStates]:
        """Where the target gives only the first state at every step, what reads another early keeps its own nodes."""
        _, initial, step = chain.links[0].occurrence
        inputs = [stack(column) for column in zip(*map(self._inputs, chain.links), strict=True)]
        result, values = run(chain.name, step, inputs, initial, _stacked_masks(chain))
        as_state = partial(state_from_rows, step=step, rank=len(initial[0].shape))
        given = values[:1]
        with suppress(Refusal):
            self._splicer.context.target.check(recurrence_of(result), all_finals=True, all_steps=True)
            given = values
        columns = [(as_state(own.every_step), as_state(own.live_steps)) for own in given]
        states = [
            {state: _NewState(*(views.pick(side, 0, place) for side in column)) for state, column in enumerate(columns)}
            for place in map(Integer, range(len(chain.links)))
        ]
        states[-1] |= {
            state: _NewState(*[as_state(own.final)] * 2) for state, own in enumerate(values) if state not in states[-1]
        }
        return result, states

    def _inputs(self, link: Link) -> Iterator[Term]:
        for source in link.occurrence.step.inputs:
            term = self._substitutes[None].get(source.term, source.term)
            mask = link.mask and link.mask.on_input(source)
            yield under(mask, term, self._substitutes.get(mask, {})) if mask else term

    def _replacements(self, link: Link, given: dict[int, _NewState]) -> dict[ov.Output, Term]:
        replacements = {}
        for output, state, mask, otherwise, layout in (use for use in link.uses if use.state in given):
            exact, live = given[state]
            if mask == link.mask and otherwise is None:
                replacements[output] = views.axes(exact, layout)
            # An If between tensors of unrelated sizes is no Select. Around a lone step there is nothing to gain.
            elif mask and link.mask in (mask, None) and len(link.chain.links) > 1 and _is_by_rows(mask, otherwise):
                otherwise = otherwise or link.occurrence.old[state]
                otherwise = constant(0, live.dtype) if uniform(otherwise) == 0 else otherwise
                flags = views.axes(mask.rows, [0, *[None] * (-mask.axis - 1)]) if mask.axis else mask.rows
                replacements[output] = views.axes(elementwise(Fn.SELECT, flags, live, otherwise), layout)
        return replacements


def _is_by_rows(mask: Mask, otherwise: Term | None) -> bool:
    return mask.axis is not None or otherwise is None or otherwise.rank == 0


def _is_one_cell(chain: Chain) -> bool:
    """OpenVINO joins equal cells that pass on their state even if one feeds the next, and so builds a cycle."""
    return len(chain.links) == 1 and not chain.follows_on


def _stacked_masks(chain: Chain) -> Term | None:
    masks = [link.mask.rows if link.mask else constant(True) for link in chain.links]
    shape = max((rows.shape for rows in masks), key=len)
    return stack([views.broadcast(rows, shape) if rows.rank != len(shape) else rows for rows in masks])
