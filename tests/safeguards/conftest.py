import pytest
from deploying import reseed


def pytest_collectstart():
    """Neither a module's numbers nor a test's depend on what ran before."""
    reseed()


def pytest_runtest_setup():
    reseed()


@pytest.fixture(params=["ovc", "kernel"])
def route(request):
    """The standard target as `ovc --extension` reaches it, and the kernel target."""
    return request.param
