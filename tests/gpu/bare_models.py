"""Recurrences as IR has them, and a check of a conversion on the GPU device against the original on the CPU."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops
from common.settings import plain_core

WIDTH, HIDDEN = 4, 6
F32 = {"INFERENCE_PRECISION_HINT": "f32"}


def noise(*shape):
    return np.random.default_rng(shape).uniform(-0.6, 0.6, shape).astype(np.float32)


def sequence(kind, sizes, outputs=slice(None), direction="forward"):
    """`kind` is "reset_after", "reset_before", "lstm" or "rnn"."""
    x, count = ops.parameter([*sizes, WIDTH], name="x"), 1 + (direction == "bidirectional")
    rows, steps = (ops.gather(ops.shape_of(x), [axis], 0) for axis in (0, 1))
    start = ops.broadcast(np.float32(0.2), ops.concat([rows, ops.constant([count, HIDDEN])], 0))
    gates = {"lstm": 4, "rnn": 1}.get(kind, 3) * HIDDEN
    biases = noise(count, gates + HIDDEN * (kind == "reset_after"))
    rest = (
        ops.broadcast(steps, rows),
        noise(count, gates, WIDTH),
        noise(count, gates, HIDDEN),
        biases,
        HIDDEN,
        direction,
    )
    if kind == "lstm":
        node = ops.lstm_sequence(x, start, start, *rest)
    elif kind == "rnn":
        node = ops.rnn_sequence(x, start, *rest)
    else:
        node = ops.gru_sequence(x, start, *rest, linear_before_reset=kind == "reset_after")
    return ov.Model(node.outputs()[outputs], [x])


def loop_of(step, steps):
    x, h = ops.parameter([2, HIDDEN]), ops.parameter([-1, HIDDEN])
    results = ops.result(ops.constant(True)), ops.result(step(h))
    loop = ops.loop(ops.constant(np.int64(steps)), ops.constant(True))
    loop.set_function(ov.Model(list(results), [h]))
    loop.set_special_body_ports([-1, 0])
    loop.set_merged_input(h, x.output(0), results[1].output(0))
    last = loop.get_iter_value(results[1].output(0), -1)
    loop.validate_and_infer_types()
    return ov.Model([last], [x])


def runtime_layers(model, device="CPU"):
    nodes = plain_core().compile_model(model, device, F32).get_runtime_model().get_ordered_ops()
    return [node.get_rt_info()["layerType"].astype(str) for node in nodes]


def assert_same_on_gpu(model, original, calls):
    """One request takes all calls. The original is compiled anew for each."""
    request = plain_core().compile_model(model, "GPU", F32).create_infer_request()
    for inputs in calls:
        expected = plain_core().compile_model(original, "CPU", F32)(inputs)
        for actual, wanted in zip(request.infer(inputs).values(), expected.values(), strict=True):
            np.testing.assert_allclose(actual, wanted, 1e-4, 1e-4, strict=True)
