"""Reading a value's users is safe while Python collects the nodes that fusion has replaced."""

import gc
from pathlib import Path

import openvino.opset13 as ops
from worker import Worker

import ov_gru_frontend
from ov_gru_frontend.graph.uses import users_of


def users_amid_garbage():
    x = ops.parameter([2])
    kept = ops.tanh(x)
    for threshold in range(1, 40):
        gc.collect()
        gc.disable()
        cycle = [ops.relu(ops.relu(x)) for _ in range(50)]
        cycle.append(cycle)
        del cycle
        gc.set_threshold(gc.get_count()[0] + threshold)
        gc.enable()
        assert kept in users_of(x.output(0))
    return "fine"


def test_the_collector_does_not_free_a_user_that_is_being_read():
    worker = Worker()
    outcome = worker(users_amid_garbage)
    worker.close()
    assert outcome.summary == "fine"


def test_nothing_else_reads_openvinos_ports():
    files = Path(ov_gru_frontend.__file__).parent.rglob("*.py")
    assert [path.name for path in files if "get_target_inputs" in path.read_text()] == ["uses.py"]
