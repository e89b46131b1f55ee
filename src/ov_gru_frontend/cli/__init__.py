"""The `ov-gru` command."""

import argparse

from ..library import extension_path


def main() -> int:
    parser = argparse.ArgumentParser(prog="ov-gru")
    parser.add_subparsers(required=True).add_parser("path", help="print the extension library's path")
    parser.parse_args()
    print(extension_path())
    return 0
