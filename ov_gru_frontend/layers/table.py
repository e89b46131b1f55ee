"""The reader of each kind of term, by the name of its operation."""

from collections.abc import Callable

from ..terms.functions import ELEMENTWISE
from ..terms.term import Term
from . import contractions, convolutions, joins, lookup, maps, reductions, views, windows
from .reading import Reading
from .tensors import Tensor

READERS: dict[str, Callable[[Term, Reading], Tensor]] = {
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
