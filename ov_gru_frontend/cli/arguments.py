"""The commands and their flags. A flag that `ovc` has too is spelled as there."""

import argparse
import ast
import importlib.metadata
import re
from collections.abc import Sequence
from typing import Any

import openvino as ov

from ..checking.running import PRECISIONS
from ..formats.table import READABLE
from ..targets.table import TARGETS
from ..weight_formats import WEIGHT_FORMATS

_EXIT_CODES = "exit codes: 0 done, 1 a check failed, 2 bad input, 3 TensorFlow cannot verify, 4 internal error"
_OUTSIDE_BRACKETS = re.compile(r",(?![^\[]*\])")


def parse(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="ov-gru", description="Converts TensorFlow GRU models into fast OpenVINO IR.", epilog=_EXIT_CODES
    )
    parser.add_argument(
        "--version", action=_Version, nargs=0, dest=argparse.SUPPRESS, help="print the version and exit"
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}."
        return commands.add_parser(name, help=summary, description=description, epilog=_EXIT_CODES, allow_abbrev=False)

    inspect = command("inspect", "list a model's inputs, outputs and recurrences, and tell which fuse")
    _add_model(inspect)

    convert = command("convert", "convert a model and save it as IR")
    _add_model(convert)
    add = convert.add_argument
    add("--output_model", metavar="PATH", help="the .xml file or its folder (default: the model's name, here)")
    add("--compress_to_fp16", type=_boolean, nargs="?", const=True, default=False, metavar="True|False",
        help="round the weights to f16, which halves the file (default: False)")  # fmt: skip
    add("--strict", action="store_true", help="fail if a GRU stays a loop, or on a hazard or a fault")
    add("--verify", action="store_true", help="fail unless the IR matches TensorFlow")

    verify = command("verify", "compare OpenVINO's results with TensorFlow's")
    _add_model(verify)
    verify.add_argument("ir", nargs="?", metavar="IR", help="the .xml file to check (default: a fresh conversion)")
    _add_device(verify)
    verify.add_argument("--seed", type=int, default=0, help="for the generated inputs (default: 0)")
    verify.add_argument("--tolerance", type=float, help="absolute and relative (default: 1e-4 in f32)")

    benchmark = command("benchmark", "time the fused model beside stock OpenVINO's")
    _add_model(benchmark)
    _add_device(benchmark)
    benchmark.add_argument("--seconds", type=float, default=2.0, help="how long to measure (default: 2)")

    path = command("path", "print an extension library's path, for `ovc --extension` or a Core")
    path.add_argument("--target", choices=list(TARGETS), default="standard", help="what the library converts to")
    _add_weight_format(path)
    path.add_argument("--json", action="store_true", help="print JSON")
    path.set_defaults(verbose=False)
    arguments, rest = parser.parse_known_args(words)
    if arguments.command == "verify" and arguments.ir is None and rest and not rest[0].startswith("-"):
        arguments.ir = rest.pop(0)  # argparse gives up on an optional positional at the first flag
    if rest:
        commands.choices[arguments.command].error(f"unrecognized arguments: {' '.join(rest)}")
    return arguments


def _add_model(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=READABLE)
    add("--input", type=_inputs, metavar="NAME[SHAPE],...", help="inputs and shapes; an inner tensor cuts the graph")
    add("--output", type=_names, metavar="NAME,...", help="outputs; an inner tensor cuts the graph")
    add("--freeze", action=_Freeze, metavar="NAME=VALUE", help="make an input a constant; may be repeated")
    add("--signature", metavar="NAME", help="of a SavedModel (default: serving_default)")
    add("--target", choices=list(TARGETS), default="standard", help="kernel is faster, but needs the plugin to run")
    _add_weight_format(parser)
    add("--stateful", action="store_true", help="take a sequence in chunks, and keep its past as state")
    add("--explicit_state", action="store_true", help="as --stateful, with an input and an output for each state")
    add("--allow_code", action="store_true", help="run code that a Keras file holds, such as Lambda layers")
    add("--json", action="store_true", help="print the result as JSON")
    add("--verbose", action="store_true", help="show each stage, refused steps, the libraries' logs, and tracebacks")


def _add_weight_format(parser: argparse.ArgumentParser) -> None:
    text = "of the recurrences; bf16 and int8 need --target kernel (default: f32)"
    parser.add_argument("--weight_format", type=str.lower, choices=list(WEIGHT_FORMATS), default="f32", help=text)


def _add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", type=str.upper, default="CPU", help="an OpenVINO device (default: CPU)")
    parser.add_argument("--precision", type=str.lower, choices=PRECISIONS, default="f32", help="(default: f32)")
    parser.add_argument("--data", metavar="FILE.npz", help="one array for each input (default: seeded inputs)")


def _inputs(text: str) -> list[tuple[Any, ...]]:
    inputs = []
    for item in _OUTSIDE_BRACKETS.split(text):
        match = re.fullmatch(r"\s*([^\[\]]*?)\s*(\[(?:[\d\s,?.]|-1\b)*\])?\s*", item)
        try:
            if match is None or not item.strip():
                raise ValueError
            shape = ov.PartialShape(match[2].replace(" ", "")) if match[2] else None
        except (ValueError, RuntimeError, IndexError):
            raise argparse.ArgumentTypeError(f"cannot read {item!r}; write it as x[1,?,40],lengths[1]") from None
        inputs.append(tuple(part for part in (match[1] or None, shape) if part is not None))
    return inputs


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"expected True or False, not {text!r}")
    return text.lower() == "true"


class _Freeze(argparse.Action):
    def __call__(self, parser: Any, namespace: argparse.Namespace, text: Any, option_string: Any = None) -> None:
        for item in _OUTSIDE_BRACKETS.split(text) if "[[" not in text else [text]:
            name, _, value = item.rpartition("=")
            try:
                parsed = ast.literal_eval(re.sub("(?i)true|false", lambda word: word[0].title(), value.strip()))
            except (ValueError, SyntaxError):
                name = ""
            if not name:
                raise argparse.ArgumentError(self, f"cannot read {item!r}; write training=False, rate=1 or h=[0,0]")
            namespace.freeze = {**(namespace.freeze or {}), name.strip(): parsed}


class _Version(argparse.Action):
    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, option_string: Any = None) -> None:
        try:
            version = importlib.metadata.version("ov-gru-frontend")
        except importlib.metadata.PackageNotFoundError:
            version = "(not installed)"
        print(f"ov-gru {version}, OpenVINO {ov.get_version()}")
        parser.exit()
