"""Small models of the kinds that users bring, and ways to run them."""

from contextlib import contextmanager

import nncf
import numpy as np
import openvino as ov
import tensorflow as tf

from ov_gru_frontend import extension_path
from ov_gru_frontend.openvino_glue.library import core_with_plugin

v1 = tf.compat.v1
FEATURES, HIDDEN = 5, 6
# As the manual has it. By NNCF's default, 8-bit sums saturate on a processor without VNNI.
ON_ANY_PROCESSOR = {"advanced_parameters": nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE)}


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def randomised(model):
    model.set_weights([0.5 * noise(*weights.shape, seed=seed) for seed, weights in enumerate(model.get_weights())])
    return model


def keras_model(keras, *, batch=None, steps=None, **gru):
    """features → gru → scores"""
    features = keras.Input((steps, FEATURES), batch, name="features")
    states = keras.layers.GRU(HIDDEN, **{"return_sequences": True, "name": "gru", **gru})(features)
    return randomised(keras.Model(features, keras.layers.Dense(2, name="scores")(states)))


def gru_loop(x, weights=tf.constant, candidate=tf.tanh):
    """Every state, [N, T, H], of a hand-written GRU over x [N, T, I]."""
    size = x.shape[-1] + HIDDEN
    gates, kernel = weights(0.4 * noise(size, 2 * HIDDEN)), weights(0.4 * noise(size, HIDDEN))

    def step(h, x_t):
        r, z = tf.split(tf.sigmoid(tf.concat([x_t, h], 1) @ gates), 2, axis=1)
        return z * h + (1 - z) * candidate(tf.concat([x_t, r * h], 1) @ kernel)

    return tf.transpose(tf.scan(step, tf.transpose(x, [1, 0, 2]), tf.zeros([tf.shape(x)[0], HIDDEN])), [1, 0, 2])


@contextmanager
def old_control_flow():
    v1.disable_control_flow_v2()
    try:
        yield
    finally:
        v1.enable_control_flow_v2()


def graph_of(build):
    with tf.Graph().as_default() as graph:
        build()
    return graph


def plain_graph(**loop):
    """x → scaled → states → last"""
    x = v1.placeholder(tf.float32, [None, None, FEATURES], name="x")
    states = tf.identity(gru_loop(tf.multiply(x, 2.0, name="scaled"), **loop), name="states")
    tf.identity(states[:, -1], name="last")


def speech_graph():
    """An audio front end that OpenVINO has no operations for, and a keep rate."""
    audio, rate = tf.audio.decode_wav(v1.placeholder(tf.string, [], name="wav"), 1)
    spectrogram = tf.raw_ops.AudioSpectrogram(input=audio, window_size=480, stride=160)
    features = tf.reshape(tf.raw_ops.Mfcc(spectrogram=spectrogram, sample_rate=rate), [-1, 20, 13])
    kept = gru_loop(features)[:, -1] * v1.placeholder(tf.float32, [], name="keep_rate")
    tf.nn.softmax(kept, name="probabilities")


def frozen(build):
    """Less the loops' unused outputs, as freezing leaves a graph."""
    graph_def = graph_of(build).as_graph_def()
    return v1.graph_util.extract_sub_graph(graph_def, [node.name for node in graph_def.node if "/" not in node.name])


def write_graph(build, path):
    path.write_bytes(frozen(build).SerializeToString())
    return path


def write_checkpoint(prefix, **save):
    with graph_of(lambda: plain_graph(weights=v1.Variable)).as_default(), v1.Session() as session:
        session.run(v1.global_variables_initializer())
        v1.train.Saver().save(session, str(prefix), **save)


def in_tensorflow(build, outputs, feed):
    with v1.Session(graph=graph_of(build)) as session:
        return session.run(outputs, feed)


def with_ovc(source, **options):
    return ov.convert_model(source, extension=str(extension_path()), **options)


def request_for(model):
    model = model if isinstance(model, ov.Model) else core_with_plugin().read_model(model)
    return core_with_plugin().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"}).create_infer_request()


def assert_close(actual, expected):
    assert actual.shape == tuple(expected.shape)
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)


def operations(model):
    return [node.get_type_name() for node in model.get_ordered_ops()]


def runtime_operations(model):
    nodes = request_for(model).get_compiled_model().get_runtime_model().get_ops()
    return [node.get_rt_info()["layerType"].astype(str) for node in nodes]
