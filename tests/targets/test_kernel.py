"""The GRUKernel operation: its code paths, its numerics, its threads, and what it refuses."""

import itertools
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
from cases import (
    FUNCTIONS,
    KINDS,
    Case,
    assert_close,
    assert_refused_once_damaged,
    compiled,
    each_kind,
    instruction_sets,
    on_each_instruction_set,
    reloaded,
)
from openvino.utils.node_factory import NodeFactory

from ov_gru_frontend import extension_path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
instruction_set = on_each_instruction_set([name for name in instruction_sets() if "_" not in name])  # all that f32 has


def kernel(weights, values, inputs, layers, outputs="y0 h0"):
    factory = NodeFactory()
    factory.add_extension(extension_path())
    weights = [ops.constant(array) if isinstance(array, np.ndarray) else array for array in weights]
    attributes = {"inputs": "weights " * len(weights) + inputs, "layers": layers, "outputs": outputs}
    return factory.create("GRUKernel", [*weights, *values], attributes)


def gru(units, more="", f="sigmoid", g="tanh"):
    return f"gru from=x0 units={units} f={f} g={g} reset=after direction=forward W=w0 R=w1 B=w2 Rb=w2 {more}"


def drawn_weights(width, units, dtype=np.float32, seed=0):
    random = np.random.default_rng(seed)
    return [random.standard_normal(size).astype(dtype) for size in (3 * units * width, 3 * units * units, 4 * units)]


def run(case, inputs, **config):
    return compiled(case.model("kernel"), **config)(inputs)


@each_kind
@pytest.mark.parametrize("hidden", [1, 3, 8, 13, 16, 23, 33, 50, 96, 131])
@pytest.mark.in_turn("kind")
def test_every_tile_size(instruction_set, hidden, kind):
    case = Case(hidden, kind=kind)
    request = compiled(case.model("kernel"), INFERENCE_NUM_THREADS=1).create_infer_request()
    for batch in [*range(10), 19, 131]:
        inputs = case.inputs(batch, steps=3)
        assert_close(request.infer(inputs), case.expected(inputs))


@each_kind
@pytest.mark.parametrize(
    ("gates", "candidate", "output"), [np.roll([*FUNCTIONS], -turn)[:3].tolist() for turn in range(len(FUNCTIONS))]
)
@pytest.mark.in_turn("instruction_set")
def test_every_activation_in_every_place(instruction_set, gates, candidate, output, kind):
    case = Case(19, kind=kind, masked=True, gates=gates, candidate=candidate, output=output, scale=0.7)
    inputs = case.inputs(steps=4)
    assert_close(run(case, inputs), case.expected(inputs))


@pytest.mark.parametrize("paths", list(itertools.combinations(["portable", "avx2", "avx512"], 2)), ids="-".join)
def test_the_paths_agree(paths, monkeypatch):
    if not set(paths) <= set(instruction_sets()):
        pytest.skip(f"the processor runs only {instruction_sets()}; see tools/sanitize")
    for kind in KINDS:
        case, results = Case(45, kind=kind, masked=True, reverse=True), []
        for path in paths:
            monkeypatch.setenv("OV_GRU_KERNEL_ISA", path)
            results.append(list(run(case, case.inputs(9, 50)).values()))
        assert_close(*results, tolerance=1e-6)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_activations_are_accurate_over_all_magnitudes(instruction_set, name):
    magnitudes = np.concatenate([np.geomspace(1e-30, 3e38, 2000), np.linspace(0, 20, 4001)])
    values = np.concatenate([magnitudes, -magnitudes]).astype(np.float32)
    source, zeros = ops.parameter([len(values), 1]), np.zeros(4, np.float32)
    weights = np.float32([0, 0, 1]), zeros[:3], zeros  # with z = 0, the state is the candidate
    node = kernel(weights, [source], "[?,1]", gru(1, f="linear", g=name), "h0")
    actual = compiled(ov.Model(node.outputs(), [source]))(values[:, None])[0].ravel()
    floor = 1e-7 if "sigmoid" in name else 0
    np.testing.assert_allclose(actual, FUNCTIONS[name](values.astype(np.float64)), rtol=5e-7, atol=floor)


@each_kind
@pytest.mark.in_turn("instruction_set")
def test_ten_thousand_steps(instruction_set, kind):
    case = Case(20, kind=kind, scale=1.5)
    case.remember(10)
    inputs = case.inputs(1, 10_000)
    assert_close(run(case, inputs), case.expected(inputs), tolerance=1e-4)


@each_kind
@pytest.mark.parametrize("magnitude", [50, 1e6, 1e30])
@pytest.mark.in_turn("magnitude")
def test_saturating_inputs(instruction_set, kind, magnitude):
    case = Case(kind=kind)
    inputs = case.inputs()
    inputs["x"] *= magnitude
    assert_close(run(case, inputs), case.expected(inputs), tolerance=1e-4)


@pytest.mark.parametrize("kind", ["gru_after", "lstm_peeping"])
@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.in_turn("instruction_set")
def test_nan_reaches_all_that_follows_and_nothing_else(instruction_set, name, kind):
    case = Case(kind=kind, gates=name, candidate=name, output=name, scale=0.5)
    inputs = case.inputs()
    inputs["x"][1, 4, 0] = np.nan
    actual = run(case, inputs)
    assert np.isnan(actual[0][1, 4:]).all()
    assert_close(actual, case.expected(inputs))


def evaluated(weights, x):
    outputs = [ov.Tensor(np.empty(shape, x.dtype)) for shape in [(2, 9, 5), (2, 5)]]
    assert kernel(weights, [ops.constant(x)], "[?,?,3]", gru(5)).evaluate(outputs, list(map(ov.Tensor, [*weights, x])))
    return [output.data for output in outputs]


def test_denormal_numbers_count_as_zero():
    weights = np.float32([0, 0, 1e20]), np.zeros(3, np.float32), np.zeros(4, np.float32)
    source = ops.parameter([2, 1])
    node = kernel(weights, [source], "[?,1]", gru(1, f="linear", g="linear"), "h0")
    results = compiled(ov.Model(node.outputs(), [source]))(np.float32([[1e-30], [1e-40]]))
    np.testing.assert_allclose(results[0].ravel(), [1e-10, 0], rtol=1e-6)


def test_the_callers_floating_point_mode_is_restored():
    evaluated(drawn_weights(3, 5), np.ones((2, 9, 3), np.float32))
    assert np.float32(1e-30) * np.float32(1e-10) > 0


@each_kind
@pytest.mark.parametrize(("batch", "hidden"), [(1, 150), (3, 150), (3, 40), (17, 150), (131, 40)])
@pytest.mark.in_turn("instruction_set")
def test_threads_do_not_change_a_bit(instruction_set, batch, hidden, kind):
    case = Case(hidden, kind=kind, masked=True, reverse=True)
    inputs = case.inputs(batch, steps=600 // batch)
    alone, together = (run(case, inputs, INFERENCE_NUM_THREADS=count) for count in (1, 0))
    assert_close(together, list(alone.values()), tolerance=0)
    assert_close(together, case.expected(inputs))


@pytest.mark.compiles
@pytest.mark.parametrize("source", ["lockstep_check.cpp", "pipeline_check.cpp", "tuner_check.cpp"])
def test_threads_that_are_late_or_slow(source, tmp_path):
    compiler, program = os.environ.get("CXX", "c++"), tmp_path / "program"
    subprocess.run(
        [compiler, "-std=c++17", "-pthread", "-I", ROOT / "native", HERE / source, "-o", program], check=True
    )
    subprocess.run([program], check=True, timeout=120)


@pytest.mark.parametrize("streams", [1, 2])
def test_concurrent_requests(streams):
    case = Case(130, kind="gru_before", masked=True)
    model = compiled(case.model("kernel"), NUM_STREAMS=streams)

    def check(seed):
        inputs, request = case.inputs(1 + seed % 3, 30 + seed, seed), model.create_infer_request()
        expected = case.expected(inputs)
        for _ in range(5):
            assert_close(request.infer(inputs), expected)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(check, range(12)))


@each_kind
def test_chunks_give_the_whole_sequence(kind):
    case = Case(kind=kind)
    inputs, model = case.inputs(2, 9), compiled(case.model("kernel"))
    states, chunks = [inputs[name] for name in case.states], []
    for chunk in np.split(inputs["x"], [1, 1, 5], axis=1):
        every_step, *states = model([chunk, *states]).to_tuple()[: 1 + len(states)]
        chunks.append(every_step)
    assert_close([np.concatenate(chunks, 1), *states], case.expected(inputs, "standard"))


@pytest.mark.parametrize("steps", [0, 1, 5])
def test_a_result_with_several_consumers(steps):
    case = Case()
    model, inputs = case.model("kernel"), case.inputs(steps=steps)
    every_step, final = (result.input_value(0) for result in model.get_results())
    model = ov.Model([ops.abs(every_step), ops.negative(every_step), ops.negative(final)], model.get_parameters())
    every_step, final = case.expected(inputs)
    assert_close(compiled(model)(inputs), [abs(every_step), -every_step, -final])


@pytest.mark.parametrize("compress", [False, True])
def test_constant_weights_are_packed_once(compress, tmp_path, monkeypatch):
    case = Case()
    model = compiled(reloaded(case.model("kernel"), tmp_path, compress))
    model(case.inputs())
    monkeypatch.setenv("OV_GRU_KERNEL_ISA", "unknown")  # packing would now fail
    inputs = case.inputs(2, 4)
    assert_close(model.create_infer_request().infer(inputs), case.expected(inputs), tolerance=1e-3)


def test_fed_weights_are_packed_anew():
    x = np.random.default_rng(0).standard_normal((2, 9, 3), np.float32)
    sources = [*(ops.parameter(array.shape) for array in drawn_weights(3, 5)), ops.parameter(x.shape)]
    model = ov.Model(kernel(sources[:3], sources[3:], "[?,?,3]", gru(5)).outputs(), sources)
    request = compiled(model).create_infer_request()
    for weights in (drawn_weights(3, 5, seed=seed) for seed in range(2)):
        assert_close(request.infer([*weights, x]), evaluated(weights, x), tolerance=0)


def test_half_precision_tensors_are_computed_in_f32():
    weights, x = drawn_weights(3, 5, np.float16), np.random.default_rng(1).standard_normal((2, 9, 3)).astype(np.float16)
    wide = evaluated([array.astype(np.float32) for array in weights], x.astype(np.float32))
    assert_close(evaluated(weights, x), [array.astype(np.float16) for array in wide], tolerance=0)


MISFITS = [
    ([[2, 3, 4], [2, 3], [2, 5]], "axis 2 of x0 has 3 built in, and is 4"),
    ([[2, 3], [2, 3], [2, 5]], "expected x0 to have 3 axes, got 2"),
    ([[2, 3, 3], [2, 4], [2, 5]], "expected axis 1 of x1 to be 3, as axis 1 of x0 is, got 4"),
    ([[2, 3, 3], [1, 3], [2, 5]], "expected axis 0 of x1 to be 2, as axis 0 of x0 is, got 1"),
    ([[2, 3, 3], [2, 3], [1, 5]], "expected axis 0 of x2 to be 2, as axis 0 of x0 is, got 1"),
    ([[2, 3, 3], [2, 3], [2, 6]], "axis 1 of x2 has 5 built in, and is 6"),
]


def kernel_model(shapes):
    sources = [ops.parameter(shape, bool if port == 1 else np.float32) for port, shape in enumerate(shapes)]
    node = kernel(drawn_weights(3, 5), sources, "[?,?,3] [?,?] [?,5]", gru(5, "mask=x1 start=x2"))
    return ov.Model(node.outputs(), sources)


@pytest.mark.parametrize(("shapes", "expected"), MISFITS)
def test_shapes_that_do_not_fit_are_refused_when_they_become_known(shapes, expected):
    with pytest.raises(RuntimeError, match=expected):
        kernel_model(shapes)
    with pytest.raises(RuntimeError, match=expected):
        model = compiled(kernel_model([[-1] * len(shape) for shape in shapes]))
        model([np.zeros(shape, bool if port == 1 else np.float32) for port, shape in enumerate(shapes)])


def test_unknown_ranks_and_bounds_are_kept():
    model = kernel_model([ov.PartialShape.dynamic()] * 3)
    assert [str(port.partial_shape) for port in model.outputs] == ["[?,?,5]", "[?,5]"]
    model = kernel_model([ov.PartialShape("[?,1..9,3]"), [4, -1], [-1, -1]])
    assert [str(port.partial_shape) for port in model.outputs] == ["[4,1..9,5]", "[4,5]"]


@pytest.mark.parametrize(
    ("intact", "damaged", "message"),
    [
        ('shape="605"', 'shape="604"', "expected 605 elements in w0"),
        ("reset=after", "reset=before", "unknown setting 'Rb'"),
        ("Rb=w0@594", "Rb=w0@595", "expected 606 elements in w0"),
        ("Rb=w0@594", "Rb=w0@18446744073709551615", "expected fewer weights"),
        ("Rb=w0@594", "Rb=w0@", "expected a number for Rb"),
        ("Rb=w0@594", "Rb=w1", "expected weights for Rb"),
        ("Rb=w0@594", "Rb=", "expected weights for Rb"),
        ("W=w0@0", "W=none", "a value for each gate and unit"),
        ("weights [?,?,6]", "[?,?,6] weights", "the weights before the other inputs"),
        ("[?,?,6]", "[?,?,5]", "axis 2 of x0 has 5 built in, and is 6"),
        ("[?,?,6]", "[?,?,0]", "expected a width from 1"),
        ("[?,?,6]", "[?,?,x]", "expected a number for x0"),
        ("[?,?,6]", "[?,?,?]", "expected sources of a fixed width for gru"),
        ("[?,?,6]", "steps:6", "unknown input 'steps:6'"),
        ("[?,?,6]", "[?,6]", "expected sources with steps, or rows and no mask"),
        ("units=11", "units=99999999999", "expected a width from 1"),
        ("units=11", "units=-1", "expected a number for units"),
        ("units=11", "units=11 units=11", "each setting once"),
        ("units=11", "units=11 clip=3", "unknown setting 'clip'.*upgrade"),
        ("gru from", "later from", "unknown layer 'later'.*upgrade"),
        ("from=x0", "from=y0", "unknown value 'y0'"),
        ("from=x0", "from=", "expected at least one value"),
        ("from=x0", "from=x0+x1", "expected values of 3 axes for gru"),
        ("start=x1", "start=x0", "expected values of 2 axes for gru"),
        ("f=sigmoid", "f=softmax", "unknown f 'softmax'"),
        ("reset=after", "", "expected the setting 'reset' of gru"),
        ('outputs="y0 h0"', 'outputs="y0 h1"', "unknown value 'h1'"),
        ('outputs="y0 h0"', 'outputs=""', "at least one layer and one output"),
        (' [?,?]"', ' [?,?] [?,?]"', "expected 5 inputs, got 4"),
        ('element_type="boolean"', 'element_type="string"', "expected x2 to hold numbers"),
        ('version="ov_gru_4"', 'version="ov_gru_99"', "ov_gru_99"),
    ],
)
def test_damaged_ir_is_refused(intact, damaged, message, tmp_path):
    assert_refused_once_damaged(Case(masked=True).model("kernel"), tmp_path, intact, damaged, message)


@pytest.mark.parametrize(
    ("intact", "damaged", "message"),
    [
        ("clip_c=0.625", "clip_c=-1", "expected clip_c to be positive"),
        ("clip_c=0.625", "clip_c=0,625", "expected a number for clip_c"),
        ("slope=1.5", "slope=nan", "expected a number for slope"),
        ("start_c=x2", "start_c=h0", "expected 'start_c' from before its layer"),
    ],
)
def test_a_damaged_lstm_is_refused(intact, damaged, message, tmp_path):
    assert_refused_once_damaged(Case(kind="lstm_peeping").model("kernel"), tmp_path, intact, damaged, message)


@pytest.mark.parametrize("mode", ["OPTIMIZE_SPEED", "OPTIMIZE_SIZE"])
@pytest.mark.parametrize(("target", "library"), [("kernel", "standard"), ("kernel", "kernel"), ("standard", "kernel")])
@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.in_turn("compress")
def test_the_model_cache_keeps_the_operation(mode, target, library, compress, tmp_path):
    case = Case(masked=True)
    reloaded(case.model(target), tmp_path, compress)
    config = {"CACHE_DIR": str(tmp_path / "cache"), "CACHE_MODE": mode}
    first, second = (compiled(tmp_path / "model.xml", library, **config) for _ in range(2))
    assert [model.get_property("LOADED_FROM_CACHE") for model in (first, second)] == [False, True]
    assert_close(second(case.inputs()), list(first(case.inputs()).values()), tolerance=0)
    assert_close(second(case.inputs()), case.expected(case.inputs()), tolerance=1e-3)
