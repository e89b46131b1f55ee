"""Asks real cuDNN where each weight lies in its buffer, and writes the archive of test_cudnn_recorded.py.

cuDNN is called directly, with the settings of TensorFlow's kernel (cudnn_rnn_ops.cc, cuda_dnn.cc). It needs no GPU.
"""

import argparse
import ctypes
import itertools
import json
import tempfile
from ctypes import byref, c_float, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import NamedTuple

import numpy as np
from fixture_archive import pack
from numpy.typing import NDArray

ARCHIVE = Path(__file__).resolve().parents[1] / "tests" / "layer_tests" / "fixtures" / "recorded_cudnn.tar.xz"

# cuDNN's enumerations. A mode also has its number of gates.
MODES = {"gru": (3, 3), "lstm": (2, 4), "rnn_tanh": (1, 1), "rnn_relu": (0, 1)}
FLOAT, DOUBLE, HALF = 0, 1, 2
STANDARD_ALGORITHM, LINEAR_INPUT, DOUBLE_BIAS = 0, 0, 2
FMA_MATH = 3

ITEM_SIZES = {FLOAT: 4, DOUBLE: 8, HALF: 2}
SIZES = [(2, 3), (5, 2), (3, 4), (4, 3), (1, 2)]  # input width and units


class Network(NamedTuple):
    mode: str
    layers: int
    directions: int
    width: int
    hidden: int


class Cudnn:
    """What the library can say without a GPU. Descriptors are never freed, as the process is short."""

    def __init__(self, library: str) -> None:
        self._library = ctypes.CDLL(library)
        self._library.cudnnGetErrorString.restype = ctypes.c_char_p
        # A real handle takes a GPU. The layout's functions accept a blank one.
        self._handle = ctypes.create_string_buffer(1 << 16)

    def origin(self) -> str:
        parts = [c_int() for _ in range(3)]
        for index, part in enumerate(parts):
            self._call("GetProperty", index, byref(part))
        return "cuDNN " + ".".join(str(part.value) for part in parts)

    def buffer_size(self, net: Network, data_type: int = FLOAT) -> int:
        size = c_size_t()
        self._call("GetRNNWeightSpaceSize", self._handle, self._describe_network(net, data_type), byref(size))
        return size.value // ITEM_SIZES[data_type]

    def regions(self, net: Network, data_type: int = FLOAT) -> NDArray[np.int32]:
        """Offset, rows and columns of each canonical part, in TensorFlow's order: the matrices, then the biases."""
        item, rnn = ITEM_SIZES[data_type], self._describe_network(net, data_type)
        base = 1 << 32  # cuDNN only adds to this address
        buffer = c_size_t(self.buffer_size(net, data_type) * item), c_void_p(base)
        matrix, bias = ((self._create("TensorDescriptor"), c_void_p()) for _ in range(2))
        found = []
        for layer, part in itertools.product(range(net.layers * net.directions), range(2 * MODES[net.mode][1])):
            results = matrix[0], byref(matrix[1]), bias[0], byref(bias[1])
            self._call("GetRNNWeightParams", self._handle, rnn, layer, *buffer, part, *results)
            for tensor, start in (matrix, bias):
                shape, strides = (c_int * 3)(), (c_int * 3)()
                self._call("GetTensorNdDescriptor", tensor, 3, byref(c_int()), byref(c_int()), shape, strides)
                found.append([((start.value or 0) - base) // item, shape[1], shape[2]])
        return np.array(found[::2] + found[1::2], np.int32)

    def _describe_network(self, net: Network, data_type: int) -> c_void_p:
        dropout, rnn = self._create("DropoutDescriptor"), self._create("RNNDescriptor")
        self._call("SetDropoutDescriptor", dropout, self._handle, c_float(0), None, c_size_t(0), c_uint64(0))
        kind = STANDARD_ALGORITHM, MODES[net.mode][0], DOUBLE_BIAS, net.directions - 1, LINEAR_INPUT
        arithmetic = data_type, DOUBLE if data_type == DOUBLE else FLOAT, FMA_MATH
        sizes = net.width, net.hidden, net.hidden, net.layers  # a projection to all units is none
        self._call("SetRNNDescriptor_v8", rnn, *kind, *arithmetic, *sizes, dropout, 0)
        return rnn

    def _create(self, kind: str) -> c_void_p:
        created = c_void_p()
        self._call(f"Create{kind}", byref(created))
        return created

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._library, f"cudnn{name}")(*arguments):
            raise RuntimeError(f"cudnn{name}: {self._library.cudnnGetErrorString(status).decode()}")


def require_no_gaps(cudnn: Cudnn) -> None:
    """The recordings are small and f32. cuDNN might align the parts of other networks."""
    sizes = [(1, 1), (7, 7), (133, 128), (257, 1001)]
    for mode, layers, directions, size, data_type in itertools.product(MODES, [1, 2, 5], [1, 2], sizes, ITEM_SIZES):
        net = Network(mode, layers, directions, *size)
        offsets, rows, columns = cudnn.regions(net, data_type).T
        if [*offsets, cudnn.buffer_size(net, data_type)] != [0, *np.cumsum(rows * columns)]:
            raise RuntimeError(f"the parts of {net} do not lie end to end in type {data_type}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the path of libcudnn.so.8 or libcudnn.so.9")
    cudnn = Cudnn(parser.parse_args().library)
    require_no_gaps(cudnn)
    layouts = {}
    for kind, sizes in zip(itertools.product(MODES, [1, 2, 3], [1, 2]), itertools.cycle(SIZES)):
        net = Network(*kind, *sizes)
        layout = {"width": net.width, "hidden": net.hidden, "size": cudnn.buffer_size(net)}
        layouts["_".join(map(str, kind))] = layout | {"regions": cudnn.regions(net).tolist()}
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "layouts.json").write_text(json.dumps({"origin": cudnn.origin(), "layouts": layouts}))
        ARCHIVE.write_bytes(pack(Path(scratch)))
    print(f"Recorded {cudnn.origin()} in {ARCHIVE}")


if __name__ == "__main__":
    main()
