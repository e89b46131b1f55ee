"""A bug in the plugin fails a test. For a user, one in fusion leaves a right model, and one in a safeguard none."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
from user_models import assert_close, in_tensorflow, noise, operations, plain_graph, request_for, with_ovc

from ov_gru_frontend import Error, convert, convert_model, fuse, stages
from ov_gru_frontend.fusion.faults import RAISE_FAULTS

PLACES = {  # the function that fails, and what the model runs on then
    "recognising": ("fusion.loops.LoopReading", "Loop"),
    "lowering": ("targets.standard._constants", "Loop"),
    "tidying": ("fusion.raising.tidy", "Loop"),
    "planning": ("fusion.lowering.plan", "Loop"),
    "unrolled_steps": ("fusion.raising.raise_steps", "Loop"),
}


def fail(*_, **__):
    return 1 / 0


@pytest.fixture(params=PLACES)
def recurrence(request, monkeypatch):
    function, operation = PLACES[request.param]
    monkeypatch.setattr(f"ov_gru_frontend.{function}", fail)
    return operation


@pytest.fixture
def as_a_user(monkeypatch):
    monkeypatch.delenv(RAISE_FAULTS)


def assert_right(model):
    x = noise(2, 7, 5)
    assert_close(request_for(model).infer(x)["last:0"], in_tensorflow(plain_graph, "last:0", {"x:0": x}))


def test_a_fault_raises_in_tests(plain_pb, recurrence):
    with pytest.raises(ZeroDivisionError):
        fuse(ov.convert_model(plain_pb))


def test_ovc_warns_and_gives_a_right_model(plain_pb, recurrence, as_a_user, capfd):
    model = with_ovc(plain_pb)
    assert "ov-gru: warning: a fault in ov-gru-frontend stopped it from" in capfd.readouterr().err
    assert {"Loop", "GRUSequence"}.intersection(operations(model)) == {recurrence}
    assert_right(model)


def test_convert_warns_and_strict_fails(ov_gru, tmp_path, plain_pb, recurrence, as_a_user):
    strict = ov_gru("convert {} --strict --json", plain_pb)
    assert (strict.code, strict.json["faults"][0]["error"]) == (4, "ZeroDivisionError: division by zero")
    assert not list(tmp_path.iterdir())
    outcome = ov_gru("convert {}", plain_pb)
    assert outcome.code == 0
    assert "Warning: a fault in ov-gru-frontend" in outcome.out
    assert "Traceback" not in outcome.out + outcome.err
    assert_right(tmp_path / "plain.xml")


def test_verbose_shows_the_traceback(ov_gru, plain_pb, as_a_user, monkeypatch):
    monkeypatch.setattr("ov_gru_frontend.fusion.loops.LoopReading", fail)
    assert "return 1 / 0" in ov_gru("inspect {} --verbose", plain_pb).err


def test_work_that_is_half_done_is_undone(plain_pb, as_a_user, monkeypatch):
    model = ov.convert_model(plain_pb)
    before = [(node, [port.get_names() for port in node.outputs()]) for node in model.get_ordered_ops()]
    monkeypatch.setattr(stages, "shield", fail)
    report = fuse(model)
    assert (report.fused, [fault.work for fault in report.faults]) == ((), ["fusing"])
    assert [(node, [port.get_names() for port in node.outputs()]) for node in model.get_ordered_ops()] == before


@pytest.mark.parametrize("function", ["safeguards.decisions.keep_decisions_exact", "stages.mask_real_lengths"])
def test_a_fault_in_a_safeguard_is_an_error(ov_gru, tmp_path, plain_pb, as_a_user, monkeypatch, function):
    monkeypatch.setattr(f"ov_gru_frontend.{function}", fail)
    outcome = ov_gru("convert {} --verbose", plain_pb)
    assert (outcome.code, "return 1 / 0" in outcome.err, list(tmp_path.iterdir())) == (4, True, [])
    for call in (
        lambda: convert_model(plain_pb),
        lambda: with_ovc(plain_pb),
        lambda: fuse(ov.convert_model(plain_pb)),
    ):
        with pytest.raises(Error, match=r"stopped it from safeguarding the model .*ZeroDivisionError"):
            call()


def test_ir_that_does_not_compile_is_not_written(tmp_path):
    x = ops.parameter([2, 3])
    for model, cause in [
        (ov.Model([ops.reshape(x, shape := ops.parameter([-1], np.int32), False)], [x, shape]), "cannot compile"),
        (ov.Model([ops.relu(y := ops.parameter(ov.PartialShape.dynamic(), name="y"))], [y]), "'y' has no known rank"),
    ]:
        with pytest.raises(Error, match=cause):
            convert(model, tmp_path / "model.xml")
    assert not list(tmp_path.iterdir())
