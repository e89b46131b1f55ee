"""What is recognised as an AUGRU computes, on the kernel, what TensorFlow does."""

import numpy as np
import pytest
import tensorflow as tf
from fusing import assert_gives, fingerprint, operations, translated

import ov_gru_frontend

BATCH, STEPS, WIDTH, HIDDEN = 3, 5, 4, 6
_rng = np.random.default_rng(0)
W, R, B = (_rng.uniform(-1, 1, (3, *shape)).astype("f") for shape in [(WIDTH, HIDDEN), (HIDDEN, HIDDEN), (HIDDEN,)])
FEED = {
    "x:0": _rng.normal(size=(BATCH, STEPS, WIDTH)).astype("f"),
    "scores:0": _rng.uniform(size=(BATCH, STEPS, 1)).astype("f"),
    "mask:0": _rng.uniform(size=(BATCH, STEPS, 1)) < 0.7,
}
BLENDS = {
    "scales_the_candidate": lambda a, h, z, c: (1 - a * z) * h + a * z * c,
    "scales_the_state": lambda a, h, z, c: ((1 - a) * z) * h + (1 - (1 - a) * z) * c,
    "the_other_gate": lambda a, h, z, c: h + (a * (1 - z)) * (c - h),
    "multiplied_out": lambda a, h, z, c: h + (z - a * z) * (c - h),
    "nested": lambda a, h, z, c: h + a * (z * (c - h)),
    "nested_towards_the_state": lambda a, h, z, c: c + a * (z * (h - c)),
}


def network(blend, way):
    """The translated model, and TensorFlow's results."""
    with tf.Graph().as_default() as graph:
        inputs = [tf.compat.v1.placeholder(value.dtype, value.shape, name[:-2]) for name, value in FEED.items()]
        xs, scores, mask = [tf.reverse(value, [1]) for value in inputs] if way == "reversed" else inputs

        def step(h, t):
            x = xs[:, t]
            z, r = (tf.sigmoid(x @ W[gate] + h @ R[gate] + B[gate]) for gate in (0, 1))
            new = blend(scores[:, t], h, z, tf.tanh(x @ W[2] + (r * h) @ R[2] + B[2]))
            return tf.where(mask[:, t], new, h) if way == "masked" else new

        h = tf.zeros([BATCH, HIDDEN])
        if way == "unrolled":
            states = tf.stack([h := step(h, t) for t in range(STEPS)])
        else:
            states = tf.while_loop(
                lambda t, *_: t < STEPS,
                lambda t, h, array: (t + 1, new := step(h, t), array.write(t, new)),
                (0, h, tf.TensorArray(tf.float32, STEPS)),
            )[2].stack()
        name = tf.identity(states, "y").name
        return translated(graph, [name]), {name: tf.compat.v1.Session().run(name, FEED)}


@pytest.mark.parametrize("way", ["loop", "masked", "reversed", "unrolled"])
@pytest.mark.parametrize("blend", BLENDS)
@pytest.mark.in_turn("way")
def test_the_kernel_gives_the_same_numbers(blend, way):
    model, expected = network(BLENDS[blend], way)
    (finding,) = ov_gru_frontend.fuse(model, target="kernel").fused
    assert (finding.form.masked, finding.form.direction == "reverse") == (way == "masked", way == "reversed")
    assert not operations(model)["Loop"]
    assert_gives(model, FEED, expected)


@pytest.mark.parametrize("way", ["loop", "unrolled"])
def test_the_standard_target_refuses_it(way):
    model, _ = network(BLENDS["scales_the_candidate"], way)
    before = fingerprint(model)
    (finding,) = ov_gru_frontend.fuse(model).refused
    assert (finding.kind, finding.gru_like, finding.form.hidden_size) == ("AUGRU", True, HIDDEN)
    assert "scaled by a score" in finding.reason
    assert "--target kernel" in finding.reason
    assert fingerprint(model) == before


@pytest.mark.parametrize(
    "blend",
    [lambda a, h, z, c: a * z * h + (1 - z) * c, lambda a, h, z, c: h + (a * B[0] * z) * (c - h)],
    ids=["only_one_share", "another_scale_for_each_unit"],
)
def test_near_misses(blend):
    model, expected = network(blend, "loop")
    assert [finding.kind for finding in ov_gru_frontend.fuse(model, target="kernel").recurrences] == ["scan"]
    assert_gives(model, FEED, expected)
