"""Gives the default run a GPU device: these tests run again under tools/software-gpu."""

import os
import re
import subprocess
import sys

import pytest
from checkout import ROOT
from turns import nightly_unless

TOOL, CANNOT_START = ROOT / "tools/software-gpu", 2
DECLARED_SHAPES = [
    "test_keras_gru.py::TestKerasGRU::test_model[GPU-FP32-dynamic_shapes-keras2-saved_model]",
    "test_keras_gru.py::TestKerasGRU::test_model[GPU-FP32-bidi_states-keras3-frozen]",
    "test_keras_gru.py::TestKerasGRU::test_model[GPU-FP32-lstm_mask_bidi_states-keras3-lowered]",
    "test_tf1_graphs.py::TestTF1Graphs::test_graph[GPU-FP32-gru-static_shapes]",
    "test_fused_ir.py::TestZeroSteps::test_tf1_graph[GPU-FP32-block-lengths_i32]",
    "test_gru_block_cell.py::TestGRUBlockCell::test_sizes[GPU-FP32-None-4-6]",
    "test_block_lstm.py::TestBlockLSTM::test_fed_seq_len_max[GPU-FP32-states-static]",
    "test_cudnn_recorded.py::TestCudnnRecorded::test_open_shapes[GPU-FP32-gru_2_2_4_3-lengths]",
    "test_hand_written.py::TestNearMisses::test_stays_a_loop[GPU-FP32-weights_per_step-tf1_control_flow]",
]
BATCH_OF_ONE = [
    "test_keras_gru.py::TestKerasGRU::test_model[GPU-FP32-last_only-keras3-saved_model]",
    "test_keras_gru.py::TestKerasGRU::test_model[GPU-FP32-hard_sigmoid-keras3-lowered]",
]
RUNS = {
    "cures_and_faults": ("declared", ["tests/gpu", "-m", "gpu and precommit"]),
    "their_repeats": ("declared", ["tests/gpu", "-m", "gpu and not precommit"]),
    "layers": ("declared", [f"tests/layer_tests/{test}" for test in DECLARED_SHAPES]),
    "static_layers": ("batch_1", [f"tests/layer_tests/{test}" for test in BATCH_OF_ONE]),
}


@pytest.fixture(scope="module")
def software_gpu():
    started = subprocess.run([TOOL, "true"], capture_output=True, text=True)
    if started.returncode == CANNOT_START and not os.environ.get("TEST_REQUIRE_GPU"):
        pytest.skip(f"THE GPU DEVICE WAS NOT TESTED. {started.stderr.strip().splitlines()[-1]}")
    assert started.returncode == 0, started.stderr


@pytest.mark.parametrize("name", [nightly_unless(name == "cures_and_faults", name) for name in RUNS])
def test_on_the_software_gpu(name, software_gpu, tmp_path):
    shapes, tests = RUNS[name]
    settings = {"TEST_DEVICE": "GPU", "TEST_PRECISION": "FP32", "TEST_TARGET": "standard", "TEST_SHAPES": shapes}
    command = [TOOL, sys.executable, "-m", "pytest", "-rsx", "--nightly", f"--basetemp={tmp_path / 'kept'}", *tests]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | settings, capture_output=True, text=True, timeout=3600)
    assert done.returncode == 0, done.stdout + done.stderr
    assert not re.search("skipped|xfailed", done.stdout.splitlines()[-1]), done.stdout
