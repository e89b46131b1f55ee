"""Follows variables through a graph and its functions, and gives each read the value that was last written.

OpenVINO takes a variable for its stored value wherever it is passed, and drops the writes. So each write becomes the
nodes that compute its value, and a function, branch or loop that writes returns the values. No given node is changed.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ....errors import Error
from ....graph.walk import post_order_of_all
from ..outline import CALLS, is_write
from ..schema import DATA_TYPES, FunctionDef, NodeDef
from .writes import Nodes, can_compute, gives_variable, new_value

_RESOURCE = DATA_TYPES["DT_RESOURCE"]
_BRANCHES = ("If", "StatelessIf")
_LOOPS = ("While", "StatelessWhile")
_OLD_CONTROL_FLOW = ("Enter", "RefEnter", "Switch", "RefSwitch")


class Handle(NamedTuple):
    """A tensor that stands for a variable."""

    variable: str  # its node or, in a function, its first argument
    is_reference: bool = False  # of TF1, where an Identity shares the variable's memory and so sees later writes
    is_enclosed: bool = False  # in a loop or a branch of TF1


def source_of(tensor: str) -> tuple[str, int]:
    """The node and port of `node`, `node:1` or, in a function, `node:output:1`."""
    node, *rest = tensor.removeprefix("^").split(":")
    return node, int(rest[-1]) if rest else 0


class Flow:
    """Of one graph or function."""

    def __init__(self, library: "Library", handles: Mapping[str, Handle], values: Mapping[str, str], nodes: Nodes):
        """`handles` are by node or argument, and `values` holds the tensor that each variable begins with."""
        self.values = dict(values)
        self.writers: dict[str, list[str]] = {}  # the nodes that write each variable
        self.obstacles: dict[str, str] = {}  # why a variable's value is not known
        self.strays: list[str] = []  # writes to a variable that could not be followed
        self._library, self._nodes = library, nodes
        self._handles = {(name, 0): handle for name, handle in handles.items()}
        self._changed: dict[str, Any] = {}

    def follow(self, nodes: Iterable[Any]) -> "Flow":
        """TensorFlow orders reads and writes by control inputs. Where TF1 leaves it open, the author's order holds."""
        by_name = {node.name: node for node in nodes}

        def earlier(name: str) -> Iterable[str]:
            inputs = () if by_name[name].op == "NextIteration" else by_name[name].input
            return (source for source, _ in map(source_of, inputs) if source in by_name)

        for name in post_order_of_all(by_name, earlier):
            self._visit(by_name[name])
        return self

    def apply_to(self, nodes: Any) -> None:
        for node in nodes:
            if node.name in self._changed:
                node.CopyFrom(self._changed[node.name])
        nodes.extend(self._nodes.added)

    def handle_of(self, tensor: str) -> Handle | None:
        return None if tensor.startswith("^") else self._handles.get(source_of(tensor))

    def _visit(self, given: Any) -> None:
        handles = {index: handle for index, name in enumerate(given.input) if (handle := self.handle_of(name))}
        if is_write(given.op) and 0 not in handles:
            self.strays.append(given.name)
        if not handles:
            self._pass_to_other_functions(given, handles)
            return
        node = self._changed[given.name] = NodeDef()
        node.CopyFrom(given)
        for index, handle in handles.items():
            if not handle.is_enclosed:  # OpenVINO finds a loop or a branch of TF1 by the nodes that lead into it
                node.input[index] = self.values[handle.variable]
                node.input.append(f"^{source_of(given.input[index])[0]}")  # or that node might become an output
        if is_write(node.op) and 0 in handles:
            self._write(node, handles[0])
        elif node.op in CALLS:
            self._call(node, handles, ["f"])
        elif node.op in _BRANCHES:
            self._call(node, handles, ["then_branch", "else_branch"], first=1)
        elif node.op in _LOOPS:
            self._loop(node, handles)
        else:
            self._pass_on(node, handles)
            self._pass_to_other_functions(node, handles)

    def _write(self, node: Any, handle: Handle) -> None:
        if handle.is_enclosed:
            self._give_up(node, handle.variable, f"{node.name!r} writes it in a loop or a branch of TF1")
        elif not can_compute(node.op):
            self._give_up(node, handle.variable, f"{node.name!r} writes it by {node.op}")
        else:
            old, *operands = (name for name in node.input if not name.startswith("^"))
            value = new_value(node, old, operands, self._nodes)
            self._store(node, handle.variable, value)
            controls = dict.fromkeys(f"^{source_of(name)[0]}" for name in (*node.input, value))
            node.op = "Identity" if gives_variable(node.op) else "NoOp"
            node.input[:] = [value, *controls] if node.op == "Identity" else controls
            self._handles[node.name, 0] = handle

    def _call(self, node: Any, handles: Mapping[int, Handle], attributes: list[str], first: int = 0) -> None:
        names = [node.attr[attribute].func.name for attribute in attributes]
        calls = [self._enter(node, name, handles, first) for name in names]
        written = sorted({place for call in calls for place in call.written})
        count = len(calls[0].function.signature.output_arg)
        for port in range(count):
            places = {call.place_returned_at(port) for call in calls}
            if len(places) == 1 and (place := places.pop()) is not None:
                self._handles[node.name, port] = handles[first + place]
        if written:
            results = dict(enumerate(written, count))
            for attribute, call in zip(attributes, calls, strict=True):
                node.attr[attribute].func.name = self._library.returning(call, results)
            for port, place in results.items():
                self._take(node, port, handles[first + place])

    def _loop(self, node: Any, handles: Mapping[int, Handle]) -> None:
        body, condition = (self._enter(node, node.attr[part].func.name, handles) for part in ("body", "cond"))
        for place in condition.written:
            self._give_up(node, handles[place].variable, f"the condition of {node.name!r} writes it")
        written = {handles[place].variable for place in body.written}
        carried = {place: place for place, handle in handles.items() if handle.variable in written}
        if carried:
            node.attr["body"].func.name = self._library.returning(body, carried)
        for place in carried:
            self._take(node, place, handles[place])
        for place, handle in handles.items():
            if place in carried or body.place_returned_at(place) == place:  # not if it only gives a start
                self._handles[node.name, place] = handle

    def _pass_on(self, node: Any, handles: Mapping[int, Handle]) -> None:
        if node.op in _OLD_CONTROL_FLOW and 0 in handles:
            self._handles |= {(node.name, port): handles[0]._replace(is_enclosed=True) for port in (0, 1)}
        elif node.op in ("Identity", "IdentityN"):
            for port, handle in handles.items():
                types = node.attr["T"].list.type[port : port + 1] or [node.attr["T"].type or _RESOURCE]
                if handle.is_reference or _RESOURCE in types:
                    self._handles[node.name, port] = handle

    def _pass_to_other_functions(self, node: Any, handles: Mapping[int, Handle]) -> None:
        """Their writes are not followed."""
        if not is_write(node.op) and self._library.has_write(node):
            for handle in handles.values():
                self._give_up(node, handle.variable, f"a function of the {node.op} {node.name!r} may write it")
            self.strays += [node.name] * (not handles)

    def _enter(self, node: Any, name: str, handles: Mapping[int, Handle], first: int = 0) -> "Call":
        passed = {index - first: handle for index, handle in handles.items() if index >= first}
        call = self._library.call(name, passed)
        self.strays += call.flow.strays
        for argument, reason in call.flow.obstacles.items():
            self._give_up(node, passed[call.arguments.index(argument)].variable, reason)
        for place in call.written:
            if passed[place].is_enclosed:
                self._give_up(node, passed[place].variable, f"{node.name!r} writes it in a loop or a branch of TF1")
        return call

    def _take(self, node: Any, port: int, handle: Handle) -> None:
        if not handle.is_enclosed:
            self._store(node, handle.variable, self._nodes.tensor(node.name, port))

    def _store(self, node: Any, variable: str, value: str) -> None:
        self.values[variable] = value
        self.writers.setdefault(variable, []).append(node.name)

    def _give_up(self, node: Any, variable: str, reason: str) -> None:
        self._store(node, variable, self.values[variable])
        self.obstacles.setdefault(variable, reason)


class Call(NamedTuple):
    """A function, followed for the variables that it is given. A place is the position of an argument."""

    function: Any
    arguments: Sequence[str]
    flow: Flow

    @property
    def written(self) -> list[int]:
        return [self.arguments.index(variable) for variable in self.flow.writers]

    def place_returned_at(self, port: int) -> int | None:
        for result in self.function.signature.output_arg[port : port + 1]:
            if result.type == _RESOURCE and (handle := self.flow.handle_of(self.function.ret[result.name])):
                return self.arguments.index(handle.variable)
        return None


class Library:
    def __init__(self, functions: Iterable[Any]) -> None:
        self.added: list[Any] = []
        self._functions = {function.signature.name: function for function in functions}
        self._calls: dict[tuple[str, tuple[tuple[str, Handle], ...]], Call] = {}
        self._writes: dict[str, bool] = {}

    def call(self, name: str, passed: Mapping[int, Handle]) -> Call:
        if name not in self._functions:
            raise Error(f"the graph is incomplete: it lacks the function {name!r}. Copy or export it again.")
        function = self._functions[name]
        arguments = [argument.name for argument in function.signature.input_arg]
        first = {handle.variable: arguments[place] for place, handle in sorted(passed.items(), reverse=True)}
        handles = {arguments[place]: Handle(first[handle.variable]) for place, handle in passed.items()}
        key = (name, tuple(handles.items()))
        if key not in self._calls:
            flow = Flow(self, handles, {own: own for own in first.values()}, Nodes(in_function=True))
            self._calls[key] = Call(function, arguments, flow.follow(function.node_def))
        return self._calls[key]

    def returning(self, call: Call, results: Mapping[int, int]) -> str:
        """The name of a copy that gives, at each of these ports, the last value of the argument at that place."""
        copy = FunctionDef()
        copy.CopyFrom(call.function)
        signature = copy.signature
        signature.name += f"_ov_gru_{len(self.added)}"
        call.flow.apply_to(copy.node_def)
        for port, place in results.items():
            if port == len(signature.output_arg):
                signature.output_arg.add(name=f"ov_gru_written_{port}", type=signature.input_arg[place].type)
            handle = call.flow.handle_of(call.arguments[place])
            assert handle
            copy.ret[signature.output_arg[port].name] = call.flow.values[handle.variable]
        self.added.append(copy)
        return str(signature.name)

    def has_write(self, node: Any) -> bool:
        """Whether the node is a write, or calls a function that has one."""
        called = (function.name for value in node.attr.values() for function in (value.func, *value.list.func))
        return is_write(node.op) or any(map(self._function_writes, (node.op, *called)))

    def _function_writes(self, name: str) -> bool:
        if name in self._functions and name not in self._writes:
            self._writes[name] = False  # it may call itself
            self._writes[name] = any(map(self.has_write, self._functions[name].node_def))
        return self._writes.get(name, False)
