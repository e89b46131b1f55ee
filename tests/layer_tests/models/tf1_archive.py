"""Takes the graphs that TensorFlow 1.15 wrote out of their archive."""

import tarfile
from functools import cache

import numpy as np
import tensorflow as tf

from .tf1_catalogue import ARCHIVE, CATALOGUE


@cache
def archived_files():
    with tarfile.open(ARCHIVE) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def unpack(name, folder, rng):
    """Returns the model's path. Weights that were left blank are drawn from `rng`."""
    entry = CATALOGUE[name]
    for member, content in archived_files().items():
        if member.startswith(f"{name}/"):
            (folder / member).parent.mkdir(parents=True, exist_ok=True)
            (folder / member).write_bytes(content)
    path = folder / name / entry.file
    if entry.weights == "blank":
        path.write_bytes(_with_weights(path.read_bytes(), lambda shape: entry.scenario.weight(rng, shape)))
    return path


def _with_weights(serialised, draw_weight):
    graph = tf.compat.v1.GraphDef.FromString(serialised)
    for node in graph.node:
        if node.op == "Const" and node.attr["dtype"].type == tf.float32:
            value = tf.make_ndarray(node.attr["value"].tensor)
            if np.isnan(value).all():
                node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(draw_weight(value.shape)))
    return graph.SerializeToString()
