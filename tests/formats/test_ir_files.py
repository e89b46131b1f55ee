"""IR is read as OpenVINO reads it, and saved over nothing that the user may still want."""

import shutil
from pathlib import Path

import h5py
import numpy as np
import openvino as ov
import openvino.opset13 as ops
import pytest

from ov_gru_frontend import Error, convert, convert_model
from ov_gru_frontend.formats.limits import NESTING_LIMIT

WEIGHTS = np.float32([1.5, -2.25, 1e-3])


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(path, weights=WEIGHTS):
    x = ops.parameter([3], np.float32, name="é\x01")
    Path(path).parent.mkdir(exist_ok=True)
    ov.save_model(ov.Model([ops.multiply(x, weights)], [x]), path, compress_to_fp16=False)
    return Path(path)


def weights_of(model):
    return ov.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(np.ones(3, np.float32))[0]


def before_net(prologue):
    return lambda text: text.replace("<net", f"{prologue}\n<net").encode()


VARIANTS = {
    "long comments": before_net(200 * f"<!-- {90 * 'x'} -->\n"),
    "dashes in a comment": before_net("<!-- ---- a -- b --->"),
    "tags in a comment": before_net(f"<!-- {100 * '<body>'} -->"),
    "doctype": before_net('<!DOCTYPE net SYSTEM "absent.dtd" [<!ENTITY a "b">]>'),
    "single quotes": lambda text: text.replace('"', "'").encode(),
    "spaces": lambda text: ("\r\n " + text.replace(' type="', '\ttype = "')).encode(),
    "bare ampersand": lambda text: text.replace("é", "a&b").encode(),
    **{name: lambda text, name=name: text.encode(name) for name in ("utf-8-sig", "utf-16", "utf-32")},
    "latin-1": lambda text: text.replace("?>", ' encoding="ISO-8859-1"?>').encode("latin-1"),
    "latin-1 comment": lambda text: b"<!-- mod\xe8le -->" + text.encode(),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_xml_as_editors_save_it(variant):
    path = save("model.xml")
    path.write_bytes(VARIANTS[variant](path.read_text()))
    np.testing.assert_array_equal(weights_of(convert_model(path)), WEIGHTS)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_limits_hold_however_it_is_written(variant):
    text = '<net name="é">' + (NESTING_LIMIT + 1) * '<layers><layer type="If"><then_body >'
    (path := Path("model.xml")).write_bytes(VARIANTS[variant](text))
    with pytest.raises(Error, match="nest more than"):
        convert_model(path)


def test_a_name_in_an_undeclared_encoding():
    path = save("model.xml")
    path.write_bytes(path.read_text().encode("latin-1"))
    with pytest.raises(Error, match="Save it as UTF-8"):
        convert_model(path)


def test_other_xml_is_no_model():
    Path("labels.xml").write_text(500 * "<!-- a comment -->" + "<labels><net/></labels>")
    with pytest.raises(Error, match="is not a model"):
        convert_model("labels.xml")


def assert_refused(cause, *arguments):
    before = {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()}
    with pytest.raises(Error, match=f"{cause}.*--output_model"):
        convert(*arguments)
    assert {file: file.read_bytes() for file in Path().rglob("*") if file.is_file()} == before


@pytest.mark.parametrize("output", [None, ".", "./"])
def test_the_input_is_replaced_only_if_it_is_named(output):
    convert(save("source/model.xml"))
    assert_refused("the model itself", "model.xml", output)
    convert("model.xml", "model.xml")
    np.testing.assert_array_equal(weights_of("model.xml"), WEIGHTS)


def test_the_weights_of_an_input_with_another_ending():
    save("model.xml").rename("model.ir")
    assert_refused("own weights", "model.ir", "model.xml")


@pytest.mark.parametrize("output", [None, "."])
@pytest.mark.parametrize("names", [["model.xml"], ["model.bin"], ["model.xml", "model.bin"]])
@pytest.mark.in_turn("output")
def test_files_that_are_no_ir(output, names):
    for name in names:
        Path(name).write_text("<labels/>")
    assert_refused("no IR", save("source/model.xml"), output)


def test_a_bin_file_that_has_taken_the_place_of_an_irs():
    convert(source := save("source/model.xml"))
    Path("model.bin").write_text("labels")
    assert_refused("belongs to no IR", source)


def test_a_named_file_takes_no_other_along():
    Path("out.bin").write_text("labels")
    assert_refused("belongs to no IR", source := save("source/model.xml"), "out.xml")
    save("out.xml")
    h5py.File("out.bin", "w").close()
    assert_refused("belongs to no IR", source, "out.xml")


def test_another_models_ir_is_replaced_only_in_a_named_place():
    source = save("source/model.xml")
    shutil.copy(source, "source/model.ir")
    for write in (lambda: save("model.xml", 2 * WEIGHTS), lambda: convert("source/model.ir", "model.xml")):
        write()
        assert_refused("not known to be made from this model", source)
        convert(source, ".")
        np.testing.assert_array_equal(weights_of("model.xml"), WEIGHTS)


@pytest.mark.parametrize("output", [None, "ir/", "ir/model.xml"])
def test_converting_again(output):
    for factor, compressed in ((1, True), (2, False), (3, False)):
        ir = convert(save("source/model.xml", factor * WEIGHTS), output, compress_to_fp16=compressed).ir
    np.testing.assert_array_equal(weights_of(ir), 3 * WEIGHTS)
