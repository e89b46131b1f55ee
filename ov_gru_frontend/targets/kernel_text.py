"""Spells a program as the attributes of a GRUKernel. docs/operations.md has the grammar."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial, reduce

from ..layers.sizes import ZERO, Atom, Size
from ..layers.tensors import Base, Constant, Layer, Result, Tensor, Weights, known_by
from .kernel_weights import Places


class Text:
    def __init__(
        self,
        layers: Sequence[Layer],
        outputs: Sequence[Tensor],
        places: Mapping[Weights, Places],
        inputs: Iterable[Base] = (),
    ) -> None:
        """Any other inputs follow those that are given."""
        self._places = places
        self._numbers = {layer: number for number, layer in enumerate(layers)}
        self._names: dict[Base | Tensor | Size | str, str] = {}
        self._counts = dict.fromkeys("knv", 0)
        self.statements: list[str] = []
        self.inputs: dict[Base, str] = {}  # each with its declaration

        conditions = sorted({pair for output in outputs for pair in output.conditions})
        self._known = known_by(conditions)
        for base in (*inputs, *(own.base for layer in layers for own in layer.reads()), *(own.base for own in outputs)):
            if not isinstance(base, Constant):
                self._base(base)
        for atom in self._known:
            self._base(atom.place[0])
        pairs = ((self._size(size), self._size(wanted)) for size, wanted in conditions)
        for size, wanted in dict.fromkeys(pair for pair in pairs if pair[0] != pair[1]):
            self.statements.append(f"require {size}={wanted}")

        for layer in layers:
            settings = {"from": "+".join(map(self._tensor, layer.sources))} if layer.sources else {}
            settings |= {key: self._setting(own) for key, own in layer.settings.items()}
            settings |= {key: self._tensor(own) for key, own in layer.operands.items()}
            settings |= places[layer.weights] if layer.weights else {}
            if layer.body:
                body = Text(layer.body.layers, layer.body.outputs, places, layer.body.inputs)
                self.statements += [" ".join(["body", *body.inputs.values()]), *body.statements]
                self.statements.append(" ".join(["end", *body.outputs]))
            self.statements.append(" ".join([layer.kind, *(f"{key}={word}" for key, word in settings.items())]))
        self.outputs: list[str] = [*map(self._tensor, outputs)]

    def _setting(self, setting: object) -> str:
        if isinstance(setting, tuple):
            return ",".join(map(self._setting, setting))
        return self._size(setting) if isinstance(setting, Size) else str(setting)

    def _defined(self, kind: str, letter: str, definition: str) -> str:
        if (key := f"{kind} {definition}") not in self._names:
            self._names[key] = name = f"{letter}{self._counts[letter]}"
            self._counts[letter] += 1
            self.statements.append(f"{kind} {name}={definition}")
        return self._names[key]

    def _base(self, base: Base) -> str:
        if isinstance(base, Constant):
            return self._defined("constant", "k", f"{self._places[base]['C']} size={len(base.array)}")
        if isinstance(base, Result) and base.layer in self._numbers:
            return f"{base.name}{self._numbers[base.layer]}"
        if base not in self._names:
            self._names[base] = name = f"x{len(self.inputs)}"
            shape = [size.given(self._known) for size in base.shape]
            self.inputs[base] = "[" + ",".join("?" if size.fixed is None else str(size.fixed) for size in shape) + "]"
            for axis, size in enumerate(shape):
                self._names.setdefault(size, f"{name}.{axis}")
        return self._names[base]

    def _tensor(self, tensor: Tensor) -> str:
        name, own = self._base(tensor.base), tensor.given(self._known)
        if own.offset == ZERO and own.is_in_order() and own.shape == Tensor.of(own.base).given(self._known).shape:
            return name
        shape, strides = (",".join(map(self._size, sizes)) for sizes in (own.shape, own.strides))
        offset = "" if own.offset == ZERO else f" offset={self._size(own.offset)}"
        return self._defined("view", "v", f"{name} shape={shape} strides={strides}{offset}")

    def _size(self, size: Size) -> str:
        size = size.given(self._known)
        if size.fixed is not None or size in self._names:
            return self._names[size] if size.atoms else str(size.fixed)
        factors = [*map(self._atom, size.atoms), *[str(size.factor)] * (size.factor != 1)]
        return reduce(partial(self._computed, "times"), factors)

    def _atom(self, atom: Atom) -> str:
        if (size := Size(1, (atom,))) not in self._names:
            self._names[size] = (
                reduce(partial(self._computed, atom.operator), map(self._size, atom.operands))
                if atom.operands
                else f"{self._base(atom.place[0])}.{atom.place[1]}"
            )
        return self._names[size]

    def _computed(self, operator: str, a: str, b: str) -> str:
        return self._defined("size", "n", f"{operator}:{a},{b}")
