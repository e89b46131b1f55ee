"""The buffer's layout against what real cuDNN reports. tools/record_cudnn.py wrote the archive."""

import itertools
import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from common.structure import Structure
from common.tf_layer_test_class import CommonTFLayerTest
from models.cudnn import MODES, Network, graph_of


@pytest.fixture(scope="module")
def layouts():
    with tarfile.open(Path(__file__).parent / "fixtures" / "recorded_cudnn.tar.xz") as archive:
        return json.load(archive.extractfile("layouts.json"))["layouts"]


def by_name(weights, biases):
    return {f"part{index}": part for index, part in enumerate(weights + biases)}


class TestCudnnRecorded(CommonTFLayerTest):
    @pytest.mark.parametrize(("mode", "layers", "directions"), list(itertools.product(MODES, [1, 2, 3], [1, 2])))
    def test_size_and_canonical_parts(self, mode, layers, directions, layouts, ie_device, precision):
        """TensorFlow copies each part to or from the region that cuDNN names."""
        layout = layouts[f"{mode}_{layers}_{directions}"]
        # It only spells the operations. Its own weights assume the layout that is under test.
        net = Network(self.rng, mode, layers, directions, layout["width"], layout["hidden"])
        params = self.rng.uniform(-1, 1, layout["size"]).astype(np.float32)
        parts = [params[start:][: rows * columns].reshape(rows, columns) for start, rows, columns in layout["regions"]]
        weights, biases = parts[: len(parts) // 2], [bias.ravel() for bias in parts[len(parts) // 2 :]]

        def build(params):
            return {"size": net.size(), "joined": net.join(weights, biases), **by_name(*net.cut(params))}

        self._test(
            graph_of(build, {"params": (np.float32, [None])}),
            Structure(),
            ie_device,
            precision,
            feeds=[{"params": params}],
            reference=lambda _: {"size": np.int32([params.size]), "joined": params} | by_name(weights, biases),
        )
