"""With `stateful=True`, chunks give what the whole sequence gives, or the user is told which layer prevents it."""

import re

import keras
import nncf
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from checkout import ROOT, blocks
from nncf.quantization.range_estimator import RangeEstimatorParametersSet
from streams import causal, exported, gru, network, streamed
from user_models import assert_close, noise, operations, request_for

from ov_gru_frontend import Error, convert, convert_model

packages = pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "keras2"])


def gated_blocks(layers):
    def apply(x):
        x = gru(layers, 4)(x)
        for dilation in (1, 2, 4):
            gated = [
                causal(layers, dilation_rate=dilation, activation="tanh")(x),
                causal(layers, 2, activation="sigmoid")(x),
            ]
            x = layers.Add()([x, layers.Multiply()(gated)])
        return x

    return apply


def dual_path(layers):
    """A denoiser over [N, T, F, C]: both ways across frequency, then over time, between an encoder and a decoder."""

    def apply(x):
        encoded = layers.Conv2D(4, (2, 3), strides=(1, 2))(layers.ZeroPadding2D(((1, 0), (1, 1)))(x))
        encoded = layers.PReLU(shared_axes=[1, 2])(layers.BatchNormalization()(encoded))
        y = layers.LayerNormalization(axis=[-2, -1])(
            layers.TimeDistributed(layers.Bidirectional(gru(layers, 2)))(encoded)
        )
        y = layers.Reshape((-1, 4, 4))(gru(layers, 16)(layers.Reshape((-1, 16))(y)))
        return layers.Conv2DTranspose(2, (2, 3), strides=(1, 2), padding="same")(layers.Concatenate()([y, encoded]))

    return apply


def attending(layers):
    return lambda x: layers.Add()([x, layers.MultiHeadAttention(2, 2, name="culprit")(x, x)])


CAUSAL = {  # the layers, a frame's shape, and the number of states
    "dilated": (
        lambda L: [causal(L, dilation_rate=2), L.BatchNormalization(), gru(L), L.LayerNormalization()],
        (4,),
        2,
    ),
    "separable": (
        lambda L: [
            L.ZeroPadding1D((4, 0)),
            L.SeparableConv1D(5, 3, dilation_rate=2),
            L.ZeroPadding1D((2, 0)),
            L.DepthwiseConv1D(3),
        ],
        (4,),
        2,
    ),
    "two_dimensions": (
        lambda L: [
            *(L.ZeroPadding2D(((4, 0), (2, 2))), L.Conv2D(2, 3, dilation_rate=2), L.MaxPool2D((1, 2))),
            *(L.UpSampling2D((1, 2)), L.Reshape((-1, 16)), L.TimeDistributed(L.Dense(3)), gru(L)),
        ],
        (8, 1),
        2,
    ),
    "gated_blocks": (gated_blocks, (4,), 7),
    "dual_path": (dual_path, (8, 2), 3),
    "transposed": (lambda L: [gru(L), L.Conv1DTranspose(3, 5, strides=2), L.Cropping1D((0, 3)), gru(L)], (4,), 3),
    "delayed": (lambda L: [gru(L), lambda y: L.ZeroPadding1D((1, 0))(y[:, :-1]), gru(L)], (4,), 3),
    "grouped": (lambda L: [gru(L, 4), causal(L, dilation_rate=2, groups=2), gru(L)], (4,), 3),
    "cropped": (
        lambda L: [L.ZeroPadding1D(2), L.Conv1D(3, 3), L.Cropping1D((0, 2)), L.LSTM(3, return_sequences=True)],
        (4,),
        3,
    ),
}
IN_THE_WAY = {
    "same": (lambda L: L.Conv1D(3, 3, padding="same", name="culprit"), "'same' padding in time"),
    "dilated_same": (lambda L: L.Conv1D(3, 3, padding="same", dilation_rate=2, name="culprit"), "reads later frames"),
    "valid": (lambda L: L.Conv1D(3, 9, name="culprit"), "'valid' in time"),
    "stride": (lambda L: causal(L, strides=2, name="culprit"), "stride of 2"),
    "pooling": (lambda L: L.MaxPool1D(2, name="culprit"), "pools over time"),
    "global_pooling": (lambda L: L.GlobalAveragePooling1D(name="culprit"), "pools over time"),
    "attention": (attending, "as attention does"),
}


@packages
@pytest.mark.parametrize("name", CAUSAL)
@pytest.mark.in_turn("package")
@pytest.mark.every_other
def test_causal_layers(name, package):
    (build, shape, states), target = CAUSAL[name], "kernel" if package is keras else "standard"
    x = noise(2, 12, *shape)
    whole = network(package, build, shape, frames=12)(x).numpy()
    model = convert_model(network(package, build, shape), stateful=True, target=target)
    assert len(model.get_sinks()) == states
    assert "SpaceToBatch" not in operations(model)
    assert_close(streamed(model, x, (1, 2, 7)), whole)
    for frames in (1, 3):
        model = convert_model(exported(package, build, shape, frames=frames), stateful=True)
        assert_close(streamed(model, x[:1], 12 // frames), whole[:1])


def test_an_empty_chunk_behind_a_convolution_leaves_the_state():
    model, x = network(keras, lambda layers: [causal(layers), gru(layers)]), noise(2, 8, 4)
    assert_close(streamed(convert_model(model, stateful=True), x, (0, 3, 3)), model(x).numpy())


@pytest.mark.parametrize("target", ["standard", "kernel"])
@pytest.mark.every_other
def test_quantising_before_or_after(target):
    model, recordings = network(keras, gated_blocks), noise(4, 1, 24, 4)
    x = recordings[0]
    whole, halved = (
        convert_model(model, input={"x": [1, -1, 4]}),
        nncf.AdvancedQuantizationParameters(overflow_fix=nncf.OverflowFix.ENABLE),
    )
    before = nncf.quantize(whole, nncf.Dataset(list(recordings)), advanced_parameters=halved)
    then_streaming = convert_model(before, stateful=True, target=target)
    np.testing.assert_allclose(streamed(then_streaming, x, 24), request_for(before).infer(x)[0], atol=5e-2)

    frames = [{"x": one[:, t : t + 1], "nncf_reset_state": t == 0} for one in recordings for t in range(24)]
    ranges = nncf.AdvancedQuantizationParameters(
        activations_range_estimator_params=RangeEstimatorParametersSet.MINMAX, overflow_fix=nncf.OverflowFix.ENABLE
    )
    streaming = convert_model(model, stateful=True, target=target, input={"x": [1, 1, 4]})
    after = nncf.quantize(streaming, nncf.Dataset(frames), advanced_parameters=ranges)
    assert "FakeQuantize" in operations(after)
    np.testing.assert_allclose(streamed(after, x, 24), model(x).numpy(), atol=1e-1)


def test_the_manuals_recipe_for_quantising():
    """Without VNNI, the sums of its second convolution saturate unless the recipe prevents that."""
    x, layers = keras.Input((None, 4), name="features"), keras.layers
    front = [layers.Conv1D(16, 3, padding="causal", activation=name) for name in ("sigmoid", "tanh")]
    inner, streams = network(keras, lambda L: [*front, gru(L)]), noise(2, 50, 4)
    front[1].kernel.assign(0.1 * np.sign(front[1].kernel))
    names = {"model": convert_model(keras.Model(x, inner(x)), stateful=True, input=[1, 1, 4]), "streams": streams}
    exec(next(block for block in blocks(ROOT / "docs/streaming.md", "python") if "nncf" in block), names)
    np.testing.assert_allclose(streamed(names["quantised"], streams[:1], 50), inner(streams[:1]).numpy(), atol=1e-1)


@packages
@pytest.mark.every_other
def test_one_frame_of_an_open_model_is_followed_with_its_time_open(package):
    """At one frame, two samples of it look just like two of its bins."""

    def build(layers):
        return [layers.UpSampling1D(2), causal(layers), gru(layers)]

    x, model = noise(1, 6, 4), network(package, build)
    converted = convert_model(model, stateful=True, input={"x": [1, 1, 4]})
    assert converted.input(0).get_partial_shape().is_static
    assert_close(streamed(converted, x, 6), model(x).numpy())
    with pytest.raises(Error, match="fixed at one frame"):
        convert_model(exported(package, lambda layers: [gru(layers), *build(layers)], frames=1), stateful=True)


@packages
@pytest.mark.parametrize("layer", ["GRU", "LSTM", "SimpleRNN"])
@pytest.mark.in_turn("package")
def test_a_layer_that_is_unrolled_over_one_frame(package, layer):
    def build(layers, unroll=True):
        return [getattr(layers, layer)(3, return_sequences=True, unroll=unroll)]

    x, model = noise(1, 5, 4), network(package, build, frames=1, batch=1)
    whole = network(package, lambda layers: build(layers, False))(x).numpy()
    assert_close(streamed(convert_model(model, stateful=True), x, 5), whole)
    assert model.layers[-1].unroll
    if layer != "SimpleRNN":
        assert_close(streamed(convert_model(exported(package, build, frames=1), stateful=True), x, 5), whole)


def test_a_simple_rnn_that_was_exported_as_one_step_is_refused():
    def build(layers):
        return [causal(layers), layers.SimpleRNN(3, unroll=True, name="culprit")]

    with pytest.raises(Error, match=r"culprit.*one step of a cell that was not recognised"):
        convert_model(exported(keras, build, frames=1), stateful=True)


def test_a_step_whose_input_has_no_axis_of_time():
    cell, x = keras.layers.GRUCell(3), noise(2, 5, 4)
    whole = keras.layers.RNN(cell, return_sequences=True)(x).numpy()
    step = tf.function(lambda x: cell(x, [tf.zeros([tf.shape(x)[0], 3])])[0], [tf.TensorSpec([None, 4])])
    request = request_for(convert_model(step, stateful=True))
    for t in range(5):
        assert_close(request.infer(x[:, t])[0], whole[:, t])


@packages
@pytest.mark.parametrize("name", IN_THE_WAY)
@pytest.mark.in_turn("package")
def test_a_layer_in_the_way_is_refused_unless_it_may_see_each_chunk_by_itself(name, package):
    layer, reason = IN_THE_WAY[name]
    model, x = network(package, lambda layers: [gru(layers, 4), layer(layers)]), noise(2, 12, 4)
    with pytest.raises(Error, match=f"culprit.*{reason}.*--windowed.*in front of it streams, with --output"):
        convert_model(model, stateful=True)
    with pytest.warns(UserWarning, match=f"culprit.*one chunk at a time.*{reason}"):
        converted = convert_model(model, windowed=True)
    assert len(converted.get_sinks()) == 1
    assert_close(request_for(converted).infer(x)[0], model(x).numpy())


@pytest.mark.parametrize(("package", "form"), [(keras, "keras"), (keras, "export"), (tf_keras, "h5")])
@pytest.mark.parametrize("side", ["in front of", "behind"])
@pytest.mark.in_turn("side")
@pytest.mark.every_other
def test_the_cut_that_is_named_streams(ov_gru, package, form, side):
    def build(layers):
        if side == "behind":
            return [layers.Conv1D(4, 3, name="culprit"), causal(layers), gru(layers)]
        return [causal(layers), gru(layers), layers.Bidirectional(gru(layers), name="culprit")]

    model = network(package, build)
    model.export("m.export", verbose=False) if form == "export" else model.save(f"m.{form}")
    first = ov_gru(f"convert m.{form} --stateful")
    assert first.code == 2
    flags = re.search(f"culprit.*The part {side} it streams, with (.*)", first.err)[1]
    second = ov_gru(f"convert m.{form} --stateful --verify --output_model cut {flags}")
    assert second.code == 0, second.out + second.err
    assert "Warning" not in second.out


@packages
@pytest.mark.every_other
def test_a_backward_layer_is_refused_at_one_frame_too(package):
    def build(layers):
        return [gru(layers), layers.Bidirectional(gru(layers), name="culprit")]

    for source in (network(package, build, frames=1, batch=1), exported(package, build, frames=1)):
        with pytest.raises(Error, match=r"culprit.*runs backward"):
            convert_model(source, stateful=True)


def test_a_stateful_layer_behind_a_convolution(tmp_path):
    def build(layers, stateful=True):
        return [causal(layers), gru(layers, stateful=stateful)]

    x, model = noise(1, 6, 4), network(keras, build, frames=1, batch=1)
    result = convert(model, tmp_path, stateful=True, verify=True)
    assert len(result.states) == 2
    assert_close(streamed(result.ir, x, 6), network(keras, lambda layers: build(layers, False))(x).numpy())


@pytest.mark.parametrize("padding", ["causal", "same", "valid"])
@pytest.mark.parametrize("shape", [[-1, -1, 4], [1, -1, 4], [1, 9, 4]], ids=str)
@pytest.mark.in_turn("padding")
def test_a_dilated_convolution_between_recurrences_without_streaming(shape, padding):
    model = network(keras, lambda L: [gru(L), L.Conv1D(4, 2, padding=padding, dilation_rate=3), gru(L)])
    converted = convert_model(model, input={"x": shape})
    assert not {"Identity", "SpaceToBatch"} & {*operations(converted)}
    request = request_for(converted)
    for frames in (9, 10, 11) if shape[1] < 0 else (9,):
        x = noise(1, frames, 4)
        assert_close(request.infer(x)[0], model(x).numpy())


def test_a_grouped_and_dilated_convolution_without_streaming():
    model, x = network(keras, lambda L: [gru(L, 4), causal(L, dilation_rate=2, groups=2)]), noise(2, 9, 4)
    assert_close(request_for(convert_model(model)).infer(x)[0], model(x).numpy())
