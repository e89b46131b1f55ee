"""Turns a test into one of static shapes with a batch of 1. Each function skips a test that cannot have them."""

from collections import defaultdict

import numpy as np
import pytest

from .inputs import DYNAMIC_SIZES, input_shapes


def rows_by_shapes(feeds, batch_axes):
    """Makes a feed of each row of each feed. Returns (name -> shape, the feeds that have those shapes) for each set."""
    groups = defaultdict(list)
    for feed in feeds:
        for row in _rows(feed, batch_axes or {}):
            groups[tuple((name, np.shape(value)) for name, value in row.items())].append(row)
    if not groups:
        pytest.skip("no batch of 1: no input has one of the `batch_axes`")
    return [(dict(shapes), rows) for shapes, rows in groups.items()]


def shapes_of_one_row(model):
    """For drawn inputs, whose batch is the first axis."""
    shapes = [port.get_partial_shape() for port in model.inputs]
    batches = [shape[0] for shape in shapes if shape.rank.is_static and len(shape)]
    if not (any(batch.is_dynamic for batch in batches) or {batch.get_length() for batch in batches} == {1}):
        pytest.skip("no batch of 1: the model has another size built in")
    return input_shapes(model, (1, DYNAMIC_SIZES[0][1]))


def _rows(feed, batch_axes):
    axes = {name: axis for name in feed if (axis := batch_axes.get(name.removesuffix(":0"))) is not None}
    rows = zip(*(np.moveaxis(feed[name], axis, 0) for name, axis in axes.items()), strict=True)
    for row in rows:
        yield feed | {name: np.expand_dims(part, axis) for (name, axis), part in zip(axes.items(), row, strict=True)}
