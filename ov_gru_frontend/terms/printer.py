"""Shows terms as numbered lines, for `--verbose` and for debugging.

%1 = variable : f32[?,4]
%2 = dot[left=(1,), right=(0,)](%1, constant f32[4,4]) : f32[?,4]
%3 = Tanh(%2) : f32[?,4]
new state = %3
"""

from collections.abc import Callable, Mapping
from dataclasses import fields

from ..graph.walk import post_order
from .operations import Constant, Native, Opaque
from .term import Integer, Term


def printed(results: Mapping[str, Term], *, inside: Callable[[Term], bool] = lambda term: True) -> str:
    """A term that is not `inside` is shown without what it is made of."""
    printer = _Printer(inside)
    for root in results.values():
        printer.add(root)
    return "\n".join([*printer.lines, *(f"{label} = {printer.names[term]}" for label, term in results.items())])


class _Printer:
    def __init__(self, inside: Callable[[Term], bool]) -> None:
        self.names: dict[Term, str] = {}
        self.lines: list[str] = []
        self._inside = inside

    def add(self, root: Term) -> None:
        for term in post_order(root, self._parts):
            if term.is_constant:
                is_small = isinstance(term.op, Constant) and term.array is not None and term.array.size == 1
                self.names[term] = str(term.array) if is_small else f"constant {term.type}"
            elif term not in self.names:
                self.names[term] = f"%{len(self.lines) + 1}"
                self.lines.append(f"{self.names[term]} = {self._definition(term)} : {term.type}")

    def _parts(self, term: Term) -> list[Term]:
        return term.ingredients() if self._inside(term) and not term.is_constant and term not in self.names else []

    def _definition(self, term: Term) -> str:
        if not self._inside(term):
            return "from outside"
        settings = [f"{field.name}={self._text(getattr(term.op, field.name))}" for field in fields(term.op)]
        is_plain = isinstance(term.op, Native | Opaque)
        head = str(term.op) if is_plain else term.op.name + f"[{', '.join(settings)}]" * bool(settings)
        return head + f"({', '.join(self.names[arg] for arg in term.args)})" * bool(term.args)

    def _text(self, attribute: object) -> str:
        if isinstance(attribute, tuple):
            return f"({', '.join(map(self._text, attribute))}{',' * (len(attribute) == 1)})"
        if not isinstance(attribute, Integer):
            return str(attribute)
        parts = [
            f"{factor}*" * (factor != 1)
            + self.names[symbol.term]
            + f".shape[{symbol.axis}]" * (symbol.axis is not None)
            for symbol, factor in attribute.summands
        ]
        return " + ".join([*parts, str(attribute.offset)] if attribute.offset or not parts else parts)
