"""Which directions are lowered as one node, and that nothing is left of the nodes that stood for them."""

import numpy as np
import pytest
import tensorflow as tf
from fusing import assert_gives, translated

import ov_gru_frontend
from ov_gru_frontend.graph.uses import users_of

BATCH, STEPS, WIDTH, HIDDEN = 2, 5, 3, 4
FEED = {"x:0": np.random.default_rng(0).normal(size=(BATCH, STEPS, WIDTH)).astype("f")}


def layer(x, start=None, *, backward=False, activation=tf.tanh):
    """The last state of a simple RNN, with weights of its own."""
    rng = np.random.default_rng(len(x.graph.get_operations()))
    w, r = (rng.uniform(-1, 1, (rows, HIDDEN)).astype("f") for rows in (WIDTH, HIDDEN))
    x, start = tf.reverse(x, [1]) if backward else x, tf.zeros([BATCH, HIDDEN]) if start is None else start
    return tf.while_loop(lambda t, h: t < STEPS, lambda t, h: (t + 1, activation(x[:, t] @ w + h @ r)), (0, start))[1]


def crossed(x):
    """Each pair would need the other's result."""
    first, second = layer(x), layer(2 * x, backward=True)
    return [layer(2 * x, first), layer(x, second, backward=True)]


NETWORKS = {
    "a_pair": (lambda x: [layer(x, backward=True), layer(x)], ["bidirectional"]),
    "a_start_that_comes_late": (
        lambda x: [layer(x), layer(x, layer(-x), backward=True)],
        ["bidirectional", "forward"],
    ),
    "one_starts_from_the_other": (lambda x: [layer(x, layer(x), backward=True)], ["forward", "reverse"]),
    "two_pairs_would_be_a_circle": (crossed, ["bidirectional", "forward", "reverse"]),
    "other_inputs": (lambda x: [layer(x), layer(-x, backward=True)], ["forward", "reverse"]),
    "other_forms": (lambda x: [layer(x), layer(x, backward=True, activation=tf.nn.relu)], ["forward", "reverse"]),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_directions(name):
    build, directions = NETWORKS[name]
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, FEED["x:0"].shape, "x")
        output = tf.concat([*build(x), x[:, 0]], 1, "y").name
        model, expected = translated(graph, [output]), tf.compat.v1.Session().run(output, FEED)
    assert not ov_gru_frontend.fuse(model).refused
    nodes = model.get_ops()
    sequences = [node for node in nodes if node.get_type_name() == "RNNSequence"]
    assert sorted(node.get_attributes()["direction"] for node in sequences) == directions
    assert {user for node in nodes for value in node.outputs() for user in users_of(value)} <= set(nodes)
    assert_gives(model, FEED, {output: expected})
