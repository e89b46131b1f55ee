"""What a scan's program holds, what it cannot take, and what is said of it."""

import re
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from cases import assert_close, compiled, layers_of, noise, operations, reloaded
from models import cells, function_export, scans
from models.loops import LOOPS, for_each_step, twice, zeros
from models.other_cells import LSTM_LOOPS
from models.scenario import HIDDEN, WIDTH, Scenario

from ov_gru_frontend import Error, compile_model, convert, convert_model, inspect, verify
from ov_gru_frontend.calling.direct import DirectModel
from ov_gru_frontend.checking.verdict import TOLERANCES

LOOP, NORMALISED = LOOPS["read_by_index"], scans.CELLS["normalised_gru"]


def traced(scenario, cell=cells.textbook):
    weights = cells.Weights(partial(scenario.weight, np.random.default_rng(0)))
    kit = SimpleNamespace(w=weights, step=partial(cell, weights))
    return function_export.trace(scenario, partial(scenario.build, kit))


def assert_computes(model, function, *feeds, tolerance=1e-4):
    request = compiled(model).create_infer_request()
    for feed in feeds:
        results, expected = request.infer(feed), function_export.results_of(function)(feed)
        assert_close([results[name] for name in expected], [*expected.values()], tolerance)


def frames(rows, steps, hidden=HIDDEN):
    return {"x": noise(rows, steps, WIDTH), "h0": noise(rows, hidden)}


def parts_of(model):
    """The kinds of layer in front of the only scan of the only node, in its body, and behind it."""
    assert operations(model).keys() <= {"Parameter", "Constant", "GRUKernel", "Result"}
    (kinds,) = layers_of(model)
    start, end = kinds.index("body"), kinds.index("end")
    assert kinds.count("scan") == 1
    return kinds[:start], kinds[start + 1 : end], kinds[end + 2 :]


@pytest.mark.parametrize(
    ("scenario", "cell", "stepper"),
    [
        (LOOP, scans.CELLS["zoneout"], "gru"),
        (LSTM_LOOPS["h_first"], scans.projected_lstm, "lstm"),
        (scans.DECODERS["greedy"], cells.textbook, "gru"),
        (scans.DECODERS["greedy_lstm"], cells.textbook, "lstm"),
    ],
    ids=["zoneout", "projected_lstm", "greedy", "greedy_lstm"],
)
def test_a_known_cell_keeps_its_stepper_in_the_body(scenario, cell, stepper):
    _, body, _ = parts_of(convert_model(traced(scenario, cell), target="kernel"))
    assert (body.count(stepper), body.count("dense")) == (1, int(cell is not scans.CELLS["zoneout"]))


def test_products_that_need_no_state_or_feed_none_are_done_for_all_steps():
    front, body, back = parts_of(convert_model(traced(LOOPS["output_layer_inside"], scans.sru), target="kernel"))
    assert ("dense" in front, "dense" in body, "dense" in back) == (True, False, True)


def test_an_encoder_and_the_keys_of_its_attention_run_once():
    front, body, _ = parts_of(convert_model(traced(scans.DECODERS["translator"]), target="kernel"))
    assert (front.count("gru"), front.count("dense")) == (1, 1)
    assert (body.count("gru"), body.count("dense")) == (1, 2)  # the query, and the words' scores


def test_a_scan_without_weights_or_constants():
    function = traced(Scenario(lambda k, x, h0: tf.scan(lambda a, b: a * b + b, tf.transpose(x, [1, 0, 2]), x[:, 0])))
    assert_computes(model := convert_model(function, target="kernel"), function, frames(2, 3))
    assert parts_of(model)


@pytest.mark.parametrize("name", ["greedy", "stop_token", "without_a_batch"])
def test_a_decoder_is_called_without_a_request(name):
    model, lengths = compile_model(function := traced(scans.DECODERS[name])), set()
    assert type(model) is DirectModel
    for rows in (3, 1, 17, 2, 5, 4):
        results, expected = model(feed := {"h0": noise(rows, HIDDEN)}), function_export.results_of(function)(feed)
        for output, values in expected.items():
            np.testing.assert_allclose(results[output], values, 1e-4, 1e-4, strict=True)
        lengths.add(len(expected["out0"]))
    assert (len(lengths) > 1) == (name != "greedy")


def test_no_steps_give_the_start():
    function = traced(LOOPS["state_only"], NORMALISED)
    assert_computes(convert_model(function, target="kernel"), function, *(frames(2, steps) for steps in (0, 3, 0)))


def test_an_exit_before_the_first_step_and_at_each_other():
    def halved(k, x_step):
        return tf.while_loop(lambda t, h: (t < 4) & (tf.reduce_max(h) > 1), lambda t, h: (t + 1, h / 2), (0, x_step))

    model = convert_model(function := traced(Scenario(halved)), target="kernel")
    assert not operations(model)["Loop"]
    assert_computes(model, function, *({"x_step": np.full((2, WIDTH), top, "f")} for top in (3, 1, 99, 2, 0, 7, 9)))


def test_static_ir_can_be_reshaped(tmp_path):
    function = traced(LOOP, NORMALISED)
    model = reloaded(convert_model(function, target="kernel", input={"x": [2, 3, WIDTH], "h0": [2, HIDDEN]}), tmp_path)
    model.reshape({"x": [5, 9, WIDTH], "h0": [5, HIDDEN]})
    assert [list(port.shape) for port in model.outputs] == [[5, 9, HIDDEN], [5, HIDDEN]]
    assert_computes(model, function, frames(5, 9))


def mean(x, axis=-1):
    return tf.reduce_mean(x, axis, keepdims=True)


def variance(x, axis=-1):
    return mean(tf.square(x - mean(x, axis)), axis)


GAIN = 1 + noise(HIDDEN) / 4
NORMS = {
    "moments": scans.layer_norm,
    "quotient": lambda x: (x - mean(x)) / tf.sqrt(variance(x) + 0.1),
    "power": lambda x: (x - mean(x)) * (0.1 + variance(x)) ** -0.5 * GAIN,
    "batch_normalization": lambda x: tf.nn.batch_normalization(x, *tf.nn.moments(x, [1], keepdims=True), 2, GAIN, 0.1),
    "over_rows": lambda x: (x - mean(x, 0)) / tf.sqrt(variance(x, 0) + 0.1),
}
FALSE_NORMS = {
    "epsilon_outside": lambda x: (x - mean(x)) / (tf.sqrt(variance(x)) + 0.1),
    "epsilon_per_unit": lambda x: (x - mean(x)) / tf.sqrt(variance(x) + GAIN / 4),
    "uncentred_variance": lambda x: (x - mean(x)) / tf.sqrt(mean(x * x) + 0.1),
    "variance_over_rows": lambda x: (x - mean(x)) / tf.sqrt(mean(tf.square(x - mean(x)), 0) + 0.1),
    "mean_over_rows": lambda x: (x - mean(x, 0)) / tf.sqrt(variance(x) + 0.1),
    "variance_of_another": lambda x: (x - mean(x)) / tf.sqrt(variance(tf.abs(x)) + 0.1),
    "variance_with_a_floor": lambda x: (x - mean(x)) / tf.sqrt(tf.maximum(variance(x), 0.5) + 0.1),
    "times_the_root": lambda x: (x - mean(x)) * tf.sqrt(variance(x) + 0.1),
    "another_power": lambda x: (x - mean(x)) * (variance(x) + 0.1) ** -0.4,
    "scales_another": lambda x: tf.nn.batch_normalization(
        tf.abs(x), *tf.nn.moments(x, [1], keepdims=True), 2, GAIN, 0.1
    ),
}


@pytest.mark.parametrize("name", NORMS | FALSE_NORMS)
@pytest.mark.every_other
def test_only_a_true_normalisation_is_one_layer(name):
    function = traced(LOOP, lambda w, x, h: tf.tanh((NORMS | FALSE_NORMS)[name](cells.gate_input(w, "all", x, h))))
    assert_computes(model := convert_model(function, target="kernel"), function, frames(HIDDEN, 3), frames(1, 2))
    _, body, _ = parts_of(model)
    assert ("normalise" in body, "reduce" in body) == (name in NORMS, name in FALSE_NORMS)


def counting(k, x, lengths, update):
    """An integer state that a float state depends on."""

    def body(t, h, count):
        return t + 1, tf.sin(h + x[:, t]) + tf.cast(count[:, None] > 5, tf.float32), update(count, h[:, 0] < 9)

    return tf.while_loop(lambda t, *_: t < tf.shape(x)[1], body, (0, x[:, 0], lengths))[1:]


@pytest.mark.parametrize(
    ("update", "large"),
    [
        (lambda n, flags: tf.where(flags, n + 1, 0), 2**24 - 2),
        (lambda n, flags: tf.where(flags, n - 1, 0), -(2**24) + 2),
        (lambda n, flags: tf.where(flags, n, 0), 2**24 + 1),
        (lambda n, flags: tf.where(flags, n * n - (n - 1) * n, 0), 4099),
    ],
    ids=["upward", "downward", "fed", "on_the_way"],
)
def test_an_integer_that_a_float_would_round_is_an_error(update, large):
    function = traced(Scenario(lambda k, x, lengths: counting(k, x, lengths, update)))
    model, x = convert_model(function, target="kernel"), noise(2, 3, WIDTH)
    request = compiled(model).create_infer_request()
    with pytest.raises(RuntimeError, match=r"integers below 16777216.*--target standard"):
        request.infer({"x": x, "lengths": np.int32([1, large])})
    feed = {"x": x, "lengths": np.int32([1, large - 4 * np.sign(large)])}
    np.testing.assert_array_equal(request.infer(feed)["out1"], function(*feed.values())["out1"], strict=True)


@pytest.mark.parametrize("name", ["f16", "bf16", "int8"])
def test_the_bodys_weights_take_each_format(tmp_path, name):
    def cell(w, x, h):
        return tf.tanh(w.dense("x", x, 128) + scans.layer_norm(w.product("h", h, 128)) / 4)

    function = traced(Scenario(LOOP.build, hidden=128), cell)
    model = reloaded(convert_model(function, target="kernel", weight_format=name), tmp_path)
    assert (tmp_path / "model.bin").stat().st_size < 1.25 * 128 * 128 * (1 if name == "int8" else 2)
    assert_computes(model, function, frames(3, 5, 128), tolerance=TOLERANCES[name])


def over_a_picture(k, x):
    def body(t, h):
        return t + 1, tf.tanh(tf.nn.conv2d(h, k.w("filters", 3, 3, 32, 32), 1, "SAME") / 9 + x[:, t, :1, None, None])

    start = 0, tf.zeros([tf.shape(x)[0], 64, 64, 32])
    return tf.while_loop(lambda t, _: t < tf.shape(x)[1], body, start)[1]


def unbounded(k, x):
    return tf.while_loop(lambda h: tf.reduce_max(h) > 0.1, lambda h: (tf.tanh(h) / 2,), (x,))


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (over_a_picture, "Convolution.*large picture"),
        (lambda k, x: for_each_step(x, zeros(x), lambda t, h: twice(tf.asinh(k.step(x[:, t], h)))), "Asinh"),
        (unbounded, "no bound"),
    ],
    ids=["convolution", "function", "unbounded"],
)
def test_what_keeps_a_loop_is_named(build, reason):
    function = traced(Scenario(build))
    (finding,) = inspect(function, target="kernel").recurrences
    assert (finding.kind, finding.fused_into) == (None, None)
    assert re.search(reason, finding.reason)
    assert "--target kernel" not in inspect(function).recurrences[0].reason
    assert_computes(model := convert_model(function, target="kernel"), function, {"x": noise(1, 2, WIDTH)})
    assert operations(model)["Loop"] == 1


def test_reports_on_both_targets(ov_gru, tmp_path):
    path = function_export.save(traced(LOOPS["two_cells"], NORMALISED), tmp_path)
    found = ov_gru("inspect {} --target kernel --json", path).json["recurrences"]
    assert [(one["kind"], one["fused_into"], one["gru_like"], one["form"] is None) for one in found] == [
        ("scan", "GRUKernel", False, True),
        ("GRU", "GRUKernel", True, False),
    ]
    assert len({one["name"] for one in found}) == 2
    assert "Fused 1 scan into GRUKernel, 1 GRU into GRUKernel" in ov_gru("inspect {} --target kernel", path).out
    (one,) = ov_gru("inspect {} --json", path).json["recurrences"]
    assert (one["kind"], one["fused_into"]) == ("scan", None)
    assert re.search("layer normalisation.*--target kernel", one["reason"])
    assert verify(path, target="kernel").verdict == "match"


def test_strict_fails_only_where_a_gru_stays_a_loop(tmp_path):
    with pytest.raises(Error, match=r"not fused.*--target kernel"):
        convert(decoder := traced(scans.DECODERS["greedy"]), tmp_path, strict=True)
    assert convert(decoder, tmp_path, strict=True, target="kernel").ir.exists()
    assert not convert(traced(LOOP, scans.CELLS["ind_rnn"]), tmp_path, strict=True).recurrences[0].fused_into
    with pytest.raises(Error, match=r"not fused.*Asinh"):
        convert(traced(LOOP, lambda w, x, h: cells.textbook(w, x, tf.asinh(h))), tmp_path, strict=True, target="kernel")


@pytest.mark.parametrize("weight_format", ["f32", "int8"])
@pytest.mark.parametrize("rows", [1, 3])
def test_threads_that_divide_a_steps_products_change_no_bit(weight_format, rows):
    inner, outer = noise(250, 100) / 16, noise(100, 250) / 10

    def run(h):
        return tf.while_loop(lambda t, h: t < 30, lambda t, h: (t + 1, tf.sin(tf.tanh(h @ inner) @ outer + 1)), (0, h))[
            1
        ]

    function, start = tf.function(run, [tf.TensorSpec([None, 250])], autograph=False), noise(rows, 250)
    one, two = (
        compile_model(function, config={"INFERENCE_NUM_THREADS": n}, weight_format=weight_format) for n in (1, 2)
    )
    expected = one(start)[0]
    assert_close([expected], [function(start).numpy()], TOLERANCES[weight_format])
    assert {two(start)[0].tobytes() for _ in range(50)} == {expected.tobytes()}
