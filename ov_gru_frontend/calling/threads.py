"""How many threads a model gets on the CPU device, where the caller has not said."""

from collections.abc import Mapping
from typing import Any

import openvino as ov

THREADS, _STREAMS = "INFERENCE_NUM_THREADS", "NUM_STREAMS"


def with_threads(model: ov.Model, config: Mapping[str, Any], *, is_one_node: bool) -> Mapping[str, Any]:
    return config


def threads_of_a_call(compiled: ov.CompiledModel) -> int:
    return max(int(compiled.get_property(THREADS)) // max(int(compiled.get_property(_STREAMS)), 1), 1)
