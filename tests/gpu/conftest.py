import pytest
from common import settings


def pytest_collection_modifyitems(config, items):
    """Without the device, test_in_software.py runs the tests that need it, in a process that has one."""
    if (needing := [item for item in items if item.get_closest_marker("gpu")]) and not settings.has_gpu():
        config.hook.pytest_deselected(items=needing)
        items[:] = [item for item in items if item not in needing]


@pytest.fixture(autouse=True)
def _in_its_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
