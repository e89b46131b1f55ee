"""Work on integers beyond 2²⁴, which f32 does not hold."""

import numpy as np
import tensorflow as tf
from deploying import F32, save

LEAST, MOST = -(2**31), 2**31 - 1
EDGES = [LEAST + 1, -(2**30) - 1, -(2**24) - 1, -7, -1, 1, 2, 1009, 2**24 + 1, 2**30 + 1, MOST - 1, MOST]
WORK = {
    "divisions": lambda a, b: [a // b, a % b, tf.truncatediv(a, b), tf.truncatemod(a, b)],
    "buckets": lambda a, b: [a // 7, a // -8000009, a % 1009, a % -3, tf.truncatemod(a, 1000003), (a % 9 - 4) % 5],
    "extremes": lambda a, b: [
        tf.reduce_max(a, 1), tf.reduce_min(a, 1, keepdims=True), tf.reduce_max(b, 0), tf.reduce_min(b), tf.nn.relu(a)
    ],
    "sums": lambda a, b: [tf.reduce_sum(a, 1), tf.reduce_sum(b, keepdims=True), tf.reduce_mean(a // 64, -1)],
    "chains": lambda a, b: [a - b, (a * 31 + 7) * b - 5, tf.reduce_sum(tf.cast(a > 0, a.dtype), 1) * 100000007 + 1],
    "products": lambda a, b: [a[..., None] @ b[:, None], tf.square(a % 40000), tf.pow(a % 7, b % 12)],
    "padding": lambda a, b: [tf.pad(a, [[0, 0], [1, 0]], constant_values=MOST)],
}  # fmt: skip


def operands(rows):
    """Each edge meets each. Some of the other rows hold close numbers, or quotients that are nearly whole."""
    rng = np.random.default_rng(rows)
    a, b = (rng.integers(LEAST, MOST, (rows, 12)) >> rng.integers(0, most, (rows, 12)) for most in (8, 31))
    a[::3] = a[::3, :1] // 2 + rng.integers(-3, 3, a[::3].shape)
    b[::2] = a[::2] // rng.integers(2, 5, a[::2].shape) + rng.integers(-1, 2, a[::2].shape)
    edges = np.meshgrid(EDGES, EDGES, indexing="ij")
    return [np.r_[edges[0], a].astype(np.int32), np.r_[edges[1], np.where(b, b, 3)].astype(np.int32)]


def check_exact(folder, work, rows, device):
    saved, feeds = save(folder, WORK[work], *[([rows, 12], tf.int32)] * 2), [operands(200)]
    results = saved.results(saved.converted("ovc"), feeds, F32, device)
    for got, wanted in zip(*results, *saved.expected(feeds), strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)
