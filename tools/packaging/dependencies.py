"""Tells scikit-build-core the wheel's dependencies: the library fits only the OpenVINO that it is built against."""

from collections.abc import Mapping
from importlib.metadata import version

# Every TensorFlow from 2.16 on accepts some protobuf in this range, and sets its own upper bound.
OTHERS = ["flatbuffers", "google-crc32c>=1.5", "lxml>=5", "numpy", "protobuf>=4.25"]


class Provider:
    def build_state(self, state: str) -> None:
        self._is_sdist = state == "sdist"

    def dynamic_metadata(self, settings: Mapping[str, object], project: Mapping[str, object]) -> dict[str, list[str]]:
        return {"dependencies": [*OTHERS, "openvino" if self._is_sdist else f"openvino=={version('openvino')}"]}

    def dynamic_wheel(self, settings: Mapping[str, object]) -> dict[str, bool]:
        """Makes an installer build the wheel to learn the release, rather than trust the sdist."""
        return {"dependencies": True}
