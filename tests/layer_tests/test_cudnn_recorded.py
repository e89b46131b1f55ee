"""The results against what cuDNN computed on a GPU. tools/record_cudnn.py writes the recording."""

import json
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import openvino as ov
import pytest
from common.batch_of_one import rows_by_shapes
from common.structure import Structure
from common.tf_layer_test_class import CommonTFLayerTest
from common.without_hook import WithoutTheHook
from models.cudnn import BATCH_AXES, MODES, Network, graph_of, recorded_reference
from turns import nightly_unless

RECORDING = Path(__file__).parent / "fixtures" / "recorded_cudnn.npz"
LAYOUTS = ("full", "lengths", "batch_major")
WAYS = ("open", "static", "kernel", "open_without_hook", "static_without_hook")


class Graph(NamedTuple):
    """All calls that differ only in their inputs."""

    key: str  # names the network in the recording
    net: tuple  # the arguments of Network
    layout: str

    def __str__(self):
        return f"{self.key}-{self.layout}"


def calls_by_graph():
    with np.load(RECORDING) as recording:
        calls = json.loads(str(recording["index"]))["calls"]
    graphs = defaultdict(list)
    for call in calls:
        layout = "full" if call["lengths"] is None else "lengths" if call["time_major"] else "batch_major"
        graphs[Graph(call["key"], tuple(call["net"]), layout)].append(call)
    return dict(graphs)


CALLS = calls_by_graph()


def graphs(is_default, layouts=LAYOUTS):
    rows = [nightly_unless(is_default(graph), graph) for graph in CALLS if graph.layout in layouts]
    return pytest.mark.parametrize("graph", rows, ids=str)


def taken_as(way):
    """The default run takes each graph in one way, and a stack of GRUs in all."""

    def is_default(graph):
        mode, layers, directions, *_ = graph.net
        turn = list(MODES).index(mode) + 2 * layers + directions + LAYOUTS.index(graph.layout)
        return WAYS[turn % len(WAYS)] == way or graph.key == "gru_2_2_4_3"

    return graphs(is_default)


@pytest.fixture(scope="module")
def arrays():
    with np.load(RECORDING) as recording:
        return dict(recording)


def feed_and_results(call, net, arrays):
    def recorded(*names):
        return {f"{name}:0": arrays[f"{call['key']}|{call['call']}|{name}"] for name in names}

    lengths = {} if call["lengths"] is None else {"lengths:0": np.int32(call["lengths"])}
    return recorded("x", *(f"{name}0" for name in net.state_names)) | lengths, recorded("y", *net.state_names)


class Recorded(CommonTFLayerTest):
    @pytest.fixture(autouse=True)
    def _load(self, graph, arrays):
        self.graph, self.params = graph, arrays[f"{graph.key}|params"]
        self.net = Network(self.rng, *graph.net)  # only to spell the operation: its own weights assume a layout
        self.runs = [feed_and_results(call, self.net, arrays) for call in CALLS[graph]]
        self.feeds = [feed for feed, _ in self.runs]

    def check(self, device, precision, static=False):
        net, layout = self.net, self.graph.layout
        padded, time_major = layout != "full", layout != "batch_major"
        # Between them, the networks meet each of the three operations, in a function and outside one.
        spelling = {"time_major": time_major} if padded else {"op": "CudnnRNNV2" if net.layers == 2 else "CudnnRNN"}
        inputs = net.inputs(lengths=padded, time_major=time_major)
        shapes = {name: ov.PartialShape(value.shape) for name, value in self.feeds[0].items()} if static else {}
        has_rows = time_major and (not static or self.feeds[0]["x:0"].shape[1] == 1)  # a batch-major state has none
        self._test(
            graph_of(partial(net.build, params=self.params, **spelling), inputs, in_function=net.width % 2 == 0),
            net.structure(padded),
            device,
            precision,
            feeds=self.feeds,
            batch_axes=BATCH_AXES if has_rows else None,
            reference=recorded_reference(self.runs),
            input_names=list(shapes),
            input_shapes=list(shapes.values()),
        )

    def check_each_row(self, device, precision):
        ((_, self.feeds),) = rows_by_shapes(self.feeds, BATCH_AXES)
        self.check(device, precision, static=True)


static_rows = graphs(lambda graph: graph.key in ("gru_2_1_3_4", "gru_2_2_4_3", "lstm_1_2_3_4"), ["lengths"])


class TestCudnnRecorded(Recorded):
    @taken_as("open")
    @pytest.mark.every_other
    def test_open_shapes(self, ie_device, precision):
        self.check(ie_device, precision)

    @taken_as("static")
    @pytest.mark.every_other
    def test_static_shapes(self, ie_device, precision):
        self.check(ie_device, precision, static=True)

    @static_rows
    def test_a_static_batch_of_one(self, ie_device, precision):
        self.check_each_row(ie_device, precision)

    @taken_as("kernel")
    @pytest.mark.every_other
    def test_the_kernel(self, precision, default_settings, monkeypatch):
        """For a run whose TEST_TARGET leaves it out. The matrix runs the tests above on it."""
        monkeypatch.setenv("TEST_TARGET", "kernel")
        self.check("CPU", precision)

    @graphs(lambda graph: graph.net[1] == 3, ["full"])
    def test_the_buffers_size(self, ie_device, precision):
        net, dtype = self.net, np.int32 if self.net.directions == 1 else np.int64
        self._test(
            graph_of(lambda **sizes: {"size": net.size(dtype, **sizes)}, dict.fromkeys(net.sizes, (np.int32, []))),
            Structure(),
            ie_device,
            precision,
            feeds=[{f"{name}:0": np.array(size, np.int32) for name, size in net.sizes.items()}],
            reference=lambda _: {"size:0": np.array([self.params.size], dtype)},
        )


class TestCudnnRecordedWithoutTheHook(WithoutTheHook, Recorded):
    @taken_as("open_without_hook")
    @pytest.mark.every_other
    def test_open_shapes(self, ie_device, precision):
        self.check(ie_device, precision)

    @taken_as("static_without_hook")
    @pytest.mark.every_other
    def test_static_shapes(self, ie_device, precision):
        self.check(ie_device, precision, static=True)

    @static_rows
    def test_a_static_batch_of_one(self, ie_device, precision):
        self.check_each_row(ie_device, precision)
