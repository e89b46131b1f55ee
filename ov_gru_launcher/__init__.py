"""Starts `ov-gru`. It lies outside the package, so that Ctrl-C is handled while that is imported, which takes long."""

import os
import signal


def main() -> int:
    if signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, _leave)
    from ov_gru_frontend import cli

    return cli.main()


def _leave(number: int, frame: object) -> None:
    """An exception could be swallowed by the import that it interrupts."""
    os.write(2, b"\n" * os.isatty(2) + b"ov-gru: interrupted\n")
    os._exit(128 + number)
