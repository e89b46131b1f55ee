"""A size that a graph was exported with is changed only where that is right, by `input` or by `model.reshape`."""

import tempfile
from pathlib import Path

import keras
import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
import tensorflow as tf
import tf_keras
from user_models import (
    FEATURES,
    assert_close,
    gru_loop,
    keras_model,
    noise,
    old_control_flow,
    operations,
    request_for,
    runtime_operations,
    v1,
    with_ovc,
    write_graph,
)

from ov_gru_frontend import Error, convert_model, extension_path, fuse, verify

STEPS = 6


def over_the_shape(x):
    """A GRU that takes its number of steps from its input, also where that is static."""
    weights = 0.4 * noise(FEATURES + 3, 9)

    def step(t, h, outputs):
        r, z = tf.split(tf.sigmoid(tf.concat([x[:, t], h], 1) @ weights[:, :6]), 2, 1)
        h = z * h + (1 - z) * tf.tanh(tf.concat([x[:, t], r * h], 1) @ weights[:, 6:])
        return t + 1, h, outputs.write(t, h)

    rows, steps, _ = tf.unstack(tf.raw_ops.Shape(input=x))
    start = 0, tf.zeros([rows, 3]), tf.TensorArray(tf.float32, steps)
    return tf.transpose(tf.while_loop(lambda t, *_: t < steps, step, start)[2].stack(), [1, 0, 2])


FREE = {
    "every_step": over_the_shape,
    "last_step": lambda x: over_the_shape(x)[:, -1],
    "mean": lambda x: tf.reduce_mean(over_the_shape(x[:, :-1]), 1),
    "rows_of_steps": lambda x: tf.reshape(over_the_shape(x), [-1, 3]) @ noise(3, 2),
    "convolution": lambda x: over_the_shape(tf.nn.conv1d(x, noise(3, FEATURES, FEATURES), 2, "SAME")),
}
BUILT_IN = {
    "bound": gru_loop,
    "index": lambda x: over_the_shape(x)[:, x.shape[1] - 1],
    "tail": lambda x: over_the_shape(x)[:, x.shape[1] - 1 :],
    "half": lambda x: over_the_shape(x[:, : x.shape[1] // 2]),
    "capped": lambda x: x[:, : tf.minimum(tf.raw_ops.Shape(input=x)[1], x.shape[1])],
    "divisor": lambda x: tf.reduce_sum(over_the_shape(x), 1) / x.shape[1],
    "idle_reshape": lambda x: over_the_shape(tf.reshape(x, [-1, x.shape[1], FEATURES])),
    "flatten": lambda x: tf.reshape(over_the_shape(x), [-1, 3 * x.shape[1]]),
    "places": lambda x: x + tf.range(x.shape[1], dtype=tf.float32)[:, None],
    "flat_index": lambda x: tf.gather(tf.reshape(x, [-1, FEATURES]), tf.range(tf.shape(x)[0]) * x.shape[1]),
    "rows_and_index": lambda x: tf.gather_nd(x, tf.stack([r := tf.range(tf.shape(x)[0]), 0 * r + x.shape[1] - 1], 1)),
    "scale": lambda x: tf.reduce_max(x, 1) / x.shape[1],
    "crop": lambda x: tf.pad(x, [[0, 0], [2, 0], [0, 0]])[:, -x.shape[1] :],
    "repeat": lambda x: tf.tile(tf.reduce_max(x, 1, keepdims=True), [1, x.shape[1], 1]),
    "filled_up": lambda x: tf.pad(x, [[0, 0], [0, 20 - x.shape[1]], [0, 0]]),
    "last_by_comparing": lambda x: x * tf.cast(tf.equal(tf.range(tf.shape(x)[1]), x.shape[1] - 1), x.dtype)[:, None],
    "split": lambda x: tf.add_n(tf.split(x, x.shape[1], 1)),
    "pool": lambda x: tf.reshape(tf.nn.max_pool1d(x, x.shape[1], x.shape[1], "VALID"), [-1, FEATURES]),
}


def exported(function, folder, rows=None):
    def build():
        x = v1.placeholder(tf.float32, [rows, STEPS, FEATURES], "x")
        with tf.name_scope("net"):
            y = function(x)
        tf.identity(y, "y")

    return write_graph(build, folder / "model.pb")


def fused(source):
    fuse(model := ov.convert_model(source))
    return model


def reshaped(model, shape, folder):
    ov.save_model(model, xml := Path(tempfile.mkdtemp(dir=folder), "model.xml"), compress_to_fp16=False)
    core = ov.Core()
    core.add_extension(extension_path())
    (model := core.read_model(xml)).reshape(shape)
    return model


@pytest.mark.parametrize("name", FREE)
@pytest.mark.every_other
def test_a_size_that_nothing_has_built_in_changes(tmp_path, name):
    path, x = exported(FREE[name], tmp_path), noise(2, 2 * STEPS, FEATURES)
    models = [convert(path, input=[list(x.shape)]) for convert in (convert_model, with_ovc)]
    models += [reshaped(convert_model(path, target=target), x.shape, tmp_path) for target in ("standard", "kernel")]
    for model in [*models, convert_model(path, input=[[-1, -1, FEATURES]])]:
        assert_close(request_for(model).infer(x)[0], FREE[name](tf.constant(x)))


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_size_that_may_be_built_in_is_refused(tmp_path, name):
    path = exported(BUILT_IN[name], tmp_path, rows=2 if name == "bound" else None)
    for steps in (2 * STEPS, -1):
        with pytest.raises(Error, match=r"takes 'x:0' as \[.,6,5\].*built in"):
            convert_model(path, input={"x:0": [2, steps, FEATURES]})
    with pytest.raises(Exception, match=r"built in|broadcast|inconsistent"):
        with_ovc(path, input={"x:0": [2, 2 * STEPS, FEATURES]})
    x = noise(2, STEPS, FEATURES)
    for model in (convert_model(path), convert_model(path, target="kernel"), with_ovc(path)):
        assert_close(request_for(model).infer(x)[0], BUILT_IN[name](tf.constant(x)))
        for shape in ([2, 2 * STEPS, FEATURES], [2 * STEPS, 1, FEATURES]):
            with pytest.raises(RuntimeError):
                reshaped(model, shape, tmp_path)


def test_what_fuse_drops_as_idle_is_pinned(tmp_path):
    model = fused(exported(BUILT_IN["idle_reshape"], tmp_path))
    with pytest.raises(RuntimeError, match="has the size 6 on axis 1 built in"):
        model.reshape([2, 2 * STEPS, FEATURES])


def test_a_pinned_size_that_is_opened_is_checked_in_each_call(tmp_path):
    request = request_for(reshaped(convert_model(exported(BUILT_IN["index"], tmp_path)), [-1, -1, FEATURES], tmp_path))
    request.start_async(noise(2, STEPS + 1, FEATURES))
    with pytest.raises(RuntimeError):
        request.wait()


def test_a_batch_in_front_of_a_product_is_pinned():
    x = ops.parameter([2, 4])
    y = ops.matmul(x, noise(4, 3), False, False)
    model = convert_model(ov.Model([ops.divide(ops.reduce_sum(y, 0), np.float32(2))], [x]))
    with pytest.raises(RuntimeError, match="built in"):
        model.reshape([4, 4])


def test_a_pin_costs_nothing_and_outlasts_another_conversion(tmp_path):
    for rows in (1, None):
        pinned = convert_model(exported(BUILT_IN["idle_reshape"], tmp_path, rows))
        for model in (pinned, again := convert_model(pinned, target="kernel")):
            assert operations(model).count("VariadicSplit") == 1
            assert "Split" not in runtime_operations(model)
        with pytest.raises(Error, match="built in"):
            convert_model(again, input=[[1, -1, FEATURES]])


def test_the_width_of_an_input_needs_no_pin():
    assert "VariadicSplit" not in operations(convert_model(keras_model(keras)))


def test_an_export_of_keras_is_refused_and_its_file_is_traced_anew(tmp_path):
    model, x = keras_model(tf_keras, batch=1, steps=STEPS, return_sequences=False), noise(1, 9, FEATURES)
    for name in ("saved", "model.h5"):
        model.save(tmp_path / name)
    longer = convert_model(tmp_path / "model.h5", input=[list(x.shape)])
    assert_close(request_for(longer).infer(x)[0], keras_model(tf_keras, return_sequences=False)(x))
    for call in (convert_model, with_ovc, verify, lambda path, input: verify(path, longer)):
        with pytest.raises(Error, match="built in"):
            call(tmp_path / "saved", input=[list(x.shape)])


def test_a_cut_has_the_sizes_of_its_tensor_built_in(tmp_path):
    with old_control_flow():
        path = exported(lambda x: BUILT_IN["index"](tf.negative(x, "inner")), tmp_path)
    with pytest.raises(Error, match="built in"):
        convert_model(path, input={"net/inner:0": [1, 9, FEATURES]})


def test_the_lengths_of_a_sequence_operation_are_built_in():
    x = ops.parameter([1, STEPS, FEATURES], name="x")
    operands = noise(1, 1, 2), np.int32([STEPS]), noise(1, 6, FEATURES), noise(1, 6, 2), noise(1, 6)
    model = ov.Model([ops.gru_sequence(x, *operands, 2, "forward").output(1)], [x])
    with pytest.raises(Error, match="built in"):
        convert_model(model, input=[[1, 9, FEATURES]])


@pytest.mark.parametrize(("own", "other"), [((1, 1), (1, 12)), ((1, 6), (2, 3))])
def test_a_reshape_to_constants_pins_sizes_that_would_fit_it(own, other):
    layers = [tf_keras.Input((own[1], FEATURES), own[0]), tf_keras.layers.Dense(4), tf_keras.layers.GRU(3)]
    with pytest.raises(RuntimeError, match="built in"):
        convert_model(tf_keras.Sequential(layers)).reshape([*other, FEATURES])


def test_ovc_knows_the_inputs_that_a_signature_has_renamed(tmp_path):
    def serve(x, y):
        return x[:, x.shape[1] - 1] + y[:, -1]

    specs = [tf.TensorSpec([1, STEPS, 2], name="x"), tf.TensorSpec([1, None, 2], name="y")]
    tf.saved_model.save(
        tf.Module(), tmp_path, traced := tf.function(serve, autograph=False).get_concrete_function(*specs)
    )
    for source in (tmp_path, traced):
        with pytest.raises(Error, match="built in"):
            with_ovc(source, input={"x": [1, 9, 2], "y": [1, 9, 2]})
        x, y = noise(1, STEPS, 2), noise(1, 9, 2)
        model = with_ovc(source, input={"x": [*x.shape], "y": [*y.shape]})
        assert_close(request_for(model).infer({"x": x, "y": y})[0], serve(x, y))


def test_a_size_of_one_is_changed_only_if_it_is_a_batch():
    x = ops.parameter([1, 1, FEATURES], name="x")
    with pytest.raises(Error, match="built in"):
        convert_model(ov.Model([ops.cum_sum(x, np.int32(1))], [x]), input=[[1, 9, FEATURES]])

    def time_major(rows):
        x, h = ops.parameter([STEPS, rows, FEATURES], name="x"), ops.parameter([1, rows, 2], name="h")
        lengths = ops.broadcast(np.int32(STEPS), ops.gather(ops.shape_of(x), [1], 0))
        operands = *(ops.transpose(value, [1, 0, 2]) for value in (x, h)), lengths
        node = ops.gru_sequence(*operands, noise(1, 6, FEATURES), noise(1, 6, 2), noise(1, 6), 2, "forward")
        return ov.Model([node.output(1)], [x, h])

    inputs = {"x": noise(STEPS, 3, FEATURES), "h": noise(1, 3, 2)}
    model = convert_model(time_major(1), input={name: [*value.shape] for name, value in inputs.items()})
    assert_close(request_for(model).infer(inputs)[0], request_for(time_major(3)).infer(inputs)[0])


def test_each_of_two_sizes_that_change_is_proven():
    x = ops.parameter([2, STEPS, FEATURES], name="x")
    with pytest.raises(Error, match="built in"):
        convert_model(ov.Model([ops.add(x, noise(2, 1, FEATURES))], [x]), input=[[1, 9, FEATURES]])
