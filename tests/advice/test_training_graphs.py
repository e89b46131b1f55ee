"""`inspect` and `convert` find the network in a training graph, and the values that switch training off."""

import pytest
import tensorflow as tf
import training_graphs as graphs
from training_graphs import SEQUENCES, checkpoint, cross_entropy, dense, gru, old_dropout, real
from user_models import HIDDEN, assert_close, noise, request_for, v1

from ov_gru_frontend import Error, convert_model, inspect


@pytest.mark.parametrize(
    ("build", "flags"),
    [
        (graphs.classifier, "--output scores:0 --freeze keep_prob=1"),
        (graphs.staged, "--input 'batch:0[?,7,5]' --output scores:0 --freeze keep_prob=1"),
        (graphs.parsed_from_a_queue, "--input 'parsed/parsed:0[2,7,5]' --output estimate:0"),
        (graphs.iterator_with_lengths, "--input 'next:0[?,?,5],next:1[?]' --output logits:0 --freeze keep=1"),
        (graphs.hard_sigmoid, "--output logits:0 --target kernel"),
        (graphs.iterator_behind_a_default, "--input 'x:0[?,7,5]' --output logits:0"),
        (graphs.ctc, "--output logits:0"),
        (graphs.two_heads_and_a_fed_state, "--output level:0,logits:0,last:0"),
        (graphs.towers, "--input 'share:0[?,7,5]' --output t0/logits:0"),
        (graphs.language_model, "--input 'ids:0[2,5]' --output logits:0 --freeze rnn/while/gru_cell/keep=1"),
        (graphs.autoencoder, "--output rebuilt:0"),
        (graphs.shapeless, "--input 'x:0[?,7,5],lengths:0[?]' --output logits:0"),
        (graphs.block_lstm, "--output lstm:6"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
@pytest.mark.every_other
def test_suggested_flags_convert_fuse_and_verify(ov_gru, tmp_path, build, flags):
    meta = checkpoint(build, tmp_path)
    found = ov_gru("inspect {} --json", meta).json
    assert found["suggested_flags"] == flags
    assert [bool(recurrence["fused_into"]) for recurrence in found["recurrences"]] == [True]
    assert ov_gru(f"convert {{}} {flags} --strict --verify", meta).code == 0


def test_the_error_of_convert_has_the_flags(ov_gru, tmp_path):
    meta = checkpoint(graphs.staged, tmp_path)
    for given in ("", "--output scores:0", "--input 'batch:0[?,7,5]' --freeze keep_prob=1"):
        refused = ov_gru(f"convert {{}} {given}", meta)
        assert refused.code == 2
        assert refused.err.endswith("with --input 'batch:0[?,7,5]' --output scores:0 --freeze keep_prob=1\n")


def test_a_part_of_the_batch_may_be_named(tmp_path):
    """The gradients' loop needs the labels, and the scores do not."""

    def build():
        x, labels = tf.raw_ops.Unstage(dtypes=[tf.float32, tf.int32], name="batch")
        x.set_shape(SEQUENCES), labels.set_shape([None])
        return cross_entropy(dense(gru(x)[0][:, -1], 3, "logits"), labels)

    meta, x = checkpoint(build, tmp_path), noise(2, 7, 5)
    model = convert_model(meta, input="batch:0", output="logits")
    with tf.Graph().as_default(), v1.Session() as session:
        v1.train.import_meta_graph(str(meta)).restore(session, str(tmp_path / "model"))
        assert_close(request_for(model).infer([x])["logits"], session.run("logits:0", {"batch:0": x}))
    with pytest.raises(Error, match=r"Unstage.*--input 'batch:0,batch:1\[\?\]' --output accuracy"):
        convert_model(meta, input="batch:0", output="accuracy")


def flag():
    return v1.placeholder(tf.bool, name="switch")


def rate():
    return real("switch", [])


def stored_flag():
    return tf.identity(v1.Variable(True, trainable=False, name="switch", use_resource=False), name="used")


def normalised(x, training):
    stored = v1.Variable(noise(HIDDEN), trainable=False), v1.Variable(noise(HIDDEN) ** 2, trainable=False)
    mean, variance = tf.cond(training, lambda: tuple(tf.nn.moments(x, [0])), lambda: tuple(map(tf.identity, stored)))
    return (x - mean) * tf.math.rsqrt(variance + 1e-3)


def zoneout(x, keep):
    return keep * old_dropout(x, keep) + x


@pytest.mark.parametrize(
    ("layer", "frozen"),
    [
        pytest.param(lambda x: old_dropout(x, rate()), "switch=1", id="keep rate"),
        pytest.param(lambda x: old_dropout(x, 1 - rate()), "switch=0", id="drop rate"),
        pytest.param(lambda x: tf.nn.dropout(x, rate()), "switch=0", id="drop rate, as TF2 spells it"),
        pytest.param(lambda x: tf.cond(flag(), lambda: old_dropout(x, 0.5), lambda: x), "switch=False", id="training"),
        pytest.param(lambda x: tf.cond(~flag(), lambda: old_dropout(x, 0.5), lambda: x), "switch=True", id="testing"),
        pytest.param(lambda x: old_dropout(x, tf.cond(flag(), lambda: 1.0, lambda: 0.5)), "switch=True", id="rates"),
        pytest.param(lambda x: normalised(x, flag()), "switch=False", id="batch norm"),
        pytest.param(
            lambda x: tf.cond(stored_flag(), lambda: old_dropout(x, 0.5), lambda: x), "switch/read=False", id="variable"
        ),
        pytest.param(lambda x: x * rate(), None, id="gain"),
        pytest.param(lambda x: zoneout(x, rate()), None, id="rate with another use"),
        pytest.param(lambda x: x * tf.floor(rate() + tf.random.uniform([1])), None, id="mask with no scale"),
        pytest.param(lambda x: tf.cond(flag(), lambda: x, lambda: -x), None, id="choice"),
    ],
)
def test_a_switch_is_told_by_its_use(tmp_path, layer, frozen):
    meta = checkpoint(lambda: cross_entropy(dense(layer(gru(real("x", SEQUENCES))[1]), 3, "logits")), tmp_path)
    assert inspect(meta).suggested_flags == "--output logits:0" + (f" --freeze {frozen}" if frozen else "")


def test_teacher_forcing_is_not_taken_for_inference(tmp_path):
    def build():
        h, teacher = gru(real("x", SEQUENCES))[0][:, -1], real("teacher", [None, 1])
        latent = tf.cond(flag(), lambda: teacher, lambda: tf.random.uniform(tf.shape(h[:, :1])))
        return cross_entropy(dense(h + latent, 3, "logits"))

    assert inspect(checkpoint(build, tmp_path)).suggested_flags == "--output logits:0"


def test_scores_with_a_temperature(tmp_path):
    def build():
        logits = dense(gru(real("x", SEQUENCES))[0][:, -1], 3, "logits")
        tf.nn.softmax(logits / 2, name="scores")
        return cross_entropy(logits)

    assert inspect(checkpoint(build, tmp_path)).suggested_flags == "--output scores:0"


def test_a_switch_is_suggested_for_a_model_that_converts(tmp_path):
    meta = checkpoint(lambda: cross_entropy(dense(old_dropout(gru(real("x", SEQUENCES))[1], rate()), 3, "y")), tmp_path)
    found = inspect(meta, output="y")
    assert (found.suggested_flags, [port.name for port in found.inputs]) == ("--output y --freeze switch=1", ["x:0"])
    assert inspect(meta, output="y", freeze={"switch": 0.5}).suggested_flags is None


def test_flags_that_fuse_nothing_are_not_suggested(tmp_path):
    meta = checkpoint(lambda: cross_entropy(dense(real("x", [None, 4]), 3, "logits")), tmp_path)
    with pytest.raises(Error, match=r"training graph\. Name its outputs with --output \(candidates: logits:0\)\.$"):
        inspect(meta)
