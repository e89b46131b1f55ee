"""A graph past a limit is refused quickly, under a cap on memory and time."""

import subprocess
import sys

import onnx
import pytest
from checkout import ROOT
from google.protobuf import text_format
from onnx import helper
from tensorflow.lite.python import schema_py_generated as lite
from tensorflow.lite.tools import flatbuffer_utils

from ov_gru_frontend.formats.limits import NESTING_LIMIT, NODE_LIMIT
from ov_gru_frontend.formats.tensorflow.outline import Outline
from ov_gru_frontend.formats.tensorflow.schema import GraphDef, MetaGraphDef, NodeDef

CAPPED = """
import resource, sys, time
from pathlib import Path
from ov_gru_frontend import Error, convert_model

mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped + (512 << 20),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 20,) * 2)
try:
    convert_model(sys.argv[1])
except Error as error:
    print(error)
"""
TOO_MANY, TOO_DEEP, CYCLE = f"more than {NODE_LIMIT:,} nodes", f"more than {NESTING_LIMIT} deep", "depends on itself"
X = NodeDef(name="x", op="Placeholder", attr={"dtype": {"type": "DT_FLOAT"}})


def call(name, function, argument):
    return NodeDef(name=name, op="PartitionedCall", input=[argument], attr={"f": {"func": {"name": function}}})


def calling(bodies):
    """A graph that calls the first of these functions."""
    functions = [{"signature": {"name": name}, "node_def": nodes} for name, nodes in bodies.items()]
    return GraphDef(node=[X, call("y", next(iter(bodies)), "x")], library={"function": functions})


def nested_calls(depth, calls=1):
    bodies = {f"f{level}": [call(f"c{n}", f"f{level + 1}", "x") for n in range(calls)] for level in range(1, depth)}
    return calling({**bodies, f"f{depth}": [NodeDef(name="y", op="Identity", input=["x"])]})


def nested_loops(depth):
    entries = [NodeDef(name=f"e{n}", op="Enter", input=[f"e{n - 1}" if n else "x"]) for n in range(depth)]
    return GraphDef(node=[X, *entries])


def cycle():
    return [NodeDef(name=name, op="Identity", input=[other]) for name, other in ("ab", "ba", "ya")]


def binary(message):
    return message.SerializeToString()


def text(message):
    return text_format.MessageToString(message).encode()


def onnx_model(*nodes, functions=()):
    graph = helper.make_graph(nodes, "main", [], [onnx.ValueInfoProto(name="y")])
    return helper.make_model(graph, functions=functions)


def onnx_calls(depth, calls):
    def calling(level):
        return [helper.make_node(f"f{level}", ["x"], ["y"], domain="own")] * calls

    functions = [helper.make_function("own", f"f{n}", ["x"], ["y"], calling(n + 1), []) for n in range(depth)]
    return onnx_model(*calling(0), functions=functions)


def onnx_loops(depth):
    graph = (model := onnx_model()).graph
    for _ in range(depth):
        graph = graph.node.add(op_type="Loop").attribute.add(name="body").g
    return model


def tflite_loops(depth):
    """Each runs the next subgraph as its condition and as its body."""
    subgraphs = [lite.SubGraphT() for _ in range(depth + 1)]
    for level, subgraph in enumerate(subgraphs[:-1], 1):
        loop, options = lite.OperatorT(), lite.WhileOptionsT()
        options.condSubgraphIndex = options.bodySubgraphIndex = level
        loop.builtinOptionsType, loop.builtinOptions = lite.BuiltinOptions.WhileOptions, options
        subgraph.operators = [loop]
    (model := lite.ModelT()).subgraphs = subgraphs
    return flatbuffer_utils.convert_object_to_bytearray(model)


FILES = {
    "many nodes in ONNX": (lambda: binary(onnx_model(helper.make_node("Abs", [], []))) * (NODE_LIMIT + 1), TOO_MANY),
    "doubling calls in ONNX": (lambda: binary(onnx_calls(60, 2)), TOO_MANY),
    "deep calls in ONNX": (lambda: binary(onnx_calls(5000, 1)), TOO_DEEP),
    "deep loops in ONNX": (lambda: binary(onnx_loops(100)), "nest deeper than protobuf reads"),
    "doubling loops in TensorFlow Lite": (lambda: tflite_loops(60), TOO_MANY),
    "deep loops in TensorFlow Lite": (lambda: tflite_loops(5000), TOO_DEEP),
    "many nodes in IR": (lambda: b"<net><layers>" + b'<layer type="Abs"/>' * (NODE_LIMIT + 1), TOO_MANY),
    "deep loops in IR": (lambda: b"<net>" + b'<layers><layer type="Loop"><body>' * 100_000, TOO_DEEP),
    "many nodes": (lambda: binary(GraphDef(node=[X])) * (6 * NODE_LIMIT), TOO_MANY),
    "many nodes in a checkpoint": (lambda: binary(MetaGraphDef(graph_def={"node": [X]})) * (NODE_LIMIT + 1), TOO_MANY),
    "many nodes in text": (lambda: text(GraphDef(node=[X])) * (NODE_LIMIT + 1), TOO_MANY),
    "a list of many nodes in text": (lambda: b"node: [" + b'{op: "NoOp"},' * NODE_LIMIT + b"{}]", TOO_MANY),
    "doubling calls": (lambda: binary(nested_calls(60, calls=2)), TOO_MANY),
    "doubling calls in text": (lambda: text(nested_calls(60, calls=2)), TOO_MANY),
    "deep calls": (lambda: binary(nested_calls(5000)), TOO_DEEP),
    "recursion": (lambda: binary(calling({"f": [call("y", "g", "x")], "g": [NodeDef(name="y", op="f")]})), TOO_DEEP),
    "deep loops": (lambda: binary(nested_loops(NESTING_LIMIT + 1)), TOO_DEEP),
    "deep text": (lambda: b"node { experimental_type { " + b"args { " * 1_000_000, TOO_DEEP),
    "cycle": (lambda: binary(GraphDef(node=[X, *cycle()])), CYCLE),
    "cycle in a function": (lambda: binary(calling({"f": cycle()})), CYCLE),
}


@pytest.mark.parametrize("name", FILES)
def test_refusal(tmp_path, name):
    content, cause = FILES[name]
    (path := tmp_path / "model").write_bytes(content())
    command = [sys.executable, "-c", CAPPED, path]
    outcome = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, timeout=300)
    assert cause in outcome.stdout, outcome.stderr


@pytest.mark.parametrize("build", [nested_calls, nested_loops])
def test_the_limit_itself_is_allowed(build):
    graph_def = build(NESTING_LIMIT)
    assert len(Outline(graph_def).nodes) == len(graph_def.node)
