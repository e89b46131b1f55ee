"""Each reader of layers/table.py, against NumPy in f64."""

from contextlib import suppress
from functools import partial

import numpy as np
import pytest
import twins as t
from cases import assert_as_numpy, beside_a_recurrence, instruction_sets, noise, on_each_instruction_set
from twins import END, Window, applied, weights

from ov_gru_frontend.calling.wiring import wiring_of
from ov_gru_frontend.layers.table import _READERS
from ov_gru_frontend.terms.functions import ELEMENTWISE

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, about the mean of nothing
instruction_set = on_each_instruction_set([name for name in instruction_sets() if "_" not in name])
SIZES = [(3, 6), (2, 9), (1, 1), (1, 70), (0, 6), (2, 0)]
PADS = {"valid": "valid", "same_upper": "same_upper", "same_lower": "same_lower", "given": ((2, 0), (1, 1))}


def signal(x):
    return t.transposed(x, 0, 2, 1)


def picture(x):
    return t.transposed(t.joined(3, t.expanded(x, 3), t.expanded(applied("sin", x), 3)), 0, 3, 1, 2)


def window(count, pads, dilations=(2, 1)):
    pads = PADS[pads] if pads != "given" else tuple(side[:count] for side in PADS[pads])
    return Window((3, 1 + (pads != "valid"))[:count], (2, 3), dilations, pads)


def flags(x):
    return applied("greater", x, np.float32(0.5))


def ids(x):
    return t.cast(applied("minimum", applied("abs", x), np.float32(2)), np.int32)


def attended(x):
    return t.product(t.softmax(t.product(x, t.reduced("sum", x, 1, keep=True), flip_b=True), 1), x, flip_a=True)


# Of x, which is [N, T, W].
LAYERS = {
    "transpose": lambda x: t.transposed(x, 2, 0, 1),
    "new_axis": lambda x: t.flipped(t.squeezed(t.expanded(t.expanded(x, 1), 4), 1), 0),
    "merged_rows": lambda x: t.reshaped(x, -1, x.shape[2]),
    "merged_by_measure": lambda x: t.reshaped(x, (0,), (1, 2)),
    "reshaped_copy": lambda x: t.reshaped(signal(x), 0, -1),
    "over_an_open_size": lambda x: t.reshaped(t.joined(0, x, t.sliced(x, 0, 0, 1)), -1, (1,)),
    "split_steps": lambda x: t.reshaped(x, -1, 3),
    **{
        f"slice_{start}_{stop}_{step}": partial(t.sliced, axis=1, start=start, stop=stop, step=step)
        for start, stop, step in [(1, END, 1), (-4, -1, 1), (0, 5, 2), (-2, -END, -3), (7, 2, -1), (8, 3, 1)]
    },
    "slice_of_width": lambda x: t.sliced(x, 2, -1, -END, -2),
    "first": lambda x: t.picked(x, 1, 0),
    "last": lambda x: t.picked(x, 1, -1),
    "column": lambda x: t.picked(x, 2, -1),
    "reverse": lambda x: t.flipped(t.flipped(x, 1), 2),
    "broadcast": lambda x: t.broadcast(t.reduced("sum", x, 1, keep=True), x),
    "broadcast_both": lambda x: t.broadcast(
        t.expanded(t.reduced("sum", x, 2), 2), t.expanded(t.sliced(x, 0, 0, 1), 1), "BIDIRECTIONAL"
    ),
    "broadcast_by_a_call": lambda x: t.broadcast(x, t.sliced(x, 1, 0, 1), "BIDIRECTIONAL"),
    "tile": lambda x: t.tiled(x, 2, 3, 2),
    "tile_with_more_counts": lambda x: t.tiled(t.reduced("sum", x, 1), 3, 1, 2),
    "tile_with_fewer_counts": lambda x: t.tiled(x, 2),
    "one_number_first": lambda x: applied("abs", applied("subtract", t.reduced("sum", x, 0, 1, 2, keep=True), x)),
    "range": lambda x: t.places(x, 1),
    "size": lambda x: applied("multiply", x, t.size(x, 1)),
    **{
        f"concat_{axis}": lambda x, axis=axis: t.joined(axis, x, t.flipped(x, 1), applied("abs", x))
        for axis in range(3)
    },
    **{
        f"pad_{mode}": partial(t.padded, ends=[(0, 0), (2, 3), (0, 0)], mode=mode)
        for mode in ("constant", "edge", "reflect", "symmetric")
    },
    "pad_all": lambda x: t.padded(x, [(1, 0), (0, 2), (3, 1)]),
    "formula": lambda x: applied("select", flags(x), applied("multiply", x, t.flipped(x, 2)), applied("swish", x)),
    "formula_across": lambda x: applied("add", signal(x), t.expanded(t.reduced("sum", x, 2), 1)),
    "flags": flags,
    "batch_normalisation": lambda x: t.batch_normalised(signal(x)),
    "prelu": lambda x: t.leaky(signal(x), weights(x.shape[2])),
    "one_hot": lambda x: t.one_hot(ids(x), 2),
    "lookup": lambda x: t.looked_up(weights(3, x.shape[2]), t.picked(ids(x), 2, 0)),
    "lookup_of_blocks": lambda x: t.looked_up(weights(3, 2, 5), signal(ids(x))),
    **{
        f"{name}_{''.join(map(str, axes))}": lambda x, name=name, axes=axes: t.reduced(name, x, *axes, keep=1 in axes)
        for name in ("sum", "mean", "max", "min", "l1", "l2")
        for axes in [(1,), (2,), (0, 2)]
    },
    "sum_of_all": lambda x: t.reduced("sum", t.flipped(x, 2), 0, 1, 2),
    "all": lambda x: t.reduced("logical_and", flags(x), 1),
    "any": lambda x: t.reduced("logical_or", flags(x), 2),
    "argmax": lambda x: t.top(x, 2),
    "argmin": lambda x: t.top(x, 1, "min"),
    "first_of_equals": lambda x: t.top(t.cast(flags(x), np.float32), 2),
    "top_value": lambda x: t.top(x, 1, port=0),
    **{f"softmax_{axis}": partial(t.softmax, axis=axis) for axis in range(3)},
    "log_softmax": lambda x: t.softmax(x, -1, log=True),
    "layer_norm": lambda x: t.standardised(x, 2),
    "norm_outside_sqrt": lambda x: t.standardised(x, 1, 2, mode="outside_sqrt"),
    "centred": lambda x: t.standardised(x, 1, scaled=False),
    "unit_length": lambda x: t.unit_length(x, 2),
    "unit_length_at_least": lambda x: t.unit_length(x, 1, mode="max"),
    "dense": lambda x: applied("tanh", applied("subtract", applied("multiply", t.dense(x, 9), weights(9)), weights(9))),
    "dense_from_the_left": lambda x: t.product(weights(4, x.shape[2]), x, flip_b=True),
    "dense_of_parts": lambda x: t.dense(t.joined(2, x, applied("abs", x)), 17),
    "einsum": lambda x: t.einsum("ntc,ucv->vnut", x, weights(2, x.shape[2], 3)),
    "einsum_in_groups": lambda x: t.einsum("ngtc,gcu->ntgu", picture(x), weights(2, x.shape[2], 3)),
    "matmul_in_groups": lambda x: t.product(picture(x), weights(2, x.shape[2], 3)),
    "attention": attended,
    **{f"conv_1d_{pads}": lambda x, pads=pads: t.convolved(signal(x), 5, window(1, pads)) for pads in PADS},
    **{f"conv_2d_{pads}": lambda x, pads=pads: t.convolved(picture(x), 3, window(2, pads)) for pads in PADS},
    "conv_in_groups": lambda x: t.convolved(signal(t.tiled(x, 1, 1, 2)), 3, window(1, "given"), 2),
    "transposed_1d": lambda x: t.spread(signal(x), 3, Window((5,), (2,), pads=([3], [1])), extra=1),
    "transposed_2d": lambda x: t.spread(picture(x), 2, Window((3, 2), (1, 3), (2, 1), ([4, 0], [0, 1])), 2),
    "depthwise_1d": lambda x: t.convolved(signal(x), 2, window(1, "same_upper"), x.shape[2]),
    "depthwise_2d": lambda x: t.convolved(picture(x), 1, window(2, "given"), 2),
    **{
        f"{name}_pool_{pads}": lambda x, name=name, pads=pads: t.pooled(name, signal(x), window(1, pads, (1, 1)))
        for name in ("max", "mean", "nanmean")
        for pads in ("valid", "same_lower", "given")
    },
    "dilated_max_pool": lambda x: t.pooled("max", signal(x), window(1, "valid")),
    "pool_2d": lambda x: t.pooled("nanmean", picture(x), window(2, "same_upper", (1, 1))),
}


def feeds_for(function, width):
    """Those that NumPy has a result for."""
    for sizes in SIZES:
        with suppress(ValueError):
            function(t.fed([x := noise(*sizes, width), noise(4, 12, width)], is_open=True))
            yield x


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("width", [1, 7, 8, 9, 16, 33])
@pytest.mark.in_turn("width", "instruction_set")
def test_open_shapes(instruction_set, name, width):
    feeds = [*feeds_for(LAYERS[name], width)]
    model, outputs = beside_a_recurrence(LAYERS[name], feeds)
    assert wiring_of(model)
    assert_as_numpy(model, outputs, feeds)


@pytest.mark.parametrize("name", LAYERS)
@pytest.mark.parametrize("width", [1, 4, 17])
@pytest.mark.parametrize("sizes", [(3, 6), (1, 9), (3, 1), (1, 1)], ids=str)
@pytest.mark.in_turn("width", "sizes")
def test_static_shapes(name, width, sizes):
    try:
        LAYERS[name](t.fed(feeds := [noise(*sizes, width)], is_open=False))
    except ValueError:  # it needs more steps
        feeds = [noise(sizes[0], 6, width)]
    model, outputs = beside_a_recurrence(LAYERS[name], feeds, is_open=False)
    assert wiring_of(model)
    assert_as_numpy(model, outputs, feeds)


def test_every_reader_is_tried(monkeypatch):
    """test_functions.py has the elementwise ones."""
    unused = {*_READERS} - ELEMENTWISE - {"Atan"}

    def noting(name, read, term, reading):
        tensor = read(term, reading)
        unused.discard(name)
        return tensor

    for name, read in _READERS.items():
        monkeypatch.setitem(_READERS, name, partial(noting, name, read))
    for function in LAYERS.values():
        beside_a_recurrence(function, [noise(3, 6, 4), noise(2, 9, 4)])
    assert not unused


@pytest.mark.parametrize(
    ("name", "steps"), [("last", 0), ("pad_reflect", 3), ("pad_edge", 0), ("conv_1d_valid", 2), ("split_steps", 2)]
)
def test_too_few_steps_are_an_error(name, steps):
    model, outputs = beside_a_recurrence(LAYERS[name], [noise(3, 6, 4), noise(2, 9, 4)])
    with pytest.raises(RuntimeError, match=r"built in|expected"):
        assert_as_numpy(model, outputs, [noise(2, steps, 4)])
