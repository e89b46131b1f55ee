"""Runs the layer test that docs/testing.md shows."""

from checkout import ROOT, blocks

_example = {"__name__": __name__}
exec(blocks(ROOT / "docs" / "testing.md", "python")[0], _example)

TestMyCell = _example["TestMyCell"]
