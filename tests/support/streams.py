"""Keras models that people stream, and a way to feed them."""

import numpy as np
import tensorflow as tf
from user_models import noise, request_for


def gru(layers, size=3, **options):
    return layers.GRU(size, return_sequences=True, **options)


def causal(layers, size=3, **options):
    return layers.Conv1D(4, size, padding="causal", **options)


def delayed(x, axis):
    padded = tf.pad(x, [[int(own == axis), 0] for own in range(x.shape.rank)])
    return padded[(slice(None),) * axis + (slice(-1),)]


def network(package, build, shape=(4,), *, frames=None, batch=None):
    """`build` takes the package's layers, and gives a list of them or a function."""
    x = y = package.Input((frames, *shape), batch, name="x")
    built = build(package.layers)
    for layer in built if isinstance(built, list) else [built]:
        y = layer(y)
    model = package.Model(x, y)
    values = [0.4 * noise(*weights.shape, seed=seed) for seed, weights in enumerate(model.weights)]
    model.set_weights([abs(v) + 0.5 if "var" in w.name else v for w, v in zip(model.weights, values, strict=True)])
    return model


def exported(package, build, shape=(4,), *, frames, batch=1):
    """A graph with its number of frames built in."""
    model = network(package, build, shape, frames=frames, batch=batch)
    return tf.function(lambda x: model(x), [tf.TensorSpec([batch, frames, *shape], name="x")], autograph=False)


def streamed(model, x, cuts):
    """The results of each chunk, joined. They must be the same after a reset."""
    request, runs = request_for(model), []
    for _ in range(2):
        runs.append(np.concatenate([request.infer(chunk)[0] for chunk in np.split(x, cuts, axis=1)], axis=1))
        request.reset_state()
    np.testing.assert_array_equal(*runs)
    return runs[0]
