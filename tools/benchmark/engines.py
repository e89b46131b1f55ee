"""The ways to run a workload. Each takes it and its saved graph, and returns a Runner, or None if it cannot run it."""

from functools import partial

import numpy as np
import onnx
import openvino as ov
import openvino.opset13 as ops
import tensorflow as tf
from calls import THREADS, Runner, direct_calls, onnx_runtime_calls, openvino_calls
from footprint import convert


def _converted(route, calls=openvino_calls):
    def engine(workload, path):
        if route == "standard" and workload.variant == "hard_sigmoid":
            return None
        model = convert(path, route)
        if route != "stock" and any(node.get_type_name() == "Loop" for node in model.get_ops()):
            raise SystemExit(f"{workload} is not fused by the {route} target")
        inputs = {index: workload.inputs[port.any_name.removesuffix(":0")] for index, port in enumerate(model.inputs)}
        return Runner(calls(model, inputs))

    return engine


def _stacked(workload, lstm_order):
    """With the directions in front. `lstm_order` is the engine's order of the gates i, f, c and o."""
    arrays = map(np.stack, zip(*workload.weights, strict=True))
    if workload.cell != "LSTM":
        return arrays
    return (np.concatenate([np.split(array, 4, 1)["ifco".index(gate)] for gate in lstm_order], 1) for array in arrays)


def _direction(workload):
    return "bidirectional" if workload.variant == "bidirectional" else "forward"


def _side_by_side(sequence):
    return sequence.reshape(*sequence.shape[:2], -1)


def bare_sequence(workload, path):
    if workload.variant in ("masked", "hard_sigmoid"):
        return None
    w, r, input_bias, recurrent_bias = _stacked(workload, "fico")
    hidden, directions, streaming = workload.hidden, len(w), workload.variant == "streaming"
    b = input_bias + recurrent_bias
    if workload.reset_after:
        b = np.hstack([b[:, :-hidden], input_bias[:, -hidden:], recurrent_bias[:, -hidden:]])
    x, state = ops.parameter([-1, -1, workload.width]), ops.parameter([-1, directions, hidden])
    batch, steps = (ops.gather(ops.shape_of(x), [axis], 0) for axis in (0, 1))
    lengths, direction = ops.broadcast(steps, batch), _direction(workload)
    build = {
        "GRU": partial(ops.gru_sequence, x, state, linear_before_reset=workload.reset_after),
        "LSTM": partial(ops.lstm_sequence, x, state, state),
        "RNN": partial(ops.rnn_sequence, x, state),
    }
    node = build[workload.cell](lengths, w, r, b, hidden, direction)
    zeros = np.zeros((workload.batch, directions, hidden), np.float32)
    inputs = {0: workload.inputs["x"], 1: workload.inputs["state"][:, None] if streaming else zeros}
    calls = openvino_calls(ov.Model([node.output(int(streaming))], [x, state]), inputs)
    return Runner(calls, lambda y: y[:, 0] if streaming else _side_by_side(y.transpose(0, 2, 1, 3)))


def onnx_runtime(workload, path):
    w, r, *biases = _stacked(workload, "iofc")
    streaming = workload.variant == "streaming"
    inputs = {**workload.inputs, "x": np.ascontiguousarray(workload.inputs["x"].swapaxes(0, 1))}
    if streaming:
        inputs["state"] = inputs["state"][None]
    attributes = {"direction": _direction(workload), "hidden_size": workload.hidden}
    if workload.reset_after:
        attributes["linear_before_reset"] = 1
    if workload.variant == "hard_sigmoid":
        attributes |= {"activations": ["HardSigmoid", "Tanh"], "activation_alpha": [0.2], "activation_beta": [0.5]}
    optional = [name if name in inputs else "" for name in ("lengths", "state")]
    outputs = ["", "y"] if streaming else ["y"]
    make = onnx.helper
    graph = make.make_graph(
        [make.make_node(workload.cell, ["x", "w", "r", "b", *optional], outputs, **attributes)],
        "gru",
        [
            make.make_tensor_value_info(name, make.np_dtype_to_tensor_dtype(array.dtype), [None] * array.ndim)
            for name, array in inputs.items()
        ],
        [make.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
        list(map(onnx.numpy_helper.from_array, (w, r, np.hstack(biases)), "wrb")),
    )
    calls = onnx_runtime_calls(graph, inputs)
    return Runner(calls, lambda y: y[0] if streaming else _side_by_side(y.transpose(2, 0, 1, 3)))


def tensorflow(workload, path):
    def session_call(threads):
        config = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=threads, inter_op_parallelism_threads=threads)
        config.use_per_session_threads = True
        call = tf.compat.v1.Session(config=config).make_callable(["y:0"], [f"{name}:0" for name in workload.inputs])
        return lambda: call(*workload.inputs.values())

    with tf.Graph().as_default():
        tf.import_graph_def(workload.graph, name="")
        return Runner([session_call(threads) for threads in reversed(THREADS)])


def empty_request():
    x = ops.parameter([1, 1])
    return Runner(openvino_calls(ov.Model([ops.result(x)], [x]), {0: np.zeros((1, 1), np.float32)}))


ENGINES = {
    "TensorFlow": tensorflow,
    "stock": _converted("stock"),
    "bare": bare_sequence,
    "ONNX Runtime": onnx_runtime,
    "standard": _converted("standard"),
    "kernel": _converted("kernel"),
    "compile_model": _converted("kernel", direct_calls),
}
