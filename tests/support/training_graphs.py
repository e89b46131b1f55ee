"""TensorFlow 1 graphs as training leaves them in a checkpoint: with labels, losses, statistics and an optimiser."""

import numpy as np
import tensorflow as tf
import tf_keras
from tf_keras.src.layers.rnn.legacy_cell_wrappers import DropoutWrapper
from tf_keras.src.layers.rnn.legacy_cells import GRUCell
from user_models import FEATURES, HIDDEN, old_control_flow, v1

SEQUENCES = [None, 7, FEATURES]


def checkpoint(build, folder, control_flow=old_control_flow):
    """`build` returns the loss. No array knows the shape of its elements, as up to TensorFlow 1.4."""
    with control_flow(), tf.Graph().as_default(), v1.Session() as session:
        v1.set_random_seed(0)
        loss, optimiser = build(), v1.train.AdamOptimizer(real("learning_rate", None))
        gradients, variables = zip(*optimiser.compute_gradients(loss), strict=True)
        optimiser.apply_gradients(zip(tf.clip_by_global_norm(gradients, 5.0)[0], variables, strict=True))
        v1.summary.scalar("loss", loss)
        session.run(v1.global_variables_initializer())
        saver = v1.train.Saver()
        saver.save(session, str(folder / "model"), write_meta_graph=False)
        meta_graph = saver.export_meta_graph()
    for node in meta_graph.graph_def.node:
        if node.op == "TensorArrayV3":
            node.attr["element_shape"].shape.CopyFrom(tf.TensorShape(None).as_proto())
    (folder / "model.meta").write_bytes(meta_graph.SerializeToString())
    return folder / "model.meta"


def real(name, shape):
    return v1.placeholder(tf.float32, shape, name)


def whole(name, shape):
    return v1.placeholder(tf.int32, shape, name)


def dense(x, size, name):
    weights, bias = v1.get_variable(f"{name}_w", [x.shape[-1], size]), v1.get_variable(f"{name}_b", [size])
    return tf.add(x @ weights, bias, name=name)


def gru(x, keep=None, cell=None, **options):
    cell = cell or GRUCell(HIDDEN)
    cell = cell if keep is None else DropoutWrapper(cell, output_keep_prob=keep)
    return v1.nn.dynamic_rnn(cell, x, dtype=tf.float32, **options)


def old_dropout(x, keep):
    """As up to TensorFlow 1.13."""
    return x / keep * tf.floor(keep + tf.random.uniform(tf.shape(x)))


def cross_entropy(logits, labels=None):
    labels = whole("labels", [None]) if labels is None else labels
    tf.reduce_mean(tf.cast(tf.equal(tf.argmax(logits, 1, tf.int32), labels), tf.float32), name="accuracy")
    return v1.losses.sparse_softmax_cross_entropy(labels, logits)


def classifier(x=None, labels=None):
    logits = dense(gru(real("x", SEQUENCES) if x is None else x, real("keep_prob", None))[0][:, -1], 3, "logits")
    tf.nn.softmax(logits, name="scores")
    return cross_entropy(logits, labels)


def staged():
    kinds = [tf.float32, tf.int32]
    tf.raw_ops.Stage(values=[real("x", SEQUENCES), whole("labels", [None])])
    x, labels = tf.raw_ops.Unstage(dtypes=kinds, name="batch")
    x.set_shape(SEQUENCES), labels.set_shape([None])
    return classifier(x, labels)


def parsed_from_a_queue():
    records = tf.queue.FIFOQueue(4, [tf.string], [[]]).dequeue_many(2)
    kinds = {"x": tf.io.FixedLenFeature([7, FEATURES], tf.float32), "y": tf.io.FixedLenFeature([1], tf.float32)}
    batch = tf.io.parse_example(records, kinds, name="parsed")
    return tf.reduce_mean(tf.square(dense(gru(batch["x"])[1], 1, "estimate") - batch["y"]))


def iterator_with_lengths():
    shapes = [None, None, FEATURES], [None], [None]
    x, lengths, labels = v1.data.Iterator.from_structure((tf.float32, tf.int32, tf.int32), shapes).get_next("next")
    states, _ = gru(x, v1.placeholder_with_default(0.8, [], "keep"), sequence_length=lengths)
    return cross_entropy(dense(tf.reduce_sum(states, 1), 3, "logits"), labels)


def iterator_behind_a_default():
    x, labels = v1.data.Iterator.from_structure((tf.float32, tf.int32), (SEQUENCES, [None])).get_next()
    states, _ = gru(v1.placeholder_with_default(x, SEQUENCES, "x"), v1.placeholder_with_default(1.0, []))
    return cross_entropy(dense(states[:, -1], 3, "logits"), labels)


def ctc():
    x, lengths = real("x", [None, None, FEATURES]), whole("lengths", [None])
    flat = dense(tf.reshape(gru(x, sequence_length=lengths)[0], [-1, HIDDEN]), 4, "flat")
    logits = tf.transpose(tf.reshape(flat, [tf.shape(x)[0], -1, 4]), [1, 0, 2], name="logits")
    tf.nn.ctc_greedy_decoder(logits, lengths)
    return tf.reduce_mean(v1.nn.ctc_loss(v1.sparse_placeholder(tf.int32), logits, lengths))


def block_lstm():
    """Its own outputs are the network's."""
    x, zeros, idle = real("x", [7, 2, FEATURES]), tf.zeros([2, HIDDEN]), tf.zeros([HIDDEN])
    w, b = v1.get_variable("w", [FEATURES + HIDDEN, 4 * HIDDEN]), v1.get_variable("b", [4 * HIDDEN])
    peepholes = dict.fromkeys(("wci", "wcf", "wco"), idle)
    h = tf.raw_ops.BlockLSTMV2(seq_len_max=7, x=x, cs_prev=zeros, h_prev=zeros, w=w, b=b, name="lstm", **peepholes).h
    return tf.reduce_mean(tf.square(h - real("truth", [7, 2, HIDDEN])))


def two_heads_and_a_fed_state():
    states, last = gru(real("x", SEQUENCES), initial_state=real("first", [None, HIDDEN]))
    tf.identity(last, name="last")
    pooled = tf.reduce_mean(states, 1)
    level = tf.sigmoid(dense(pooled, 1, "raw"), name="level")
    return cross_entropy(dense(pooled, 3, "logits")) - tf.reduce_sum(real("truth", [None, 1]) * tf.math.log(level))


def towers():
    cell, losses = GRUCell(HIDDEN), []
    shares = tf.split(real("x", SEQUENCES), 2, name="share"), tf.split(whole("labels", [None]), 2)
    for number, (x, labels) in enumerate(zip(*shares, strict=True)):
        with v1.variable_scope("model", reuse=v1.AUTO_REUSE, auxiliary_name_scope=False), tf.name_scope(f"t{number}"):
            losses.append(cross_entropy(dense(gru(x, cell=cell)[1], 3, "logits"), labels))
    return tf.add_n(losses)


def language_model():
    """It takes windows of a corpus that the graph holds, and its dropout has a constant rate."""
    corpus, start = tf.constant(np.arange(60, dtype=np.int32).reshape(2, 30) % 9), v1.train.range_input_producer(4)
    place = start.dequeue()
    ids, targets = (
        tf.strided_slice(corpus, [0, place + shift], [2, place + shift + 5], name=name)
        for shift, name in enumerate(["ids", "targets"])
    )
    ids.set_shape([2, 5])
    cell = GRUCell(HIDDEN)
    step = cell.call
    cell.call = lambda x, state: step(old_dropout(x, tf.constant(0.5, name="keep")), state)
    states, _ = gru(tf.gather(v1.get_variable("table", [9, FEATURES]), ids), cell=cell)
    return cross_entropy(dense(tf.reshape(states, [-1, HIDDEN]), 9, "logits"), tf.reshape(targets, [-1]))


def autoencoder():
    x = real("x", SEQUENCES)
    return tf.reduce_mean(tf.square(dense(gru(x)[0], FEATURES, "rebuilt") - x))


def shapeless():
    x, lengths = tf.reshape(real("x", None), [-1, 7, FEATURES]), whole("lengths", None)
    return cross_entropy(dense(gru(x, sequence_length=lengths)[0][:, 0], 3, "logits"))


def hard_sigmoid():
    cell = GRUCell(HIDDEN, activation=tf_keras.activations.hard_sigmoid)
    return cross_entropy(dense(gru(real("x", SEQUENCES), cell=cell)[1], 3, "logits"))
