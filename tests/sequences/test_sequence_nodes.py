"""Sequence operations as the plugin builds and respells them, against their equations in NumPy."""

import itertools
from collections import Counter
from dataclasses import dataclass

import nncf
import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest

from ov_gru_frontend import convert_model, fuse
from ov_gru_frontend.graph.names import plain_name
from ov_gru_frontend.openvino_glue.nodes import create_node
from ov_gru_frontend.sequences.build import SequenceOperation, both_ways, masked, one_way

WIDTH, HIDDEN = 4, 6
FUNCTIONS = {"sigmoid": lambda v: (1 + np.tanh(v / 2)) / 2, "tanh": np.tanh, "relu": lambda v: np.maximum(v, 0)}
REVERSED = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
RAGGED = [(7, [7, 1, 0, 4, 6]), (3, [2, 1]), (7, [3])]  # steps, lengths
EMPTY = [(0, [0, 0, 0]), (3, [])]


def draw(*shape):
    return np.random.default_rng(shape).uniform(-0.6, 0.6, shape).astype(np.float32)


@dataclass(frozen=True)
class Cell:
    kind: str
    activations: str
    clip: float = 0.0
    native: bool = False

    @property
    def state_count(self):
        return 1 + (self.kind == "LSTM")

    def weights(self, directions):
        rows = {"GRU": 3, "LSTM": 4, "RNN": 1}[self.kind] * HIDDEN
        return [draw(directions, rows, WIDTH), draw(directions, rows, HIDDEN), draw(directions, rows)]

    def layer(self, weights):
        attributes = {"hidden_size": HIDDEN, "activations": self.activations.split(), "clip": self.clip}
        attributes |= {"activations_alpha": [], "activations_beta": []}
        attributes |= {"linear_before_reset": False} if self.kind == "GRU" else {}
        return SequenceOperation(f"{self.kind}Sequence", attributes, [node.output(0) for node in weights])

    def step(self, x, states, w, r, b):
        functions, bound, h = [FUNCTIONS[name] for name in self.activations.split()], self.clip or np.inf, states[0]

        def activated(index, value):
            return functions[index](np.clip(value, -bound, bound))

        total = x @ w.T + h @ r.T + b
        if self.kind == "RNN":
            return [activated(0, total)]
        if self.kind == "GRU":
            z, reset = np.split(activated(0, total[:, : 2 * HIDDEN]), 2, 1)
            return [z * h + (1 - z) * activated(1, (x @ w.T + (reset * h) @ r.T + b)[:, 2 * HIDDEN :])]
        f, i, c, o = np.split(total, 4, 1)
        c = activated(0, f) * states[1] + activated(0, i) * activated(1, c)
        return [activated(0, o) * functions[2](c), c]

    def run(self, x, states, mask, weights, reverse):
        """Every step's h, and the final states. A masked step holds them."""
        every_step = np.zeros((*mask.shape, HIDDEN), np.float32)
        for t in range(x.shape[1])[:: -1 if reverse else 1]:
            stepped = self.step(x[:, t], states, *weights)
            states = [np.where(mask[:, t, None], new, old) for new, old in zip(stepped, states, strict=True)]
            every_step[:, t] = states[0]
        return [every_step, *states]


CELLS = {
    "gru": Cell("GRU", "sigmoid tanh", native=True),
    "lstm": Cell("LSTM", "sigmoid tanh tanh", native=True),
    "rnn": Cell("RNN", "tanh", native=True),
    "relu_rnn": Cell("RNN", "relu", native=True),
    "sigmoid_rnn": Cell("RNN", "sigmoid", native=True),
    "relu_gru": Cell("GRU", "sigmoid relu"),
    "clipped_gru": Cell("GRU", "sigmoid tanh", clip=0.5),
    "relu_candidate_lstm": Cell("LSTM", "sigmoid relu tanh"),
}
CANNOT_HOLD = {
    "unbounded": Cell("LSTM", "sigmoid relu relu"),
    "tanh_gates": Cell("LSTM", "tanh tanh tanh"),
    "clipped": Cell("LSTM", "sigmoid tanh tanh", clip=0.5),
}
cells = pytest.mark.parametrize("cell", CELLS.values(), ids=CELLS)


def compiled(model):
    return ov.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})


def assert_gives(request, inputs, expected):
    for actual, wanted in zip(request.infer(inputs).values(), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, atol=1e-5, strict=True)


def assert_native(running, cell):
    found = Counter(node.get_rt_info()["layerType"].astype(str) for node in running.get_runtime_model().get_ops())
    assert bool(found["RNNSeq"]) == cell.native == (not found["TensorIterator"])


@pytest.mark.parametrize("fed_states", [False, True], ids=["zeros", "fed"])
@pytest.mark.parametrize(("direction", "with_mask"), [*itertools.product(REVERSED, [False, True])][:-1])
@cells
@pytest.mark.in_turn("fed_states", "direction")
def test_building(cell, direction, with_mask, fed_states):
    ways = REVERSED[direction]
    weights = cell.weights(len(ways))
    layer = cell.layer(map(ops.constant, weights))
    parameters = [ops.parameter([-1, -1, WIDTH]), ops.parameter([-1, -1], bool), ops.parameter([-1, HIDDEN])]
    x, mask, state = (parameter.output(0) for parameter in parameters)
    starts = [state if fed_states else None] * cell.state_count
    if with_mask:
        runs = [masked(layer, x, starts, mask, reverse=ways[0], holding=cell.kind == "LSTM")]
    else:
        runs = both_ways(layer, x, starts, starts) if len(ways) == 2 else [one_way(layer, x, starts, reverse=ways[0])]
    running = compiled(ov.Model([output for run in runs for output in (run.every_step, *run.finals)], parameters))
    assert_native(running, cell)

    request = running.create_infer_request()
    for batch, steps in [(5, 7), (3, 0), (0, 3), (1, 1), (8, 2)]:
        x, mask, state = draw(batch, steps, WIDTH), (draw(batch, steps) > 0) | (not with_mask), draw(batch, HIDDEN)
        x[~mask] = np.nan
        starts = [state * np.float32(fed_states)] * cell.state_count
        expected = [cell.run(x, starts, mask, own, way) for *own, way in zip(*weights, ways, strict=True)]
        assert_gives(request, [x, mask, state], itertools.chain(*expected))


@dataclass(frozen=True)
class WithLengths:
    """A user's own node, as OpenVINO specifies it."""

    cell: Cell
    direction: str = "bidirectional"
    shape: tuple[int, int] = (-1, -1)
    fed_weights: bool = False
    outputs: int = 3

    @property
    def weights(self):
        return self.cell.weights(len(REVERSED[self.direction]))

    def model(self):
        batch, count = self.shape[0], len(REVERSED[self.direction])
        states = [ops.parameter([batch, count, HIDDEN]) for _ in range(self.cell.state_count)]
        data = [ops.parameter([*self.shape, WIDTH]), *states, ops.parameter([batch], np.int32)]
        weights = [ops.parameter(list(part.shape)) if self.fed_weights else ops.constant(part) for part in self.weights]
        layer = self.cell.layer(weights)
        node = create_node(layer.operation, data + weights, {**layer.attributes, "direction": self.direction})
        node.set_friendly_name("layer")
        for output, name in zip(node.outputs(), "yhc", strict=False):
            output.set_names({name})
        return ov.Model(node.outputs()[: self.outputs], data + weights * self.fed_weights)

    def check(self, model, runs):
        running, ways = compiled(model), REVERSED[self.direction]
        request = running.create_infer_request()
        for steps, lengths in runs:
            lengths = np.array(lengths, np.int32)
            x, mask = draw(len(lengths), steps, WIDTH), np.arange(steps) < lengths[:, None]
            x[~mask] = np.nan
            states = [draw(len(lengths), len(ways), HIDDEN) * scale for scale in (1, -3)[: self.cell.state_count]]
            each_way = [
                self.cell.run(x, [state[:, index] for state in states], mask, weights, way)
                for index, (*weights, way) in enumerate(zip(*self.weights, ways, strict=True))
            ]
            y, *finals = (np.stack(parts, 1) for parts in zip(*each_way, strict=True))
            expected = [y * mask[:, None, :, None], *(final * (lengths > 0)[:, None, None] for final in finals)]
            assert_gives(request, [x, *states, lengths, *self.weights * self.fed_weights], expected[: self.outputs])
        return running


def sequences(model):
    return [node for node in model.get_ordered_ops() if node.get_type_name().endswith("Sequence")]


@pytest.mark.parametrize("direction", REVERSED)
@pytest.mark.parametrize(
    ("shape", "runs"),
    [((-1, -1), RAGGED + EMPTY), ((5, 7), RAGGED[:1]), ((1, 7), RAGGED[2:])],
    ids=["dynamic", "static", "one_row"],
)
@cells
@pytest.mark.in_turn("direction")
@pytest.mark.every_other
def test_real_lengths_become_a_mask(cell, shape, runs, direction, tmp_path):
    case = WithLengths(cell, direction, shape)
    ov.save_model(case.model(), tmp_path / "model.xml", compress_to_fp16=False)
    model = convert_model(tmp_path / "model.xml")
    running = case.check(model, runs)
    if cell.native:
        assert_native(running, cell)
    ports = [[(port.names, port.partial_shape) for port in each.outputs] for each in (model, case.model())]
    assert ports[0] == ports[1]
    names = {"layer/forward", "layer/reverse"} if direction == "bidirectional" else {"layer"}
    assert set(map(plain_name, sequences(model))) == names

    before = model.get_ordered_ops()
    fuse(model)
    assert model.get_ordered_ops() == before


@cells
@pytest.mark.every_other
def test_fed_weights(cell):
    case = WithLengths(cell, fed_weights=True)
    fuse(model := case.model())
    case.check(model, RAGGED)


@pytest.mark.parametrize("cell", [CELLS["lstm"], *CANNOT_HOLD.values()], ids=["lstm", *CANNOT_HOLD])
def test_a_c_that_nothing_reads_is_not_held(cell):
    case = WithLengths(cell, outputs=2)
    fuse(model := case.model())
    assert [node.get_input_partial_shape(0)[2] for node in sequences(model)] == [WIDTH, WIDTH]
    case.check(model, RAGGED + EMPTY)


@pytest.mark.parametrize("shape", [(-1, -1), (5, 7)], ids=["dynamic", "static"])
@pytest.mark.parametrize("cell", CANNOT_HOLD.values(), ids=CANNOT_HOLD)
def test_an_lstm_that_cannot_hold_keeps_its_lengths_and_is_right(cell, shape):
    case = WithLengths(cell, shape=shape)
    before = (model := case.model()).get_ordered_ops()
    fuse(model)
    assert model.get_ordered_ops() == before
    case.check(model, RAGGED if shape[0] < 0 else RAGGED[:1])


@pytest.mark.parametrize("name", ["gru", "lstm"])
def test_quantisation_stays_out(name):
    case = WithLengths(CELLS[name])
    fuse(model := case.model())
    states = [draw(2, 2, HIDDEN)] * case.cell.state_count
    samples = nncf.Dataset([[draw(2, 3, WIDTH), *states, np.int32([3, 1])]])
    case.check(nncf.quantize(model, samples, subset_size=1), RAGGED)
