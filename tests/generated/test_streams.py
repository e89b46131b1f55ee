"""A drawn cascade in drawn chunks gives NumPy's whole sequence, or is refused. A causal one is equal.

CASCADES sets how many the nightly test draws, and TEST_SEED which. A failure prints a shrunk cascade for KNOWN below.
"""

import os
from functools import partial

import pytest
from cascades import CAUSAL, CONDITIONS, NOT_CAUSAL, Cascade, Layer, drawn, shrunk
from stream_trial import check
from tallies import tally
from turns import nightly_unless

SHARE = 40  # cascades in one test
CASCADES, FIRST = int(os.environ.get("CASCADES", "2000")), 10**6 * (1 + int(os.environ.get("TEST_SEED", "0")))
KNOWN = [  # each has failed
    Cascade((Layer("convolution", 0), Layer("recurrence", 0))),
    Cascade((Layer("recurrence", 18),), frames="2 by reshape"),
    Cascade((Layer("recurrence", 1188),), frames="2 by reshape", threads=1),
    Cascade(
        (Layer("work_behind_the_padding", 9109, "sum"), Layer("padded_pool", 5382), Layer("recurrence", 0)), frames=3
    ),
    Cascade((Layer("for_each_bin", 2546), Layer("recurrence", 0)), batch_is="static"),
    Cascade(
        (Layer("conditioned", 0), Layer("both_ways_in_a_frame", 0), Layer("recurrence", 0)),
        batch_is="static",
        time_major=True,
    ),
    Cascade((Layer("recurrence", 5919), Layer("features_reversed", 0, "sum")), frames=1, batch=1, batch_is="static"),
]

run = partial(tally, check, shrunk)


@pytest.mark.parametrize("cascade", KNOWN, ids=range(len(KNOWN)))
def test_a_cascade_that_has_failed(worker, cascade, record_property):
    assert run(worker, [cascade], record_property) == {"equal": 1}


@pytest.mark.parametrize("first", [nightly_unless(at == 0, at) for at in range(0, 120, SHARE)])
def test_a_few_cascades(worker, first, record_property):
    assert run(worker, map(drawn, range(first, first + SHARE)), record_property)["equal"] > SHARE / 3


@pytest.mark.nightly
@pytest.mark.parametrize("first", range(FIRST, FIRST + CASCADES, SHARE))
def test_many_cascades(worker, first, record_property):
    assert run(worker, map(drawn, range(first, first + SHARE)), record_property)["equal"] > SHARE / 4


def test_every_layer_and_condition_is_drawn():
    cascades = [drawn(seed) for seed in range(600)]
    assert {layer.kind for cascade in cascades for layer in cascade.layers} == {*CAUSAL, *NOT_CAUSAL}
    for name, options in CONDITIONS.items():
        assert {getattr(cascade, name) for cascade in cascades} == set(options)


def test_a_missing_buffer_is_seen(monkeypatch):
    monkeypatch.setattr("ov_gru_frontend.streaming.attaching.add_buffer", lambda *_: None)
    with pytest.raises(AssertionError, match="wrong values"):
        check(KNOWN[0])
