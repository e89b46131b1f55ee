"""The parts of `InferRequest.infer` one by one: its handling of arguments, the call itself, and its results."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import openvino as ov
from numpy.typing import NDArray
from openvino._pyopenvino import InferRequest
from openvino.utils.data_helpers import OVDict, _data_dispatch

# Takes a request, {}, share_outputs and decode_strings.
infer_bound = InferRequest.infer


def arrays_in(inputs: Any, request: ov.InferRequest) -> dict[Hashable, NDArray[Any]]:
    """What the request would take the arguments for. It raises what a call would, and does not run."""
    tensors = _data_dispatch(request, inputs, is_shared=True)
    tensors = tensors if isinstance(tensors, dict) else {None: tensors}
    for key, tensor in tensors.items():
        if key is None:
            request.set_input_tensor(tensor)
        elif isinstance(key, int):
            request.set_input_tensor(key, tensor)
        else:
            request.set_tensor(key, tensor)
    return {key: tensor.data for key, tensor in tensors.items()}


class Keys(NamedTuple):
    ports: Sequence[ov.ConstOutput]
    places: dict[Hashable, int]


def keys_of(ports: Sequence[ov.ConstOutput]) -> Keys:
    named = ((key, place) for place, port in enumerate(ports) for key in (place, place - len(ports), *port.get_names()))
    return Keys(ports, dict(reversed([*named])))


class Results(OVDict):  # type: ignore[misc]
    """OpenVINO's own takes longer to make and to index than a small model takes to run."""

    __slots__ = ("_arrays", "_keys", "_names")

    def __init__(self, keys: Keys, arrays: list[NDArray[Any]]) -> None:
        self._keys, self._arrays, self._names = keys, arrays, None

    @property
    def _dict(self) -> dict[ov.ConstOutput, NDArray[Any]]:
        return dict(zip(self._keys.ports, self._arrays, strict=True))

    def __copy__(self) -> "Results":
        return Results(self._keys, self._arrays)

    def __getitem__(self, key: Any) -> NDArray[Any]:
        place = self._keys.places.get(key) if type(key) in (int, str) else None
        array: NDArray[Any] = super().__getitem__(key) if place is None else self._arrays[place]
        return array
