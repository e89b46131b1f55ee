"""Small changes to a model that is in use."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..openvino_glue.marks import allow_folding
from .bodies import all_nodes
from .build import integers
from .uses import Use, redirect, uses_of

Wiring = list[tuple[Use, ov.Output]]  # operands, and what each is to read


@contextmanager
def keeping_output_names(model: ov.Model) -> Iterator[None]:
    """A tensor inherits the names of those that become one with it. If the model changes, it is validated too."""
    names, nodes = [(output, output.get_names()) for output in model.outputs], list(all_nodes(model))
    yield
    if list(all_nodes(model)) != nodes:
        model.validate_nodes_and_infer_types()
        for output, own in names:
            if own and output.get_names() != own:
                output.get_tensor().set_names(own)


def rewire(model: ov.Model, wiring: Wiring) -> Wiring:
    """Returns the wiring that it replaced."""
    before = [(use, use.source) for use, _ in wiring]
    with keeping_output_names(model):
        for (node, operand), source in wiring:
            node.input(operand).replace_source_output(source)
    return before[::-1]


def insert_after(value: ov.Output, build: Callable[[ov.Output], ov.Output]) -> None:
    """Hands the consumers of `value` to what `build` makes of it."""
    uses = uses_of(value)  # before `build` adds its own
    redirect(uses, build(value))


def set_apart(value: ov.Output) -> ov.Output:
    """`value` unchanged, as `Maximum(value, value)`, which the CPU device neither drops nor fuses across."""
    if value.get_element_type() == ov.Type.string:  # which nothing computes with
        return value
    larger = ops.logical_or if value.get_element_type() == ov.Type.boolean else ops.maximum
    return larger(value, value).output(0)


def sets_apart(node: ov.Node) -> bool:
    return node.get_type_name() in ("LogicalOr", "Maximum") and len(set(node.input_values())) == 1


def tied(value: ov.Output, others: list[ov.Output]) -> ov.Output:
    """`value` unchanged, as `Select(any(others), value, value)`, so that whoever needs it needs the others too."""
    # The CPU device cannot compile a cast to boolean that directly follows a node with several outputs.
    others = [set_apart(other) if other.get_node().get_output_size() > 1 else other for other in others]
    vectors = (ops.reshape(ops.convert(other, "boolean"), integers([-1]), False) for other in others)
    flag = reduce(ops.logical_or, (ops.reduce_logical_or(vector, integers(0)) for vector in vectors))
    return ops.select(flag, value, value).output(0)


def varying_number() -> ov.Output:
    """Something to be `tied` to, so that the CPU device takes a value for no constant."""
    return ops.random_uniform(integers([1]), np.float32(0), np.float32(1), "f32").output(0)


def let_shapes_fold(model: ov.Model) -> None:
    """Unless a static sequence's lengths fold, the CPU device does not see that they are full, and interprets it."""
    for node in all_nodes(model):
        if node.get_type_name() == "ShapeOf":
            allow_folding(node)
