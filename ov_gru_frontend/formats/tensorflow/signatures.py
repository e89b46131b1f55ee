"""Chooses a model's signature, and reads its names."""

from collections.abc import Iterable, Mapping
from typing import Any

from ...errors import Error
from ..selection import unknown_name
from .outline import CALLS, Outline, with_port


def signature_names(meta_graph: Any) -> list[str]:
    return sorted(name for name in meta_graph.signature_def if not name.startswith("__saved_model_"))  # init and train


def choose_meta_graph(meta_graphs: Iterable[Any], signature: str | None) -> Any:
    return max(meta_graphs, key=lambda meta: (signature in signature_names(meta), meta.meta_info_def.tags == ["serve"]))


def choose_signature(names: list[str], wanted: str | None) -> str | None:
    if wanted is not None and wanted not in names:
        raise unknown_name("signature", wanted, names)
    if wanted is None and len(names) > 1 and "serving_default" not in names:
        raise Error(f"it has the signatures {', '.join(map(repr, names))}. Choose one with --signature.")
    return wanted or ("serving_default" if "serving_default" in names else next(iter(names), None))


def served_signatures(meta_graph: Any, wanted: str | None) -> list[Any]:
    """Without a default one, OpenVINO takes them all."""
    names = signature_names(meta_graph)
    return [meta_graph.signature_def[name] for name in {wanted or "serving_default"}.intersection(names) or names]


def check_signature(meta_graph: Any, wanted: str | None, outline: Outline) -> None:
    """Raises Error unless one signature of dense tensors is served, or none is needed."""
    if (name := choose_signature(signature_names(meta_graph), wanted)) is None:
        if outline.with_op(*CALLS) and not outline.with_op("MatMul", "While", "LoopCond"):
            raise Error("it has no signature. Save it again with `signatures=`, or with Keras's `model.export`.")
        return
    for infos in (meta_graph.signature_def[name].inputs, meta_graph.signature_def[name].outputs):
        if others := [key for key, info in infos.items() if not info.name]:
            raise Error(f"the signature's {min(others)!r} is sparse or ragged. Export one that has only dense tensors.")


def initialisers(meta_graph: Any) -> tuple[str, ...]:
    signature = meta_graph.signature_def.get("__saved_model_init_op")
    return () if signature is None else tuple(info.name for info in signature.outputs.values())


def named_tensors(sides: Iterable[Mapping[str, Any]], outline: Outline) -> dict[str, str]:
    """Of one side of each signature. A map has no order, so the tensors come in the graph's, as from `ovc`."""
    tensors = {name: with_port(info.name) for infos in sides for name, info in infos.items() if info.name}
    position = {name: index for index, name in enumerate(outline.nodes)}

    def order(item: tuple[str, str]) -> tuple[int, int, str]:
        node, _, port = item[1].rpartition(":")
        return position.get(node, 0), int(port), item[0]

    return dict(sorted(tensors.items(), key=order))
