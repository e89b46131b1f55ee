"""The manual's recipes for NNCF are right on a processor without VNNI too, which the CPU device can be told to be."""

import os
import subprocess
import sys

import pytest
from checkout import ROOT


@pytest.mark.nightly
def test_the_recipes_for_nncf():
    files = ["tests/streaming/test_streaming_layers.py", "tests/checking", "tests/commands/test_weight_format.py"]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *files, "-k", "quantis"]
    environment = os.environ | {"OV_CPU_MAX_ISA": "AVX2", "ONEDNN_MAX_CPU_ISA": "AVX2"}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
