"""Takes products out of affine forms, so that z·h + (1 - z)·c and c + z·(h - c) are seen to be one."""

from collections.abc import Iterator

import numpy as np

from .affine import Affine, Atom, Block
from .atoms import Product, Squashed, State


def factorings(form: Affine) -> Iterator[tuple[Affine, Affine, Affine]]:
    """Each (G, P, Q) with form = G·P + Q, where G is a factor of one of its products."""
    products = {
        atom: (atom.left.take(block.source), atom.right.take(block.source), block.scale)
        for atom in form.blocks
        if isinstance(atom, Product) and (block := form.selection(atom)) is not None
    }
    for factor in (factor for left, right, _ in products.values() for factor in (left, right)):
        gated, rest = Affine({}, np.zeros_like(form.bias)), form
        for atom, (left, right, scale) in products.items():
            for multiple, other in ((left, right), (right, left)):
                if ratio := multiple.in_terms_of(factor):
                    gated += other * (ratio[0] * scale)
                    rest = rest.without(atom) + other * (ratio[1] * scale)
                    break
        # The gate times a constant, as in r·(h·R) + r·b.
        gates: dict[Atom, Block] = {
            atom: block for atom, block in rest.blocks.items() if isinstance(atom, Squashed) and atom in factor.blocks
        }
        if ratio := Affine(gates, np.zeros_like(rest.bias)).in_terms_of(factor):
            gated, rest = gated + ratio[0], rest.without(*gates) + ratio[1]
        yield factor, gated, rest


def unblend(form: Affine, state: State) -> tuple[Affine, Affine] | None:
    """(z, c) with form = z·state + (1 - z)·c. The coefficient of the state is z, and what is left must fit."""
    for factor, gated, rest in factorings(form):
        slope, offset = gated.diagonal(state), rest.diagonal(state)
        if slope is None or offset is None or not slope.all():
            continue
        candidate = gated.without(state) * -np.reciprocal(slope)
        if candidate.blocks and rest.without(state).matches(candidate * (1 - offset)):
            return factor * slope + offset, candidate
    return None


def as_product(form: Affine) -> list[tuple[Affine, Affine]]:
    """Both (a, b) and (b, a) with form = a·b, if it is nothing more. The second of each takes any scale."""
    atom = next(iter(form.blocks), None)
    if not isinstance(atom, Product) or len(form.blocks) > 1 or form.bias.any() or not (block := form.selection(atom)):
        return []
    left, right = atom.left.take(block.source), atom.right.take(block.source)
    return [(left, right * block.scale), (right, left * block.scale)]
