"""Follows docs/deploying.md from top to bottom, and then uses what it has built as another machine would."""

import contextlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from checkout import EXAMPLE, ROOT, blocks

import ov_gru_frontend

PAGE = ROOT / "docs" / "deploying.md"
RECORDED = dict(np.load(EXAMPLE.with_suffix(".npz")))
FRAMES = [" ".join(map(str, frame)) for frame in RECORDED["features"][0]]


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a checkout")
    shutil.copytree(ROOT / "examples", folder / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    subprocess.run(
        ["bash", "-euo", "pipefail", "-c", "".join(blocks(PAGE, "sh"))], cwd=folder, env=environment, check=True
    )
    return folder


@pytest.fixture(scope="module")
def serve(checkout):
    shipped = (checkout / "build" / "shipped").rename(checkout / "moved")

    def run(model, lines, **environment):
        command = [shipped / "service", shipped / "libov_gru_kernel.so", checkout / model]
        return subprocess.run(command, input="\n".join(lines), env=environment, capture_output=True, text=True)

    return run


def assert_scores(actual):
    np.testing.assert_allclose(actual, RECORDED["scores"][0], rtol=1e-4, atol=1e-4)


def test_the_low_latency_calls(checkout):
    names = {}
    with contextlib.chdir(checkout):
        exec("".join(blocks(PAGE, "python")), names)
    assert_scores(names["scores"][0])


def test_the_service_streams_and_starts_again(serve):
    answers = serve("ir/stream.xml", [*FRAMES[:5], "", *FRAMES]).stdout.splitlines()
    assert answers[:5] == answers[5:10]
    assert_scores(np.float32(answers[-1].split()))


def test_the_service_runs_standard_ir(serve, tmp_path):
    standard = ov_gru_frontend.convert(EXAMPLE, tmp_path / "standard.xml", input={"features": [1, 98, 40]}).ir
    assert_scores(np.float32(serve(standard, [" ".join(FRAMES)]).stdout.split()))
    assert "OV_GRU_KERNEL_ISA" in serve(standard, [" ".join(FRAMES)], OV_GRU_KERNEL_ISA="none").stderr  # on the kernel


def test_the_service_needs_nothing_of_pythons(serve, checkout):
    log = serve("ir/stream.xml", FRAMES[:1], LD_DEBUG="libs").stderr
    loaded = [Path(line.partition("calling init: ")[2]) for line in log.splitlines() if "calling init: " in line]
    ours = [path for path in loaded if path.name.startswith(("libov_gru", "libopenvino", "libtbb"))]
    assert {path.parent for path in ours} == {checkout / "moved"}
    assert not [path for path in loaded if "tensorflow" in path.name or "python" in path.name]


@pytest.mark.parametrize("line", ["1 2 3", f"{FRAMES[0]} 1", f"{FRAMES[0]} x"], ids=["short", "long", "word"])
def test_the_service_refuses_a_bad_frame(serve, line):
    outcome = serve("ir/stream.xml", [line])
    assert (outcome.returncode, outcome.stdout, outcome.stderr) == (1, "", "service: each line must hold 40 numbers\n")
