"""Runs a Scenario through the harness, in each way that TensorFlow can write it."""

from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import tensorflow as tf
from common import settings
from common.structure import Structure
from common.tf_layer_test_class import CommonTFLayerTest
from turns import nightly_unless

from . import cells, function_export, tf1_archive
from .session_export import CHECKPOINT, FROZEN, export_from_session
from .tf1_catalogue import CATALOGUE


def taking_turns(names, choices, possible=lambda name, choice: True, quick=lambda name: True):
    """Rows for every pair. By default each quick name runs once, and the choices take turns."""
    rows = []
    for turn, name in enumerate(names):
        open_to_it = [choice for choice in choices if possible(name, choice)]
        chosen = open_to_it[turn % len(open_to_it)]
        rows += [nightly_unless(quick(name) and choice == chosen, name, choice) for choice in open_to_it]
    return rows


@contextmanager
def control_flow(version):
    """Version 1 writes Enter, Merge and Switch nodes. Version 2, the default, writes While."""
    if version == 1:
        tf.compat.v1.disable_control_flow_v2()
    try:
        yield
    finally:
        tf.compat.v1.enable_control_flow_v2()


class ScenarioTest(CommonTFLayerTest):
    @pytest.fixture(autouse=True)
    def _choose_device(self, ie_device, precision, temp_dir):
        self.device, self.precision, self.folder = ie_device, precision, Path(temp_dir)

    def check(self, scenario, model, **options):
        if isinstance(model, Path) and model.name == CHECKPOINT:
            options["output_names"] = ["out0:0", "out1:0"]
        one_row = settings.shapes() == "batch_1"
        structure = Structure(**scenario.structure(static=one_row))
        feeds = scenario.feeds(self.rng, empty_rows=not (one_row and scenario.needs_a_step))
        options = {"feeds": feeds, "batch_axes": scenario.batch_axes(), **options}
        self._test(model, structure, self.device, self.precision, temp_dir=self.folder, **options)

    def check_from_tf1(self, name, **options):
        self.check(CATALOGUE[name].scenario, tf1_archive.unpack(name, self.folder, self.rng), **options)

    def check_from_session(self, scenario, kit, file=FROZEN):
        self.check(scenario, export_from_session(scenario, kit, self.folder / file, partial(scenario.weight, self.rng)))

    def check_from_function(self, scenario, call, form, **options):
        """`form` is "saved_model", "frozen" or "lowered"."""
        function = function_export.trace(scenario, call)
        if form == "saved_model":
            path = function_export.save(function, self.folder)
            self.check(scenario, path, reference=function_export.results_of(function), **options)
        else:
            self.check(scenario, function_export.freeze(function, lower_control_flow=form == "lowered"), **options)

    def check_hand_written(self, scenario, form, cell=cells.textbook):
        """`form` may also be "tf1_control_flow"."""
        weights = cells.Weights(partial(scenario.weight, self.rng), variables=form == "saved_model")
        kit = SimpleNamespace(w=weights, step=partial(cell, weights))
        if form == "tf1_control_flow":
            with control_flow(1):
                self.check_from_session(scenario, kit)
        else:
            self.check_from_function(scenario, partial(scenario.build, kit), form)
