"""What the recogniser's tests share."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.passes
import tensorflow as tf
from openvino.frontend import FrontEndManager

import ov_gru_frontend
from ov_gru_frontend.openvino_glue.interception import hook_aside
from ov_gru_frontend.openvino_glue.ovc_steps import optimise
from ov_gru_frontend.safeguards.loop_starts import restore_starts

CORE = ov.Core()


def translated(graph, outputs, *, optimised=False):
    """The model as the hook gets it or, if `optimised`, as stock `ovc` would save it."""
    nodes, frontend = [name.partition(":")[0] for name in outputs], FrontEndManager().load_by_framework("tf")
    frontend.add_extension(str(ov_gru_frontend.extension_path()))
    with tempfile.TemporaryDirectory() as folder, hook_aside():
        path = Path(folder, "model.pb")
        path.write_bytes(tf.compat.v1.graph_util.extract_sub_graph(graph.as_graph_def(), nodes).SerializeToString())
        model = frontend.convert(frontend.load(str(path)))
    restore_starts(model)
    if optimised:
        optimise(model)
    return model


def fingerprint(model):
    """The whole graph, bodies and weights included."""
    with tempfile.TemporaryDirectory() as folder:
        ov.serialize(model, Path(folder, "model.xml"))
        return [path.read_bytes() for path in sorted(Path(folder).iterdir())]


def operations(model):
    counts = Counter()
    for node in model.get_ops():
        op = node.get_type_name()
        counts[op] += 1
        bodies = [node.get_then_body(), node.get_else_body()] if op == "If" else []
        for body in [node.get_function()] if op in ("Loop", "TensorIterator") else bodies:
            counts += operations(body)
    return counts


def infer(model, feed):
    compiled = CORE.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return compiled({port: feed[name] for port in compiled.inputs for name in port.get_names() & feed.keys()})


def assert_gives(model, feed, expected):
    results = infer(model, feed)
    for name, values in expected.items():
        np.testing.assert_allclose(results[name], values, rtol=1e-4, atol=1e-4, strict=True, err_msg=name)
