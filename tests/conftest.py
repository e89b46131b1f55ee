"""What all tests share: a quiet environment, and the choice between the default run and the nightly one."""

import gc
import os
from itertools import chain

import pytest
from turns import every_second, out_of_turn

os.environ["CI"] = "true"  # keeps OpenVINO's telemetry off, in child processes too
os.environ["NNCF_CI"] = "1"  # and NNCF's
os.environ["OV_GRU_RAISE_FAULTS"] = "1"  # a bug must fail its test, not pass for a refusal
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")  # on a GPU, TensorFlow's own f32 is too coarse for a reference

pytest_plugins = ["shared_fixtures"]


def pytest_addoption(parser):
    parser.addoption("--nightly", action="store_true", help="also run the tests that are marked only `nightly`")


@pytest.hookimpl(specname="pytest_collection_modifyitems", tryfirst=True)
def pytest_complete_the_markers(items):
    for item in chain(out_of_turn(items), every_second(items)):
        item.add_marker("nightly")
    for item in items:
        if not item.get_closest_marker("nightly"):
            item.add_marker("precommit")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Leaves out the nightly tests, unless they were asked for: by `--nightly`, by `-m`, or by naming no others."""
    if config.getoption("nightly") or config.getoption("markexpr") or not any(map(_is_precommit, items)):
        return
    config.hook.pytest_deselected(items=[item for item in items if not _is_precommit(item)])
    items[:] = filter(_is_precommit, items)


def _is_precommit(item):
    return any(item.get_closest_marker(name) for name in ("precommit", "precommit_tf_fe"))


def pytest_collection_finish():
    gc.freeze()  # TensorFlow's modules are millions of objects, which each full collection would walk again


def pytest_terminal_summary(terminalreporter):
    """A run that could not start the software GPU must not look like one that passed on it."""
    reasons = {
        report.longrepr[-1] for report in terminalreporter.stats.get("skipped", ()) if "in_software" in report.nodeid
    }
    for reason in reasons:
        terminalreporter.write_sep("!", reason.removeprefix("Skipped: "), yellow=True)
