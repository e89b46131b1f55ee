"""The plugin's exceptions."""


class Error(Exception):
    """A problem that the user can cure. The message names the cause and the cure."""


class Refusal(Exception):
    """Why a recurrence stays as it is. It ends up in the report and never reaches the caller."""


class OtherCell(Refusal):
    """The recurrence is no near miss, but plainly another kind of cell."""


class InternalError(Error):
    """A bug in the plugin, in work that the results depend on. Its cause has the traceback."""
