"""The ways to call an engine. A race tries them all, and each engine counts with its best."""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import onnxruntime
import openvino as ov
import tensorflow as tf
from footprint import compile_for_cpu
from onnx import helper

import ov_gru_frontend

THREADS = (1, 2)


class Runner(NamedTuple):
    calls: list[Callable]  # what is timed: NumPy arrays in and out, in the engine's own layout
    arrange: Callable = lambda result: result  # its first result, in the workload's layout

    def results(self):
        return [self.arrange(call()[0]) for call in self.calls]


def _refilling(buffers, inputs, run):
    def call():
        for key, buffer in buffers.items():
            np.copyto(buffer, inputs[key])
        return run()

    return call


def openvino_calls(model, inputs, library="standard"):
    """With arrays as arguments, and with arrays copied into tensors that were bound before."""
    calls = []
    for threads in THREADS:
        compiled = compile_for_cpu(model, threads, library)
        plain, bound = compiled.create_infer_request(), compiled.create_infer_request()
        buffers = {key: array.copy() for key, array in inputs.items()}
        for key, buffer in buffers.items():
            bound.set_tensor(compiled.input(key), ov.Tensor(buffer, shared_memory=True))
        calls.append(lambda plain=plain: plain.infer(inputs, share_inputs=True, share_outputs=True))
        calls.append(_refilling(buffers, inputs, lambda bound=bound: bound.infer(share_outputs=True)))
    return calls


def direct_calls(model, inputs):
    """Of what `compile_model` returns."""
    models = [ov_gru_frontend.compile_model(model, config={"INFERENCE_NUM_THREADS": count}) for count in THREADS]
    return [lambda own=own: own(inputs) for own in models]


def onnx_runtime_calls(graph, inputs):
    """With arrays as arguments, and with inputs and outputs bound."""
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()
    calls = []
    for threads in THREADS:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 3
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        binding, results = session.io_binding(), session.run(None, inputs)
        buffers = {name: array.copy() for name, array in inputs.items()}
        for name, buffer in buffers.items():
            binding.bind_cpu_input(name, buffer)
        for port, result in zip(session.get_outputs(), results, strict=True):
            binding.bind_ortvalue_output(port.name, onnxruntime.OrtValue.ortvalue_from_numpy(result))

        def run(session=session, binding=binding, results=results):
            session.run_with_iobinding(binding)
            return results

        calls += [lambda session=session: session.run(None, inputs), _refilling(buffers, inputs, run)]
    return calls


def litert_calls(network, inputs, call=None):
    """Of a model as TensorFlow Lite's converter leaves it. `call` takes a list of inputs, if the model does not."""
    run = call or network
    specs = [tf.TensorSpec.from_tensor(tf.constant(array), f"x{index}") for index, array in enumerate(inputs)]
    function = tf.function(lambda *arrays: run(list(arrays)), autograph=False).get_concrete_function(*specs)
    content = tf.lite.TFLiteConverter.from_concrete_functions([function], network).convert()

    def call_with(threads):
        with warnings.catch_warnings(action="ignore"):
            interpreter = tf.lite.Interpreter(model_content=content, num_threads=threads)
        interpreter.allocate_tensors()
        ports = interpreter.get_signature_runner()
        feed = [
            (ports.get_input_details()[spec.name]["index"], array) for spec, array in zip(specs, inputs, strict=True)
        ]
        outputs = [port["index"] for _, port in sorted(ports.get_output_details().items())]

        def call():
            for index, array in feed:
                interpreter.set_tensor(index, array)
            interpreter.invoke()
            return [interpreter.get_tensor(index) for index in outputs]

        return call

    return list(map(call_with, THREADS))
