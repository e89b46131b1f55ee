"""Puts the recurrences that were found into one graph, each as a RecurrenceNode."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import openvino as ov

from ..analysis.loop.scans import Scanned, Scanning
from ..analysis.runs import Final, History, Run, history_of, recurrence_of
from ..cells.recurrence import Recurrence
from ..cells.table import RULES_WITH_CELLS
from ..errors import Refusal
from ..graph.kinds import SLICES
from ..targets.target import Target
from ..terms.emit import Emitter
from ..terms.lift import Bindings, Lifter
from ..terms.term import Term
from .faults import FaultLog
from .raised import RaisedNode, RecurrenceNode, ScanNode


class Declined(Refusal):
    """A recurrence was recognised, and the target cannot give what is needed of it."""

    def __init__(self, reason: str, recurrence: Recurrence[Term]) -> None:
        super().__init__(reason)
        self.recurrence = recurrence


@dataclass(frozen=True)
class Context:
    """What the work on all the graphs of one model shares."""

    target: Target
    log: FaultLog
    stateful: bool  # then even the nodes that the target would keep are raised
    nodes: list[RaisedNode] = field(default_factory=list)  # all that were made, also those that went unused
    # For streaming, the nodes whose states would not resume them, with what else goes from step to step.
    beside_states: dict[RaisedNode, str] = field(default_factory=dict)
    views: dict[ov.Node, Term] = field(default_factory=dict)  # if `stateful`, what is reversed and what slices keep

    def close(self) -> None:
        for node in self.nodes:
            node.discard()
        self.views.clear()

    def note_view(self, node: ov.Node, lift: Lifter) -> None:
        """Raising drops one that does nothing at one frame, and streaming must know that it was there."""
        if self.stateful and (kind := node.get_type_name()) in (*SLICES, "ReverseSequence"):
            self.views[node] = lift(node.output(0) if kind in SLICES else node.input_value(0))

    def new_node(self, recurrence: Recurrence[ov.Output]) -> RecurrenceNode:
        self.nodes.append(node := RecurrenceNode.of(recurrence))
        return node

    def operation_for(self, recurrence: Recurrence[Term]) -> str | None:
        return self.target.operation(type(recurrence.cell), one_step=recurrence.is_one_step)


class Splicer(Emitter):
    def __init__(self, constants: Bindings, context: Context) -> None:
        super().__init__(Lifter(constants, RULES_WITH_CELLS))
        self.context, self._constants = context, constants
        self.raised: dict[Term, RecurrenceNode] = {}  # by their Run
        self.scans: dict[Term, ScanNode] = {}  # by their Scanning
        self.fresh: set[ov.Output] = set()  # outputs that a splice has put in

    def afresh(self) -> "Splicer":
        """One that reads the graph anew, and knows only where the recurrences are."""
        splicer = Splicer(self._constants, self.context)
        splicer.raised, splicer.fresh = self.raised, self.fresh
        for run, node in self.raised.items():
            for state in range(len(node.finals)):
                splicer.lift.note(node.every_step(state), history_of(run, state))
        return splicer

    def check(self, terms: Iterable[Term]) -> None:
        """Raises Declined unless the target can give all that the terms need of their recurrences."""
        for term in self.unbuilt(*terms):
            op = term.op
            if not isinstance(op, Run | Final | History):
                continue
            recurrence = op.recurrence if isinstance(op, Run) else recurrence_of(term.args[0])
            try:
                is_later_final = isinstance(op, Final) and op.state > 0
                self.context.target.check(recurrence, all_finals=is_later_final, all_steps=isinstance(op, History))
            except Refusal as refusal:
                raise Declined(str(refusal), recurrence) from None

    def build(self, term: Term, inputs: Sequence[ov.Output]) -> ov.Output:
        match term.op:
            case Run(recurrence):
                self.raised[term] = self.context.new_node(recurrence.on(inputs))
                return self.raised[term].output(0)
            case Final(state):
                return self.raised[term.args[0]].finals[state]
            case History(state):
                return self.raised[term.args[0]].every_step(state)
            case Scanning(scan):
                self.scans[term] = ScanNode(scan, inputs)
                self.context.nodes.append(self.scans[term])
                return self.scans[term].output(0)
            case Scanned(port):
                return self.scans[term.args[0]].output(port)
        return super().build(term, inputs)

    def splice(self, replacements: Mapping[ov.Output, Term]) -> None:
        """Replaces all of the outputs, or raises Refusal and replaces none."""
        built = {old: self(term) for old, term in replacements.items()}
        for old, new in built.items():
            self.fresh.add(self.rewire(old, new, replacements[old]))
