"""Runs one command and prints its result."""

import argparse
import traceback
from collections.abc import Callable
from typing import Any, TextIO

from ..checking.verdict import Verification
from ..commands.benchmarking import Benchmark, benchmark
from ..commands.converting import CheckFailed, Conversion, convert
from ..commands.inspection import inspect
from ..commands.verification import verify
from ..errors import Error, InternalError
from ..openvino_glue.library import extension_path
from .json_report import as_json
from .progress import showing_progress
from .status import Status
from .tables import as_text, plain

REPORT_IT = "If the file is sound, run again with --verbose and report a bug."
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "benchmark": benchmark,
    "convert": convert,
    "inspect": inspect,
    "path": extension_path,
    "verify": verify,
}
_VERDICTS = {"match": Status.OK, "mismatch": Status.CHECK_FAILED, "unverified": Status.UNVERIFIED}


def run(arguments: argparse.Namespace, messages: TextIO) -> Status:
    """Results go to standard output. Progress and errors go to `messages`."""
    options = {key: value for key, value in vars(arguments).items() if key not in ("command", "json", "verbose")}
    result, problem = None, None
    try:
        with showing_progress(messages, verbose=arguments.verbose):
            result = _FUNCTIONS[arguments.command](**options)
        status = _status_of(result)
    except CheckFailed as error:
        result, problem = error.conversion, str(error)
        status = (
            Status.INTERNAL_ERROR if options["strict"] and result.faults else _status_of(result) or Status.CHECK_FAILED
        )
    except InternalError as error:
        if arguments.verbose:
            traceback.print_exc(file=messages)
        problem, status = str(error), Status.INTERNAL_ERROR
    except Error as error:
        problem, status = str(error), Status.BAD_INPUT
    except Exception as error:
        if arguments.verbose:
            traceback.print_exc(file=messages)
        first_line = "".join(str(error).splitlines()[:1])
        problem = f"{options.get('model', 'path')}: unexpected {type(error).__name__} ({first_line}). {REPORT_IT}"
        status = Status.INTERNAL_ERROR
    for fault in getattr(result, "faults", ()) if arguments.verbose else ():
        print(*map(plain, fault.traceback.splitlines()), sep="\n", file=messages)
    return finish(arguments, messages, result, problem, status)


def finish(arguments: argparse.Namespace, messages: TextIO, result: Any, problem: str | None, status: Status) -> Status:
    if arguments.json:
        print(as_json(arguments.command, status, result, problem), flush=True)
    elif result is not None:
        print(as_text(result), flush=True)
    if problem:
        print(f"ov-gru: error: {plain(problem)}", file=messages, flush=True)
    return status


def _status_of(result: object) -> Status:
    match result:
        case Conversion(verification=Verification(verdict=verdict)) | Verification(verdict=verdict):
            return _VERDICTS[verdict]
        case Benchmark(agree=False):
            return Status.CHECK_FAILED
    return Status.OK
