"""The groups of OpenVINO's operations that several passes tell apart."""

LOOPS = frozenset({"Loop", "TensorIterator"})
CONVOLUTIONS = frozenset({"Convolution", "GroupConvolution"})
SEQUENCES = frozenset({"GRUSequence", "LSTMSequence", "RNNSequence"})
KERNELS = frozenset({"GRUKernel"})

# These move the elements of their first operand, and compute nothing.
RESHAPES = frozenset({"Reshape", "Squeeze", "Transpose", "Unsqueeze"})
SLICES = frozenset({"Slice", "StridedSlice"})
REVERSALS = frozenset({"Reverse", "ReverseSequence"})
LAYOUT = RESHAPES | SLICES

# The operands that may be the old state in a recurrent step, where it meets weights or a gate.
STATE_FACTORS = {"MatMul": (0,), "Multiply": (0, 1)}

REDUCTIONS = frozenset(
    f"Reduce{kind}" for kind in ("L1", "L2", "LogicalAnd", "LogicalOr", "Max", "Mean", "Min", "Prod", "Sum")
)
