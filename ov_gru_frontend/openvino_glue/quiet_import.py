"""Importing OpenVINO reports the import to Intel. Where this package is what imports it, that stays off."""

import os

_SWITCHES = {"OPENVINO_TELEMETRY_OPTOUT": "1", "CI": "true"}  # older releases know only the second
_before = {name: os.environ[name] for name in _SWITCHES if name in os.environ}
os.environ.update(_SWITCHES)
try:
    import openvino  # noqa: F401
finally:
    for _name in _SWITCHES:
        del os.environ[_name]
    os.environ.update(_before)
