"""Every function that converts takes the same keywords."""

import inspect

import pytest

import ov_gru_frontend
from ov_gru_frontend.cli.arguments import parse

FUNCTIONS = ("convert_model", "convert", "inspect", "verify", "benchmark")
DEFAULTS = {
    "input": None,
    "output": None,
    "freeze": None,
    "target": "standard",
    "stateful": False,
    "explicit_state": False,
    "signature": None,
    "allow_code": False,
    "weight_format": "f32",
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_signature_shows_them(name):
    parameters = inspect.signature(getattr(ov_gru_frontend, name)).parameters.values()
    assert (
        DEFAULTS.items() <= {item.name: item.default for item in parameters if item.kind is item.KEYWORD_ONLY}.items()
    )


@pytest.mark.parametrize("name", FUNCTIONS)
def test_an_unknown_keyword_is_a_type_error(name):
    with pytest.raises(TypeError, match="unexpected keyword argument 'inputs'"):
        getattr(ov_gru_frontend, name)("model.pb", inputs="x")


def test_a_frozen_value_may_be_a_tuple():
    arguments = parse(["inspect", "model.pb", "--freeze", "h=([[1],[2]],[[3],[4]]),rate=1"])
    assert arguments.freeze == {"h": ([[1], [2]], [[3], [4]]), "rate": 1}
