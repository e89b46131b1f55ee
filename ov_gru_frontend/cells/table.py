"""The families of cells."""

from ..terms.rules import RULES, Rules
from .augru import AUGRU
from .cell import Cell
from .gru import GRU
from .lstm import LSTM
from .rnn import RNN

# The first that matches a step, or calls it a near miss, decides. So a family stands before a more general one.
FAMILIES: tuple[type[Cell], ...] = (AUGRU, GRU, LSTM, RNN)

BY_SEQUENCE_OPERATION = {family.sequence_operation: family for family in FAMILIES if family.sequence_operation}
RULES_WITH_CELLS: Rules = RULES | {
    family.cell_operation: family.spell_out for family in FAMILIES if family.cell_operation
}
