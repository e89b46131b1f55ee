"""ONNX files, held against ONNX Runtime."""

import io
import sys

import numpy as np
import onnx
import onnxruntime
import openvino as ov
import pytest
from onnx import helper, numpy_helper
from user_models import FEATURES, HIDDEN, noise, with_ovc

from ov_gru_frontend import Error, compile_model, convert_model, extension_path, fuse, inspect, verify

X, LENGTHS = 2 * noise(7, 3, FEATURES), np.array([7, 0, 2], np.int32)
HEADER = '<ir_version: 8, opset_import: ["" : 15]>'


def with_weights(model, **shapes):
    for seed, (name, shape) in enumerate(shapes.items()):
        model.graph.initializer.append(numpy_helper.from_array(0.4 * noise(*shape, seed=seed), name))
    return model


def layer(operation="GRU", *, lengths=False, more="", **attributes):
    """x → scaled → y, last"""
    model = onnx.parser.parse_model(f"""{HEADER}
        layer (float[T, N, {FEATURES}] x {", int32[N] lengths" * lengths})
            => (float[T, D, N, H] y, float[D, N, H] last) {{
            scaled = Add(x, x)
            [layer] y, last = {operation}(scaled, W, R, B {", lengths" * lengths} {more})
        }}""")
    attributes["hidden_size"] = HIDDEN
    model.graph.node[-1].attribute.extend(helper.make_attribute(*item) for item in attributes.items())
    ways = 1 + (attributes.get("direction") == "bidirectional")
    rows = HIDDEN * {"RNN": 1, "GRU": 3, "LSTM": 4}[operation]
    return with_weights(model, W=[ways, rows, FEATURES], R=[ways, rows, HIDDEN], B=[ways, 2 * rows], P=[1, 3 * HIDDEN])


def looped():
    """As tf2onnx writes a GRU that it does not recognise: the weights pass through, and counters compare as floats."""
    model = onnx.parser.parse_model(f"""{HEADER}
        looped (float[T, N, {FEATURES}] x) => (float[T, N, H] y)
        <int32 zero = {{0}}, int32 one = {{1}}, int64[1] width = {{{HIDDEN}}}, float nothing = {{0}}> {{
            shape = Shape(x)
            long_steps = Gather(shape, zero)
            steps = Cast<to = 6>(long_steps)
            rows = Shape<start = 1, end = 2>(x)
            sizes = Concat<axis = 0>(rows, width)
            start = Expand(nothing, sizes)
            bound = Cast<to = 1>(steps)
            entered = Less(nothing, bound)
            a, b, c, d, y = Loop<body = step
                (int64 i, bool running, int32 t, float[N, H] h, int32 end, float[K, G] w)
                => (bool goes_on, int32 next, float[N, H] new, int32 end, float[K, G] w, float[N, H] out) {{
                frame = Gather(x, t)
                both = Concat<axis = 1>(frame, h)
                product = MatMul(both, w)
                gates = Sigmoid(product)
                r, z = Split<axis = 1>(gates)
                reset = Mul(r, h)
                gated = Concat<axis = 1>(frame, reset)
                argument = MatMul(gated, C)
                candidate = Tanh(argument)
                gap = Sub(h, candidate)
                kept = Mul(z, gap)
                new = Add(candidate, kept)
                out = Identity(new)
                next = Add(t, one)
                left = Cast<to = 1>(next)
                right = Cast<to = 1>(end)
                goes_on = Less(left, right)
            }}>(, entered, zero, start, steps, W)
        }}""")
    return with_weights(model, W=[FEATURES + HIDDEN, 2 * HIDDEN], C=[FEATURES + HIDDEN, HIDDEN])


def saved(folder, model, **options):
    onnx.save(model, path := folder / "model.onnx", **options)
    return path


def assert_computes(model, path):
    inputs = {port.any_name: {"x": X, "lengths": LENGTHS}[port.any_name] for port in model.inputs}
    results = compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(inputs)
    for result, expected in zip(results.values(), onnxruntime.InferenceSession(path).run(None, inputs), strict=True):
        np.testing.assert_allclose(result, expected, 1e-4, 1e-5)


def fused(path, **options):
    return [found.fused_into for found in inspect(path, **options).recurrences]


BOTH_WAYS, HARD = {"direction": "bidirectional"}, ["HardSigmoid", "Tanh"]
SLOPES = {"activation_alpha": [0.25, 0.1], "activation_beta": [0.5, 0.4]}
GRUS = {  # attributes, the number of GRUs, and whether GRUSequence has their activations
    "plain": ({}, 1, True),
    "lengths": ({**BOTH_WAYS, "lengths": True, "linear_before_reset": 1}, 2, True),
    "each way its own": ({**BOTH_WAYS, "activations": ["Sigmoid", "Tanh", "Sigmoid", "Relu"]}, 2, True),
    "hard gates": ({"activations": HARD, "direction": "reverse"}, 1, False),
    "own slopes": (
        {**BOTH_WAYS, **SLOPES, "activations": HARD * 2, "lengths": True, "linear_before_reset": 1},
        2,
        False,
    ),
}


@pytest.mark.parametrize("scene", GRUS)
@pytest.mark.every_other
def test_a_gru_fuses(tmp_path, scene):
    attributes, count, is_standard = GRUS[scene]
    path = saved(tmp_path, layer(**attributes))
    assert fused(path) == ["GRUSequence" if is_standard else None] * count
    assert fused(path, target="kernel") == ["GRUKernel"] * count
    for target in ("standard", "kernel"):
        assert_computes(convert_model(path, target=target), path)
        assert_computes(ov.convert_model(path, extension=str(extension_path(target))), path)
        fuse(model := ov.Core().read_model(path), target=target)
        assert_computes(model, path)
    assert verify(path).verdict == "match"


def test_a_gru_goes_by_a_name_in_the_file(tmp_path):
    model = layer()
    assert [found.name for found in inspect(saved(tmp_path, model)).recurrences] == ["y/sequence"]
    model.graph.node[-1].output[0] = "inner"
    model.graph.node.append(helper.make_node("Neg", ["inner"], ["y"]))
    assert [found.name for found in inspect(saved(tmp_path, model)).recurrences] == ["layer/sequence"]


def test_an_lstm_with_lengths_that_names_each_ways_activations(tmp_path):
    model = layer("LSTM", activations=["Sigmoid", "Tanh", "Tanh"] * 2, lengths=True, **BOTH_WAYS)
    model.graph.node[-1].output.append("c")
    model.graph.output.append(helper.make_tensor_value_info("c", onnx.TensorProto.FLOAT, None))
    assert_computes(convert_model(path := saved(tmp_path, model)), path)


@pytest.mark.parametrize(
    ("operation", "activations"),
    [
        *(("RNN", [name]) for name in ("Softplus", "Softsign", "Elu", "LeakyRelu", "ThresholdedRelu", "Affine")),
        ("GRU", ["Sigmoid", "ScaledTanh"]),
        ("LSTM", [*HARD, "Softsign"]),
    ],
)
def test_activations_that_openvino_lacks_are_right(tmp_path, operation, activations):
    path = saved(tmp_path, layer(operation, activations=activations, clip=0.8, lengths=True, **SLOPES))
    assert_computes(convert_model(path), path)


@pytest.mark.parametrize(("options", "cause"), [({"input_forget": 1}, "coupled"), ({"more": ", , , , P"}, "peepholes")])
def test_what_openvino_would_ignore_is_refused(tmp_path, options, cause):
    with pytest.raises(Error, match=f"the LSTM 'layer' has {cause}"):
        convert_model(path := saved(tmp_path, layer("LSTM", **options)))
    for source in (path, io.BytesIO(path.read_bytes())):
        with pytest.raises(Error, match=f"the LSTM 'layer' has {cause}"):
            with_ovc(source)


@pytest.mark.parametrize("build", [lambda: layer(**GRUS["each way its own"][0]), looped], ids=["node", "loop"])
def test_a_stream(tmp_path, build):
    path = saved(tmp_path, build())
    assert_computes(with_ovc(io.BytesIO(path.read_bytes())), path)


@pytest.mark.parametrize("place", ["initializer", "constant", "body"])
@pytest.mark.parametrize("is_absolute", [False, True])
def test_weights_from_outside_the_folder(tmp_path, place, is_absolute):
    model, tensor = looped(), numpy_helper.from_array(noise(4), "outside")
    (tmp_path / "other").write_bytes(tensor.raw_data)
    onnx.external_data_helper.set_external_data(tensor, str(tmp_path / "other") if is_absolute else "../other")
    tensor.ClearField("raw_data")
    if place == "constant":
        model.graph.node.append(helper.make_node("Constant", [], ["outside"], value=tensor))
    else:
        (model.graph.node[-1].attribute[0].g if place == "body" else model.graph).initializer.append(tensor)
    (path := tmp_path / "model" / "model.onnx").parent.mkdir()
    path.write_bytes(model.SerializeToString())
    with pytest.raises(Error, match="outside its folder"):
        convert_model(path)


@pytest.mark.parametrize("build", [layer, looped])
@pytest.mark.parametrize("apart", [False, True], ids=["one file", "external weights"])
@pytest.mark.in_turn("apart")
def test_a_node_and_a_loop_fuse_and_verify(tmp_path, build, apart):
    path = saved(tmp_path, build(), save_as_external_data=apart, location="weights.data", size_threshold=100)
    assert fused(path) == ["GRUSequence"]
    assert_computes(convert_model(path), path)
    assert_computes(with_ovc(path), path)
    assert verify(path).verdict == "match"


@pytest.mark.parametrize(("activation", "operation"), [("Tanh", "RNNSequence"), ("Softsign", None)])
def test_a_loop_whose_count_is_fed(tmp_path, activation, operation):
    model = onnx.parser.parse_model(f"""{HEADER}
        counted (float[T, N, {FEATURES}] x, float[N, {HIDDEN}] start, int64 count) => (float[K, N, H] y)
        <bool yes = {{1}}> {{
            last, y = Loop<body = step (int64 t, bool running, float[N, H] h)
                => (bool goes_on, float[N, H] new, float[N, H] out) {{
                frame = Gather(x, t)
                both = Concat<axis = 1>(frame, h)
                product = MatMul(both, W)
                new = {activation}(product)
                out = Identity(new)
                goes_on = Identity(running)
            }}>(count, yes, start)
        }}""")
    path = saved(tmp_path, with_weights(model, W=[FEATURES + HIDDEN, HIDDEN]))
    assert fused(path) == [operation]
    compiled = compile_model(convert_model(path), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    for count in (5, 0, -1):
        inputs = {"x": X, "start": noise(3, HIDDEN), "count": np.array(count)}
        result, (expected,) = compiled(inputs)[0], onnxruntime.InferenceSession(path).run(None, inputs)
        np.testing.assert_allclose(result.ravel(), expected.ravel(), 1e-4, 1e-5)


def test_no_steps_through_a_node_that_became_a_loop(tmp_path):
    compiled = compile_model(convert_model(saved(tmp_path, layer(activations=["Sigmoid", "Softsign"]))))
    assert [len(compiled(X[:steps])[0]) for steps in (7, 0)] == [7, 0]


def test_the_ending_does_not_matter(tmp_path):
    assert fused(saved(tmp_path, layer()).rename(tmp_path / "model.pb")) == ["GRUSequence"]


def test_cuts_and_frozen_inputs_verify(tmp_path):
    path = saved(tmp_path, layer(lengths=True))
    options = {"input": {"scaled": [4, 2, FEATURES]}, "output": "last", "freeze": {"lengths": [4, 1]}}
    model = convert_model(path, **options)
    assert [port.get_names() for port in (*model.inputs, *model.outputs)] == [{"scaled"}, {"last"}]
    assert verify(path, **options).verdict == "match"
    assert verify(path, model, freeze={"lengths": [4, 2]}).verdict == "mismatch"


@pytest.mark.parametrize("build", [layer, looped])
def test_a_wrong_width_is_named(tmp_path, build):
    with pytest.raises(Error, match=r"the model takes 'x' as \[\?,\?,5\], not as \[7,1,4\]"):
        convert_model(saved(tmp_path, build()), input=[7, 1, 4])


def test_ir_is_not_saved_over_external_weights(ov_gru, tmp_path):
    saved(tmp_path, layer(), save_as_external_data=True, location="model.bin", size_threshold=100)
    weights = (tmp_path / "model.bin").read_bytes()
    for flags in ("", "--output_model .", "--output_model model.xml"):
        assert "may hold the model's own weights" in ov_gru(f"convert model.onnx {flags}").err
        (tmp_path / "model.xml").write_text("<net/>")
    assert (tmp_path / "model.bin").read_bytes() == weights


def test_it_streams(tmp_path):
    verification = verify(saved(tmp_path, layer()), stateful=True, input=[1, 1, FEATURES])
    assert verification.verdict == "match"
    assert "y (in chunks)" in [output.name for output in verification.outputs]


def test_only_verifying_needs_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    path = saved(tmp_path, layer())
    assert fused(path) == ["GRUSequence"]
    with pytest.raises(Error, match=r"pip install 'ov-gru-frontend\[onnx\]'"):
        verify(path)


def test_a_truncated_file(tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(layer().SerializeToString()[:-200])
    with pytest.raises(Error, match="truncated or damaged"):
        convert_model(path)


def test_missing_external_weights_are_named(tmp_path):
    for build in (layer, looped):
        path = saved(tmp_path, build(), save_as_external_data=True, location="weights.data", size_threshold=100)
        (tmp_path / "weights.data").unlink()
        with pytest.raises(Error, match=r"weights\.data does not exist"):
            convert_model(path)


@pytest.mark.parametrize("rows", ["7", "T"])
@pytest.mark.parametrize(("count", "entered"), [(3, 0), (3, 1), (0, 1), (-1, 1)])
def test_a_loop_whose_constants_tell_whether_it_runs(tmp_path, rows, count, entered):
    state = f"float[{rows}, 3, {FEATURES}]"
    model = onnx.parser.parse_model(f"""{HEADER}
        doubled ({state} x) => ({state} last, float[S, {rows}, 3, {FEATURES}] steps)
        <int64 count = {{{count}}}, bool entered = {{{entered}}}> {{
            last, steps = Loop<body = step (int64 i, bool running, {state} h) => (bool on, {state} new, {state} out) {{
                on = Identity(running)
                new = Add(h, h)
                out = Neg(new)
            }}>(count, entered, x)
        }}""")
    last, steps = compile_model(convert_model(saved(tmp_path, model)), "CPU")({"x": X}).values()
    trips = max(count, 0) * entered
    np.testing.assert_array_equal(last, X * 2**trips, strict=True)
    np.testing.assert_array_equal(steps.ravel(), np.ravel([-X * 2 ** (step + 1) for step in range(trips)]))
    assert steps.ndim == 4 and len(steps) == trips
