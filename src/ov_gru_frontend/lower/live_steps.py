"""Masks a sequence operation that cannot skip steps.

Each row's live steps are moved to where the run begins, so the masked ones come too late to touch them. Every step then
looks up the state after the last live step so far, or the initial one. No value is changed, only moved, so this is exact
for any activation, state and precision.

    mask        1 0 1 0
    run on      a c . .       giving  A C . .
    history   h A C . .
    look up     1 1 2 2       giving  A A C C

The lookups are GatherND, as Gather with `batch_dims` crashes the CPU device at a static batch of 1.
"""

import numpy as np
import openvino as ov
import openvino.opset3 as ops3
import openvino.opset13 as ops

from ..graph.build import integers


class LiveSteps:
    def __init__(self, keep: ov.Output, *, reverse: bool) -> None:
        """`keep` is boolean [N, T, 1]."""
        self._reverse = reverse
        zero, one, minus_one = (ops.constant(np.int32(number)) for number in (0, 1, -1))
        shape, live = ops.shape_of(keep, "i32"), ops.convert(keep, "i32")
        steps = ops.gather(shape, one, zero)
        so_far, total = ops.cum_sum(live, one, reverse=reverse), ops.reduce_sum(live, one, keep_dims=False)
        # Masked steps share the slot where the run ends, which is free in any row that has one.
        if reverse:
            so_far, total = ops.subtract(steps, so_far), ops.subtract(steps, total)
            slots = ops.select(keep, so_far, zero)
        else:
            slots = ops.add(ops.select(keep, so_far, steps), minus_one)
        positions = ops.broadcast(ops.unsqueeze(ops.range(zero, steps, one, "i32"), integers([1])), shape)
        self.order: ov.Output = ops3.scatter_elements_update(positions, slots, positions, one).output(0)  # [N, T, 1]
        self.every_step: ov.Output = so_far.output(0)  # [N, T, 1]: places in the history
        self.final: ov.Output = total.output(0)  # [N, 1]

    def gathered(self, x: ov.Output) -> ov.Output:
        return ops.gather_nd(x, self.order, 1).output(0)

    def states(self, initial: ov.Output, run: ov.Output) -> tuple[ov.Output, ov.Output]:
        """Every step's and the final one, from `initial` [N, 1, H] and the `run` [N, T, H] on what was gathered."""
        history = ops.concat([run, initial] if self._reverse else [initial, run], 1)
        return ops.gather_nd(history, self.every_step, 1).output(0), ops.gather_nd(history, self.final, 1).output(0)
