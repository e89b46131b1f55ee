"""Reads what lies around a graph's GRUs as layers of a stack: dense layers, concatenations, zeroed steps.

A layer works on a table with one row for each step of each sequence. A reshape that keeps the last axis leaves that
table as it is, so it is looked through, and a transpose to time-major is noted until another one undoes it. Whatever is
not understood is an input from outside, so reading may stop anywhere.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import openvino as ov

from ..cells.recurrence import Recurrence
from ..cells.stack import Blank, Dense, Layer, Limits, Outside, Part, Result
from ..errors import Refusal
from ..graph.build import time_first
from ..terms import views
from ..terms.evaluate import uniform, value
from ..terms.functions import Fn
from ..terms.lift import Lifter
from ..terms.operations import Axes, Concat, Dot, Native, Reshape, Slice
from ..terms.term import ZERO, Integer, Term
from .raised import RecurrenceNode

# A larger layer gains nothing from one node less, and stays where the device and NNCF can treat it in their own ways.
MOST_DENSE_WEIGHTS = 2**16
_DEEPEST = 48  # terms, between one GRU and the next
_SWAP = (1, 0, 2)
_ACTIVATIONS = {Fn.RELU: "relu", Fn.SIGMOID: "sigmoid", Fn.TANH: "tanh"}


class Reading(NamedTuple):
    parts: tuple[Part, ...]  # side by side
    limits: Limits = frozenset()

    @property
    def only_layer(self) -> Layer | None:
        part, *others = self.parts
        return part.layer if isinstance(part, Result) and not (part.is_final or others or self.limits) else None


class _Rows(NamedTuple):
    """How a table's rows are laid out."""

    sizes: tuple[Integer, ...]  # N and T; T and N if time-major; or N alone
    time_major: bool
    depth: int

    def limits_to_fit(self, term: Term) -> Limits | None:
        """Within which a term of this table has its rows laid out so. Their number is given, so one size proves it."""
        if term.rank != len(self.sizes) + 1:
            return None
        if len(self.sizes) == 1 or any(own == size for own, size in zip(term.shape, self.sizes, strict=False)):
            return frozenset()
        for axis in (0, 1) if self.time_major else (1, 0):
            if self.sizes[axis].constant and self.sizes[axis].equals(term.shape[axis]):
                return self.limit(axis)
        return None

    def limit(self, axis: int) -> Limits:
        return frozenset({("steps" if axis == (not self.time_major) else "batch", self.sizes[axis].static or 0)})


class LayerReader:
    def __init__(self, nodes: Sequence[RecurrenceNode], lift: Lifter) -> None:
        """Takes the GRUs in the graph's order."""
        self._lift = lift
        self._readings: dict[tuple[Term, bool], Reading | None] = {}
        self._denses: dict[Hashable, Dense] = {}  # one object for all steps of an unrolled layer
        self._behind_a_gru: set[Layer] = set()
        for node in nodes:
            self._add_gru(node)

    def results_in(self, output: ov.Output, *, time_major: bool) -> tuple[Result, ...] | None:
        """What the output holds, if that is nothing but GRUs and layers behind them."""
        reading = self._read(self._lift(output), time_major, 0)
        if reading is None or reading.limits:
            return None
        results = tuple(part for part in reading.parts if isinstance(part, Result) and part.layer in self._behind_a_gru)
        return results if len(results) == len(reading.parts) else None

    def _add_gru(self, node: RecurrenceNode) -> None:
        recurrence = node.recurrence
        x = self._lift(recurrence.x)
        outside = Outside(
            self._lift.sources.setdefault(x, recurrence.x), recurrence.cell.input_size, not recurrence.is_one_step
        )
        layer = Layer(recurrence, *(self._read(x, False, 0) or Reading((outside,))))
        self._behind_a_gru.add(layer)
        for output, is_final in zip(node.outputs(), (False, True), strict=True):
            self._readings[self._lift(output), False] = Reading((Result(layer, is_final),))

    def _read(self, term: Term, time_major: bool, depth: int) -> Reading | None:
        """For a term that has its rows on axes of their own."""
        if (term, time_major) not in self._readings:
            reading = None
            if term.rank in ((3,) if time_major else (2, 3)) and term.static_shape[-1]:
                reading = self._inside(term, _Rows(term.shape[:-1], time_major, depth))
                if reading is None or not any(isinstance(part, Result) for part in reading.parts):
                    reading = self._outside(term, time_major)
            self._readings[term, time_major] = reading
        return self._readings[term, time_major]

    def _operand(self, term: Term, rows: _Rows) -> Reading | None:
        if (limits := rows.limits_to_fit(term)) is not None:
            return self._limited(self._read(term, rows.time_major, rows.depth + 1), limits)
        ones = [axis for axis, size in enumerate(rows.sizes) if size.static == 1]
        swapped = _Rows(rows.sizes[::-1], not rows.time_major, rows.depth)
        if ones and (limits := swapped.limits_to_fit(term)) is not None:  # with one row or step, both orders are one
            return self._limited(self._read(term, swapped.time_major, rows.depth + 1), limits | rows.limit(ones[0]))
        return self._inside(term, rows._replace(depth=rows.depth + 1)) if term.shape else None

    def _limited(self, reading: Reading | None, limits: Limits) -> Reading | None:
        if not reading or not limits:
            return reading
        if (layer := reading.only_layer) and isinstance(layer.operation, Dense):
            return self._new(replace(layer, limits=layer.limits | limits))
        return Reading(reading.parts, reading.limits | limits)

    def _outside(self, term: Term, time_major: bool) -> Reading | None:
        is_swapped_back = time_major and term.op == Axes(_SWAP) and term.args[0].rank == 3
        source = self._lift.sources.get(term.args[0] if is_swapped_back else term)
        if source is None:
            return None
        source = time_first(source) if time_major and not is_swapped_back else source
        return Reading((Outside(source, term.static_shape[-1] or 0, term.rank == 3),))

    def _inside(self, term: Term, rows: _Rows) -> Reading | None:
        if term.is_constant or rows.depth > _DEEPEST or not term.static_shape[-1]:
            return None
        if _keeps_the_table(term):
            return self._operand(term.args[0], rows)
        try:
            return self._dense(term, rows) or (self._along_axes(term, rows) if term.shape[:-1] == rows.sizes else None)
        except Refusal:  # weights that cannot be evaluated
            return None

    def _along_axes(self, term: Term, rows: _Rows) -> Reading | None:
        def read(operand: Term, *, time_major: bool = rows.time_major) -> Reading | None:
            return self._read(operand, time_major, rows.depth + 1)

        if term.op == Axes(_SWAP) and term.args[0].rank == 3:
            return read(term.args[0], time_major=not rows.time_major)
        if term.op == Concat(len(rows.sizes)):
            readings = [reading for reading in map(read, term.args) if reading]
            parts = tuple(part for reading in readings for part in reading.parts)
            limits = frozenset(limit for reading in readings for limit in reading.limits)
            return Reading(parts, limits) if len(readings) == len(term.args) else None
        if (bound := _idle_bound(term, 0 if rows.time_major else 1)) and (whole := read(term.args[0])):
            return Reading(whole.parts, whole.limits | {("most_steps", bound)})
        if term.fn is Fn.SELECT and uniform(term.args[2]) == 0 and _has_shape_of(term.args[1], term):
            return self._blank(term.args[0], read(term.args[1]), rows)
        return None

    def _blank(self, condition: Term, kept: Reading | None, rows: _Rows) -> Reading | None:
        layer = kept and kept.only_layer
        mask = layer.operation.mask if layer and isinstance(layer.operation, Recurrence) else None
        if layer is None or mask is None or self._lift(mask).rank != 2:
            return None
        if condition is not views.axes(self._lift(mask), (1, 0, None) if rows.time_major else (0, 1, None)):
            return None
        return self._new(Layer(Blank(mask), (Result(layer),)))

    def _dense(self, term: Term, rows: _Rows) -> Reading | None:
        if isinstance(term.op, Dot):
            x, weights = term.args
            size = math.prod(size or 0 for size in weights.static_shape)
            is_small = weights.is_constant and weights.rank == 2 and 0 < size <= MOST_DENSE_WEIGHTS
            if not is_small or term.op.left != (len(x.shape) - 1,) or not (reading := self._operand(x, rows)):
                return None
            key = weights, term.op.right
            if key not in self._denses:
                matrix = value(weights).astype(np.float32)
                matrix = matrix if term.op.right == (1,) else matrix.T
                self._denses[key] = Dense(matrix, np.zeros(len(matrix), np.float32))
            return self._new(Layer(self._denses[key], *reading))
        if activation := _activation_of(term):
            return self._continued(term.args[0], rows, activation, lambda dense: replace(dense, activation=activation))
        for x, bias in (term.args, term.args[::-1]) if term.fn is Fn.ADD else ():
            if bias.is_constant and bias.ranked and set(bias.static_shape[:-1]) <= {1} and _has_shape_of(x, term):
                return self._continued(x, rows, bias, _adding(bias))
        return None

    def _continued(self, term: Term, rows: _Rows, key: Hashable, change: Callable[[Dense], Dense]) -> Reading | None:
        """The dense layer that the term is, changed, unless it has had its activation."""
        reading = self._operand(term, rows)
        layer = reading and reading.only_layer
        if not layer or not isinstance(dense := layer.operation, Dense) or dense.activation != "linear":
            return None
        if (dense, key) not in self._denses:
            self._denses[dense, key] = change(dense)
        return self._new(replace(layer, operation=self._denses[dense, key]))

    def _new(self, layer: Layer) -> Reading:
        if any(isinstance(part, Result) and part.layer in self._behind_a_gru for part in layer.sources):
            self._behind_a_gru.add(layer)
        return Reading((Result(layer),))


def _keeps_the_table(term: Term) -> bool:
    is_reshape = isinstance(term.op, Reshape) or term.native == "Reshape"
    if isinstance(term.op, Axes):
        kept = [axis for axis in term.op.layout if axis is not None]
        is_reshape = kept == sorted(kept)
    return is_reshape and term.args[0].static_shape[-1:] == term.static_shape[-1:]


def _idle_bound(term: Term, time: int) -> int | None:
    """The k of `x[:, :k]`, where x has just k steps. A loop with a fixed length leaves such a slice."""
    if not isinstance(term.op, Slice) or term.rank != 3 or (term.op.axis, term.op.step) != (time, 1):
        return None
    bound, steps = term.op.stop and term.op.stop.constant, term.args[0].static_shape[time]
    return bound if bound and term.op.start in (None, ZERO) and steps == bound else None


def _activation_of(term: Term) -> str | None:
    if isinstance(term.op, Native) and term.native == "Softmax":
        return "softmax" if term.op.attribute("axis") in (-1, len(term.shape) - 1) else None
    return _ACTIVATIONS.get(term.fn) if term.fn else None


def _adding(bias: Term) -> Callable[[Dense], Dense]:
    return lambda dense: replace(dense, bias=dense.bias + value(bias).astype(np.float32).ravel())


def _has_shape_of(operand: Term, term: Term) -> bool:
    """So that nothing has broadcast it."""
    return operand.rank == term.rank and operand.static_shape == term.static_shape
