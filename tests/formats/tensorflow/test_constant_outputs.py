"""An output that is a constant stays an output, in its place and under its name."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from user_models import graph_of, noise, old_control_flow, request_for, v1, with_ovc

from ov_gru_frontend import convert_model, verify

X = noise(2, 3)
ROUTES = [convert_model, with_ovc]
routes = pytest.mark.parametrize("convert", ROUTES, ids=["own", "ovc"])


def traced():
    table = tf.Variable(noise(4))

    def serve(x):
        return {"a": tf.constant(16000), "b": 2 * x, "c": table.read_value(), "d": tf.shape(x), "e": tf.constant(True)}

    module, spec = tf.Module(), tf.TensorSpec([2, 3], name="x")
    module.table, module.serve = table, tf.function(serve, autograph=False).get_concrete_function(spec)
    return module


def assert_gives(model, expected):
    results = request_for(model).infer(X)
    assert len(results) == len(expected)
    for name, value in expected.items():
        np.testing.assert_array_equal(results[name], np.asarray(value), strict=True)


@routes
@pytest.mark.parametrize("form", ["memory", "saved", "frozen"])
@pytest.mark.in_turn("convert")
def test_beside_others(tmp_path, convert, form):
    module = traced()
    source, expected = module.serve, module.serve(tf.constant(X))
    if form == "saved":
        tf.saved_model.save(module, source := tmp_path, module.serve)
    elif form == "frozen":
        frozen = convert_variables_to_constants_v2(module.serve)
        (source := tmp_path / "model.pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())
        expected = {tensor.name: value for tensor, value in zip(frozen.outputs, expected.values(), strict=True)}
    assert_gives(model := convert(source), expected)
    if convert is convert_model:
        assert [model.output(name) for name in expected] == model.outputs
    assert verify(source, model).passed


@routes
def test_a_bare_constant_only_where_it_is_asked_for(tmp_path, convert):
    def build():
        tf.negative(v1.placeholder(tf.float32, [2, 3], "x"), "y")
        for name in ("rate", "unused"):
            tf.constant([8.0], name=name)

    (path := tmp_path / "model.pb").write_bytes(graph_of(build).as_graph_def().SerializeToString())
    assert_gives(convert(path), {"y:0": -X})
    assert_gives(convert(path, output=["rate:0", "y:0"]), {"rate:0": np.float32([8]), "y:0": -X})


@routes
def test_an_output_of_a_branch_that_the_shapes_decide_keeps_its_name(tmp_path, convert):
    def build():
        x = v1.placeholder(tf.float32, [None, 3], "x")
        tf.identity(tf.cond(tf.shape(x)[0] > 1, lambda: -x, lambda: x * x), "y")

    with old_control_flow():
        (path := tmp_path / "model.pb").write_bytes(graph_of(build).as_graph_def().SerializeToString())
    assert_gives(convert(path, input={"x:0": [2, 3]}, output="y:0"), {"y:0": -X})
