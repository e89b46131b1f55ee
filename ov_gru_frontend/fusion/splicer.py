"""Lowers recognised GRUs with a target and splices them into one graph."""

from collections.abc import Mapping, Sequence

import openvino as ov

from ..analysis.runs import form_of
from ..cells.cell import Recurrence
from ..report import Finding
from ..targets.target import States, Target
from ..terms.emit import Emitter
from ..terms.lift import Lifter
from ..terms.term import Term
from .faults import FaultLog


class Splicer(Emitter):
    def __init__(self, lifter: Lifter, target: Target, log: FaultLog) -> None:
        super().__init__(lifter)
        self.target, self.log = target, log
        self.lowered: dict[Term, States] = {}
        self.fresh: set[ov.Output] = set()  # outputs that a splice has put in

    def afresh(self, lifter: Lifter) -> "Splicer":
        """One that reads the graph anew, and knows only where the recurrences are."""
        splicer = Splicer(lifter, self.target, self.log)
        splicer.lowered, splicer.fresh = self.lowered, self.fresh
        for recurrence, states in self.lowered.items():
            if recurrence.op == "states":
                lifter.note(states.every_step, recurrence)
        return splicer

    def build(self, term: Term, inputs: Sequence[ov.Output]) -> ov.Output:
        attrs = term.attrs
        if term.op == "final":
            return self.lowered[term.args[0]].final
        if term.op == "step":
            states = self.target.step(attrs["cell"], *inputs)
        elif term.op == "states":
            x, *optional = inputs
            initial, mask = optional[0] if attrs["started"] else None, optional[-1] if attrs["masked"] else None
            states = self.target.sequence(Recurrence(attrs["name"], attrs["cell"], x, initial, mask, attrs["reverse"]))
        else:
            return super().build(term, inputs)
        states.node.set_friendly_name(f"{attrs['name']}/{states.node.get_type_name()}")
        self.lowered[term] = states
        return states.final if term.op == "step" else states.every_step

    def check(self, recurrence: Term) -> None:
        self.target.check(recurrence.attrs["cell"])

    def splice(self, replacements: Mapping[ov.Output, Term]) -> None:
        """Replaces all of the outputs, or raises Refusal and replaces none."""
        built = {old: self(term) for old, term in replacements.items()}
        for old, new in built.items():
            self.replace(old, new, replacements[old])

    def replace(self, old: ov.Output, new: ov.Output, term: Term) -> None:
        self.fresh.add(self.rewire(old, new, term))

    def finding(self, recurrence: Term, source: str) -> Finding:
        into = self.lowered[recurrence].node.get_type_name()
        return Finding(recurrence.attrs["name"], source, form_of(recurrence), fused_into=into)
