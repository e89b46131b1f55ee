"""TensorFlow Lite's own sequence LSTM and RNN, against its interpreter.

Today's converter writes only the plain LSTM, so the other files are built here.
"""

import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils
from test_tflite import STEPS, L, chain, converted, edited, kinds, saved
from turns import nightly_unless
from user_models import FEATURES, HIDDEN, noise, with_ovc

from ov_gru_frontend import Error, convert_model, extension_path, inspect, verify
from ov_gru_frontend.checking.running import compile_raising
from ov_gru_frontend.openvino_glue.library import core_with_plugin

BATCH, NARROW = 2, 3
F32 = {"INFERENCE_PRECISION_HINT": "f32"}
ACTIVATION = schema.ActivationFunctionType


class Builder:
    """A file of one operator."""

    def __init__(self, time_major=False, int8=False):
        self.graph, self.buffers = schema.SubGraphT(tensors=[], inputs=[], outputs=[]), [schema.BufferT()]
        self.time_major, self.int8 = time_major, int8

    def tensor(self, name, shape, **fields):
        self.graph.tensors.append(schema.TensorT(name=name, shape=list(shape), **fields))
        return len(self.graph.tensors) - 1

    def port(self, side, name, width):
        side.append(self.tensor(name, [*((STEPS, BATCH) if self.time_major else (BATCH, STEPS)), width]))
        return side[-1]

    def input(self, name="x"):
        return self.port(self.graph.inputs, name, FEATURES)

    def floats(self, *shape):
        return self._stored(0.5 * noise(*shape, seed=len(self.buffers)))

    def weights(self, *shape):
        if not self.int8:
            return self.floats(*shape)
        rounding = schema.QuantizationParametersT(scale=[0.01], zeroPoint=[0])
        values = (30 * noise(*shape, seed=len(self.buffers))).clip(-127, 127).astype(np.int8)
        return self._stored(values, type=schema.TensorType.INT8, quantization=rounding)

    def _stored(self, values, **fields):
        self.buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
        return self.tensor(f"weights {len(self.buffers)}", values.shape, buffer=len(self.buffers) - 1, **fields)

    def state(self, *shape):
        return self.tensor(f"state {len(self.graph.tensors)}", shape, isVariable=True)

    def gates(self, make, *shape, coupled=False, count=4):
        return [-1 if coupled and gate == 0 else make(*shape) for gate in range(count)]

    def lstm_weights(self, *, coupled=False, peepholes=False, projection=(), diagonal=False):
        recurrent = [HIDDEN] if diagonal else [HIDDEN, NARROW if projection else HIDDEN]
        return [
            *self.gates(self.weights, HIDDEN, FEATURES, coupled=coupled),
            *self.gates(self.weights, *recurrent, coupled=coupled),
            *(self.gates(self.weights, HIDDEN, coupled=coupled, count=3) if peepholes else [-1] * 3),
            *self.gates(self.floats, HIDDEN, coupled=coupled),
            self.weights(NARROW, HIDDEN) if "weights" in projection else -1,
            self.floats(NARROW) if "bias" in projection else -1,
        ]

    def rnn_operands(self):
        weights = self.weights(HIDDEN, FEATURES), self.weights(HIDDEN, HIDDEN), self.floats(HIDDEN)
        return [*weights, self.state(BATCH, HIDDEN)]

    def file(self, kind, options_kind, operands, widths, **options):
        options = {"fusedActivationFunction": ACTIVATION.TANH, "timeMajor": self.time_major} | options
        self.graph.operators = [
            schema.OperatorT(
                inputs=operands,
                outputs=[self.port(self.graph.outputs, f"y{place}", width) for place, width in enumerate(widths)],
                builtinOptionsType=getattr(schema.BuiltinOptions, options_kind),
                builtinOptions=getattr(schema, f"{options_kind}T")(**options),
            )
        ]
        code = getattr(schema.BuiltinOperator, kind)
        codes = [schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code)]
        model = schema.ModelT(version=3, operatorCodes=codes, subgraphs=[self.graph], buffers=self.buffers)
        return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def lstm(options=(), *, time_major=False, int8=False, normalised=False, old=False, **form):
    """An `old` one has no places for the normalisation, and flat states."""
    b, width = Builder(time_major, int8), NARROW if form.get("projection") else HIDDEN
    states = [b.state(BATCH * size) if old else b.state(BATCH, size) for size in (width, HIDDEN)]
    gains = b.gates(b.floats, HIDDEN, coupled=form.get("coupled")) if normalised else [] if old else [-1] * 4
    operands = [b.input(), *b.lstm_weights(**form), *states, *gains]
    return b.file(
        "UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTMOptions", operands, [width], **dict(options)
    )


def rnn(*, time_major=False, int8=False, **options):
    b = Builder(time_major, int8)
    operands = [b.input(), *b.rnn_operands()]
    return b.file("UNIDIRECTIONAL_SEQUENCE_RNN", "SequenceRNNOptions", operands, [HIDDEN], **options)


def both_ways(cell, *, time_major=False, merged=False, second=None):
    """A `second` input is "weighed" by both directions, or is the "backward" one's own."""
    b = Builder(time_major)
    x = b.input()
    if cell == "RNN":
        operands, count = [*b.rnn_operands(), *b.rnn_operands()], 2
    else:
        operands, count = [*b.lstm_weights(), *b.lstm_weights(peepholes=True), *b.gates(b.state, BATCH, HIDDEN)], 8
    more = b.gates(b.weights, HIDDEN, FEATURES, count=count) if second == "weighed" else [-1] * count
    operands = [x, *operands, b.input("second") if second else -1, *more]
    names = f"BIDIRECTIONAL_SEQUENCE_{cell}", f"BidirectionalSequence{cell}Options"
    return b.file(*names, operands, [2 * HIDDEN] if merged else [HIDDEN] * 2, mergeOutputs=merged)


@cache
def keras_file(steps=STEPS):
    return converted(chain(L.LSTM(HIDDEN, return_sequences=True), L.Dense(3), shape=(steps, FEATURES)))


def assert_as_the_interpreter(model, data):
    """Over several calls, and after a reset."""
    interpreter = tf.lite.Interpreter(model_content=data)
    interpreter.allocate_tensors()
    request = compile_raising(model, "CPU", F32).create_infer_request()
    for call in range(4):
        if call == 3:
            interpreter.reset_all_variables()
            request.reset_state()
        ports = interpreter.get_input_details()
        feed = [noise(*port["shape"], seed=10 * call + place) for place, port in enumerate(ports)]
        for port, value in zip(ports, feed, strict=True):
            interpreter.set_tensor(port["index"], value)
        interpreter.invoke()
        for port, result in zip(interpreter.get_output_details(), request.infer(feed).values(), strict=True):
            np.testing.assert_allclose(result, interpreter.get_tensor(port["index"]), rtol=1e-4, atol=1e-5)


BOTH, KERNEL = ("standard", "kernel"), ("kernel",)
FILES = {  # each with the targets for which it must fuse
    "lstm": (lstm, BOTH),
    "lstm, time-major and old": (lambda: lstm(time_major=True, old=True), BOTH),
    "lstm, coupled and relu": (lambda: lstm({"fusedActivationFunction": ACTIVATION.RELU}, coupled=True), BOTH),
    "lstm, diagonal": (lambda: lstm({"diagonalRecurrentTensors": True}, diagonal=True), BOTH),
    "lstm, idle clip of a projection": (lambda: lstm({"projClip": 0.1}), BOTH),
    "lstm, peepholes and clip": (lambda: lstm({"cellClip": 0.4}, peepholes=True), KERNEL),
    "lstm, projection": (lambda: lstm(projection=["weights"]), ()),
    "lstm, normalised": (lambda: lstm(normalised=True), ()),
    "lstm, everything": (
        lambda: lstm(
            {"cellClip": 0.7, "projClip": 0.4, "fusedActivationFunction": ACTIVATION.RELU_N1_TO_1},
            coupled=True,
            peepholes=True,
            normalised=True,
            projection=["weights", "bias"],
        ),
        (),
    ),
    "rnn": (rnn, BOTH),
    "rnn, time-major and relu6": (lambda: rnn(time_major=True, fusedActivationFunction=ACTIVATION.RELU6), ()),
    "rnn, no activation": (lambda: rnn(fusedActivationFunction=ACTIVATION.NONE), KERNEL),
    "rnn both ways": (lambda: both_ways("RNN"), BOTH),
    "rnn both ways, two inputs": (lambda: both_ways("RNN", time_major=True, merged=True, second="weighed"), BOTH),
    "lstm both ways": (lambda: both_ways("LSTM", time_major=True, merged=True), KERNEL),
    "rnn both ways, an input each": (lambda: both_ways("RNN", time_major=True, second="backward"), BOTH),
    "rnn both ways, an ignored input": (lambda: both_ways("RNN", second="backward"), BOTH),
    "lstm both ways, two inputs": (lambda: both_ways("LSTM", second="weighed"), KERNEL),
    "lstm both ways, an input each": (lambda: both_ways("LSTM", second="backward"), KERNEL),
    "keras": (lambda: converted(chain(L.Bidirectional(L.LSTM(4, return_sequences=True)), L.LSTM(3), batch=2)), KERNEL),
}


@pytest.mark.parametrize("file", FILES)
def test_it_computes_as_the_interpreter(tmp_path, file):
    make, fusing = FILES[file]
    path = saved(tmp_path, data := make())
    for target in BOTH:
        assert_as_the_interpreter(model := convert_model(path, target=target), data)
        assert target not in fusing or not kinds(model)["Loop"]


@pytest.mark.parametrize("target", [nightly_unless(target == "standard", target) for target in BOTH])
def test_ovc_keeps_the_state(tmp_path, target):
    path = saved(tmp_path, data := keras_file())
    flags = ["--extension", extension_path(target), "--compress_to_fp16=False", "--input", f"[1,{STEPS},{FEATURES}]"]
    command = [Path(sys.executable).with_name("ovc"), path, *flags]
    run = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)
    assert "ov-gru: 'tfl.unidirectional_sequence_lstm/c' lasts from call to call" in run.stderr
    assert verify(path, tmp_path / "model.xml").verdict == "match"
    assert_as_the_interpreter(core_with_plugin().read_model(tmp_path / "model.xml"), data)


def test_the_states_are_listed(tmp_path):
    path, layer = saved(tmp_path, keras_file()), "tfl.unidirectional_sequence_lstm"
    states = [("layer_state_0", f"{layer}/h", [1, HIDDEN]), ("layer_state_1", f"{layer}/c", [1, HIDDEN])]
    assert [(state.name, state.layer, state.stream_shape) for state in inspect(path).states] == states
    assert [found.name for found in inspect(path).recurrences] == [layer]


@pytest.mark.in_turn("steps")
@pytest.mark.parametrize("target", BOTH)
@pytest.mark.parametrize("options", [{}, {"stateful": True}, {"explicit_state": True}], ids=str)
@pytest.mark.parametrize("steps", [STEPS, None, 1])
@pytest.mark.every_other
def test_verify_keeps_the_interpreters_state(tmp_path, steps, options, target):
    path = saved(tmp_path, keras_file(steps))
    assert len(inspect(path, target=target, **options).states) == 2
    result = verify(path, target=target, **options)
    assert result.verdict == "match", result


def test_a_backward_layer_cannot_be_streamed(tmp_path):
    path = saved(tmp_path, both_ways("LSTM"))
    with pytest.raises(Error, match="'y0/backward' cannot be streamed, as it runs backward"):
        convert_model(path, stateful=True)


def test_verify_sees_a_state_that_is_lost(tmp_path):
    original = chain(L.LSTM(HIDDEN, name="y"))
    assert verify(saved(tmp_path, converted(original)), convert_model(original)).verdict == "mismatch"


def test_a_call_of_no_steps_leaves_the_state(tmp_path):
    path, x = saved(tmp_path, keras_file(None)), noise(1, STEPS, FEATURES)
    for target in BOTH:
        model = compile_raising(convert_model(path, target=target), "CPU", F32)
        whole, request = model(x)[0], model.create_infer_request()
        parts = [request.infer(part)[0] for part in np.split(x, [0, 3, 3], 1)]
        np.testing.assert_allclose(np.concatenate(parts, 1), whole, atol=1e-5)


def test_the_state_fixes_an_open_batch(tmp_path):
    def open_batch(model):
        model.subgraphs[0].tensors[model.subgraphs[0].inputs[0]].shapeSignature = [-1, STEPS, FEATURES]

    path = saved(tmp_path, edited(keras_file(), open_batch))
    assert verify(path).verdict == verify(path, stateful=True, target="kernel").verdict == "match"
    with pytest.raises(RuntimeError):
        convert_model(path).reshape([3, STEPS, FEATURES])
    with pytest.raises(RuntimeError):
        compile_raising(convert_model(path), "CPU", F32)(noise(3, STEPS, FEATURES))
    with pytest.raises(Error, match="give 1"):
        convert_model(path, input=[3, STEPS, FEATURES])


def test_a_cut_keeps_only_its_own_states(tmp_path):
    path = saved(tmp_path, converted(chain(L.LSTM(HIDDEN, return_sequences=True), L.LSTM(3))))
    assert len(inspect(path).states) == 4
    assert len(inspect(path, output="tfl.unidirectional_sequence_lstm").states) == 2
    assert verify(path, output="tfl.unidirectional_sequence_lstm").verdict == "match"


def compressed(*types):
    original = chain(L.LSTM(64), shape=(STEPS, 24))
    original.set_weights([0.3 * weights for weights in original.get_weights()])
    converter = tf.lite.TFLiteConverter.from_keras_model(original)
    converter.optimizations, converter.target_spec.supported_types = [tf.lite.Optimize.DEFAULT], types
    return converter.convert()


@pytest.mark.parametrize(
    "make",
    [
        compressed,
        lambda: compressed(tf.float16),
        lambda: lstm(int8=True, peepholes=True),
        lambda: rnn(int8=True),
    ],
    ids=["int8", "f16", "int8 throughout", "int8 rnn"],
)
@pytest.mark.every_other
def test_narrow_weights_are_computed_in_floats(tmp_path, make):
    path = saved(tmp_path, make())
    for target in BOTH:
        result = verify(path, target=target)
        assert (result.verdict, result.tolerance) == ("match", 1e-4), result
    assert all(found.fused_into for found in inspect(path, target="kernel").recurrences)


def in_integers():
    samples = lambda: ([noise(1, STEPS, FEATURES, seed=seed)] for seed in range(3))  # noqa: E731
    return converted(chain(L.LSTM(HIDDEN)), optimizations=[tf.lite.Optimize.DEFAULT], representative_dataset=samples)


def with_a_zero_point(model):
    next(each for each in model.subgraphs[0].tensors if each.quantization).quantization.zeroPoint = [3]


def with_the_state_as_an_output(model):
    model.subgraphs[0].outputs = [*model.subgraphs[0].outputs, model.subgraphs[0].operators[0].inputs[4]]


def in_a_loop(model):
    """It is the body of a loop whose condition is false."""
    body, b = model.subgraphs[0], Builder()
    x, y = b.input(), b.port(b.graph.outputs, "y", FEATURES)
    options = schema.WhileOptionsT(condSubgraphIndex=1, bodySubgraphIndex=2)
    b.graph.operators = [schema.OperatorT(1, [x], [y], schema.BuiltinOptions.WhileOptions, options)]
    condition = Builder()
    x, flag = condition.input(), condition.tensor("flag", [], type=schema.TensorType.BOOL)
    condition.graph.outputs, condition.graph.operators = [flag], [schema.OperatorT(2, [x, x], [flag])]
    model.subgraphs = [b.graph, condition.graph, body]
    for code in (schema.BuiltinOperator.WHILE, schema.BuiltinOperator.LESS):
        model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (in_integers, "computes in integers"),
        (lambda: edited(rnn(int8=True), with_a_zero_point), "neither floats nor int8 with one scale"),
        (lambda: rnn(fusedActivationFunction=ACTIVATION.SIGN_BIT), "an unknown activation"),
        (lambda: lstm({"fusedActivationFunction": ACTIVATION.NONE}), "an LSTM with no activation"),
        (lambda: edited(rnn(), with_the_state_as_an_output), "not just the state of one sequence LSTM or RNN"),
        (lambda: edited(rnn(), in_a_loop), "keeps its state inside a loop or a branch"),
    ],
    ids=["integers", "zero point", "activation", "no activation", "shared state", "nested"],
)
def test_what_it_cannot_compute_is_refused(tmp_path, make, cause):
    path = saved(tmp_path, make())
    with pytest.raises(Error, match=f"{cause}.* Convert the model that the file was made from.$"):
        convert_model(path)
    with pytest.raises(Exception, match=f"{cause}.* Convert the model that the file was made from."):
        with_ovc(path)
