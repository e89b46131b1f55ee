"""The fixtures that OpenVINO's TensorFlow layer tests expect. docs/testing.md says what each means."""

import os
import random
import zlib

import numpy as np
import pytest
import tensorflow as tf
from common import settings


def pytest_generate_tests(metafunc):
    chosen_by_the_test = {
        name.strip()
        for mark in metafunc.definition.iter_markers("parametrize")
        for names in mark.args[:1]
        for name in (names.split(",") if isinstance(names, str) else names)
    }
    for name, values in (("ie_device", settings.devices), ("precision", settings.precisions)):
        if name in metafunc.fixturenames and name not in chosen_by_the_test:
            metafunc.parametrize(name, values())


def pytest_collection_modifyitems(config, items):
    """A cell of the device matrix counts only the tests that really run with its settings."""
    if os.environ.get("TEST_MATRIX_CELL"):
        config.hook.pytest_deselected(items=[item for item in items if not _follows_settings(item)])
        items[:] = filter(_follows_settings, items)


def _follows_settings(item):
    chosen = item.callspec.params if hasattr(item, "callspec") else {}
    return (
        chosen.get("ie_device") in settings.devices()
        and chosen.get("precision") in settings.precisions()
        and "default_settings" not in item.fixturenames
    )


@pytest.fixture(autouse=True)
def seed(request):
    """Differs between tests, and seeds every global generator that a test may draw from."""
    value = zlib.crc32(f"{settings.base_seed()} {request.node.name}".encode()) % 2**31
    random.seed(value)
    np.random.seed(value)
    tf.random.set_seed(value)
    return value


@pytest.fixture
def default_settings(monkeypatch):
    """For the harness's own tests, which choose their target and shapes themselves."""
    for variable in ("TEST_TARGET", "TEST_SHAPES"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def rng(seed):
    return np.random.default_rng(seed)


@pytest.fixture
def temp_dir(tmp_path):
    return str(tmp_path)


@pytest.fixture
def ir_version():
    return 11


@pytest.fixture
def use_new_frontend():
    return True


@pytest.fixture
def use_old_api():
    return False


@pytest.fixture
def use_legacy_frontend():
    return False
