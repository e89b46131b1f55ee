"""Writes the layer tests' archive of tf.contrib.cudnn_rnn models, with the results that they must give.

Run it with TensorFlow 1.15, set up as for make_tf1_fixtures.py. It needs no GPU. Saving runs one cuDNN operation,
CudnnRNNParamsToCanonical, whose results are fed instead. The recorded results come by TensorFlow's own way to run
such a model on a CPU: restoring its checkpoint into cuDNN-compatible cells.
"""

import sys
import tempfile
from collections import namedtuple
from pathlib import Path

import numpy as np
import tensorflow as tf
from make_tf1_fixtures import pack

ARCHIVE = Path(__file__).resolve().parents[1] / "tests" / "layer_tests" / "fixtures" / "contrib_cudnn.tar.xz"
BATCH, STEPS, WIDTH, HIDDEN = 3, 7, 4, 6

Model = namedtuple("Model", "kind layers bidirectional lengths resource")
MODELS = {
    "gru": Model("GRU", layers=2, bidirectional=True, lengths=False, resource=False),
    "lstm": Model("LSTM", layers=2, bidirectional=True, lengths=True, resource=True),
    "gru_lengths": Model("GRU", layers=3, bidirectional=False, lengths=True, resource=False),
}


class SessionWithoutCudnn(tf.Session):
    def __init__(self, stand_ins):
        super().__init__(config=tf.ConfigProto(allow_soft_placement=True, graph_options={"place_pruned_graph": True}))
        self._stand_ins = stand_ins

    def run(self, fetches, feed_dict=None, **options):
        return super().run(fetches, {**self._stand_ins, **(feed_dict or {})}, **options)


def placeholders(model):
    inputs = {"x": tf.placeholder(tf.float32, [None, None, WIDTH], "x")}
    if model.lengths:
        inputs["lengths"] = tf.placeholder(tf.int32, [None], "lengths")
    return inputs


def save_cudnn_model(model, folder, rng):
    inputs = placeholders(model)
    direction = "bidirectional" if model.bidirectional else "unidirectional"
    with tf.device("/gpu:0"), tf.variable_scope("model", use_resource=model.resource):
        layer = getattr(tf.contrib.cudnn_rnn, "Cudnn" + model.kind)(
            model.layers, HIDDEN, direction=direction, dropout=0.2, name="cudnn"
        )
        y, states = layer(inputs["x"], sequence_lengths=inputs.get("lengths"), training=False)
    outputs = {name: tf.identity(value, name) for name, value in zip("yhc", (y, *states))}  # noqa: B905 (Python 3.7)

    graph = tf.get_default_graph()
    (to_canonical,) = (op for op in graph.get_operations() if op.type == "CudnnRNNParamsToCanonical")
    shapes = layer.canonical_weight_shapes + layer.canonical_bias_shapes
    parts = [rng.uniform(-0.6, 0.6, shape).astype(np.float32) for shape in shapes]
    with SessionWithoutCudnn({to_canonical.outputs[index]: part for index, part in enumerate(parts)}) as session:
        initializer = layer.kernel.initializer
        session.run(initializer, {initializer.inputs[1]: np.concatenate([part.ravel() for part in parts])})
        tf.train.Saver().save(session, str(folder / "model"), write_state=False)
        tf.saved_model.simple_save(session, str(folder / "saved_model"), inputs, outputs)
        frozen = tf.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), list(outputs))
        (folder / "model.pb").write_bytes(frozen.SerializeToString())


def record_results(model, folder, rng):
    inputs = placeholders(model)
    cell = getattr(tf.contrib.cudnn_rnn, f"CudnnCompatible{model.kind}Cell")
    forward, backward = ([cell(HIDDEN) for _ in range(model.layers)] for _ in range(2))
    options = {"sequence_length": inputs.get("lengths"), "dtype": tf.float32, "time_major": True}
    with tf.variable_scope("model/cudnn"):
        if model.bidirectional:
            y, *ways = tf.contrib.rnn.stack_bidirectional_dynamic_rnn(forward, backward, inputs["x"], **options)
            states = [way[layer] for layer in range(model.layers) for way in ways]
        else:
            y, states = tf.nn.dynamic_rnn(tf.contrib.rnn.MultiRNNCell(forward), inputs["x"], **options)
    if model.kind == "LSTM":
        outputs = {"y": y, "h": tf.stack([state.h for state in states]), "c": tf.stack([state.c for state in states])}
    else:
        outputs = {"y": y, "h": tf.stack(states)}

    values = {"x": rng.standard_normal((STEPS, BATCH, WIDTH)).astype(np.float32), "lengths": np.int32([STEPS, 1, 4])}
    with tf.Session() as session:
        tf.train.Saver().restore(session, str(folder / "model"))
        np.savez(folder / "results.npz", **session.run(outputs, {inputs[name]: values[name] for name in inputs}))
    np.savez(folder / "feed.npz", **{name: values[name] for name in inputs})


def main():
    if not tf.__version__.startswith("1.15."):
        sys.exit(f"This needs TensorFlow 1.15, not {tf.__version__}.\n\n{__doc__}")
    tf.logging.set_verbosity(tf.logging.ERROR)
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        for name, model in MODELS.items():
            Path(scratch, name).mkdir()
            for step in (save_cudnn_model, record_results):
                with tf.Graph().as_default():
                    step(model, Path(scratch, name), rng)
        ARCHIVE.write_bytes(pack(Path(scratch)))
    print(f"Wrote {len(MODELS)} models to {ARCHIVE} ({ARCHIVE.stat().st_size // 1024} KiB)")


if __name__ == "__main__":
    main()
