"""Reads OpenVINO's error messages."""

import re

_NOISE = re.compile(
    "Check '|Exception from |FrontEnd API failed|Converting input model|Model wasn't fully|Summary:"
    "|-- Conversion is failed|To facilitate"
)


def cause(error: Exception) -> str:
    """An OpenVINO error without its source positions and links."""
    lines = [line.strip(" -") for line in str(error).splitlines() if line.strip() and not _NOISE.match(line)]
    text = re.sub(r"\[TensorFlow Frontend\] (?i:internal error: )?", "", " ".join(lines) or str(error))
    return text if len(text) <= 500 else f"{text[:500]}..."
