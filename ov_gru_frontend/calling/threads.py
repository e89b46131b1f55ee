"""How many threads a model's calls get on the CPU device."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import openvino as ov

from ..graph.bodies import bodies_of
from ..graph.kinds import CONVOLUTIONS, KERNELS, LOOPS, SEQUENCES
from .arguments import Shape

THREADS, STREAMS, HINT = "INFERENCE_NUM_THREADS", "NUM_STREAMS", "PERFORMANCE_HINT"

# The device hands almost every node to all its threads. That pays only above so many multiply-adds for each.
_WORTH_THREADS = 100_000
_WORK_ON_AN_ELEMENT = 8
_IDLE = frozenset({"Constant", "Parameter", "Reshape", "Result", "Squeeze", "Unsqueeze"})


def is_left_open(config: Mapping[str, Any]) -> bool:
    return config.keys().isdisjoint((THREADS, STREAMS)) and "THROUGHPUT" not in str(config.get(HINT))


def with_a_stream_for_each_thread(config: Mapping[str, Any], compiled: ov.CompiledModel) -> Mapping[str, Any]:
    """Under the throughput hint. The device sees no work in a kernel node, and would give it few, wide streams."""
    if STREAMS in config or "THROUGHPUT" not in str(config.get(HINT)):
        return config
    most = int(compiled.get_property("PERFORMANCE_HINT_NUM_REQUESTS")) or math.inf
    return {**config, STREAMS: min(compiled.get_property(THREADS), most)}


def threads_of_a_call(compiled: ov.CompiledModel) -> int:
    return max(int(compiled.get_property(THREADS)) // max(int(compiled.get_property(STREAMS)), 1), 1)


def gains_by_threads(model: ov.Model, shapes: Sequence[Shape]) -> bool:
    """For inputs of these shapes."""
    model = model.clone()
    with suppress(RuntimeError):  # the call will tell
        model.reshape({index: ov.PartialShape(shape) for index, shape in enumerate(shapes)})
    steps = max((size for shape in shapes for size in shape[1:2]), default=1)
    work, runs = _work_and_runs(model, steps)
    return work > _WORTH_THREADS * runs


def _work_and_runs(graph: ov.Model, steps: int) -> tuple[int, int]:
    """In multiply-adds, and in nodes that run. `steps` stands in for a loop's number of them where that is open."""
    work = runs = 0
    for node in graph.get_ordered_ops():
        if (kind := node.get_type_name()) not in _IDLE:
            work, runs = work + _work_of(node), runs + (_sizes(node.input_value(0))[1] if kind in SEQUENCES else 1)
        for body in bodies_of(node):
            repeats = 1 if kind not in LOOPS else count if (count := node.get_num_iterations()) > 0 else steps
            inner_work, inner_runs = _work_and_runs(body, steps)
            work, runs = work + repeats * inner_work, runs + repeats * inner_runs
    return work, runs


def _work_of(node: ov.Node) -> int:
    kind, operands = node.get_type_name(), [_sizes(value) for value in node.input_values()]
    results = _sizes(node.output(0)) if node.get_output_size() else []
    if kind in KERNELS:
        return math.prod(operands[0]) * max(math.prod(sizes[:-1]) for sizes in operands)
    if kind in SEQUENCES or kind.endswith("Cell"):
        return (math.prod(operands[-3]) + math.prod(operands[-2])) * math.prod(operands[0][:-1])
    if kind == "MatMul":
        return math.prod(results) * operands[0][-1]
    if kind in CONVOLUTIONS:
        return math.prod(results) * math.prod(operands[1][-len(results) + 1 :])
    return math.prod(results) * _WORK_ON_AN_ELEMENT * (not bodies_of(node))


def _sizes(value: ov.Output) -> list[int]:
    """An open one counts as 1, and there are at least two."""
    shape = value.get_partial_shape()
    sizes = [size.get_min_length() or 1 for size in shape] if shape.rank.is_static else []
    return [1] * (2 - len(sizes)) + sizes
