"""Proves that a graph takes any size on some axes of its inputs, though it was exported with one.

An export turns what it knows of a size into constants: a loop's bound, a reshape's pattern, an index, a divisor. So the
axes are opened in a copy, and each node that sees an open size must be of a kind in which no constant can meet it.
Nor may any node count, repeat or scale by a number that equals the size.
"""

import math
from collections.abc import Collection, Iterator, Mapping

import openvino as ov

from ..errors import Refusal
from ..graph.bodies import all_nodes, all_of_kind, bodies_of
from ..graph.build import BEYOND_ANY_SIZE, dimension
from ..graph.kinds import KERNELS, LOOPS, SEQUENCES, SLICES
from ..graph.names import loop_name, plain_name
from ..graph.walk import reachable
from ..terms.evaluate import elements, static_elements, uniform
from ..terms.functions import COMPARISONS, ELEMENTWISE, Fn
from ..terms.lift import Lifter, static_shape, type_name
from ..terms.operations import Opaque, Pick, Slice
from ..terms.pool import term_pool
from ..terms.rules import RULES
from ..terms.term import Integer, Term
from .loop.body import Body
from .loop.trip_count import count_trips

Axis = tuple[int, int]  # an input's place, and one of its axes

# A sum is not among these, as it may be half of a mean.
_FOR_ANY_SIZE = KERNELS | {
    *("ConvertLike", "If", "ReduceLogicalAnd", "ReduceLogicalOr", "ReduceMax", "ReduceMean", "ReduceMin", "ShapeOf"),
}
_COUNTING = COMPARISONS | {"Add", "Divide", "Loop", "Multiply", "OneHot", "Range", "ScatterNDUpdate", "Subtract"}
_LEAST_OPEN_BOUND = 2**24  # an open size that has been through i32 arithmetic has a bound too


def obstacle_to_opening(model: ov.Model, sizes: Mapping[Axis, int]) -> str | None:
    """What may have one of these sizes built in, if anything."""
    ones = [axis for axis, size in sizes.items() if size == 1 and axis[1]]
    try:
        if ones and not _is_a_batch(model, ones):
            return "any node"  # a size of 1 leaves no trace in a sum, an index or a table of positions
        opened = _resized(model, sizes, ov.Dimension())
    except RuntimeError:
        return "a node"
    with term_pool():
        node = next(_Proof(sizes.values()).obstacles(opened), None)
    return None if node is None else repr(loop_name(node) if node.get_type_name() in LOOPS else plain_name(node))


def _is_a_batch(model: ov.Model, axes: Collection[Axis]) -> bool:
    """Of its sequence operations, as in a time-major ONNX file."""
    fixed, opened = (all_of_kind(_resized(model, axes, size), *SEQUENCES) for size in (ov.Dimension(1), ov.Dimension()))
    pairs = [(before.input_value(0), after.input_value(0)) for before, after in zip(fixed, opened, strict=True)]
    return bool(pairs) and all({*_open_axes(after)} - {*_open_axes(before)} == {0} for before, after in pairs)


def _resized(model: ov.Model, axes: Collection[Axis], size: ov.Dimension) -> ov.Model:
    copy = model.clone()
    for place, shape in shapes_with(model, axes, size).items():
        copy.get_parameters()[place].set_partial_shape(shape)
    copy.validate_nodes_and_infer_types()
    return copy


def shapes_with(model: ov.Model, axes: Collection[Axis], size: ov.Dimension) -> dict[int, ov.PartialShape]:
    shapes = {place: model.input(place).get_partial_shape() for place, _ in axes}
    return {
        place: ov.PartialShape([size if (place, axis) in axes else own for axis, own in enumerate(shape)])
        for place, shape in shapes.items()
    }


class _Proof:
    def __init__(self, sizes: Collection[int]) -> None:
        self._sizes, self._lift = sizes, Lifter()

    def obstacles(self, graph: ov.Model) -> Iterator[ov.Node]:
        for node in graph.get_ordered_ops():
            sees_open_size = any(map(_open_axes, node.input_values()))
            try:
                is_free = not self._spells_a_size(node) and (not sees_open_size or self._takes_any_size(node))
            except Refusal:
                is_free = False
            if not is_free or _is_a_broken_pin(node):
                yield node
            for body in bodies_of(node):
                yield from self.obstacles(body)

    def _spells_a_size(self, node: ov.Node) -> bool:
        """Ones and twos are everywhere, and the last size of a shape is a width."""
        kind, inputs = node.get_type_name(), node.input_values()
        sizes = {size for size in self._sizes if size > 2}
        if kind == "Result":
            return self._lift(inputs[0]).is_constant and not {*self._sizes}.isdisjoint(static_shape(inputs[0]) or ())
        if kind in ("Broadcast", "Tile"):
            return any(size.constant in sizes for size in (elements(self._lift(inputs[1])) or ())[:-1])
        for value in (inputs[:1] if kind == "Loop" else inputs) if kind in _COUNTING else ():
            number = abs(uniform(self._lift(value), up_to=max(self._sizes)) or 0)
            forms = [number, number + 1 if value.get_element_type().is_integral() else number**2]
            forms += [1 / form for form in forms if form]
            is_a_factor = value.get_element_type().is_integral() or kind not in ("Add", "Subtract")
            if is_a_factor and any(math.isclose(form, size, rel_tol=1e-6) for form in forms for size in sizes):
                return True
        return False

    def _takes_any_size(self, node: ov.Node) -> bool:
        kind, inputs = node.get_type_name(), node.input_values()
        if kind in _FOR_ANY_SIZE:
            return True
        if any(value.get_partial_shape().rank.is_dynamic for value in (*inputs, *node.outputs())):
            return False
        if kind in LOOPS:
            bounds = count_trips(Body(node, self._lift)).bounds if self._walks_an_open_axis(node) else ()
            return all(map(_follows_a_size, bounds))
        if kind in SLICES | {"Gather"} and (parts := self._parts_of_open_axes(node)) is not None:
            return all(map(self._is_from_an_end, parts))
        if kind == "Reshape":
            return self._reshapes_any_size(node)
        if kind in ("Gather", "GatherElements", "GatherND"):
            return self._looks_up_in_any_size(node)
        if kind in ("Roll", "Split") and self._axis(node) in _open_axes(inputs[0]):
            return False
        if kind == "Pad":  # at the end, it may fill up to a length
            ends = elements(self._lift(inputs[2]))
            return ends is not None and not any(ends[axis].static for axis in _open_axes(inputs[0]))
        if kind.endswith("Pool") and {*node.get_attributes().get("kernel", ())} & {*self._sizes} - {1}:
            return False
        if kind in SEQUENCES | {"ReverseSequence"}:
            lengths = self._lift(inputs[-4] if kind in SEQUENCES else inputs[1])
            is_fixed = lengths.is_constant or uniform(lengths) is not None
            if is_fixed and node.get_attributes().get("seq_axis", 1) in _open_axes(inputs[0]):
                return False
        outputs = node.outputs()[:1] if kind in SEQUENCES else node.outputs()
        return min(len(_open_axes(value)) for value in outputs) >= max(len(_open_axes(value)) for value in inputs)

    def _axis(self, node: ov.Node) -> int:
        named = node.get_attributes().get("axis")
        axes = static_elements(self._lift(node.input_values()[-1])) if named is None else [named]
        if not axes:
            raise Refusal("its axis is computed")
        return int(axes[0] % len(node.get_input_partial_shape(0)))

    def _looks_up_in_any_size(self, node: ov.Node) -> bool:
        """Indices must be computed, and from no number that could be the size, or the size less one."""
        table, indices = node.input_values()[:2]
        if node.get_type_name() == "GatherND":
            first, depth = node.get_attributes()["batch_dims"], dimension(indices, -1)
            axes = range(first, first + (depth.get_length() if depth.is_static else len(table.get_partial_shape())))
        else:
            axes = range(axis := self._axis(node), axis + 1)
        if set(axes).isdisjoint(_open_axes(table)):
            return True
        sources = reachable([indices.get_node()], _integer_sources)
        numbers = (source.get_data() for source in sources if source.get_type_name() == "Constant")
        is_computed = not self._lift(indices).is_constant
        return is_computed and min(self._sizes) > 2 and all(abs(array).max(initial=0) <= 1 for array in numbers)

    def _parts_of_open_axes(self, node: ov.Node) -> list[Pick | Slice] | None:
        """What a slice or a lookup takes of them. None if it has no normal form."""
        x, *others = node.input_values()
        whole = Term(Opaque("Parameter"), (), type_name(x), static_shape(x))
        part = RULES[node.get_type_name()]([whole, *map(self._lift, others)], node.get_attributes())
        if not isinstance(part, Term):
            return None
        views = (view for view in reachable([part], lambda term: term.args) if view.args)
        return [
            view.op
            for view in views
            if isinstance(view.op, Pick | Slice) and view.args[0].shape[view.op.axis].static is None
        ]

    def _is_from_an_end(self, part: Pick | Slice) -> bool:
        """A position that is counted from the start may be the size less one. Where that is 1, even the first."""
        is_pick = isinstance(part, Pick)
        start, stop = (part.position, None) if isinstance(part, Pick) else (part.start, part.stop)
        ends = (-1,) if is_pick and 1 in self._sizes else (-1, 0)
        starts_well = start is None or _follows_a_size(start) or start.static in ends
        return starts_well and (stop is None or _follows_a_size(stop) or (stop.static is not None and stop.static <= 0))

    def _walks_an_open_axis(self, loop: ov.Node) -> bool:
        for port in loop.get_input_descriptions():
            if hasattr(port, "axis") and port.axis in _open_axes(loop.input_value(port.input_index)):
                return True
        lookups = (node for node in all_nodes(loop.get_function()) if node.get_type_name() in SLICES | {"Gather"})
        parts = (
            part for node in lookups if _open_axes(node.input_value(0)) for part in self._parts_of_open_axes(node) or ()
        )
        return any((part.position if isinstance(part, Pick) else part.start or Integer()).factors for part in parts)

    def _reshapes_any_size(self, node: ov.Node) -> bool:
        pattern, old = elements(self._lift(node.input_value(1))), static_shape(node.input_value(0)) or []
        if pattern is None or not _open_axes(node.output(0)):
            return False
        numbers = {place: size.offset for place, size in enumerate(pattern) if size.constant not in (None, 0, -1)}
        rest = next((place for place, size in enumerate(pattern) if size.constant == -1), 0)
        own = dict(enumerate(old))
        is_moved = any(
            own.get(place, 0) != size and (place < rest or (size == 1 and own.get(place, 0) is None))
            for place, size in numbers.items()
        )
        is_moved |= (
            1 in self._sizes
            and -1 in (size.constant for size in pattern)
            and [*numbers.values()].count(1) > old.count(1)
        )
        return not is_moved and math.prod(filter(None, old)) % math.prod(numbers.values()) == 0


def _is_a_broken_pin(node: ov.Node) -> bool:
    """An earlier conversion has left these where a size is built in: see safeguards/built_in_sizes.py."""
    is_split = node.get_type_name() == "VariadicSplit" and node.get_input_partial_shape(0).is_static
    return bool(is_split and node.get_output_partial_shape(0).is_dynamic)


def _open_axes(value: ov.Output) -> list[int]:
    shape = value.get_partial_shape()
    if shape.rank.is_dynamic:
        return [0]
    return [
        axis
        for axis, size in enumerate(shape)
        if size.is_dynamic and not 0 <= size.get_max_length() < _LEAST_OPEN_BOUND
    ]


def _integer_sources(node: ov.Node) -> list[ov.Node]:
    """Those whose values go into its own, as against shapes and axes."""
    kind = node.get_type_name()
    operands = (
        node.input_values() if kind in ELEMENTWISE | {"Concat", "Range"} else node.input_values()[: kind != "ShapeOf"]
    )
    return [value.get_node() for value in operands if value.get_element_type().is_integral_number()]


def _follows_a_size(bound: Integer) -> bool:
    """Whether it is computed, and no constant caps it."""
    terms = reachable((symbol.term for symbol, _ in bound.factors if symbol.axis is None), Term.operands)
    caps = (uniform(arg) for term in terms if term.fn is Fn.MINIMUM for arg in term.args)
    return (bound.static is None or bound.static >= BEYOND_ANY_SIZE) and all(
        cap is None or cap >= BEYOND_ANY_SIZE for cap in caps
    )
