"""The plugin's exceptions."""

from collections.abc import Mapping
from typing import TypeVar

_Choice = TypeVar("_Choice")


class Error(Exception):
    """A problem that the user can cure. The message names the cause and the cure."""


class Refusal(Exception):
    """Why a recurrence stays as it is. It ends up in the report and never reaches the caller."""


class OtherCell(Refusal):
    """The recurrence is no near miss, but plainly another kind of cell."""


class InternalError(Error):
    """A bug in the plugin, in work that the results depend on. Its cause has the traceback."""


def one_of(choices: Mapping[str, _Choice], name: str, what: str) -> _Choice:
    if name not in choices:
        raise Error(f"unknown {what} {name!r}; choose from {', '.join(choices)}")
    return choices[name]
