"""The installed package, and the example that the README starts with."""

import importlib.metadata
import shutil
import subprocess
import sys
from pathlib import Path

import openvino as ov
import pytest
from checkout import EXAMPLE, ROOT

import ov_gru_frontend
from ov_gru_frontend.openvino_glue import library

RELEASE = importlib.metadata.version("openvino")


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def convert_and_compare(folder, programs):
    """As tools/demo does. Returns the counts of Loop and GRUSequence in stock's IR and in ours."""
    extension = run(programs / "python", "-Pc", "import ov_gru_frontend as g; print(g.extension_path())").strip()
    for name, flags in (("stock", []), ("fused", ["--extension", extension])):
        run(programs / "ovc", EXAMPLE, "--compress_to_fp16=False", "--output_model", name, *flags, cwd=folder)
    table = run(programs / "python", ROOT / "examples" / "compare.py", "stock.xml", "fused.xml", cwd=folder)
    return [line.split()[1:3] for line in table.splitlines()[-2:]]


def test_the_example_through_ovc(tmp_path):
    assert convert_and_compare(tmp_path, Path(sys.executable).parent) == [["1", "0"], ["0", "1"]]


def test_another_openvino_is_refused_with_both_versions_and_the_cure(monkeypatch):
    built_for = ov.get_version().partition("-")[0]
    monkeypatch.setattr(ov, "get_version", lambda: "2099.1.0-123-abc")
    with pytest.raises(ov_gru_frontend.Error, match=rf"{built_for}.*2099\.1\.0.*pip install openvino=={built_for}"):
        library.check_release.__wrapped__()


def test_an_unknown_target_is_refused():
    with pytest.raises(ov_gru_frontend.Error, match="'fast'; choose from standard, kernel"):
        ov_gru_frontend.fuse(None, target="fast")
    with pytest.raises(ov_gru_frontend.Error, match="'fast'; choose from standard, kernel"):
        ov_gru_frontend.extension_path("fast")


def test_the_package_requires_the_release_that_it_was_built_for():
    assert f"openvino=={RELEASE}" in importlib.metadata.requires("ov-gru-frontend")


@pytest.mark.parametrize("target", ["standard", "kernel"])
@pytest.mark.every_other
def test_a_copy_of_a_library_converts(target, tmp_path):
    copy = shutil.copy(ov_gru_frontend.extension_path(target), tmp_path)
    run(Path(sys.executable).with_name("ovc"), EXAMPLE, "--extension", copy, cwd=tmp_path)
    operation = {"standard": "GRUSequence", "kernel": "GRUKernel"}[target]
    assert (tmp_path / "keyword_spotter.xml").read_text().count(f'type="{operation}"') == 1


def test_python_in_the_checkout_finds_the_installed_library(tmp_path):
    shutil.copytree(ROOT / "ov_gru_frontend", tmp_path / "ov_gru_frontend", ignore=shutil.ignore_patterns("lib"))
    script = "import ov_gru_frontend as g; print(g.__file__, g.extension_path().is_file())"
    assert run(sys.executable, "-c", script, cwd=tmp_path) == f"{tmp_path / 'ov_gru_frontend' / '__init__.py'} True\n"


def test_the_version_check_speaks_before_a_private_name_is_missed():
    script = """
import sys, openvino as ov, openvino.opset6, openvino.opset13
ov.get_version = lambda: "2099.1.0-123-abc"
sys.modules |= dict.fromkeys(
    ["openvino._offline_transformations", "openvino.tools.ovc.cli_parser", "openvino.utils.node_factory"]
)
import ov_gru_frontend as g
for call in (lambda: g.convert_model(sys.argv[1]), lambda: g.fuse(ov.Core().read_model(sys.argv[1]))):
    try:
        call()
    except g.Error as error:
        print(error)
"""
    lines = run(sys.executable, "-c", script, EXAMPLE).splitlines()
    assert ["OpenVINO 2099.1.0 is installed" in line for line in lines] == [True, True]
