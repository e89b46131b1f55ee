"""Operands of a block cell that do not fit each other. TensorFlow notices only when it runs the graph."""

import re
from functools import partial

import numpy as np
import pytest
import tensorflow as tf
from models.cudnn import convert, graph_of

GRU, LSTM = "GRUBlockCell", "LSTMBlockCell"
OPERATIONS = {GRU: tf.raw_ops.GRUBlockCell, LSTM: partial(tf.raw_ops.LSTMBlockCell, use_peephole=True)}
SHAPES = {
    GRU: {"w_ru": [10, 12], "w_c": [10, 6], "b_ru": [12], "b_c": [6]},
    LSTM: {"cs_prev": [2, 6], "w": [10, 24], "wci": [6], "wcf": [6], "wco": [6], "b": [24]},
}


@pytest.mark.parametrize(
    ("op", "shapes", "cause"),
    [
        (GRU, {"b_c": [1, 6]}, "expected b_c of rank 1, got shape [1,6]"),
        (GRU, {"w_ru": [10, 6]}, "expected w_ru to be 2 x 6 wide, got shape [10,6]"),
        (GRU, {"w_c": [9, 6]}, "expected w_c to have 10 rows"),
        (GRU, {"x": [2, 5]}, "expected w_ru to have 11 rows"),
        (GRU, {"h_prev": [3, 6]}, "expected h_prev to have 2 rows, as x has, got shape [3,6]"),
        (LSTM, {"b": [1, 24]}, "expected b of rank 1, got shape [1,24]"),
        (LSTM, {"w": [10, 18]}, "expected w to be 4 x 6 wide, got shape [10,18]"),
        (LSTM, {"h_prev": [2, 5]}, "expected h_prev to be 1 x 6 wide, got shape [2,5]"),
        (LSTM, {"wcf": [1]}, "expected wcf to be 1 x 6 wide, got shape [1]"),
        (LSTM, {"x": [2, 5]}, "expected w to have 11 rows"),
        (LSTM, {"cs_prev": [1, 6]}, "expected cs_prev to have 2 rows, as x has, got shape [1,6]"),
    ],
)
def test_refusal_names_the_node_and_the_cause(op, shapes, cause, tmp_path):
    shapes = {"x": [2, 4], "h_prev": [2, 6]} | SHAPES[op] | shapes
    inputs = {name: (np.float32, shape) for name, shape in shapes.items()}
    graph = graph_of(lambda **operands: {"h": OPERATIONS[op](**operands, name="cell").h}, inputs)
    with pytest.raises(Exception, match=re.escape(f"{op} 'cell': {cause}")):
        convert(graph, tmp_path)
