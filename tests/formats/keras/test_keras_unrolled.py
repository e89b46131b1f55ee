"""Layers with `unroll=True` are traced as loops, where that changes no number and loses nothing."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from user_models import assert_close, noise, operations, randomised, request_for

from ov_gru_frontend import convert_model
from ov_gru_frontend.formats.keras.rolled import built_as_loops

both = pytest.mark.parametrize("package", [keras, tf_keras], ids=["keras3", "keras2"])
X = noise(3, 6, 5)
MASK = np.array([[1, 1, 1, 1, 0, 0], [0, 1, 0, 1, 1, 1], [0, 0, 0, 0, 0, 0]], bool)
ALL = {"unroll": True, "return_sequences": True, "return_state": True}
LAYERS = {
    "forwards": lambda k: k.GRU(4, **ALL),
    "backwards": lambda k: k.GRU(4, go_backwards=True, **ALL),
    "bidirectional": lambda k: k.Bidirectional(k.GRU(4, **ALL)),
    "bidirectional_lstm": lambda k: k.Bidirectional(k.LSTM(4, unroll=True, return_sequences=True)),
    "cells": lambda k: k.RNN([k.GRUCell(4), k.SimpleRNNCell(3)], unroll=True),
}


def sequential(package, *layers, steps=6, batch=None):
    return randomised(package.Sequential([package.Input((steps, 5), batch), *layers]))


def counting_calls(monkeypatch, cell):
    calls, call = [], cell.call

    def counted(self, inputs, states, training=False):
        calls.append(self)
        return call(self, inputs, states, training)

    monkeypatch.setattr(cell, "call", counted)
    return calls


@both
@pytest.mark.every_other
def test_the_work_does_not_grow_with_the_steps(package, monkeypatch):
    k = package.layers
    model = sequential(package, k.GRU(4, unroll=True, return_sequences=True), k.GRU(3, unroll=True), steps=30)
    expected = model(x := noise(2, 30, 5)).numpy()
    calls = counting_calls(monkeypatch, k.GRUCell)
    converted = convert_model(model)
    assert 0 < len(calls) < 10
    assert operations(converted).count("GRUSequence") == 2
    assert_close(request_for(converted).infer(x)[0], expected)
    assert all(layer.unroll and "call" not in vars(layer) for layer in model.layers)


def test_keras_2_loads_a_file_without_unrolling_it(tmp_path, monkeypatch):
    sequential(tf_keras, tf_keras.layers.GRU(4, unroll=True), steps=30).save(tmp_path / "model.h5")
    calls = counting_calls(monkeypatch, tf_keras.layers.GRUCell)
    with built_as_loops(tf_keras):
        model = tf_keras.models.load_model(tmp_path / "model.h5")
    assert len(calls) < 10
    calls.clear()
    model(noise(1, 30, 5))
    assert len(calls) == 30


@both
@pytest.mark.parametrize("layer", LAYERS)
@pytest.mark.in_turn("package")
@pytest.mark.every_other
def test_masked_steps_give_what_the_unrolled_layer_gives(package, layer):
    x, mask = package.Input((6, 5)), package.Input((6,), dtype="bool")
    model = randomised(package.Model([x, mask], LAYERS[layer](package.layers)(x, mask=mask)))
    converted = convert_model(model)
    assert "Loop" not in operations(converted)
    results = request_for(converted).infer([X, MASK]).to_tuple()
    for actual, expected in zip(results, tf.nest.flatten(model([X, MASK])), strict=True):
        assert_close(actual, expected.numpy())


@both
def test_stateful_layer(package):
    model = sequential(package, package.layers.GRU(4, unroll=True, stateful=True), batch=3)
    request = request_for(convert_model(model))
    for x in (X, noise(3, 6, 5, seed=1)):
        assert_close(request.infer(x)[0], model(x).numpy())


@both
def test_the_number_of_steps_can_be_opened(package):
    model = sequential(package, package.layers.GRU(4, unroll=True))
    looped, x = sequential(package, package.layers.GRU(4), steps=None), noise(2, 9, 5)
    assert_close(request_for(convert_model(model, input=[-1, -1, 5])).infer(x)[0], looped(x).numpy())


@pytest.mark.parametrize(("steps", "activation", "expected"), [(1, "tanh", ["GRUCell"]), (6, "softsign", [])])
def test_what_would_lose_by_a_loop_stays_unrolled(steps, activation, expected):
    model = sequential(keras, keras.layers.GRU(4, activation, unroll=True), steps=steps)
    converted = convert_model(model)
    assert [kind for kind in operations(converted) if kind in ("Loop", "GRUCell", "GRUSequence")] == expected
    assert_close(request_for(converted).infer(X[:, :steps])[0], model(X[:, :steps]).numpy())


@both
def test_hard_gates_are_a_loop_for_the_kernel(package, monkeypatch):
    model = sequential(package, package.layers.GRU(4, recurrent_activation="hard_sigmoid", unroll=True), steps=30)
    expected = model(x := noise(2, 30, 5)).numpy()
    calls = counting_calls(monkeypatch, package.layers.GRUCell)
    converted = convert_model(model, target="kernel")
    assert 0 < len(calls) < 10
    assert operations(converted).count("GRUKernel") == 1
    assert_close(request_for(converted).infer(x)[0], expected)


def test_a_tensor_of_one_step_can_be_cut_at():
    model = sequential(tf_keras, tf_keras.layers.GRU(4, unroll=True, return_sequences=True, name="gru"))
    graph = tf.function(model).get_concrete_function(tf.TensorSpec(X.shape)).graph
    third_step = next(node for node in graph.get_operations() if node.type == "Pack" and len(node.inputs) == 6).inputs[
        2
    ]
    converted = convert_model(model, output=third_step.name)
    assert_close(request_for(converted).infer(X)[0], model(X).numpy()[:, 2])


@both
def test_a_cell_that_counts_its_calls_stays_unrolled(package):
    class Counting(package.layers.GRUCell):
        count = 0

        def call(self, inputs, states, training=False):
            self.count += 1
            return super().call(inputs * (self.count % 6), states, training)

    model = sequential(package, package.layers.RNN(cell := Counting(4), unroll=True))
    cell.count = 0
    assert_close(request_for(convert_model(model)).infer(X)[0], model(X).numpy())
