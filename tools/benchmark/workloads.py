"""The layers that are measured: their sizes, their seeded weights and inputs, and their TensorFlow graphs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tf_keras
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

GATES = {"GRU": 3, "LSTM": 4, "RNN": 1}


class Weights(NamedTuple):
    """One direction's, in Keras's order of its G gates."""

    input: np.ndarray  # [G·H, I]
    recurrent: np.ndarray  # [G·H, H]
    input_bias: np.ndarray  # [G·H]
    recurrent_bias: np.ndarray  # [G·H]; zeros but in Keras's GRU


@dataclass(frozen=True)
class Workload:
    """Takes `x`, and `lengths` if masked or `state` if streaming. Gives `y`: [N, T, D·H], or the state if streaming."""

    batch: int
    steps: int
    width: int
    hidden: int
    form: str  # "TF1" applies the reset gate before the product, "Keras" after it
    variant: str = ""  # or "masked", "bidirectional", "hard_sigmoid", "streaming", or another cell: "LSTM" or "RNN"

    def __str__(self):
        return f"{self.batch},{self.steps},{self.width},{self.hidden} {self.form} {self.variant}".strip()

    @property
    def plain(self):
        return replace(self, variant="")

    @property
    def reset_after(self):
        return self.form == "Keras" and self.cell == "GRU"

    @property
    def cell(self):
        return self.variant if self.variant in GATES else "GRU"

    @cached_property
    def weights(self):
        random, gates = np.random.default_rng(0), GATES[self.cell] * self.hidden

        def draw(*shape):
            return (random.uniform(-1, 1, shape) / np.sqrt(shape[-1])).astype(np.float32)

        return [
            Weights(draw(gates, self.width), draw(gates, self.hidden), draw(gates), draw(gates) * self.reset_after)
            for _ in range(2 if self.variant == "bidirectional" else 1)
        ]

    @cached_property
    def inputs(self):
        random = np.random.default_rng(1)
        inputs = {"x": random.standard_normal((self.batch, self.steps, self.width), np.float32)}
        if self.variant == "masked":
            inputs["lengths"] = np.linspace(0.9 * self.steps, 0.5 * self.steps, self.batch).astype(np.int32)
        if self.variant == "streaming":
            inputs["state"] = random.uniform(-1, 1, (self.batch, self.hidden)).astype(np.float32)
        return inputs

    @cached_property
    def graph(self):
        """Frozen, with dynamic batch and time."""
        shapes = {"x": [None, None, self.width], "lengths": [None], "state": [None, self.hidden]}
        specs = {name: tf.TensorSpec(shapes[name], array.dtype, name) for name, array in self.inputs.items()}
        return _keras_graph(self, specs) if self.form == "Keras" else _tf1_graph(self, specs)


def _tf1_graph(workload, specs):
    (weights,), v1 = workload.weights, tf.compat.v1
    z, r, c = np.split(np.column_stack([weights.input, weights.recurrent, weights.input_bias]), 3)
    gates = np.concatenate([r, z])
    v1.disable_control_flow_v2()
    with tf.Graph().as_default() as graph, v1.Session() as session:
        fed = {name: v1.placeholder(spec.dtype, spec.shape, name) for name, spec in specs.items()}
        cell = v1.nn.rnn_cell.GRUCell(workload.hidden)
        outputs, state = v1.nn.dynamic_rnn(cell, fed["x"], fed.get("lengths"), fed.get("state"), tf.float32)
        tf.identity(state if "state" in fed else outputs, "y")
        for variable, array in zip(cell.weights, [gates[:, :-1].T, gates[:, -1], c[:, :-1].T, c[:, -1]], strict=True):
            session.run(variable.assign(array))
        frozen = v1.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), ["y"])
    v1.enable_control_flow_v2()
    return frozen


def _keras_graph(workload, specs):
    layer = getattr(tf_keras.layers, workload.cell.replace("RNN", "SimpleRNN"))(
        workload.hidden,
        return_sequences="state" not in specs,
        zero_output_for_mask="lengths" in specs,
        **{"recurrent_activation": "hard_sigmoid"} if workload.variant == "hard_sigmoid" else {},
    )
    if workload.variant == "bidirectional":
        layer = tf_keras.layers.Bidirectional(layer)
    layer.build(specs["x"].shape)
    biases = np.stack if workload.reset_after else sum
    layer.set_weights([array for w in workload.weights for array in (w.input.T, w.recurrent.T, biases(w[2:]))])

    @tf.function(autograph=False)
    def call(x, lengths=None, state=None):
        mask = None if lengths is None else tf.sequence_mask(lengths, tf.shape(x)[1])
        return layer(x, mask=mask, initial_state=state)

    function = convert_variables_to_constants_v2(call.get_concrete_function(**specs), lower_control_flow=False)
    graph = function.graph.as_graph_def()
    next(node for node in graph.node if node.name == function.outputs[0].op.name).name = "y"
    return graph


SHAPES = [(1, 100, 40, 32), (1, 1000, 64, 128), (1, 200, 256, 512), (16, 100, 128, 256), (64, 50, 256, 512)]
WORKLOADS = [
    *(Workload(*shape, form) for shape in SHAPES for form in ("TF1", "Keras")),
    Workload(*SHAPES[0], "Keras", "masked"),
    Workload(*SHAPES[3], "TF1", "masked"),
    Workload(*SHAPES[3], "Keras", "masked"),
    Workload(*SHAPES[1], "Keras", "bidirectional"),
    Workload(*SHAPES[3], "Keras", "bidirectional"),
    Workload(*SHAPES[1], "Keras", "hard_sigmoid"),
    Workload(1, 1, 64, 128, "TF1", "streaming"),
    Workload(1, 1, 256, 512, "Keras", "streaming"),
    *(Workload(*shape, "Keras", cell) for cell in ("LSTM", "RNN") for shape in (SHAPES[0], SHAPES[3])),
]
