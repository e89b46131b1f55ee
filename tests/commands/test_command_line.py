"""`convert`, `inspect` and `benchmark`, and what they print."""

import io
import logging
import signal
from pathlib import Path

import keras
import openvino as ov
import pytest
import tensorflow as tf
from user_models import assert_close, keras_model, noise, operations, plain_graph, request_for, v1, write_graph

from ov_gru_frontend import Error, convert, convert_model
from ov_gru_frontend.checking.running import Runner
from ov_gru_frontend.cli import progress
from ov_gru_frontend.cli.arguments import parse
from ov_gru_frontend.commands import benchmarking


def files_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize(
    ("flag", "written"),
    [
        ("", "plain.xml"),
        ("--output_model new/deep/", "new/deep/plain.xml"),
        ("--output_model 'é v1.2'", "é v1.2.xml"),
        ("--output_model ir/a.xml", "ir/a.xml"),
    ],
)
def test_convert_names_its_output_as_ovc_does(ov_gru, plain_pb, flag, written):
    outcome = ov_gru(f"convert {{}} {flag}", plain_pb)
    assert outcome.code == 0
    assert f"Saved {written}" in outcome.out
    assert "GRUSequence" in operations(ov.Core().read_model(written))


@pytest.mark.parametrize(("flag", "is_compressed"), [("", False), ("=False", False), (" true", True), ("  ", True)])
def test_compression(ov_gru, plain_pb, flag, is_compressed):
    ov_gru("convert {} " + (flag and f"--compress_to_fp16{flag}"), plain_pb)
    assert ('element_type="f16"' in Path("plain.xml").read_text()) == is_compressed


def test_strict_keeps_the_earlier_ir(ov_gru, tmp_path):
    keras_model(keras, recurrent_activation="hard_sigmoid").save("hard.keras")
    assert ov_gru("convert hard.keras --strict --target kernel --output_model ir/").code == 0
    before = files_in("ir")
    outcome = ov_gru("convert hard.keras --strict --output_model ir/ --json")
    assert (outcome.code, outcome.json["ir"]) == (1, None)
    assert "hard_sigmoid" in outcome.err
    assert files_in("ir") == before


def test_strict_allows_other_loops(tmp_path):
    assert convert(keras.Sequential([keras.Input((None, 5)), keras.layers.SimpleRNN(3)]), tmp_path, strict=True).ir


def test_ir_converted_in_place(ov_gru, plain_pb):
    stock, x = ov.convert_model(plain_pb), noise(2, 7, 5)
    ov.save_model(stock, "model.xml", compress_to_fp16=False)
    assert ov_gru("convert model.xml --output_model model.xml").code == 0
    assert "Loop" not in operations(ov.Core().read_model("model.xml"))
    assert_close(request_for("model.xml").infer(x)[0], request_for(stock).infer(x)[0])


def test_failure_between_the_two_files_is_undone(tmp_path, plain_pb, monkeypatch):
    convert(plain_pb, tmp_path)
    before, replace = files_in(tmp_path), Path.replace

    def fail_on_xml(source, destination):
        if destination.suffix == ".xml":
            raise OSError(28, "No space left on device")
        return replace(source, destination)

    monkeypatch.setattr(Path, "replace", fail_on_xml)
    with pytest.raises(Error, match="No space left"):
        convert(plain_pb, tmp_path, compress_to_fp16=True)
    assert files_in(tmp_path) == before


@pytest.fixture
def interruptible():
    """A shell starts its background jobs with SIGINT ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_interrupt_between_the_two_files_waits(tmp_path, plain_pb, monkeypatch, interruptible):
    convert(plain_pb, tmp_path, compress_to_fp16=True)
    replace, x = Path.replace, noise(2, 7, 5)
    monkeypatch.setattr(Path, "replace", lambda *paths: (replace(*paths), signal.raise_signal(signal.SIGINT)))
    with pytest.raises(KeyboardInterrupt):
        convert(plain_pb, tmp_path)
    assert sorted(files_in(tmp_path)) == ["plain.bin", "plain.xml"]
    assert_close(request_for(tmp_path / "plain.xml").infer(x)[0], request_for(convert_model(plain_pb)).infer(x)[0])


def test_inspect(ov_gru, keras_h5):
    report = ov_gru("inspect {} --json", keras_h5).json
    assert (report["format_version"], report["command"], report["error"]) == (1, "inspect", None)
    assert report["inputs"] == [{"name": "features", "type": "f32", "shape": "[?,?,5]"}]
    (recurrence,) = report["recurrences"]
    assert recurrence["fused_into"] == "GRUSequence"
    assert (recurrence["form"]["input_size"], recurrence["form"]["hidden_size"]) == (5, 6)
    assert "forward, reset after, sigmoid/tanh" in ov_gru("inspect {}", keras_h5).out


def test_inspect_tells_why_a_loop_stays(ov_gru, tmp_path):
    path = write_graph(lambda: plain_graph(candidate=lambda x: tf.nn.l2_normalize(x, 1)), tmp_path / "near.pb")
    outcome = ov_gru("inspect {}", path)
    assert outcome.code == 0
    assert "is not fused: " in outcome.out


def test_suggested_cut_works(ov_gru, speech_pb):
    flags = ov_gru("inspect {} --json", speech_pb).json["suggested_flags"]
    assert flags == "--input 'Reshape:0[?,20,13]'"
    assert "--freeze keep_rate:0=1" in ov_gru("inspect {}", speech_pb).out
    refused = ov_gru("convert {}", speech_pb)
    assert refused.code == 2
    assert "Mfcc" in refused.err
    assert flags in refused.err
    assert ov_gru(f"convert {{}} {flags} --strict", speech_pb).code == 0


def test_names_stay_plain_text(ov_gru, tmp_path):
    path = write_graph(lambda: tf.abs(v1.placeholder(tf.float32, [1], name="a" * 12)), tmp_path / "names.pb")
    path.write_bytes(path.read_bytes().replace(b"a" * 12, b"[red]\x1b[2J\n{}"))
    assert r"[red]\x1b[2J\n{}:0" in ov_gru("inspect {}", path).out


def test_benchmark(ov_gru, plain_pb, monkeypatch):
    timed = []
    monkeypatch.setattr(benchmarking, "Runner", lambda model, *how: timed.append(model) or Runner(model, *how))
    report = ov_gru("benchmark {} --seconds 0.05 --json", plain_pb).json
    assert (report["exit_code"], report["agree"], report["shapes"]) == (0, True, {"x:0": [1, 100, 5]})
    assert report["speed_up"] == pytest.approx(report["stock"]["median_ms"] / report["fused"]["median_ms"])
    assert ["Loop" in operations(model) for model in timed] == [False, True]


def test_flags_are_parsed_as_documented():
    line = [
        "inspect",
        "m",
        "--input",
        "a:0[1,?,2..4], b,c[]",
        "--freeze",
        "t=false,h=[1, 2]",
        "--freeze",
        "m=[[1],[2]]",
    ]
    arguments = parse(line)
    assert [tuple(map(str, item)) for item in arguments.input] == [("a:0", "[1,?,2..4]"), ("b",), ("c", "[]")]
    assert arguments.freeze == {"t": False, "h": [1, 2], "m": [[1], [2]]}


@pytest.mark.parametrize("flag", ["--input x[1,a]", "--input x[1", "--input x,,y", "--freeze x", "--freeze x=maybe"])
def test_unreadable_flag(ov_gru, flag):
    outcome = ov_gru(f"inspect model.pb {flag}")
    assert outcome.code == 2
    assert "cannot read" in outcome.err


@pytest.mark.parametrize(("patience", "shown"), [(0, "[  0 s] fusing\n"), (60, "")])
def test_progress_shows_only_on_long_work(monkeypatch, patience, shown):
    monkeypatch.setattr(progress, "_PATIENCE", patience)
    stream = io.StringIO()
    with progress.showing_progress(stream, verbose=False):
        logging.getLogger("ov_gru_frontend.conversion").info("fusing")
    assert stream.getvalue().endswith(shown[7:])
    assert bool(stream.getvalue()) == bool(shown)
