"""For tests that make their own inputs, or save and run their own graphs."""

from pathlib import Path

import numpy as np

from ..tensorflow_reference import read_graph, unconsumed_nodes


def mix_array_with_value(input_array, value):
    """Puts `value` in about half of the places."""
    return np.where(np.random.random(np.shape(input_array)) < 0.5, value, input_array)


def mix_array_with_several_values(input_array, values, rng):
    """Each place keeps its element or takes one of `values`, all with the same chance."""
    choices = rng.integers(len(values) + 1, size=np.shape(input_array))
    mixed = np.array(input_array)
    for choice, value in enumerate(values):
        np.copyto(mixed, value, casting="unsafe", where=choices == choice)
    return mixed


def permute_nchw_to_nhwc(shape, use_legacy_frontend=None, *, use_new_frontend=None):
    return _with_channels_moved(shape, 1, -1) if use_legacy_frontend is use_new_frontend is None else shape


def permute_nhwc_to_nchw(shape, use_legacy_frontend=None, *, use_new_frontend=None):
    return _with_channels_moved(shape, -1, 1) if use_legacy_frontend is use_new_frontend is None else shape


def _with_channels_moved(shape, source, destination):
    """Only for a caller that names no frontend.

    The second argument of the two functions above has been `use_new_frontend` as well as its opposite. Whichever
    fixture a test passes there, it names today's frontend, which keeps TensorFlow's layout.
    """
    sizes = list(shape)
    if len(sizes) > 3:
        sizes.insert(destination % len(shape), sizes.pop(source))
    return np.array(sizes)


def permute_axis(axis, permutation_inv):
    return permutation_inv[axis]


def run_in_jenkins():
    """Tests ask this to skip themselves on OpenVINO's own build machines."""
    return False


def save_to_pb(tf_model, path_to_saved_tf_model, model_name="model.pb"):
    path = Path(path_to_saved_tf_model, model_name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(tf_model.SerializeToString())
    return str(path)


def summarize_graph(model_path):
    """The type and shape of each of a frozen graph's placeholders, and the names of its last nodes."""
    graph = read_graph(model_path)
    placeholders = {op.name: op.outputs[0] for op in graph.get_operations() if op.type == "Placeholder"}
    return {
        "inputs": {
            name: {"type": tensor.dtype.name, "shape": tuple(axis.size for axis in tensor.shape.as_proto().dim)}
            for name, tensor in placeholders.items()
        },
        "outputs": [op.name for op in unconsumed_nodes(graph) if op.name not in placeholders],
    }
