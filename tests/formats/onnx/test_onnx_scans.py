"""ONNX's Loop and Scan with steps of no known cell, held against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from test_onnx import HEADER, saved, with_weights
from user_models import FEATURES, HIDDEN, noise, operations, request_for

from ov_gru_frontend import convert_model, inspect, verify

STEP = """
    both = Concat<axis = 1>(frame, h)
    product = MatMul(both, W)
    gate = Sigmoid(product)
    wave = Sin(h)
    new = Sub(gate, wave)
    out = Neg(new)
"""


def assert_scans(folder, model, *feeds):
    path = saved(folder, model)
    (found,) = inspect(path, target="kernel").recurrences
    assert (found.reason, found.kind, found.fused_into) == (None, "scan", "GRUKernel")
    converted, session = convert_model(path, target="kernel"), onnxruntime.InferenceSession(path)
    assert not {"Loop", "TensorIterator"} & {*operations(converted)}
    request = request_for(converted)
    for feed in feeds:
        for result, expected in zip(request.infer(feed).values(), session.run(None, feed), strict=True):
            np.testing.assert_allclose(result, expected, 1e-4, 1e-5, strict=True)


def scanned(sizes="T, N", **attributes):
    listed = "".join(f", scan_{name} = [{value}]" for name, value in attributes.items())
    model = onnx.parser.parse_model(f"""{HEADER}
        scanned (float[{sizes}, {FEATURES}] x, float[N, {HIDDEN}] start) => (float[N, H] last, float[A, B, C] y) {{
            last, y = Scan<num_scan_inputs = 1 {listed}, body = step (float[N, {HIDDEN}] h, float[N, {FEATURES}] frame)
                => (float[N, {HIDDEN}] new, float[N, {HIDDEN}] out) {{ {STEP} }}>(start, x)
        }}""")
    return with_weights(model, W=[FEATURES + HIDDEN, HIDDEN])


@pytest.mark.parametrize("writes", [0, 1], ids=["appends", "prepends"])
@pytest.mark.parametrize("reads", [0, 1], ids=["forward", "reverse"])
@pytest.mark.parametrize(("input_axis", "output_axis"), [(0, 0), (1, 1), (0, -1), (-2, 0)])
@pytest.mark.in_turn("reads", "writes")
def test_a_scan(tmp_path, input_axis, output_axis, reads, writes):
    axes = {"input_axes": input_axis, "output_axes": output_axis}
    model = scanned("N, T" if input_axis else "T, N", input_directions=reads, output_directions=writes, **axes)
    feeds = [
        {"x": noise(rows, steps, FEATURES).swapaxes(0, int(not input_axis)).copy(), "start": noise(rows, HIDDEN)}
        for rows, steps in ((3, 7), (1, 1))
    ]
    assert_scans(tmp_path, model, *feeds)


def test_a_scan_streams(tmp_path):
    verification = verify(saved(tmp_path, scanned()), target="kernel", stateful=True)
    assert verification.verdict == "match"
    assert "y (in chunks)" in [output.name for output in verification.outputs]


def test_a_loop_whose_count_is_fed(tmp_path):
    model = onnx.parser.parse_model(f"""{HEADER}
        counted (float[T, N, {FEATURES}] x, float[N, {HIDDEN}] start, int64 count)
            => (float[N, H] last, float[K, N, H] y) <bool yes = {{1}}> {{
            last, y = Loop<body = step (int64 t, bool running, float[N, H] h)
                => (bool goes_on, float[N, H] new, float[N, H] out) {{
                frame = Gather(x, t)
                {STEP}
                goes_on = Identity(running)
            }}>(count, yes, start)
        }}""")
    feeds = [{"x": noise(7, 3, FEATURES), "start": noise(3, HIDDEN), "count": np.array(count)} for count in (7, 1, 4)]
    assert_scans(tmp_path, with_weights(model, W=[FEATURES + HIDDEN, HIDDEN]), *feeds)


def test_a_greedy_decoder_with_a_stop_token(tmp_path):
    model = onnx.parser.parse_model(f"""{HEADER}
        decoder (float[1, {HIDDEN}] start, int64[1] stop) => (int64[K, 1] words, float[1, H] last)
        <bool yes = {{1}}, int64 bound = {{9}}, int64[1] first = {{1}}> {{
            final, last, words = Loop<body = step (int64 t, bool running, int64[1] word, float[1, H] h)
                => (bool goes_on, int64[1] next, float[1, H] new, int64[1] said) {{
                frame = Gather(E, word)
                {STEP}
                scores = MatMul(out, V)
                next = ArgMax<axis = 1, keepdims = 0>(scores)
                said = Identity(next)
                ends = Equal(next, stop)
                ended = Squeeze(ends)
                goes_on = Not(ended)
            }}>(bound, yes, first, start)
        }}""")
    model = with_weights(model, W=[FEATURES + HIDDEN, HIDDEN], E=[8, FEATURES], V=[HIDDEN, 8])
    assert_scans(tmp_path, model, *({"start": noise(1, HIDDEN), "stop": np.array([stop])} for stop in range(9)))
