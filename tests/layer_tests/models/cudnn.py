"""A cuDNN network twice over: as a parameter buffer, and as ordinary Keras layers with the same weights.

TensorFlow cannot run the cuDNN operations without an NVIDIA GPU, so those layers are the reference where there is
no recording.
"""

from functools import cached_property, partial
from pathlib import Path

import numpy as np
import openvino as ov
import tensorflow as tf
import tf_keras
from common.structure import BIDIRECTIONAL, FORWARD, REVERSE, Structure

import ov_gru_frontend

# For each mode: Keras's layer, the place in Keras's order of each of cuDNN's gates, and OpenVINO's kind of cell.
MODES = {
    "gru": (tf_keras.layers.GRU, [1, 0, 2], "GRU"),
    "lstm": (tf_keras.layers.LSTM, [0, 1, 2, 3], "LSTM"),
    "rnn_tanh": (partial(tf_keras.layers.SimpleRNN, activation="tanh"), [0], "RNN"),
    "rnn_relu": (partial(tf_keras.layers.SimpleRNN, activation="relu"), [0], "RNN"),
}

BATCH_AXES = {"x": 1, "h0": 1, "c0": 1, "lengths": 0}


def graph_of(build, inputs, in_function=False):
    """`inputs` maps names to (dtype, shape). `build` takes them by name, and returns the outputs by name."""
    with tf.Graph().as_default() as graph:
        placeholders = {name: tf.compat.v1.placeholder(*spec, name) for name, spec in inputs.items()}
        # In a function, a consumer names the output that it wants. Elsewhere it gives the index.
        outputs = (tf.function(build, autograph=False) if in_function else build)(**placeholders)
        for name, output in outputs.items():
            tf.identity(output, name)
    return graph.as_graph_def()


def recorded_reference(runs):
    """A `reference` that knows some (feed, results), and so the results of each row of the time-major ones."""

    def reference(given):
        for feed, results in runs:
            if _same(feed, given):
                return results
        for feed, results in runs:
            for row in range(next(iter(results.values())).shape[1]):
                if _same(_row_of(feed, row), given):
                    return _row_of(results, row)
        raise LookupError("these inputs were not recorded")

    return reference


def _row_of(tensors, row):
    return {name: value.take([row], BATCH_AXES.get(name.removesuffix(":0"), 1)) for name, value in tensors.items()}


def _same(feed, other):
    return all(np.array_equal(value, other[name], equal_nan=True) for name, value in feed.items())


def save_with_unsized_variable(folder, build, inputs, values, resource=False):
    """A TensorFlow 1 SavedModel. `build` also takes `params`, a variable whose shape the graph does not declare."""
    v1 = tf.compat.v1
    config = v1.ConfigProto(graph_options={"place_pruned_graph": True})  # no device can take the cuDNN operations
    with tf.Graph().as_default(), v1.Session(config=config) as session:
        initial = v1.placeholder_with_default(values, None)
        params = v1.Variable(initial, validate_shape=False, use_resource=resource, name="params")
        session.run(params.initializer)
        placeholders = {name: v1.placeholder(*spec, name) for name, spec in inputs.items()}
        v1.saved_model.simple_save(session, str(folder / "saved"), placeholders, build(params=params, **placeholders))
    return folder / "saved"


def convert(model, folder):
    """Takes a GraphDef or a path."""
    path = model
    if not isinstance(model, Path):
        path = folder / "model.pb"
        path.write_bytes(model.SerializeToString())
    return ov.convert_model(path, extension=str(ov_gru_frontend.extension_path()))


class Network:
    def __init__(self, rng, mode="gru", layers=1, directions=1, width=4, hidden=6, dtype=np.float32):
        self.rng, self.mode, self.dtype = rng, mode, dtype
        self.layers, self.directions, self.width, self.hidden = layers, directions, width, hidden
        self.state_names = ["h", "c"] if mode == "lstm" else ["h"]
        self.attributes = {"rnn_mode": mode, "direction": "bidirectional" if directions == 2 else "unidirectional"}
        self.sizes = {"num_layers": layers, "num_units": hidden, "input_size": width}

        self._keras_layer, gates, self._kind = MODES[mode]
        columns = len(gates) * hidden
        # In Keras's layout: kernel, recurrent kernel, the input's bias and the state's, for each layer and direction.
        self._cells = [
            [self._draw(shape, 2 / np.sqrt(rows + hidden)) for shape in ((rows, columns), (hidden, columns))]
            + [self._draw(columns, 0.5), self._draw(columns, 0.5)]
            for rows in [width] * directions + [directions * hidden] * directions * (layers - 1)
        ]
        self.weights, self.biases = (
            [np.split(array.T, len(gates))[gate] for cell in self._cells for array in cell[half] for gate in gates]
            for half in (slice(0, 2), slice(2, 4))
        )
        self.buffer = np.concatenate([part.ravel() for part in self.weights + self.biases])

    def inputs(self, batch=None, steps=None, lengths=False, time_major=True):
        def spec(first, last):
            return self.dtype, [first, batch, last] if time_major else [batch, first, last]

        state = spec(self.layers * self.directions, self.hidden)
        inputs = {"x": spec(steps, self.width), **{f"{name}0": state for name in self.state_names}}
        return inputs | ({"lengths": (np.int32, [batch])} if lengths else {})

    def call(self, x, h0, c0=None, lengths=None, op=None, **arguments):
        """The operation itself, with all of its outputs."""
        arguments = {"params": self.buffer, "is_training": False, "name": "rnn", **self.attributes, **arguments}
        if lengths is not None:
            arguments["sequence_lengths"] = lengths
        operation = getattr(tf.raw_ops, op or ("CudnnRNN" if lengths is None else "CudnnRNNV3"))
        return operation(input=x, input_h=h0, input_c=self.dtype(0) if c0 is None else c0, **arguments)

    def build(self, **arguments):
        return dict(zip(["y", *self.state_names], self.call(**arguments), strict=False))

    def size(self, dtype=np.int32, **arguments):
        return tf.raw_ops.CudnnRNNParamsSize(T=self.dtype, S=dtype, **self.sizes | self.attributes | arguments)

    def join(self, weights, biases, version="", **arguments):
        operation = getattr(tf.raw_ops, f"CudnnRNNCanonicalToParams{version}")
        return operation(weights=weights, biases=biases, **self.sizes | self.attributes | arguments)

    def cut(self, params, version="", **arguments):
        counts = dict.fromkeys(
            ["num_params_weights", "num_params_biases"] if version else ["num_params"], len(self.weights)
        )
        operation = getattr(tf.raw_ops, f"CudnnRNNParamsToCanonical{version}")
        return operation(params=params, **self.sizes | self.attributes | counts | arguments)

    def feed(self, batch, steps, lengths=None):
        """Padded steps hold NaN."""
        feed = {name: self._draw(shape, 1) for name, (_, shape) in self.inputs(batch, steps).items()}
        if lengths is not None:
            feed["x"][np.arange(steps)[:, np.newaxis] >= lengths] = np.nan
            feed["lengths"] = np.array(lengths, np.int32)
        return {f"{name}:0": value for name, value in feed.items()}

    def reference(self, feed):
        y = feed["x:0"].swapaxes(0, 1).astype(np.float32)
        mask = tf.sequence_mask(feed["lengths:0"], y.shape[1]) if "lengths:0" in feed else None
        initial = np.stack([feed[f"{name}0:0"] for name in self.state_names], 1).astype(np.float32)  # [L·D, 1|2, N, H]
        final = []
        for twin, states in zip(self._twins, np.split(initial, self.layers), strict=True):
            y, *states = twin(tf.constant(y), initial_state=tf.unstack(np.concatenate(states)), mask=mask)
            final += states
        final = np.reshape(final, initial.shape).swapaxes(0, 1)
        if mask is not None:
            final[:, :, ~np.any(mask, 1)] = 0  # as cuDNN does on a GPU
        results = {"y": np.swapaxes(y, 0, 1), **dict(zip(self.state_names, final, strict=True))}
        return {f"{name}:0": value.astype(self.dtype) for name, value in results.items()}

    def structure(self, padded=False, native=True):
        """With padding, each direction is a node of its own."""
        one_layer = [FORWARD, REVERSE][: self.directions] if padded or self.directions == 1 else [BIDIRECTIONAL]
        return Structure(one_layer * self.layers, native=native, kind=self._kind)

    @cached_property
    def _twins(self):
        twins = []
        for first in range(0, len(self._cells), self.directions):
            twin = self._keras_layer(self.hidden, return_sequences=True, return_state=True, zero_output_for_mask=True)
            twin = tf_keras.layers.Bidirectional(twin) if self.directions == 2 else twin
            cells = [[array.astype(np.float32) for array in cell] for cell in self._cells[first:][: self.directions]]
            twin.build(tf.TensorShape([None, None, len(cells[0][0])]))
            join_biases = np.stack if self.mode == "gru" else sum
            twin.set_weights([array for cell in cells for array in (*cell[:2], join_biases(cell[2:]))])
            twins.append(twin)
        return twins

    def _draw(self, shape, bound):
        return self.rng.uniform(-bound, bound, shape).astype(self.dtype)
