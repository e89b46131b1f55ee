"""Damages valid programs of the kernel at random, and runs what is still accepted."""

import random
import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ov_gru_frontend.calling.engine import Engine
from ov_gru_frontend.openvino_glue.nodes import create_node


class Mutant(NamedTuple):
    inputs: str
    steps: tuple[str, ...]  # its statements
    outputs: str
    seed: int = 0  # of the inputs


def _program(inputs, layers, outputs):
    return Mutant(f"weights {inputs}", tuple(" ".join(own.split()) for own in layers.split(";")), outputs)


PROGRAMS = [
    _program(
        "[?,?,4]",
        """size n=plus:x0.1,-1; size m=max:n,0; size row=times:x0.1,4; view v=x0 shape=x0.0,m,8 strides=row,4,1;
        dense from=v units=5 f=relu W=w0 B=w0; reduce from=y0 f=mean over=steps times=y0;
        normalise from=y0 f=softmax; reduce from=y2 f=argmax over=width; lookup from=y3 ids=5 units=3 T=w0""",
        "y1 y2+y4 y3:i32",
    ),
    _program(
        "[?,?,3] [?,?] [?,17] [?,?,1]",
        """gru from=x0 units=17 f=sigmoid g=tanh reset=after direction=forward mask=x1 start=x2 score=x3 scores=state
        W=w0 R=w0 B=w0 Rb=w0; lstm from=y0+x0 units=17 f=hard_sigmoid g=tanh s=tanh direction=reverse start=h0
        start_c=x2 clip_c=2 slope=0.5 W=w0 R=w0 B=w0 P=w0;
        rnn from=cs1 units=17 f=elu direction=forward W=none R=w0 B=w0""",
        "y2 h2+c1 y0",
    ),
    _program(
        "[?,?,9]",
        """gru from=x0 units=16 f=sigmoid g=relu reset=before direction=forward
        W=w0 W.format=bf16 R=w0 R.format=bf16 B=w0;
        rnn from=x0 units=33 f=tanh direction=reverse W=w0@2 R=w0 R.format=int8 R.scales=w0 B=w0;
        dense from=y0+y1 units=7 f=linear W=w0 W.format=int8 W.scales=w0 B=w0;
        normalise from=y2 f=standard epsilon=0.1""",
        "y3 h1",
    ),
    _program(
        "[?,?,2] [?,2]",
        """size n=common:x0.0,x1.0; require x1.0=n; size half=over:x0.1,2; size least=min:half,3; range size=x0.1;
        constant k=w0 size=2; view a=k shape=n,x0.1,2 strides=0,0,-1 offset=1; view b=y0 shape=n,x0.1,2 strides=0,1,0;
        map from=x0+a+b f=$0,$1,less,$2,sin,$0,2,power,select; join from=y1+x0 along=steps; join from=y1+a along=rows;
        view c=x1 shape=n,least,2,2 strides=2,0,1,0; whole from=c; reduce from=y2 f=max over=steps""",
        "y3 y4 y5",
    ),
    _program(  # a step of a sequence, and an invariant
        "[?,?,3] [?,5]",
        """size rows=times:x0.0,5; size wide=times:x0.0,3; size row=times:x0.1,3; view h=x1 shape=rows strides=1;
        view turned=x0 shape=x0.1,x0.0,3 strides=3,row,1; join from=turned; view xs=y0 shape=x0.1,wide strides=wide,1;
        body [?,5] [?,3] [?,5]; dense from=x0+x1 units=5 f=tanh plus=x2 W=w0 B=w0;
        normalise from=y0 f=standard epsilon=0.1; map from=y1+x2 f=$0,$1,multiply; end y2 y0;
        scan from=h+xs+h states=1 sequences=1 steps=x0.1 axes=x0.0,5,x0.0,3,x0.0,5 widths=rows;
        dense from=x0 units=2 f=linear W=w0 B=w0""",
        "s0_1 y0_1 y1_1 y2",
    ),
    _program(  # a decoder that counts, and ends by itself
        "[?,?,1] [?,16]",
        """size rows=times:x1.0,16; view h=x1 shape=rows strides=1; constant k=w0 size=1;
        view ids=k shape=x1.0 strides=0; join from=ids; map from=k f=1;
        body [?,16] [?,1] [] []; lookup from=x1 ids=4 units=3 T=w0;
        gru from=y0 units=16 f=sigmoid g=tanh reset=after direction=forward start=x0 W=w0 R=w0 B=w0 Rb=w0;
        dense from=h1 units=4 f=linear W=w0 B=w0; reduce from=y2 f=argmax over=width; map from=x2 f=$0,1,add;
        whole from=y4; map from=y5 f=$0,6,less; end h1 y3 y5 y6;
        scan from=h+y0+k+y1 states=4 sequences=0 steps=x0.1 axes=x1.0,16,x1.0,1 widths= while=state""",
        "y1_2:i32 s0_2 taken2:i32",
    ),
]

_PIECE = re.compile(r"\$?[a-zA-Z_][a-zA-Z_]*\d*(?:_\d+)?(?:\.\w+)?|\$\d+|-?\d+(?:\.\d+)?|\?")
_SMALL = [*map(str, range(-2, 10)), "15", "16", "17", "33"]
# Each is too large for a size. One just below that would only ask for much memory or time.
_HUGE = [str(2**48), str(-(2**48)), str(2**63 - 1), str(-(2**63)), str(2**64 - 1), str(2**64), "1e39", "nan"]
_FAR = [str(2**24), str(2**31), str(-(2**31) - 1), str(2**32), str(2**47), str(-(2**47))]  # for what is no size
_MOST_WEIGHTS = 10**5
_UNWRITTEN = np.float32(-1234.567)


def _sort(piece):
    return "number" if piece[0] in "?-0123456789" else piece[0]


def _changed(text, program, draw):
    """One piece of it, mostly for another of its sort, so that the parser lets it through."""
    if not (pieces := list(_PIECE.finditer(text))):
        return text
    old = draw.choice([own for own in pieces if text[own.end() : own.end() + 1] != "="] or pieces)
    before, after = text[: old.start()], text[old.end() :]
    key = before.rpartition(" ")[2].partition("=")[0]
    if draw.random() < 0.15:
        separator = draw.choice(",+" if key != "from" else "+")
        twice = before + old[0] + separator + old[0] + after
        return draw.choice([twice, before + after, before + draw.choice("=,+:@. []$;\t") + after, before])
    settings = re.findall(rf" {re.escape(key)}=(\S+)", " ".join(own for each in PROGRAMS for own in each.steps))
    nearby = _PIECE.findall(" ".join(program.steps))
    choices = [
        [own for own in nearby if _sort(own) == _sort(old[0])],
        [own for own in nearby if re.fullmatch(r"[a-z]+\d\S*|[a-z]", own)],
        _PIECE.findall(" ".join(settings)),
    ]
    if _sort(old[0]) == "number" or key in ("shape", "strides", "axes", "widths", "steps"):
        choices += [_SMALL] * 4 + [_HUGE + _FAR * (key in ("strides", "offset", "W", "f"))]
    return before + draw.choice(draw.choice(choices) or _SMALL) + after


def _mutated(program, draw):
    steps, at, chance = list(program.steps), draw.randrange(len(program.steps)), draw.random()
    words, foreign = steps[at].split(" "), draw.choice(draw.choice([program, *PROGRAMS]).steps)
    if chance < 0.12:
        field = draw.choice(["inputs", "outputs", "outputs"])
        return program._replace(**{field: _changed(getattr(program, field), program, draw)})
    if chance < 0.16:
        steps.insert(draw.randint(0, len(steps)), steps.pop(at))
    elif chance < 0.24:
        steps[at : at + 1] = draw.choice([[foreign], [steps[at], foreign], [steps[at]] * 2, [] if at else [foreign]])
    elif chance < 0.34:
        place = draw.randrange(len(words))
        words[place : place + 1] = draw.choice([[], [words[place], draw.choice(foreign.split(" "))]])
        steps[at] = " ".join(words)
    else:
        steps[at] = _changed(steps[at], program, draw)
    return program._replace(steps=tuple(steps))


def drawn(seed):
    draw = random.Random(seed)
    program = draw.choice(PROGRAMS)
    while program in PROGRAMS or draw.random() < 0.25:
        program = _mutated(program, draw)
    return program._replace(seed=seed)


def _node(text, ranks):
    """With as many weights as it asks for."""
    sources, count = [ops.parameter(ov.PartialShape([-1] * rank)) for rank in ranks], 0
    for _ in range(2):
        try:
            return create_node("GRUKernel", [ops.parameter([count]), *sources], text, opset=None), count
        except RuntimeError as error:
            if not (wanted := re.search(r"expected (\d+) elements in w0", str(error))):
                break
            count = min(int(wanted[1]), _MOST_WEIGHTS)
    return None, 0


def check(mutant):
    """A crash and a hang are the worker's to find."""
    text = {"inputs": mutant.inputs, "layers": ";".join(mutant.steps), "outputs": mutant.outputs}
    shapes = [re.findall(r"[^,]+", own) for own in re.findall(r"\[(\S*)\]", mutant.inputs)]
    node, count = _node(text, map(len, shapes))
    if node is None:
        return "refused when read"
    draw, numbers, outcome = random.Random(mutant.seed), np.random.default_rng(mutant.seed), "refused when called"
    ranks = [len(port.get_partial_shape()) for port in node.outputs()]
    engine = Engine.open(text, [numbers.uniform(-0.9, 0.9, count).astype(np.float32)], [*map(len, shapes)], ranks)
    for sizes in [(2, 3), (draw.choice([0, 1, 3, 9]), draw.choice([0, 1, 2, 40])), (1, 5)]:
        inputs = [_input(shape, sizes, numbers) for shape in shapes]
        with suppress(RuntimeError):
            outputs = engine.plan(inputs, draw.choice([1, 2]))
            for output in outputs:
                output.fill(_UNWRITTEN)
            if engine.run() is None:
                assert not any((output == _UNWRITTEN).any() for output in outputs), "an output is left unwritten"
                outcome = "ran"
    return outcome


def _input(shape, sizes, numbers):
    values = numbers.standard_normal([int(own) if own in _SMALL else sizes[at % 2] for at, own in enumerate(shape)])
    if numbers.random() < 0.05:
        values = np.where(values > 0.5, numbers.choice([np.nan, np.inf, -np.inf, 1e30]), values)
    return np.array(values, np.float32)
