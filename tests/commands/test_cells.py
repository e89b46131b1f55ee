"""What the commands say of cells other than the GRU."""

import keras
import pytest
from user_models import randomised

from ov_gru_frontend import Error, convert, convert_model, inspect

L = keras.layers


def network(*layers):
    return randomised(keras.Sequential([keras.Input((None, 5)), *layers]))


def hard_lstm():
    return L.LSTM(4, recurrent_activation="hard_sigmoid", return_sequences=True)


def test_reports_tell_the_kind(ov_gru, tmp_path):
    layers = L.LSTM(4, return_sequences=True), L.SimpleRNN(3, return_sequences=True), L.GRU(6)
    network(*layers).save(path := tmp_path / "mixed.keras")
    found = ov_gru("inspect {} --json", path).json["recurrences"]
    assert [(one["kind"], one["fused_into"], one["gru_like"], one["form"]["hidden_size"]) for one in found] == [
        ("LSTM", "LSTMSequence", False, 4),
        ("RNN", "RNNSequence", False, 3),
        ("GRU", "GRUSequence", True, 6),
    ]
    text = ov_gru("inspect {} --target kernel", path).out
    assert "Fused 1 LSTM into GRUKernel, 1 RNN into GRUKernel, 1 GRU into GRUKernel" in text
    assert (text.count("reset"), text.count("forward, tanh ")) == (1, 1)
    again = inspect(convert_model(path), target="kernel").recurrences
    assert [(one.kind, one.source, one.fused_into) for one in again] == [
        ("LSTM", "sequence", "GRUKernel"),
        ("RNN", "sequence", "GRUKernel"),
        ("GRU", "sequence", "GRUKernel"),
    ]


def test_strict_passes_an_lstm_that_stays_a_loop(tmp_path):
    result = convert(network(hard_lstm(), L.GRU(6)), tmp_path, strict=True)
    assert [(one.kind, one.fused_into) for one in result.recurrences] == [("LSTM", None), ("GRU", "GRUSequence")]
    assert "--target kernel" in result.recurrences[0].reason


def test_strict_fails_where_it_keeps_a_gru_in_its_loop(tmp_path):
    both = L.RNN([L.GRUCell(6), L.LSTMCell(4, recurrent_activation="hard_sigmoid")])
    with pytest.raises(Error, match="LSTMSequence has no hard_sigmoid"):
        convert(network(both), tmp_path, strict=True)


@pytest.mark.parametrize("unroll", [False, True])
def test_verbose_shows_the_step_that_was_refused(ov_gru, tmp_path, unroll):
    layer = L.GRU(6, recurrent_activation="hard_sigmoid", unroll=unroll)
    randomised(keras.Sequential([keras.Input((4, 5)), layer])).save(path := tmp_path / "hard.keras")
    assert "Tanh(%" not in ov_gru("inspect {}", path).err
    shown = ov_gru("inspect {} --verbose", path).err
    assert "is not fused: it is a GRU, but" in shown
    assert "constant f32[6,18]) : f32[?,18]" in shown
    assert "Tanh(%" in shown
