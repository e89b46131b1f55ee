"""Converts with `Core.read_model` and the library alone, as a host that has no Python does."""

import openvino as ov
import pytest
import tensorflow as tf

import ov_gru_frontend


class WithoutTheHook:
    """Goes before a test's base class. The translators must give the right numbers, in whatever operations."""

    def _test(self, framework_model, ref_net, ie_device, *arguments, **options):
        if ie_device != "CPU":
            pytest.skip("the translators alone serve only the CPU device: others need `fuse` after them")
        super()._test(framework_model, None, ie_device, *arguments, **options | {"targets": ["standard"]})

    def _convert(self, source, target, input=None, output=None):
        if input:  # a Core takes no shapes, so they go into the graph
            source = _with_input_shapes(source, input)
        core = ov.Core()
        core.add_extension(str(ov_gru_frontend.extension_path()))
        model = core.read_model(source)
        return ov.Model([model.output(name).node for name in output], model.get_parameters()) if output else model


def _with_input_shapes(path, shapes):
    graph = tf.compat.v1.GraphDef.FromString(path.read_bytes())
    for node in graph.node:
        if f"{node.name}:0" in shapes:
            node.attr["shape"].shape.CopyFrom(tf.TensorShape(list(shapes[f"{node.name}:0"].to_shape())).as_proto())
    return tf.io.write_graph(graph, str(path.parent), "static.pb", as_text=False)
