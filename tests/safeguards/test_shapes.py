"""A static batch of 1, rows that are broadcast, an open width, and what stands before and behind a GRU."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
import tensorflow as tf
from deploying import BF16, F32, FORMS, HIDDEN, WIDTH, gru_cell, noise, run_over, save, weights, zeros_for

import ov_gru_frontend
from ov_gru_frontend.safeguards.wrapping import unwrap

pytestmark = pytest.mark.in_turn("route", "form")

OPEN = [None, None, WIDTH]


def test_a_repeated_output_at_a_static_batch_of_one(tmp_path, route):
    cell = gru_cell(HIDDEN)

    def run(x, mask):
        def step(carried, inputs):
            (h, output), (x, live) = carried, inputs
            new = cell(x, h)
            return tf.where(live, new, h), tf.where(live, new + x, output)

        return tf.scan(step, (x, mask), (tf.zeros([1, HIDDEN]),) * 2)

    masks = np.array([[1, 1, 0, 1, 0], [0, 0, 1, 0, 1], [0] * 5], bool)[..., None, None]
    save(tmp_path, run, [5, 1, HIDDEN], ([5, 1, 1], tf.bool)).check(
        route, [[noise(5, 1, HIDDEN), mask] for mask in masks]
    )


@pytest.mark.parametrize("shapes", [([5, 8], 1, []), ([5, 8], 1, [3]), ([3, 5, 2], 2, [2, 4])], ids=str)
@pytest.mark.parametrize("batch", [1, 3])
def test_the_models_own_lookup_by_rows(tmp_path, route, shapes, batch):
    table, axis, indices = [batch, *shapes[0]], shapes[1], [batch, *shapes[2]]
    saved = save(tmp_path, lambda x, i: tf.gather(x, i, axis=axis, batch_dims=1), table, (indices, tf.int32))
    saved.check(route, [[noise(*table), np.random.default_rng(0).integers(0, 5, indices, np.int32)]])


def test_ids_of_eight_bits(tmp_path, route):
    ids = np.array([[0, 3, 200], [255, 1, 7]], np.uint8)
    save(tmp_path, lambda x: tf.one_hot(x, 256) @ weights(256, HIDDEN), ([None, 3], tf.uint8)).check(route, [[ids]])


def test_a_lookup_by_rows_of_unknown_rank():
    def lookup(axis):
        table, indices = ops.parameter(ov.PartialShape.dynamic()), ops.parameter([-1], np.int32)
        return ov_gru_frontend.convert_model(
            ov.Model([ops.gather(table, indices, axis, 1, name="y")], [table, indices])
        )

    model, table = lookup(1), noise(1, 5, 8)
    model.reshape({0: [1, 5, 8], 1: [1]})
    np.testing.assert_array_equal(ov.compile_model(model, "CPU", F32)([table, np.int32([3])])[0], table[:, 3])
    with pytest.raises(ov_gru_frontend.Error, match=r"'y' gathers by rows .* --input"):
        lookup(2)


BACKWARD_SLICES = [
    lambda y, k: y[:, -2::-1],
    lambda y, k: y[:, -3:-9:-2],
    lambda y, k: y[None, ..., -2:0:-1, 1:],
    lambda y, k: y[-3::-1, -4::-1, 2],
    lambda y, k: y[:, k::-1],
]


@pytest.mark.parametrize("steps", [None, 1])
def test_a_backward_slice_that_starts_before_the_first_step(tmp_path, route, steps):
    cell = gru_cell()

    def run(x, k):
        y = run_over(x, lambda t, h: cell(x[:, t], h))[0]
        return [value for part in BACKWARD_SLICES for value in (part(y, k), tf.reduce_sum(part(y, k)))]

    feeds = [[noise(rows, steps or size, WIDTH), np.int32(k)] for rows, size, k in [(3, 7, 3), (1, 1, -2), (3, 2, -3)]]
    save(tmp_path, run, [None, steps, WIDTH], ([], tf.int32)).check(route, feeds)


def test_a_slice_whose_step_only_a_call_tells(tmp_path, route):
    def run(x, k):
        from_shapes = -tf.cast(tf.sqrt(tf.cast(tf.shape(x)[0], tf.float32)), tf.int32)
        return x[:, -2::k], x[None, ..., 3:0:k, 1], x[:, -2::from_shapes]

    feeds = [[noise(1, size, WIDTH), np.int32(k)] for size in (1, 5) for k in (-2, -1, 1, 2)]
    save(tmp_path, run, [1, None, WIDTH], ([], tf.int32)).check(route, feeds)


def test_a_row_beyond_what_floats_count(tmp_path):
    saved = save(tmp_path, lambda x, i: tf.gather(x, i, batch_dims=1), ([1, None], tf.uint8), ([1], tf.int32))
    saved.check("ovc", [[(np.arange(2**24 + 2)[None] % 251).astype(np.uint8), np.int32([2**24 + 1])]], tolerance=0)


def test_a_backward_slice_as_onnx_writes_it():
    x = ops.parameter([2, -1])
    model = ov.Model([ops.slice(x, [1, -2], [9, np.iinfo(np.int64).min], [1, -1], [0, -1])], [x])
    compiled = ov.compile_model(ov_gru_frontend.convert_model(model), "CPU", F32)
    for value in (noise(2, 4), noise(2, 1)):
        np.testing.assert_array_equal(compiled(value)[0], value[1:, -2::-1], strict=True)


def test_a_product_of_bytes_that_gives_words(tmp_path, route):
    a, b = (np.random.default_rng(0).integers(-127, 128, shape, np.int8) for shape in [(2, 3, 64), (5, 64)])

    def run(x):
        return tf.matmul(x, b, transpose_b=True, output_type=tf.int32)

    save(tmp_path, run, ([None, 3, 64], tf.int8)).check(route, [[a]])


def test_floats_are_not_rounded_for_weights_of_eight_bits(tmp_path, route):
    stored = np.random.default_rng(0).integers(-127, 128, (64, 64), np.int8)
    saved = save(tmp_path, lambda x: x @ (tf.cast(tf.identity(stored), tf.float32) / 64), [None, 64])
    saved.check(route, [[noise(3, 64)]])


def test_a_mask_that_a_logical_reduction_makes(tmp_path, route):
    def run(x):
        live = tf.reduce_any(tf.not_equal(x, 0), 2, keepdims=True)
        return tf.nn.conv1d(x * tf.cast(live, tf.float32), weights(3, WIDTH, HIDDEN), 1, "SAME")

    save(tmp_path, run, OPEN).check(route, [[noise(2, 5, WIDTH) * np.float32([[1], [0], [1], [1], [0]])]])


@pytest.mark.parametrize("step", [-1, -2, -4, 2])
@pytest.mark.parametrize("place", ["behind", "between_transposes"])
@pytest.mark.in_turn("place")
def test_a_stride(tmp_path, route, step, place):
    cell = gru_cell()

    def run(x):
        y = run_over(x, lambda t, h: cell(x[:, t], h))[0]
        y = y[:, ::step] if place == "behind" else tf.transpose(tf.transpose(y, [1, 0, 2])[::step], [1, 0, 2])
        return y / tf.cast(tf.shape(y)[1], tf.float32)

    save(tmp_path, run, OPEN).check(route, [[noise(3, 7, WIDTH)], [noise(1, 2, WIDTH)]])


@pytest.mark.parametrize("batch", [1, None])
def test_an_ellipsis_in_bf16(tmp_path, route, batch):
    cell, head = gru_cell(), weights(HIDDEN // 2, 2)

    def run(x):
        x = x[..., 1:]
        return run_over(x, lambda t, h: cell(x[:, t], h))[0][:, ..., ::-2] @ head

    saved = save(tmp_path, run, [batch, 7, WIDTH + 1])
    saved.check(route, [[noise(batch or 2, 7, WIDTH + 1)]], **BF16)


def test_a_slice_behind_a_gru_stays_the_same_node(tmp_path):
    cell = gru_cell()
    saved = save(tmp_path, lambda x: run_over(x, lambda t, h: cell(x[:, t], h))[0][:, ::-2], OPEN)
    model = ov.Core().read_model(saved.path)
    before = model.get_results()[0].input_value(0).get_node()
    assert ov_gru_frontend.fuse(model).fused
    unwrap(model)
    assert (before.get_type_name(), model.get_results()[0].input_value(0).get_node()) == ("StridedSlice", before)


def joint_cell():
    gates, candidate = weights(WIDTH + HIDDEN, 2 * HIDDEN), weights(WIDTH + HIDDEN, HIDDEN)

    def step(x, h):
        z, r = tf.split(tf.sigmoid(tf.concat([x, h], 1) @ gates), 2, 1)
        return z * h + (1 - z) * tf.tanh(tf.concat([x, r * h], 1) @ candidate)

    return step


@pytest.mark.parametrize("rows", [1, None])
@pytest.mark.parametrize("way", ["implicit", "in_the_step", "before_the_loop", "unrolled", "one_step"])
@pytest.mark.in_turn("rows")
def test_one_input_row_against_several_states(tmp_path, route, way, rows):
    cell = joint_cell() if way in ("in_the_step", "before_the_loop") else gru_cell()

    def run(x, h):
        if way == "one_step":
            return cell(x[:, 0], h)
        if way == "unrolled":
            return cell(x[:, 2], cell(x[:, 1], cell(x[:, 0], h)))
        if way == "before_the_loop":
            x = tf.broadcast_to(x, [tf.shape(h)[0], 3, WIDTH])
        if way == "in_the_step":
            return run_over(x, lambda t, h: cell(tf.broadcast_to(x[:, t], [tf.shape(h)[0], WIDTH]), h), h)
        return run_over(x, lambda t, h: cell(x[:, t], h), h)

    feeds = [
        [noise(rows or batch, 3, WIDTH), noise(states, HIDDEN)] for batch, states in [(3, 3), (1, 3), (1, 1), (1, 2)]
    ]
    save(tmp_path, run, [rows, 3, WIDTH], [None, HIDDEN]).check(route, feeds)


@pytest.mark.parametrize("reduce", [tf.reduce_max, tf.reduce_mean])
@pytest.mark.parametrize("form", FORMS)
def test_a_scale_for_each_step_after_a_reduction(tmp_path, route, reduce, form):
    cell, scale = gru_cell(), np.float32([0.5, 1, 2])

    def run(x):
        x = reduce(x, 0, keepdims=True)
        return run_over(x, lambda t, h: cell(x[:, t] * tf.constant(scale)[t], h))

    save(tmp_path, run, [None, 3, WIDTH], form=form).check(route, [[noise(rows, 3, WIDTH)] for rows in (1, 2)])


@pytest.mark.parametrize(
    "run",
    [
        lambda x: tf.reduce_sum(x, 2) * np.float32([1, 2, 3]),
        lambda x: tf.nn.relu(tf.reduce_max(x, 2, keepdims=True)) + np.float32([[1], [2], [3]]),
        lambda x: tf.reduce_sum(tf.cast(x > 0, tf.int32), 1) - 1,
    ],
    ids=["scale", "shift", "integers"],
)
def test_the_models_own_arithmetic_after_a_reduction(tmp_path, route, run):
    save(tmp_path, run, [None, 3, WIDTH]).check(route, [[noise(rows, 3, WIDTH)] for rows in (3, 2)])


@pytest.mark.parametrize("form", FORMS)
def test_a_constant_that_a_loop_indexes(tmp_path, route, form):
    def run(x):
        scale = tf.constant([0.5, 1, 2])
        return tf.while_loop(lambda t, _: t < 3, lambda t, h: (t + 1, tf.asinh(h * scale[t])), [0, x])[1]

    save(tmp_path, run, [2, 3], form=form).check(route, [[noise(2, 3)]], loops=1)


@pytest.mark.parametrize("counted", [False, True])
def test_a_static_batch_and_time_with_an_open_width(tmp_path, route, counted):
    cell = gru_cell()

    def run(x, count):
        steps = count if counted else 5 + 0 * count
        return tf.while_loop(lambda t, _: t < steps, lambda t, h: (t + 1, cell(x[:, t], h)), (0, zeros_for(x)))[1]

    save(tmp_path, run, [2, 5, None], ([], tf.int32)).check(route, [[noise(2, 5, WIDTH), np.int32(4)]])


def test_the_result_of_a_branch_in_the_first_request_of_its_size(tmp_path, route):
    table, head = weights(30, WIDTH), weights(WIDTH, 18)

    def run(ids, flag):
        return tf.nn.softmax(tf.gather(table, tf.cond(flag, lambda: ids + 1, lambda: ids + 2)) @ head)

    feeds = [[np.arange(6 * rows, dtype=np.int32).reshape(-1, 6) % 20, np.bool_(rows > 2)] for rows in (2, 50)]
    save(tmp_path, run, ([None, 6], tf.int32), ([], tf.bool)).check(route, feeds)


def test_a_step_that_stays_unfused_in_bf16_on_one_thread(tmp_path):
    cell = gru_cell(gate=lambda x: tf.clip_by_value(0.25 * x + 0.5, 0, 1))
    saved = save(tmp_path, cell, [1, WIDTH], [1, HIDDEN])
    options = BF16 | {"config": BF16["config"] | {"INFERENCE_NUM_THREADS": 1}}
    model = saved.check("ovc", [[noise(1, WIDTH), noise(1, HIDDEN)]], **options)
    assert ov_gru_frontend.fuse(model, target="kernel").fused  # the safeguard does not hide the cell


FALSE_BLENDS = {
    "by_the_reset_gate": lambda x, h, z, r, c: z * h + (1 - r) * c(x, h),
    "from_two": lambda x, h, z, r, c: z * h + (2 - z) * c(x, h),
    "of_another_state": lambda x, h, z, r, c: z * tf.sin(h) + (1 - z) * c(x, h),
    "of_another_input": lambda x, h, z, r, c: z * h + (1 - z) * c(tf.sin(x), h),
    "resetting_another_state": lambda x, h, z, r, c: z * h + (1 - z) * c(x, tf.sin(h)),
}


@pytest.mark.parametrize("loops", [0, 1], ids=["one_step", "loop"])
@pytest.mark.parametrize("blend", FALSE_BLENDS)
def test_a_near_miss_that_openvino_takes_for_a_gru(tmp_path, route, blend, loops):
    gates, candidate = weights(WIDTH + HIDDEN, 2 * HIDDEN), weights(WIDTH + HIDDEN, HIDDEN)

    def step(x, h):
        r, z = tf.split(tf.sigmoid(tf.concat([x, h], 1) @ gates + weights(2 * HIDDEN)), 2, 1)
        return FALSE_BLENDS[blend](
            x, h, z, r, lambda x, h: tf.tanh(tf.concat([x, r * h], 1) @ candidate + weights(HIDDEN))
        )

    def run(x, h):
        return run_over(x, lambda t, h: step(x[:, t], h), h) if loops else step(x[:, 0], h)

    saved = save(tmp_path, run, [2, 3, WIDTH], [2, HIDDEN])
    is_a_gru = blend == "of_another_input"  # one with two inputs
    saved.check(route, [[noise(2, 3, WIDTH), noise(2, HIDDEN)]], loops=0 if is_a_gru or route == "kernel" else loops)


@pytest.mark.parametrize("steps", [3, None])
def test_attention_over_gated_states(tmp_path, route, steps):
    cell, gate = gru_cell(), weights(HIDDEN, HIDDEN)

    def run(x):
        states, _ = run_over(x, lambda t, h: cell(x[:, t], h))
        gated = states * tf.sigmoid(states @ gate)
        return tf.nn.softmax(tf.matmul(gated, gated, transpose_b=True)) @ gated

    save(tmp_path, run, [1, steps, WIDTH]).check(route, [[noise(1, 3, WIDTH)]])


@pytest.mark.parametrize("shapes", [([None, 1], [None, 4]), ([None, 4], [None, 4]), ([3, 1], [3, 4])], ids=str)
def test_the_shape_of_a_selection(tmp_path, route, shapes):
    def run(condition, x, y):
        return [tf.fill(tf.raw_ops.Shape(input=value), 1.0) for value in (tf.where(condition, x, y), condition, x, y)]

    (rows, width), sizes = shapes[0], [(3, 3, 3), (1, 3, 3), (3, 1, 1), (1, 1, 3)]
    feeds = [[noise(c, width) > 0, noise(x, 4), noise(y, 4)] for c, x, y in sizes[: 1 if rows else None]]
    save(tmp_path, run, (shapes[0], tf.bool), shapes[1], shapes[1]).check(route, feeds)


@pytest.mark.parametrize("other", [[1, WIDTH], [None, WIDTH], [WIDTH]], ids=str)
def test_an_empty_batch_against_a_broadcast(tmp_path, route, other):
    saved = save(tmp_path, lambda x, y: (y * tf.fill(tf.shape(x), 2.0) + 1) * 3, [None, WIDTH], other)
    saved.check(route, [[noise(rows, WIDTH), noise(*(size or 1 for size in other))] for rows in (3, 0)])


def test_a_transpose_of_no_steps(tmp_path, route):
    save(tmp_path, lambda x: tf.transpose(x, [1, 0, 2]), [1, 0, WIDTH]).check(route, [[noise(1, 0, WIDTH)]])


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        (lambda x: tf.cast(x, tf.int64) * 2654435761 % 7, "the number 2654435761.* 32 bits"),
        (lambda x: tf.cast(tf.cast(x, tf.dtypes.experimental.float8_e4m3fn), tf.float32), "such as float8"),
    ],
    ids=["hash", "float8"],
)
def test_numbers_that_the_device_has_no_type_for(tmp_path, route, run, cause):
    with pytest.raises(ov_gru_frontend.Error, match=cause):
        save(tmp_path, run, [2]).converted(route)


def test_a_wide_number_that_the_optimiser_folds():
    x, root = ops.parameter([2], np.int64), ops.constant(np.int64(2**20))
    with pytest.raises(ov_gru_frontend.Error, match=f"the number {2**40}.* 32 bits"):
        ov_gru_frontend.convert_model(ov.Model([x * (root * root)], [x]))


@pytest.mark.parametrize("buckets", [3, 1009, -1009, 1000003])
def test_the_remainder_of_a_large_hash(tmp_path, route, buckets):
    hashes = np.r_[np.random.default_rng(0).integers(-(2**31), 2**31, 999), -3000:3000].astype(np.int32)
    save(tmp_path, lambda x: x % buckets, ([None], tf.int32)).check(route, [[hashes]], tolerance=0)


def test_a_broadcast_condition_does_not_hide_a_mask_from_the_kernel(tmp_path):
    cell = gru_cell(gate=lambda x: tf.clip_by_value(0.25 * x + 0.5, 0, 1))

    def run(x, mask):
        return run_over(x, lambda t, h: tf.where(mask[:, t, None], cell(x[:, t], h), h))

    saved = save(tmp_path, run, OPEN, ([None, None], tf.bool))
    feeds = [[noise(3, 5, WIDTH), noise(3, 5) > 0]]
    model = saved.check("ovc", feeds, loops=1)
    assert ov_gru_frontend.fuse(model, target="kernel").fused
    np.testing.assert_allclose(saved.results(model, feeds, F32)[0][0], saved.expected(feeds)[0][0], 1e-4, 1e-4)
