"""What a term does: a leaf, a normal form that `views` or `arithmetic` builds, or one of OpenVINO's own operations."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Self

from ..openvino_glue.nodes import OPSET
from .functions import Fn
from .term import Integer, Operation


@dataclass(frozen=True)
class Constant(Operation):
    """The term holds its array."""

    arities = (0,)


@dataclass(frozen=True)
class Variable(Operation):
    """What changes between a loop's iterations."""

    arities = (0,)


@dataclass(frozen=True)
class Opaque(Operation):
    """An output that cannot be recomputed: an input, a random number, a loop, a type that numpy lacks."""

    kind: str  # of its node
    folds = False

    @property
    def name(self) -> str:
        return self.kind

    @property
    def is_random(self) -> bool:
        return self.kind in ("Multinomial", "RandomUniform")

    def __str__(self) -> str:
        return self.kind


@dataclass(frozen=True)
class Integers(Operation):
    """A scalar or a short vector, such as a shape."""

    values: tuple[Integer, ...]
    is_scalar: bool
    arities = (0,)


@dataclass(frozen=True)
class Range(Operation):
    """0, 1, … up to a length."""

    length: Integer
    arities = (0,)


@dataclass(frozen=True)
class Axes(Operation):
    """Transpose, Squeeze, Unsqueeze, and a Reshape that only adds or drops dimensions of 1."""

    layout: tuple[int | None, ...]  # for each new axis the old one, or None for a new dimension of 1
    arities = (1,)


@dataclass(frozen=True)
class Slice(Operation):
    """A range along one axis, by Python's rules: Split, VariadicSplit, Slice, StridedSlice."""

    axis: int
    start: Integer | None
    stop: Integer | None
    step: int = 1
    exact: bool = False  # its bounds are known to lie within the axis
    arities = (1,)


@dataclass(frozen=True)
class Pick(Operation):
    """One position along an axis, which goes."""

    axis: int
    position: Integer
    arities = (1,)


@dataclass(frozen=True)
class Reverse(Operation):
    """A whole axis or, with lengths as a second operand, the first lengths[i] positions of row i along `rows`."""

    axis: int
    rows: int | None = None
    arities = (1, 2)


@dataclass(frozen=True)
class Concat(Operation):
    axis: int


@dataclass(frozen=True)
class Broadcast(Operation):
    shape: tuple[Integer, ...]
    arities = (1,)


@dataclass(frozen=True)
class Reshape(Operation):
    shape: tuple[Integer | None, ...]  # one size may be None, for whatever is left
    arities = (1,)


@dataclass(frozen=True)
class Dot(Operation):
    """A contraction over these axes of its operands, as in `numpy.tensordot`: MatMul and Einsum."""

    left: tuple[int, ...]
    right: tuple[int, ...]
    arities = (2,)


@dataclass(frozen=True)
class Choose(Operation):
    """The second or the third operand, by the first, which is a scalar: If."""

    arities = (3,)


@dataclass(frozen=True)
class Native(Operation):
    """One output of an operation that has no normal form. Its attributes are OpenVINO's, and go back to it."""

    operation: str
    attributes: tuple[tuple[str, Hashable], ...] = ()
    opset: str = OPSET
    port: int = 0

    @classmethod
    def of(cls, operation: str, opset: str = OPSET, port: int = 0, /, **attributes: Hashable) -> Self:
        return cls(operation, tuple(sorted(attributes.items())), opset, port)

    @property
    def name(self) -> str:
        return str(self.operation)

    @property
    def native(self) -> str:
        return self.operation

    def attribute(self, name: str) -> Any:
        return dict(self.attributes).get(name)

    def with_attribute(self, name: str, value: Hashable) -> Self:
        return self.of(self.operation, self.opset, self.port, **{**dict(self.attributes), name: value})

    def __str__(self) -> str:
        settings = [f"{name}={value}" for name, value in (*self.attributes, *[("port", self.port)] * bool(self.port))]
        return f"{self.name}[{', '.join(settings)}]" if settings else self.name


@dataclass(frozen=True)
class Elementwise(Native):
    """Its operands are broadcast, as in numpy."""

    operation: Fn

    @property
    def fn(self) -> Fn:
        return self.operation
