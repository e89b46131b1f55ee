"""Converts a drawn graph for the kernel, and compares its results with NumPy's."""

import numpy as np
from graphs import Drawing, has_recurrence

from ov_gru_frontend import compile_model, convert_model
from ov_gru_frontend.calling.wiring import wiring_of
from ov_gru_frontend.checking.running import compile_raising


def check(graph):
    try:
        return _check(graph)
    except RuntimeError as error:
        if graph.sizes in ("reshaped", "opened") and "built in; convert again" in str(error):  # by an input's pin
            return "sizes are built in"
        raise


def _check(graph):
    drawing = Drawing(graph)
    original, feeds = drawing.model(), list(enumerate(drawing.feeds))
    if not has_recurrence(original):
        return "no recurrence"
    model = convert_model(original, target="kernel")
    is_one_node = wiring_of(model) is not None
    if graph.sizes in ("reshaped", "opened", "closed"):
        feeds = feeds if graph.sizes == "opened" else feeds[1:2]
        shapes = [[size or -1 for size in x.shape] for x in drawing.inputs]
        shapes = shapes if graph.sizes == "opened" else [list(x.shape) for x in feeds[0][1]]
        model.reshape(dict(enumerate(shapes)))

    call = (
        compile_model(model) if graph.is_direct else compile_raising(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    )
    for place, feed in feeds:
        for actual, output in zip(call(feed).to_tuple(), drawing.outputs, strict=True):
            wanted = output.arrays[place]
            assert actual.shape == wanted.shape, f"wrong shape: {actual.shape} for {wanted.shape}"
            error = np.abs(actual - wanted).max() / (1 + np.abs(wanted).max())
            assert error < 1e-4, f"wrong values: off by {error}"
    return "one node" if is_one_node else "with other nodes" if "lacking" in drawing.kinds else "needlessly divided"
