"""What every layer test does: save a model, convert it, check the IR, run it, compare."""

import time
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import openvino as ov
import pytest
from defusedxml import ElementTree

import ov_gru_frontend

from . import batch_of_one, inputs, rounding, settings
from .comparison import Mismatch, Results, compare_all, pair_outputs
from .gpu_faults import expect_known_faults
from .structure import Structure, as_structure, check_ir, check_native, check_reason, check_replaced
from .tensorflow_reference import TensorFlowReference, tensor_name
from .unsupported import refuse_unsupported


def check_ir_version(left, right, ir_version):
    """Whether the version is in [left, right). None leaves a side open."""
    return (left is None or left <= int(ir_version)) and (right is None or int(ir_version) < right)


@dataclass(frozen=True)
class _Trial:
    """What a test asks of each IR."""

    structure: Structure
    ir_version: int | None
    device: str
    precision: str
    reference: Callable
    custom_eps: float | None
    infer_timeout: float
    params: dict

    @property
    def tolerance(self):
        return settings.TOLERANCES[self.precision] if self.custom_eps is None else self.custom_eps

    @property
    def allows_for_rounding(self):
        return self.precision == rounding.PRECISION and self.custom_eps is None


class CommonLayerTest:
    use_new_frontend, use_legacy_frontend, use_old_api = True, False, False  # overriding methods read them

    @pytest.fixture(autouse=True)
    def _join_test(self, request, seed, rng, tmp_path):
        self.rng = rng
        self._seed, self._default_folder, self._properties = seed, tmp_path, request.node.user_properties
        self._load_reference, self._request = TensorFlowReference, request
        yield
        del self._load_reference  # pytest keeps this instance, and a session holds threads and memory

    def produce_model_path(self, framework_model, save_path):
        """Saves the model in the folder `save_path`, and returns what to convert."""
        raise NotImplementedError("this base class knows no framework: define produce_model_path")

    def get_framework_results(self, inputs_dict, model_path):
        """Takes name -> array and returns name -> expected array."""
        raise NotImplementedError("this base class knows no framework: define get_framework_results")

    def _prepare_input(self, inputs_dict):
        """Takes name -> shape and returns name -> array."""
        return {name: self._draw(self.rng, shape, self._input_types[name]) for name, shape in inputs_dict.items()}

    def compare_ie_results_with_framework(self, infer_res, framework_res, framework_eps):
        """Takes name -> array twice, and returns whether they agree. This one raises instead, to say what differs."""
        pairs = pair_outputs(infer_res, framework_res, self._output_names)
        self._properties += [("error", error) for error in compare_all(pairs, framework_eps)]
        return True

    def _test(
        self,
        framework_model,
        ref_net,
        ie_device,
        precision,
        ir_version=None,
        temp_dir=None,
        *,
        custom_eps=None,
        infer_timeout=60,
        feeds=None,
        batch_axes=None,
        reference=None,
        targets=settings.TARGETS,
        **params,
    ):
        """Checks one model on each chosen target. docs/testing.md describes the arguments."""
        refuse_unsupported(self, params)
        if feeds is not None and not feeds:
            raise AssertionError("there are no feeds, so nothing would be compared")
        structure = as_structure(ref_net)
        targets = _chosen_targets(targets, structure, ie_device)
        folder = Path(temp_dir or self._default_folder)
        source = self.produce_model_path(framework_model=framework_model, save_path=str(folder))
        self._load_reference = cache(partial(TensorFlowReference, outputs=params.get("output_names")))
        reference = reference or (lambda feed: self.get_framework_results(inputs_dict=feed, model_path=source))
        trial = _Trial(structure, ir_version, ie_device, precision, reference, custom_eps, infer_timeout, params)

        conversions = [
            (options, list(_runs(own_feeds or (), reference)))
            for options, own_feeds in self._conversions(Path(source), _options(params), feeds, batch_axes)
        ]
        replaced = 0
        for target in targets:
            for turn, (options, runs) in enumerate(conversions):
                xml = folder / f"{target}_{turn}.xml"
                with self._pointing_to(xml, target):
                    converted = self._convert(Path(source), settings.converted_for(target), **options)
                    if ie_device.startswith("NPU"):  # ovc has no flag for it
                        converted = ov_gru_frontend.convert_model(converted, device=ie_device)
                    ov.save_model(converted, xml, precision == "FP16")
                    if ie_device.startswith("GPU"):
                        expect_known_faults(self._request, converted)
                    # Values come first: a wrong number matters more than a missed fusion.
                    compiled = self._check_values(converted, xml, target, runs, trial)
                    ir = ElementTree.parse(xml).getroot()
                    if turn == 0:  # later sizes may be those of one step or none, which need no sequence operation
                        _check_structure(compiled, xml, ir, target, trial)
                    if target == "library":
                        replaced += check_replaced(xml, ir, structure)
        if targets == ["library"] and not replaced:
            pytest.skip("the results are right, but the kernel's library had no GRU to replace")

    def _conversions(self, source, options, feeds, batch_axes):
        """The converter's options and the feeds, for each IR that is to be made."""
        if settings.shapes() == "declared":
            return [(options, feeds)]
        if feeds:
            groups = batch_of_one.rows_by_shapes(feeds, batch_axes)
        else:
            groups = [(batch_of_one.shapes_of_one_row(self._convert(source, "standard", **options)), None)]
        spelled = str if source.is_dir() else tensor_name  # a SavedModel's inputs have its signature's names
        return [
            (options | {"input": {spelled(name): ov.PartialShape(shape) for name, shape in shapes.items()}}, rows)
            for shapes, rows in groups
        ]

    def _convert(self, source, target, **options):
        if target == "standard" and source.suffix != ".meta":  # ovc takes no target, and no outputs for a checkpoint
            return ov.convert_model(source, extension=str(ov_gru_frontend.extension_path()), **options)
        return ov_gru_frontend.convert_model(source, target=target, **options)

    def _drawn_feeds(self, model, params):
        """Each is prepared only when it is needed, as a test may note things there for its other methods."""
        self._input_types = {inputs.input_name(port): port.get_element_type().to_dtype() for port in model.inputs}
        extra = [params["kwargs_to_prepare_input"]] if params.get("kwargs_to_prepare_input") else []
        all_sizes = inputs.DYNAMIC_SIZES if model.is_dynamic() else inputs.DYNAMIC_SIZES[:1]
        runs = [*((sizes, inputs.small_values) for sizes in all_sizes), (all_sizes[0], inputs.saturating_values)]
        for sizes, draw in runs:
            self._draw = draw
            yield dict(self._prepare_input(inputs.input_shapes(model, sizes), *extra))

    def _check_values(self, converted, xml, target, runs, trial):
        """One request serves all runs, so that what an earlier run leaves behind shows in a later one."""
        core, config = settings.core_for(target), settings.device_config(trial.device, trial.precision)
        model, compiled = core.read_model(xml), None
        input_names = {name for port in model.inputs for name in port.get_names()}
        for given, reference in runs or _runs(self._drawn_feeds(model, trial.params), trial.reference):
            feed = {name if name in input_names else f"{name}:0": value for name, value in given.items()}
            if trial.device == "NPU":  # it compiles only static shapes
                model, compiled = model.clone(), None
                model.reshape({name: list(np.shape(value)) for name, value in feed.items()})
            if compiled is None:
                compiled = core.compile_model(model, trial.device, config)
                request = compiled.create_infer_request()
                self._output_names = [port.get_names() for port in compiled.outputs]
            results, expected = _infer(request, feed, trial.infer_timeout), reference()
            try:
                self._judge(results, expected, trial.tolerance)
            except Mismatch as miss:
                self._properties.append(("error", miss.error))
                if not trial.allows_for_rounding:
                    raise
                in_f32 = rounding.InF32(converted, core, xml.with_stem(f"{xml.stem}_f32"))
                self._judge(in_f32.results(feed), expected, settings.TOLERANCES["FP32"])
                self._judge(results, in_f32.nearest_to(results, feed, self.rng), trial.tolerance)
                self._properties.remove(("error", miss.error))  # rounding explains it, so it is reported apart
                self._properties.append(("sensitive", miss.error))
        return compiled

    def _judge(self, results, expected, tolerance):
        if not expected:
            raise AssertionError("the reference has no outputs")
        agree = self.compare_ie_results_with_framework(
            infer_res=results, framework_res=expected, framework_eps=tolerance
        )
        if not agree:
            raise AssertionError(f"compare_ie_results_with_framework returned {agree} for {results} and {expected}")
        if not results.were_read:
            raise AssertionError("compare_ie_results_with_framework read no result, so nothing was compared")

    @contextmanager
    def _pointing_to(self, xml, target):
        try:
            yield
        except Exception as failure:
            where = f"The IR is kept in {xml}" if xml.exists() else f"No IR was written to {xml.parent}"
            seed = f"seed {self._seed} (TEST_SEED={settings.base_seed()})"
            raise AssertionError(f"{failure}\nTarget {target}, {seed}. {where}") from failure


def _runs(feeds, reference):
    """Each feed, with a function that computes its expected outputs once for all targets."""
    return ((feed, cache(partial(reference, feed))) for feed in feeds)


def _chosen_targets(possible, structure, device):
    chosen = settings.targets()
    if structure.needs_the_kernel and "standard" in chosen:  # on its own, that would test only a loop
        chosen.append("kernel")
    targets = [target for target in possible if target in chosen and (target == "standard" or device == "CPU")]
    if not targets:
        pytest.skip(f"the test does not apply to the target {' or '.join(chosen)} on {device}")
    return targets


def _check_structure(compiled, xml, ir, target, trial):
    check_ir(ir, trial.structure, settings.converted_for(target), trial.ir_version)
    check_reason(xml, trial.structure, settings.converted_for(target))
    if trial.device == "CPU":
        check_native(compiled, trial.structure, target)


def _options(params):
    names, shapes = params.get("input_names"), params.get("input_shapes")
    options = {
        "input": dict(zip(names, shapes, strict=True)) if names and shapes else names or shapes,
        "output": params.get("output_names"),
    }
    return {key: value for key, value in options.items() if value}


def _infer(request, feed, seconds):
    start = time.monotonic()
    results = request.infer(feed)
    if (taken := time.monotonic() - start) > seconds:
        raise AssertionError(f"the inference took {taken:.3g} s, and infer_timeout is {seconds}")
    return Results.of(results)
