"""Records what cuDNN computes for a flat buffer of weights, as the fixture of test_cudnn_recorded.py.

It needs Linux, an NVIDIA GPU and PyTorch for CUDA. cuDNN is called through ctypes, with the settings of TensorFlow's
kernel (cudnn_rnn_ops.cc, cuda_dnn.cc): the standard algorithm, two biases, no TF32, a padding fill of 0, and states
described as a packed [L·D, N, H]. PyTorch lends the library, device memory and a second opinion.
"""

import argparse
import ctypes
import itertools
import json
from ctypes import byref, c_float, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

RECORDING = Path(__file__).resolve().parents[1] / "tests" / "layer_tests" / "fixtures" / "recorded_cudnn.npz"

# cuDNN's enumerations.
MODES = {"gru": 3, "lstm": 2, "rnn_tanh": 1, "rnn_relu": 0}
FLOAT, STANDARD_ALGORITHM, LINEAR_INPUT, INFERENCE, DOUBLE_BIAS, FMA_MATH = 0, 0, 0, 0, 2, 3
TIME_MAJOR_PADDED, TIME_MAJOR_PACKED, BATCH_MAJOR_PADDED = 0, 1, 2

SIZES = [(2, 3), (5, 2), (3, 4), (4, 3), (1, 2)]  # input width and units
STEPS, BATCH = 5, 4
POISON = 777.0  # outputs start as this, so that what cuDNN leaves unwritten shows

Array = NDArray[np.float32]


class Network(NamedTuple):
    mode: str
    layers: int
    directions: int
    width: int
    hidden: int

    @property
    def key(self) -> str:
        return "_".join(map(str, self))


class Call(NamedTuple):
    lengths: list[int] | None  # None is CudnnRNN, which takes none
    time_major: bool = True
    nan_in_padding: bool = False


CALLS = {
    "full": Call(None),
    "ragged": Call([3, 5, 1, 4]),
    "ragged_nan": Call([3, 5, 1, 4], nan_in_padding=True),
    "short": Call([2, 3, 1, 3]),
    "batch_major": Call([5, 5, 5, 5], time_major=False),
    "batch_major_ragged": Call([3, 5, 1, 4], time_major=False),
    "zero_row": Call([3, 0, 5, 2]),
    "batch_major_zero_row": Call([0, 5, 2, 0], time_major=False),
}


class Cudnn:
    """Descriptors are never freed, as the process is short."""

    def __init__(self) -> None:
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
        torch.nn.GRU(2, 2).cuda()(torch.zeros(1, 1, 2, device="cuda"))  # loads the library
        mapped = Path("/proc/self/maps").read_text().splitlines()
        self._library = ctypes.CDLL(next(line.split()[-1] for line in mapped if "/libcudnn.so" in line))
        self._library.cudnnGetErrorString.restype = ctypes.c_char_p
        self._handle = self._create("")

    def describe(self, net: Network, padded: bool) -> tuple[c_void_p, int]:
        """The network's descriptor, and the number of values in its buffer."""
        dropout, rnn, size = self._create("DropoutDescriptor"), self._create("RNNDescriptor"), c_size_t()
        self._call("SetDropoutDescriptor", dropout, self._handle, c_float(0), None, c_size_t(0), c_uint64(0))
        kind = STANDARD_ALGORITHM, MODES[net.mode], DOUBLE_BIAS, net.directions - 1, LINEAR_INPUT
        sizes = net.width, net.hidden, net.hidden, net.layers  # a projection to all units is none
        self._call("SetRNNDescriptor_v8", rnn, *kind, FLOAT, FLOAT, FMA_MATH, *sizes, dropout, int(padded))
        self._call("GetRNNWeightSpaceSize", self._handle, rnn, byref(size))
        return rnn, size.value // 4

    def forward(self, net: Network, call: Call, params: Array, x: Array, h0: Array, c0: Array) -> dict[str, Array]:
        """Takes the tensors that TensorFlow's operation gets. Their memory goes to cuDNN as it is."""
        lengths = call.lengths or [STEPS] * BATCH
        padded = not (call.time_major and min(lengths) == STEPS)  # TensorFlow's ShouldUsePaddedIO
        rnn, size = self.describe(net, padded)
        if size != params.size:
            raise RuntimeError(f"the buffer has {params.size} values, and cuDNN wants {size}")
        layout = (TIME_MAJOR_PADDED if call.time_major else BATCH_MAJOR_PADDED) if padded else TIME_MAJOR_PACKED
        x_data, y_data = (self._sequence(layout, width, lengths) for width in (net.width, net.directions * net.hidden))
        state, work, reserve = self._create("TensorDescriptor"), c_size_t(), c_size_t()
        shape, strides = (net.layers * net.directions, BATCH, net.hidden), (BATCH * net.hidden, net.hidden, 1)
        self._call("SetTensorNdDescriptor", state, FLOAT, 3, _ints(*shape), _ints(*strides))
        self._call("GetRNNTempSpaceSizes", self._handle, rnn, INFERENCE, x_data, byref(work), byref(reserve))

        written = (work.value // 4 + 1,), (*x.shape[:2], net.directions * net.hidden), h0.shape, h0.shape
        space, y, h, c = (torch.full(shape, POISON, device="cuda") for shape in written)
        w, given_x, given_h, given_c, counts = map(_on_gpu, (params, x, h0, c0, np.int32(lengths)))
        sequences = _at(counts), x_data, _at(given_x), y_data, _at(y)
        states = state, _at(given_h), _at(h), state, _at(given_c), _at(c)
        spaces = c_size_t(4 * size), _at(w), work, _at(space), c_size_t(0), None
        torch.cuda.synchronize()
        self._call("RNNForward", self._handle, rnn, INFERENCE, *sequences, *states, *spaces)
        torch.cuda.synchronize()
        return _results(net, y, h, c)

    def _sequence(self, layout: int, width: int, lengths: list[int]) -> c_void_p:
        data = self._create("RNNDataDescriptor")
        self._call("SetRNNDataDescriptor", data, FLOAT, layout, STEPS, BATCH, width, _ints(*lengths), byref(c_float(0)))
        return data

    def _create(self, kind: str) -> c_void_p:
        created = c_void_p()
        self._call(f"Create{kind}", byref(created))
        return created

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._library, f"cudnn{name}")(*arguments):
            raise RuntimeError(f"cudnn{name}: {self._library.cudnnGetErrorString(status).decode()}")


def _ints(*values: int) -> ctypes.Array[c_int]:
    return (c_int * len(values))(*values)


def _on_gpu(array: NDArray[np.generic]) -> torch.Tensor:
    return torch.from_numpy(np.ascontiguousarray(array)).cuda()


def _at(tensor: torch.Tensor) -> c_void_p:
    return c_void_p(tensor.data_ptr())


def _results(net: Network, *tensors: torch.Tensor) -> dict[str, Array]:
    names = "yhc" if net.mode == "lstm" else "yh"
    return {name: tensor.cpu().numpy() for name, tensor in zip(names, tensors, strict=False)}


def by_torch(net: Network, params: Array, x: Array, h0: Array, c0: Array) -> dict[str, Array]:
    """PyTorch's own call of cuDNN on the same buffer, which would show a slip in the calls above."""
    kind, both_ways = {"gru": torch.nn.GRU, "lstm": torch.nn.LSTM}.get(net.mode, torch.nn.RNN), net.directions == 2
    layer = kind(net.width, net.hidden, net.layers, bidirectional=both_ways).cuda()
    shapes = [weight.detach() for weight in layer._flat_weights]  # the buffer overrides their values
    tensors = _on_gpu(x), shapes, 4, _on_gpu(params), _on_gpu(h0), _on_gpu(c0) if net.mode == "lstm" else None
    settings = MODES[net.mode], net.hidden, 0, net.layers, False, 0.0, False, both_ways, [], None
    return _results(net, *torch._cudnn_rnn(*tensors, *settings))


def networks() -> list[Network]:
    kinds = itertools.product(MODES, [1, 2, 3], [1, 2])
    small = [Network(*kind, *sizes) for kind, sizes in zip(kinds, itertools.cycle(SIZES))]
    return small + [Network(mode, 2, 2, 17, 33) for mode in MODES]


def draw(rng: np.random.Generator, shape: int | tuple[int, ...], bound: float = 1) -> Array:
    return rng.uniform(-bound, bound, shape).astype(np.float32)


def draw_inputs(rng: np.random.Generator, net: Network, call: Call) -> list[Array]:
    x, states = draw(rng, (STEPS, BATCH, net.width)), draw(rng, (2, net.layers * net.directions, BATCH, net.hidden))
    if call.nan_in_padding:
        x[np.arange(STEPS)[:, None] >= call.lengths] = np.nan
    return [value if call.time_major else np.ascontiguousarray(value.swapaxes(0, 1)) for value in (x, *states)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", nargs="?", type=Path, default=RECORDING, help="default: the fixture")
    output = parser.parse_args().output
    cudnn, rng, nets = Cudnn(), np.random.default_rng(0), networks()
    buffers = {net: draw(rng, cudnn.describe(net, False)[1], min(0.8, 1.5 / np.sqrt(net.hidden))) for net in nets}
    arrays = {f"{net.key}|params": params for net, params in buffers.items()}
    calls, gaps = [], []
    for (name, call), net in itertools.product(CALLS.items(), nets):
        x, h0, c0 = draw_inputs(rng, net, call)
        results = cudnn.forward(net, call, buffers[net], x, h0, c0)
        if call.lengths is None:
            other = by_torch(net, buffers[net], x, h0, c0)
            gaps += [np.abs(other[port] - value).max() for port, value in results.items()]
        given = {"x": x, "h0": h0} | ({"c0": c0} if net.mode == "lstm" else {})
        arrays |= {f"{net.key}|{name}|{port}": value for port, value in (given | results).items()}
        calls.append({"net": net, "key": net.key, "call": name, "lengths": call.lengths, "time_major": call.time_major})
    origin = f"cuDNN {torch.backends.cudnn.version()} on {torch.cuda.get_device_name()}"
    np.savez_compressed(output, index=json.dumps({"origin": origin, "poison": POISON, "calls": calls}), **arrays)
    print(f"Recorded {len(calls)} calls of {origin} in {output}. PyTorch's own calls differ by {np.max(gaps):.1e}")


if __name__ == "__main__":
    main()
