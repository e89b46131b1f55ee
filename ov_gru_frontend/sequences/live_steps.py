"""Masks a sequence operation that cannot skip steps.

Each row's live steps are moved to where the run begins, so the masked ones come too late to touch them. Every step then
looks up the state after the last live step so far, or the initial one. No value is changed, only moved, so this is
exact for any activation, state and precision.

    mask        1 0 1 0
    run on      a c . .       giving  A C . .
    history   h A C . .
    look up     1 1 2 2       giving  A A C C

The lookups are GatherND, as Gather with `batch_dims` crashes the CPU device at a static batch of 1.
"""

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..graph.build import integers, unsqueeze


class LiveSteps:
    def __init__(self, mask: ov.Output, *, reverse: bool) -> None:
        """`mask` is boolean [N, T]."""
        self._reverse = reverse
        one, minus_one = (ops.constant(np.int32(number)) for number in (1, -1))
        live = ops.convert(mask, "i32")
        so_far, total = ops.cum_sum(live, one, reverse=reverse), ops.reduce_sum(live, one, keep_dims=True)
        # Negative slots count from the end. Masked steps share the one where the run ends, which is free if they exist.
        slots = (ops.multiply if reverse else ops.add)(ops.multiply(so_far, live), minus_one)
        positions = ops.cum_sum(ops.maximum(live, one), one, exclusive=True)  # cheaper than a Range of a dynamic size
        self._order = unsqueeze(ops.scatter_elements_update(positions, slots, positions, one).output(0), 2)
        self._positions, self._total = positions, total
        if reverse:
            steps = ops.gather(ops.shape_of(mask, "i32"), one, integers(0))
            so_far, total = ops.subtract(steps, so_far), ops.subtract(steps, total)
        self._places = unsqueeze(so_far.output(0), 2), total.output(0)  # in the history

    def gathered(self, x: ov.Output, spare: ov.Output | None = None) -> ov.Output:
        """`spare` [N, 1, I] fills the places that no live step has taken.

        It is looked up too. A Select would give x the mask's open batch in place of a static one of 1, which the CPU
        device cannot compile beside static states.
        """
        if spare is None:
            return ops.gather_nd(x, self._order, 1).output(0)
        beyond = ops.less if self._reverse else ops.greater_equal
        is_spare = unsqueeze(beyond(self._positions, self._places[1]).output(0), 2)
        order = ops.select(is_spare, np.int32(0), ops.add(self._order, np.int32(1)))
        return ops.gather_nd(ops.concat([spare, x], 1), order, 1).output(0)

    def or_initial(self, final: ov.Output, initial: ov.Output) -> ov.Output:
        """`final` [N, H] in the rows that have a live step, and `initial` [N, 1, H] in the others."""
        both = ops.concat([initial, unsqueeze(final, 1)], 1)
        return ops.gather_nd(both, ops.minimum(self._total, np.int32(1)), 1).output(0)

    def states(self, initial: ov.Output, run: ov.Output) -> tuple[ov.Output, ov.Output]:
        """Every step's and the final one, from `initial` [N, 1, H] and the `run` [N, T, H] on what was gathered."""
        history = ops.concat([run, initial] if self._reverse else [initial, run], 1)
        every_step, final = (ops.gather_nd(history, places, 1).output(0) for places in self._places)
        return every_step, final
