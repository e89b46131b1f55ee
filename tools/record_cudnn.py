"""Records real cuDNN on seeded networks, as the archive that test_cudnn_recorded.py holds the plugin to.

cuDNN is called directly, with the settings of TensorFlow's kernel (cudnn_rnn_ops.cc, cuda_dnn.cc). The weights are one
flat draw of the size that cuDNN asks for, so nothing that is recorded depends on the plugin's idea of their layout.

It needs an NVIDIA GPU and PyTorch with cuDNN 9. PyTorch only loads the library and holds the memory. With --layout-only
it needs just the library, and records where each weight lies but no results.
"""

import argparse
import ctypes
import itertools
import tempfile
from collections.abc import Iterator
from ctypes import byref, c_float, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from fixture_archive import pack
from numpy.typing import NDArray

ARCHIVE = Path(__file__).resolve().parents[1] / "tests" / "layer_tests" / "fixtures" / "recorded_cudnn.tar.xz"

Arrays = dict[str, NDArray[Any]]

# cuDNN's enumerations. A mode also has its number of gates.
MODES = {"gru": (3, 3), "lstm": (2, 4), "rnn_tanh": (1, 1), "rnn_relu": (0, 1)}
FLOAT, DOUBLE, HALF = 0, 1, 2
TIME_MAJOR, BATCH_MAJOR = 0, 2  # both unpacked
STANDARD_ALGORITHM, LINEAR_INPUT, DOUBLE_BIAS = 0, 0, 2
FMA_MATH = 3  # no TF32, which keeps only three digits

ITEM_SIZES = {FLOAT: 4, DOUBLE: 8, HALF: 2}
# Input width, units, batch, steps. They differ within a set, so that no two axes can stand in for each other.
SIZES = [(2, 3, 4, 5), (5, 2, 3, 4), (3, 4, 2, 5), (4, 3, 5, 2), (1, 2, 3, 6)]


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
        self._handle: object = ctypes.create_string_buffer(1 << 16)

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

    def _describe_network(self, net: Network, data_type: int, padded: bool = False) -> c_void_p:
        dropout, rnn = self._create("DropoutDescriptor"), self._create("RNNDescriptor")
        self._call("SetDropoutDescriptor", dropout, self._handle, c_float(0), None, c_size_t(0), c_uint64(0))
        kind = STANDARD_ALGORITHM, MODES[net.mode][0], DOUBLE_BIAS, net.directions - 1, LINEAR_INPUT
        arithmetic = data_type, DOUBLE if data_type == DOUBLE else FLOAT, FMA_MATH
        sizes = net.width, net.hidden, net.hidden, net.layers  # a projection to all units is none
        self._call("SetRNNDescriptor_v8", rnn, *kind, *arithmetic, *sizes, dropout, int(padded))
        return rnn

    def _create(self, kind: str) -> c_void_p:
        created = c_void_p()
        self._call(f"Create{kind}", byref(created))
        return created

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._library, f"cudnn{name}")(*arguments):
            raise RuntimeError(f"cudnn{name}: {self._library.cudnnGetErrorString(status).decode()}")


class CudnnOnGpu(Cudnn):
    def __init__(self) -> None:
        import torch

        self._device = torch.cuda.get_device_name()
        super().__init__("libcudnn.so.9")
        self._handle = self._create("")

    def origin(self) -> str:
        return f"{super().origin()} on {self._device}"

    def run(self, net: Network, params: NDArray[Any], feed: Arrays, time_major: bool, training: bool) -> Arrays:
        """Takes and returns tensors in TensorFlow's shapes. Like its kernel, it hands over their memory as it is."""
        import torch

        x = feed["x"]
        steps, batch = x.shape[:2] if time_major else x.shape[1::-1]
        lengths = feed.get("lengths", np.full(batch, steps, np.int32))
        rnn = self._describe_network(net, FLOAT, padded=not (time_major and all(lengths == steps)))
        x_form = self._describe_sequence(steps, lengths, net.width, time_major)
        y_form = self._describe_sequence(steps, lengths, net.directions * net.hidden, time_major)
        state_form = self._describe_state(net, batch)

        work, reserve = c_size_t(), c_size_t()
        self._call("GetRNNTempSpaceSizes", self._handle, rnn, int(training), x_form, byref(work), byref(reserve))
        arrays = feed | {"lengths": lengths, "params": params}
        memory = {name: torch.tensor(value, device="cuda") for name, value in arrays.items()}
        shapes = {"y": (*x.shape[:2], net.directions * net.hidden)}
        shapes |= {name: feed[f"{name}0"].shape for name in "hc" if f"{name}0" in feed}
        # NaN shows what cuDNN leaves unwritten, or reads before it writes.
        memory |= {name: torch.full(shape, torch.nan, device="cuda") for name, shape in shapes.items()}
        scratch = [torch.full([size.value], 255, dtype=torch.uint8, device="cuda") for size in (work, reserve)]

        def at(name: str) -> c_void_p:
            return c_void_p(memory[name].data_ptr() if name in memory else None)

        sequences = at("lengths"), x_form, at("x"), y_form, at("y")
        states = state_form, at("h0"), at("h"), state_form, at("c0"), at("c")
        spaces = *sized(memory["params"]), *sized(scratch[0]), *sized(scratch[1])
        self._call("RNNForward", self._handle, rnn, int(training), *sequences, *states, *spaces)
        torch.cuda.synchronize()
        return {name: memory[name].cpu().numpy() for name in shapes}

    def _describe_sequence(self, steps: int, lengths: NDArray[Any], width: int, time_major: bool) -> c_void_p:
        form, layout = self._create("RNNDataDescriptor"), TIME_MAJOR if time_major else BATCH_MAJOR
        sizes = steps, len(lengths), width, integers(*lengths)
        self._call("SetRNNDataDescriptor", form, FLOAT, layout, *sizes, byref(c_float(0)))
        return form

    def _describe_state(self, net: Network, batch: int) -> c_void_p:
        form, shape = self._create("TensorDescriptor"), integers(net.layers * net.directions, batch, net.hidden)
        self._call("SetTensorNdDescriptor", form, FLOAT, 3, shape, integers(batch * net.hidden, net.hidden, 1))
        return form


def integers(*values: int) -> "ctypes.Array[c_int]":
    return (c_int * len(values))(*values)


def sized(tensor: Any) -> tuple[c_size_t, c_void_p]:
    return c_size_t(tensor.nbytes), c_void_p(tensor.data_ptr())


def distinct(rng: np.random.Generator, shape: tuple[int, ...], bound: float = 1) -> NDArray[Any]:
    """On a grid, which packs well."""
    grid = np.arange(-bound * 2048, bound * 2048) / 2048
    return rng.choice(grid[grid != 0], shape, replace=False).astype(np.float32)


def feeds(rng: np.random.Generator, net: Network, batch: int, steps: int) -> Iterator[tuple[str, Arrays]]:
    for kind in ("full", "ragged", "batch_major", "empty_row"):
        state = (net.layers * net.directions, batch, net.hidden)
        feed = {name: distinct(rng, state) for name in (["h0", "c0"] if net.mode == "lstm" else ["h0"])}
        feed["x"] = distinct(rng, (steps, batch, net.width))
        if kind != "full":
            lengths = [0 if kind == "empty_row" else 1, steps, *rng.integers(1, steps + 1, batch - 2)]
            feed["lengths"] = rng.permutation(lengths).astype(np.int32)
        if kind == "batch_major":
            feed = {name: value if name == "lengths" else value.swapaxes(0, 1).copy() for name, value in feed.items()}
        yield kind, feed


def draw_params(cudnn: CudnnOnGpu, net: Network, feed: Arrays, rng: np.random.Generator) -> NDArray[Any]:
    """Draws until every part shows in the results. A dead ReLU would hide a misplaced one."""

    def results(params: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate([value.ravel() for value in cudnn.run(net, params, feed, True, False).values()])

    for _ in range(100):
        params = distinct(rng, (cudnn.buffer_size(net),), 0.75)
        expected, places = results(params), np.arange(params.size)
        parts = ((start <= places) & (places < start + rows * columns) for start, rows, columns in cudnn.regions(net))
        if all(np.abs(results(np.where(part, -params, params)) - expected).max() > 2e-3 for part in parts):
            return params
    raise RuntimeError(f"some part of {net} never shows in its results")


def record_layout(cudnn: Cudnn, net: Network, params: NDArray[Any], folder: Path) -> None:
    folder.mkdir()
    np.savez(folder / "network.npz", params=params, regions=cudnn.regions(net), width=net.width, hidden=net.hidden)


def record(cudnn: CudnnOnGpu, net: Network, batch: int, steps: int, folder: Path, rng: np.random.Generator) -> None:
    runs = dict(feeds(rng, net, batch, steps))
    params = draw_params(cudnn, net, runs["full"], rng)
    record_layout(cudnn, net, params, folder)
    for kind, feed in runs.items():
        results, in_training = (cudnn.run(net, params, feed, kind != "batch_major", flag) for flag in (False, True))
        for name, value in results.items():  # Keras always sets is_training, and the plugin ignores it
            np.testing.assert_allclose(in_training[name], value, 1e-5, 1e-5, err_msg=f"{net}, {kind}, training")
        np.savez(folder / f"{kind}.npz", **feed, **results)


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
    parser.add_argument("archive", nargs="?", type=Path, default=ARCHIVE)
    parser.add_argument("--layout-only", metavar="LIBRARY", help="the path of libcudnn.so.8 or libcudnn.so.9")
    options = parser.parse_args()
    archive, library = options.archive, options.layout_only
    cudnn, rng = Cudnn(library) if library else CudnnOnGpu(), np.random.default_rng(0)
    require_no_gaps(cudnn)
    grid = itertools.product(MODES, [1, 2, 3], [1, 2])
    with tempfile.TemporaryDirectory() as scratch:
        for (mode, layers, directions), (width, hidden, batch, steps) in zip(grid, itertools.cycle(SIZES)):
            net = Network(mode, layers, directions, width, hidden)
            folder = Path(scratch, f"{mode}_{layers}_{directions}")
            if isinstance(cudnn, CudnnOnGpu):
                record(cudnn, net, batch, steps, folder, rng)
            else:
                record_layout(cudnn, net, distinct(rng, (cudnn.buffer_size(net),), 0.75), folder)
        Path(scratch, "origin.txt").write_text(f"{cudnn.origin()}\n")
        archive.write_bytes(pack(Path(scratch)))
    print(f"Recorded {cudnn.origin()} in {archive} ({archive.stat().st_size // 1024} KiB)")


if __name__ == "__main__":
    main()
