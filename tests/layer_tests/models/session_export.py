"""Writes a scenario as TensorFlow 1 programs did: placeholders, a session, and then one of three formats."""

import tensorflow.compat.v1 as tf

FROZEN, SAVED_MODEL, CHECKPOINT = "model.pb", "saved_model", "model.meta"


def export_from_session(scenario, kit, path, draw_weight):
    """The name of `path` chooses the format. With no `draw_weight`, variables keep their initialisers' values."""
    with tf.Graph().as_default() as graph, tf.Session() as session:
        tf.set_random_seed(1)
        inputs = {name: tf.placeholder(dtype, shape, name) for name, shape, dtype in scenario.signature()}
        results = tf.nest.flatten(scenario.build(kit, *inputs.values()))
        outputs = {f"out{index}": tf.identity(result, f"out{index}") for index, result in enumerate(results)}

        variables = tf.global_variables()
        values = {v.initializer.inputs[1]: draw_weight(v.shape.as_list()) for v in variables} if draw_weight else {}
        session.run([variable.initializer for variable in variables], values)

        if path.name == SAVED_MODEL:
            tf.saved_model.simple_save(session, str(path), inputs, outputs)
        elif path.name == CHECKPOINT:
            tf.train.Saver().save(session, str(path.with_suffix("")), write_state=False)
        else:
            frozen = tf.graph_util.convert_variables_to_constants(session, graph.as_graph_def(), list(outputs))
            path.write_bytes(frozen.SerializeToString())
    return path
