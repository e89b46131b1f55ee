"""Cancels the transposes, reversals and restacking that stood behind a recurrence against those that replaced it."""

from collections.abc import Mapping
from contextlib import suppress

import openvino as ov

from ..analysis.runs import History, Run, final_of, recurrence_of
from ..errors import Refusal
from ..graph.kinds import LAYOUT, REVERSALS
from ..graph.uses import users_of
from ..terms import views
from ..terms.functions import ELEMENTWISE
from ..terms.lift import Lifter
from ..terms.operations import Axes, Concat, Opaque, Pick, Reshape, Reverse, Slice
from ..terms.stacking import roll
from ..terms.term import Integer, Term
from .splicer import Splicer

_VIEWS = LAYOUT | REVERSALS | {"Gather"}


def tidy(node: ov.Node, splicer: Splicer) -> None:
    """To be called on the nodes in order."""
    op = node.get_type_name()
    data = (
        node.input_values()[:1] if op in _VIEWS else node.input_values() if op in ELEMENTWISE or op == "Concat" else []
    )
    if not splicer.fresh.isdisjoint(data):
        with suppress(Refusal), splicer.context.log.refusing(node.get_friendly_name()):  # untidy is still right
            if term := _simpler(node, splicer):
                splicer.splice({node.output(0): term})
            elif op in _VIEWS:
                splicer.fresh.add(node.output(0))  # a later view may undo this one


def with_last_steps(outputs: Mapping[ov.Output, Term], splicer: Splicer) -> dict[ov.Output, Term]:
    """A target may give only the last c. So where no other is read, its readers are replaced in an output's stead."""
    replacements: dict[ov.Output, Term] = {}
    for output, term in outputs.items():
        is_history = isinstance(views.untransposed(term).op, History)
        replacements |= (is_history and _last_steps(output, term, splicer)) or {output: term}
    return replacements


def _last_steps(output: ov.Output, term: Term, splicer: Splicer) -> dict[ov.Output, Term]:
    lift, pending, found = Lifter(), [output], {}
    lift.note(output, term)
    while pending:
        for user in users_of(pending.pop()):
            if user.get_type_name() not in _VIEWS:
                return {}
            for bound in user.input_values()[1:]:  # so that its sizes are the symbols that `term` has
                lift.note(bound, splicer.lift(bound))
            if final := _final_state(lift(user.output(0))):
                found[user.output(0)] = final
            else:
                pending.append(user.output(0))
    return found


def _simpler(node: ov.Node, splicer: Splicer) -> Term | None:
    op, output, sources = node.get_type_name(), node.output(0), splicer.lift.sources
    written = splicer.lift(output)
    term = _restacked(written) or _final_state(written) or written
    if term is written and sources.get(term) == output:
        if not (
            isinstance(term.op, Axes)
            or (op in _VIEWS and term.native != op and not isinstance(term.op, Reshape | Opaque))
        ):
            return None
        if _is_a_view_of(term, splicer.lift(node.input_value(0))):  # nothing has cancelled
            return None
        del sources[term]  # so that it is built anew, from its normal form
    return term


def _is_a_view_of(term: Term, source: Term) -> bool:
    while term is not source and isinstance(term.op, Axes | Pick | Reverse | Slice):
        term = term.args[0]
    return term is source


def _restacked(term: Term) -> Term | None:
    """The sequence that a Concat puts back together."""
    if isinstance(term.op, Axes) and (inner := _restacked(term.args[0])):
        return views.axes(inner, term.op.layout)
    if not isinstance(term.op, Concat) or any(part.shape[term.op.axis].constant != 1 for part in term.args):
        return None
    axis = term.op.axis
    others = [place for place in range(len(term.shape)) if place != axis]
    rolled = roll([views.axes(part, others) for part in term.args])
    return rolled and views.move_axis(rolled, 0, axis)


def _final_state(term: Term) -> Term | None:
    """The last of all states needs none of the others."""
    if not isinstance(term.op, Pick) or not isinstance(term.args[0].op, Run | History) or term.op.axis != 1:
        return None
    states, position = term.args[0], term.op.position
    result, state = (states.args[0], states.op.state) if isinstance(states.op, History) else (states, 0)
    is_last = (
        position.constant == 0 if recurrence_of(result).reverse else position in (states.shape[1] - 1, Integer(-1))
    )
    return final_of(result, state) if is_last else None
