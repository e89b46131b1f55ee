"""Reads what lies around a graph's recurrences as the kernel's layers, and the concatenations between them.

A layer works on a table with one row for each step of each sequence. A reshape that keeps the last axis leaves that
table as it is, so it is looked through, and a transpose to time-major is noted until another one undoes it. Whatever is
not understood is an input from outside, so reading may stop anywhere.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import openvino as ov

from ..errors import Refusal
from ..graph.build import time_first
from ..layers.layer import Layer, Limits, Outside, Reading, Result, Surroundings, Weights
from ..layers.recurrent import recurrent_results
from ..layers.table import READERS
from ..terms.lift import Lifter
from ..terms.operations import Axes, Concat, Reshape, Slice
from ..terms.term import ZERO, Integer, Term
from .raised import RecurrenceNode

_DEEPEST = 48  # terms, between one recurrence and the next
_SWAP = (1, 0, 2)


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
        """Takes the recurrences in the graph's order."""
        self._lift = lift
        self._readings: dict[tuple[Term, bool], Reading | None] = {}
        self._weights: dict[Hashable, Weights] = {}
        self._recurrent_or_behind: set[Layer] = set()
        for node in nodes:
            self._add_recurrence(node)

    def results_in(self, output: ov.Output, *, time_major: bool) -> tuple[Result, ...] | None:
        """What the output holds, if that is nothing but recurrences and layers behind them."""
        reading = self._read(self._lift(output), time_major, 0)
        if reading is None or reading.limits:
            return None
        results = tuple(
            part for part in reading.parts if isinstance(part, Result) and part.layer in self._recurrent_or_behind
        )
        return results if len(results) == len(reading.parts) else None

    def _add_recurrence(self, node: RecurrenceNode) -> None:
        recurrence = node.recurrence
        x = self._lift(recurrence.x)
        outside = Outside(
            self._lift.sources.setdefault(x, recurrence.x), recurrence.cell.input_size, not recurrence.is_one_step
        )
        results = recurrent_results(recurrence, self._read(x, False, 0) or Reading((outside,)))
        self._recurrent_or_behind.add(results[0].layer)
        for output, result in zip(node.outputs(), results, strict=True):
            self._readings[self._lift(output), False] = Reading((result,))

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
        if (layer := reading.only_layer) and not layer.recurrence:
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
        has_own_axes = term.shape[:-1] == rows.sizes
        layout = ((1, 0, None) if rows.time_major else (0, 1, None)) if has_own_axes else None
        aligned = partial(self._read, time_major=rows.time_major, depth=rows.depth + 1)
        around = Surroundings(partial(self._operand, rows=rows), aligned, layout, self._lift, self._weights)
        try:
            layer = next(filter(None, (read(term, around) for read in READERS)), None)
        except Refusal:  # weights that cannot be evaluated
            return None
        return self._new(layer) if layer else self._along_axes(term, rows) if has_own_axes else None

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
        return None

    def _new(self, layer: Layer) -> Reading:
        if any(isinstance(part, Result) and part.layer in self._recurrent_or_behind for part in layer.sources):
            self._recurrent_or_behind.add(layer)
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
