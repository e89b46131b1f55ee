"""The commands and their flags. A flag that `ovc` has too is spelled as there."""

import argparse
import ast
import importlib.metadata
import json
import re
from collections.abc import Sequence
from typing import Any

import openvino as ov

from ..checking.running import PRECISIONS
from ..formats.table import READABLE
from ..targets.table import TARGETS
from ..weight_formats import WEIGHT_FORMATS

_EXIT_CODES = "exit codes: 0 done, 1 a check failed, 2 bad input, 3 not verified, 4 internal error"
_QUOTED = r'"(?:[^"\\]|\\.)*"'  # as in JSON
_SHAPE = re.compile(r"\[(?:[\d\s,?.]|-1\b)*\]")
_LAST_BRACKETS = re.compile(
    r"(.*?)\s*(\[(?:[^\[\]\"]*[\d,?][^\[\]\"]*|[\s.]*)\])?", re.DOTALL
)  # that are meant as a shape


def parse(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="ov-gru", description="Converts GRU models into fast OpenVINO IR.", epilog=_EXIT_CODES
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
    add("--device", type=str.upper, default="CPU", help="to fit the IR to and check it on (default: CPU)")
    add("--compress_to_fp16", type=_boolean, nargs="?", const=True, default=False, metavar="True|False",
        help="round the weights to f16, which halves the file (default: False)")  # fmt: skip
    add("--strict", action="store_true", help="fail if a GRU stays a loop, or on a fault in fusion")
    add("--verify", action="store_true", help="fail unless the IR matches the original model")

    verify = command("verify", "compare OpenVINO's results with the original model's")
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
    add(
        "--freeze", type=_values, action=_Merge, metavar="NAME=VALUE,...", help="make inputs constants; may be repeated"
    )
    add("--signature", metavar="NAME", help="of a SavedModel (default: serving_default)")
    add("--target", choices=list(TARGETS), default="standard", help="kernel is faster, but needs the plugin to run")
    _add_weight_format(parser)
    add("--stateful", action="store_true", help="take a sequence in chunks, and keep its past as state")
    add("--explicit_state", action="store_true", help="as --stateful, with an input and an output for each state")
    add(
        "--windowed", action="store_true", help="as --stateful, but let a layer that cannot stream see each chunk alone"
    )
    add("--allow_code", action="store_true", help="let the file run code, such as Lambda layers, and reach other files")
    add("--json", action="store_true", help="print the result as JSON")
    add("--verbose", action="store_true", help="show each stage, refused steps, the libraries' logs, and tracebacks")


def _add_weight_format(parser: argparse.ArgumentParser) -> None:
    text = "of the recurrences; bf16 and int8 need --target kernel (default: f32)"
    parser.add_argument("--weight_format", type=str.lower, choices=list(WEIGHT_FORMATS), default="f32", help=text)


def _add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", type=str.upper, default="CPU", help="an OpenVINO device (default: CPU)")
    parser.add_argument("--precision", type=str.lower, choices=PRECISIONS, default="f32", help="(default: f32)")
    parser.add_argument("--data", metavar="FILE.npz", help="one array for each input (default: seeded inputs)")


def _items(text: str) -> list[str]:
    """The parts between the commas that stand in neither brackets nor double quotes."""
    items, depth = [""], 0
    for piece in re.findall(f"{_QUOTED}|.", text, re.DOTALL):
        depth += {"[": 1, "(": 1, "]": -1, ")": -1}.get(piece, 0)
        if piece == "," and depth <= 0:
            items.append("")
        else:
            items[-1] += piece
    return [item.strip() for item in items]


def _name(text: str) -> str:
    """Raises ValueError."""
    if re.fullmatch(_QUOTED, text):
        return str(json.loads(text))
    if text.count("[") != text.count("]"):
        raise ValueError
    return text


def _inputs(text: str) -> list[tuple[Any, ...]]:
    inputs = []
    for item in _items(text):
        match = _LAST_BRACKETS.fullmatch(item)
        try:
            if not item or match is None or (match[2] and not _SHAPE.fullmatch(match[2])):
                raise ValueError
            name, shape = _name(match[1]), ov.PartialShape(match[2].replace(" ", "")) if match[2] else None
        except (ValueError, RuntimeError, IndexError):
            raise _unreadable(item, "x[1,?,40],lengths[1]") from None
        inputs.append(tuple(part for part in (name or None, shape) if part is not None))
    return inputs


def _names(text: str) -> list[str]:
    try:
        return [_name(item) for item in _items(text)]
    except ValueError:
        raise _unreadable(text, "scores,state") from None


def _values(text: str) -> dict[str, Any]:
    values = {}
    for item in _items(text):
        name, _, value = map(str.strip, item.rpartition("="))
        try:
            if not name:
                raise ValueError
            values[_name(name)] = ast.literal_eval(re.sub("(?i)true|false", lambda word: word[0].title(), value))
        except (ValueError, SyntaxError):
            raise _unreadable(item, "training=False, rate=1 or h=[0,0]") from None
    return values


def _unreadable(text: str, example: str) -> argparse.ArgumentTypeError:
    return argparse.ArgumentTypeError(f"cannot read {text!r}; write it as {example}, with an odd name in double quotes")


def _boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"expected True or False, not {text!r}")
    return text.lower() == "true"


class _Merge(argparse.Action):
    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, option_string: Any = None) -> None:
        setattr(namespace, self.dest, {**(getattr(namespace, self.dest) or {}), **values})


class _Version(argparse.Action):
    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, option_string: Any = None) -> None:
        try:
            version = importlib.metadata.version("ov-gru-frontend")
        except importlib.metadata.PackageNotFoundError:
            version = "(not installed)"
        print(f"ov-gru {version}, OpenVINO {ov.get_version()}")
        parser.exit()
