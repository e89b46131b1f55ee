"""The `ov-gru` command."""

import sys

from .arguments import parse
from .running import run
from .supervisor import supervised


def main() -> int:
    arguments = parse(sys.argv[1:])
    return run(arguments, sys.stderr) if arguments.command == "path" else supervised(arguments)
