"""Builds a recipe's model, deploys it as the recipe says, and holds it against NumPy."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import openvino as ov
from backends import Graph, NumPy, Rejected
from program import Program, feed, signature

import ov_gru_frontend
from ov_gru_frontend.conversion import optimised
from ov_gru_frontend.formats.source import Translation
from ov_gru_frontend.graph.uses import users_of
from ov_gru_frontend.stages import Stages
from ov_gru_frontend.targets.table import TARGETS

LARGEST = 6  # of a bounded size


@cache
def core(target):
    core = ov.Core()
    if target == "kernel":
        core.add_extension(ov_gru_frontend.extension_path())
    return core


def shapes(recipe, *, reshaped):
    def dimension(size, kind):
        is_static = kind == "static" or (kind == "reshaped" and reshaped)
        return ov.Dimension(size) if is_static else ov.Dimension(0, LARGEST) if kind == "bounded" else ov.Dimension()

    sizes = {
        "N": dimension(recipe.batch, recipe.batch_is),
        "n": dimension(1, recipe.batch_is),
        "T": dimension(recipe.steps, recipe.steps_are),
        "I": dimension(recipe.width, recipe.width_is),
    }
    return {
        name: (ov.PartialShape([sizes[axis] if axis in sizes else ov.Dimension(axis) for axis in axes]), dtype)
        for name, (axes, dtype) in signature(recipe).items()
    }


def built(recipe):
    graph = Graph(shapes(recipe, reshaped=False), recipe.steps)
    return ov.Model(Program(recipe, graph).outputs(), list(graph.parameters.values()))


def fused(recipe):
    model = built(recipe)
    if recipe.route == "convert":
        stages = Stages(Translation(model), TARGETS[recipe.target])
        report = stages.fuse().report
        optimised(model)
        stages.safeguard()
        return model, report
    return model, ov_gru_frontend.fuse(
        optimised(model) if recipe.route == "optimised_first" else model, target=recipe.target
    )


def deployed(recipe, model):
    if recipe.saved_as:
        with tempfile.TemporaryDirectory() as folder:
            ov.save_model(model, Path(folder, "model.xml"), recipe.saved_as == "f16")
            model = core(recipe.target).read_model(
                *(Path(folder, name).read_bytes() for name in ("model.xml", "model.bin"))
            )
    if "reshaped" in (recipe.batch_is, recipe.steps_are):
        model.reshape({port: shapes(recipe, reshaped=True)[port.any_name][0] for port in model.inputs})
    config = {} if recipe.precision == "default" else {"INFERENCE_PRECISION_HINT": recipe.precision}
    config |= {"INFERENCE_NUM_THREADS": recipe.threads} if recipe.threads else {}
    return core(recipe.target).compile_model(model, "CPU", config)


def requests(recipe):
    """Inputs with NumPy's results, for the sizes that the model is open to."""
    rng, varies = np.random.default_rng(recipe.seed), ("open", "bounded")
    for batch, steps in [(recipe.batch, recipe.steps), *recipe.later_sizes]:
        batch = batch if recipe.batch_is in varies else recipe.batch
        meets_a_broadcast = recipe.mask == "product" or (recipe.one_row, recipe.extra) == ("state", "sum")
        if batch == 0 and recipe.form == "unrolled" and meets_a_broadcast:
            continue  # in nodes that fusion leaves, OpenVINO's optimiser broadcasts no rows and one row to one
        inputs = feed(recipe, batch, steps if recipe.steps_are in varies else recipe.steps, rng)
        try:
            yield inputs, Program(recipe, NumPy(inputs)).outputs()
        except (Rejected, IndexError):
            continue


def can_fuse(recipe, cell):
    gate, squash = recipe.activations.split()
    is_unrolled, in_the_kernel = recipe.form == "unrolled", recipe.target == "kernel"
    needs_the_kernel = squash in ("softsign", "elu") or (gate == "hard_sigmoid" and cell != "RNN")
    if (needs_the_kernel or (cell == "LSTM" and recipe.memory != "plain")) and not in_the_kernel:
        return False
    if (cell, recipe.kernels, recipe.masked_output, recipe.batch) == ("RNN", "joint", "repeated", 1) and recipe.mask:
        return False  # the step may be known to have one row where the repeated output's batch is open
    if cell == "RNN":  # a lone step is a dense layer, and steps do not join where x takes its size from the one before
        return not (is_unrolled and (recipe.steps == 1 or (recipe.one_row == "x_spread" and recipe.mask)))
    if cell == "LSTM" and is_unrolled and recipe.steps == 1 and recipe.start == "zeros":  # h and c are one term
        return False
    if (gate, recipe.blend) == ("relu", "move"):  # 1 - relu is no gate
        return False
    if cell == "GRU":
        return not recipe.flaw
    if squash in ("relu", "elu") and recipe.blend == "pull":  # -relu is no candidate
        return False
    keeps_steps = is_unrolled and (recipe.layers > 1 or recipe.masked_output == "repeated")  # for their unmasked h
    must_hold_c = recipe.mask and (keeps_steps or (recipe.last_c and recipe.outputs != "every_step"))
    return in_the_kernel or not (must_hold_c and "relu" in recipe.activations)


def must_fuse(recipe):
    return all(can_fuse(recipe, cell) for cell in recipe.cells) and recipe.route != "optimised_first"


def stock_compiles(recipe):
    try:
        return bool(deployed(recipe, optimised(built(recipe))))
    except RuntimeError:
        return False


def check(recipe):
    """Raises on any failure. Returns what became of the model."""
    runs = list(requests(recipe))
    if not runs:
        return "no valid input"
    model, report = fused(recipe)
    is_fused = {finding.kind for finding in report.fused} == set(recipe.cells) and not report.refused
    assert is_fused or not must_fuse(recipe), f"not fused: {report}"
    assert not (recipe.flaw and report.fused), f"a near miss was fused: {report}"
    live = set(model.get_ops())
    readers = {user for node in live for output in node.outputs() for user in users_of(output)}
    assert readers <= live, f"replaced nodes live on: {readers - live}"
    if recipe.route != "convert" and not report.fused:
        return "left to stock OpenVINO"
    try:
        compiled = deployed(recipe, model)
    except RuntimeError:
        if report.fused or stock_compiles(recipe):
            raise
        return "not compiled by stock OpenVINO either"
    is_coarse = compiled.get_property("INFERENCE_PRECISION_HINT") != ov.Type.f32
    tolerance = 5e-2 if is_coarse else 1e-2 if recipe.saved_as == "f16" else 1e-4
    request = compiled.create_infer_request()
    for number, (inputs, expected) in enumerate(runs):
        has_steps = inputs["count"] if recipe.trips == "fed" else inputs["x"].shape[1]
        if not (has_steps or report.fused or recipe.batch_is == "static" or recipe.outputs == "final"):
            continue  # TensorFlow cannot stack no steps of an open batch, and only fusion knows how many rows they have
        results = request.infer({port: inputs[port.any_name] for port in compiled.inputs})
        for place, (actual, wanted) in enumerate(zip(results.values(), expected, strict=True)):
            if recipe.one_row and len(wanted) == 1:  # a row that no step has broadcast yet may come back as all rows
                wanted = np.repeat(wanted, len(actual), 0)
            if actual.size or wanted.size:
                where = f"output {place} of request {number}"
                assert actual.shape == wanted.shape, f"wrong shape: {where} is {actual.shape}, not {wanted.shape}"
                assert np.allclose(actual, wanted, tolerance, tolerance), f"wrong values: {where}\n{actual}\n{wanted}"
    return "fused" if report.fused else "safeguarded only"
