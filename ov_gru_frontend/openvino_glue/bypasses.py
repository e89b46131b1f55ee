"""Notices that `ovc` or `ov.convert_model` has finished without a step that the plugin waits for.

The library is loaded in the middle of such a conversion, too late to wrap it. Only a profile function sees a running
frame return. It is set for one thread, and only until the step comes, which takes a few calls.
"""

import sys
import traceback
from dataclasses import dataclass
from types import FrameType

_CONVERTER = "openvino.tools.ovc"  # mirrored in native/python_host.cpp


def running_conversion() -> FrameType | None:
    """The frame that converts for `ovc` or `ov.convert_model`, if either has led to this call. It saves nothing."""
    callers = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    own = (frame for frame in callers if frame.f_globals.get("__package__") == _CONVERTER)
    frames = [frame for frame in own if frame.f_code.co_name != "<module>"]
    return next(iter(frames[-2:]), None)


def await_step(missed: Exception) -> None:
    """Raises `missed` if the running conversion succeeds before `step_came`. A user's profiler takes precedence."""
    if (conversion := running_conversion()) and sys.getprofile() is None:
        sys.setprofile(_Watch(conversion, missed))


def step_came() -> None:
    if isinstance(sys.getprofile(), _Watch):
        sys.setprofile(None)


@dataclass(frozen=True)
class _Watch:
    conversion: FrameType
    missed: Exception

    def __call__(self, frame: FrameType, event: str, result: object) -> None:
        if frame is self.conversion and event == "return":
            sys.setprofile(None)
            if result is not None:  # as it is after an exception
                raise self.missed
