"""Feeds a sequence to a streaming model in two chunks."""

import numpy as np

from ..formats.source import Arrays
from .running import Runner


def run_in_chunks(runner: Runner, sample: Arrays, lengths: set[str]) -> Arrays | None:
    """The joined results, or None where the input cannot be split. `lengths` names the inputs that count steps."""
    runner.request.reset_state()
    whole = runner(sample)
    batch = runner.request.query_state()[0].state.shape[0]
    longest = max(sample, key=lambda name: sample[name].ndim)
    if sample[longest].ndim < 2:
        return None
    axis = 1 if sample[longest].shape[0] == batch else 0
    steps = sample[longest].shape[axis]
    if steps < 2 or steps == batch or runner.inputs[longest][axis].is_static:
        return None

    def chunk(name: str, start: int, stop: int) -> np.ndarray:
        value = sample[name]
        if name in lengths:
            return np.asarray(np.clip(value - start, 0, stop - start))
        is_sequence = value.ndim > 1 and value.shape[axis] == steps and runner.inputs[name][axis].is_dynamic
        return value.take(range(start, stop), axis) if is_sequence else value

    runner.request.reset_state()
    cut = (steps + 1) // 3
    first, second = (runner({name: chunk(name, *span) for name in sample}) for span in ((0, cut), (cut, steps)))
    joined = {}
    for name, result in whole.items():
        axes = [index for index, size in enumerate(result.shape) if size != second[name].shape[index]]
        joined[name] = np.concatenate([first[name], second[name]], axes[0]) if len(axes) == 1 else second[name]
    return joined
