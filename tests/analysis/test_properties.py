"""Any spelling of a GRU is fused, and nothing that is one change away from a GRU is fused wrongly.

EXAMPLES sets how many examples the nightly test draws.
"""

import os
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from fusing import assert_gives, fingerprint, operations, translated
from hypothesis import HealthCheck, Phase, assume, event, given, reject, settings
from hypothesis import strategies as st
from spelling import Network, Spelling, Writer, spellings

import ov_gru_frontend

QUICK = settings(
    max_examples=10,
    derandomize=True,
    deadline=None,
    database=None,
    phases=[Phase.generate],  # an example takes too long to shrink
    suppress_health_check=list(HealthCheck),
)
LONG = settings(QUICK, max_examples=int(os.environ.get("EXAMPLES", "5000")), derandomize=False, print_blob=True)
DRAWS = spellings, st.booleans(), st.randoms(use_true_random=True)


def tensorflow_results(network):
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True  # the graph as written, and sooner
    with tf.compat.v1.Session(graph=network.graph, config=config) as session:
        return dict(zip(network.outputs, session.run(network.outputs, network.feed), strict=True))


def check(spelling, optimised, random):
    check_fused_and_equal(Network(spelling, faithful := Writer()))
    check_exact_or_untouched(spelling, Writer(random.randrange(faithful.sites), random.randrange(60)), optimised)


def check_fused_and_equal(network):
    model = translated(network.graph, network.outputs)
    report = ov_gru_frontend.fuse(model)
    found = operations(model)
    assert not report.refused
    assert (found["GRUSequence"], found["GRUCell"], found["Loop"]) == (network.s.layers, 0, 0)
    assert_gives(model, network.feed, tensorflow_results(network))


def check_exact_or_untouched(spelling, writer, optimised):
    try:
        network = Network(spelling, writer)
        expected = tensorflow_results(network)
        model = translated(network.graph, network.outputs, optimised=optimised)
    except (ValueError, RuntimeError, tf.errors.OpError):
        reject()  # the change broke the graph for TensorFlow, or for stock OpenVINO: nothing has been fused yet
    assume(all(np.abs(values).max(initial=0) < 1e3 for values in expected.values()))
    before = fingerprint(model)
    report = ov_gru_frontend.fuse(model)
    event("fused" if report.fused else "left as it was")
    assert all(finding.reason for finding in report.refused)
    if not report.fused:
        assert fingerprint(model) == before
        return
    assert_gives(model, network.feed, expected)


ON_COLUMNS = Spelling(
    sizes=(1, 3, 2, 4),
    static=(True, True),
    layers=2,
    reset_after=False,
    kernels="packed",
    product="columns",
    order=tuple("zrc"),
    cut="split",
    bias=True,
    blend="keep",
    candidate="tanh",
    driver="gather",
    control_flow_v2=True,
    mask="none",
    masked_output="state",
    direction="forward",
    start="zeros",
    packed_state=False,
    outputs=("all", "final"),
    seed=0,
)


@pytest.mark.parametrize("mask", ["lengths", "flags", "arithmetic"])
@pytest.mark.parametrize(("driver", "kernels"), [("tensor_array", "packed"), ("index", "joint"), ("scan", "separate")])
@pytest.mark.in_turn("mask")
def test_two_masked_layers_on_columns_at_a_batch_of_one(driver, kernels, mask):
    check_fused_and_equal(Network(replace(ON_COLUMNS, driver=driver, kernels=kernels, mask=mask), Writer()))


def test_a_state_of_one_number_on_columns():
    changes = {"sizes": (1, 4, 4, 1), "layers": 1, "reset_after": True, "bias": False, "blend": "negated"}
    changes |= {"static": (True, False), "candidate": "sigmoid", "direction": "reversed", "start": "constant"}
    check_fused_and_equal(Network(replace(ON_COLUMNS, **changes), Writer()))


@QUICK
@given(*DRAWS)
def test_a_few_spellings(spelling, optimised, random):
    check(spelling, optimised, random)


@pytest.mark.nightly
@LONG
@given(*DRAWS)
def test_many_spellings(spelling, optimised, random):
    check(spelling, optimised, random)
