"""Runs each `ov-gru` command that the README and the docs show, and the Python of the commands' manual."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from checkout import PAGES, ROOT, blocks
from user_models import noise, write_checkpoint

MANUAL = ("README.md", "commands.md", "kernel.md", "models.md", "streaming.md", "weight-formats.md")


def commands(page):
    script = "".join(blocks(page, "sh", "bash", "shell", "console")).replace("\\\n", " ")
    return re.findall(r"^(?:\$ )?(?:\S*/)?ov-gru (.*?)(?:\s+#.*)?$", script, re.MULTILINE)


WITH_COMMANDS = [page for page in PAGES if commands(page) and page.name != "deploying.md"]  # which has its own tests


def test_the_manual_is_found():
    assert {page.name for page in WITH_COMMANDS} >= set(MANUAL)


@pytest.mark.parametrize("page", WITH_COMMANDS, ids=lambda page: page.name)
def test_page(page, ov_gru, keras_h5, speech_pb, plain_pb, saved_model):
    if "examples/" in "".join(commands(page)):
        shutil.copytree(ROOT / "examples", "examples")
    shutil.copytree(saved_model, "saved_model")
    for name, path in (("model.h5", keras_h5), ("speech.pb", speech_pb), ("model.pb", plain_pb)):
        shutil.copy(path, name)
    write_checkpoint(Path("model").absolute())
    np.savez("inputs.npz", features=noise(2, 9, 5))
    for line in commands(page):
        outcome = ov_gru(line)
        assert outcome.code == 0, f"ov-gru {line}\n{outcome.out}{outcome.err}"
        assert outcome.out
    if page.name in MANUAL:
        exec("".join(blocks(page, "python")), {})
