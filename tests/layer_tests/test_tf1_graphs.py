"""Graphs as TensorFlow 1.15 wrote them: its cells, the wrappers and decoders of tf.contrib, and its Keras."""

import numpy as np
import pytest
from models import tf1_archive
from models.checks import ScenarioTest
from models.tf1_catalogue import CATALOGUE, CELL_KINDS
from turns import nightly_unless

import ov_gru_frontend

TRAINING_GRAPH = "gru-dropout_flag"


def runs_by_default(turn, name):
    """All of GRUCell and of the cells' options. The rest repeat those, or the rows of test_keras_gru.py."""
    return name.startswith(("gru-", "cells-")) or turn % (7 if name.startswith(tuple(CELL_KINDS)) else 3) == 0


GRAPHS = [nightly_unless(runs_by_default(*row), row[1]) for row in enumerate(CATALOGUE) if row[1] != TRAINING_GRAPH]


def test_the_archive_holds_the_catalogue():
    archived = {member.partition("/")[0] for member in tf1_archive.archived_files()}
    assert archived == set(CATALOGUE), "run tools/make_tf1_fixtures.py"


class TestTF1Graphs(ScenarioTest):
    @pytest.mark.parametrize("name", GRAPHS)
    @pytest.mark.every_other
    def test_graph(self, name):
        self.check_from_tf1(name)

    def test_a_selu_that_is_written_as_a_choice(self):
        self.check_from_tf1("keras-selu")

    @pytest.mark.parametrize("kind", CELL_KINDS)
    @pytest.mark.parametrize("precision", ["FP16"])
    def test_a_huge_state_is_held_in_compressed_ir(self, kind):
        self.check_from_tf1(f"{kind}-lengths_huge_state")


class TestFrozenTrainingFlag(ScenarioTest):
    def _convert(self, source, target, **options):
        return ov_gru_frontend.convert_model(source, target=target, freeze={"flag": False}, **options)

    def get_framework_results(self, inputs_dict, model_path):
        return super().get_framework_results({**inputs_dict, "flag": np.False_}, model_path)

    def test_dropout_vanishes(self):
        feeds = [{"x": feed["x"]} for feed in CATALOGUE[TRAINING_GRAPH].scenario.feeds(self.rng)]
        self.check_from_tf1(TRAINING_GRAPH, feeds=feeds)
