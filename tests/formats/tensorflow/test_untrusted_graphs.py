"""Without `allow_code`, TensorFlow runs nothing from a file that touches more than tensors."""

import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from ov_gru_frontend import Error, convert_model, verify
from ov_gru_frontend.formats.tensorflow.harmless import is_harmless

v1 = tf.compat.v1
WEIGHTS = np.float32([1.5, -2.25, 1e-3])
X = tf.TensorSpec([3], name="x")


@pytest.fixture
def mark(tmp_path):
    """A file that the model would write."""
    return tmp_path / "mark"


def save(folder, function, spec=X, **tracked):
    module = tf.Module()
    module.scale = tf.Variable(WEIGHTS)
    for name, item in tracked.items():
        setattr(module, name, item)
    serve = tf.function(lambda x: {"y": tf.multiply(function(x), module.scale, name="scaled")}, input_signature=[spec])
    tf.saved_model.save(module, str(folder), serve)
    return folder


def result(model, x):
    return ov.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(x)[0]


class Resource(tf.saved_model.experimental.TrackableResource):
    def __init__(self, initialise):
        super().__init__()
        self.initialise = initialise

    def _create_resource(self):
        return tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[], shared_name="unused")

    def _initialize(self):
        return self.initialise()


def test_an_initialiser_that_changes_a_variable(tmp_path):
    offset = tf.Variable(WEIGHTS)
    path = save(tmp_path, lambda x: x + offset, offset=offset, resource=Resource(lambda: offset.assign(3 * WEIGHTS)))
    with pytest.raises(Error, match=r"initialiser changes the variable .* Load it in Python"):
        convert_model(path)
    converted = convert_model(tf.saved_model.load(str(path)))
    np.testing.assert_allclose(result(converted, np.zeros(3, "f4")), 3 * WEIGHTS**2, rtol=1e-6)


def test_an_initialiser_of_a_table_that_is_needed(tmp_path, mark):
    class Table(tf.lookup.StaticHashTable):
        def _initialize(self):
            tf.io.write_file(str(mark), "")
            return super()._initialize()

    table = Table(tf.lookup.KeyValueTensorInitializer(np.int64([0, 1]), np.float32([5, 7])), 2.0)
    path = save(tmp_path / "saved", table.lookup, tf.TensorSpec([3], tf.int64, "x"), table=table)
    mark.unlink()
    with pytest.raises(Error, match=r"the WriteFile operation .* --allow_code"):
        verify(path)
    assert not mark.exists()


def test_an_initialiser_that_nothing_needs_is_not_run(tmp_path, mark):
    resource = Resource(lambda: tf.io.write_file(str(mark), ""))
    path = save(tmp_path / "saved", lambda x: tf.add(x, 1, name="inner"), resource=resource)
    assert verify(path).passed
    assert verify(path, output="inner").passed
    np.testing.assert_array_equal(result(convert_model(path, output="scaled"), np.ones(3, "f4")), 2 * WEIGHTS)
    with pytest.raises(Error, match="no tensor 'mistyped'"):
        convert_model(path, output="mistyped")
    assert not mark.exists()


@pytest.mark.parametrize("output", [None, "scaled"])
def test_an_operation_in_the_served_graph(tmp_path, mark, output):
    def function(x):
        with tf.control_dependencies([tf.print("text", output_stream=f"file://{mark}")]):
            return tf.identity(x)

    path = save(tmp_path / "saved", function)
    with pytest.raises(Error, match=r"the PrintV2 operation .* --allow_code"):
        verify(path, output=output)
    assert not mark.exists()
    assert verify(path, output=output, allow_code=True).passed
    assert mark.exists()


def test_an_operation_in_a_frozen_graph(tmp_path, mark):
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [3], name="x")
        with tf.control_dependencies([tf.print("text", output_stream=f"file://{mark}")]):
            tf.negative(x, name="y")
    path = tf.io.write_graph(graph, str(tmp_path), "graph.pb", as_text=False)
    with pytest.raises(Error, match="the PrintV2 operation"):
        verify(path, output="y")
    assert not mark.exists()


@pytest.mark.parametrize("output", [None, "scaled"])
@pytest.mark.parametrize("operation", ["WriteFile", "RestoreV2"])
def test_an_operation_in_the_restore_graph(tmp_path, mark, operation, output):
    file = save(tmp_path / "saved", tf.identity) / "saved_model.pb"
    message = SavedModel.FromString(file.read_bytes())
    (function,) = [f for f in message.meta_graphs[0].graph_def.library.function if "restore" in f.signature.name]
    text = {"dtype": {"type": "DT_STRING"}, "value": {"tensor": tf.make_tensor_proto(str(mark))}}
    function.node_def.add(name="path", op="Const", attr=text)
    if operation == "WriteFile":
        function.node_def.add(name="write", op="WriteFile", input=2 * ["path:output:0"])
    else:
        next(node for node in function.node_def if node.op == "RestoreV2").input[0] = "path:output:0"
    file.write_bytes(message.SerializeToString())
    with pytest.raises(Error, match=f"the {operation} operation .* --allow_code"):
        verify(file, output=output)
    assert not mark.exists()


def test_checks_prints_and_tables_need_no_flag(tmp_path):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(np.int64([0, 1]), np.int64([5, 7])), 2)

    def function(x):
        tf.print("to the console")
        tf.debugging.assert_non_negative(x)
        return tf.debugging.check_numerics(tf.einsum("i->i", tf.cast(table[x], tf.float32)), "finite")

    path = save(tmp_path, function, tf.TensorSpec([3], tf.int64, "x"), table=table)
    np.testing.assert_array_equal(result(convert_model(path), np.int64([1, 0, 9])), WEIGHTS * np.float32([7, 5, 2]))
    assert verify(path).passed


def test_a_cut_behind_a_table_from_a_file(tmp_path):
    (words := tmp_path / "words.txt").write_text("a\nb\n")
    table = tf.lookup.StaticHashTable(tf.lookup.TextFileInitializer(str(words), tf.string, -2, tf.int64, -1), -1)
    spec = tf.TensorSpec([3], tf.string, "x")
    path = save(tmp_path / "saved", lambda x: tf.cast(table[x], tf.float32, name="ids"), spec, table=table)
    np.testing.assert_array_equal(result(convert_model(path, input={"ids": [3]}), np.ones(3, "f4")), WEIGHTS)
    assert verify(path, input={"ids": [3]}).passed


def test_a_cut_inside_a_function_without_variables(tmp_path):
    serve = tf.function(lambda x: tf.negative(x, name="inner") * 2, input_signature=[X])
    tf.saved_model.save(tf.Module(), str(tmp_path), serve)
    np.testing.assert_array_equal(result(convert_model(tmp_path, output="inner"), WEIGHTS), -WEIGHTS)


def test_what_reaches_outside_is_not_harmless():
    operations = """Abort CreateSummaryFileWriter DebugIdentity DebugIdentityV2 DebugNumericSummary EagerPyFunc
        GenerateVocabRemapping ImmutableConst InitializeTableFromTextFileV2 LoadAndRemapMatrix MatchingFiles
        MergeV2Checkpoints PyFunc PyFuncStateless ReadFile RemoteCall Restore Save SaveV2 Send SymbolicGradient
        TextLineDataset WriteFile XlaCallModule"""
    assert not list(filter(is_harmless, operations.split()))
