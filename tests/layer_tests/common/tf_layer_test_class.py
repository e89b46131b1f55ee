"""The base class of layer tests: save a TensorFlow model, convert it, check the IR, run it, compare."""

import os
import re
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import numpy as np
import openvino as ov
import pytest

import ov_gru_frontend

from . import settings
from .comparison import compare, pair_outputs
from .structure import as_structure, check_ir, check_native
from .tensorflow_reference import TensorFlowReference

# One run each. A dynamic axis takes the size at its position, so the first two serve as batch and time.
DYNAMIC_SIZES = ((3, 7), (1, 1), (4, 12))


class CommonTFLayerTest:
    @pytest.fixture(autouse=True)
    def _join_test(self, request, seed, rng, tmp_path):
        self.rng = rng
        self._seed, self._default_folder, self._properties = seed, tmp_path, request.node.user_properties
        self._input_types, self._load_reference = {}, TensorFlowReference
        yield
        del self._load_reference  # pytest keeps this instance, and a session holds threads and memory

    def _prepare_input(self, inputs_dict):
        """Takes name -> shape and returns name -> array."""
        return {name: self._draw(shape, self._input_types[name]) for name, shape in inputs_dict.items()}

    def get_framework_results(self, inputs_dict, model_path):
        """Takes name -> array and returns name -> expected array."""
        return self._load_reference(model_path)(inputs_dict)

    def _test(
        self,
        framework_model,
        ref_net,
        ie_device,
        precision,
        ir_version=None,
        temp_dir=None,
        custom_eps=None,
        *,
        feeds=None,
        reference=None,
        targets=None,
        **params,
    ):
        """Checks one model.

        framework_model: a GraphDef, or the path of a .pb, a .meta file or a SavedModel.
        ref_net: what the IR must hold; see `as_structure`.
        feeds: a list of name -> array, one per run, in place of `_prepare_input`.
        reference: a function from one such feed to name -> expected array, in place of running the model.
        targets: in place of TEST_TARGET.
        params: `input_names`, `input_shapes` and `output_names` go to the converter, `kwargs_to_prepare_input`
            to `_prepare_input`. The rest only describe the test.
        """
        folder = Path(temp_dir or self._default_folder)
        source = _save(framework_model, folder)
        structure = as_structure(ref_net)
        tolerance = settings.TOLERANCES[precision] if custom_eps is None else custom_eps
        self._load_reference = cache(partial(TensorFlowReference, outputs=params.get("output_names")))
        reference = reference or (lambda feed: self.get_framework_results(feed, str(source)))

        if feeds is not None and not feeds:
            raise AssertionError("there are no feeds, so nothing would be compared")
        runs = None
        for target in _targets(targets, structure, ie_device):
            xml = folder / ("model.xml" if target == "standard" else f"model_{target}.xml")
            with self._pointing_to(xml, target):
                ov.save_model(self._convert(source, target, **_options(params)), xml, precision == "FP16")
                core = settings.plain_core() if target == "standard" else _core_with_plugin()
                model = core.read_model(xml)
                if runs is None:
                    runs = [(feed, reference(feed)) for feed in feeds or self._feeds(model, params)]
                # Values come first: a wrong number matters more than a missed fusion.
                compiled = self._run(core, model, runs, ie_device, precision, tolerance)
                check_ir(xml, structure, target, ir_version)
                if ie_device == "CPU" and _should_be_native(structure, target):
                    check_native(compiled, structure.passes(target))
                if structure.reason and not (structure.kernel_only and target == "kernel"):
                    _check_reason(model, structure.reason)
        if runs is None:
            raise AssertionError(f"nothing was tested: the kernel target does not run on {ie_device}")

    def _convert(self, source, target, **options):
        if target == "standard" and source.suffix != ".meta":  # ovc takes no target, and no outputs for a checkpoint
            return ov.convert_model(source, extension=str(ov_gru_frontend.extension_path()), **options)
        return ov_gru_frontend.convert_model(source, target=target, **options)

    def _feeds(self, model, params):
        ports = {_input_name(port): port for port in model.inputs}
        self._input_types = {name: port.get_element_type().to_dtype() for name, port in ports.items()}
        extra = [params["kwargs_to_prepare_input"]] if params.get("kwargs_to_prepare_input") else []
        for sizes in DYNAMIC_SIZES if model.is_dynamic() else DYNAMIC_SIZES[:1]:
            shapes = _Shapes({name: _concrete(name, port.get_partial_shape(), sizes) for name, port in ports.items()})
            yield dict(self._prepare_input(shapes, *extra))

    def _draw(self, shape, dtype):
        if np.issubdtype(dtype, np.floating):
            return self.rng.uniform(-1, 1, shape).astype(dtype)
        return self.rng.integers(0, 2, shape).astype(dtype)

    def _run(self, core, model, runs, device, precision, tolerance):
        """One request serves all runs, so that what an earlier run leaves behind shows in a later one."""
        compiled, names = None, {name for port in model.inputs for name in port.get_names()}
        for given, expected in runs:
            feed = {name if name in names else f"{name}:0": value for name, value in given.items()}
            if not expected:
                raise AssertionError("the reference has no outputs")
            if device == "NPU":  # it compiles only static shapes
                model, compiled = model.clone(), None
                model.reshape({name: list(np.shape(value)) for name, value in feed.items()})
            if compiled is None:
                compiled = core.compile_model(model, device, settings.device_config(device, precision))
                request = compiled.create_infer_request()
            for output in pair_outputs(request.infer(feed), expected):
                compare(*output, tolerance, lambda error: self._properties.append(("error", error)))
        return compiled

    @contextmanager
    def _pointing_to(self, xml, target):
        try:
            yield
        except Exception as failure:
            where = f"The IR is kept in {xml}" if xml.exists() else f"No IR was written to {xml.parent}"
            seed = f"seed {self._seed} (TEST_SEED={settings.base_seed()})"
            raise AssertionError(f"{failure}\nTarget {target}, {seed}. {where}") from failure


class _Shapes(dict):
    """Keyed by tensor name, `x:0`. Older tests ask for the node's name, `x`."""

    def __contains__(self, name):
        return super().__contains__(name) or super().__contains__(f"{name}:0")

    def __getitem__(self, name):
        return super().__getitem__(self._key(name))

    def __setitem__(self, name, value):
        super().__setitem__(self._key(name), value)

    def _key(self, name):
        return f"{name}:0" if super().__contains__(f"{name}:0") else name


def _save(model, folder):
    if isinstance(model, str | os.PathLike):
        return Path(model)
    path = folder / "model.pb"
    path.write_bytes(model.SerializeToString())
    return path


def _targets(chosen, structure, device):
    targets = chosen or (settings.TARGETS if structure.kernel_only else settings.targets())
    return [target for target in targets if target == "standard" or device == "CPU"]


def _options(params):
    names, shapes = params.get("input_names"), params.get("input_shapes")
    options = {
        "input": dict(zip(names, shapes, strict=True)) if names and shapes else names or shapes,
        "output": params.get("output_names"),
    }
    return {key: value for key, value in options.items() if value}


@cache
def _core_with_plugin():
    core = ov.Core()
    core.add_extension(str(ov_gru_frontend.extension_path()))
    return core


def _input_name(port):
    """The placeholder's own tensor name, though the port may have gained those of the nodes folded into it."""
    node = port.get_node().get_friendly_name()
    return next((name for name in (f"{node}:0", node) if name in port.get_names()), port.get_any_name())


def _concrete(name, shape, sizes):
    if shape.rank.is_dynamic:
        raise AssertionError(f"input {name!r} has no known rank; pass `feeds` or `input_shapes`")
    return [size.get_length() if size.is_static else (*sizes, 5)[min(axis, 2)] for axis, size in enumerate(shape)]


def _should_be_native(structure, target):
    # The runtime model does not show what runs inside a body.
    nested = structure.loops != 0 or structure.others.get("If")
    return structure.native and structure.passes(target) and not nested


def _check_reason(model, pattern):
    reasons = [finding.reason for finding in ov_gru_frontend.fuse(model.clone()).refused]
    if not any(re.search(pattern, reason) for reason in reasons):
        raise AssertionError(f"expected a refusal that matches {pattern!r}, found {reasons}")
