"""The fixtures that OpenVINO's TensorFlow layer tests expect. docs/testing.md says what each means."""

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


@pytest.fixture(autouse=True)
def seed(request):
    """Differs between tests, and seeds every global generator that a test may draw from."""
    value = zlib.crc32(f"{settings.base_seed()} {request.node.name}".encode()) % 2**31
    random.seed(value)
    np.random.seed(value)
    tf.random.set_seed(value)
    return value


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
