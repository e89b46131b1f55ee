"""What the installed wheel must be. Only tools/test-wheel collects this file, as it installs one."""

import importlib.metadata
import platform
import shutil

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

import ov_gru_frontend

WHEEL = importlib.metadata.distribution("ov-gru-frontend")
LIBRARIES = [file for file in WHEEL.files if ".so" in file.suffixes]


def test_the_wheel_is_what_is_tested_and_no_compiler_is_in_reach():
    assert ov_gru_frontend.__file__ == str(WHEEL.locate_file("ov_gru_frontend/__init__.py"))
    assert not any(map(shutil.which, ["cc", "c++", "gcc", "g++"]))


def test_the_tag():
    assert f"Tag: py3-none-manylinux_2_28_{platform.machine()}" in WHEEL.read_text("WHEEL").splitlines()


def test_no_other_library_is_bundled():
    assert LIBRARIES
    assert all(file.match("ov_gru_frontend/lib/libov_gru_*.so") for file in LIBRARIES)


@pytest.mark.parametrize("library", LIBRARIES, ids=lambda file: file.name)
def test_only_openvinos_folder_is_searched(library):
    with ELFFile.load_from_path(library.locate()) as elf:
        tags = list(elf.get_section_by_name(".dynamic").iter_tags())
    paths = [getattr(tag, name) for tag in tags for name in ("rpath", "runpath") if hasattr(tag, name)]
    assert paths == ["$ORIGIN/../../openvino/libs"]


@pytest.mark.skipif(platform.machine() != "aarch64", reason="on x86-64, tests/targets names each instruction set")
def test_the_kernel_multiplies_with_neon():
    with ELFFile.load_from_path(ov_gru_frontend.extension_path("kernel")) as elf:
        instructions = np.frombuffer(elf.get_section_by_name(".text").data(), "<u4")
    by_vector, by_element = instructions & 0xFFE0FC00 == 0x4E20CC00, instructions & 0xFFC0F400 == 0x4F801000
    assert np.count_nonzero(by_vector | by_element) >= 200  # `fmla v.4s`; the tiles alone hold more
