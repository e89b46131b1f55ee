"""A model of any format, reduced to one of the two things that OpenVINO reads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import openvino as ov

from .tensorflow.outline import Outline


@dataclass(frozen=True)
class GraphSource:
    """A TensorFlow graph."""

    path: Path  # a GraphDef, or the folder of a SavedModel that has one MetaGraph and no signature
    outline: Outline
    inputs: Mapping[str, str] = field(default_factory=dict)  # from the names that users know to the graph's tensors
    outputs: Mapping[str, str] = field(default_factory=dict)
    layers: Mapping[str, str] = field(default_factory=dict)  # Keras layers that were asked for, to their outputs
    captured_variables: tuple[str, ...] = ()  # constants that stand where TensorFlow wants a resource
    initialisers: tuple[str, ...] = ()  # nodes that TensorFlow runs as it loads a SavedModel
    inlined: Callable[[], "GraphSource"] | None = None  # the same graph with its functions' tensors laid open


Source = GraphSource | ov.Model
