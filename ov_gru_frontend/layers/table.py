"""The reader of each kind of term, by the name of its operation."""

from collections.abc import Callable

from ..algebra.standardisation import standardisation_in
from ..errors import Refusal
from ..terms.functions import ELEMENTWISE
from ..terms.operations import Opaque
from ..terms.term import Term
from . import contractions, convolutions, joins, lookup, maps, reductions, views, windows
from .reading import Reading
from .tensors import Tensor

_MOST_AXES = 6  # a window needs up to two more, of the kernel's eight
_READERS: dict[str, Callable[[Term, Reading], Tensor]] = {
    "axes": views.read_axes,
    "broadcast": views.read_broadcast,
    "integers": views.read_integers,
    "pick": views.read_pick,
    "range": views.read_range,
    "reshape": views.read_reshape,
    "reverse": views.read_reverse,
    "slice": views.read_slice,
    "Broadcast": views.read_broadcast,
    "Reshape": views.read_reshape,
    "Tile": views.read_tile,
    "concat": joins.read_concat,
    "Pad": joins.read_pad,
    **dict.fromkeys([*ELEMENTWISE, "Atan"], maps.read_elementwise),
    "BatchNormInference": maps.read_batch_normalisation,
    "OneHot": maps.read_one_hot,
    "PRelu": maps.read_prelu,
    **dict.fromkeys(reductions.REDUCTIONS, reductions.read_reduction),
    "LogSoftmax": reductions.read_softmax,
    "MVN": reductions.read_standardisation,
    "NormalizeL2": reductions.read_unit_length,
    "Softmax": reductions.read_softmax,
    "TopK": reductions.read_top,
    "dot": contractions.read_dot,
    "Einsum": contractions.read_einsum,
    "MatMul": contractions.read_matmul,
    "Gather": lookup.read_lookup,
    "AvgPool": windows.read_pool,
    "Convolution": convolutions.read_convolution,
    "GroupConvolution": convolutions.read_convolution,
    "ConvolutionBackpropData": convolutions.read_transposed_convolution,
    "GroupConvolutionBackpropData": convolutions.read_transposed_convolution,
    "MaxPool": windows.read_pool,
}


def read_term(term: Term, reading: Reading) -> Tensor:
    if isinstance(term.op, Opaque) or term.op.name not in _READERS:
        raise Refusal("no layer computes it")
    if not reading.takes(term) or any(len(own.shape) > _MOST_AXES for own in (term, *term.args)):
        raise Refusal(f"no layer takes {term.type}")
    if found := standardisation_in(term):
        return reductions.standardised(found, len(term.shape), reading)
    return _READERS[term.op.name](term, reading)
