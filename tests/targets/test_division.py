"""What stays outside the kernel's nodes, and that nothing is computed twice."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
import twins as t
from cases import assert_as_numpy, beside_a_recurrence, layers_of, noise, operations
from twins import Window, applied, twin, weights

FEEDS = [noise(2, 5, 6), noise(3, 8, 6)]


def quantised(y):
    codes = np.random.default_rng(0).integers(-127, 128, (7, 10_000), np.int8)
    return twin(
        lambda y: ops.matmul(y, ops.multiply(ops.convert(codes, "f32"), np.float32(0.01)), False, False),
        lambda y: y @ codes / 100,
        y,
    )


def over_a_picture(y):
    return t.convolved(t.tiled(t.expanded(y, 1), 1, 16, 1, 1), 128, Window((3, 3), pads="same_upper"))


# Of a recurrence's result.
OUTSIDE = {
    "CumSum": t.lacking,
    "MatMul of two matrices": lambda y: t.product(y, y, flip_b=True),
    "MatMul with quantised weights": quantised,
    "Convolution": over_a_picture,
    "TopK": lambda y: twin(lambda y: ops.topk(y, 2, 2, "max", "value").output(0), lambda y: -np.sort(-y)[..., :2], y),
    "Round": lambda y: twin(lambda y: ops.round(y, "half_away_from_zero"), np.round, y),
    "Add of integers": lambda y: applied("add", t.top(y, 2), np.int32(2**24)),
    "Gather of a computed table": lambda y: t.looked_up(y, np.int32([1, 0, 1])),
    "Pad that crops": lambda y: twin(lambda y: ops.pad(y, [0, -1, 0], [0, 0, 0], "constant"), lambda y: y[:, 1:], y),
}


@pytest.mark.parametrize("name", OUTSIDE)
def test_what_stays_with_the_device(name):
    model, outputs = beside_a_recurrence(lambda x: OUTSIDE[name](t.recurred(x, 7)), FEEDS)
    assert operations(model)[name.split()[0]]
    assert_as_numpy(model, outputs, FEEDS)


def test_the_activation_behind_a_product_of_the_device_stays_with_it():
    def function(x):
        return t.recurred(t.reduced("mean", applied("tanh", over_a_picture(x)), 1), 7)

    model, outputs = beside_a_recurrence(function, FEEDS)
    assert [operations(model)[kind] for kind in ("Convolution", "Tanh", "ReduceMean")] == [1, 1, 0]
    assert_as_numpy(model, outputs, FEEDS)


def test_integers_pass_between_two_nodes_as_integers():
    def function(x):
        y = t.recurred(x, 7)
        later = t.recurred(t.lacking(y), 4)
        return applied("multiply", later, t.cast(t.top(y, 2), np.float32))

    model, outputs = beside_a_recurrence(function, FEEDS)
    nodes = [node.get_attributes() for node in model.get_ordered_ops() if node.get_type_name() == "GRUKernel"]
    assert [":i32" in node["outputs"] for node in nodes] == [True, False]
    assert_as_numpy(model, outputs, FEEDS)


def test_layers_that_would_be_a_node_without_a_recurrence_stay():
    model, outputs = beside_a_recurrence(lambda x: t.softmax(t.dense(t.lacking(t.recurred(x, 7)), 3), 2), FEEDS)
    assert (layers_of(model), operations(model)["MatMul"]) == ([["gru", "gru"]], 1)
    assert_as_numpy(model, outputs, FEEDS)


def relu(x):
    return applied("relu", x)


# Of a value that several of them read.
READERS = {
    "an_output_and_an_activation": lambda y: [y, relu(y)],
    "two_activations": lambda y: [relu(y), applied("tanh", y)],
    "a_view_and_a_scale": lambda y: [t.flipped(y, 1), applied("multiply", y, weights(5))],
    "halves": lambda y: [applied("multiply", relu(t.sliced(y, 2, 0, 2)), applied("tanh", t.sliced(y, 2, 2, 4)))],
    "two_nodes": lambda y: [t.recurred(applied("add", y, t.lacking(t.recurred(y, 5))), 3)],
    "a_node_and_the_device": lambda y: [t.recurred(y, 3), t.lacking(y)],
    "an_activation_and_the_device": lambda y: [t.recurred(relu(y), 3), t.lacking(y)],
    "a_norm": lambda y: [t.unit_length(y, 2), t.standardised(y, 1, mode="outside_sqrt")],
}


@pytest.mark.parametrize("readers", READERS)
@pytest.mark.parametrize("is_behind", [False, True], ids=["in_front", "behind"])
def test_a_product_is_computed_once(readers, is_behind):
    model, outputs = beside_a_recurrence(
        lambda x: READERS[readers](t.dense(t.recurred(x, 7) if is_behind else x, 5)), FEEDS
    )
    assert sum(own.count("dense") for own in layers_of(model)) + operations(model)["MatMul"] == 1
    assert_as_numpy(model, outputs, FEEDS)


@pytest.mark.parametrize("readers", READERS)
def test_a_formula_is_computed_once(readers):
    model, outputs = beside_a_recurrence(lambda x: READERS[readers](applied("sin", t.recurred(x, 5))), FEEDS)
    programs = [node.get_attributes()["layers"] for node in model.get_ops() if node.get_type_name() == "GRUKernel"]
    assert "".join(programs).count(",sin") + operations(model)["Sin"] == 1
    assert_as_numpy(model, outputs, FEEDS)


@pytest.mark.parametrize("is_deep", [False, True])
def test_a_formula_beyond_a_layers_limits_is_divided(is_deep):
    def function(x):
        total = y = t.recurred(x, 5)
        for place in range(40):
            part = applied("sin", applied("add", y, np.float32(place) + weights(5)))
            total = applied("subtract", *[total, part][:: -1 if is_deep else 1])
        return total

    model, outputs = beside_a_recurrence(function, FEEDS)
    assert 1 < layers_of(model)[0].count("map") < 20
    assert_as_numpy(model, outputs, FEEDS, tolerance=2e-5)


def test_sizes_behind_many_strides_are_spelled_once():
    def function(x):
        x = t.transposed(x, 0, 2, 1)
        for _ in range(16):
            x = t.convolved(x, 3, Window((3,), (2,), pads="same_upper"))
        return t.recurred(t.transposed(x, 0, 2, 1), 4)

    model, outputs = beside_a_recurrence(function, FEEDS)
    assert operations(model)["Convolution"] == 0
    assert_as_numpy(model, outputs, FEEDS)


def stored_bytes(model, folder):
    ov.save_model(model, folder / "model.xml")
    return (folder / "model.bin").stat().st_size


def test_a_matrix_is_not_stored_for_each_constant_behind_it(tmp_path):
    def function(x):
        y, matrix = t.recurred(x, 7), weights(7, 3000)
        steps = (t.product(t.picked(y, 1, step), matrix) for step in range(5))
        return t.joined(1, *(applied("add", own, np.float32(step + 1)) for step, own in enumerate(steps)))

    model, outputs = beside_a_recurrence(function, FEEDS)
    assert_as_numpy(model, outputs, FEEDS)
    assert stored_bytes(model, tmp_path) < 2.2 * 2 * 8 * 3000  # twice, with its bias, in f16


def test_weights_behind_a_decision_are_saved_in_f16(tmp_path):
    def function(x):
        ids = t.cast(applied("abs", t.picked(x, 2, 0)), np.int32)
        return t.recurred(t.looked_up(weights(1000, 32), ids), 4)

    model, _ = beside_a_recurrence(function, FEEDS)
    assert stored_bytes(model, tmp_path) < 1.1 * 2 * 1000 * 32
