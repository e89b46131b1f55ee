"""`verify` passes what is right, fails what is wrong, and says why."""

import keras
import nncf
import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
from user_models import ON_ANY_PROCESSOR, frozen, graph_of, gru_loop, noise, plain_graph, randomised, v1, write_graph

from ov_gru_frontend import convert, convert_model, verify
from ov_gru_frontend.checking import trial
from ov_gru_frontend.checking.comparison import compare
from ov_gru_frontend.checking.running import Runner
from ov_gru_frontend.checking.samples import seeded_samples
from ov_gru_frontend.conversion import Job, open_job
from ov_gru_frontend.layers.table import _READERS


def test_match_at_several_sizes(ov_gru, plain_pb):
    outcome = ov_gru("verify {} --json", plain_pb)
    assert (outcome.code, outcome.json["verdict"]) == (0, "match")
    assert [sample["x:0"] for sample in outcome.json["samples"]] == [[2, 33, 5], [1, 1, 5], [1, 20, 5], [3, 100, 5]]
    assert [row["name"] for row in outcome.json["outputs"]] == ["last:0"]
    assert 0 < outcome.json["outputs"][0]["error"] < 1e-4


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.every_other
def test_ir_of_slightly_other_weights_is_a_mismatch(ov_gru, tmp_path, plain_pb, compress):
    other = write_graph(lambda: plain_graph(weights=lambda w: tf.constant(1.005 * w)), tmp_path / "other.pb")
    outcome = ov_gru("verify {} {}", plain_pb, convert(other, compress_to_fp16=compress).ir)
    assert outcome.code == 1
    assert "MISMATCH" in outcome.out
    assert "other weights" in outcome.out


def test_f16_weights_of_stock_ir_are_explained(ov_gru, plain_pb):
    ov.save_model(ov.convert_model(plain_pb), "stock.xml")
    outcome = ov_gru("verify {} stock.xml", plain_pb)
    assert outcome.code == 0
    assert "rounded to f16" in outcome.out
    assert ov_gru("verify {} --tolerance 1e-5 stock.xml", plain_pb).code == 1


def on_a_bf16_processor(monkeypatch, spoil=lambda values: values, rounds=True):
    class OnBf16Processor(Runner):
        """Stands in for hardware that the test machine may lack."""

        def __init__(self, model, device, precision, zero_states):
            super().__init__(model, device, "f32", zero_states)
            self.precision = "bf16" if precision == "default" else precision

        def __call__(self, inputs):
            results = super().__call__(inputs)
            if self.precision != "bf16" or not rounds:
                return results
            return {name: spoil(value).astype(tf.bfloat16.as_numpy_dtype) for name, value in results.items()}

    monkeypatch.setattr(trial, "Runner", OnBf16Processor)


def test_bf16_default_is_explained(plain_pb, monkeypatch):
    assert verify(plain_pb, precision="default").passed
    on_a_bf16_processor(monkeypatch)
    exact, coarse = verify(plain_pb), verify(plain_pb, precision="default")
    assert (exact.verdict, exact.tolerance, coarse.verdict, coarse.tolerance) == ("match", 1e-4, "match", 5e-2)
    assert "By default this CPU computes in bf16" in exact.notes[0]
    assert "Computing in bf16 adds error" in coarse.notes[0]
    assert exact.warnings == coarse.warnings == ()


def test_a_default_precision_that_adds_no_error_is_not_blamed(plain_pb, monkeypatch):
    on_a_bf16_processor(monkeypatch, rounds=False)
    (note,) = verify(plain_pb, target="kernel", weight_format="int8").notes
    assert "rounded to int8" in note


def test_an_error_beyond_the_default_precisions_bound(ov_gru, plain_pb, monkeypatch):
    on_a_bf16_processor(monkeypatch, spoil=lambda values: values + 0.1)
    for command in ("verify {}", "convert {} --verify"):
        outcome = ov_gru(command, plain_pb)
        assert outcome.code == 0
        assert "\nWARNING: By default this CPU computes in bf16" in outcome.out
    assert "beyond that precision's bound of 5e-02" in ov_gru("verify {} --json", plain_pb).json["warnings"][0]
    outcome = ov_gru("verify {} --precision default", plain_pb)
    assert (outcome.code, "MISMATCH" in outcome.out) == (1, True)


def with_a_head(seed=0):
    def build():
        x = v1.placeholder(tf.float32, [1, 9, 5], name="x")
        tf.matmul(gru_loop(x)[:, -1], 0.4 * noise(6, 3, seed=seed), name="y")

    return frozen(build)


@pytest.mark.parametrize("target", ["standard", "kernel"])
@pytest.mark.every_other
def test_quantised_ir_is_recognised(target, monkeypatch):
    monkeypatch.delitem(_READERS, "dot")  # as with a head that stays outside
    data = {"x:0": noise(1, 9, 5)}
    calibration = nncf.Dataset([data])
    own, other = (
        nncf.quantize(convert_model(with_a_head(seed), target=target), calibration, **ON_ANY_PROCESSOR)
        for seed in (0, 1)
    )
    result = verify(with_a_head(), own, data=data)
    assert (result.verdict, result.tolerance) == ("match", 0.1)
    assert "The IR is quantised" in result.notes[0]
    assert verify(with_a_head(), own, data=data, tolerance=1e-4).verdict == "mismatch"
    assert verify(with_a_head(), other, data=data).verdict == "mismatch"


def test_a_head_inside_the_kernel_is_not_quantised():
    data = {"x:0": noise(1, 9, 5)}
    model = nncf.quantize(convert_model(with_a_head(), target="kernel"), nncf.Dataset([data]))
    result = verify(with_a_head(), model, data=data)
    assert (result.verdict, result.tolerance) == ("match", 1e-4)


def test_mixed_precision_with_an_f32_head_gets_the_f16_bound():
    x = keras.Input((None, 5))
    states = keras.layers.GRU(6, dtype="mixed_float16")(x)
    result = verify(randomised(keras.Model(x, keras.layers.Dense(2, dtype="float32")(states))))
    assert (result.verdict, result.tolerance) == ("match", 1e-2)
    assert result.outputs[0].error > 1e-4


def text_model(table, ids_of):
    def build():
        ids = tf.cast(ids_of(v1.placeholder(tf.float32, [None, None], "ids")), tf.int32)
        tf.identity(gru_loop(tf.gather(table, ids)), name="y")

    return frozen(build)


@pytest.mark.parametrize("row", [1, 777, 2999])
@pytest.mark.parametrize("ids_of", [lambda ids: ids, lambda ids: ids - 5], ids=["direct", "shifted"])
@pytest.mark.in_turn("row")
def test_one_wrong_row_of_a_large_table_is_found(ids_of, row):
    table = noise(3000, 5)
    spoilt = table + (np.arange(3000) == row)[:, None]
    assert verify(text_model(table, ids_of), convert_model(text_model(spoilt, ids_of))).verdict == "mismatch"
    assert row != 1 or verify(text_model(table, ids_of)).passed


def test_cuts_are_read_from_the_ir(speech_pb, tmp_path):
    ir = convert(speech_pb, tmp_path, input={"Reshape": [1, 20, 13]}, freeze={"keep_rate": 1}).ir
    assert verify(speech_pb, ir, freeze={"keep_rate": 1}).passed


def test_active_dropout_is_named():
    graph = graph_of(lambda: tf.nn.dropout(v1.placeholder(tf.float32, [2, 50], name="x"), 0.5))
    result = verify(graph)
    assert result.verdict == "mismatch"
    assert "dropout" in result.notes[0]


@pytest.mark.parametrize(
    ("unfused_offset", "cause"),
    [(0, "a bug in ov-gru-frontend"), (8e-5, "amplify rounding"), (1.2e-4, "also wrong without fusion")],
)
def test_fusion_is_blamed_only_for_an_error_that_it_adds(monkeypatch, unfused_offset, cause):
    def shifted(offset):
        return graph_of(lambda: tf.add(1e-9 * v1.placeholder(tf.float32, [2], name="x"), offset, name="y"))

    unfused = convert_model(shifted(float(unfused_offset)))
    with open_job(shifted(1.2e-4)) as job:
        fused = job.fuse()
    monkeypatch.setattr(trial, "optimised", lambda model: unfused)
    monkeypatch.setattr(Job, "fuse", lambda job: fused)
    result = verify(shifted(0.0))
    assert result.verdict == "mismatch"
    assert cause in result.notes[0]


def test_cudnn_is_never_a_pass(ov_gru, tmp_path):
    def build():
        x, state = v1.placeholder(tf.float32, [7, 2, 5], name="x"), tf.zeros([1, 2, 6])
        outputs = tf.raw_ops.CudnnRNN(input=x, input_h=state, input_c=0.0, params=noise(234), rnn_mode="gru")
        tf.identity(outputs[0], name="y")

    path = write_graph(build, tmp_path / "cudnn.pb")
    for command in ("verify {}", "convert {} --verify"):
        outcome = ov_gru(command, path)
        assert outcome.code == 3
        assert "NOT VERIFIED" in outcome.out
        assert "cuDNN" in outcome.out
    assert not list(tmp_path.glob("*.xml"))
    timed = ov_gru("benchmark {} --seconds 0.05 --json", path).json
    assert (timed["exit_code"], timed["stock"]) == (0, None)


def test_saved_model_with_a_lookup_table(tmp_path):
    module = tf.Module()
    module.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(np.arange(2), noise(2)), 0.0)
    lookup = tf.function(lambda ids: module.table.lookup(ids), input_signature=[tf.TensorSpec([4], tf.int64)])
    tf.saved_model.save(module, str(tmp_path), signatures=lookup)
    assert verify(tmp_path).passed


def test_own_data(ov_gru, plain_pb):
    np.savez("inputs.npz", x=noise(4, 9, 5).astype(np.float64))
    assert ov_gru("verify {} --data inputs.npz --json", plain_pb).json["samples"] == [{"x:0": [4, 9, 5]}]
    assert verify(plain_pb, data={"x:0": np.full((1, 2, 5), np.nan)}).verdict == "unverified"


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"y": noise(1, 2, 5)}, "no input 'y'"),
        ({"x": noise(1, 2, 4)}, "the model takes f32[?,?,5]"),
        ({}, "no array for the input 'x:0'"),
        ({"x": np.array([{}])}, "not a .npz file of numbers"),
    ],
    ids=["name", "shape", "missing", "pickle"],
)
def test_bad_data(ov_gru, plain_pb, arrays, message):
    np.savez("inputs.npz", **arrays)
    outcome = ov_gru("verify {} --data inputs.npz", plain_pb)
    assert outcome.code == 2
    assert message in outcome.err


def tagger():
    """Time-major, with ids and lengths that arrive as floats, and a drop rate."""
    ids, lengths = v1.placeholder(tf.float32, [None, None], "ids"), v1.placeholder(tf.float32, [None], "lengths")
    states = gru_loop(tf.transpose(tf.gather(noise(11, 5), tf.cast(ids, tf.int32)), [1, 0, 2]))
    last = tf.gather(states, tf.cast(lengths, tf.int32) - 1, batch_dims=1)
    tf.divide(last, 1 - v1.placeholder(tf.float32, [], "rate"), name="y")


def test_seeded_inputs_make_sense():
    result = verify(frozen(tagger))
    assert result.passed
    assert result.samples[0] == {"ids:0": [33, 2], "lengths:0": [2], "rate:0": []}
    (sample,) = seeded_samples(convert_model(frozen(tagger)), [(9, 40)], 0, lambda sample: None)
    assert set(sample["ids:0"].flat) == set(range(11))
    assert sample["lengths:0"].max() == 40
    assert 1 <= sample["lengths:0"].min() < 40


@pytest.mark.parametrize(
    ("expected", "actual"), [([1.0], [np.nan]), ([np.inf], [-np.inf]), ([1.0], [[1.0]]), ([90000], [90001])]
)
def test_differences_that_no_tolerance_hides(expected, actual):
    assert compare([{"y": np.array(expected)}], [{"y": np.array(actual)}])[0].scaled_error >= 1
