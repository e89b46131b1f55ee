"""GRUs described by hand, the models that a target builds from them, and their results in f64."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest

from ov_gru_frontend import extension_path
from ov_gru_frontend.algebra.activations import Activation
from ov_gru_frontend.cells.cell import Gate
from ov_gru_frontend.cells.gru import GRU
from ov_gru_frontend.cells.recurrence import Recurrence
from ov_gru_frontend.cells.stack import Layer, Outside, Result, Stack
from ov_gru_frontend.targets.table import find_target
from ov_gru_frontend.targets.target import Group

each_reset_mode = pytest.mark.parametrize("reset_after", [False, True], ids=["before", "after"])
FUNCTIONS = {
    "sigmoid": lambda x: 0.5 + 0.5 * np.tanh(x / 2),
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "hard_sigmoid": lambda x: np.clip(0.2 * x + 0.5, 0, 1),
    "linear": lambda x: x,
}


@cache
def core(library="standard"):
    core = ov.Core()
    core.add_extension(extension_path(library))
    return core


def compiled(model, library="standard", **config):
    return core(library).compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32", **config})


def reloaded(model, folder, compress_to_fp16=False, library="standard"):
    ov.save_model(model, folder / "model.xml", compress_to_fp16)
    return core(library).read_model(folder / "model.xml")


def assert_refused_once_damaged(model, folder, intact, damaged, message):
    reloaded(model, folder)
    xml = folder / "model.xml"
    assert intact in xml.read_text()
    xml.write_text(xml.read_text().replace(intact, damaged))
    with pytest.raises(RuntimeError, match=message):
        core().read_model(xml)


def lowered(target, recurrence, weight_format="f32"):
    """Every step's state and the final one."""
    if target == "standard":
        (results,) = find_target(target).lower(Group([recurrence]))
        return [results.every_step, *results.finals]
    layer = Layer(recurrence, (Outside(recurrence.x, recurrence.cell.input_size, not recurrence.is_one_step),))
    stack = Stack([layer], [(Result(layer),), (Result(layer, is_final=True),)])
    return find_target(target, weight_format).lower_stack(stack).outputs()


def layers_of(model):
    """The kinds of layer in each GRUKernel."""
    nodes = (node for node in model.get_ordered_ops() if node.get_type_name() == "GRUKernel")
    return [[layer.split()[0] for layer in node.get_attributes()["layers"].split(";")] for node in nodes]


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
    reset_after: bool = True
    reverse: bool = False
    masked: bool = False
    fed_state: bool = True
    gates: str = "sigmoid"
    candidate: str = "tanh"
    scale: float = 1  # of the weights

    @cached_property
    def cell(self):
        random = np.random.default_rng([self.hidden, self.width])

        def weights(*shape):
            return (random.uniform(-1, 1, shape) * self.scale / np.sqrt(shape[-1])).astype(np.float32)

        size = self.hidden
        gates = [Gate(weights(size, self.width), weights(size, size), weights(size)) for _ in range(3)]
        recurrent_bias = weights(size) if self.reset_after else None
        return GRU(tuple(gates), (Activation(self.gates), Activation(self.candidate)), recurrent_bias)

    def model(self, target, batch=-1, steps=-1, dtype=np.float32, weight_format="f32"):
        x = ops.parameter([batch, steps, self.width], dtype, name="x")
        state = ops.parameter([batch, self.hidden], dtype, name="state") if self.fed_state else None
        mask = ops.parameter([batch, steps], bool, name="mask") if self.masked else None
        data, start, keep = (node and node.output(0) for node in (x, state, mask))
        outputs = lowered(target, Recurrence("gru", self.cell, data, (start,), keep, self.reverse), weight_format)
        return ov.Model(outputs, [node for node in (x, state, mask) if node])

    def inputs(self, batch=3, steps=7, seed=0):
        """A mask has holes, an empty last row, and NaN behind it."""
        random = np.random.default_rng(seed)
        inputs = {"x": random.standard_normal((batch, steps, self.width), np.float32)}
        if self.fed_state:
            inputs["state"] = random.uniform(-1, 1, (batch, self.hidden)).astype(np.float32)
        if self.masked:
            inputs["mask"] = random.random((batch, steps)) < 0.7
            inputs["mask"][max(batch - 1, 1) :] = False
            inputs["x"][~inputs["mask"]] = np.nan
        return inputs

    def expected(self, inputs):
        x = inputs["x"].astype(np.float64)
        batch, steps, _ = x.shape
        state = inputs.get("state", np.zeros((batch, self.hidden))).astype(np.float64)
        mask = inputs.get("mask", np.ones((batch, steps), bool))
        f, g = FUNCTIONS[self.gates], FUNCTIONS[self.candidate]
        pz, pr, pc = (x @ gate.input_weights.T + gate.bias for gate in self.cell.gates)
        rz, rr, rc = (gate.recurrent_weights.T.astype(np.float64) for gate in self.cell.gates)
        every_step = np.empty((batch, steps, self.hidden))
        for t in range(steps)[:: -1 if self.reverse else 1]:
            z, r = f(pz[:, t] + state @ rz), f(pr[:, t] + state @ rr)
            c = g(pc[:, t] + (r * (state @ rc + self.cell.recurrent_bias) if self.reset_after else (r * state) @ rc))
            every_step[:, t] = state = np.where(mask[:, t, None], z * state + (1 - z) * c, state)
        return every_step, state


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
