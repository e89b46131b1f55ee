"""Writes examples/keyword_spotter.pb, and TensorFlow's result for one input beside it.

The model has the shape of a keyword spotter: 98 frames of 40 features, a Keras GRU of 64 units, 12 scores. Its weights
are seeded noise, not trained.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf
import tf_keras
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

EXAMPLES = Path(__file__).parents[1] / "examples"


def main() -> None:
    rng = np.random.default_rng(0)
    layers = tf_keras.layers
    model = tf_keras.Sequential([layers.Input((None, 40)), layers.GRU(64), layers.Dense(12, "softmax")])
    model.set_weights([rng.normal(0, 0.15, weights.shape) for weights in model.get_weights()])

    @tf.function(input_signature=[tf.TensorSpec([None, None, 40], name="features")])
    def spot(features: tf.Tensor) -> tf.Tensor:
        return model(features)

    graph = convert_variables_to_constants_v2(spot.get_concrete_function()).graph.as_graph_def()
    next(node for node in graph.node if node.name == "Identity").name = "scores"
    graph = tf.compat.v1.graph_util.extract_sub_graph(graph, ["scores"])
    graph.library.Clear()
    graph.ClearField("debug_info")
    (EXAMPLES / "keyword_spotter.pb").write_bytes(graph.SerializeToString(deterministic=True))
    features = rng.normal(size=(1, 98, 40)).astype(np.float32)
    np.savez(EXAMPLES / "keyword_spotter.npz", features=features, scores=spot(features).numpy())


if __name__ == "__main__":
    main()
