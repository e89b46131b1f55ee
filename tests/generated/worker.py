"""Calls a function in another process, which may crash or hang."""

import multiprocessing
import traceback
from typing import NamedTuple


class Outcome(NamedTuple):
    failed: bool
    summary: str  # alike for failures of one kind
    detail: str = ""


class Worker:
    def __init__(self, seconds=120):
        self._seconds, self._process, self._pipe = seconds, None, None

    def __call__(self, function, *arguments):
        if self._process is None:
            context = multiprocessing.get_context("spawn")  # a fork would inherit OpenVINO's locks without its threads
            self._pipe, theirs = context.Pipe()
            self._process = context.Process(target=_serve, args=(theirs,), daemon=True)
            self._process.start()
            theirs.close()
        self._pipe.send((function, arguments))
        try:
            outcome = self._pipe.recv() if self._pipe.poll(self._seconds) else Outcome(True, "hang")
        except (EOFError, ConnectionError):
            outcome = Outcome(True, "crash")
        if outcome.failed:  # it may have spoilt memory that a later call would be blamed for
            self.close()
        return outcome

    def close(self):
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._process = None


def _serve(pipe):
    while True:
        function, arguments = pipe.recv()
        try:
            pipe.send(Outcome(False, function(*arguments)))
        except AssertionError as failure:
            pipe.send(Outcome(True, str(failure).partition(":")[0], str(failure)))
        except Exception as failure:
            pipe.send(Outcome(True, type(failure).__name__, traceback.format_exc()))
