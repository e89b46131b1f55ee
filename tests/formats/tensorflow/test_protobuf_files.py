"""TensorFlow's files are read as TensorFlow reads them, and reach OpenVINO whole."""

import subprocess
import sys
import tracemalloc

import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
from checkout import ROOT
from google.protobuf import text_format
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from ov_gru_frontend import Error, convert_model, verify
from ov_gru_frontend.formats.selection import PortSelection
from ov_gru_frontend.formats.source import Request
from ov_gru_frontend.formats.table import open_model
from ov_gru_frontend.formats.tensorflow import schema
from ov_gru_frontend.formats.tensorflow.parsing import parse_text
from ov_gru_frontend.formats.tensorflow.staging import with_nodes_appended

v1 = tf.compat.v1
UNKNOWN_FIELD = b"\xfa\x07\x06future"  # number 127
WEIGHTS = np.float32([1.5, -2.25, 1e-3])


def scaling(weights=WEIGHTS):
    with tf.Graph().as_default() as graph:
        tf.multiply(v1.placeholder(tf.float32, weights.shape, name="x"), tf.constant(weights), name="y")
    return graph


def as_text(graph):
    return text_format.MessageToString(graph.as_graph_def()).encode()


def string_constant(literal):
    return b'node { name: "s" op: "Const" attr { key: "value" value { tensor { string_val: %b } } } }' % literal


def read_string(path):
    return parse_text(path).node[0].attr["value"].tensor.string_val[0]


def assert_scales(path, **options):
    compiled = ov.Core().compile_model(convert_model(path, **options), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    np.testing.assert_array_equal(compiled(np.ones(3, np.float32))["y:0"], WEIGHTS)


def test_the_schema_has_every_field_of_a_graph_def():
    def wire_type(field):
        return field.TYPE_BYTES if field.type == field.TYPE_STRING else field.type

    pending, seen = [(v1.GraphDef.DESCRIPTOR, schema.GraphDef.DESCRIPTOR)], set()
    for theirs, ours in pending:
        for field in theirs.fields:
            own = ours.fields_by_name[field.name]
            assert (own.number, wire_type(own)) == (field.number, wire_type(field)), field.full_name
            assert isinstance(own.default_value, list) == isinstance(field.default_value, list), field.full_name
            for value in field.enum_type.values if field.enum_type else ():
                assert own.enum_type.values_by_name[value.name].number == value.number
            if field.message_type and field.full_name not in seen:
                seen.add(field.full_name)
                pending.append((field.message_type, own.message_type))


@pytest.mark.parametrize("one_line", [False, True])
def test_text_with_functions_and_annotations_is_read_whole(tmp_path, one_line):
    @tf.function(input_signature=[tf.TensorSpec([None, 3])])
    def running_sum(x):
        return tf.scan(lambda total, row: total + row * tf.constant([0.0, -0.0, np.inf]), x)

    graph_def = running_sum.get_concrete_function().graph.as_graph_def()
    text = text_format.MessageToString(graph_def, as_one_line=one_line)
    assert "experimental_type" in text
    (path := tmp_path / "graph.pbtxt").write_text(text)
    assert v1.GraphDef.FromString(parse_text(path).SerializeToString()) == graph_def
    assert convert_model(path).input().get_partial_shape() == ov.PartialShape([-1, 3])


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"# mod\xe8le\n" + text,
        lambda text: 500 * b"# a long licence\n" + text,
        lambda text: text.replace(b"{", b"<").replace(b"}", b">"),
        lambda text: text + b'debug_info { files: "mod\xe8le.py" }',
    ],
    ids=["byte_order_mark", "crlf", "latin_1_comment", "long_comment", "angle_brackets", "field_that_openvino_lacks"],
)
def test_text_as_people_save_it(tmp_path, save):
    (path := tmp_path / "graph.pbtxt").write_bytes(save(as_text(scaling())))
    assert_scales(path)


def test_a_misspelt_field_is_not_dropped(tmp_path):
    (path := tmp_path / "graph.pbtxt").write_bytes(as_text(scaling()).replace(b"tensor_content", b"tensor_contents"))
    with pytest.raises(Error, match=r'damaged at line \d+ .*no field named "tensor_contents"'):
        convert_model(path)


def session_with_a_variable():
    session = v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        x, scale = v1.placeholder(tf.float32, [3], name="x"), v1.Variable(WEIGHTS)
        tf.multiply(x, scale, name="y")
        v1.add_to_collection("odd", "a } in a string # {")
        session.run(scale.initializer)
    return session


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: b"\xef\xbb\xbf# saved {\r\n" + text.replace(b"\n", b"\r\n"),
        lambda text: text.replace(b"\n", b" "),
    ],
    ids=["plain", "windows", "one_line"],
)
def test_a_checkpoint_with_a_text_meta_file(tmp_path, save):
    with session_with_a_variable() as session:
        saver = v1.train.Saver()
        saver.save(session, str(tmp_path / "model"))
        saver.export_meta_graph(str(meta := tmp_path / "model.meta"), as_text=True)
    assert all(part in meta.read_text() for part in ("stripped_op_list", "collection_def", "saver_def"))
    meta.write_bytes(save(meta.read_bytes()))
    assert_scales(tmp_path, output="y:0")
    assert verify(meta, output="y:0").passed


def test_a_saved_model_in_text_form(tmp_path):
    module = tf.Module()
    module.scale = tf.Variable(WEIGHTS)
    module.run = tf.function(lambda x: {"y:0": x * module.scale}, input_signature=[tf.TensorSpec([3], name="x")])
    tf.saved_model.save(module, str(tmp_path), module.run)
    binary = tmp_path / "saved_model.pb"
    text = text_format.MessageToString(SavedModel.FromString(binary.read_bytes()))
    binary.unlink()
    assert "object_graph_def" in text
    (tmp_path / "saved_model.pbtxt").write_text(text)
    assert_scales(tmp_path)
    assert verify(tmp_path).passed


def test_an_error_in_a_text_meta_file_has_its_line(tmp_path):
    with scaling().as_default():
        text = text_format.MessageToString(v1.train.export_meta_graph())
    line = text[: text.index("tensor_content")].count("\n") + 1
    (path := tmp_path / "model.meta").write_text(text.replace("tensor_content", "tensor_contents"))
    with pytest.raises(Error, match=f"damaged at line {line} "):
        convert_model(path)
    path.write_text(text[: text.index("graph_def")])
    with pytest.raises(Error, match="holds no graph"):
        convert_model(path)


def test_raw_bytes_in_a_string_keep_their_value(tmp_path):
    (path := tmp_path / "graph.pbtxt").write_bytes(string_constant(b'"\xe9 \xc3\xa9 \\\\\xff7"'))
    assert read_string(path) == b"\xe9 \xc3\xa9 \\\xff7"


@pytest.mark.parametrize("quote", [b'"', b"'"])
@pytest.mark.parametrize("alphabet", [bytes(range(256)), b"\\\"'\0 7xu#", b"\\", b"a"], ids=len)
def test_a_long_string_keeps_its_value(tmp_path, quote, alphabet):
    value = np.random.default_rng(0).choice(np.frombuffer(alphabet, np.uint8), 20_001).tobytes()
    escaped = text_format.MessageToString(v1.AttrValue(s=value), as_utf8=False).encode()[len('s: "') : -len('"\n')]
    (path := tmp_path / "graph.pbtxt").write_bytes(string_constant(quote + escaped + quote) + b" # it's long")
    assert read_string(path) == value


def test_a_long_string_takes_little_memory(tmp_path):
    (path := tmp_path / "graph.pbtxt").write_bytes(string_constant(b'"' + rb"\001" * 250_000 + b'"'))
    tracemalloc.start()
    try:
        parse_text(path)
        assert tracemalloc.get_traced_memory()[1] < 10 * path.stat().st_size
    finally:
        tracemalloc.stop()


def test_unknown_fields_survive_staging(tmp_path):
    with scaling().as_default():
        meta_graph = v1.train.export_meta_graph()
    for message in (meta_graph, meta_graph.meta_info_def, meta_graph.graph_def, meta_graph.graph_def.node[0]):
        message.MergeFromString(UNKNOWN_FIELD)
    (path := tmp_path / "model.meta").write_bytes(meta_graph.SerializeToString())
    staged = open_model(path, Request(PortSelection(), tmp_path, None, False)).staged
    for graph in (staged, with_nodes_appended(staged, [])):
        assert SavedModel.FromString((graph.path / "saved_model.pb").read_bytes()).meta_graphs == [meta_graph]


def test_an_opened_graph_holds_neither_its_weights_nor_tensorflow(tmp_path):
    (path := tmp_path / "graph.pb").write_bytes(
        scaling(np.ones(16 << 20, np.float32)).as_graph_def().SerializeToString()
    )
    script = """
import resource, sys
from pathlib import Path
from ov_gru_frontend.conversion import open_job

def resident():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

before = resident()
with open_job(sys.argv[1]) as job:
    assert resident() - before < Path(sys.argv[1]).stat().st_size / 2
    job.fuse()
assert "tensorflow" not in sys.modules
import tensorflow  # its own descriptors do not clash
"""
    subprocess.run([sys.executable, "-c", script, path], check=True, cwd=ROOT)
