"""Runs a command in a child process.

TensorFlow, protobuf and OpenVINO log straight to standard error, do not notice Ctrl-C while they work, and can crash on
a damaged file. Seen from outside, their logs can be dropped, and an interrupt or a crash ends with one line and leaves
no scratch files.
"""

import argparse
import contextlib
import ctypes
import io
import os
import signal
import sys
import tempfile
from pathlib import Path
from typing import NoReturn

from .running import REPORT_IT, finish, run
from .status import Status

_INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_PR_SET_PDEATHSIG = 1


def supervised(arguments: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory(prefix="ov-gru-") as scratch:
        child = os.fork()
        if child == 0:
            _work(arguments, scratch)
        for number in _INTERRUPTS:
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, lambda number, _: _forward(number, child))
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if code >= 0:
        return code
    if -code in (*_INTERRUPTS, signal.SIGPIPE):
        if -code != signal.SIGPIPE:
            print("\n" * sys.stderr.isatty() + "ov-gru: interrupted", file=sys.stderr)
        return 128 - code
    cause = "was killed, perhaps for lack of memory" if -code == signal.SIGKILL else "crashed inside a library"
    problem = f"{arguments.model}: the work {cause} ({signal.Signals(-code).name}). {REPORT_IT}"
    return finish(arguments, sys.stderr, None, problem, Status.INTERNAL_ERROR)


def _forward(number: int, child: int) -> None:
    with contextlib.suppress(ProcessLookupError):  # a terminal signals the child too
        os.kill(child, number)


def _work(arguments: argparse.Namespace, scratch: str) -> NoReturn:
    status = Status.INTERNAL_ERROR
    try:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
        if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        tempfile.tempdir = scratch
        os.environ.update(KERAS_BACKEND="tensorflow", CUDA_VISIBLE_DEVICES="")  # TensorFlow is only the reference
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        messages = os.fdopen(os.dup(2), "w", errors="backslashreplace")
        if not arguments.verbose:
            with Path(os.devnull).open("w") as nowhere:
                os.dup2(nowhere.fileno(), 2)
        status = run(arguments, messages)
    finally:
        os._exit(status)
