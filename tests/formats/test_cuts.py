"""`input`, `output` and `freeze`."""

import shlex

import keras
import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
import tf_keras
from user_models import (
    assert_close,
    frozen,
    graph_of,
    gru_loop,
    in_tensorflow,
    keras_model,
    noise,
    old_control_flow,
    operations,
    plain_graph,
    randomised,
    request_for,
    v1,
    write_graph,
)

from ov_gru_frontend import Error, convert_model, inspect, verify
from ov_gru_frontend.cli.arguments import parse
from ov_gru_frontend.formats.selection import GivenInput, PortSelection

X = noise(3, 7, 5)


def ports(model):
    return [(port.get_names(), str(port.get_partial_shape()), port.get_element_type()) for port in model.inputs]


def two_inputs():
    a, b = (v1.placeholder(tf.float32, [None, 2], name=name) for name in "ab")
    tf.add(a * v1.placeholder_with_default(5.0, [], name="gain"), b, name="sum")
    tf.shape(a, name="size")


@pytest.mark.parametrize(
    "described",
    [
        [[1, 2], [3, 2]],
        {"a:0": [1, 2], "b:0": (ov.PartialShape("[1..4,2]"), np.float32)},
        [("a:0", [1, 2]), ("b:0", ov.Type.f32)],
        ["a:0", "b:0"],
    ],
    ids=str,
)
def test_input_means_what_it_means_to_stock(tmp_path, described):
    def build():
        a, b = (v1.placeholder(tf.float32, [None, 2], name=name) for name in "ab")
        tf.shape(a, name="size"), tf.add(a, b, name="sum")

    path = write_graph(build, tmp_path / "model.pb")
    ours, stock = convert_model(path, input=described), ov.convert_model(path, input=described)
    for (names, *rest), (stock_names, *stock_rest) in zip(ports(ours), ports(stock), strict=True):
        assert rest == stock_rest
        assert names >= stock_names
    assert [port.get_names() for port in ours.outputs] == [port.get_names() for port in stock.outputs]


@pytest.mark.parametrize("form", ["pb", "pbtxt", "ir"])
def test_cut_at_both_ends(tmp_path, plain_pb, form):
    text = tf.io.write_graph(graph_of(plain_graph), str(tmp_path), "graph.pbtxt")
    source = {"pb": plain_pb, "pbtxt": text, "ir": ov.convert_model(plain_pb)}[form]
    model = convert_model(source, input="scaled", output=["last", "states:0"])
    assert [(shape, type_) for _, shape, type_ in ports(model)] == [("[?,?,5]", ov.Type.f32)]
    results = request_for(model).infer({"scaled:0": X})
    for actual, expected in zip(
        results.values(), in_tensorflow(plain_graph, ["last:0", "states:0"], {"scaled:0": X}), strict=True
    ):
        assert_close(actual, expected)


@pytest.mark.parametrize("as_ir", [False, True])
def test_freeze(tmp_path, as_ir):
    path = write_graph(two_inputs, tmp_path / "model.pb")
    model = convert_model(ov.convert_model(path) if as_ir else path, freeze={"b": [[1, 2]]})
    assert [port.get_any_name() for port in model.inputs] == ["a:0"]
    assert_close(request_for(model).infer(noise(3, 2))["sum:0"], 5 * noise(3, 2) + [1, 2])


def test_freeze_overrides_a_default(tmp_path):
    model = convert_model(write_graph(two_inputs, tmp_path / "model.pb"), freeze={"gain": 2})
    results = request_for(model).infer({"a:0": noise(3, 2), "b:0": np.ones((1, 2))})
    assert_close(results["sum:0"], 2 * noise(3, 2) + 1)
    assert list(results["size:0"]) == [3, 2]


def conditional():
    """Nested conditions in TensorFlow 1's form, one of them between constants and one within a loop."""
    x, flag = v1.placeholder(tf.float32, [2], name="x"), v1.placeholder_with_default(True, [], name="training")
    rate = tf.cond(flag, lambda: 0.5, lambda: 1.0)
    scaled = tf.cond(~flag, lambda: tf.cond(flag, lambda: x + 1, lambda: x * 3), lambda: x - 7)
    tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, tf.cond(flag, lambda: y * 2, lambda: y + 5)), [0, scaled])
    tf.multiply(v1.get_default_graph().get_tensor_by_name("while/Exit_1:0"), rate, name="y")


@pytest.mark.parametrize("form", ["pb", "pbtxt", "meta"])
@pytest.mark.parametrize("freeze", [{}, {"training": False}], ids=str)
@pytest.mark.in_turn("form")
def test_known_flag_takes_its_branch(tmp_path, form, freeze):
    with old_control_flow():
        graph = graph_of(conditional)
    if form == "meta":
        with graph.as_default():
            v1.train.export_meta_graph(str(tmp_path / "m"))
    else:
        tf.io.write_graph(graph, str(tmp_path), "m", as_text=form == "pbtxt")
    model, x = convert_model(tmp_path / "m", output="y", freeze=freeze), noise(2)
    assert "If" not in operations(model)
    assert_close(request_for(model).infer(x)["y"], 3 * x + 10 if freeze else 2 * (x - 7))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"output": "sun"}, "no tensor 'sun'. Did you mean 'sum:0'"),
        ({"output": "sum:3"}, "no tensor 'sum:3'"),
        ({"input": "sum:3"}, "sum:3"),
        ({"freeze": {"gian": 1}}, "Did you mean 'gain:0'"),
        ({"freeze": {"b": [1, 2, 3]}}, r"cannot freeze 'b:0'.*has shape \[3\]"),
        ({"freeze": {"b": "yes"}}, "only numbers"),
        ({"freeze": {"size": [0.5, 1]}}, "does not fit"),
        ({"freeze": {"a": [[1, 2]]}, "input": "a"}, "named twice"),
        ({"input": [1, 2]}, "2 inputs .* but 1 were described"),
        ({"input": object()}, "cannot understand input"),
        ({"output": 3}, "output must be a name"),
        ({"target": "fast"}, "unknown target"),
    ],
    ids=lambda value: "" if isinstance(value, dict) else value,
)
def test_bad_selection(tmp_path, options, message):
    with pytest.raises(Error, match=message):
        convert_model(write_graph(two_inputs, tmp_path / "model.pb"), **options)


@pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "keras2"])
def test_cut_at_keras_layers(package):
    layers = [package.layers.Dense(size, name=name) for name, size in (("first", 4), ("second", 3), ("third", 2))]
    model = randomised(package.Sequential([package.Input((5,)), *layers]))
    converted = convert_model(model, input="first", output="second")
    assert_close(request_for(converted).infer({"first": noise(2, 4)})["second"], layers[1](noise(2, 4)).numpy())


def test_cut_inside_a_saved_models_function(saved_model):
    with pytest.raises(Error, match="Did you mean") as raised:
        convert_model(saved_model, output="gru/transpose_11")
    name = str(raised.value).split("Did you mean '")[1].partition("'")[0]
    expected = keras_model(keras).get_layer("gru")(X).numpy()
    assert_close(request_for(convert_model(saved_model, output=name)).infer({"features": X})[name], expected)
    assert verify(saved_model, output=name).passed


def test_training_graph_with_an_iterator(tmp_path):
    def build():
        rows = tf.data.Dataset.from_tensors((np.ones((2, 3), np.int64), np.ones((2, 6), np.float32)))
        rows = rows.unbatch().padded_batch(2, ([None], [6]))
        ids, labels = v1.data.make_initializable_iterator(rows).get_next()
        bias = v1.Variable(noise(6))
        logits = tf.add(gru_loop(tf.gather(noise(9, 5), ids))[:, -1], bias, name="logits")
        v1.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(tf.square(logits - labels)))

    with graph_of(build).as_default(), v1.Session() as session:
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, str(tmp_path / "run"))
    with pytest.raises(Error, match=r"training graph.*logits:0"):
        convert_model(tmp_path / "run.meta")
    found = inspect(tmp_path / "run.meta")
    assert found.suggested_flags == "--input 'IteratorGetNext:0[?,?]' --output logits:0"
    assert [(port.name, port.type) for port in found.inputs] == [("IteratorGetNext:0", "i64")]
    assert verify(tmp_path / "run.meta", input="IteratorGetNext:0", output="logits").passed


def test_suggestion_for_a_queue_in_front_and_a_decoder_behind(tmp_path):
    def build():
        x = tf.queue.PaddingFIFOQueue(4, [tf.float32], [[None, 5]]).dequeue_many(2, name="batch")
        logits = tf.transpose(gru_loop(x), [1, 0, 2], name="logits")
        tf.nn.ctc_beam_search_decoder(logits, [3, 3])

    found = inspect(write_graph(build, tmp_path / "model.pb"))
    assert "--output logits:0" in found.suggested_flags
    assert found.suggested_flags.startswith(("--input batch:0", "--input 'batch:0"))


@pytest.mark.parametrize("cut", [{"x": [1, 2]}, {"gain": [2]}, {"doubled": [1, 2]}], ids=lambda cut: min(cut))
def test_a_shape_for_one_input_keeps_those_with_defaults(tmp_path, cut):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder_with_default([[0.0, 0.0]], [None, 2])
        gain, offset = v1.placeholder_with_default([5.0, 5.0], [None]), v1.placeholder_with_default(7.0, [])
        y = tf.multiply(x, 2.0, name="doubled") * gain + offset
        v1.saved_model.simple_save(session, str(tmp_path / "saved"), {"x": x, "gain": gain, "offset": offset}, {"y": y})
    first, factor = ("doubled", 1) if "doubled" in cut else ("x", 2)
    feed = {first: noise(1, 2), "gain": noise(2), "offset": np.float32(3)}
    model = convert_model(tmp_path / "saved", input=cut)
    assert len(model.inputs) == 3
    assert_close(request_for(model).infer(feed)["y"], factor * noise(1, 2) * noise(2) + 3)


ODD_NAMES = ["x[0]", "x[mel]/in", "a,b", "k=v", "x[", "]", ' "x" ', "-x", "it's", "x\n\\", "größe[1,2]"]


@pytest.mark.parametrize("name", ODD_NAMES)
def test_flags_hold_any_name(name):
    shape = ov.PartialShape([1, -1])
    selection = PortSelection((GivenInput(name, shape), GivenInput(name)), (name, "y"), {name: [[1, 2.5]], "t": False})
    parsed = parse(["inspect", "m", *shlex.split(selection.as_flags())])
    assert PortSelection.of(parsed.input, parsed.output, parsed.freeze) == selection


def test_names_with_brackets(ov_gru, tmp_path):
    graph_def = frozen(two_inputs)
    names = {"a": "in[0]", "b": "b[1,2]", "sum": "out[0,1]"}
    for node in graph_def.node:
        node.name, node.input[:] = names.get(node.name, node.name), [names.get(name, name) for name in node.input]
    (path := tmp_path / "m.pb").write_bytes(graph_def.SerializeToString())
    flags = "--input 'in[0][3,2]' --output 'out[0,1]' --freeze 'b[1,2]=[[1,2]]'"
    assert ov_gru(f"convert m.pb {flags}").code == 0
    in_python = convert_model(path, input={"in[0]": [3, 2]}, output="out[0,1]", freeze={"b[1,2]": [[1, 2]]})
    for model in (tmp_path / "m.xml", in_python):
        assert_close(request_for(model).infer({"in[0]": noise(3, 2)})["out[0,1]"], 5 * noise(3, 2) + [1, 2])
    assert """write '"in[0]:0"'""" in ov_gru("convert m.pb --input 'in[0]'").err
    assert ov_gru("""convert m.pb --input '"in[0]:0"' """).code == 0
