"""Tells rounding from a fault, where a result in bf16 misses the tolerance.

No fixed tolerance fits every model there. An argmax flips at a near tie, and a cell with unbounded gates multiplies
each error by its inputs. So the model's own sensitivity is measured: the IR runs in f32, many times, with its weights
and inputs moved at random by as much as rounding moves them.
"""

import numpy as np
import openvino as ov
from defusedxml import ElementTree

from . import settings
from .comparison import Results

PRECISION = "BF16"  # the only one that has this second chance
_UNIT_ROUNDOFF = 2**-8
_ROUNDINGS = 2  # each weight also stands for the activation that it is multiplied with
_SAMPLES = 64


class InF32:
    """A converted model with no rounding but that of f32."""

    def __init__(self, model, core, xml_path):
        ov.save_model(model, xml_path, compress_to_fp16=False)
        self._core, self._xml = core, xml_path.read_bytes()
        self._weights = np.fromfile(xml_path.with_suffix(".bin"), np.uint8)
        constants = ElementTree.fromstring(self._xml).iterfind(".//layer[@type='Const']/data[@element_type='f32']")
        self._floats = sorted({(int(data.get("offset")), int(data.get("size"))) for data in constants})

    def results(self, feed):
        return self._infer(self._weights, feed)

    def nearest_to(self, results, feed, rng):
        """For each element of `results`, the closest value that rounding can account for."""
        samples = [self.results(feed), *(self._disturbed_results(feed, rng) for _ in range(_SAMPLES))]
        return {name: _nearest(results[name], [sample[name] for sample in samples]) for name in samples[0]}

    def _disturbed_results(self, feed, rng):
        weights = self._weights.copy()
        for offset, size in self._floats:
            constant = weights[offset : offset + size].view(np.float32)
            constant[:] = _disturbed(constant, rng)
        return self._infer(weights, {name: _disturbed(np.asarray(value), rng) for name, value in feed.items()})

    def _infer(self, weights, feed):
        model = self._core.read_model(self._xml, weights.tobytes())
        return Results.of(self._core.compile_model(model, "CPU", settings.device_config("CPU", "FP32"))(feed))


def _disturbed(values, rng):
    """Whole numbers stay: they may be ids, lengths or masks, and to round one of those is a fault."""
    if not np.issubdtype(values.dtype, np.floating):
        return values
    amount = _ROUNDINGS * _UNIT_ROUNDOFF
    moved = values * (1 + rng.uniform(-amount, amount, values.shape))
    return np.where(values == np.round(values), values, moved).astype(values.dtype)


def _nearest(goal, samples):
    """A float may lie anywhere between the samples. Anything else, such as a token, must be one of them."""
    # Even a shape may depend on rounding, as a decoder stops at a token.
    alike = np.array([sample for sample in samples if sample.shape == goal.shape])
    if not len(alike):
        return samples[0]
    if np.issubdtype(goal.dtype, np.floating):
        return np.clip(np.where(np.isnan(goal), alike[0], goal), alike.min(axis=0), alike.max(axis=0))
    return np.where((alike == goal).any(axis=0), goal, alike[0])
