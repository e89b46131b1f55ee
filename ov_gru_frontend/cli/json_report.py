"""`--json`. Within one format version, keys are only ever added."""

import dataclasses
import json
import math
from pathlib import Path
from typing import Any

FORMAT_VERSION = 1


def as_json(command: str, exit_code: int, result: Any, error: str | None) -> str:
    fields = {} if result is None else {"path": result} if isinstance(result, Path) else dataclasses.asdict(result)
    header = {"format_version": FORMAT_VERSION, "command": command, "exit_code": int(exit_code), "error": error}
    return json.dumps(_portable(header | fields), indent=2, allow_nan=False)


def _portable(value: Any) -> Any:
    match value:
        case dict():
            return {key: _portable(item) for key, item in value.items()}
        case list() | tuple():
            return [_portable(item) for item in value]
        case float() if not math.isfinite(value):  # JSON has no infinity
            return None
        case Path():
            return str(value)
    return value
