"""Writes a scenario as TensorFlow 2 programs do: a tf.function, saved as a SavedModel or frozen."""

import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2


def trace(scenario, call):
    """`call(*inputs)` as a concrete function, whose outputs are named out0, out1 and so on."""

    def serve(*inputs):
        return {f"out{index}": result for index, result in enumerate(tf.nest.flatten(call(*inputs)))}

    specs = [tf.TensorSpec(shape, dtype, name) for name, shape, dtype in scenario.signature()]
    return tf.function(serve, autograph=False).get_concrete_function(*specs)


def save(function, folder):
    module = tf.Module()
    module.held = list(function.variables)
    tf.saved_model.save(module, str(folder / "saved_model"), {"serving_default": function})
    return folder / "saved_model"


def freeze(function, *, lower_control_flow):
    """Lowering turns each While into TensorFlow 1's Enter, Merge and Switch nodes."""
    return convert_variables_to_constants_v2(function, lower_control_flow=lower_control_flow).graph.as_graph_def()


def results_of(function):
    """A `reference` that calls the function itself, which is quicker than loading its SavedModel."""
    return lambda feed: {name: result.numpy() for name, result in function(*map(tf.constant, feed.values())).items()}


def keras_model(keras, scenario, rng):
    inputs = [_keras_input(keras, *spec) for spec in scenario.signature()]
    model = keras.Model(inputs, tf.nest.flatten(scenario.build(keras.layers, *inputs)))
    for variable in model.trainable_weights:
        variable.assign(scenario.weight(rng, tuple(variable.shape)))
    return model


def _keras_input(keras, name, shape, dtype):
    return keras.Input(tuple(shape[1:]), batch_size=shape[0], dtype=dtype, name=name)
