"""Exit codes. docs/commands.md lists them, and they keep their meaning in every release."""

import enum


class Status(enum.IntEnum):
    OK = 0
    CHECK_FAILED = 1
    BAD_INPUT = 2  # as argparse has it
    UNVERIFIED = 3
    INTERNAL_ERROR = 4
