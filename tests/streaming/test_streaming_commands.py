"""What the commands do with a streaming model: its states, as ports too, and `verify` against a whole sequence."""

import json
from itertools import product

import keras
import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
import tf_keras
from streams import causal, delayed, exported, gru, network
from user_models import assert_close, gru_loop, noise, request_for

from ov_gru_frontend import Error, benchmark, compile_model, convert, convert_model, inspect, verify
from ov_gru_frontend.openvino_glue.library import core_with_plugin

ONE_FRAME = {"x": [1, 1, 4]}
LSTM = keras.layers.LSTM(3)


def spotter(layers):
    return [
        causal(layers, dilation_rate=2, name="front"),
        layers.LSTM(5, return_sequences=True, name="memory"),
        gru(layers),
    ]


def test_inspect_lists_the_states(ov_gru):
    network(keras, spotter).save("m.keras")
    states = json.loads(ov_gru("inspect m.keras --stateful --json").out)["states"]
    assert [(state["shape"], state["bytes"]) for state in states] == [
        ("[?,4,4]", 64),
        ("[?,5]", 20),
        ("[?,5]", 20),
        ("[?,3]", 12),
    ]
    assert [state["name"] for state in states] == [f"gru_state_{number}" for number in range(4)]
    assert "front" in states[0]["layer"] and "memory" in states[1]["layer"]
    assert "gru_state_3_out" in ov_gru("inspect m.keras --explicit_state").out
    assert inspect("m.keras").states == ()


def per_bin(x):
    return gru_loop(delayed(tf.reshape(tf.transpose(x, [0, 2, 1, 3]), [-1, tf.shape(x)[1], 2]), 1))


@pytest.mark.parametrize(
    ("body", "shape", "expected"),
    [
        (per_bin, [None, None, 5, 2], [(15, 1, 2), (15, 6)]),
        (per_bin, [2, None, 5, 2], [(10, 1, 2), (10, 6)]),
        (lambda x: delayed(x, 0), [None, None], [(1, 3)]),
    ],
    ids=["row_for_each_bin", "fixed_batch", "batch_last"],
)
def test_the_zeros_that_start_three_streams(body, shape, expected):
    function = tf.function(body, [tf.TensorSpec(shape)], autograph=False)
    assert [state.zeros(3).shape for state in inspect(function, explicit_state=True).states] == expected
    assert verify(function, explicit_state=True).passed


def test_a_state_whose_other_sizes_are_open_has_no_zeros():
    function = tf.function(lambda x: delayed(x, 1), [tf.TensorSpec([None, None, None])], autograph=False)
    (state,) = inspect(function, explicit_state=True).states
    with pytest.raises(Error, match="is open"):
        state.zeros(3)


def started_by_a_constant(x):
    return LSTM(x[..., 0], initial_state=[tf.ones([tf.shape(x)[0], 3])] * 2)


@pytest.mark.parametrize("target", ["standard", "kernel"])
@pytest.mark.parametrize("body", [per_bin, started_by_a_constant])
@pytest.mark.in_turn("target")
def test_a_state_with_other_rows_is_an_error_that_spoils_no_later_call(tmp_path, body, target):
    function = tf.function(body, [tf.TensorSpec([None, None, 5, 2], name="x")], autograph=False)
    result, x = convert(function, tmp_path, explicit_state=True, target=target), noise(2, 1, 5, 2)
    good, more = ({"x": noise(n, 1, 5, 2)} | {state.input: state.zeros(n) for state in result.states} for n in (2, 3))
    plain = core_with_plugin().compile_model(result.ir, "CPU", {"INFERENCE_PRECISION_HINT": "f32", "NUM_STREAMS": 0})
    is_one_node = (body, target) == (per_bin, "kernel")
    for call in (plain, compile_model(function, explicit_state=True, target=target)):
        for state, rows in product(result.states, (0, 1, 40)):
            assert_close(call(good)[0], function(x).numpy())
            with pytest.raises(
                RuntimeError, match="expected .*axis 0" if is_one_node else "each state must have the rows"
            ):
                call(more | {state.input: np.zeros((rows, *state.stream_shape[1:]), "f")})


@pytest.mark.parametrize("target", ["standard", "kernel"])
@pytest.mark.every_other
def test_explicit_states_serve_streams_that_begin_at_different_times(tmp_path, target):
    x, start = keras.Input((None, 4), name="x"), keras.Input((3,), name="start")
    model = keras.Model([x, start], gru(keras.layers)(causal(keras.layers)(x), initial_state=start))
    result = convert(model, tmp_path, explicit_state=True, target=target, verify=True)
    assert [state.name for state in result.states] == ["gru_state_0", "gru_state_1", "gru_state_1_started"]
    request, frames, starts = request_for(result.ir), noise(2, 8, 4), noise(2, 3)
    assert not request.query_state()
    states, results = {state.input: state.zeros(2) for state in result.states}, []
    for t in range(8):
        for value in states.values() if t == 3 else ():
            value[1] = 0
        outputs = request.infer({"x": frames[:, t : t + 1], "start": starts, **states})
        states = {state.input: outputs[state.output] for state in result.states}
        results.append(outputs[0])
    joined = np.concatenate(results, 1)
    assert_close(joined[:1], model([frames[:1], starts[:1]]).numpy())
    assert_close(joined[1:, 3:], model([frames[1:, 3:], starts[1:]]).numpy())
    assert verify(model, result.ir, target=target).passed


@pytest.mark.parametrize("shape", [[1, 1, 4], [2, 1, 4], [2, -1, 4]], ids=str)
@pytest.mark.every_other
def test_explicit_states_have_the_rows_of_a_fixed_batch(shape):
    model = network(keras, spotter)
    states = convert_model(model, explicit_state=True, input={"x": shape}).inputs[1:]
    assert [[*port.shape] for port in states] == [[shape[0], *sizes] for sizes in ([4, 4], [5], [5], [3])]
    assert verify(model, explicit_state=True, input={"x": shape}).passed


def test_a_fed_initial_state_whose_width_is_open():
    layer, x, start = gru(keras.layers), noise(2, 6, 4), noise(2, 3)
    whole = layer(x, initial_state=start).numpy()
    specs = [tf.TensorSpec([None, None, 4], name="x"), tf.TensorSpec([None, None], name="start")]
    function = tf.function(lambda x, start: layer(x, initial_state=start), specs)
    request = request_for(convert_model(function, stateful=True, input={"x": [2, -1, 4], "start": [2, -1]}))
    assert_close(np.concatenate([request.infer([chunk, start])[0] for chunk in np.split(x, 3, 1)], 1), whole)


def test_a_models_own_variables_become_ports_too():
    ring, layer = tf.Variable(noise(1, 2, 4)), keras.layers.Conv1D(3, 3)
    layer.build((1, 3, 4))

    def frame(x):
        window = tf.concat([ring, x], 1)
        ring.assign(window[:, 1:])
        return layer(window)

    function = tf.function(frame, [tf.TensorSpec([1, 1, 4])])
    result = inspect(function, explicit_state=True)
    assert [state.input for state in result.states] == ["layer_state_0_in", "layer_state_0_started_in"]
    assert result.warnings == ()
    assert verify(function, explicit_state=True).passed


def test_initial_states_that_are_split_from_one_input():
    first, second = (keras.layers.GRU(4, return_sequences=True) for _ in range(2))

    def stacked(x, h):
        a, b = tf.split(h, 2, 1)
        return second(first(x, initial_state=a), initial_state=b)

    stacked(noise(2, 1, 4), noise(2, 8))
    assert verify(
        tf.function(stacked, [tf.TensorSpec([None, None, 4]), tf.TensorSpec([None, 8])]), stateful=True
    ).passed


def test_benchmark_feeds_explicit_states():
    result = benchmark(network(tf_keras, spotter), explicit_state=True, input=ONE_FRAME, seconds=0.05)
    assert result.agree and list(result.shapes) == ["x"]


@pytest.mark.parametrize(
    ("frames", "options"), [(None, {"input": ONE_FRAME}), (1, {}), (3, {})], ids=["by_input", "own", "three"]
)
@pytest.mark.every_other
def test_verify_compares_fixed_chunks_with_a_whole_sequence(monkeypatch, frames, options):
    model = network(keras, spotter, frames=frames)
    result = verify(model, stateful=True, **options)
    assert result.passed and result.outputs[-1].name.endswith("(in chunks)")
    assert result.samples[-1]["x"][1] >= 24
    monkeypatch.setattr("ov_gru_frontend.streaming.attaching.add_buffer", lambda *_: None)
    assert verify(model, stateful=True, **options).verdict == "mismatch"


def test_verify_sees_ir_whose_convolution_has_no_buffer(monkeypatch):
    model = network(keras, spotter)
    with monkeypatch.context() as patch:
        patch.setattr("ov_gru_frontend.streaming.attaching.add_buffer", lambda *_: None)
        old = convert_model(model, stateful=True, input=ONE_FRAME)
    result = verify(model, old)
    assert result.verdict == "mismatch" and "Convert it again" in result.notes[0]


def test_the_whole_sequence_is_longer_than_what_the_model_remembers():
    result = verify(network(keras, lambda layers: [causal(layers, dilation_rate=40)]), stateful=True)
    assert result.passed and result.samples[-1]["x"][1] > 160


def test_given_data_may_be_the_whole_sequence():
    model = network(keras, spotter, frames=2)
    result = verify(model, stateful=True, data={"x": noise(3, 10, 4)})
    assert result.passed and [sample["x"] for sample in result.samples] == [[3, 2, 4], [3, 10, 4]]
    with pytest.raises(Error, match="no whole number of chunks of 2"):
        verify(model, stateful=True, data={"x": noise(3, 9, 4)})


def test_a_graph_with_its_length_built_in_is_unverified():
    result = verify(exported(keras, spotter, frames=1), stateful=True)
    assert result.verdict == "unverified" and "fixed number of frames" in result.notes[-1]
    assert all(output.scaled_error < result.tolerance for output in result.outputs)


@pytest.mark.parametrize("options", [{}, {"input": {"x": [1, 4, 4]}}], ids=["open", "fixed"])
@pytest.mark.every_other
def test_a_windowed_model_is_never_a_match(tmp_path, options):
    model = network(keras, lambda layers: [layers.Conv1D(4, 3, padding="same", name="culprit"), gru(layers)])
    conversion = convert(model, tmp_path, windowed=True, strict=True, **options)
    assert "culprit" in conversion.warnings[0]
    for result in (verify(model, windowed=True, **options), verify(model, conversion.ir)):
        assert result.verdict == "mismatch" and "chunks do not" in result.notes[0] and "culprit" in result.notes[-1]
    with pytest.raises(Error, match="does not match"):
        convert(model, tmp_path / "other", windowed=True, verify=True, **options)


@pytest.mark.parametrize("flag", ["--stateful", "--explicit_state"])
@pytest.mark.every_other
def test_each_command_refuses_a_layer_in_the_way_unless_windowed(ov_gru, flag):
    network(keras, lambda layers: [gru(layers), layers.Conv1D(4, 3, padding="same", name="culprit")]).save("m.keras")
    for command in ("convert", "inspect", "benchmark --seconds 0.05"):
        refused, windowed = (ov_gru(f"{command} m.keras {flag} {more}") for more in ("", "--windowed"))
        assert refused.code == 2 and "culprit" in refused.err and "--windowed" in refused.err
        assert windowed.code == 0 and "culprit" in windowed.out + windowed.err


def test_nor_where_the_chunks_happen_to_fit():
    model = network(keras, lambda layers: [layers.MaxPool1D(2, name="culprit"), gru(layers)], frames=4)
    result = verify(model, windowed=True)
    assert result.verdict == "unverified" and "culprit" in result.notes[-1]


def test_saved_ir_has_no_labels(tmp_path):
    ov.save_model(convert_model(network(keras, spotter), stateful=True), tmp_path / "m.xml")
    assert "ov_gru_origin" not in (tmp_path / "m.xml").read_text()
