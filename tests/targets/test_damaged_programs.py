"""A program that would read outside a value, or that makes no sense, is refused."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
from cases import compiled
from test_kernel import kernel

COPY, OUTSIDE = "; join from=v", "long enough for every position"
BODY = "body [4] [4]; map from=x0+x1 f=$0,$1,add; end y0"
SCAN = "scan from=h+xs states=1 sequences=1 steps=6 axes=4,4 widths="
LOOP = f"view h=x0 shape=4 strides=1; view xs=x0 shape=6,4 strides=4,1; {BODY}; {SCAN}; join from=s0_0"
# x0 is [2, 3, 4], and w0 has 6 numbers.
PROGRAMS = {
    "view v=x0 shape=25 strides=1" + COPY: OUTSIDE,
    "view v=x0 shape=24 strides=1 offset=1" + COPY: OUTSIDE,
    "view v=x0 shape=2 strides=-1" + COPY: OUTSIDE,
    "view v=x0 shape=x0.0,x0.1 strides=x0.1,11" + COPY: OUTSIDE,
    "view v=x0 shape=1 strides=0 offset=-2" + COPY: OUTSIDE,
    "constant k=w0 size=6; view v=k shape=7 strides=1" + COPY: OUTSIDE,
    "constant v=w0@1 size=6" + COPY: "expected 7 elements in w0",
    "view v=x0 shape=-2 strides=1" + COPY: "as long as the model's windows",
    "view v=x0 shape=2,2 strides=1" + COPY: "a stride for each axis",
    "view v=x0 shape=1,1,1,1,1,1,1,1,1 strides=0,0,0,0,0,0,0,0,0" + COPY: "at most 8 axes",
    "view v=x0 shape=3 strides=140737488355328" + COPY: "smaller sizes",
    "view v=x0 shape=x0.3 strides=1" + COPY: "an axis that exists",
    "view u=x0 shape=2 strides=1; view v=u shape=2 strides=1" + COPY: "a view of a value that is no view",
    "view v=v shape=2 strides=1" + COPY: "unknown value 'v'",
    "view x0=x0 shape=2 strides=1; join from=x0": "each name once",
    "size n=over:x0.0,0; range size=n": "a positive number to divide by",
    "size m=plus:x0.0,-2; size n=over:4,m; range size=n": "a positive number to divide by",
    "size n=plus:1; range size=n": "two sizes for plus",
    "size n=mod:1,2; range size=n": "unknown operator 'mod'",
    "size n=times:x0.0,140737488355328; range size=n": "smaller sizes",
    "size n=common:x0.0,x0.1; range size=n": "expected axis 0 of x0 to be 3",
    "size n=plus:x0.0,-4; range size=n": "as long as the model's windows",
    "size n=plus:x0.0,-3; range size=n": "as long as the model's windows",
    "range size=-1": "as long as the model's windows",
    "require x0.1=4; join from=x0": "axis 1 of x0 has 4 built in, and is 3",
    "require; join from=x0": "a number for a size",
    "map from=x0 f=" + ",".join(["$0"] * 9 + ["add"] * 8): "at most 8 values at once",
    "map from=" + "+".join(["x0"] * 17) + " f=$0": "at most 16 sources",
    "map from=x0 f=$1": "operands for '.1'",
    "map from=x0 f=$0,add": "operands for 'add'",
    "map from=x0 f=$0,$0": "one result",
    "map from=x0 f=": "one result",
    "map from=x0 f=$0,gamma": "unknown function 'gamma'",
    "map f=1": "at least one value",
    "view v=x0 shape=2,3,3 strides=12,4,1; map from=x0+v f=$0,$1,add": "axis 2 of x0 has 3 built in",
    "view v=x0 shape=2,2,4 strides=12,4,1; join from=x0+v": "axis 1 of x0 has 2 built in",
    "view v=x0 shape=6,4 strides=4,1; join from=v+v along=steps": "rows and steps",
    "view v=x0 shape=2,3,2 strides=12,4,2; normalise from=v f=softmax": "a last stride of 1",
    "view v=x0 shape=2,3,3 strides=12,4,1; reduce from=x0 f=sum over=width times=v": "axis 2 of x0 has 3 built in",
    "reduce from=x0 f=argmax over=steps": "places only over the width",
    "reduce from=x0 f=max over=width times=x0": "unknown setting 'times'",
    "reduce from=x0+x0 f=max over=width": "one source",
    "lookup from=x0 ids=3 units=2 T=w0": "a fixed width",
    "view v=x0 shape=2,1 strides=1,1; lookup from=v ids=4 units=2 T=w0": "expected 8 elements in w0",
    "whole from=x0+x0": "one source",
    "whole": "at least one value",
}
# What in LOOP is replaced, and by what.
LOOPS = {
    ("; end y0", ""): "an end for each body",
    (f"{BODY}; ", ""): "a body before scan",
    (f"; {SCAN}; join from=s0_0", "; join from=h"): "a scan for each body",
    (BODY, f"{BODY}; {BODY}"): "a scan for each body",
    ("; end y0", "; body [4]; end y0"): "no body within another",
    ("; end y0", f"; {SCAN.replace('h+xs', 'x0+x1')}; end y0"): "a body before scan",
    ("end y0", "end y0; end y0"): "unknown layer 'end'",
    ("end y0", "end"): "one output",
    ("end y0", "end h"): "unknown value 'h'",
    ("end y0", "end y0 y0"): "a state or a width for each output",
    ("end y0", "end y0+y0"): "keep their sizes",
    ("body [4] [4]", "body weights [4] [4]"): "the weights before the other inputs",
    ("body [4] [4]", "body [4] [4] [4]"): "a source for each input",
    ("body [4] [4]", "body [2] [2]"): "axis 0 of x0 has 2 built in",
    ("f=$0,$1,add", "f=$0; view v=x1 shape=4 strides=1 offset=1; join from=v"): OUTSIDE,
    ("f=$0,$1,add", "f=$0; constant k=w0 size=7"): "expected 7 elements in w0",
    ("$0,$1,add; end y0", "16777216; whole from=y0; end y1"): "integers below 16777216",
    ("states=1", "states=0"): "a width from 1",
    ("states=1", "states=3"): "a source for each input",
    ("sequences=1", "sequences=2"): "a source for each input",
    ("sequences=1", f"sequences={2**64 - 1}"): "a source for each input",
    ("sequences=1", "sequences=0"): "values of 1 axes",
    ("steps=6", "steps=7"): "has 7 built in",
    ("axes=4,4", "axes=4"): "a size for each axis",
    ("axes=4,4", "axes=4,4,4"): "a size for each axis",
    ("axes=4,4", "axes=4,5"): "has 5 built in",
    ("shape=4 strides=1", "shape=4 strides=2"): "a last stride of 1",
    ("widths=", "widths=4"): "a state or a width for each output",
    ("widths=", "widths= while=state"): "one flag in the last state",
    ("widths=", "widths= while=ever"): "unknown setting 'while'",
}


def run(program, shape=(2, 3, 4), output="y0"):
    x = ops.parameter(list(shape))
    node = kernel([np.zeros(6, np.float32)] * ("w0" in program), [x], "[?,?,?]", program, output)
    return compiled(ov.Model(node.outputs(), [x]))(np.ones((2, 3, 4), np.float32))[0]


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("shape", [[2, 3, 4], [-1, -1, -1]], ids=["static", "open"])
def test_it_is_refused(program, shape):
    with pytest.raises(RuntimeError, match=PROGRAMS[program]):
        run(program, shape)


def test_the_intact_loop_runs():
    assert run(LOOP, output="y1").tolist() == [7] * 4


@pytest.mark.parametrize(("intact", "damaged"), LOOPS)
def test_a_damaged_loop_is_refused(intact, damaged):
    with pytest.raises(RuntimeError, match=LOOPS[intact, damaged]):
        run(LOOP.replace(intact, damaged), output="y1")


def test_a_loop_has_no_more_steps_than_a_float_counts():
    loop = "view h=x0 shape=1 strides=1; body [1]; end x0; scan from=h states=1 sequences=0 steps={} axes=1 widths="
    assert run(loop.format(5), output="taken0") == 5
    with pytest.raises(RuntimeError, match="at most 16777216 steps"):
        run(loop.format(2**24 + 1), output="taken0")


@pytest.mark.parametrize("number", [2**24, -(2**24), "0,0,divide", "1,0,divide"])
def test_a_whole_number_is_one_that_a_float_holds(number):
    assert (run(f"map from=x0 f={2**24 - 1}; whole from=y0", output="y1:i32") == 2**24 - 1).all()
    with pytest.raises(RuntimeError, match="integers below 16777216"):
        run(f"map from=x0 f={number}; whole from=y0", output="y1")


def test_a_program_has_at_most_4_mib_of_text():
    longest = "join from=x0".ljust(2**22 - len("[?,?,?]") - len("y0"))
    assert run(longest).shape == (2, 3, 4)
    with pytest.raises(RuntimeError, match="at most 4 MiB"):
        run(longest + " ")


def test_a_program_has_at_most_16_ports_of_weights():
    x, pool = ops.parameter([2]), np.zeros(0, np.float32)
    kernel([pool] * 16, [x], "[?]", "join from=x0", "y0")
    with pytest.raises(RuntimeError, match="at most 16"):
        kernel([pool] * 17, [x], "[?]", "join from=x0", "y0")
