"""Keeps a fault in the plugin from failing a conversion that stock OpenVINO would finish."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import Error, Refusal


@contextmanager
def surprises_refused() -> Iterator[None]:
    """For code that has not changed the model yet. The fault shows in the report."""
    try:
        yield
    except (Error, Refusal, MemoryError):
        raise
    except Exception as fault:
        raise Refusal(f"internal error, please report it: {type(fault).__name__}: {fault}") from fault
