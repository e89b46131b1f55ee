"""The small graph that the harness's own tests use."""

import numpy as np
import tensorflow as tf

WIDTH, HIDDEN = 4, 6


def block_cell_graph(rng, batch=2):
    shapes = {"w_ru": (WIDTH + HIDDEN, 2 * HIDDEN), "w_c": (WIDTH + HIDDEN, HIDDEN), "b_ru": 2 * HIDDEN, "b_c": HIDDEN}
    weights = {name: rng.uniform(-1, 1, shape).astype(np.float32) for name, shape in shapes.items()}
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [batch, WIDTH], "x")
        h_prev = tf.compat.v1.placeholder(tf.float32, [batch, HIDDEN], "h_prev")
        tf.identity(tf.raw_ops.GRUBlockCell(x=x, h_prev=h_prev, **weights).h, "h")
        tf.negative(x, "minus_x")
    return graph.as_graph_def()
