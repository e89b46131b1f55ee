"""The operations that TensorFlow may run from a file that is not trusted: they touch nothing but tensors."""

import re
from collections.abc import Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import op_def_registry

from ..files import untrusted
from .outline import CALLS, with_port
from .reach import called_functions

# These keep state, take text or call a function. Any other is harmless only if it does none of the three.
_KNOWN = re.compile(
    r"""(Stateful)?PartitionedCall|(Stateless)?(If|Case|While)|For|(Ref)?Enter|DeviceIndex
    |Variable(V2|Shape)?|VarHandleOp|VarIsInitializedOp|(Read|Assign|AssignAdd|AssignSub)VariableOp|DisableCopyOnRead
    |(Destroy)?TemporaryVariable|DestroyResourceOp|Resource(CountUpTo|StridedSliceAssign|(Sparse)?Apply\w+)
    |(Resource|Tensor)?(Gather|Scatter)\w*|TensorArray\w*|Stack(Push|Pop|Close)?(V2)?|MutexV2|(Consume)?MutexLock
    |Random(Uniform(Int)?|StandardNormal|Gamma|Poisson(V2)?|Shuffle)|(Parameterized)?TruncatedNormal|Multinomial
    |Rng(ReadAnd)?Skip|Stateful(RandomBinomial|StandardNormal|TruncatedNormal|Uniform)\w*|StatelessRandomGetAlg
    |(Anonymous)?(Mutable(Dense)?)?HashTable\w*|LookupTable\w+|InitializeTable(V2)?
    |Assert|CheckNumerics(V2)?|Print|PreventGradient|GuaranteeConst|DeepCopy|Empty
    |CudnnRNN\w*|Einsum|DataFormat\w+|_Fused\w+|RaggedTensorToTensor|\w+SetOperation
    |ImageProjectiveTransformV\d|ScaleAndTranslate|ExtractGlimpse(V2)?
    |AsString|String[A-Z]\w+|(Static)?Regex\w+|Unicode\w+|Substr|(Reduce|UnsortedSegment)Join|SparseCrossV2|Fingerprint
    |Decode(Wav|Raw|PaddedRaw|Base64|CSV|Png|Jpeg|Bmp|Gif|Image)|Parse\w*Example(V2)?|ParseTensor""",
    re.VERBOSE,
)
_CONSOLE = (b"stderr", b"stdout", b"log(info)", b"log(warning)", b"log(error)")


def is_harmless(operation: str) -> bool:
    """One that is not registered cannot run, unless it is a function's name."""
    if _KNOWN.fullmatch(operation) or (definition := op_def_registry.get(operation)) is None:
        return True
    takes_text = any(operand.type == tf.string.as_datatype_enum for operand in definition.input_arg)
    kinds = [attribute.type for attribute in definition.attr if not attribute.allowed_values.list.s]
    return not (definition.is_stateful or takes_text or any("string" in kind or "func" in kind for kind in kinds))


def check_harmless(graph_def: Any, checkpoint: str) -> None:
    """For a graph that holds only what is to run. `checkpoint` is the tensor that is fed the path of its weights."""
    for node in _nodes(graph_def, with_port(checkpoint) if checkpoint else None):
        stream = node.attr.get("output_stream")
        prints = node.op == "PrintV2" and (stream is None or stream.s in _CONSOLE)
        if not prints and not is_harmless(node.op):
            raise untrusted(f"the {node.op} operation {node.name!r}", "which TensorFlow would run")


def _nodes(graph_def: Any, checkpoint: str | None) -> Iterator[Any]:
    """All but those that restore from the model's own checkpoint."""

    def restores_from(node: Any, tensor: str | None) -> bool:
        return bool(node.input) and with_port(node.input[0]) == tensor

    others = []
    for node in graph_def.node:
        if node.op in CALLS and restores_from(node, checkpoint):
            for function in called_functions(graph_def, [node]):
                arguments = function.signature.input_arg if function.signature.name == node.attr["f"].func.name else ()
                path = with_port(arguments[0].name) if arguments else None
                yield from (n for n in function.node_def if n.op != "RestoreV2" or not restores_from(n, path))
        elif node.op != "RestoreV2" or not restores_from(node, checkpoint):
            others.append(node)
    yield from others
    yield from (node for function in called_functions(graph_def, others) for node in function.node_def)
