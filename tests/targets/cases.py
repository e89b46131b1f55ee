"""Cells described by hand, the models that a target builds from them, and their results in f64."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
import twins

from ov_gru_frontend import extension_path, fuse
from ov_gru_frontend.algebra.activations import Activation
from ov_gru_frontend.cells.cell import Gate
from ov_gru_frontend.cells.gru import GRU
from ov_gru_frontend.cells.lstm import LSTM
from ov_gru_frontend.cells.recurrence import Recurrence
from ov_gru_frontend.cells.rnn import RNN
from ov_gru_frontend.layers.reading import Reading
from ov_gru_frontend.layers.recurrent import recurrent_results
from ov_gru_frontend.layers.tensors import Output, Outside, Program, Tensor
from ov_gru_frontend.targets.standard import DirectionGroup
from ov_gru_frontend.targets.table import find_target

# Each takes another way through the kernel's stepper.
KINDS = ["gru_before", "gru_after", "lstm", "lstm_peeping", "rnn"]
STANDARD_KINDS = [kind for kind in KINDS if kind != "lstm_peeping"]
each_kind = pytest.mark.parametrize("kind", KINDS)
each_standard_kind = pytest.mark.parametrize("kind", STANDARD_KINDS)
FUNCTIONS = {
    "sigmoid": lambda x: 0.5 + 0.5 * np.tanh(x / 2),
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "hard_sigmoid": lambda x: np.clip(0.2 * x + 0.5, 0, 1),
    "linear": lambda x: x,
    "softsign": lambda x: x / (1 + np.abs(x)),
    "elu": lambda x: np.where(x > 0, x, np.expm1(np.minimum(x, 0))),
    "selu": lambda x: 1.0507009873554805 * np.where(x > 0, x, 1.6732632423543772 * np.expm1(np.minimum(x, 0))),
}


@cache
def core(library="standard"):
    core = ov.Core()
    core.add_extension(extension_path(library))
    return core


def compiled(model, library="standard", **config):
    raising = {"NUM_STREAMS": 0} if len(os.sched_getaffinity(0)) == 1 else {}  # `compile_raising` has the reason
    return core(library).compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32", **raising, **config})


def reloaded(model, folder, compress_to_fp16=False, library="standard"):
    ov.save_model(model, folder / "model.xml", compress_to_fp16)
    return core(library).read_model(folder / "model.xml")


def once_damaged(model, folder, intact, damaged):
    reloaded(model, folder)
    xml = folder / "model.xml"
    assert intact in xml.read_text()
    xml.write_text(xml.read_text().replace(intact, damaged))
    return core().read_model(xml)


def assert_refused_once_damaged(model, folder, intact, damaged, message):
    with pytest.raises(RuntimeError, match=message):
        once_damaged(model, folder, intact, damaged)


def lowered(target, recurrence, weight_format="f32"):
    """Every step's h, the final states, and from the kernel every step's c."""
    if target == "standard":
        (results,) = find_target(target).lower(DirectionGroup([recurrence]))
        return [results.every_step, *results.finals]
    tensors = [Tensor.of(Outside(own, [None] * len(own.get_partial_shape()))) for own in recurrence.operands()]
    results = recurrent_results(recurrence.on(tensors), reading := Reading({}, {}, "f32"))
    outputs = [Output(result._replace(conditions=reading.conditions)) for result in results]
    program = Program([results[0].layer], outputs, recurrence.x.get_element_type(), {})
    return find_target(target, weight_format).lower(program).outputs()


def layers_of(model):
    """The kinds of layer in each GRUKernel."""
    nodes = (node for node in model.get_ordered_ops() if node.get_type_name() == "GRUKernel")
    kinds = ([statement.split()[0] for statement in node.get_attributes()["layers"].split(";")] for node in nodes)
    return [[kind for kind in own if kind not in ("constant", "require", "size", "view")] for own in kinds]


def operations(model):
    return Counter(node.get_type_name() for node in model.get_ops())


def runtime_layers(compiled_model):
    return Counter(node.get_rt_info()["layerType"].astype(str) for node in compiled_model.get_runtime_model().get_ops())


def assert_close(actual, expected, tolerance=1e-5):
    assert len(actual) == len(expected)
    for index, wanted in enumerate(expected):
        assert actual[index].shape == wanted.shape
        np.testing.assert_allclose(actual[index], wanted, rtol=tolerance, atol=tolerance)


@dataclass(frozen=True)
class Case:
    hidden: int = 11
    width: int = 6
    kind: str = "gru_after"
    reverse: bool = False
    masked: bool = False
    fed_state: bool = True
    gates: str = "sigmoid"
    candidate: str = "tanh"
    output: str = "tanh"  # of an LSTM
    scale: float = 1  # of the weights

    @cached_property
    def cell(self):
        random = np.random.default_rng([self.hidden, self.width])

        def weights(*shape):
            return (random.uniform(-1, 1, shape) * self.scale / np.sqrt(shape[-1])).astype(np.float32)

        size = self.hidden
        count = {"gru": 3, "lstm": 4, "rnn": 1}[self.family]
        gates = tuple(Gate(weights(size, self.width), weights(size, size), weights(size)) for _ in range(count))
        f, g, s = map(Activation, (self.gates, self.candidate, self.output))
        if self.family == "gru":
            return GRU(gates, (f, g), weights(size) if self.kind == "gru_after" else None)
        if self.kind == "lstm_peeping":
            return LSTM(gates, (f, g, s), weights(3 * size, 1).ravel(), clip=0.625, slope=1.5)
        return LSTM(gates, (f, g, s)) if self.kind == "lstm" else RNN(gates, (g,))

    @property
    def family(self):
        return self.kind.split("_")[0]

    @property
    def states(self):
        return ["state", "c"] if self.family == "lstm" else ["state"]

    def remember(self, units):
        """Has so many units keep their state, for e^units steps at most."""
        self.cell.gates[0].bias[:units] += np.arange(units)
        if self.family == "lstm":  # a c that only adds up would add up any rounding too
            self.cell.gates[1].bias[:units] -= np.arange(units)

    def model(self, target, batch=-1, steps=-1, dtype=np.float32, weight_format="f32"):
        x = ops.parameter([batch, steps, self.width], dtype, name="x")
        states = [
            ops.parameter([batch, self.hidden], dtype, name=name) if self.fed_state else None for name in self.states
        ]
        mask = ops.parameter([batch, steps], bool, name="mask") if self.masked else None
        data, *starts, keep = (node and node.output(0) for node in (x, *states, mask))
        recurrence = Recurrence(self.family, self.cell, data, tuple(starts), keep, self.reverse)
        return ov.Model(lowered(target, recurrence, weight_format), [node for node in (x, *states, mask) if node])

    def inputs(self, batch=3, steps=7, seed=0):
        """A mask has holes, an empty last row, and NaN behind it."""
        random = np.random.default_rng(seed)
        inputs = {"x": random.standard_normal((batch, steps, self.width), np.float32)}
        for name in self.states if self.fed_state else ():
            inputs[name] = random.uniform(-1, 1, (batch, self.hidden)).astype(np.float32)
        if self.masked:
            inputs["mask"] = random.random((batch, steps)) < 0.7
            inputs["mask"][max(batch - 1, 1) :] = False
            inputs["x"][~inputs["mask"]] = np.nan
        return inputs

    def expected(self, inputs, target="kernel"):
        x = inputs["x"].astype(np.float64)
        batch, steps, _ = x.shape
        states = np.float64([inputs.get(name, np.zeros((batch, self.hidden))) for name in self.states])
        mask = inputs.get("mask", np.ones((batch, steps), bool))
        projections = np.stack([x @ gate.input_weights.T + gate.bias for gate in self.cell.gates])
        recurrents = np.float64([gate.recurrent_weights.T for gate in self.cell.gates])
        every_step = np.empty((len(states), batch, steps, self.hidden))
        for t in range(steps)[:: -1 if self.reverse else 1]:
            new = getattr(self, f"_{self.family}")(projections[:, :, t], recurrents, *states)
            every_step[:, :, t] = states = np.where(mask[:, t, None], new, states)
        return [every_step[0], *states, *(every_step[1:] if target == "kernel" else ())]

    def _gru(self, p, recurrents, h):
        z, r = FUNCTIONS[self.gates](p[:2] + h @ recurrents[:2])
        after = self.cell.reset_after
        c = p[2] + (r * (h @ recurrents[2] + self.cell.recurrent_bias) if after else (r * h) @ recurrents[2])
        return [z * h + (1 - z) * FUNCTIONS[self.candidate](c)]

    def _lstm(self, p, recurrents, h, c):
        cell, (f, g, s) = self.cell, map(FUNCTIONS.get, (self.gates, self.candidate, self.output))
        forget, admit, candidate, emit = p + h @ recurrents
        peep = [0, 0, 0] if cell.peepholes is None else np.split(cell.peepholes, 3)
        c = np.clip(f(forget + peep[0] * c) * c + f(admit + peep[1] * c) * g(candidate), -cell.clip, cell.clip)
        return [f(emit + peep[2] * c) * s(cell.slope * c), c]

    def _rnn(self, p, recurrents, h):
        return FUNCTIONS[self.candidate](p + h @ recurrents)


@cache
def instruction_sets():
    """The library lists those that the processor runs when it refuses another."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(RuntimeError, match="runs only: portable") as refusal:
        patch.setenv("OV_GRU_KERNEL_ISA", "unknown")
        compiled(Case().model("kernel"))(Case().inputs())
    return re.findall(r"portable|avx\w+", str(refusal.value))


def on_each_instruction_set(names):
    """A fixture."""

    @pytest.fixture(params=names)
    def instruction_set(request, monkeypatch):
        monkeypatch.setenv("OV_GRU_KERNEL_ISA", request.param)
        return request.param

    return instruction_set


def beside_a_recurrence(function, *inputs, is_open=True, **options):
    """A fused model of what the function makes of its Twins, and those outputs. Each input lists one array per feed."""
    sources = [twins.fed(arrays, is_open=is_open) for arrays in inputs]
    outputs = function(*sources)
    outputs = outputs if isinstance(outputs, list) else [outputs]
    spare = twins.fed([np.zeros((1, 1, 1), np.float32)], is_open=False)  # only a graph with a recurrence is read
    model = twins.model_of([*outputs, twins.recurred(spare, 1)], [*sources, spare])
    assert not fuse(model, target="kernel", **options).refused
    return model, outputs


def assert_as_numpy(model, outputs, *inputs, tolerance=1e-5, **config):
    request = compiled(model, **config).create_infer_request()
    for place, feed in enumerate(zip(*inputs, strict=True)):
        actual = request.infer([*feed, np.zeros((1, 1, 1), np.float32)]).to_tuple()[:-1]
        assert_close(actual, [output.arrays[place] for output in outputs], tolerance)


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)
