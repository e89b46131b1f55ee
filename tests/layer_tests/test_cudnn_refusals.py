"""What the cuDNN translators refuse. Each message names the node and the cause."""

import re
from functools import partial

import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
from models.cudnn import Network, convert, graph_of, save_with_unsized_variable

import ov_gru_frontend

DESCRIBED = "gru, layers=2, directions=1, units=6, input width=4"  # 468 values in 12 matrices and 12 biases


def node_named(graph, name):
    nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
    return next(node for node in nodes if node.name == name)


def reshaped(graph, **shapes):
    """TensorFlow would not build some of these graphs, but a file may hold them."""
    for name, shape in shapes.items():
        dimensions = node_named(graph, name).attr["shape"].shape.dim
        del dimensions[:]
        for size in shape:
            dimensions.add(size=size or -1)
    return graph


@pytest.fixture
def net(rng):
    return Network(rng, layers=2)


@pytest.fixture
def assert_refused(tmp_path):
    def check(graph, cause, node="rnn"):
        with pytest.raises(Exception, match=re.escape(f"{node_named(graph, node).op} '{node}': {cause}")):
            convert(graph, tmp_path)

    return check


@pytest.mark.parametrize("in_function", [False, True])
@pytest.mark.parametrize("size", [467, 469])
def test_buffer_of_the_wrong_size(size, in_function, net, assert_refused):
    graph = graph_of(lambda **it: net.build(**it, params=np.resize(net.buffer, size)), net.inputs(), in_function)
    assert_refused(graph, f"expected 468 values in params ({DESCRIBED}), found {size}")


def test_variable_of_the_wrong_size(net, tmp_path):
    path = save_with_unsized_variable(tmp_path, net.build, net.inputs(), net.buffer[1:])
    with pytest.raises(
        Exception, match=re.escape(f"'rnn': expected 468 values in params ({DESCRIBED}), found another")
    ):
        convert(path, tmp_path)


def test_an_unread_variable_does_not_hide_the_cause(net, tmp_path):
    build = partial(net.build, dropout=0.5, is_training=True)
    with pytest.raises(Exception, match=re.escape("'rnn': dropout=0.5 is active")):
        convert(save_with_unsized_variable(tmp_path, build, net.inputs(), net.buffer), tmp_path)


def test_variable_of_unknown_shape_that_is_no_buffer(net, tmp_path):
    path = save_with_unsized_variable(
        tmp_path, lambda params, x: {"y": x + params}, {"x": (np.float32, [468])}, net.buffer
    )
    with pytest.raises(Exception, match="VariableV2 'params': OpenVINO cannot read a variable of unknown shape"):
        convert(path, tmp_path)


def test_variable_without_a_checkpoint(net, assert_refused):
    def build(**inputs):
        return net.build(**inputs, params=tf.raw_ops.VariableV2(shape=tf.TensorShape(None), dtype=tf.float32))

    assert_refused(
        graph_of(build, net.inputs()), f"expected 468 values in params ({DESCRIBED}), found another number, or none"
    )


def test_no_width_fits_the_buffer(net, assert_refused):
    def build(x, h0):
        return net.build(x=tf.reshape(x, [7, tf.shape(x)[1], -1]), h0=h0, params=net.buffer[1:])

    assert_refused(
        graph_of(build, net.inputs()),
        "the input width is unknown, and none fits the number of values in params: found 467",
    )


def test_fed_buffer_of_the_wrong_size_fails_at_run_time(net, tmp_path):
    model = ov.compile_model(
        convert(graph_of(net.build, net.inputs() | {"params": (np.float32, [None])}), tmp_path), "CPU"
    )
    with pytest.raises(RuntimeError, match="468"):
        model(net.feed(3, 7) | {"params:0": np.resize(net.buffer, 469)})


@pytest.mark.parametrize(
    ("shapes", "cause"),
    [
        ({"x": [7, 4]}, "expected input of rank 3, got shape [7,4]"),
        ({"h0": [3, 6]}, "expected input_h of rank 3, got shape [3,6]"),
        ({"c0": []}, "expected input_c of rank 3, got shape []"),
        ({"params": [2, 288]}, "expected params of rank 1, got shape [2,288]"),
        ({"lengths": [3, 1]}, "expected sequence_lengths of rank 1, got shape [3,1]"),
        ({"lengths": [2]}, "expected 3 sequence_lengths, got 2"),
        ({"c0": [2, 3, 5]}, "expected input_c to have the shape of input_h, [2,3,6], got [2,3,5]"),
        ({"x": [7, 5, 4]}, "expected one batch size on axis 1 of input and input_h, got shapes [7,5,4] and [2,3,6]"),
        ({"h0": [3, 3, 6], "c0": [3, 3, 6]}, "expected two states a layer on axis 0 of input_h, got shape [3,3,6]"),
        ({"x": [7, 3, None]}, "the input width is unknown: input has shape [7,3,?]"),
        ({"h0": [2, 3, None], "c0": [2, 3, None]}, "the number of layers or of units is unknown"),
        ({"h0": [10_000, 3, 6], "c0": [10_000, 3, 6]}, "expected at most 4096 layers"),
    ],
)
def test_shapes(shapes, cause, rng, assert_refused):
    net = Network(rng, "lstm", directions=2)
    graph = graph_of(net.build, net.inputs(3, 7, lengths=True) | {"params": (np.float32, [None])})
    assert_refused(reshaped(graph, **shapes), cause)


def test_unknown_width_of_a_constant_buffer(net, assert_refused, tmp_path):
    graph = reshaped(graph_of(net.build, net.inputs()), x=[None, None, None])
    assert_refused(graph, "the input width is unknown")
    cured = ov_gru_frontend.convert_model(tmp_path / "model.pb", input={"x": [-1, -1, 4], "h0": [2, -1, 6]})
    assert cured.output("y:0").partial_shape == ov.PartialShape([-1, -1, 6])


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"dropout": 0.25, "is_training": True}, "dropout=0.25 is active, because is_training=true"),
        ({"num_proj": 3}, "num_proj=3 is not supported"),
        ({"input_mode": "skip_input"}, "input_mode skip_input is not supported"),
        ({"input_mode": "auto_select"}, "input_mode auto_select means skip_input when the input width (6) equals"),
    ],
)
def test_attributes(attributes, cause, rng, assert_refused):
    net = Network(rng, "lstm", layers=2, width=6)
    assert_refused(graph_of(lambda **it: net.build(**it, **attributes), net.inputs(lengths=True)), cause)


@pytest.mark.parametrize("attribute", ["rnn_mode", "direction", "input_mode"])
def test_unknown_attribute_value(attribute, net, assert_refused):
    graph = graph_of(net.build, net.inputs())
    node_named(graph, "rnn").attr[attribute].s = b"other"
    assert_refused(graph, f"expected {attribute} ")


@pytest.mark.parametrize("in_function", [False, True], ids=["by_index", "by_name"])
@pytest.mark.parametrize("output", ["reserve_space", "host_reserved"])
def test_consumed_scratch_space(output, in_function, net, assert_refused):
    def build(**inputs):
        results = net.call(**inputs, op="CudnnRNNV2")
        return {"y": results.output, "scratch": getattr(results, output)}

    assert_refused(graph_of(build, net.inputs(), in_function), f"its output {output} is used")


def test_read_model_refuses_too(net, tmp_path):
    path = tmp_path / "model.pb"
    path.write_bytes(
        graph_of(lambda **it: {"scratch": net.call(**it).reserve_space * 2}, net.inputs()).SerializeToString()
    )
    core = ov.Core()
    core.add_extension(str(ov_gru_frontend.extension_path()))
    with pytest.raises(RuntimeError, match="CudnnRNN 'rnn': its output reserve_space is used"):
        core.read_model(path)


BUFFER_OPERATIONS = {
    "size": lambda net, **it: net.size(name="op", **it),
    "join": lambda net, **it: net.join(net.weights, net.biases, "V2", name="op", **it),
    "cut": lambda net, **it: net.cut(net.buffer, "V2", name="op", **it).biases[0],
}


@pytest.mark.parametrize("operation", BUFFER_OPERATIONS)
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"num_proj": 3}, "num_proj=3 is not supported"),
        ({"input_mode": "skip_input"}, "input_mode skip_input is not supported"),
        ({"input_mode": "auto_select", "input_size": 6}, "input_mode auto_select means skip_input"),
    ],
)
def test_unconfirmed_buffer_layouts(operation, arguments, cause, net, assert_refused):
    assert_refused(graph_of(lambda: {"out": BUFFER_OPERATIONS[operation](net, **arguments)}, {}), cause, "op")


@pytest.mark.parametrize("operation", BUFFER_OPERATIONS)
@pytest.mark.parametrize("size", ["num_layers", "num_units", "input_size"])
def test_sizes_are_scalars(operation, size, net, assert_refused):
    graph = graph_of(lambda fed: {"out": BUFFER_OPERATIONS[operation](net, **{size: fed})}, {"fed": (np.int32, [])})
    assert_refused(reshaped(graph, fed=[1]), f"expected {size} to be a scalar, got shape [1]", "op")


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (
            lambda net, fed: net.cut(net.buffer, num_units=fed, name="op")[0][0],
            "expected num_units to be a positive constant",
        ),
        (lambda net, fed: net.cut(net.buffer, num_layers=0, name="op")[0][0], "expected positive sizes"),
        (
            lambda net, fed: net.cut(net.buffer[1:], name="op")[0][0],
            f"expected 468 values in params ({DESCRIBED}), found 467",
        ),
        (
            lambda net, fed: net.join(net.weights, net.biases[1:], "V2", name="op"),
            f"expected 12 weights and as many biases ({DESCRIBED}), found 12 and 11",
        ),
        (
            lambda net, fed: net.join(net.weights[::-1], net.biases, name="op"),
            f"expected weights[0] to hold [6,4] ({DESCRIBED}), found [6,6]",
        ),
    ],
)
def test_parts_that_do_not_fit(build, cause, net, assert_refused):
    assert_refused(graph_of(lambda fed: {"out": build(net, fed)}, {"fed": (np.int32, [])}), cause, "op")
