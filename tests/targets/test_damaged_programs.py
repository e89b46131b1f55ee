"""A program that would read outside a value, or that makes no sense, is refused."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest
from cases import compiled
from test_kernel import kernel

COPY, OUTSIDE = "; join from=v", "long enough for every position"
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
}


@pytest.mark.parametrize("program", PROGRAMS)
@pytest.mark.parametrize("shape", [[2, 3, 4], [-1, -1, -1]], ids=["static", "open"])
def test_it_is_refused(program, shape):
    x = ops.parameter(shape)
    with pytest.raises(RuntimeError, match=PROGRAMS[program]):
        node = kernel([np.zeros(6, np.float32)] * ("w0" in program), [x], "[?,?,?]", program, "y0")
        compiled(ov.Model(node.outputs(), [x]))(np.zeros((2, 3, 4), np.float32))
