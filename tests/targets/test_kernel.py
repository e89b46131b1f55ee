"""The GRUKernel operation: its code paths, its numerics, its threads, and what it refuses."""

import itertools
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
from cases import FUNCTIONS, Case, assert_close, compiled, core, reloaded
from openvino.utils.node_factory import NodeFactory

from ov_gru_frontend import extension_path

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
each_reset_mode = pytest.mark.parametrize("reset_after", [False, True], ids=["before", "after"])


def kernel(*inputs, **attributes):
    factory = NodeFactory()
    factory.add_extension(extension_path())
    defaults = {"gate_activation": "sigmoid", "candidate_activation": "tanh", "reset": "after", "direction": "forward"}
    return factory.create("GRUKernel", list(inputs), defaults | {"masked": False} | attributes)


def run(case, inputs, **config):
    return compiled(case.model("kernel"), **config)(inputs)


def build_program(folder, *arguments):
    subprocess.run([os.environ.get("CXX", "c++"), "-std=c++17", *arguments, "-o", folder / "program"], check=True)
    return folder / "program"


def supported_instruction_sets():
    """The library lists them when it refuses another."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(RuntimeError, match="runs only: portable") as refusal:
        patch.setenv("OV_GRU_KERNEL_ISA", "unknown")
        run(Case(), Case().inputs())
    return re.findall(r"portable|avx\d+", str(refusal.value))


SUPPORTED = supported_instruction_sets()


@pytest.fixture(params=SUPPORTED)
def instruction_set(request, monkeypatch):
    monkeypatch.setenv("OV_GRU_KERNEL_ISA", request.param)


@each_reset_mode
@pytest.mark.parametrize("hidden", [1, 3, 8, 13, 16, 23, 33, 50, 96, 131])
def test_every_tile_size(instruction_set, hidden, reset_after):
    case = Case(hidden, reset_after=reset_after)
    request = compiled(case.model("kernel"), INFERENCE_NUM_THREADS=1).create_infer_request()
    for batch in [*range(10), 19, 131]:
        inputs = case.inputs(batch, steps=3)
        assert_close(request.infer(inputs), case.expected(inputs))


@each_reset_mode
@pytest.mark.parametrize(("gates", "candidate"), list(itertools.pairwise([*FUNCTIONS, "sigmoid"])))
def test_every_activation_in_both_places(instruction_set, gates, candidate, reset_after):
    case = Case(19, reset_after=reset_after, masked=True, gates=gates, candidate=candidate, scale=0.7)
    inputs = case.inputs(steps=4)
    assert_close(run(case, inputs), case.expected(inputs))


@pytest.mark.parametrize("paths", list(itertools.combinations(["portable", "avx2", "avx512"], 2)), ids="-".join)
def test_the_paths_agree(paths, monkeypatch):
    if not set(paths) <= set(SUPPORTED):
        pytest.skip(f"the processor runs only {SUPPORTED}; see tools/sanitize")
    for reset_after in (False, True):
        case, results = Case(45, reset_after=reset_after, masked=True, reverse=True), []
        for path in paths:
            monkeypatch.setenv("OV_GRU_KERNEL_ISA", path)
            results.append(list(run(case, case.inputs(9, 50)).values()))
        assert_close(*results, tolerance=1e-6)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_activations_are_accurate_over_all_magnitudes(instruction_set, name):
    magnitudes = np.concatenate([np.geomspace(1e-30, 3e38, 2000), np.linspace(0, 20, 4001)])
    values = np.concatenate([magnitudes, -magnitudes]).astype(np.float32)
    projection = np.zeros((len(values), 1, 3), np.float32)
    projection[:, 0, 2] = values  # with z = 0, the state is the candidate
    source, weights = ops.parameter(projection.shape), ops.constant(np.zeros((3, 3), np.float32))
    node = kernel(source, weights, gate_activation="linear", candidate_activation=name)
    actual = compiled(ov.Model([node.output(1)], [source]))(projection)[0].ravel()
    floor = 1e-7 if "sigmoid" in name else 0
    np.testing.assert_allclose(actual, FUNCTIONS[name](values.astype(np.float64)), rtol=5e-7, atol=floor)


@each_reset_mode
def test_ten_thousand_steps(instruction_set, reset_after):
    case = Case(20, reset_after=reset_after, scale=1.5)
    case.cell.gates[0].bias[:10] += np.arange(10)  # some units remember for thousands of steps
    inputs = case.inputs(1, 10_000)
    assert_close(run(case, inputs), case.expected(inputs), tolerance=1e-4)


@each_reset_mode
@pytest.mark.parametrize("magnitude", [50, 1e6, 1e30])
def test_saturating_inputs(instruction_set, reset_after, magnitude):
    case = Case(reset_after=reset_after)
    inputs = case.inputs()
    inputs["x"] *= magnitude
    assert_close(run(case, inputs), case.expected(inputs), tolerance=1e-4)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_nan_reaches_all_that_follows_and_nothing_else(instruction_set, name):
    case = Case(gates=name, candidate=name, scale=0.5)
    inputs = case.inputs()
    inputs["x"][1, 4, 0] = np.nan
    actual = run(case, inputs)
    assert np.isnan(actual[0][1, 4:]).all()
    assert_close(actual, case.expected(inputs))


def test_the_callers_floating_point_mode_is_restored():
    inputs = [np.ones(shape, np.float32) for shape in [(1, 2, 3), (3, 3)]]
    outputs = [ov.Tensor(ov.Type.f32, shape) for shape in [[1, 2, 1], [1, 1]]]
    assert kernel(*map(ops.constant, inputs)).evaluate(outputs, list(map(ov.Tensor, inputs)))
    assert np.float32(1e-30) * np.float32(1e-10) > 0


@each_reset_mode
@pytest.mark.parametrize(("batch", "hidden"), [(1, 150), (3, 150), (3, 40), (17, 150), (131, 40)])
def test_threads_do_not_change_a_bit(instruction_set, batch, hidden, reset_after):
    case = Case(hidden, reset_after=reset_after, masked=True, reverse=True)
    inputs = case.inputs(batch, steps=600 // batch)
    random = np.random.default_rng(hidden)
    projection = random.standard_normal((*inputs["mask"].shape, 3 * hidden), np.float32)
    weights = random.standard_normal((3 * hidden, hidden + 2), np.float32) / np.float32(hidden**0.5)
    sources = [ops.parameter(projection.shape), ops.parameter(inputs["mask"].shape, bool)]
    node = kernel(sources[0], ops.constant(weights), sources[1], masked=True, reset=("before", "after")[reset_after])
    model = ov.Model(node.outputs(), sources)
    alone, together = (compiled(model, INFERENCE_NUM_THREADS=n)([projection, inputs["mask"]]) for n in (1, 0))
    assert_close(together, list(alone.values()), tolerance=0)
    assert_close(run(case, inputs), case.expected(inputs))


def test_lockstep_with_many_threads(tmp_path):
    program = build_program(tmp_path, "-pthread", "-I", ROOT / "native", HERE / "lockstep_check.cpp")
    subprocess.run([program], check=True, timeout=120)


@pytest.mark.parametrize("streams", [1, 2])
def test_concurrent_requests(streams):
    case = Case(130, reset_after=False, masked=True)
    model = compiled(case.model("kernel"), NUM_STREAMS=streams)

    def check(seed):
        inputs, request = case.inputs(1 + seed % 3, 30 + seed, seed), model.create_infer_request()
        expected = case.expected(inputs)
        for _ in range(5):
            assert_close(request.infer(inputs), expected)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(check, range(12)))


@each_reset_mode
def test_chunks_give_the_whole_sequence(reset_after):
    case = Case(reset_after=reset_after)
    inputs, model = case.inputs(2, 9), compiled(case.model("kernel"))
    state, chunks = inputs["state"], []
    for chunk in np.split(inputs["x"], [1, 1, 5], axis=1):
        every_step, state = model({"x": chunk, "state": state}).values()
        chunks.append(every_step)
    assert_close([np.concatenate(chunks, 1), state], case.expected(inputs))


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
    random = np.random.default_rng(0)
    projection = random.standard_normal((2, 3, 15), np.float32)
    sources = [ops.parameter([2, 3, 15]), ops.parameter([15, 7])]
    request = compiled(ov.Model(kernel(*sources).outputs(), sources)).create_infer_request()
    for weights in random.standard_normal((2, 15, 7), np.float32):
        source = ops.parameter([2, 3, 15])
        expected = compiled(ov.Model(kernel(source, ops.constant(weights)).outputs(), [source]))(projection)
        assert_close(request.infer([projection, weights]), list(expected.values()), tolerance=0)


def test_half_precision_tensors_are_computed_in_f32():
    random = np.random.default_rng(0)
    arrays = [random.standard_normal(shape).astype(np.float16) for shape in [(2, 9, 15), (15, 7), (2, 5)]]

    def evaluate(dtype):
        inputs = [array.astype(dtype) for array in arrays]
        outputs = [ov.Tensor(np.empty(shape, dtype)) for shape in [(2, 9, 5), (2, 5)]]
        assert kernel(*map(ops.constant, inputs)).evaluate(outputs, list(map(ov.Tensor, inputs)))
        return [output.data.astype(np.float16) for output in outputs]

    assert_close(evaluate(np.float16), evaluate(np.float32), tolerance=0)


MISFITS = [
    ([[2, 3, 15], [15, 5]], "weights of shape"),
    ([[2, 3, 16], [16, 7]], "weights of shape"),
    ([[2, 3, 0], [0, 2]], "weights of shape"),
    ([[2, 3, 15], [1, 15, 7]], "weights of rank 2"),
    ([[2, 3, 12], [15, 7]], "a projection of shape"),
    ([[2, 15], [15, 7]], "a projection of shape"),
    ([[2, 3, 15], [15, 7], [2, 4]], "a mask of shape"),
    ([[2, 3, 15], [15, 7], [2, 3], [1, 5]], "an initial state of shape"),
    ([[2, 3, 15], [15, 7], [2, 3], [2, 6]], "an initial state of shape"),
]


def kernel_model(shapes):
    sources = [ops.parameter(shape, bool if port == 2 else np.float32) for port, shape in enumerate(shapes)]
    return ov.Model(kernel(*sources, masked=len(shapes) > 2).outputs(), sources)


@pytest.mark.parametrize(("shapes", "expected"), MISFITS)
def test_shapes_that_do_not_fit_are_refused_when_they_become_known(shapes, expected):
    with pytest.raises(RuntimeError, match=f"expected {expected}"):
        kernel_model(shapes)
    with pytest.raises(RuntimeError, match=f"expected {expected}"):
        model = compiled(kernel_model([[-1] * len(shape) for shape in shapes]))
        model([np.zeros(shape, bool if port == 2 else np.float32) for port, shape in enumerate(shapes)])


def test_unknown_ranks_and_bounds_are_kept():
    model = kernel_model([ov.PartialShape.dynamic(), [15, 7]])
    assert [str(port.partial_shape) for port in model.outputs] == ["[?,?,5]", "[?,5]"]
    model = kernel_model([ov.PartialShape("[?,1..9,15]"), [15, 7], [4, -1]])
    assert [str(port.partial_shape) for port in model.outputs] == ["[4,1..9,5]", "[4,5]"]


@pytest.mark.parametrize(
    ("intact", "damaged", "message"),
    [
        ('shape="33, 13"', 'shape="39, 11"', "expected weights of shape"),
        ('shape="33, 6"', 'shape="30, 6"', "expected a projection of shape"),
        ('masked="true"', 'masked="false"', "expected 2 or 3 inputs, got 4"),
        ('element_type="boolean"', 'element_type="f32"', "expected input 2 to be boolean"),
        ('gate_activation="sigmoid"', 'gate_activation="swish"', "unknown gate_activation 'swish'"),
        ('reset="after"', "", "unknown reset ''"),
        ('version="ov_gru_1"', 'version="ov_gru_2"', "ov_gru_2"),
    ],
)
def test_damaged_ir_is_refused(intact, damaged, message, tmp_path):
    reloaded(Case(masked=True).model("kernel"), tmp_path)
    xml = tmp_path / "model.xml"
    assert intact in xml.read_text()
    xml.write_text(xml.read_text().replace(intact, damaged))
    with pytest.raises(RuntimeError, match=message):
        core().read_model(xml)


def test_ir_of_version_1_keeps_its_meaning():
    case = Case(3, masked=True, reverse=True, gates="hard_sigmoid")
    inputs, gates = case.inputs(), case.cell.gates
    biases = np.zeros((9, 2), np.float32)
    biases[:, 0], biases[6:, 1] = np.concatenate([gate.bias for gate in gates]), case.cell.recurrent_bias
    weights = np.hstack([np.concatenate([gate.recurrent_weights for gate in gates]), biases])
    projection = inputs["x"] @ np.concatenate([gate.input_weights for gate in gates]).T
    model = compiled(core().read_model(HERE / "version_1.xml"))
    assert_close(model([projection, weights, inputs["mask"], inputs["state"]]), case.expected(inputs))


def test_the_model_cache_keeps_the_operation(tmp_path):
    case = Case(masked=True, gates="hard_sigmoid")
    reloaded(case.model("kernel"), tmp_path)
    first, second = (compiled(tmp_path / "model.xml", CACHE_DIR=str(tmp_path / "cache")) for _ in range(2))
    assert [model.get_property("LOADED_FROM_CACHE") for model in (first, second)] == [False, True]
    assert_close(second(case.inputs()), case.expected(case.inputs()))


def test_the_documented_cpp_program(tmp_path):
    (source,) = re.findall(r"```cpp\n(.*?)```", (ROOT / "docs" / "kernel.md").read_text(), re.DOTALL)
    (tmp_path / "main.cpp").write_text(source)
    openvino = Path(ov.__file__).parent
    (runtime,) = (openvino / "libs").glob("libopenvino.so*")
    program = build_program(tmp_path, "-I", openvino / "include", tmp_path / "main.cpp", runtime)
    case = Case(fed_state=False)
    reloaded(case.model("kernel", 1, 4), tmp_path)
    environment = os.environ | {"LD_LIBRARY_PATH": str(runtime.parent)}
    printed = subprocess.check_output([program, extension_path(), "model.xml"], cwd=tmp_path, env=environment)
    expected, _ = case.expected({"x": np.ones((1, 4, case.width))})
    assert_close([np.array(printed.split(), float)], [expected.ravel()])
