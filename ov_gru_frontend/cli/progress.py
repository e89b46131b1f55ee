"""Shows the step that a command is at, once the command has taken long enough to wonder."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from .tables import plain

_PATIENCE = 1.5  # seconds
_ERASE_LINE = "\r\x1b[K"


class _Progress(logging.Handler):
    """On a terminal, one line that is redrawn. Elsewhere, one line for each step."""

    def __init__(self, stream: TextIO, verbose: bool) -> None:
        super().__init__()
        self._stream, self._start = stream, time.monotonic()
        self._patience, self._redraws = 0 if verbose else _PATIENCE, stream.isatty() and not verbose
        self._step = self._shown = ""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.DEBUG:  # details, such as a step that was refused
            print(*map(plain, record.getMessage().split("\n")), sep="\n    ", file=self._stream, flush=True)
        else:
            self._step = plain(record.getMessage())
            self.draw()

    def draw(self) -> None:
        elapsed = time.monotonic() - self._start
        if elapsed < self._patience or (self._step == self._shown and not self._redraws):
            return
        self._shown = self._step
        line = f"[{elapsed:3.0f} s] {self._step}"
        print(_ERASE_LINE + line if self._redraws else f"{line}\n", end="", file=self._stream, flush=True)

    def erase(self) -> None:
        if self._redraws and self._shown:
            print(_ERASE_LINE, end="", file=self._stream, flush=True)


@contextmanager
def showing_progress(stream: TextIO, *, verbose: bool) -> Iterator[None]:
    progress, done = _Progress(stream, verbose), threading.Event()

    def tick() -> None:
        while not done.wait(0.5):
            progress.draw()

    ticker, log = threading.Thread(target=tick), logging.getLogger("ov_gru_frontend")
    level = log.level
    log.addHandler(progress)
    log.setLevel(logging.DEBUG if verbose else logging.INFO)
    ticker.start()
    try:
        yield
    finally:
        done.set()
        ticker.join()
        progress.erase()
        log.removeHandler(progress)
        log.setLevel(level)
