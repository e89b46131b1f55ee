"""Runs a saved model in TensorFlow."""

from pathlib import Path

import tensorflow as tf

# Such a node may be left unconsumed without being a result.
_NOT_OUTPUTS = {"Assert", "Assign", "Const", "NoOp", "Placeholder", "TensorArrayCloseV3"}
# Grappler's rewrites cost more time than these small graphs take to run.
_SESSION = tf.compat.v1.ConfigProto(graph_options={"rewrite_options": {"disable_meta_optimizer": True}})


def run_in_tensorflow(path, feeds, outputs=None):
    """Returns name -> array for a frozen graph, a checkpoint's .meta file or a SavedModel's default signature."""
    path = Path(path)
    with tf.Graph().as_default() as graph, tf.compat.v1.Session(config=_SESSION) as session:
        if path.is_dir():
            signature = tf.compat.v1.saved_model.load(session, ["serve"], str(path)).signature_def["serving_default"]
            fetches = {name: tensor.name for name, tensor in signature.outputs.items()}
            return session.run(fetches, {signature.inputs[name].name: value for name, value in feeds.items()})
        if path.suffix == ".meta":
            tf.compat.v1.train.import_meta_graph(str(path)).restore(session, str(path.with_suffix("")))
        else:
            tf.import_graph_def(tf.compat.v1.GraphDef.FromString(path.read_bytes()), name="")
        fetches = {name: name for name in outputs or _unconsumed_tensors(graph)}
        return session.run(fetches, {name if ":" in name else f"{name}:0": value for name, value in feeds.items()})


def _unconsumed_tensors(graph):
    operations = graph.get_operations()
    consumed = {source for op in operations for source in (*op.control_inputs, *(tensor.op for tensor in op.inputs))}
    ends = [op for op in operations if op not in consumed and op.type not in _NOT_OUTPUTS]
    return [tensor.name for op in ends for tensor in op.outputs]
