"""Finds the network in a training graph, among its input pipeline, losses, statistics and optimiser."""

import re
from collections.abc import Collection, Iterable, Iterator

from ..formats.tensorflow.ends import FEEDERS, GRADIENT, SHAPE_READERS, entries, gives_result
from ..formats.tensorflow.outline import VARIABLES, Node, Outline, producer
from ..graph.walk import reachable

RECURRENT_OPS = (
    *("LoopCond", "While", "StatelessWhile"),
    *("GRUBlockCell", "LSTMBlockCell", "BlockLSTM", "BlockLSTMV2", "CudnnRNN", "CudnnRNNV2", "CudnnRNNV3"),
)
_LOSS = re.compile(r"(Sparse)?SoftmaxCrossEntropyWithLogits|CTCLoss(V2)?")
_PRODUCT = re.compile(r"(Batch)?MatMul(V\d)?|Einsum|Conv[23]D|DepthwiseConv2dNative")
_PARSER = re.compile(r"Parse\w*Example(V2)?|DecodeCSV")
_OF_SIZES_ALONE = {*SHAPE_READERS, "TensorArraySizeV3", "Fill", "ZerosLike", "OnesLike", "RandomUniform"}
_PROBABILITIES = {"Softmax", "LogSoftmax", "Sigmoid"}
# What may follow the last layer and still be part of the network.
_HEAD = {
    *_PROBABILITIES,
    *("Add", "AddN", "AddV2", "BiasAdd", "Mul", "RealDiv"),
    *("Elu", "Exp", "LeakyRelu", "Relu", "Relu6", "Selu", "Softplus", "Tanh"),
    *("Cast", "ConcatV2", "ExpandDims", "Identity", "Pack", "Reshape", "Squeeze", "StridedSlice", "Transpose"),
    *("ReverseSequence", "ReverseV2", "TensorArrayGatherV3", "TensorListStack"),
}


def has_loss(outline: Outline) -> bool:
    return any(_LOSS.fullmatch(node.op) for node in outline.nodes.values())


class Network:
    """A layer multiplies data by weights. What no layer reads is a label, and the scores lie behind the last layers."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        sources = entries(outline)
        self._data = self._fed_by(node.name for node in sources if node.op != "PlaceholderWithDefault")
        for holders in (VARIABLES, ["Const"]):  # the latter in a frozen graph
            stored = {node.name for node in outline.with_op(*holders)}
            self._of_weights = self._fed_by(stored) - self._data
            if layers := [node for node in outline.nodes.values() if self._is_layer(node)]:
                break
        operands = [tensor for node in layers for tensor in node.inputs if producer(tensor) in self._of_weights]
        self._weights = outline.upstream(operands) & stored
        self._layers = set(self._outside_loops({node.name for node in layers}))
        self._before = outline.upstream(tensor for name in self._layers for tensor in outline.nodes[name].inputs)
        read = {tensor for name in self._before | self._layers for tensor in outline.nodes[name].inputs}
        sources += [node for node in outline.nodes.values() if _PARSER.fullmatch(node.op)]
        self._labelled = self._fed_by(
            reader.name
            for source in sources
            for reader in self._readers(source.name)
            if any(producer(tensor) == source.name and tensor not in read for tensor in reader.inputs)
        )
        self._loss_scopes = {name.rpartition("/")[0] for name in self._labelled} - {
            name.rpartition("/")[0] for name in ("", *self._before, *self._layers)
        }

    def outputs(self) -> list[str]:
        """The scores of each head, and the last states where the first are fed."""
        last = [name for name in self._outline.nodes if name in self._layers and name not in self._before]
        scores = self._best(end for layer in last for end in self._scores_behind(layer))
        needed = self._outline.upstream(f"{name}:0" for name in scores)
        return [*map(self._result_of, dict.fromkeys([*scores, *map(self._end_of, self._fed_states(needed))]))]

    def inputs(self, outputs: Iterable[str], fed: Collection[str]) -> list[str]:
        """Those that the graph makes itself: one tower's share of a batch, or a window of a built-in corpus."""
        outline = self._outline
        needed = outline.upstream(outputs, fed)
        read = {tensor for name in needed for tensor in outline.nodes[name].inputs}
        early = needed & self._data - outline.downstream([*self._layers, *(n.name for n in outline.with_op("Enter"))])
        queued = outline.downstream(node.name for node in outline.with_op(*FEEDERS))
        found = []
        for node in (node for node in outline.with_op("Split", "Slice", "StridedSlice") if node.name in early):
            if node.op == "Split" and outline.scalar(node.inputs[0]) == 0:
                shares = [tensor for tensor in read if producer(tensor) == node.name]
                found += shares if len(shares) == 1 < node.attribute("num_split").i else []
            elif node.op != "Split" and node.name in queued and producer(node.inputs[0]) not in self._data:
                found.append(f"{node.name}:0")
        return [tensor for tensor in found if tensor not in fed]

    def _readers(self, name: str) -> list[Node]:
        """The nodes of the forward pass that read its values."""
        consumers = dict.fromkeys(self._outline.consumers[name])
        return [node for node in consumers if node.op not in _OF_SIZES_ALONE and not GRADIENT.search(node.name)]

    def _result_of(self, name: str) -> str:
        """A block of cells gives its gates first, and h last."""
        read = (tensor for node in self._readers(name) for tensor in node.inputs if producer(tensor) == name)
        return max(read, default=f"{name}:0") if "Block" in self._outline.nodes[name].op else f"{name}:0"

    def _fed_by(self, names: Iterable[str]) -> set[str]:
        return reachable(names, lambda name: (node.name for node in self._readers(name)))

    def _outside_loops(self, layers: set[str]) -> Iterator[str]:
        """A loop's layers count as those of its results that are used."""
        nodes = self._outline.nodes
        in_loops = self._outline.downstream((node.name for node in self._outline.with_op("Enter")), ["Exit"])
        loops = {name for name in layers if nodes[name].op.endswith("While")}
        inside = reachable(layers & in_loops, lambda name: (n.name for n in self._readers(name) if name in in_loops))
        results = inside - in_loops | {node.name for name in loops for node in self._readers(name)}
        yield from layers - in_loops - loops
        yield from (name for name in results if any(map(gives_result, self._readers(name))))

    def _is_layer(self, node: Node) -> bool:
        has_weights = any(producer(tensor) in self._of_weights for tensor in node.inputs)
        return (
            node.name in self._data and has_weights and (node.op in RECURRENT_OPS or bool(_PRODUCT.fullmatch(node.op)))
        )

    def _scores_behind(self, layer: str) -> list[str]:
        head = reachable([layer], lambda name: (node.name for node in self._readers(name) if self._is_head(node)))
        probabilities = sorted(name for name in head if self._outline.nodes[name].op in _PROBABILITIES)
        return [self._end_of(name) for name in probabilities or [layer]]

    def _is_head(self, node: Node) -> bool:
        return node.op in _HEAD and node.name not in self._labelled

    def _end_of(self, name: str) -> str:
        """Follows the network for as long as there is one way on."""
        while True:
            readers = [node for node in self._readers(name) if gives_result(node)]
            ways = readers if len(readers) == 1 else [node for node in readers if node.op == "Identity"]
            if len(ways) != 1 or not self._is_head(ways[0]) or self._begins_loss(ways[0]):
                return name
            name = ways[0].name

    def _begins_loss(self, node: Node) -> bool:
        uses = {reader.op for reader in self._readers(node.name)}
        if node.op in ("Reshape", "Cast") and len(uses) == 1 and any("CrossEntropy" in op for op in uses):
            return True
        is_bias = node.op in ("Add", "AddV2", "BiasAdd")
        return uses == {"Log"} if is_bias else node.name.rpartition("/")[0] in self._loss_scopes

    def _best(self, ends: Iterable[str]) -> list[str]:
        """Less those that stop short of another's weights, and less the copies for other towers or for validation."""
        outline = self._outline
        random = {node.name for node in outline.with_op("RandomUniform")}
        scored = outline.upstream(f"{name}:0" for name in self._labelled)
        needs = {end: outline.upstream([f"{end}:0"]) for end in dict.fromkeys(ends)}
        alike: dict[frozenset[str], list[str]] = {}
        for end in sorted(needs, key=lambda end: (not random.isdisjoint(needs[end]), end not in scored)):
            alike.setdefault(frozenset(needs[end] & self._weights), []).append(end)
        best = set()
        for weights, (first, *others) in alike.items():
            if not any(weights < more for more in alike):
                layers = needs[first] & self._layers
                # The steps of an unrolled graph share layers, and copies do not.
                best |= {first, *(e for e in others if needs[e] & layers and (e in scored) == (first in scored))}
        return [end for end in needs if end in best]

    def _fed_states(self, needed: Collection[str]) -> Iterator[str]:
        """The ends of TF1's loop variables that begin with an input."""
        computed = self._fed_by(self._layers)
        for end in self._outline.with_op("Exit"):
            merge = self._outline.nodes[producer(self._outline.nodes[producer(end.inputs[0])].inputs[0])]
            start = producer(merge.inputs[0]) if merge.op == "Merge" else None
            if merge.name in needed and start in self._data and start not in computed and self._is_real(end):
                yield end.name

    def _is_real(self, node: Node) -> bool:
        element_type = self._outline.declared_type(node.name)
        return element_type is not None and bool(element_type.is_real())
