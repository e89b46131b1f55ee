"""Reads OpenVINO's error messages."""

import re
from typing import NamedTuple

from .library import check_release

_NOISE = re.compile(
    "Check '|Exception from |FrontEnd API failed|Converting input model|Model wasn't fully|Summary:"
    "|-- Conversion is failed|To facilitate"
)
_DAMAGED_VARIABLES = re.compile("entry bounds|Cannot find requested variable|bundle entry|data size isn't equal")
_OWN_REFUSAL = re.compile(r"^(?:Cudnn|GRUBlock|LSTMBlock|Var)\w+ '.*': .*", re.MULTILINE)


class Failure(NamedTuple):
    """Why a frontend could not load or convert a model."""

    unknown_operations: list[str]
    failed_operations: list[str]
    has_damaged_variables: bool
    own_refusal: str | None  # by one of the plugin's translators, which names the cure


def read_failure(error: Exception) -> Failure:
    check_release()
    text = str(error)
    refusal = _OWN_REFUSAL.search(text)
    return Failure(
        _listed_after("No conversion rule found for operations", text),
        _listed_after("Conversion is failed for", text),
        _DAMAGED_VARIABLES.search(text) is not None,
        refusal[0] if refusal else None,
    )


def _listed_after(heading: str, text: str) -> list[str]:
    match = re.search(f"{heading}: (.*)", text)
    return [name.strip() for name in match[1].split(",")] if match else []


def cause(error: Exception) -> str:
    """An OpenVINO error without its source positions and links."""
    lines = [line.strip(" -") for line in str(error).splitlines() if line.strip() and not _NOISE.match(line)]
    text = re.sub(r"\[TensorFlow Frontend\] (?i:internal error: )?", "", " ".join(lines) or str(error))
    return text if len(text) <= 500 else f"{text[:500]}..."
