"""Reads from the XML of an IR what must be known without OpenVINO."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from lxml import etree

ORIGIN = "ov_gru_made_from"  # a key in a model's run-time information
_BODIES = ("body", "then_body", "else_body")
_RUNS_OF_DASHES = re.compile(r"(<!--|-->)|-(?=-)")


@dataclass
class IrOutline:
    """A target for lxml's parser."""

    root: str | None = None
    layers: int = 0
    levels: int = 0  # of bodies within bodies
    has_weights: bool = False
    weights_size: int = 0  # of the .bin file that was saved with it
    origin: str | None = None
    _depth: int = 0

    @property
    def is_ir(self) -> bool:
        return self.root == "net"

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        tag = tag.rpartition("}")[2]
        if self.root is None:
            self.root = tag.lower()
        elif tag == "layer":
            self.layers += 1
            self.has_weights |= attributes.get("type") in ("Const", "Constant")
        elif tag in _BODIES:
            self._depth += 1
            self.levels = max(self.levels, self._depth)
        elif tag == "data" and all(re.fullmatch(r"\d{1,20}", attributes.get(key, "")) for key in ("offset", "size")):
            self.weights_size = max(self.weights_size, int(attributes["offset"]) + int(attributes["size"]))
        elif ORIGIN in (tag, attributes.get("name")):
            self.origin = attributes.get("value")

    def end(self, tag: str) -> None:
        self._depth -= tag.rpartition("}")[2] in _BODIES

    def close(self) -> None:
        """lxml calls it."""


def outline_of(xml: bytes) -> IrOutline:
    """OpenVINO's parser forgives much, and so must this one. It gets over all but a "--" in a comment by itself."""
    text, outline = _RUNS_OF_DASHES.sub(r"\1", xml.decode(json.detect_encoding(xml), "replace")), IrOutline()
    parser = etree.XMLParser(target=outline, recover=True, huge_tree=True, resolve_entities=False, encoding="utf-8")
    with suppress(etree.XMLSyntaxError):  # OpenVINO will say what is wrong
        etree.fromstring(text.encode(), parser)
    return outline
