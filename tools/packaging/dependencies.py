"""Tells scikit-build-core the wheel's dependencies: the library fits only the OpenVINO that it is built against."""

from importlib.metadata import version


def dynamic_metadata(field: str, settings: object = None) -> list[str]:
    # Every TensorFlow from 2.16 on accepts some protobuf in this range, and sets its own upper bound.
    return ["flatbuffers", "numpy", f"openvino=={version('openvino')}", "protobuf>=4.25"]


def dynamic_wheel(field: str, settings: object = None) -> bool:
    """A wheel built from the sdist may pin another release than the sdist did."""
    return True
