"""Stages a graph again without its writes. Each written variable gets an input, and outputs for its values."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

import openvino as ov

from ....graph.walk import reachable
from ...source import Untranslatable
from ..outline import VARIABLES, Node, Outline, is_write, producer, with_port
from ..staging import StagedGraph, graph_def_in, read_message, with_message
from .flow import Flow, Handle, Library
from .writes import Nodes


@dataclass(frozen=True)
class WrittenVariable:
    node: str
    name: str  # as the model's author knows it
    type: ov.Type
    shape: ov.PartialShape
    writers: tuple[str, ...]  # nodes of the top level

    @property
    def first(self) -> str:
        """The input that stands for it as a call begins."""
        return f"ov_gru/{self.node}/first:0"

    @property
    def stored(self) -> str:
        return f"ov_gru/{self.node}/stored:0"

    @property
    def last(self) -> str:
        return f"ov_gru/{self.node}/last:0"

    @property
    def outputs(self) -> list[str]:
        return [self.stored, self.last]


@dataclass(frozen=True)
class Writes:
    """Those that run when some outputs are computed."""

    staged: StagedGraph
    running: Collection[str] = ()  # nodes
    variables: list[WrittenVariable] = field(default_factory=list)
    valueless: Collection[str] = ()  # variables that nothing stores, which each call must write before it reads

    def spelled_out(self) -> StagedGraph:
        if not self.variables and not self.valueless:
            return self.staged
        message = read_message(self.staged)
        graph_def, nodes = graph_def_in(message), Nodes(in_function=False)
        firsts = {name: f"{name}:0" for name in self.valueless}
        firsts |= {each.node: nodes.add("Placeholder", name=producer(each.first)) for each in self.variables}
        library = Library(graph_def.library.function)
        flow = _follow(graph_def, library, self.running, firsts, nodes)
        for variable in self.variables:
            values = f"{variable.node}:0", flow.values[variable.node]
            for output, value in zip(variable.outputs, values, strict=True):
                nodes.result(value, variable.shape, producer(output))
        flow.apply_to(graph_def.node)
        graph_def.library.function.extend(library.added)
        return with_message(self.staged, message)


def find_writes(staged: StagedGraph, outputs: Iterable[str], fed: Collection[str]) -> Writes:
    """With no `outputs`, those of OpenVINO's choice. Raises Untranslatable for a write that cannot be kept."""
    outline = staged.outline
    if not outline.has_writes:
        return Writes(staged)
    graph_def = graph_def_in(read_message(staged))
    library, nodes = Library(graph_def.library.function), {node.name: node for node in graph_def.node}
    ends = [*map(producer, outputs)] or inference_ends(outline, _terminal_nodes(outline))
    if staged.is_function:  # which runs all its writes, wherever it is cut
        ends += [name for name, node in nodes.items() if library.has_write(node)]

    def needed_by(name: str) -> Iterable[str]:
        tensors = (with_port(tensor.removeprefix("^")) for tensor in nodes[name].input)
        return (producer(tensor) for tensor in tensors if tensor not in fed and producer(tensor) in nodes)

    running = reachable((name for name in ends if f"{name}:0" not in fed), needed_by)
    if not any(library.has_write(nodes[name]) for name in running):
        return Writes(staged)
    # In a frozen graph, and in that of a function, a constant stands for a variable.
    holders = [node.name for node in outline.with_op(*VARIABLES, "Const") if node.name in running]
    flow = _follow(graph_def, library, running, {name: f"{name}:0" for name in holders}, Nodes(in_function=False))
    for name, reason in flow.obstacles.items():
        raise _not_kept(f"the variable {_describe(outline, nodes[name], flow).name!r} cannot be kept, as {reason}")
    for name in flow.strays:
        raise _not_kept(f"{name!r} writes a variable that could not be followed there")
    valueless = [name for name in flow.writers if nodes[name].op != "Const" and not staged.path.is_dir()]
    variables = [_describe(outline, nodes[name], flow) for name in flow.writers if name not in valueless]
    return Writes(staged, running, variables, valueless)


def _not_kept(problem: str) -> Untranslatable:
    cure = "Export the model without that write, or with `assign` in its place, outside TF1's loops and branches."
    return Untranslatable(f"{problem}.", cure=cure)


def inference_ends(outline: Outline, names: Iterable[str]) -> list[str]:
    """Of nodes that nothing consumes, all but those that initialise, restore, train or only read a variable."""
    fed = outline.downstream(node.name for node in outline.with_op("Placeholder"))

    def earlier(name: str) -> Iterable[str]:
        return (*map(producer, outline.nodes[name].inputs), *outline.nodes.keys() & outline.nodes[name].controls)

    def waits_for_input(node: Node) -> bool:
        """As the end of a delay line does, by a control input."""
        is_result = node.op not in ("NoOp", "ReadVariableOp") and not is_write(node.op)
        return is_result and not fed.isdisjoint(reachable([node.name], earlier))

    return [name for name in names if name in fed or waits_for_input(outline.nodes[name])]


def _terminal_nodes(outline: Outline) -> list[str]:
    awaited = {name for node in outline.nodes.values() for name in node.controls}
    return [name for name in outline.nodes if name not in awaited and not outline.consumers[name]]


def _follow(graph_def: Any, library: Library, running: Collection[str], firsts: dict[str, str], new: Nodes) -> Flow:
    nodes = [node for node in graph_def.node if node.name in running]
    handles = {node.name: Handle(node.name, node.op.startswith("Variable")) for node in nodes if node.name in firsts}
    return Flow(library, handles, firsts, new).follow(nodes)


def _describe(outline: Outline, node: Any, flow: Flow) -> WrittenVariable:
    shape = node.attr["shape"].shape if "shape" in node.attr else node.attr["value"].tensor.tensor_shape
    return WrittenVariable(
        node.name,
        outline.nodes[node.name].attribute("shared_name").s.decode(errors="replace") or node.name,
        outline.declared_type(node.name) or ov.Type.dynamic,
        ov.PartialShape.dynamic() if shape.unknown_rank else ov.PartialShape([dim.size for dim in shape.dim]),
        tuple(flow.writers[node.name]),
    )
