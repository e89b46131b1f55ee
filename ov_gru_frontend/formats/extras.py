"""Imports what only an extra provides."""

import importlib
import logging
import sys
from typing import Any

from ..errors import Error

_log = logging.getLogger(__name__)


def require(module: str, purpose: str, extra: str = "tensorflow") -> Any:
    if module not in sys.modules:
        _log.info("importing %s", module)
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise Error(
            f"{purpose} needs {module}, which cannot be imported ({error}). "
            f"Install the extra: pip install 'ov-gru-frontend[{extra}]'"
        ) from None


def summary(error: BaseException) -> str:
    """The point of a TensorFlow or Keras error, without the stack trace and the configuration that they append."""
    while error.__cause__ or (error.__context__ and not error.__suppress_context__):
        error = error.__cause__ or error.__context__ or error
    text = str(getattr(error, "message", error)).replace("\x1b[1m", "").replace("\x1b[0m", "")
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    causes = [line for line in lines if line.partition(": ")[0].endswith("Error")]
    line = (causes[-1:] or lines[:1] or [type(error).__name__])[0].partition(" Full object config")[0]
    return line.rstrip(".") if len(line) <= 300 else f"{line[:300]}..."
