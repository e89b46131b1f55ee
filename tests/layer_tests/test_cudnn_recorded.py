"""The plugin against what real cuDNN says of the same buffers. tools/record_cudnn.py wrote the archive."""

import itertools
import tarfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from common.structure import Structure
from common.tf_layer_test_class import CommonTFLayerTest
from models.cudnn import MODES, Network, graph_of

GRID = list(itertools.product(MODES, [1, 2, 3], [1, 2]))
RESULTS = {"y", "h", "c"}


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded_cudnn")
    with tarfile.open(Path(__file__).parent / "fixtures" / "recorded_cudnn.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize(("mode", "layers", "directions"), GRID)
class TestCudnnRecorded(CommonTFLayerTest):
    @pytest.fixture(autouse=True)
    def _bind(self, mode, layers, directions, recordings, rng, ie_device, precision):
        self.check = partial(self._test, ie_device=ie_device, precision=precision)
        self.folder = recordings / f"{mode}_{layers}_{directions}"
        saved = dict(np.load(self.folder / "network.npz"))
        self.params, self.regions = saved["params"], saved["regions"]
        # It only spells the operations. Its own weights and reference assume the layout that is under test.
        self.net = Network(rng, mode, layers, directions, int(saved["width"]), int(saved["hidden"]))

    def check_run(self, kind, **attributes):
        if not (self.folder / f"{kind}.npz").exists():
            pytest.skip("the archive holds only layouts: run tools/record_cudnn.py on an NVIDIA GPU")
        saved = dict(np.load(self.folder / f"{kind}.npz"))
        feed = {name: value for name, value in saved.items() if name not in RESULTS}
        inputs = self.net.inputs(lengths="lengths" in feed)
        if not attributes.get("time_major", True):
            inputs = {name: (dtype, shape[1::-1] + shape[2:]) for name, (dtype, shape) in inputs.items()}
        self.check(
            graph_of(partial(self.net.build, params=self.params, **attributes), inputs),
            self.net.structure(padded="lengths" in feed),
            feeds=[feed],
            reference=lambda _: {name: saved[name] for name in RESULTS & saved.keys()},
        )

    def test_full_rows(self):
        self.check_run("full")

    def test_lengths(self):
        self.check_run("ragged")

    def test_batch_major(self):
        self.check_run("batch_major", time_major=False)

    def test_a_row_without_steps(self):
        self.check_run("empty_row")

    def test_size_and_canonical_parts(self):
        """TensorFlow copies each part to or from the region that cuDNN names."""
        parts = [self.params[start:][: rows * columns].reshape(rows, columns) for start, rows, columns in self.regions]
        weights, biases = parts[: len(parts) // 2], [bias.ravel() for bias in parts[len(parts) // 2 :]]

        def by_name(weights, biases):
            return {f"part{index}": part for index, part in enumerate(weights + biases)}

        def build(params):
            joined = self.net.join(weights, biases)
            return {"size": self.net.size(), "joined": joined, **by_name(*self.net.cut(params))}

        self.check(
            graph_of(build, {"params": (np.float32, [None])}),
            Structure(),
            feeds=[{"params": self.params}],
            reference=lambda _: (
                {"size": np.int32([self.params.size]), "joined": self.params} | by_name(weights, biases)
            ),
        )
