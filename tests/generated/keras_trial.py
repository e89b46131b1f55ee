"""Saves a network, converts and runs it as its conditions say, and holds that against eager Keras."""

import importlib
import tempfile
import warnings
from itertools import pairwise
from pathlib import Path

import numpy as np
import openvino as ov
import tensorflow as tf
import tf_keras
from keras_models import WORDS, built, signature
from tensorflow.lite.python.convert_phase import ConverterError
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from trial import core

import ov_gru_frontend
from ov_gru_frontend.graph.bodies import all_of_kind

STEPS = 9
STAYS_A_LOOP = {  # a part of the message, and the setting that a layer must have for it
    "Sequence has no hard_sigmoid activation": '"recurrent_activation": "hard_sigmoid"',
    "through masked steps only with sigmoid gates and a bounded output": '"activation": "relu"',
}


def static_sizes(network):
    """None where one is open."""
    return network.batch, (1 + network.seed % 3 if network.streamed else STEPS) if network.static_steps else None


def traced(model):
    def call(*inputs):
        results = tf.nest.flatten(model(list(inputs), training=False))
        return {f"out{place}": result for place, result in enumerate(results)}

    specs = [tf.TensorSpec(port.shape, port.dtype, port.name) for port in model.inputs]
    return tf.function(call, autograph=False).get_concrete_function(*specs)


def saved(model, form, folder):
    """What is to be converted."""
    if form == "memory":
        return model
    path = folder / f"model.{form}"
    if form in ("keras", "h5"):
        model.save(path)
    elif form == "json":
        path.write_text(model.to_json())
        model.save_weights(folder / "model.weights.h5")
    elif form == "saved_model":
        holder = tf.Module()
        holder.weights = [getattr(weight, "_value", weight) for weight in model.variables]
        tf.saved_model.save(holder, path, traced(model))
    else:
        frozen = convert_variables_to_constants_v2(traced(model), lower_control_flow=False)
        if form == "frozen":
            return Path(tf.io.write_graph(frozen.graph, str(folder), "model.pb", as_text=False))
        path.write_bytes(tf.lite.TFLiteConverter.from_concrete_functions([frozen]).convert())
    return path


def converted(network, source):
    options = {}
    if network.sizes_are == "given":
        ports = signature(network, *(size or -1 for size in static_sizes(network))).items()
        options["input"] = {name + ":0" * (network.form == "frozen"): shape for name, (shape, _) in ports}
    if network.by_ovc:
        options["input"] = [(name, ov.PartialShape(shape)) for name, shape in options.get("input", {}).items()]
        return ov.convert_model(source, extension=str(ov_gru_frontend.extension_path(network.target)), **options)
    options |= {network.streamed: True} if network.streamed else {}
    return ov_gru_frontend.convert_model(source, target=network.target, **options)


def feed(network, batch, steps, rng):
    """A mask has holes and padding at both ends, and leaves each row a step."""
    keep = rng.random((batch, steps)) < 0.7
    keep[range(batch), rng.integers(steps, size=batch)] = True
    inputs = {
        name: rng.normal(size=shape).astype(dtype) for name, (shape, dtype) in signature(network, batch, steps).items()
    }
    return inputs | {
        "tokens": {"x": np.int32(rng.integers(1, WORDS, keep.shape) * keep)},
        "masking": {"x": np.atleast_3d(inputs["x"]) * keep[..., np.newaxis]},
        "fed_mask": {"keep": keep},
    }.get(network.source, {})


def named(request, inputs):
    """A graph's tensors end in `:0`."""
    names = {name.removesuffix(":0"): port for port in request.model_inputs for name in port.get_names()}
    return {names[name]: value for name, value in inputs.items() if name in names}


def results_of(outputs, count):
    """A frozen function has numbered its outputs."""
    names = {name.removesuffix(":0"): value for port, value in outputs.items() for name in port.get_names()}
    return [names.get(f"out{at}", names.get(f"Identity_{at}" if at else "Identity")) for at in range(count)]


def zero_states(request, batch):
    ports = (port for port in request.model_inputs if port.any_name.endswith("_in"))
    return {
        port.any_name: np.zeros(
            [size.get_length() if size.is_static else batch for size in port.partial_shape],
            port.element_type.to_dtype(),
        )
        for port in ports
    }


def in_chunks(request, inputs, cuts, count):
    """An output with no axis of time is the result so far."""
    request.reset_state()
    states, chunks = zero_states(request, len(inputs["x"])), []
    for start, stop in pairwise(cuts):
        chunk = {name: value if name == "context" else value[:, start:stop] for name, value in inputs.items()}
        outputs = request.infer(named(request, chunk | states))
        states = {name: outputs[name.removesuffix("_in") + "_out"] for name in states}
        chunks.append(results_of(outputs, count))
    return [np.concatenate(parts, 1) if parts[0].ndim == 3 else parts[-1] for parts in zip(*chunks, strict=True)]


def calls(network, rng):
    """The batch of each sequence, and where it is cut."""
    batch, steps = static_sizes(network)
    if network.streamed:
        sizes = [[steps] * 4] * 2 if steps else [[1, 3, 1, 4], rng.permutation([2, 5, 1, 2])]
    else:
        sizes = [[steps or own] for own in (STEPS, 12 if network.shortenings else 1, 10)]
    return [(batch or rows, np.cumsum([0, *own])) for rows, own in zip((3, 1, 2), sizes, strict=False)]


def is_unreadable(network, path):
    """Keras 3 writes an .h5 file of a model with an operation or an Attention layer, and cannot read it."""
    try:
        importlib.import_module(network.library).models.load_model(path, compile=False)
    except (TypeError, ValueError):
        return True
    return False


def justified(network, model, source, error):
    """The reason for which it had to be refused."""
    if network.form == "h5" and "Keras cannot load it" in str(error) and is_unreadable(network, source):
        return "refused: Keras cannot read it"
    if network.streamed and "cannot be streamed" in str(error):
        if not network.is_causal:
            return "refused: not causal"
        if any(cause in str(error) and setting in model.to_json() for cause, setting in STAYS_A_LOOP.items()):
            return "refused: a loop cannot stream"
    raise AssertionError(f"a sound model was refused: {error}")


def check(network):
    """Raises on any failure. Returns what the outcome was."""
    tf_keras.backend.clear_session()  # or its graph grows with each model
    with warnings.catch_warnings(action="ignore"), tempfile.TemporaryDirectory() as folder:
        reference = built(network, None, None)
        sizes = static_sizes(network) if network.sizes_are == "declared" else (None, None)
        try:
            source = saved(built(network, *sizes) if any(sizes) else reference, network.form, Path(folder))
            ov.save_model(converted(network, source), ir := Path(folder, "ir.xml"), compress_to_fp16=False)
        except ConverterError:
            return "TensorFlow Lite cannot write it"
        except ov_gru_frontend.Error as error:
            return justified(network, reference, source, error)
        model = core(network.target).read_model(ir)
        compiled = core(network.target).compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        request, rng = compiled.create_infer_request(), np.random.default_rng(network.seed)
        for number, (batch, cuts) in enumerate(calls(network, rng)):
            inputs = feed(network, batch, cuts[-1], rng)
            expected = tf.nest.flatten(reference([tf.constant(value) for value in inputs.values()], training=False))
            for actual, wanted in zip(in_chunks(request, inputs, cuts, len(expected)), expected, strict=True):
                assert actual.shape == wanted.shape, f"wrong shape: call {number} is {actual.shape}, not {wanted.shape}"
                assert np.allclose(actual, wanted, 1e-4, 1e-4), (
                    f"wrong values: call {number}, by {np.abs(actual - wanted).max()}"
                )
        return "right, with a loop" if all_of_kind(model, "Loop", "TensorIterator") else "right"
