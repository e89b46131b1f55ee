"""A layer's result, with zeros at the steps that its own mask leaves out."""

from ..terms import views
from ..terms.evaluate import uniform
from ..terms.functions import Fn
from ..terms.term import Term
from .layer import Layer, Result, Surroundings, has_shape_of


def read_blank(term: Term, around: Surroundings) -> Layer | None:
    if term.fn is not Fn.SELECT or around.layout is None:
        return None
    condition, kept, otherwise = term.args
    reading = around.aligned(kept) if uniform(otherwise) == 0 and has_shape_of(kept, term) else None
    layer = reading and reading.only_layer
    mask = layer and layer.operands.get("mask")
    if not layer or not mask or (flags := around.lift(mask.value)).rank != 2:
        return None
    if condition is not views.axes(flags, around.layout):
        return None
    return Layer("blank", layer.width, (Result(layer),), operands={"mask": mask})
