"""What shows only when `ov-gru` runs as a process of its own."""

import os
import subprocess
import sys

import pytest

from ov_gru_frontend import extension_path

MAIN = "import sys; from ov_gru_launcher import main; sys.exit(main())"
NO_TENSORFLOW = """
import sys
def refuse(event, arguments):
    assert event != "import" or arguments[0] not in ("tensorflow", "keras", "tf_keras", "h5py"), arguments[0]
sys.addaudithook(refuse)
"""


def start(tmp_path, *words, before=""):
    (tmp_path / "tmp").mkdir(exist_ok=True)
    environment = os.environ | {"TMPDIR": str(tmp_path / "tmp")}
    command = [sys.executable, "-c", before + MAIN, *map(str, words)]
    return subprocess.Popen(command, cwd=tmp_path, env=environment, text=True, stdout=-1, stderr=-1)


def test_path(tmp_path):
    assert start(tmp_path, "path", before=NO_TENSORFLOW).communicate() == (f"{extension_path()}\n", "")


def test_graphs_and_ir_need_no_tensorflow(tmp_path, speech_pb, saved_model):
    for words in (
        [speech_pb, "--input", "Reshape", "--freeze", "keep_rate=1"],
        [saved_model, "--signature", "doubled"],
        ["saved.xml", "--output_model", "again.xml"],
    ):
        process = start(tmp_path, "convert", *words, "--strict", before=NO_TENSORFLOW)
        out, err = process.communicate()
        assert (process.returncode, "Saved" in out) == (0, True), err
        assert all(line.startswith("[") for line in err.splitlines())  # progress, but no library's log
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize(
    ("ending", "code", "message"),
    [("os.kill(os.getppid(), 2); time.sleep(60)", 130, "interrupted"), ("os.kill(os.getpid(), 11)", 4, "SIGSEGV")],
    ids=["interrupt", "crash"],
)
def test_sudden_end_leaves_nothing(tmp_path, plain_pb, ending, code, message):
    sabotage = (
        "import os, time, resource, ov_gru_frontend.commands.converting as c;"
        f"resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); c.publish = lambda *_: exec({ending!r});"
        "import signal; signal.signal(2, signal.default_int_handler);"
    )
    process = start(tmp_path, "convert", plain_pb, before=sabotage)
    _, err = process.communicate(timeout=50)
    assert process.returncode == code
    assert message in err
    assert "Traceback" not in err
    assert [path.name for path in tmp_path.rglob("*")] == ["tmp"]


def test_an_interrupt_during_start_up_ends_in_one_line(tmp_path, plain_pb):
    interrupt = (
        "import os, signal, sys; signal.signal(2, signal.default_int_handler);"
        "sys.addaudithook(lambda event, names: event == 'import' and names[0] == 'numpy' and os.kill(os.getpid(), 2));"
    )
    process = start(tmp_path, "convert", plain_pb, before=interrupt)
    assert (*process.communicate(timeout=50), process.returncode) == ("", "ov-gru: interrupted\n", 130)


@pytest.mark.parametrize("name", ["n" * 253, "n" * 300, f"new/{'é' * 200}/m.xml", "folder/" * 700])
def test_too_long_an_output_name_is_bad_input(ov_gru, tmp_path, plain_pb, name):
    outcome = ov_gru("convert {} --output_model {}", plain_pb, name)
    assert (outcome.code, "too long" in outcome.err) == (2, True)
    assert not list(tmp_path.iterdir())


def test_no_telemetry(tmp_path, plain_pb):
    """With a sender that records and never connects, and with nothing in the environment that opts out."""
    script = f"""
import os, socket, openvino_telemetry.utils.sender as sender
socket.getaddrinfo = socket.socket.connect = None
sent = []
sender.TelemetrySender.send = lambda self, backend, message: sent.append(message)
before = dict(os.environ)
import ov_gru_frontend
ov_gru_frontend.convert({str(plain_pb)!r})
ov_gru_frontend.benchmark({str(plain_pb)!r}, seconds=0.01)
print(len(sent), os.environ == before)
import openvino
openvino.convert_model({str(plain_pb)!r})
print("stock sends:", bool(sent))
"""
    environment = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
    environment["HOME"] = str(tmp_path)
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert result.stdout == "0 True\nstock sends: True\n", result.stderr
