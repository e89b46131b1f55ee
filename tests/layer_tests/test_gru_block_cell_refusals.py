"""GRUBlockCell operands that do not fit each other. TensorFlow notices only when it runs the graph."""

import re

import numpy as np
import pytest
import tensorflow as tf
from models.cudnn import convert, graph_of

SHAPES = {"x": [2, 4], "h_prev": [2, 6], "w_ru": [10, 12], "w_c": [10, 6], "b_ru": [12], "b_c": [6]}


@pytest.mark.parametrize(
    ("shapes", "cause"),
    [
        ({"b_c": [1, 6]}, "expected b_c of rank 1, got shape [1,6]"),
        ({"w_ru": [10, 6]}, "expected w_ru to be 2 x 6 wide, got shape [10,6]"),
        ({"w_c": [9, 6]}, "expected w_c to have 10 rows"),
        ({"x": [2, 5]}, "expected w_ru to have 11 rows"),
    ],
)
def test_refusal_names_the_node_and_the_cause(shapes, cause, tmp_path):
    inputs = {name: (np.float32, shape) for name, shape in (SHAPES | shapes).items()}
    graph = graph_of(lambda **operands: {"h": tf.raw_ops.GRUBlockCell(**operands, name="cell").h}, inputs)
    with pytest.raises(Exception, match=re.escape(f"GRUBlockCell 'cell': {cause}")):
        convert(graph, tmp_path)
