"""Notices that `ovc` or `ov.convert_model` has finished without a step that the plugin waits for.

The library is loaded in the middle of such a conversion, too late to wrap it. Only a profile function sees a running
frame return. It is set for one thread, and only until the step comes, which takes a few calls.
"""

import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType

import openvino as ov

_CONVERTER = "openvino.tools.ovc"  # mirrored in native/python_host.cpp


def running_conversion() -> FrameType | None:
    """The frame of `ovc` or `ov.convert_model`, if either has led to this call."""
    callers = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    frames = [frame for frame in callers if frame.f_globals.get("__package__") == _CONVERTER]
    return next((frame for frame in reversed(frames) if frame.f_code.co_name != "<module>"), None)


def await_step(missed: Callable[[], None]) -> None:
    """Calls `missed` if the running conversion succeeds before `step_came`. A user's profiler takes precedence."""
    if (conversion := running_conversion()) and sys.getprofile() is None:
        sys.setprofile(_Watch(conversion, missed))


def step_came() -> None:
    if isinstance(sys.getprofile(), _Watch):
        sys.setprofile(None)


@dataclass(frozen=True)
class _Watch:
    conversion: FrameType
    missed: Callable[[], None]

    def __call__(self, frame: FrameType, event: str, result: object) -> None:
        if frame is self.conversion and event == "return":
            sys.setprofile(None)
            if isinstance(result, ov.Model) or result == 0:  # `ovc` returns its exit code, and an exception None
                self.missed()
