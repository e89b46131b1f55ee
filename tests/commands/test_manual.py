"""Runs each `ov-gru` command that the README and the docs show, and the Python of the commands' manual."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from user_models import noise, write_checkpoint

ROOT = Path(__file__).parents[2]
MANUAL = ("commands.md", "kernel.md", "models.md", "streaming.md", "weight-formats.md")


def blocks(page, *languages):
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [text for language, text in fenced if language in languages]


def commands(page):
    script = "".join(blocks(page, "sh", "bash", "shell", "console")).replace("\\\n", " ")
    return re.findall(r"^(?:\$ )?(?:\S*/)?ov-gru (.*?)(?:\s+#.*)?$", script, re.MULTILINE)


PAGES = [page for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if commands(page)]


def test_the_manual_is_found():
    assert {page.name for page in PAGES} >= set(MANUAL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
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
