"""Runs a saved model in TensorFlow."""

from pathlib import Path

import tensorflow as tf

# Such a node may be left unconsumed without being a result.
_NOT_OUTPUTS = {"Assert", "Assign", "Const", "NoOp", "TensorArrayCloseV3"}
_LEFT_BY_FREEZING = "unused_control_flow_input"
# Grappler's rewrites cost more time than these small graphs take to run.
_SESSION = tf.compat.v1.ConfigProto(graph_options={"rewrite_options": {"disable_meta_optimizer": True}})


class TensorFlowReference:
    """A frozen graph, a checkpoint's .meta file or a SavedModel's default signature, as a function of a feed."""

    def __init__(self, path, outputs=None):
        path = Path(path)
        self._inputs = {}
        graph = tf.Graph() if path.is_dir() or path.suffix == ".meta" else read_graph(path)
        with graph.as_default():
            self._session = tf.compat.v1.Session(config=_SESSION)
            if path.is_dir():
                loaded = tf.compat.v1.saved_model.load(self._session, ["serve"], str(path))
                signature = loaded.signature_def["serving_default"]
                self._inputs = {tensor_name(name): tensor.name for name, tensor in signature.inputs.items()}
                self._outputs = {name: tensor.name for name, tensor in signature.outputs.items()}
                return
            if path.suffix == ".meta":
                tf.compat.v1.train.import_meta_graph(str(path)).restore(self._session, str(path.with_suffix("")))
        # The converter takes only the first output of each node that nothing consumes.
        outputs = outputs or [op.outputs[0].name for op in unconsumed_nodes(graph)]
        self._outputs = {name: tensor_name(name) for name in outputs}

    def __call__(self, feed):
        feed = {tensor_name(name): value for name, value in feed.items()}
        return self._session.run(self._outputs, {self._inputs.get(name, name): value for name, value in feed.items()})


def tensor_name(name):
    return name if ":" in name else f"{name}:0"


def read_graph(path):
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(Path(path).read_bytes()), name="")
    return graph


def unconsumed_nodes(graph):
    operations = graph.get_operations()
    consumed = {source for op in operations for source in (*op.control_inputs, *(tensor.op for tensor in op.inputs))}
    ends = [op for op in operations if op not in consumed and op.type not in _NOT_OUTPUTS]
    return [op for op in ends if op.outputs and not op.name.startswith(_LEFT_BY_FREEZING)]
