"""Streams a cascade in drawn chunks, with resets, and holds that against NumPy's whole sequences."""

import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import openvino as ov
from cascades import WIDTH, computed
from trial import core
from windows import GraphWindows, NumPyWindows

import ov_gru_frontend

STREAMS = 3  # one after another, through one request


def signature(cascade, batch, frames):
    axes = {"x": [frames, batch, WIDTH] if cascade.time_major else [batch, frames, WIDTH], "speaker": [batch, 2]}
    axes |= {"state0": [batch, WIDTH], "memory0": [batch, WIDTH]}
    ports = {name: (shape, np.float32) for name, shape in axes.items()}
    return ports | {"flags": ([batch, frames], bool), "lengths": ([batch], np.int32)}


def chunk_size(cascade):
    return None if cascade.frames == "open" else int(str(cascade.frames)[0])


def converted(cascade):
    batch, frames = cascade.batch if cascade.batch_is == "static" else -1, chunk_size(cascade)
    graph = GraphWindows(signature(cascade, batch, frames if isinstance(cascade.frames, int) else -1), frames)
    model = ov.Model([computed(cascade, graph)], list(graph.parameters.values()))

    def shapes(rows):
        return {name: signature(cascade, rows, frames)[name][0] for name in graph.parameters}

    options = {"input": shapes(batch)} if "--input" in str(cascade.frames) else {}
    model = ov_gru_frontend.convert_model(
        model, stateful=True, explicit_state=cascade.explicit, target=cascade.target, **options
    )
    if "reshape" in str(cascade.frames):
        model.reshape(shapes(cascade.batch))
    return model


def compiled(cascade, model):
    config = {"INFERENCE_PRECISION_HINT": "f32"} | ({"INFERENCE_NUM_THREADS": 1} if cascade.threads else {})
    with tempfile.TemporaryDirectory() as folder:
        if cascade.saved:
            ov.save_model(model, path := Path(folder, "model.xml"), False)
            model = core(cascade.target).read_model(path.read_bytes(), path.with_suffix(".bin").read_bytes())
        return core(cascade.target).compile_model(model, "CPU", config)


def sequence(cascade, rng):
    """The inputs, and where they are cut."""
    sizes = [chunk_size(cascade) or int(rng.choice([1, 1, 2, 3, 5, 11])) for _ in range(rng.integers(2, 12))]
    is_open = cascade.batch_is == "open" and "reshape" not in str(cascade.frames)
    batch, frames = int(rng.integers(1, 4)) if is_open else cascade.batch, sum(sizes)
    ports = signature(cascade, batch, frames)
    values = {name: rng.uniform(-1, 1, shape) for name, (shape, _) in ports.items()}
    values |= {"flags": values["flags"] > -0.3, "lengths": rng.integers(0, frames + 1, batch)}
    return {name: values[name].astype(dtype) for name, (_, dtype) in ports.items()}, np.cumsum([0, *sizes])


def zero_states(model, batch):
    """A state has a row for each stream, or one for each of its bins."""
    states = {}
    for port in (port for port in model.inputs if port.any_name.endswith("_in")):
        rows, *others = port.get_partial_shape()
        sizes = [size.get_length() for size in others]
        per_bin = sizes == [2]
        states[port.any_name] = np.zeros([rows.get_length() if rows.is_static else batch * (1 + per_bin), *sizes], "f")
    return states


def streamed(cascade, request, inputs, cuts):
    model, results = request.get_compiled_model(), []
    request.reset_state()
    states = zero_states(model, len(inputs["lengths"]))
    for start, stop in pairwise(cuts):
        chunk = inputs | states | {"lengths": np.clip(inputs["lengths"] - start, 0, stop - start).astype(np.int32)}
        chunk["x"] = inputs["x"].take(range(start, stop), 0 if cascade.time_major else 1)
        chunk["flags"] = inputs["flags"][:, start:stop]
        outputs = request.infer({port: chunk[port.any_name] for port in model.inputs})
        states = {name: outputs[name.removesuffix("_in") + "_out"] for name in states}
        results.append(outputs[0])
    return results[-1] if cascade.ending == "last_frame" else np.concatenate(results, 1)


def check(cascade):
    """Raises on any failure. Returns which of the two outcomes it was."""
    try:
        model = converted(cascade)
    except ov_gru_frontend.Error as error:
        assert not cascade.is_causal, f"a causal cascade was refused: {error}"
        assert "cannot be streamed" in str(error), f"a refusal names no layer: {error}"
        return "refused"
    assert bool(model.get_sinks()) != cascade.explicit, "the wrong kind of state"
    request, rng = compiled(cascade, model).create_infer_request(), np.random.default_rng(cascade.seed)
    for number in range(STREAMS):
        inputs, cuts = sequence(cascade, rng)
        actual, wanted = streamed(cascade, request, inputs, cuts), computed(cascade, NumPyWindows(inputs))
        assert actual.shape == wanted.shape, f"wrong shape: stream {number} is {actual.shape}, not {wanted.shape}"
        assert np.allclose(actual, wanted, 1e-4, 1e-4), (
            f"wrong values: stream {number}, by {abs(actual - wanted).max()}"
        )
    return "equal"
