"""An error names the real cause, and a cure that works."""

from contextlib import nullcontext

import pytest
import tensorflow as tf
import tf_keras
from training_graphs import checkpoint, classifier, gru, real, whole
from user_models import FEATURES, HIDDEN, frozen, graph_of, keras_model, noise, old_control_flow, v1, write_graph

from ov_gru_frontend import Error, convert_model, inspect
from ov_gru_frontend.fusion.faults import RAISE_FAULTS


def refusal(*arguments, **options):
    messages = []
    for function in (convert_model, inspect):
        with pytest.raises(Error) as raised:
            function(*arguments, **options)
        messages.append(str(raised.value))
    assert "Cut that part off" not in "".join(messages)
    return messages[0]


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ({"x": [1, 7, 9]}, "takes 'x' as [?,?,5], not as [1,7,9]"),
        ([1, 7, 9], "takes 'x:0' as [?,?,5], not as [1,7,9]"),
        ({"scaled": [1, 7, 9]}, "takes 'scaled' as [?,?,5], not as [1,7,9]"),
        ({"x": [1, 7]}, "that many axes"),
    ],
    ids=["named", "unnamed", "at a cut", "rank"],
)
def test_wrong_shape(plain_pb, given, advice):
    assert advice in refusal(plain_pb, input=given)


@pytest.mark.parametrize("raise_faults", ["1", ""])
@pytest.mark.every_other
def test_batch_that_is_built_in(tmp_path, monkeypatch, raise_faults):
    monkeypatch.setenv(RAISE_FAULTS, raise_faults)
    keras_model(tf_keras, batch=1, steps=7).save(tmp_path / "saved")
    message = refusal(tmp_path / "saved", input=[2, 7, FEATURES])
    assert "takes 'features' as [1,7,5], not as [2,7,5]" in message
    assert "export the model again" in message


def shapeless_graph(path, *, blurred=False):
    """With `blurred`, what reads the lengths tells nothing of their rank."""
    with old_control_flow(), tf.Graph().as_default() as graph, v1.Session() as session:
        x, lengths, first = real("x", None), whole("lengths", None), real("first", None)
        x.set_shape([None, None, FEATURES]), first.set_shape([None, HIDDEN])
        states, _ = gru(x, sequence_length=tf.abs(lengths) if blurred else lengths, initial_state=first)
        tf.identity(states, name="y")
        session.run(v1.global_variables_initializer())
        graph_def = v1.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), ["y"])
    for node in graph_def.node:
        if node.op == "TensorArrayV3":
            node.attr["element_shape"].shape.CopyFrom(tf.TensorShape(None).as_proto())
    path.write_bytes(graph_def.SerializeToString())
    return path


def test_placeholders_with_no_shape(ov_gru, tmp_path):
    path, flags = shapeless_graph(tmp_path / "m.pb"), "--input 'x:0[?,?,?],lengths:0[?],first:0[?,?]'"
    message = ov_gru("convert {}", path).err
    assert "gives no shape for 'x:0', 'lengths:0', 'first:0'" in message
    assert message.endswith(f"{flags}\n")
    assert ov_gru(f"convert {{}} {flags} --strict", path).code == 0


def test_placeholder_whose_rank_cannot_be_told(tmp_path):
    path, shapes = shapeless_graph(tmp_path / "m.pb", blurred=True), {"x": [2, 7, FEATURES], "first": [2, HIDDEN]}
    message = refusal(path, input=shapes)
    assert "gives no shape for 'lengths:0'," in message
    assert "Give each a shape" in message
    assert inspect(path, input={**shapes, "lengths": [2]}).recurrences[0].fused_into


def test_wrong_width_for_a_placeholder_with_no_shape(tmp_path):
    def build():
        tf.matmul(real("x", None), tf.ones([FEATURES, 2]), name="y")

    assert "converts without them" in refusal(write_graph(build, tmp_path / "m.pb"), input=[1, 9])


def test_an_old_graph_saved_open_shapes_as_scalars(tmp_path):
    graph_def = frozen(lambda: tf.matmul(real("x", [None, FEATURES]), tf.ones([FEATURES, 2]), name="y"))
    graph_def.versions.producer = 21
    graph_def.node[0].attr["_output_shapes"].list.shape.append(graph_def.node[0].attr["shape"].shape)
    graph_def.node[0].attr["shape"].shape.ClearField("dim")
    assert inspect(graph_def, input="x").inputs[0].shape == "[?,5]"


def test_an_unknown_operation_is_still_to_be_cut_off(tmp_path):
    path = write_graph(lambda: tf.math.digamma(real("x", [None, 2]), name="y"), tmp_path / "m.pb")
    with pytest.raises(Error, match=r"no translation for Digamma\. Cut that part off"):
        convert_model(path, input=[1, 2])


def test_a_block_lstm_is_cut_out_from_between_features_and_a_decoder():
    def build():
        x = tf.raw_ops.Mfcc(spectrogram=real("s", [1, 7, 33]), sample_rate=16000, dct_coefficient_count=5)
        x, zeros, idle = tf.reshape(x, [7, 1, 5], name="features"), tf.zeros([1, 6]), tf.zeros([6])
        weights = {"w": noise(11, 24), "b": noise(24), "wci": idle, "wcf": idle, "wco": idle}
        h = tf.raw_ops.BlockLSTMV2(seq_len_max=7, x=x, cs_prev=zeros, h_prev=zeros, **weights).h
        decoded, _ = tf.nn.ctc_beam_search_decoder(tf.identity(h @ noise(6, 4), name="logits"), [7])
        tf.identity(decoded[0].values, name="ids")

    with pytest.raises(Error, match=r"fuses with --input 'features:0\[7,1,5\]' --output logits:0"):
        convert_model(graph_of(build))


def test_a_wrong_shape_in_a_training_graph_is_not_cut_around(tmp_path):
    meta = checkpoint(classifier, tmp_path)
    assert "candidates: scores:0" in refusal(meta, input={"x": [1, 7]})
    assert "that many axes" in refusal(meta, input={"x": [1, 7]}, output="scores", freeze={"keep_prob": 1})


def test_loops_that_tensorflow_2_has_prepared_for_gradients(tmp_path):
    meta = checkpoint(classifier, tmp_path, control_flow=nullcontext)
    assert "without its optimiser" in refusal(meta, output="scores")
