"""tf.contrib.cudnn_rnn layers, as TensorFlow 1.15 saves them. tools/make_cudnn_fixtures.py wrote the archive."""

import tarfile
from pathlib import Path

import numpy as np
import pytest
from common.structure import BIDIRECTIONAL, FORWARD, Structure
from common.tf_layer_test_class import CommonTFLayerTest
from models.cudnn import BATCH_AXES, recorded_reference

STRUCTURES = {
    "gru": Structure([BIDIRECTIONAL] * 2),
    "lstm": Structure([], others={"LSTMSequence": 4}),
    "gru_lengths": Structure([FORWARD] * 3),
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("contrib_cudnn")
    with tarfile.open(Path(__file__).parent / "fixtures" / "contrib_cudnn.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


class TestCudnnContrib(CommonTFLayerTest):
    @pytest.mark.parametrize("file", ["model.pb", "model.meta", "saved_model"])
    @pytest.mark.parametrize("name", STRUCTURES)
    @pytest.mark.in_turn("file")
    def test_layer(self, name, file, models, ie_device, precision):
        port = "" if file == "saved_model" else ":0"
        feed, results = (
            {key + port: value for key, value in np.load(models / name / arrays).items()}
            for arrays in ("feed.npz", "results.npz")
        )
        self._test(
            models / name / file,
            STRUCTURES[name],
            ie_device,
            precision,
            feeds=[feed],
            batch_axes=BATCH_AXES,
            reference=recorded_reference([(feed, results)]),
            output_names=list(results) if file == "model.meta" else None,
        )
