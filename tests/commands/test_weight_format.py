"""`--weight_format`, from a user's file to stored IR and its verification."""

import subprocess
import sys
from pathlib import Path

import keras
import nncf
import numpy as np
import openvino as ov
import pytest
import tensorflow as tf
from turns import nightly_unless
from user_models import ON_ANY_PROCESSOR, gru_loop, noise, plain_graph, request_for, v1, write_graph

from ov_gru_frontend import Error, benchmark, compile_model, convert, convert_model, extension_path, fuse, verify
from ov_gru_frontend.checking.verdict import TOLERANCES
from ov_gru_frontend.graph.bodies import all_nodes
from ov_gru_frontend.openvino_glue.library import core_with_plugin

CHOICES = [("standard", "f16"), ("kernel", "f16"), ("kernel", "bf16"), ("kernel", "int8")]
STORED_AS = {"f32": "f32", "f16": "f16", "bf16": "bf16", "int8": "i8"}
each_choice = pytest.mark.parametrize(("target", "name"), CHOICES)
each_rounding_format = pytest.mark.parametrize("name", ["bf16", "int8"])
two_choices = pytest.mark.parametrize(
    ("target", "name"), [nightly_unless(choice in (CHOICES[0], CHOICES[-1]), *choice) for choice in CHOICES]
)
X = noise(2, 30, 42)


def saved(path, build, seed=0):
    keras.utils.set_random_seed(seed)
    x = keras.Input((None, 42), name="x")
    keras.Model(x, build(x)).save(path)
    return path


def denoiser(x):
    def gru(units, activation, *parts):
        return keras.layers.GRU(units, activation, return_sequences=True, reset_after=False)(
            keras.ops.concatenate(parts, 2)
        )

    front = keras.layers.Dense(24, "tanh")(x)
    voice = gru(24, "tanh", front)
    return keras.layers.Dense(22)(gru(96, "tanh", voice, gru(48, "relu", front, voice, x), x))


def spotter(x):
    maps = keras.layers.Conv1D(64, 3, padding="causal", activation="relu")(x)
    return keras.layers.Dense(12)(keras.layers.GRU(64, return_sequences=True, reset_after=False)(maps))


@pytest.fixture(scope="module")
def denoiser_h5(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("denoiser") / "denoiser.h5", denoiser)


@pytest.fixture(scope="module")
def spotter_h5(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("spotter") / "spotter.h5", spotter)


def weight_types(model):
    """Of the constants behind each recurrent node's W and R."""
    model, types = model if isinstance(model, ov.Model) else core_with_plugin().read_model(model), set()
    for node in all_nodes(model):
        if node.get_type_name().startswith(("GRU", "LSTM", "RNN")):
            for source in node.input_values()[:1] if "Kernel" in node.get_type_name() else node.input_values()[-3:-1]:
                is_widened = source.get_node().get_type_name() == "Convert"
                stored = source.get_node().input_value(0) if is_widened else source
                types.add(stored.get_element_type().get_type_name())
    return types


def size_of(ir):
    return ir.stat().st_size + ir.with_suffix(".bin").stat().st_size


@each_choice
@pytest.mark.every_other
def test_convert_and_verify(ov_gru, denoiser_h5, target, name):
    outcome = ov_gru(f"convert {{}} --target {target} --weight_format {name} --verify --strict", denoiser_h5)
    assert outcome.code == 0
    assert weight_types("denoiser.xml") == {STORED_AS[name]}
    outcome = ov_gru("verify {} denoiser.xml --json", denoiser_h5)  # the IR tells its format
    assert (outcome.json["verdict"], outcome.json["tolerance"]) == ("match", TOLERANCES[name])
    assert f"rounded to {name}" in outcome.json["notes"][0]


def test_sizes(denoiser_h5, tmp_path):
    f32, f16, bf16, int8 = (
        size_of(convert(denoiser_h5, tmp_path / name, target="kernel", weight_format=name).ir) for name in STORED_AS
    )
    assert max(f16, bf16) < 0.52 * f32
    assert int8 < 0.3 * f32


@each_choice
@pytest.mark.every_other
def test_through_ovc(plain_pb, tmp_path, target, name):
    command = [Path(sys.executable).with_name("ovc"), plain_pb, "--extension", extension_path(target, name)]
    subprocess.run([*command, "--compress_to_fp16=False"], cwd=tmp_path, check=True)
    assert weight_types(tmp_path / "plain.xml") == {STORED_AS[name]}
    assert verify(plain_pb, tmp_path / "plain.xml").passed


def test_each_conversion_has_its_own_librarys_format(plain_pb):
    for name in ("int8", "f32", "bf16"):
        model = ov.convert_model(plain_pb, extension=str(extension_path("kernel", name)))
        assert weight_types(model) == {STORED_AS[name]}


@two_choices
@pytest.mark.every_other
def test_from_standard_ir(denoiser_h5, tmp_path, target, name):
    ir = convert(denoiser_h5, tmp_path, compress_to_fp16=True).ir
    model = ov.Core().read_model(ir)
    fuse(model, target=target, weight_format=name)
    for narrow in (model, convert_model(ir, target=target, weight_format=name)):
        assert weight_types(narrow) == {STORED_AS[name]}
        assert verify(denoiser_h5, narrow).passed


@two_choices
@pytest.mark.parametrize("frames", [1, -1])
@pytest.mark.in_turn("frames")
@pytest.mark.every_other
def test_a_frame_at_a_time(spotter_h5, target, name, frames):
    options = {"target": target, "weight_format": name, "stateful": True, "input": {"x": [1, frames, 42]}}
    verification = verify(spotter_h5, **options)
    assert (verification.verdict, verification.tolerance) == ("match", TOLERANCES[name])
    assert weight_types(convert_model(spotter_h5, **options)) == {STORED_AS[name]}


@each_rounding_format
@pytest.mark.every_other
def test_compile_model_and_benchmark(denoiser_h5, name):
    error = np.abs(compile_model(denoiser_h5, weight_format=name)(X)[0] - compile_model(denoiser_h5)(X)[0]).max()
    assert 1e-4 < error < TOLERANCES[name]
    assert benchmark(denoiser_h5, target="kernel", weight_format=name, seconds=0.01).agree


@each_rounding_format
@pytest.mark.parametrize("command", ["convert {}", "inspect {}", "verify {}", "benchmark {}", "path"])
@pytest.mark.in_turn("name")
def test_the_standard_target_refuses(ov_gru, plain_pb, name, command):
    outcome = ov_gru(f"{command} --weight_format {name}", plain_pb)
    assert outcome.code == 2
    assert f"standard target cannot honour the weight format {name}" in outcome.err
    assert not list(Path().iterdir())


def test_an_unknown_format(plain_pb):
    with pytest.raises(Error, match="unknown weight format 'int4'; choose from f32, f16, bf16, int8"):
        convert_model(plain_pb, target="kernel", weight_format="int4")


@pytest.mark.parametrize(
    ("target", "name", "factor", "message"),
    [
        ("standard", "f16", 1e6, "too large or too small for f16"),
        ("kernel", "f16", 1e-7, "too large or too small for f16"),
    ],
)
def test_weights_that_the_format_cannot_hold(tmp_path, target, name, factor, message):
    path = write_graph(lambda: plain_graph(weights=lambda w: tf.constant(w * np.float32(factor))), tmp_path / "m.pb")
    with pytest.raises(Error, match=message):
        convert_model(path, target=target, weight_format=name)
    model = ov.convert_model(path)
    before = model.get_ordered_ops()
    with pytest.raises(Error, match=message):
        fuse(model, target=target, weight_format=name)
    assert model.get_ordered_ops() == before


@pytest.mark.filterwarnings("error:the weights")
@pytest.mark.parametrize("name", ["f16", "bf16"])
def test_kernel_ir_keeps_its_format(plain_pb, tmp_path, name):
    ir = convert(plain_pb, tmp_path, target="kernel", weight_format=name).ir
    for again in ("f32", name):
        assert weight_types(convert_model(ir, target="kernel", weight_format=again)) == {name}
    with pytest.raises(Error, match="is a kernel node already, and cannot be changed to int8"):
        convert_model(ir, target="kernel", weight_format="int8")


@pytest.mark.filterwarnings("error:the weights")
def test_other_cells(tmp_path):
    path = saved(tmp_path / "m.h5", lambda x: keras.layers.GRU(8)(keras.layers.LSTM(8, return_sequences=True)(x)))
    for name in ("f16", "int8"):
        model = convert_model(path, target="kernel", weight_format=name)
        assert weight_types(model) == {STORED_AS[name]}
        assert verify(path, model).verdict == "match"


def test_every_route_tells_of_a_gru_that_stays_wide(tmp_path, capsys):
    path, text = (
        write_graph(lambda: plain_graph(candidate=tf.nn.elu), tmp_path / "m.pb"),
        "stay as they are: f16 is for",
    )
    assert text in convert(path, tmp_path, weight_format="f16").warnings[0]
    assert text in str(fuse(ov.convert_model(path), weight_format="f16"))
    ov.convert_model(path, extension=str(extension_path(weight_format="f16")))
    assert text in capsys.readouterr().err


@pytest.mark.parametrize("target", ["standard", "kernel"])
@pytest.mark.every_other
def test_f16_is_explained_in_a_model_that_saving_would_not_compress(tmp_path, target):
    def build():
        x = v1.placeholder(tf.float32, [None, None, 5], name="x")
        tf.identity(gru_loop(tf.quantization.fake_quant_with_min_max_args(x, -4, 3.96875)), name="y")

    verification = verify(write_graph(build, tmp_path / "m.pb"), target=target, weight_format="f16")
    assert (verification.verdict, verification.tolerance) == ("match", TOLERANCES["f16"])


@each_rounding_format
@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.in_turn("compress")
@pytest.mark.every_other
def test_a_fault_within_the_formats_bound_is_a_mismatch(denoiser_h5, tmp_path, name, compress):
    ir = convert(denoiser_h5, tmp_path, target="kernel", weight_format=name, compress_to_fp16=compress).ir
    assert verify(denoiser_h5, ir).passed
    other = keras.saving.load_model(denoiser_h5)
    other.layers[-1].bias.assign(other.layers[-1].bias + {"bf16": 0.04, "int8": 0.07}[name])
    verification = verify(
        denoiser_h5, convert_model(other, target="kernel", weight_format=name, input={"x": [-1, -1, 42]})
    )
    assert verification.verdict == "mismatch"
    assert verification.outputs[0].scaled_error < TOLERANCES[name]
    assert "other weights" in verification.notes[0]


def test_a_formats_error_beyond_its_bound_is_a_mismatch_that_names_it(tmp_path):
    path = saved(tmp_path / "touchy.h5", lambda x: keras.layers.Rescaling(50)(spotter(x)))
    verification = verify(path, target="kernel", weight_format="int8")
    assert (verification.verdict, verification.tolerance) == ("mismatch", TOLERANCES["int8"])
    assert "rounded to int8" in verification.notes[0]


@two_choices
@pytest.mark.every_other
def test_nncf_quantises_the_rest(spotter_h5, tmp_path, target, name):
    samples = [noise(1, 30, 42, seed=seed) for seed in range(8)]
    model = convert_model(spotter_h5, target=target, weight_format=name)
    ov.save_model(model, plain := tmp_path / "plain.xml")
    ov.save_model(
        nncf.quantize(model, nncf.Dataset(samples), subset_size=8, **ON_ANY_PROCESSOR), ir := tmp_path / "quantised.xml"
    )
    assert "FakeQuantize" in ir.read_text()
    assert weight_types(ir) == {STORED_AS[name]}
    assert ir.with_suffix(".bin").stat().st_size < plain.with_suffix(".bin").stat().st_size
    assert verify(spotter_h5, ir, data={"x": samples[0]}).passed
    assert np.isfinite(request_for(ir).infer(X)[0]).all()
