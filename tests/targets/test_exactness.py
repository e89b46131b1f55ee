"""What the kernel's layers must not round: ids, decisions and long sums. Threads change no bit either."""

import numpy as np
import pytest
import twins as t
from cases import assert_as_numpy, assert_close, beside_a_recurrence, compiled, noise, operations, reloaded
from test_layers import LAYERS
from twins import applied, weights

from ov_gru_frontend.calling.wiring import wiring_of

WORDS = 5000
IDS = np.random.default_rng(0).integers(2049, WORDS // 2, (2, 6, 64)).astype(np.float32)
ROWS = np.arange(WORDS, dtype=np.float32)[:, None] % 64  # which every format holds
DECISIONS = {
    "cast": lambda x: x,
    "shifted": lambda x: applied("subtract", x, np.float32(2049)),
    "there_and_back": lambda x: applied(
        "subtract", applied("add", x, 4097 + np.arange(64, dtype="f")), np.float32(4097)
    ),
    "summed": lambda x: t.product(x, np.eye(64, dtype="f") + np.eye(64, k=1, dtype="f")),
    "offset": lambda x: applied("add", t.product(x, np.eye(64, dtype="f")), np.full(64, 2049, "f")),
    "largest": lambda x: t.reduced("max", x, 2),
    "place": lambda x: t.top(applied("add", x, 4097 - np.arange(64, dtype="f") / 64), 2),
    "compared": lambda x: applied("greater", x, IDS[0, 0] + np.float32(0.25)),
    "from_a_size": lambda x: applied("add", t.places(x, 2), IDS[0, 0]),
    "looked_up": lambda x: t.looked_up(np.arange(WORDS, dtype="f")[::-1].copy(), t.cast(x, np.int32)),
}


@pytest.mark.parametrize("name", DECISIONS)
@pytest.mark.parametrize("weight_format", ["f32", "f16", "bf16", "int8"])
@pytest.mark.parametrize("precision", ["f32", "bf16"])
@pytest.mark.in_turn("precision")
def test_decisions_survive_saving_in_f16(name, weight_format, precision, tmp_path):
    def function(x):
        return t.looked_up(ROWS, t.cast(DECISIONS[name](x), np.int32))

    model, outputs = beside_a_recurrence(function, [IDS], weight_format=weight_format)
    assert wiring_of(model)
    model = reloaded(model, tmp_path, compress_to_fp16=True)
    assert_as_numpy(model, outputs, [IDS], tolerance=0, INFERENCE_PRECISION_HINT=precision)


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float32])
@pytest.mark.parametrize("bad", [7, -8, 2**24 + 1, -(2**31)])
@pytest.mark.parametrize("feeds_a_cell", [False, True])
@pytest.mark.in_turn("dtype")
def test_an_id_outside_the_table_is_an_error(dtype, bad, feeds_a_cell):
    def function(ids):
        rows = t.looked_up(weights(7, 3), t.cast(ids, np.int64))
        return t.recurred(rows, 5) if feeds_a_cell else rows

    model, outputs = beside_a_recurrence(function, feeds := [np.array([[0, 6, -1, -7]], dtype)])
    assert_as_numpy(model, outputs, feeds)
    with pytest.raises(RuntimeError, match="expected ids from 0 to 6"):
        assert_as_numpy(model, outputs, [np.array([[0, 6, bad, 1]], dtype)])


LARGE = np.int32([2**24, 2**24 + 1, 2**30 + 1, -(2**24) - 1, 3])
ON_INTEGERS = {
    "passed_on": lambda n: t.flipped(n, 0),
    "joined": lambda n: t.joined(0, n, n),
    "sum": lambda n: applied("add", n, np.int32(1)),
    "largest": lambda n: applied("maximum", n, np.int32(5)),
    "equal_to_a_constant": lambda n: applied("equal", n, np.int32(2**24)),
    "equal_to_each_other": lambda n: applied("equal", t.expanded(n, 1), n),
    "positive": lambda n: applied("greater", n, np.int32(0)),
    "chosen": lambda n: applied("select", applied("less", n, np.int32(9)), np.int32(2**24 + 1), np.int32(0)),
    "to_floats": lambda n: t.cast(n, np.float32),
}


@pytest.mark.parametrize("name", ON_INTEGERS)
def test_integers_beyond_a_float(name):
    """The device itself compares integers as floats, so it is the reference."""
    x = t.fed([LARGE], is_open=False)
    expected = compiled(t.model_of([ON_INTEGERS[name](x)], [x]))(LARGE)[0]
    model, _ = beside_a_recurrence(ON_INTEGERS[name], [LARGE])
    np.testing.assert_array_equal(compiled(model)([LARGE, noise(1, 1, 1)])[0], expected, strict=True)


@pytest.mark.parametrize(("name", "dtype"), [("negative", np.uint8), ("abs", np.int8)])
def test_narrow_integers_that_may_wrap_round_stay_with_the_device(name, dtype):
    model, _ = beside_a_recurrence(lambda n: t.cast(applied(name, n), np.float32), [np.ones(3, dtype)])
    assert operations(model)[name.capitalize()] == 1


LONG = {
    "sum": lambda x: t.reduced("sum", x, 1),
    "mean": lambda x: t.reduced("mean", x, 1),
    "length": lambda x: t.reduced("l2", x, 1),
    "weighted": lambda x: t.einsum("ntc,ntc->nc", x, applied("abs", x)),
    "softmax": lambda x: applied("multiply", t.softmax(x, 1), t.size(x, 1)),
    "standardised": lambda x: t.standardised(x, 1),
}


@pytest.mark.parametrize("name", LONG)
@pytest.mark.parametrize("width", [1, 2], ids=["over_width", "over_steps"])
def test_long_sums_stay_accurate(name, width):
    """Adding one by one is off by 1e-3."""
    x = 1.1 + noise(1, 500_000, width) / 100
    assert_as_numpy(*beside_a_recurrence(LONG[name], [x]), [x], tolerance=2e-6)


@pytest.mark.parametrize(
    "name",
    [
        *("formula", "concat_2", "lookup", "sum_1", "mean_2", "argmax", "softmax_2", "layer_norm", "attention"),
        *("conv_1d_given", "conv_2d_same_upper", "depthwise_1d", "max_pool_valid"),
    ],
)
@pytest.mark.parametrize("sizes", [(1, 1500), (7, 300)], ids=str)
@pytest.mark.in_turn("sizes")
def test_threads_do_not_change_a_bit(name, sizes):
    def function(x):
        lower = t.recurred(x, 40)
        return [LAYERS[name](lower), t.recurred(applied("abs", lower), 40)]

    model, _ = beside_a_recurrence(function, [noise(2, 9, 6), noise(3, 12, 6)])
    inputs = [noise(*sizes, 6), noise(1, 1, 1)]
    alone, together = (compiled(model, INFERENCE_NUM_THREADS=count) for count in (1, 2))
    for _ in range(3):
        assert_close(together(inputs), alone(inputs).to_tuple(), tolerance=0)
