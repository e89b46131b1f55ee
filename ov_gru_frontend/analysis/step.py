"""Decides whether one step is a GRU's, and reads its weights.

The new state must be z·h + (1 - z)·c. Whatever its spelling, it is G·P + Q for some factor G of one of its products.
The coefficient of h in that is z, and what is left must be (1 - z)·c. The candidate is factored the same way to find
the reset gate. 1 - sigmoid(u) is sigmoid(-u), so a gate that is used the other way round only has its weights negated.
"""

import math
from collections.abc import Container, Iterator
from dataclasses import dataclass

import numpy as np

from ..algebra.affine import ROUNDING, Affine, Atom, Block, Floats, Selection
from ..algebra.atoms import Input, Product, Squashed, State
from ..algebra.linearise import Linearisation, row_of
from ..cells.cell import Activation, Cell, Gate
from ..errors import OtherCell, Refusal
from ..terms.term import FLOAT_TYPES, Integer, Term

_NO_BLEND = "the new state is not z·h + (1 - z)·c, a blend of the old state and a candidate"


@dataclass(frozen=True, eq=False)
class Step:
    """A cell, and where its operands are."""

    cell: Cell
    inputs: tuple[Input, ...]  # side by side they are x
    batch: int | None  # the state's batch axis
    features: int  # and its other one
    broadcasts: bool  # whether a batch of 1 in one operand may meet a larger one in another
    batches: tuple[Integer, ...]  # of tensors that only add rows


def match_step(new_state: Term, state: Term, *, batch_hint: int | None = None, inputs: Container[Term] = ()) -> Step:
    """Raises Refusal unless `new_state` is a GRU's step from `state`.

    `batch_hint` is the batch axis, counted from the last. `inputs` are terms that are not to be looked into.
    """
    rank = len(state.shape)
    if state.dtype not in FLOAT_TYPES or not rank or new_state.rank != rank:
        raise Refusal("the state is not a batch of vectors of floating-point numbers")
    axes: list[int | None] = [*sorted(range(rank), key=lambda axis: _likeliness(state, axis))] if rank > 1 else [None]
    reasons = []
    for batch in axes if batch_hint is None else [axis for axis in axes if axis == rank + batch_hint]:
        try:
            return _match_rows(new_state, state, batch, inputs)
        except Refusal as refusal:
            reasons.append(str(refusal))
    raise Refusal(reasons[0] if reasons else "the mask does not select rows of the batch")


def _likeliness(state: Term, axis: int) -> tuple[bool, bool]:
    """Sorts the axes that are most likely to be the batch first."""
    return state.shape[axis].static is not None, state.rank != 2 and state.shape[axis].static == 1


def _match_rows(new_state: Term, state: Term, batch: int | None, given: Container[Term]) -> Step:
    new = row_of(new_state, batch, {axis: size for axis, size in enumerate(state.static_shape) if size})
    old = row_of(state, batch, dict(enumerate(new.shape)))
    if old.shape != new.shape or max(new.shape) != new.size:
        raise Refusal("the state is not a batch of vectors of one size")
    linearisation = Linearisation(old, new_state, given)
    cell, inputs = _match_cell(linearisation.form(new), linearisation.state)
    features = max((size, axis) for axis, size in enumerate(new.shape) if axis != batch)[1]
    broadcasts = not linearisation.beside_state.issuperset(inputs)
    return Step(cell, inputs, batch, features, broadcasts, tuple(linearisation.batches))


def _match_cell(new: Affine, state: State) -> tuple[Cell, tuple[Input, ...]]:
    update, candidate = _unblend(new, state)
    gate_activation, update = _activation(update, "the update gate is scaled or shifted (zoneout, or a leaky state)")
    candidate_activation, candidate = _activation(candidate, "the candidate state is scaled, shifted or clipped")
    reset, candidate, recurrent_bias = _unreset(candidate, state)
    reset_activation, reset = _activation(reset, "the reset gate is scaled or shifted")
    if reset_activation is not gate_activation:
        raise Refusal(f"the update gate is {gate_activation.value} but the reset gate is {reset_activation.value}")
    arguments = update, reset, candidate
    atoms = dict.fromkeys(atom for argument in arguments for atom in argument.blocks if atom is not state)
    inputs = tuple(atom for atom in atoms if isinstance(atom, Input))
    if len(inputs) < len(atoms):
        raise Refusal("a gate is not an affine function of the input and the state")
    if not inputs:
        raise Refusal("the cell has no input but its own state")
    gates = [
        Gate(np.hstack([argument.matrix(atom) for atom in inputs]), argument.matrix(state), argument.bias)
        for argument in arguments
    ]
    if not all(np.isfinite(array).all() for gate in gates for array in vars(gate).values()):
        raise Refusal("the weights hold NaN or infinity")
    return Cell(gates[0], gates[1], gates[2], recurrent_bias, gate_activation, candidate_activation), inputs


def _unblend(new: Affine, state: State) -> tuple[Affine, Affine]:
    """z and c."""
    for factor, gated, rest in _factorings(new):
        slope, offset = gated.diagonal(state), rest.diagonal(state)
        if slope is None or offset is None or not slope.all():
            continue
        candidate = gated.without(state) * -np.reciprocal(slope)
        if candidate.blocks and rest.without(state).matches(candidate * (1 - offset)):
            return factor * slope + offset, candidate
    outer = next(iter(new.blocks), None)
    if isinstance(outer, Squashed) and any(isinstance(atom, Product) for atom in outer.argument.blocks):
        raise Refusal("the new state is clipped or squashed after its gates have acted")
    factors = [factor for atom in new.blocks if isinstance(atom, Product) for factor in (atom.left, atom.right)]
    if not factors:
        raise OtherCell("the cell has no gates (a simple RNN or an IndRNN)")
    if any(all(isinstance(atom, Input) for atom in factor.blocks) for factor in factors):
        raise Refusal(
            "the new state is weighted by an input that may be other than 0 or 1; if that is a mask, make it boolean"
        )
    raise Refusal(_NO_BLEND)


def _unreset(argument: Affine, state: State) -> tuple[Affine, Affine, Floats | None]:
    """r, the candidate's argument as if r were 1, and the recurrent bias."""
    products = [atom for atom in argument.blocks if isinstance(atom, Product)]
    if not products and any(isinstance(atom, Squashed) for atom in argument.blocks):
        raise Refusal("the candidate's argument is clipped or squashed before its activation")
    if not products:
        raise Refusal("the cell has no reset gate (a highway or update-gate cell)")
    if state in argument.blocks:
        raise Refusal("the state reaches the candidate past the reset gate, as when an output is fed back as input")
    if len(products) == 1 and not isinstance(argument.blocks[product := products[0]], Selection):
        for gate, gated in ((product.left, product.right), (product.right, product.left)):
            if _is_only(gated, state) and not gated.bias.any() and gated.diagonal(state) is not None:
                return gate, argument.without(product) + gated.transformed(argument.matrix(product)), None
    for gate, gated, rest in _factorings(argument):
        if _is_only(gated, state) and state not in rest.blocks:
            return gate, rest + Affine(gated.blocks, np.zeros_like(gated.bias)), gated.bias
    raise Refusal("the reset gate does not act on the state alone")


def _is_only(form: Affine, atom: Atom) -> bool:
    return form.blocks.keys() <= {atom}


def _factorings(form: Affine) -> Iterator[tuple[Affine, Affine, Affine]]:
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


def _activation(form: Affine, otherwise: str) -> tuple[Activation, Affine]:
    """(f, u) such that form = f(u)."""
    squashed = [atom for atom in form.blocks if isinstance(atom, Squashed)]
    if not squashed:
        return Activation.LINEAR, form
    atom = squashed[0]
    block = form.selection(atom)
    if len(form.blocks) > 1 or block is None:
        raise Refusal(otherwise)
    argument, scale, shift = atom.argument.take(block.source), block.scale, form.bias

    def spans(ends: tuple[float, float], low: float, high: float) -> bool:
        mapped = np.sort([scale * end + shift for end in ends], axis=0)
        return bool((np.abs(mapped - [[low], [high]]) <= ROUNDING).all())

    sign = np.sign(scale)
    match atom.function:
        case "Sigmoid" if spans((0, 1), 0, 1):
            return Activation.SIGMOID, argument * sign
        case "Tanh" if spans((-1, 1), -1, 1):
            return Activation.TANH, argument * sign
        case "Tanh" if spans((-1, 1), 0, 1):
            return Activation.SIGMOID, argument * (2 * sign)
        case "Clamp" if (atom.low, atom.high) == (0, math.inf) and (scale > 0).all() and not shift.any():
            return Activation.RELU, argument * scale
        case "Clamp" if math.isfinite(atom.high - atom.low) and spans((atom.low, atom.high), 0, 1):
            return Activation.HARD_SIGMOID, argument * (5 * scale) + (5 * shift - 2.5)
    raise Refusal(otherwise)
