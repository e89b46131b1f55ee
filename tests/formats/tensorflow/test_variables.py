"""A model that keeps its own state in variables."""

import keras
import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
import tf_keras
from openvino.frontend import FrontEndManager
from tensorflow.python.ops import control_flow_util
from user_models import (
    assert_close,
    graph_of,
    keras_model,
    noise,
    operations,
    randomised,
    request_for,
    runtime_operations,
    v1,
    with_ovc,
)

from ov_gru_frontend import Error, convert_model, extension_path, verify
from ov_gru_frontend.conversion import open_job

X = noise(2, 12, 5)
FRAMES = [noise(1, 3, seed=seed) for seed in range(5)]
MODELS = {}


def model_with(**stored):
    def register(step):
        MODELS[step.__name__] = step, stored
        return step

    return register


@model_with(ring=noise(4, 3))
def ring_buffer(x, ring):
    memory = tf.concat([ring[1:], x], 0)
    with tf.control_dependencies([ring.assign(memory)]):
        return tf.tanh(memory @ noise(3, 2))


@model_with(ring=noise(3, 3))
def buffer_of_own_results(x, ring):
    y = tf.tanh(x + tf.reshape(ring, [1, 9]) @ noise(9, 3))
    ring.assign(tf.concat([ring[1:], y], 0))
    return y


@model_with(first=np.ones((1, 3), "f"), second=np.ones((1, 3), "f"))
def delay_line(x, first, second):
    y = second.read_value()
    second.assign(first)
    first.assign(x)
    return y


@model_with(left=noise(1, 3), right=noise(1, 3, seed=1))
def swap(x, left, right):
    old = left.read_value()
    left.assign(right)
    right.assign(old)
    return x * old + left


@model_with(total=noise(1, 3), count=np.int64(3), rate=np.float32(2))
def several_writes(x, total, count, rate):
    before = total * rate
    total.assign_add(x)
    between = total * x
    total.assign_sub(x * x)
    count.assign_add(1)
    rate.assign(rate / 2)
    return before + between + total / tf.cast(count, tf.float32)


@model_with(covariance=np.eye(3, dtype="f"), keys=noise(2, 3), h=np.zeros((3, 1), "f"))
def state_in_the_place_of_weights(x, covariance, keys, h):
    y = x @ covariance + tf.nn.softmax(tf.matmul(x, keys, transpose_b=True)) @ keys
    covariance.assign(tf.matmul(noise(3, 3) / 2, covariance) + 0.1)
    keys.assign(tf.concat([keys[1:], x], 0))
    return y + tf.transpose(h.assign(tf.tanh(tf.matmul(noise(3, 3), h) + tf.transpose(x))))


@model_with(started=False)
def flag(x, started):
    y = tf.where(started, x, -x)
    started.assign(True)
    return y


@model_with(total=noise(1, 3))
def other_functions(x, total):
    write = tf.function(lambda x: (total.assign_add(x), None)[1])
    read = tf.function(lambda x: total * x)
    both = tf.function(lambda x: (write(x), read(x))[1])
    return read(x) + both(x) + both(2 * x) + read(x)


@model_with(ring=noise(3, 3), index=np.int32(1))
def ring_with_an_index(x, ring, index):
    ring[index].assign(x[0])
    ring[::-2, 1:].assign(ring[:2, :2])
    index.assign((index + 1) % 3)
    return ring + ring.sparse_read([index])


@model_with(table=noise(4, 3))
def scatters(x, table):
    row = tf.argmax(x, 1)
    table.scatter_nd_update(row[:, None], x)
    table.scatter_add(tf.IndexedSlices(tf.concat([x, x], 0), tf.concat([row, row], 0)))
    table.scatter_nd_sub([[3, 1]], x[:, 0])
    table.scatter_update(tf.IndexedSlices(0.5, [2]))
    return table * x


@model_with(total=noise(1, 3), resets=np.float32(0))
def branch(x, total, resets):
    def reset():
        total.assign(x)
        resets.assign_add(1)

    tf.cond(x[0, 0] > 0, reset, lambda: (total.assign_add(x), None)[1])
    return total + resets


@model_with(total=noise(1, 3), scale=noise(3))
def loop(x, total, scale):
    y = x
    for index in tf.range(tf.argmax(x[0], output_type=tf.int32)):
        if index == 0:
            total.assign_sub(x)
        total.assign(total / 2 + x[0, index] * scale)
        y += total
    return y + total


@model_with(log=noise(1, 3), scratch=noise(1, 3), weights=noise(3, 3))
def no_state(x, log, scratch, weights):
    log.assign_add(x)
    scratch.assign(x @ weights)
    return scratch + x


@model_with(h=np.ones((1, 3), "f"))
def recurrent_state_from_ones(x, h):
    return h.assign(tf.tanh(x + h @ noise(3, 3))) + 0


@model_with(product=noise(1, 3))
def unknown_write(x, product):
    product.assign(x)
    return x + product.scatter_mul(tf.IndexedSlices(x, [0]))


@model_with(count=np.int64(2**33 + 1))
def beyond_32_bits(x, count):
    return x + tf.cast(count.assign_add(1) % 7, tf.float32)


@model_with(odd=noise(1, 3))
def untranslatable_value(x, odd):
    y = x + odd
    odd.assign(tf.math.digamma(odd))
    return y


REFUSED = {
    "beyond_32_bits": "the variable 'count' has the number 8589934593",
    "unknown_write": "'product' cannot be kept, as 'ResourceScatterMul' writes it .* `assign`",
    "untranslatable_value": "no translation for Digamma",
}
KEPT = [(name, form) for name in MODELS if name not in REFUSED for form in ("memory", "saved")]
KEPT.remove(("flag", "saved"))  # OpenVINO cannot read a boolean from a checkpoint


def module_of(name):
    step, stored = MODELS[name]
    module = tf.Module()
    module.own = {key: tf.Variable(value, name=key) for key, value in stored.items()}
    module.step = tf.function(lambda x: {"y": step(x, **module.own)}, input_signature=[tf.TensorSpec([1, 3], name="x")])
    return module


def source_of(module, form, folder):
    if form == "memory":
        return module.step
    tf.saved_model.save(module, str(folder / "saved"), signatures=module.step)
    return folder / "saved"


def states_of(model):
    return {node.get_friendly_name() for node in model.get_ops() if node.get_type_name() == "ReadValue"}


def assert_calls(model, inputs, expected, folder):
    ov.save_model(model, folder / "model.xml", compress_to_fp16=False)
    for request in map(request_for, (model, folder / "model.xml")):
        for _ in range(2):
            for x, y in zip(inputs, expected, strict=True):
                assert_close(request.infer(x)[0], np.asarray(y))
            request.reset_state()


def assert_streams(model, whole):
    request = request_for(model)
    for _ in range(2):
        assert_close(np.concatenate([request.infer(chunk)[0] for chunk in np.split(X, 3, axis=1)], axis=1), whole)
        request.reset_state()


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(("name", "form"), KEPT)
@pytest.mark.in_turn("form")
def test_calls_in_a_row_are_those_of_tensorflow(tmp_path, capfd, name, form):
    module = module_of(name)
    source = source_of(module, form, tmp_path)
    models = convert_model(source), with_ovc(source)
    assert "ov-gru: warning" not in capfd.readouterr().err
    expected = [module.step(x)["y"] for x in FRAMES]
    for model in models:
        assert [port.get_names() for port in (*model.inputs, *model.outputs)] == [{"x"}, {"y"}]
        assert states_of(model) == (set() if name == "no_state" else module.own.keys() - {"scale"})
        assert_calls(model, FRAMES, expected, tmp_path)


@pytest.mark.parametrize("form", ["memory", "saved"])
@pytest.mark.parametrize("name", REFUSED)
def test_a_write_that_cannot_be_kept_is_an_error(tmp_path, name, form):
    source = source_of(module_of(name), form, tmp_path)
    for convert in (convert_model, with_ovc):
        with pytest.raises(Error, match=REFUSED[name]):
            convert(source)


def test_a_variable_that_grows(tmp_path):
    past = tf.Variable(noise(0, 3), shape=[None, 3])
    step = tf.function(lambda x: past.assign(tf.concat([past, x], 0)) * x, input_signature=[tf.TensorSpec([1, 3])])
    model = convert_model(step)
    assert_calls(model, FRAMES, [step(x) for x in FRAMES], tmp_path)


def test_a_static_state_beside_an_open_input(tmp_path):
    table = tf.Variable(noise(3, 3))

    @tf.function(input_signature=[tf.TensorSpec([None, 3])])
    def step(x):
        old = table.read_value()
        new = tf.tensor_scatter_nd_update(old, [[1]], noise(1, 3))
        table.assign(tf.concat([new[1:], noise(1, 3, seed=1)], 0))
        return new @ tf.sin(old @ noise(3, 3, seed=1)) + x

    model = convert_model(step)
    assert_calls(model, FRAMES, [step(x) for x in FRAMES], tmp_path)


def test_outputs_keep_their_names_beside_a_constant_one():
    last = tf.Variable(noise(1, 3))

    @tf.function(input_signature=[tf.TensorSpec([1, 3])])
    def step(x):
        return {"a": tf.constant(1.0), "b": last.read_value(), "c": x, "d": 2 * last.assign(x)}

    results = request_for(convert_model(step)).infer(FRAMES[1])
    for name, expected in {"a": np.float32(1), "b": noise(1, 3), "c": FRAMES[1], "d": 2 * FRAMES[1]}.items():
        assert_close(results[name], expected)


def test_a_frontend_outside_ovc_refuses(tmp_path):
    frontend = FrontEndManager().load_by_framework("tf")
    frontend.add_extension(str(extension_path()))
    with pytest.raises(Error, match="would drop every such write"):
        frontend.convert(frontend.load(str(source_of(module_of("ring_buffer"), "saved", tmp_path))))


def checkpoint_of(build, folder, *, resources):
    """The .meta file, and what `y` is for each frame."""

    def variable(name, value):
        return v1.get_variable(name, initializer=value, use_resource=resources)

    with graph_of(lambda: build(v1.placeholder(tf.float32, [1, 3], "x"), variable)).as_default(), v1.Session() as run:
        run.run(v1.global_variables_initializer())
        v1.train.Saver().save(run, str(folder / "model"))
        return folder / "model.meta", [run.run("y:0", {"x:0": x}) for x in FRAMES]


@pytest.mark.parametrize("resources", [False, True], ids=["references", "resources"])
def test_checkpoint(tmp_path, resources):
    def build(x, variable):
        ring, count, weights = variable("ring", noise(2, 3)), variable("count", 2), variable("weights", noise(3, 3))
        with tf.control_dependencies([v1.assign(ring, tf.concat([ring[1:], x], 0)), v1.assign_sub(count, 3)]):
            y = tf.add(ring @ weights, tf.cast(v1.assign_add(count, 1), tf.float32), name="y")
        v1.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(x @ weights), var_list=[weights])
        return y

    meta, expected = checkpoint_of(build, tmp_path, resources=resources)
    model = convert_model(meta, output="y")
    assert states_of(model) == {"ring", "count"}
    assert_calls(model, FRAMES, expected, tmp_path)
    assert verify(meta, output="y").passed


@pytest.mark.parametrize("resources", [False, True], ids=["references", "resources"])
def test_ovc_on_a_checkpoint(tmp_path, resources):
    def build(x, variable):
        tf.multiply(v1.assign_add(variable("total", noise(1, 3)), x), variable("scale", noise(3)), name="y")

    meta, expected = checkpoint_of(build, tmp_path, resources=resources)
    for model in (with_ovc(meta), with_ovc(meta, output="y:0")):
        assert states_of(model) == {"total"}
        assert_calls(model, FRAMES, expected, tmp_path)


def test_a_write_in_a_branch_of_tf1_is_named(tmp_path, monkeypatch):
    def build(x, variable):
        total = variable("total", noise(1, 3))
        tf.identity(tf.cond(x[0, 0] > 0, lambda: v1.assign_add(total, x) * x, lambda: x), name="y")

    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", False)
    for resources in (True, False):
        with pytest.raises(Error, match=r"'total' cannot be kept, as .* in a loop or a branch of TF1"):
            convert_model(checkpoint_of(build, tmp_path, resources=resources)[0], output="y")


@pytest.mark.parametrize("form", ["memory", "saved"])
def test_the_reference_starts_where_the_model_does(tmp_path, form):
    module = module_of("several_writes")
    with open_job(source_of(module, form, tmp_path)) as job:
        reference = job.source.reference({"x": np.float32}, ["y"], {})
        expected = [module.step(x)["y"] for x in FRAMES]
        for _ in range(2):
            for x, y in zip(FRAMES, expected, strict=True):
                assert_close(reference({"x": x})["y"], y)
            reference.reset_state()


@pytest.mark.parametrize(
    ("package", "form", "gru", "target"),
    [
        (keras, "memory", {}, "standard"),
        (keras, "memory", {}, "kernel"),
        (keras, "memory", {"unroll": True}, "standard"),
        (keras, "keras", {"recurrent_activation": "hard_sigmoid"}, "standard"),
        (keras, "export", {}, "standard"),
        (tf_keras, "h5", {}, "standard"),
        pytest.param(tf_keras, "export", {}, "standard", marks=pytest.mark.nightly),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
@pytest.mark.every_other
def test_stateful_keras_layer(tmp_path, package, form, gru, target):
    source = model = keras_model(package, batch=2, steps=4, stateful=True, **gru)
    if form != "memory":
        source = str(tmp_path / f"model.{form}")
        (model.export if form == "export" else model.save)(source)
    converted = convert_model(source, target=target)
    assert ("Loop" in operations(converted)) == ("recurrent_activation" in gru)
    assert_streams(converted, keras_model(package, **{**gru, "unroll": False})(X).numpy())


def test_stateful_layer_runs_on_the_native_primitive():
    assert "RNNSeq" in runtime_operations(convert_model(keras_model(keras, batch=2, steps=4, stateful=True)))


def test_a_layer_in_mid_stream_goes_on_from_there(tmp_path):
    model, (first, *others) = keras_model(keras, batch=2, steps=4, stateful=True), np.split(X, 3, axis=1)
    model(first)
    assert verify(model).passed
    assert_calls(convert_model(model), others, np.split(keras_model(keras)(X)[:, 4:], 2, axis=1), tmp_path)


@pytest.mark.parametrize("layer", ["LSTM", "SimpleRNN"])
def test_other_stateful_keras_layers(layer):
    def network(steps, **options):
        recurrent = getattr(keras.layers, layer)(6, return_sequences=True, **options)
        return randomised(keras.Sequential([keras.Input((steps, 5), 2), recurrent]))

    converted = convert_model(network(4, stateful=True))
    assert "RNNSeq" in runtime_operations(converted)
    assert_streams(converted, network(None)(X).numpy())


@pytest.mark.parametrize("layer", ["GRU", "LSTM"])
def test_a_layer_of_single_steps_that_is_called_twice(tmp_path, layer):
    x, recurrent = (
        keras.Input((1, 3), 1),
        getattr(keras.layers, layer)(3, stateful=True, unroll=True, return_sequences=True),
    )
    model, frames = randomised(keras.Model(x, recurrent(recurrent(x)))), [frame[None] for frame in FRAMES]
    assert_calls(convert_model(model), frames, [model(frame) for frame in frames], tmp_path)


def test_a_stateful_layer_that_is_cut_off_from_the_outputs():
    model = keras_model(keras, batch=2, steps=4, stateful=True)
    whole = keras.Model((plain := keras_model(keras)).input, plain.get_layer("gru").output)(X)
    assert_streams(convert_model(model, output="gru"), whole)
    assert verify(model, output="gru").passed


def test_ovc_keeps_a_stateful_layer_and_verify_catches_stock(tmp_path):
    model = keras_model(keras, batch=2, steps=4, stateful=True)
    model.export(str(tmp_path), verbose=False)
    for converted in (with_ovc(tmp_path), with_ovc(model)):
        assert "RNNSeq" in runtime_operations(converted)
        assert_streams(converted, keras_model(keras)(X).numpy())
    result = verify(tmp_path, ov.convert_model(tmp_path))
    assert result.verdict == "mismatch"
    assert "no state" in result.notes[0]
