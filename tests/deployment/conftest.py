import pytest


@pytest.fixture(params=["ovc", "kernel"])
def route(request):
    """The standard target as `ovc --extension` reaches it, and the kernel target."""
    return request.param
