"""Models that the GPU device gets wrong as they are, or cannot compile. Converted, they are right."""

import keras
import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
from bare_models import F32, HIDDEN, WIDTH, assert_same_on_gpu, loop_of, noise, runtime_layers, sequence
from checkout import EXAMPLE
from common.gpu_faults import FAULTS
from common.settings import plain_core

import ov_gru_frontend
from ov_gru_frontend import convert_model

pytestmark = pytest.mark.gpu
FINAL, EVERY_STEP = slice(-1, None), slice(1)


def check(original, all_sizes, **options):
    ov.save_model(convert_model(original.clone(), **options), "model.xml", compress_to_fp16=False)
    assert_same_on_gpu("model.xml", original, [[noise(*sizes, WIDTH)] for sizes in all_sizes])


@pytest.mark.parametrize(
    ("kind", "sizes", "outputs"),
    [
        ("reset_after", (-1, -1), slice(None)),
        ("reset_after", (1, -1), slice(None)),
        ("reset_after", (2, 20), FINAL),
        ("reset_before", (2, 20), slice(None)),
        pytest.param("lstm", (2, 20), FINAL, marks=pytest.mark.nightly),
        pytest.param("rnn", (1, 20), FINAL, marks=pytest.mark.nightly),
    ],
)
def test_a_sequence(kind, sizes, outputs):
    calls = [[own if own > 0 else size for own, size in zip(sizes, call, strict=True)] for call in ((3, 7), (1, 1))]
    check(sequence(kind, sizes, outputs), calls * 2)


@pytest.mark.parametrize("sizes", [(3, 17), pytest.param((1, -1), marks=pytest.mark.nightly)], ids=str)
def test_a_sequence_that_reads_the_steps_and_the_state_of_another(sizes):
    first = sequence("reset_before", sizes)
    steps, state = (result.input_value(0) for result in first.get_results())
    weights = noise(1, 3 * HIDDEN, HIDDEN), -noise(1, 3 * HIDDEN, HIDDEN), noise(1, 3 * HIDDEN)
    lengths = steps.get_node().input_value(2)
    second = ops.gru_sequence(ops.squeeze(steps, 1), state, lengths, *weights, HIDDEN, "forward")
    check(ov.Model(second.outputs(), first.get_parameters()), [(sizes[0], 17)] * 2)


@pytest.mark.parametrize("sizes", [(2, 17), (1, -1)], ids=str)
def test_a_final_state_as_the_output(sizes):
    model = sequence("lstm", sizes, slice(1, 2))
    state = ops.squeeze(model.get_result().input_value(0), 1)
    check(ov.Model([state], model.get_parameters()).clone(), [(sizes[0], 17)] * 2)


@pytest.mark.nightly
def test_a_decoder_that_is_reshaped_later():
    """The guard on the encoder's final state then folds away."""
    x = keras.Input([None, WIDTH])
    _, *states = keras.layers.LSTM(HIDDEN, return_state=True)(x)
    original = keras.Model(x, keras.layers.LSTM(HIDDEN)(x, initial_state=states))
    (model := convert_model(original)).reshape([2, 17, WIDTH])
    actual = plain_core().compile_model(model, "GPU", F32)(noise(2, 17, WIDTH))[0]
    np.testing.assert_allclose(actual, original(noise(2, 17, WIDTH)), 1e-4, 1e-4)


def test_a_static_lstm_avoids_its_primitive():
    """That is right in software, and gives NaN on NVIDIA's OpenCL."""
    original = sequence("lstm", (2, 3))
    assert "LSTM_Seq" in runtime_layers(original, "GPU")
    assert "LSTM_Seq" not in runtime_layers(convert_model(original), "GPU")


def test_an_output_is_not_written_in_parts():
    """Only a device that runs kernels out of order shows the wrong numbers."""
    layers = runtime_layers(convert_model(sequence("reset_before", (2, 3), EVERY_STEP)), "GPU")
    assert "Gather" in layers[layers.index("Concat") :]


def test_no_rows_and_no_steps():
    check(sequence("reset_after", (-1, -1), EVERY_STEP, "reverse"), [(2, 0), (3, 4), (0, 3), (1, 1), (0, 0), (3, 4)])


def test_no_steps_at_a_batch_of_one():
    check(sequence("reset_after", (1, -1), EVERY_STEP), [(1, 0), (1, 4), (1, 0)], device="GPU")


@pytest.mark.parametrize("steps", [0, 4, 18], ids=["none", "unrolled", "even"])
def test_a_static_loop(steps):
    original = loop_of(lambda h: ops.sin(h + ops.matmul(h, noise(6, 6) / 4, False, False)), steps)
    assert_same_on_gpu(convert_model(original.clone()), original, [[noise(2, 6)]] * 3)


def test_more_steps_by_a_fed_trip_count():
    count, x, h = ops.parameter([], np.int64), ops.parameter([2, WIDTH]), ops.parameter([2, WIDTH])
    results = [ops.result(value) for value in (ops.constant(True), ops.sin(h), ops.unsqueeze(ops.abs(h), 0))]
    loop = ops.loop(count, ops.constant(True))
    loop.set_function(ov.Model(results, [h]))
    loop.set_special_body_ports([-1, 0])
    loop.set_merged_input(h, x.output(0), results[1].output(0))
    steps = loop.get_concatenated_slices(results[2].output(0), 0, 1, 1, -1, 0)
    loop.validate_and_infer_types()
    original = ov.Model([steps], [count, x])
    calls = [[np.array(number), noise(2, WIDTH)] for number in (1, 3, 900, 2)]
    assert_same_on_gpu(convert_model(original.clone()), original, calls)


def test_a_static_list_as_an_output():
    original, calls = FAULTS["widening_list"].shown_by()
    original.reshape([1, 3, 4])
    assert_same_on_gpu(convert_model(original.clone()), original, [calls[2], [calls[2][0] / 2]])


def test_single_operations():
    x = ops.parameter([-1, -1, WIDTH])
    flags, blank = ops.greater(x, np.float32(0)), ops.greater(ops.shape_of(x), np.int64(1))
    outputs = [
        ops.reduce_sum(x, 1),
        ops.reduce_logical_or(flags, 1),
        ops.reduce_logical_and(flags, 1),
        ops.select(ops.reduce_logical_and(blank, 0), x, np.float32(1)),
        *(
            ops.strided_slice(x, [0, start or 0], [0, stop or 0], [1, step], [1, not start], [1, not stop])
            for start, stop, step in ((None, None, -2), (3, None, -1), (None, 1, -1))
        ),
    ]
    model = convert_model(ov.Model(outputs, [x]))
    request = plain_core().compile_model(model, "GPU", {"INFERENCE_PRECISION_HINT": "f32"}).create_infer_request()
    for v in (noise(2, steps, WIDTH) for steps in (6, 0, 5, 1)):
        chosen = v if min(v.shape) > 1 else np.ones_like(v)
        expected = v.sum(1), (v > 0).any(1), (v > 0).all(1), chosen, v[:, ::-2], v[:, 3::-1], v[:, :1:-1]
        for actual, wanted in zip(request.infer([v]).values(), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, 1e-4, 1e-4, strict=True)


def test_the_commands():
    model, shape = EXAMPLE, [("features", [1, 18, 40])]
    conversion = ov_gru_frontend.convert(model, device="GPU", input=shape, verify=True)
    assert (conversion.verification.device, conversion.verification.verdict) == ("GPU", "match")
    x = noise(1, 18, 40)
    on_gpu, on_cpu = (ov_gru_frontend.compile_model(model, device, input=shape) for device in ("GPU", "CPU"))
    np.testing.assert_allclose(on_gpu(x)[0], on_cpu(x)[0], 1e-4, 1e-4)
