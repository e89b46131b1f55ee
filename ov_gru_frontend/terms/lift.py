"""Reads an OpenVINO graph into terms, lazily."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import openvino as ov

from ..errors import Refusal
from ..graph.bodies import branch_body
from ..graph.kinds import LOOPS, SEQUENCES
from ..graph.walk import post_order
from ..openvino_glue.nodes import OPSET
from .arithmetic import choose, elementwise
from .evaluate import elements, uniform
from .functions import ELEMENTWISE, Fn
from .operations import Broadcast, Elementwise, Integers, Native, Opaque, Range
from .pool import constant, make
from .rules import RULES, Rules
from .term import NUMPY_TYPES, Dimensions, Integer, Term
from .views import axes

Binding = Callable[[], Term | None]
Bindings = Mapping[ov.Output, Binding]
_UNREPEATABLE = LOOPS | {"Assign", "Constant", "If", "Multinomial", "Parameter", "RandomUniform", "ReadValue"}
_KEEPING_SHAPE = frozenset(
    {"BatchNormInference", "CumSum", "LogSoftmax", "MVN", "NormalizeL2", "PRelu", "Softmax"}
    | {"ScatterElementsUpdate", "ScatterUpdate"}
)
_VERSIONED = frozenset({"Gelu"})  # the elementwise operations whose meaning depends on the opset


class Lifter:
    """The terms of one graph. `bindings` gives those of a body's parameters; unbound ones are opaque."""

    def __init__(self, bindings: Bindings | None = None, rules: Rules = RULES, *, in_loop: bool = False) -> None:
        self.rules = rules
        self._bindings = bindings or {}
        self._in_loop = in_loop
        self._terms: dict[ov.Output, Term] = {}
        self.sources: dict[Term, ov.Output] = {}  # the first output found to compute each term

    def __call__(self, output: ov.Output) -> Term:
        if output not in self._terms:
            for pending in post_order(output, self._unread_inputs):
                if pending not in self._terms:
                    node = pending.get_node()
                    for port, term in zip(node.outputs(), self._read_or_give_up(node), strict=True):
                        self.note(port, term)
        return self._terms[output]

    def note(self, output: ov.Output, term: Term) -> None:
        """Takes it as given that `output` computes `term`."""
        self._terms[output] = term
        # These are built anew from the first tensor that has the shape, which lets go of those that were only measured.
        if not isinstance(term.op, Broadcast | Integers | Range):
            self.sources.setdefault(term, output)

    def redirect(self, old: ov.Output, new: ov.Output) -> None:
        """Hands out `new` wherever `old` was the source."""
        term = self._terms.get(old)
        if term in self.sources and self.sources[term] == old:
            self.sources[term] = new

    def _unread_inputs(self, output: ov.Output) -> list[ov.Output]:
        if output in self._terms:
            return []
        return [source for source in output.get_node().input_values() if source not in self._terms]

    def _read_or_give_up(self, node: ov.Node) -> Sequence[Term]:
        args = [self._terms[source] for source in node.input_values()]
        try:
            return self._read(node, args)
        except Refusal:  # over a constant that cannot be evaluated
            return [self._opaque(output, args) for output in node.outputs()]

    def _read(self, node: ov.Node, args: Sequence[Term]) -> Sequence[Term]:
        op = node.get_type_name()
        if op == "Constant" and type_name(node.output(0)) in NUMPY_TYPES:
            return [constant(node.get_data())]
        if op == "Parameter" and (binding := self._bindings.get(node.output(0))) and (bound := binding()):
            return [bound]
        if op == "If" and (merged := self._merged_branches(node, args)):
            return merged
        if op == "Select":
            args = [self._before_broadcasts(node.input_value(0), args[1:]), *args[1:]]
        opset = node.get_type_info().version_id
        is_plain = opset.startswith("opset") and all(type_name(output) in NUMPY_TYPES for output in node.outputs())
        attrs = _attributes(node) if is_plain and op not in _UNREPEATABLE else None
        if attrs is None:
            return [self._opaque(output, args) for output in node.outputs()]
        if op in ELEMENTWISE and attrs.pop("auto_broadcast", "none") in ("numpy", "none"):
            return [elementwise(Elementwise.of(Fn(op), opset if op in _VERSIONED else OPSET, **attrs), *args)]
        if op in self.rules and all(arg.ranked for arg in args) and (terms := self.rules[op](args, attrs)):
            return [terms] if isinstance(terms, Term) else terms
        if op in ELEMENTWISE:
            return [self._opaque(output, args) for output in node.outputs()]
        return [
            make(Native.of(op, opset, port, **attrs), args, type_name(output), _shape(op, args, output))
            for port, output in enumerate(node.outputs())
        ]

    def _before_broadcasts(self, condition: ov.Output, branches: Sequence[Term]) -> Term:
        """Those to the shape of a branch change nothing. A safeguard puts them there."""
        shapes = [branch.shape for branch in branches if branch.ranked]
        while (node := condition.get_node()).get_type_name() == "Broadcast" and node.get_input_size() == 2:
            if (
                node.get_attributes()["mode"].lower() != "bidirectional"
                or elements(self(node.input_value(1))) not in shapes
            ):
                break
            condition = node.input_value(0)
        return self(condition)

    def _opaque(self, output: ov.Output, args: Sequence[Term]) -> Term:
        op = output.get_node().get_type_name()
        shape = elements(args[0]) if op == "RandomUniform" else None
        term = Term(Opaque(op), args, type_name(output), shape or static_shape(output))
        term.varying = self._in_loop and op != "Constant"
        return term

    def _merged_branches(self, node: ov.Node, args: Sequence[Term]) -> list[Term] | None:
        """An If's outputs as terms over its inputs."""
        taken = uniform(args[0])
        branches = [0, 1] if taken is None else [0 if taken else 1]
        bodies = [branch_body(node, branch) for branch in branches]
        if not args[0].ranked or any(inner.get_type_name() in LOOPS for body in bodies for inner in body.get_ops()):
            return None
        results = []
        for branch, body in zip(branches, bodies, strict=True):
            parameters, outputs = body.get_parameters(), body.get_results()
            bindings = {
                parameters[port.body_parameter_index].output(0): given(args[port.input_index])
                for port in node.get_input_descriptions(branch)
            }
            inner = Lifter(bindings, self.rules, in_loop=self._in_loop)
            ports = sorted(node.get_output_descriptions(branch), key=lambda port: port.output_index)
            results.append([inner(outputs[port.body_value_index].input_value(0)) for port in ports])
        if taken is not None:
            return results[0]
        return [choose(axes(args[0], []), *pair) for pair in zip(*results, strict=True)]


def given(term: Term) -> Binding:
    return lambda: term


def type_name(output: ov.Output) -> str:
    return str(output.get_element_type().get_type_name())


def static_shape(output: ov.Output) -> list[int | None] | None:
    shape = output.get_partial_shape()
    return [size.get_length() if size.is_static else None for size in shape] if shape.rank.is_static else None


def _attributes(node: ov.Node) -> dict[str, Any] | None:
    """None where Python cannot see all of them, so that the node cannot be copied."""
    try:
        attrs = {name: tuple(item) if isinstance(item, list) else item for name, item in node.get_attributes().items()}
        hash(tuple(attrs.values()))
    except (RuntimeError, TypeError):
        return None
    return attrs


def _shape(op: str, args: Sequence[Term], output: ov.Output) -> Dimensions | None:
    """Follows batch and time through embeddings, normalisations, sequences, and what makes and applies a mask."""
    static = static_shape(output)
    if static is None or not all(arg.ranked for arg in args):
        return static
    if op in _KEEPING_SHAPE:
        return args[0].shape
    if op == "GatherND" and output.get_node().get_type_info().version_id != "opset5":  # which merges the batch's axes
        rows, looked_up = output.get_node().get_attributes()["batch_dims"], args[1].shape[:-1]
        return [*args[0].shape[:rows], *looked_up[rows:], *static[len(looked_up) :]]
    if op == "TopK":
        along = output.get_node().get_attributes()["axis"] % len(static)
        kept = Integer(1) if static[along] == 1 and args[1].is_constant else static[along]
        return [kept if axis == along else size for axis, size in enumerate(args[0].shape)]
    if op in SEQUENCES:
        batch, steps, _ = args[0].shape
        return [batch, static[1], steps, static[3]] if output.get_index() == 0 else [batch, *static[1:]]
    attrs = output.get_node().get_attributes() if op == "Gather" or op.startswith("Reduce") else {}
    places = [item.static for item in elements(args[-1]) or ()] if attrs else []
    if not places or None in places or attrs.get("batch_dims") or not args[0].shape:
        return static
    shape, gone = args[0].shape, [(place or 0) % len(args[0].shape) for place in places]
    if op == "Gather":
        return [*shape[: gone[0]], *args[1].shape, *shape[gone[0] + 1 :]]
    kept = [Integer(1) if axis in gone else size for axis, size in enumerate(shape)]
    return [size for axis, size in enumerate(kept) if attrs["keep_dims"] or axis not in gone]
