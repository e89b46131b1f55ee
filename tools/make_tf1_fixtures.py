"""Writes the layer tests' archive of graphs that only TensorFlow 1.15 can write.

micromamba create -p .venv-tf1 -c conda-forge python=3.7 pip
.venv-tf1/bin/pip install tensorflow==1.15.5 "protobuf<3.21"
.venv-tf1/bin/python tools/make_tf1_fixtures.py
"""

import sys
import tempfile
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import tensorflow as tf
from fixture_archive import pack

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "layer_tests"))
from models.session_export import export_from_session
from models.tf1_catalogue import ARCHIVE, CATALOGUE


def kits():
    rnn = tf.contrib.rnn
    cells = {
        "gru": rnn.GRUCell,
        "block": rnn.GRUBlockCell,
        "cudnn_compatible": tf.contrib.cudnn_rnn.CudnnCompatibleGRUCell,
        "lstm": rnn.LSTMCell,
        "lstm_block": rnn.LSTMBlockCell,
        "rnn": rnn.BasicRNNCell,
    }
    return {
        **{name: SimpleNamespace(rnn=rnn, seq2seq=tf.contrib.seq2seq, Cell=cell) for name, cell in cells.items()},
        "keras": tf.keras.layers,
    }


def write_entry(name, entry, folder):
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    draw_weight = {
        "blank": lambda shape: np.full(shape, np.nan, np.float32),
        "random": lambda shape: entry.scenario.weight(rng, shape),
        "initialised": None,
    }[entry.weights]
    folder.mkdir()
    with tf.keras.backend.learning_phase_scope(0):
        export_from_session(entry.scenario, kits()[entry.kit], folder / entry.file, draw_weight)


def main():
    if not tf.__version__.startswith("1.15."):
        sys.exit(f"This needs TensorFlow 1.15, not {tf.__version__}.\n\n{__doc__}")
    tf.logging.set_verbosity(tf.logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        for name, entry in CATALOGUE.items():
            print(name, flush=True)
            write_entry(name, entry, Path(scratch, name))
        ARCHIVE.write_bytes(pack(Path(scratch)))
    print(f"Wrote {len(CATALOGUE)} models to {ARCHIVE} ({ARCHIVE.stat().st_size // 1024} KiB)")


if __name__ == "__main__":
    main()
