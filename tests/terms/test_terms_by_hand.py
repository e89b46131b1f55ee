"""One identity of the normal form at a time, the printer, and the limits of the searches."""

import numpy as np
import pytest

from ov_gru_frontend.terms import views
from ov_gru_frontend.terms.arithmetic import below, dot, elementwise, negate
from ov_gru_frontend.terms.evaluate import integers
from ov_gru_frontend.terms.functions import Fn
from ov_gru_frontend.terms.limits import Limit, watching_limits
from ov_gru_frontend.terms.operations import Axes, Native
from ov_gru_frontend.terms.pool import constant, make, term_pool, variable
from ov_gru_frontend.terms.printer import printed
from ov_gru_frontend.terms.reversal import Flip, cancelled
from ov_gru_frontend.terms.stacking import stack
from ov_gru_frontend.terms.term import ZERO, Integer, Symbol


@pytest.fixture(autouse=True)
def _pool():
    with term_pool():
        yield


def tanh(x):
    return elementwise(Fn.TANH, x)


def swapped(x):
    return views.axes(x, [1, 0, 2])


def joined(*parts):
    return views.concat(parts, 2)


IDENTITIES = {  # two spellings of one value, from x, y and z of shape [3, ?, 4], and lengths
    "transposes_cancel": lambda x, y, z, n: (swapped(swapped(x)), x),
    "transposes_move_outwards": lambda x, y, z, n: (tanh(swapped(x)), swapped(tanh(x))),
    "reversals_cancel": lambda x, y, z, n: (views.reverse(views.reverse(x, 1), 1), x),
    "also_by_rows": lambda x, y, z, n: (views.reverse_rows(views.reverse_rows(x, 1, 0, n), 1, 0, n), x),
    "also_through_work": lambda x, y, z, n: (cancelled(tanh(views.reverse(x, 1)), Flip(1)), tanh(x)),
    "a_part_of_a_concat": lambda x, y, z, n: (views.window(joined(x, y, z), 2, Integer(4), Integer(4)), y),
    "two_parts_of_it": lambda x, y, z, n: (views.window(joined(x, y, z), 2, Integer(4), Integer(8)), joined(y, z)),
    "steps_restack": lambda x, y, z, n: (stack([views.pick(x, 0, Integer(at)) for at in range(3)]), x),
    "times_one": lambda x, y, z, n: (elementwise(Fn.MULTIPLY, constant(1, "f32"), x), x),
    "comparisons": lambda x, y, z, n: (elementwise(Fn.GREATER_EQUAL, constant(0, "i32"), n), negate(below(ZERO, n))),
}


@pytest.mark.parametrize("name", IDENTITIES)
def test_identity(name):
    tensors = (variable("f32", [Integer(3), None, Integer(4)]) for _ in range(3))
    spelled, plain = IDENTITIES[name](*tensors, variable("i32", [Integer(3)]))
    assert spelled is plain


def test_attributes_tell_terms_apart_in_any_order():
    x = variable("f32", [3, 4])

    def summed(**attributes):
        return make(Native.of("CumSum", **attributes), [x, constant(1)], "f32", x.shape)

    assert summed(exclusive=True, reverse=False) is summed(reverse=False, exclusive=True)
    assert summed(exclusive=True, reverse=False) is not summed(exclusive=False, reverse=True)


def test_an_operation_checks_its_operands():
    x = variable("f32", [3])
    with pytest.raises(TypeError, match="cannot take 2 operands"):
        make(Axes((0, None)), [x, x], "f32", [3, 1])


def test_printing():
    t, x = variable("i64", ()), variable("f32", [None, 5, 3])
    read = views.pick(x, 1, Integer.of(Symbol(t)) * 2 + 1)
    y = elementwise(Fn.MULTIPLY, dot(read, constant(np.eye(3, 4), "f32"), [1], [0]), constant(0.5, "f32"))
    assert printed({"y": y, "rows": integers(x.shape[0])}).splitlines() == [
        "%1 = variable : f32[?,5,3]",
        "%2 = variable : i64[]",
        "%3 = pick[axis=1, position=2*%2 + 1](%1) : f32[?,3]",
        "%4 = dot[left=(1,), right=(0,)](%3, constant f32[3,4]) : f32[?,4]",
        "%5 = Multiply(%4, 0.5) : f32[?,4]",
        "%6 = integers[values=(%1.shape[0],), is_scalar=True] : i64[]",
        "y = %5",
        "rows = %6",
    ]
    assert printed({"y": y}, inside=lambda term: term is y).splitlines()[0] == "%1 = from outside : f32[?,4]"


@pytest.mark.parametrize(
    ("depth", "reached"), [(Limit.REVERSAL.depth + 1, []), (Limit.REVERSAL.depth + 2, [Limit.REVERSAL])]
)
def test_a_search_says_just_when_it_is_cut_short(depth, reached):
    term = views.reverse(variable("f32", [None, 4]), 0)
    for _ in range(depth):
        term = tanh(term)
    with watching_limits() as limits:
        assert (cancelled(term, Flip(0)) is None) == bool(reached)
    assert list(limits) == reached
