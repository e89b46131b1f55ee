"""If OpenVINO stops calling the hook, the conversion fails, and otherwise not. Each test has a process of its own."""

import re
import subprocess
import sys

import pytest
from checkout import EXAMPLE

import ov_gru_frontend

PRELUDE = f"""
import sys
import openvino as ov
import openvino._offline_transformations as passes
from openvino.frontend import FrontEnd, FrontEndManager
from openvino.tools.ovc import convert_impl
EXAMPLE, EXTENSION = {str(EXAMPLE)!r}, {str(ov_gru_frontend.extension_path())!r}
"""

CONVERT = "ov.convert_model(EXAMPLE, extension=EXTENSION)\n"
OVC = """
from openvino.tools.ovc.main import main
sys.argv = ["ovc", EXAMPLE, "--extension", EXTENSION]
sys.exit(main())
"""
OVC_AS_A_MODULE = """
import runpy
sys.argv = ["ovc", EXAMPLE, "--extension", EXTENSION]
runpy.run_module("openvino.tools.ovc", run_name="__main__")
"""

ROUND_THE_FRONTEND = """
class NewFrontEnd(FrontEnd):
    convert = FrontEnd.convert
ov.frontend.frontend.FrontEnd = NewFrontEnd
"""
WITHOUT_THE_FRONTEND = "del ov.frontend.FrontEnd\n"
ROUND_THE_OPTIMISER = """
def optimise(model, argv, run=passes.apply_moc_transformations):
    run(model, cf=False)
    return model
convert_impl.moc_emit_ir = optimise
"""
WITHOUT_THE_OPTIMISER = ROUND_THE_OPTIMISER + "del passes.apply_moc_transformations\n"
OTHER_RELEASE = "ov.get_version = lambda: '2099.1.0-1-abc'\n"
WITHOUT_THE_PACKAGE = "sys.modules['ov_gru_frontend'] = None\n"

UNFUSED = "after translating it, so it could be wrong. Convert with `ov-gru convert`"
UNGUARDED = "after optimising it, so it could be wrong. Convert with `ov-gru convert`"
CHANGES = {
    "round_the_frontend": (ROUND_THE_FRONTEND, UNFUSED),
    "without_the_frontend": ("import ov_gru_frontend\n" + WITHOUT_THE_FRONTEND, UNFUSED),
    "round_the_optimiser": (ROUND_THE_OPTIMISER, UNGUARDED),
    "without_the_optimiser": (WITHOUT_THE_OPTIMISER, UNGUARDED),
    "other_release": (OTHER_RELEASE, "OpenVINO 2099.1.0 is installed. Run `pip"),
    "without_the_package": (WITHOUT_THE_PACKAGE, "cannot import.* Install "),
}


@pytest.fixture
def warnings_of(tmp_path):
    def run(script, code=0):
        script = PRELUDE + script + "\nassert sys.getprofile() is None"
        done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert done.returncode == code, done.stderr
        return [line for line in done.stderr.splitlines() if not line.startswith("ov-gru: fused ")]

    return run


@pytest.mark.parametrize("call", [CONVERT, OVC, OVC_AS_A_MODULE], ids=["convert_model", "ovc", "python_m"])
@pytest.mark.parametrize(("change", "message"), CHANGES.values(), ids=CHANGES)
@pytest.mark.in_turn("call")
def test_the_error_says_what_is_missing_and_what_to_do(change, message, call, warnings_of, tmp_path):
    assert re.search(message, "\n".join(warnings_of(change + call, code=1)))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("change", ["", *(change for change, _ in CHANGES.values())], ids=["unchanged", *CHANGES])
@pytest.mark.every_other
def test_no_false_alarms(change, warnings_of):
    script = """
core = ov.Core()
core.add_extension(EXTENSION)
ov.save_model(core.read_model(EXAMPLE), "model.xml")
core.compile_model("model.xml", "CPU")

frontend = FrontEndManager().load_by_framework("tf")
frontend.add_extension(EXTENSION)
frontend.convert_partially(frontend.load(EXAMPLE))

ov.convert_model(EXAMPLE)
"""
    assert warnings_of(change + script) == []


@pytest.mark.parametrize("change", ["", ROUND_THE_FRONTEND], ids=["unchanged", "round_the_frontend"])
def test_a_failed_conversion_is_no_alarm(change, warnings_of):
    script = """
import contextlib
with contextlib.suppress(Exception):
    ov.convert_model(EXAMPLE, extension=EXTENSION, output="nowhere:0")
    sys.exit("it did not fail")
ov.convert_model(EXAMPLE)

convert_impl.moc_emit_ir = None
with contextlib.suppress(Exception):
    ov.convert_model(EXAMPLE, extension=EXTENSION)
    sys.exit("it did not fail")
"""
    assert warnings_of(change + script) == []


@pytest.mark.parametrize(
    ("change", "fails"),
    [("", False), (ROUND_THE_FRONTEND, True), (ROUND_THE_OPTIMISER, True)],
    ids=["unchanged", "round_the_frontend", "round_the_optimiser"],
)
def test_each_thread_answers_for_its_own_conversion(change, fails, warnings_of):
    script = """
from concurrent.futures import ThreadPoolExecutor
with ThreadPoolExecutor(4) as pool:
    futures = [pool.submit(ov.convert_model, EXAMPLE, extension=extension) for extension in [EXTENSION, None] * 4]
print(*(type(future.exception()).__name__ for future in futures), file=sys.stderr)
"""
    assert warnings_of(change + script)[-1].split() == ["Error" if fails else "NoneType", "NoneType"] * 4


def test_a_profiler_keeps_running(warnings_of):
    script = f"""
sys.setprofile(profiler := lambda *_: None)
{CONVERT}
assert sys.getprofile() is profiler
sys.setprofile(None)
"""
    assert warnings_of(script) == []


@pytest.mark.parametrize(
    "change",
    [ROUND_THE_FRONTEND, "import ov_gru_frontend.hook\nov_gru_frontend.hook.install = lambda *_: None\n"],
    ids=["round_the_frontend", "never_installed"],
)
def test_our_own_conversion_fails(change, warnings_of):
    script = """
import ov_gru_frontend
try:
    ov_gru_frontend.convert_model(EXAMPLE)
except ov_gru_frontend.Error as error:
    print(error, file=sys.stderr)
"""
    (line,) = warnings_of(change + script)
    assert "did not hand the model to the plugin after translating it" in line


def test_the_hook_is_not_owed_a_conversion_without_the_plugin(warnings_of):
    script = """
from ov_gru_frontend.openvino_glue.interception import hook_aside
core = ov.Core()
core.add_extension(EXTENSION)
core.read_model(EXAMPLE)
with hook_aside():
    ov.convert_model(EXAMPLE)
"""
    assert warnings_of(script) == []
