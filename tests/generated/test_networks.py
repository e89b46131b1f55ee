"""Drawn Keras models, in every form and on both targets, give what eager Keras gives, or are refused with reason.

NETWORKS sets how many the nightly test draws, and TEST_SEED which. A failure prints a shrunk network for KNOWN below.
"""

import os
from functools import partial

import pytest
from keras_trial import check
from networks import CAUSAL, CONDITIONS, JOINS, NOT_CAUSAL, RECURRENT, Layer, Network, drawn, shrunk
from tallies import tally

from ov_gru_frontend.sequences import build

SHARE = 50  # networks in one test
NETWORKS, FIRST = int(os.environ.get("NETWORKS", "1000")), 10**6 * (1 + int(os.environ.get("TEST_SEED", "0")))
KNOWN = [  # each has failed
    Network((Layer("gru", 2372), Layer("conv_2d", 7300), Layer("same_conv", 6078)), batch=3, static_steps=True),
]

run = partial(tally, check, shrunk)


@pytest.mark.parametrize("network", KNOWN, ids=range(len(KNOWN)))
def test_a_network_that_has_failed(worker, network, record_property):
    assert run(worker, [network], record_property) == {"right": 1}


@pytest.mark.parametrize(
    "seeds",
    [
        range(21, 28),  # one of each form
        *(
            pytest.param(range(at, at + SHARE), marks=pytest.mark.nightly)
            for at in range(FIRST, FIRST + NETWORKS, SHARE)
        ),
    ],
    ids=lambda seeds: f"from_{seeds.start}",
)
def test_drawn_networks(worker, seeds, record_property):
    """Neither refusing nor leaving loops alone passes."""
    counts = run(worker, map(drawn, seeds), record_property)
    assert counts["right"] + counts["right, with a loop"] >= 0.75 * len(seeds)
    assert counts["right"] >= 0.4 * len(seeds)


def test_every_layer_and_condition_is_drawn():
    networks = [drawn(seed) for seed in range(300)]
    layers = [layer for network in networks for layer in network.layers]
    assert {layer.kind for layer in layers} == {*RECURRENT, *CAUSAL, *NOT_CAUSAL}
    assert {(layer.joined, layer.shared) for layer in layers} == {(how, shared) for how in JOINS for shared in (0, 1)}
    for name, options in CONDITIONS.items():
        assert {getattr(network, name) for network in networks} == set(options)


def test_a_lost_mask_is_seen(monkeypatch):
    def unmasked(layer, x, starts, mask, *, reverse, holding):
        return build.one_way(layer, x, starts, reverse=reverse)

    monkeypatch.setattr(build, "masked", unmasked)
    with pytest.raises(AssertionError, match="wrong values"):
        check(Network((Layer("gru"),), source="tokens"))


def test_a_needless_refusal_is_seen(monkeypatch):
    monkeypatch.setattr(Network, "is_causal", True)
    with pytest.raises(AssertionError, match="a sound model was refused"):
        check(Network((Layer("backwards"),), streamed="stateful"))
