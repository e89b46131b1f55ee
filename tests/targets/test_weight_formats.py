"""The kernel with narrow weights, on each instruction set that the processor has."""

from dataclasses import replace

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
from cases import (
    Case,
    assert_close,
    assert_refused_once_damaged,
    compiled,
    each_kind,
    instruction_sets,
    on_each_instruction_set,
    reloaded,
)

from ov_gru_frontend import Error
from ov_gru_frontend.cells.cell import Gate
from ov_gru_frontend.checking.verdict import TOLERANCES
from ov_gru_frontend.openvino_glue.nodes import create_node
from ov_gru_frontend.targets.weights import as_stored
from ov_gru_frontend.weight_formats import WEIGHT_FORMATS

instruction_set = on_each_instruction_set(instruction_sets())
each_format = pytest.mark.parametrize("name", ["f16", "bf16", "int8"])
each_rounding_format = pytest.mark.parametrize("name", ["bf16", "int8"])
ARITHMETIC = {"f16": 1e-5, "bf16": 1e-2, "int8": 2e-2}  # the most that rounding the factors adds here


def held(matrix, name):
    """What the stored weights stand for."""
    elements, scales = WEIGHT_FORMATS[name].store(matrix)
    if name == "int8":
        return elements * scales[: len(matrix), None] * scales[len(matrix) :]
    return (elements.astype(np.uint32) << 16).view(np.float32) if name == "bf16" else elements.astype(np.float32)


def rounded(case, name):
    """A twin with the weights that the format leaves."""
    twin, biases = replace(case), (gate.bias for gate in case.cell.gates)
    w, r = (np.split(held(matrix, name), len(case.cell.gates)) for matrix in case.cell.packed()[:2])
    vars(twin)["cell"] = replace(case.cell, gates=tuple(map(Gate, w, r, biases)))
    return twin


def run(case, name, inputs, **config):
    return list(compiled(case.model("kernel", weight_format=name), **config)(inputs).values())


def scaled_error(actual, expected):
    return np.abs(actual - expected) / (1 + np.abs(expected))


def dense(name, codes, widths):
    """x·codesᵀ + 1, over sources of these widths, with scales of 1."""
    units, depth = codes.shape
    form, sources = WEIGHT_FORMATS[name], [ops.parameter([-1, width]) for width in widths]
    elements = codes.astype(np.int8) if name == "int8" else form.store(codes).elements
    weights = [ov.op.Constant(as_stored([elements], form)), ops.constant(np.ones(units + depth, np.float32))]
    own = {"f16": "", "bf16": "W.format=bf16", "int8": "W.format=int8 W.scales=w1@0"}[name]
    joined = "+".join(f"x{index}" for index in range(len(widths)))
    attributes = {
        "inputs": "weights weights " + " ".join(f"[?,{width}]" for width in widths),
        "layers": f"dense from={joined} units={units} f=linear W=w0 B=w1@{depth} {own}",
        "outputs": "y0",
    }
    node = create_node("GRUKernel", [*weights, *sources], attributes, opset=None)
    return compiled(ov.Model(node.outputs(), sources), INFERENCE_NUM_THREADS=1)


@each_format
@pytest.mark.parametrize("widths", [(210,), (33, 1, 2, 601, 7), (1, 1100)], ids=str)
@pytest.mark.parametrize("units", [49, 70, 131])
@pytest.mark.in_turn("units")
def test_every_weight_meets_its_factor(instruction_set, name, widths, units):
    """Whole numbers that every encoding holds, in tiles of each size, from sources that start within a group."""
    random = np.random.default_rng(0)
    codes = random.integers(-128, 128, (units, sum(widths))).astype(np.float32)
    model = dense(name, codes, widths)
    for rows in [*range(1, 14), 19, 70]:
        sources = [random.integers(-127, 128, (rows, width)).astype(np.float32) for width in widths]
        for source in sources:
            source[:, ::512] = 127
        # 16 bits round these factors, by 0.002 at most. A product that is missed or misplaced is off by thousands.
        np.testing.assert_allclose(model(sources)[0], np.hstack(sources) @ codes.T + 1, rtol=0, atol=16)


def test_the_largest_sums_do_not_overflow(instruction_set):
    codes = np.tile(np.float32([[-128], [127]]), (24, 3000))
    x = np.float32([[1], [-1]]) * np.ones(3000, np.float32)
    np.testing.assert_allclose(dense("int8", codes, [3000])(x)[0], x @ codes.T + 1, rtol=1e-6)


@pytest.mark.parametrize("size", [1e-20, 1, 1e20])
def test_a_large_factor_leaves_the_others_their_bits(instruction_set, size):
    random = np.random.default_rng(0)
    codes, x = random.integers(-127, 128, (64, 100)).astype(np.float32), random.uniform(-size, size, (9, 100))
    codes[:, 3], x[[0, 3, 4, 8], 3] = 0, 300 * size
    expected = x @ codes.T + 1
    actual = dense("int8", codes, [100])(x.astype(np.float32))[0]
    np.testing.assert_allclose(actual, expected, rtol=0, atol=0.02 * np.abs(expected).max())


@each_kind
@pytest.mark.parametrize(("hidden", "width"), [(60, 70), (131, 300), (270, 33)])
@pytest.mark.in_turn("kind")
def test_f16_values_give_the_bits_of_f32(instruction_set, hidden, width, kind):
    narrow, wide = (rounded(Case(hidden, width, kind, masked=True), "f16") for _ in range(2))
    for case, spoiler in ((narrow, 0), (wide, 1e-30)):  # beyond f16, and too small to change a sum
        case.cell.gates[0].input_weights[0, 0] = case.cell.gates[0].recurrent_weights[0, 0] = spoiler
    models = [compiled(case.model("kernel")) for case in (narrow, wide)]
    for batch in [*range(1, 14), 70]:
        inputs = narrow.inputs(batch, steps=3)
        assert_close(models[0](inputs), list(models[1](inputs).values()), tolerance=0)
    assert_close(models[0](inputs), narrow.expected(inputs))


@each_format
@each_kind
@pytest.mark.parametrize("candidate", ["tanh", "relu"])
@pytest.mark.parametrize(("hidden", "width"), [(11, 6), (61, 37), (530, 5)])
@pytest.mark.in_turn("hidden", "width", "candidate")
def test_against_the_same_weights_in_f64(instruction_set, name, hidden, width, candidate, kind):
    case = Case(hidden, width, kind, reverse=True, masked=True, candidate=candidate)
    model = compiled(case.model("kernel", weight_format=name))
    for batch in (1, 5):
        inputs = case.inputs(batch)
        tolerance = 1e-5 if instruction_set == "portable" or hidden == 11 else ARITHMETIC[name]
        assert_close(model(inputs), rounded(case, name).expected(inputs), tolerance)


@pytest.mark.parametrize(("name", "needs"), [("bf16", ("bf16", "zen4")), ("int8", ("avx",))])
def test_the_formats_own_arithmetic_is_used(instruction_set, name, needs):
    case = Case(64, 64)
    error = np.abs(run(case, name, case.inputs())[0] - rounded(case, name).expected(case.inputs())[0]).max()
    assert (error > 2e-6) == any(word in instruction_set for word in needs)


@pytest.mark.parametrize("candidate", ["relu", "linear"])
@pytest.mark.parametrize("size", [1e3, 1e12])
def test_states_without_a_bound(instruction_set, candidate, size):
    """They are neither clipped nor rounded to 8 bits."""
    case = Case(64, 6, candidate=candidate, kind="gru_before")
    for gate in case.cell.gates[:2]:
        gate.recurrent_weights[:] = 0  # or the gates would be steps, which any error can flip
    inputs = case.inputs(steps=4)
    inputs["state"] *= size
    expected, _ = rounded(case, "int8").expected(inputs)
    np.testing.assert_allclose(run(case, "int8", inputs)[0], expected, rtol=0, atol=5e-5 * size)


def test_a_start_beyond_the_cells_own_bound(instruction_set):
    case = Case(64, 6)
    inputs = case.inputs()
    inputs["state"] *= 5
    assert_close(run(case, "int8", inputs), case.expected(inputs), TOLERANCES["int8"])


def test_inputs_in_very_different_units(instruction_set):
    case, units = Case(64, 40), np.geomspace(1e-6, 1e6, 40, dtype=np.float32)
    for gate in case.cell.gates:
        gate.input_weights[:] /= units
    inputs = case.inputs()
    inputs["x"] *= units
    assert_close(run(case, "int8", inputs), case.expected(inputs), 3e-2)


@each_format
@each_kind
@pytest.mark.parametrize("candidate", ["tanh", "relu"])
@pytest.mark.in_turn("kind", "candidate")
def test_the_error_does_not_build_up_over_ten_thousand_steps(instruction_set, name, candidate, kind):
    case = Case(64, 40, kind, candidate=candidate, scale=1.5)
    case.remember(8)
    inputs = case.inputs(1, 10_000)
    errors = scaled_error(run(case, name, inputs)[0], case.expected(inputs)[0])[0]
    early, late = (np.sqrt(np.square(part).mean()) for part in (errors[100:1100], errors[-1000:]))
    assert 0 < errors.max() < TOLERANCES[name]
    assert late < 1.2 * early


@each_format
@pytest.mark.parametrize("candidate", ["tanh", "relu"])
@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize(("port", "place", "first_step"), [("x", (4, 36), 4), ("state", (60,), 0)])
@pytest.mark.in_turn("candidate", "batch")
def test_nan_reaches_all_that_follows_and_nothing_else(
    instruction_set, name, candidate, batch, port, place, first_step
):
    case = Case(61, 37, candidate=candidate)
    inputs = case.inputs(batch)
    inputs[port][batch // 2, *place] = np.nan
    actual = run(case, name, inputs)
    assert np.isnan(actual[0][batch // 2, first_step:]).all()
    assert_close(actual, case.expected(inputs), TOLERANCES[name])


@each_format
def test_an_infinite_input_gives_what_f32_does_or_nan(instruction_set, name):
    case = Case(61, 37)
    inputs = case.inputs(1)
    inputs["x"][0, 4, 2] = -np.inf
    actual, expected = run(case, name, inputs)[0], case.expected(inputs)[0]
    assert np.isfinite(actual[0, :4]).all()
    assert not (scaled_error(actual, expected) > TOLERANCES[name]).any()


@each_format
def test_silence(instruction_set, name):
    case = Case(61, 37, fed_state=False)
    inputs = {"x": np.zeros((2, 5, 37), np.float32)}
    assert_close(run(case, name, inputs), rounded(case, name).expected(inputs), ARITHMETIC[name])


@each_format
@each_kind
@pytest.mark.parametrize(("batch", "hidden"), [(1, 150), (3, 150), (17, 150), (131, 60)])
@pytest.mark.in_turn("kind", "instruction_set")
def test_threads_do_not_change_a_bit(instruction_set, name, batch, hidden, kind):
    case = Case(hidden, 70, kind, masked=True, reverse=True)
    inputs = case.inputs(batch, steps=600 // batch)
    inputs["x"][::3, ::2, 5] *= 30  # rows that need a second product
    alone, together = (run(case, name, inputs, INFERENCE_NUM_THREADS=count) for count in (1, 0))
    assert_close(together, alone, tolerance=0)


@each_rounding_format
@pytest.mark.parametrize("mode", ["OPTIMIZE_SPEED", "OPTIMIZE_SIZE"])
@pytest.mark.parametrize("compress", [False, True])
def test_saving_and_the_model_cache_keep_the_format(name, mode, compress, tmp_path):
    case = Case(61, 37)
    reloaded(case.model("kernel", weight_format=name), tmp_path, compress)
    config = {"CACHE_DIR": str(tmp_path / "cache"), "CACHE_MODE": mode}
    first, second = (compiled(tmp_path / "model.xml", **config) for _ in range(2))
    assert second.get_property("LOADED_FROM_CACHE")
    assert_close(second(case.inputs()), list(first(case.inputs()).values()), tolerance=0)
    rounds_biases = compress and name == "bf16"
    assert_close(second(case.inputs()), run(case, name, case.inputs()), ARITHMETIC[name] * rounds_biases)


@each_format
@pytest.mark.parametrize("precision", ["bf16", "f16"])
def test_the_devices_precision_leaves_the_weights_alone(name, precision):
    case = Case(61, 37)
    actual = run(case, name, case.inputs(), INFERENCE_PRECISION_HINT=precision)
    assert_close(actual, case.expected(case.inputs()), TOLERANCES[name])


@pytest.mark.parametrize(
    ("intact", "damaged", "message"),
    [
        ("W.format=int8", "W.format=int4", "unknown W.format 'int4'.*upgrade"),
        ("W.format=int8", "", "unknown setting 'W.scales'"),
        ("W.scales=w1@0", "", "expected the setting 'W.scales'"),
        ('element_type="i8"', 'element_type="u8"', "expected w0 to be floating-point or i8"),
        ('shape="127"', 'shape="44"', "expected 127 elements in w1"),
    ],
)
def test_damaged_ir_is_refused(intact, damaged, message, tmp_path):
    assert_refused_once_damaged(Case().model("kernel", weight_format="int8"), tmp_path, intact, damaged, message)


def test_bf16_rounds_to_the_nearest_even():
    values = np.float32([[1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-8 + 2**-20, -1 - 2**-9, np.inf, np.nan]])
    np.testing.assert_array_equal(held(values, "bf16"), [[1, 1 + 2**-6, 1 + 2**-7, -1, np.inf, np.nan]])


def test_int8_uses_each_rows_whole_range():
    matrix = np.random.default_rng(0).standard_normal((5, 40), np.float32) * np.float32([[1e-8], [1], [0], [1], [9]])
    matrix[:, 7] = 0
    codes, _ = WEIGHT_FORMATS["int8"].store(matrix)
    assert np.abs(codes).max(axis=1).tolist() == [127, 127, 0, 127, 127]
    assert (np.abs(held(matrix, "int8") - matrix) <= np.abs(matrix).max(axis=1, keepdims=True) / 250).all()


@pytest.mark.parametrize("oddity", ["one_large_weight", "one_large_column", "decayed_columns"])
def test_odd_weights_leave_the_others_their_bits_in_int8(oddity):
    random = np.random.default_rng(0)
    matrix = random.uniform(-1, 1, (192, 64)).astype(np.float32)
    if oddity == "decayed_columns":
        matrix[:, :44] *= 10 ** random.uniform(-30, -6, (192, 44))
    else:
        matrix[0 if oddity == "one_large_weight" else slice(None), 0] *= 2000
    assert np.abs(held(matrix, "int8") - matrix)[1:, 1:].max() <= 1 / 250


def test_f16_takes_weights_of_which_most_have_decayed():
    matrix = np.float32([[1e-7, 1e-9, 0.5]])
    np.testing.assert_allclose(held(matrix, "f16"), matrix, rtol=0, atol=2**-25)


@pytest.mark.parametrize("value", [np.inf, np.nan])
def test_int8_refuses_what_is_no_number(value):
    case = Case()
    case.cell.gates[1].recurrent_weights[2, 3] = value
    with pytest.raises(Error, match="'gru': int8 cannot hold its weights"):
        case.model("kernel", weight_format="int8")
