"""What is done for the GPU device, as a machine without one sees it."""

from collections import Counter

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
from bare_models import F32, runtime_layers, sequence
from common.gpu_faults import FAULTS
from common.settings import plain_core
from openvino.passes import ConstantFolding

from ov_gru_frontend import Error, convert, convert_model, fuse
from ov_gru_frontend.cli.arguments import parse
from ov_gru_frontend.graph.bodies import all_of_kind


def kinds(model):
    return [node.get_type_name() for node in model.get_ordered_ops()]


def veil_count(model):
    return len(all_of_kind(model, "LogSoftmax"))


@pytest.mark.parametrize("sizes", [(-1, -1), (1, -1), (-1, 5), (1, 20), (3, 20), (1, 1)], ids=str)
@pytest.mark.parametrize("kind", ["reset_after", "lstm"])
@pytest.mark.in_turn("kind")
def test_the_cpu_device_runs_the_same_graph_as_without_veils(kind, sizes):
    bare = sequence(kind, sizes)
    model = ov.Model([ops.sin(result.input_value(0)) for result in bare.get_results()], bare.get_parameters())
    veiled, plain = (convert_model(model.clone(), device=device) for device in ("CPU", "NPU"))
    assert "LogSoftmax" in kinds(veiled)
    assert "LogSoftmax" not in kinds(plain)
    assert sorted(runtime_layers(veiled)) == sorted(runtime_layers(plain))
    assert {"RNNSeq", "RNNCell"} & set(runtime_layers(veiled))
    assert [port.get_partial_shape() for port in veiled.outputs] == [port.get_partial_shape() for port in plain.outputs]
    assert veiled.is_dynamic() == (-1 in sizes)


@pytest.mark.parametrize(("sizes", "copies"), [((-1, -1), 2), ((1, 20), 1), ((1, 5), 1), ((1, 1), 0)], ids=str)
def test_an_output_that_comes_straight_from_a_sequence_costs_the_cpu_at_most_a_copy(sizes, copies):
    veiled, plain = (convert_model(sequence("reset_after", sizes), device=device) for device in ("CPU", "NPU"))
    added = Counter(runtime_layers(veiled)) - Counter(runtime_layers(plain))
    assert added["Gather"] == copies
    assert set(added) <= {"Const", "Gather", "Reshape"}


def test_an_npu_gets_lengths_that_fold_also_from_veiled_ir():
    model = convert_model(convert_model(sequence("reset_after", (1, 20))), device="NPU")
    ConstantFolding().run_on_model(model)
    (node,) = (node for node in model.get_ops() if node.get_type_name() == "GRUSequence")
    assert node.input_value(2).get_node().get_data().tolist() == [20]


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("sizes", [(-1, -1), (1, -1), (2, 20)], ids=str)
@pytest.mark.in_turn("compress")
def test_fusion_sees_through_veils(sizes, compress):
    ov.save_model(once := convert_model(sequence("reset_after", sizes)), "model.xml", compress)
    assert kinds(convert_model("model.xml")).count("LogSoftmax") == kinds(once).count("LogSoftmax")
    before = (model := plain_core().read_model("model.xml")).get_ordered_ops()
    assert not fuse(model).fused[0].form.masked
    assert model.get_ordered_ops() == before
    fuse(model, target="kernel")
    assert {"LogSoftmax", "Pad", "Tile", "GRUSequence"}.isdisjoint(kinds(model))


@pytest.mark.parametrize("device", ["GPU", "GPU.1", "AUTO", "HETERO:GPU,CPU"])
def test_one_row_is_padded_only_for_a_gpu(device):
    assert "Pad" not in kinds(convert_model(sequence("reset_after", (1, -1))))
    assert "Pad" in kinds(convert_model(sequence("reset_after", (1, -1)), device=device))


@pytest.mark.parametrize("name", ["fed_biases", "growing_variable", "static_branch", "widening_list"])
def test_the_veils_of_a_body_fold_on_the_cpu_and_are_not_added_twice(name):
    model, calls = FAULTS[name].shown_by()
    veiled = convert_model(model.clone())
    assert {"LogSoftmax", "Transpose"}.isdisjoint(runtime_layers(veiled))
    assert veil_count(convert_model(veiled.clone())) == veil_count(veiled) > 0
    assert veil_count(convert_model(veiled.clone(), device="NPU")) == 0
    results = [plain_core().compile_model(each, "CPU", F32)(calls[0])[0] for each in (veiled, model)]
    np.testing.assert_allclose(*results, 1e-4, 1e-4, strict=True)


@pytest.mark.parametrize("name", [name for name, fault in FAULTS.items() if fault.refusal])
def test_a_refusal_names_the_cure_and_writes_nothing(name, tmp_path):
    model, cure = FAULTS[name].shown_by()[0], FAULTS[name].refusal
    with pytest.raises(Error, match=f"GPU device.*{cure}.*use the CPU"):
        convert(model, "model.xml", device="GPU")
    assert not list(tmp_path.iterdir())
    assert convert(model, "model.xml").ir.exists()


def test_the_device_need_not_be_there_unless_to_verify():
    assert parse(["convert", "model.pb", "--device", "gpu.7"]).device == "GPU.7"
    assert convert(sequence("reset_after", (1, 5)), "model.xml", device="GPU.7").ir.exists()
    with pytest.raises(Error, match=r"no device 'GPU\.7'"):
        convert("model.xml", "other.xml", device="GPU.7", verify=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"device": "gpu"}, "no device 'gpu'"), ({"device": "GPU", "target": "kernel"}, "--target standard")],
)
def test_a_device_that_cannot_be_meant(options, message):
    with pytest.raises(Error, match=message):
        convert_model(sequence("rnn", (1, 5)), **options)


def test_a_users_graph_is_not_taken_for_a_veil():
    x = ops.parameter([2])
    logs = ops.reshape(ops.log_softmax(x, 0), [1] * 6 + [2], False)
    repeats = ops.reshape(ops.convert(logs, "i64"), [2], False) + np.int64([2, 1])
    model = convert_model(ov.Model([ops.tile(ops.unsqueeze(x, 0), repeats)], [x]))
    assert plain_core().compile_model(model, "CPU")([np.ones(2, np.float32)])[0].shape == (2, 2)
