"""What a saved IR must hold, checked on its XML."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import openvino as ov
from defusedxml import ElementTree

import ov_gru_frontend

from .settings import core_for

FORWARD, REVERSE, BIDIRECTIONAL = "forward", "reverse", "bidirectional"
KINDS = ("GRU", "LSTM", "RNN")


@dataclass(frozen=True)
class Structure:
    """A `ref_net`. Counts include the bodies of loops and branches; None accepts any count."""

    sequences: list[str] | None = field(default_factory=list)  # the direction of each sequence operation, in any order
    cells: int | None = 0  # operations for a single step
    loops: int | None = 0  # Loop and TensorIterator
    scanned: bool = False  # the kernel target runs `loops` as scans, and is tested too
    others: Mapping[str, int] = field(default_factory=dict)  # any other operation's count
    native: bool = True  # the CPU device runs each sequence operation on its RNN primitive
    kernel_only: bool = False  # the standard target leaves `sequences` as loops; the kernel target is tested too
    replaceable: bool = True  # the kernel's library takes the recurrent nodes: their weights are constant, and not f64
    reason: str | None = None  # a pattern that the reason for some refusal must match
    kind: str = "GRU"  # that of `sequences` and `cells`
    beside: Mapping[str, list[str]] = field(default_factory=dict)  # the directions of the other kinds' sequences

    @property
    def needs_the_kernel(self):
        return self.kernel_only or self.scanned

    def directions(self, target):
        """Those that each sequence operation must have, unless `others` counts it."""
        wanted = {} if self.sequences is None else dict.fromkeys(KINDS, ()) | {self.kind: self.sequences}
        wanted |= self.beside
        if target == "kernel" or self.kernel_only:
            wanted |= dict.fromkeys(KINDS if target == "kernel" else [self.kind], ())
        return {f"{kind}Sequence": sorted(own) for kind, own in wanted.items() if f"{kind}Sequence" not in self.others}

    def counts(self, target):
        """The number of nodes that each operation must have."""
        wanted = {operation: len(own) for operation, own in self.directions(target).items()}
        wanted |= {"GRUCell": 0, f"{self.kind}Cell": self.cells, "Loop": self.loops, **self.others}
        if target == "kernel":
            if self.scanned:  # a body may hold a known cell
                wanted |= {"Loop": 0, f"{self.kind}Cell": 0}
            elif self.cells != 0:  # a single step may be a cell or a kernel
                wanted[f"{self.kind}Cell"] = None
            elif self.sequences is not None:
                wanted["GRUKernel"] = sum(map(_passes, [self.sequences, *self.beside.values()]))
        elif self.kernel_only:
            wanted["Loop"] = None
            if self.kind != "GRU":  # OpenVINO may find one in the loop's body
                wanted[f"{self.kind}Cell"] = None
        return {operation: count for operation, count in wanted.items() if count is not None}

    def passes(self, target):
        """The number of one-way runs that sequence operations make."""
        return sum(map(_passes, self.directions(target).values()))


def _passes(directions):
    return len(directions) + directions.count(BIDIRECTIONAL)


def as_structure(ref_net):
    """Takes a Structure, a mapping from operation to count, or a graph whose nodes have a `kind` and a `type`."""
    if isinstance(ref_net, Structure):
        return ref_net
    if ref_net is None:
        ref_net = {}
    elif hasattr(ref_net, "nodes"):
        ref_net = Counter(node["type"] for _, node in ref_net.nodes(data=True) if node.get("kind") == "op")
    elif not isinstance(ref_net, Mapping):
        raise TypeError(f"ref_net must be None, a Structure, a mapping or a graph, not {type(ref_net).__name__}")
    return Structure(sequences=None, cells=None, loops=None, others=ref_net)


def check_ir(root, structure, target, ir_version):
    if ir_version is not None and root.get("version") != str(ir_version):
        raise AssertionError(f"expected IR version {ir_version}, found {root.get('version')}")

    found = _operations(root)
    found["Loop"] += found["TensorIterator"]
    programs = ";".join(data.get("layers") for data in root.iterfind(".//layer[@type='GRUKernel']/data"))
    found["GRUKernel"] = len(re.findall(r"\b(gru|lstm|rnn) ", programs))  # one node may hold several
    wrong = [
        f"expected {count} {operation}, found {found[operation]}"
        for operation, count in structure.counts(target).items()
        if found[operation] != count
    ]
    if target == "kernel" and structure.scanned and not re.search(r"\bscan ", programs):
        wrong.append("expected a scan, found none")
    if wrong:
        raise AssertionError("; ".join(wrong))

    for operation, wanted in structure.directions(target).items():
        directions = sorted(data.get("direction") for data in root.iterfind(f".//layer[@type='{operation}']/data"))
        if directions != wanted:
            raise AssertionError(f"expected directions {wanted}, found {directions} for {operation}")


def check_native(compiled, structure, target):
    """A sequence operation that the CPU device's primitive cannot take silently becomes a loop again."""
    passes = structure.passes("kernel" if target == "library" else target)
    nested = structure.loops != 0 or structure.others.get("If")  # the runtime model does not show what a body runs
    if nested or not (structure.native and passes):
        return
    found = Counter(node.get_rt_info()["layerType"].astype(str) for node in compiled.get_runtime_model().get_ops())
    if found["RNNSeq"] < passes or found["TensorIterator"]:
        raise AssertionError(
            f"expected {passes} native RNNSeq at run time, "
            f"found {found['RNNSeq']} and {found['TensorIterator']} TensorIterator"
        )


def check_reason(xml_path, structure, target):
    if not structure.reason or (structure.needs_the_kernel and target == "kernel"):
        return
    reasons = [finding.reason for finding in ov_gru_frontend.fuse(core_for(target).read_model(xml_path)).refused]
    if not any(re.search(structure.reason, reason) for reason in reasons):
        raise AssertionError(f"expected a refusal that matches {structure.reason!r}, found {reasons}")


def check_replaced(xml_path, root, structure):
    """The kernel's library leaves a node that it cannot take without a word. Returns how many it has taken."""
    as_read = xml_path.with_stem(f"{xml_path.stem}_as_read")  # in XML, bodies are as easy to search as the rest
    ov.save_model(core_for("library").read_model(xml_path), as_read, compress_to_fp16=False)
    operations = _operations(ElementTree.parse(as_read).getroot())
    wanted, found = _replaceable_nodes(root, structure), operations["GRUKernel"]
    if found != wanted:
        raise AssertionError(f"expected the kernel's library to replace {wanted} nodes, and it replaced {found}")
    return found


def _replaceable_nodes(root, structure):
    operations = _operations(root)
    return (
        sum(operations[f"{kind}Sequence"] + operations[f"{kind}Cell"] for kind in KINDS) if structure.replaceable else 0
    )


def _operations(root):
    return Counter(layer.get("type") for layer in root.iter("layer"))
