"""Runs the layer test that docs/testing.md shows."""

import re
from pathlib import Path

_page = (Path(__file__).parents[2] / "docs/testing.md").read_text()
_example = {"__name__": __name__}
exec(re.search(r"```python\n(.*?)```", _page, re.DOTALL)[1], _example)

TestMyCell = _example["TestMyCell"]
