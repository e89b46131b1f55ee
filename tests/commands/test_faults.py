"""A bug in the plugin fails a test. For a user it leaves a valid model, and is reported as what it is."""

import openvino as ov
import pytest
from user_models import assert_close, in_tensorflow, noise, operations, plain_graph, request_for

from ov_gru_frontend import extension_path, fuse, safeguards
from ov_gru_frontend.fusion import pipeline as fusion
from ov_gru_frontend.fusion.faults import RAISE_FAULTS

PLACES = {  # the function that fails, and what the model runs on then
    "recognising": ("fusion.loops.LoopReading", "Loop"),
    "lowering": ("targets.standard.constants", "Loop"),
    "tidying": ("fusion.pipeline.tidy", "Loop"),
    "planning": ("fusion.pipeline.plan", "Loop"),
    "unrolled_steps": ("fusion.pipeline.raise_steps", "Loop"),
    "safeguarding": ("safeguards.keep_decisions_exact", "GRUSequence"),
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
    model = ov.convert_model(plain_pb, extension=str(extension_path()))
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
    monkeypatch.setattr(fusion, "shield", fail)
    report = fuse(model)
    assert (report.fused, [fault.work for fault in report.faults]) == ((), ["fusing"])
    assert [(node, [port.get_names() for port in node.outputs()]) for node in model.get_ordered_ops()] == before


def test_a_hazard_is_a_warning_that_fails_strict(ov_gru, tmp_path, plain_pb, monkeypatch):
    monkeypatch.setattr(safeguards, "_CURES", [lambda graph: ["'node' may be wrong."]])
    strict = ov_gru("convert {} --strict --json", plain_pb)
    assert (strict.code, strict.json["hazards"], list(tmp_path.iterdir())) == (1, ["'node' may be wrong."], [])
    outcome = ov_gru("convert {}", plain_pb)
    assert (outcome.code, "Warning: 'node' may be wrong." in outcome.out) == (0, True)
