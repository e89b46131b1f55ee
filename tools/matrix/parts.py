"""A pytest plugin that keeps the tests from START up to STOP, with TEST_MATRIX_PART=START:STOP."""

import os
from collections.abc import Generator

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> Generator[None, None, None]:
    yield  # all else chooses first
    items[:] = items[slice(*map(int, os.environ["TEST_MATRIX_PART"].split(":")))]
