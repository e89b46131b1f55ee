"""Affine forms: vectors written as Σ matrix·atom + bias.

An atom is what no affine map explains: the state, an input, an activation, a product. Joined or separate kernels,
any gate order and any placement of biases all reach the same form. Matrices that only select and scale elements
are kept as such, so that a form is no larger than the weights behind it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Indices = NDArray[np.intp]
# Two units in the last place: what rounding leaves of 1 - z or 6 · (1/6). Anything more could add up over the steps.
ROUNDING = 2.5e-7


@dataclass(frozen=True, eq=False)
class Atom:
    width: int


class Selection(NamedTuple):
    """Element i is scale[i] · atom[source[i]]."""

    source: Indices
    scale: Floats


Block = Selection | Floats


@dataclass(frozen=True, eq=False)
class Affine:
    blocks: dict[Atom, Block]
    bias: Floats

    @classmethod
    def of(cls, atom: Atom) -> "Affine":
        identity = Selection(np.arange(atom.width), np.ones(atom.width, np.float32))
        return cls({atom: identity}, np.zeros(atom.width, np.float32))

    @classmethod
    def joined(cls, parts: Sequence["Affine"]) -> "Affine":
        blocks: dict[Atom, Block] = {}
        for atom in dict.fromkeys(atom for part in parts for atom in part.blocks):
            pieces = [part.blocks.get(atom, _nothing(len(part))) for part in parts]
            if all(isinstance(piece, Selection) for piece in pieces):
                blocks[atom] = Selection(*(np.concatenate(column) for column in zip(*pieces, strict=True)))
            else:
                blocks[atom] = np.concatenate([_dense(piece, atom) for piece in pieces])
        return cls(blocks, np.concatenate([part.bias for part in parts]))

    def __len__(self) -> int:
        return len(self.bias)

    def __add__(self, other: "Affine | Floats | float") -> "Affine":
        if not isinstance(other, Affine):
            return Affine(self.blocks, (self.bias + other).astype(np.float32))
        blocks = dict(self.blocks)
        for atom, block in other.blocks.items():
            if atom not in blocks:
                blocks[atom] = block
            elif _is_zero(total := _sum(blocks[atom], block, atom)):
                del blocks[atom]
            else:
                blocks[atom] = total
        return Affine(blocks, self.bias + other.bias)

    def __mul__(self, factor: Floats | float) -> "Affine":
        scale = np.broadcast_to(np.asarray(factor, np.float32), len(self))
        if (scale == 1).all():
            return self
        blocks: dict[Atom, Block] = {
            atom: Selection(block.source, block.scale * scale)
            if isinstance(block, Selection)
            else block * scale[:, None]
            for atom, block in self.blocks.items()
            if scale.any()
        }
        return Affine(blocks, self.bias * scale)

    def __sub__(self, other: "Affine") -> "Affine":
        return self + other * -1

    def take(self, indices: Indices) -> "Affine":
        if np.array_equal(indices, np.arange(len(self))):
            return self
        blocks: dict[Atom, Block] = {
            atom: Selection(block.source[indices], block.scale[indices])
            if isinstance(block, Selection)
            else block[indices]
            for atom, block in self.blocks.items()
        }
        return Affine({atom: block for atom, block in blocks.items() if not _is_zero(block)}, self.bias[indices])

    def transformed(self, matrix: Floats) -> "Affine":
        """matrix · self"""
        blocks: dict[Atom, Block] = {atom: _composed(matrix, block, atom) for atom, block in self.blocks.items()}
        return Affine(blocks, matrix @ self.bias if self.bias.any() else np.zeros(len(matrix), np.float32))

    def without(self, *atoms: Atom) -> "Affine":
        return Affine({atom: block for atom, block in self.blocks.items() if atom not in atoms}, self.bias)

    def is_only(self, atom: Atom) -> bool:
        return self.blocks.keys() <= {atom}

    def matrix(self, atom: Atom) -> Floats:
        return _dense(self.blocks.get(atom, _nothing(len(self))), atom)

    def selection(self, atom: Atom) -> Selection | None:
        """The atom's block, if each element takes at most one of the atom's."""
        block = self.blocks.get(atom, _nothing(len(self)))
        if isinstance(block, Selection):
            return block
        if np.count_nonzero(block[0]) > 1 or np.count_nonzero(block, axis=1).max() > 1:
            return None
        source = np.abs(block).argmax(axis=1)
        return Selection(source, block[np.arange(len(block)), source])

    def diagonal(self, atom: Atom) -> Floats | None:
        """The atom's block, if element i takes only the atom's element i."""
        block = self.selection(atom)
        if (
            block is None
            or atom.width != len(self)
            or ((block.source != np.arange(len(self))) & (block.scale != 0)).any()
        ):
            return None
        return block.scale

    def matches(self, other: "Affine") -> bool:
        if self.blocks.keys() != other.blocks.keys() or not close(self.bias, other.bias):
            return False
        for atom, block in self.blocks.items():
            twin = other.blocks[atom]
            if isinstance(block, Selection) and isinstance(twin, Selection):
                if not (close(block.scale, twin.scale) and same_sources(block, twin)):
                    return False
            elif not close(_dense(block, atom), _dense(twin, atom)):
                return False
        return True

    def in_terms_of(self, other: "Affine") -> tuple[Floats, Floats] | None:
        """(scale, shift) such that self = scale · other + shift, element by element."""
        if not self.blocks or self.blocks.keys() != other.blocks.keys():
            return None
        atom, block = next(iter(other.blocks.items()))
        own = self.blocks[atom]
        if isinstance(block, Selection) and isinstance(own, Selection):
            top, bottom = own.scale, block.scale
        else:
            largest = np.arange(len(self)), np.abs(other.matrix(atom)).argmax(axis=1)
            top, bottom = self.matrix(atom)[largest], other.matrix(atom)[largest]
        scale = np.divide(top, bottom, out=np.ones_like(top), where=bottom != 0)
        scaled = other * scale
        return (scale, self.bias - scaled.bias) if self.matches(Affine(scaled.blocks, self.bias)) else None


def close(a: Floats, b: Floats | float) -> bool:
    return bool((np.abs(a - b) <= ROUNDING * np.maximum(np.abs(a), np.abs(b))).all())


def _nothing(size: int) -> Selection:
    return Selection(np.zeros(size, np.intp), np.zeros(size, np.float32))


def _is_zero(block: Block) -> bool:
    return not (block.scale if isinstance(block, Selection) else block).any()


def same_sources(a: Selection, b: Selection) -> bool:
    return bool(((a.source == b.source) | (a.scale == 0) | (b.scale == 0)).all())


def _dense(block: Block, atom: Atom) -> Floats:
    if not isinstance(block, Selection):
        return block
    matrix = np.zeros((len(block.source), atom.width), np.float32)
    matrix[np.arange(len(matrix)), block.source] = block.scale
    return matrix


def _sum(a: Block, b: Block, atom: Atom) -> Block:
    if isinstance(a, Selection) and isinstance(b, Selection) and same_sources(a, b):
        return Selection(np.where(a.scale != 0, a.source, b.source), a.scale + b.scale)
    return _dense(a, atom) + _dense(b, atom)


def _composed(matrix: Floats, block: Block, atom: Atom) -> Floats:
    if isinstance(block, Selection):
        (used,) = block.scale.nonzero()
        in_order = (
            len(used) == atom.width == used[-1] - used[0] + 1 and (block.source[used] == np.arange(len(used))).all()
        )
        if in_order:  # the usual case, and it needs no copy of the weights
            columns, scale = matrix[:, used[0] : used[-1] + 1], block.scale[used]
            return columns if (scale == 1).all() else columns * scale
    return matrix @ _dense(block, atom)
