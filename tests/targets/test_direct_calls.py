"""A model that is one node is called without a request, and behaves as a request of it does."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openvino as ov
import pytest
import twins as t
from cases import Case, assert_close, noise
from twins import applied, weights

from ov_gru_frontend import compile_model
from ov_gru_frontend.calling.direct import DirectModel


def direct(function, inputs, *, is_open=True, **options):
    """Each input lists arrays of the shapes that it takes."""
    sources = [t.fed(arrays, is_open=is_open) for arrays in inputs.values()]
    outputs = function(*sources)
    for x, name in zip([*sources, *outputs.values()], [*inputs, *outputs], strict=True):
        x.port.set_names({name, f"{name}:0"})
    model = compile_model(t.model_of(outputs.values(), sources), **options)
    assert type(model) is DirectModel
    return model


def assert_identical(actual, expected):
    assert len(actual) == len(expected)
    for own, wanted in zip(actual.values(), expected.values(), strict=True):
        np.testing.assert_array_equal(own, wanted, strict=True)


def tagger(ids, keep):
    y = applied("select", t.expanded(keep, 2), t.recurred(t.looked_up(weights(9, 4), ids), 5), np.float32(0))
    best = t.top(y, 2)
    return {"y": y, "best": best, "long": t.cast(best, np.int64), "flags": applied("greater", y, np.float32(0))}


def tokens(batch=2, steps=5, dtype=np.int64):
    return {"ids": (abs(noise(batch, steps) * 7) % 9).astype(dtype), "keep": noise(batch, steps) > -1}


def tagging(dtype=np.int64, **options):
    return direct(
        tagger, {name: [tokens(dtype=dtype)[name], tokens(3, 7, dtype)[name]] for name in tokens()}, **options
    )


@pytest.fixture(scope="module")
def model():
    return tagging()


@pytest.fixture(scope="module")
def infer(model):
    """One request for all: the device's graph would keep pointing at the tensors of one that is gone."""
    return model.create_infer_request().infer


WAYS = {
    "names": lambda model, ids, keep: {"keep:0": keep, "ids": ids},
    "places": lambda model, ids, keep: {1: keep, 0: ids},
    "ports": lambda model, ids, keep: dict(zip(model.inputs, (ids, keep), strict=True)),
    "list": lambda model, ids, keep: [ids, keep],
    "tensors": lambda model, ids, keep: (ov.Tensor(ids), ov.Tensor(keep)),
    "lists": lambda model, ids, keep: {"ids": ids.tolist(), "keep": keep.tolist()},
    "other_types": lambda model, ids, keep: [ids + 0.5, keep.astype(np.int8)],
    "strided": lambda model, ids, keep: [np.asfortranarray(ids), keep.repeat(2, 1)[:, ::2]],
    "read_only": lambda model, ids, keep: [np.broadcast_to(ids[:1], ids.shape), keep],
    "subclass": lambda model, ids, keep: [np.ma.array(ids), keep],
}


@pytest.mark.parametrize("way", WAYS)
def test_ways_to_pass_inputs(model, infer, way):
    for sizes in [(2, 5), (1, 1), (2, 5)]:
        inputs = WAYS[way](model, **tokens(*sizes))
        assert_identical(model(inputs), infer(inputs))


def test_an_input_that_is_left_out_keeps_its_value(model, infer):
    for inputs in (tokens(), {"ids": tokens()["ids"][::-1]}, None):
        assert_identical(model(inputs), infer(inputs))


def test_results_answer_as_a_requests_do(model, infer):
    actual, expected = model(tokens()), infer(tokens())
    assert isinstance(actual, type(expected))
    assert actual.names() == expected.names()
    assert list(actual) == list(expected) == list(actual.to_dict()) == [port for port, _ in actual.items()]
    for key in (0, -1, 2, "best", "flags:0", model.output("long")):
        np.testing.assert_array_equal(actual[key], expected[key], strict=True)
    assert_close(actual.to_tuple(), expected.to_tuple(), tolerance=0)
    for key in (4, "unknown", 1.5):
        with pytest.raises((KeyError, TypeError)) as error:
            expected[key]
        with pytest.raises(error.type):
            actual[key]


@pytest.mark.parametrize("share_outputs", [False, True])
def test_shared_outputs_last_until_the_next_call(model, share_outputs):
    first, second = (model(tokens(), share_outputs=share_outputs)["y"] for _ in range(2))
    assert np.shares_memory(first, second) == share_outputs


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.int64])
@pytest.mark.parametrize("is_open", [False, True])
@pytest.mark.in_turn("is_open")
def test_integer_ports(dtype, is_open):
    model, inputs = tagging(dtype, is_open=is_open), tokens(dtype=dtype)
    assert_identical(model(inputs), model.create_infer_request().infer(inputs))


def test_f16_ports():
    case = Case(masked=True)
    model, inputs = compile_model(case.model("standard", dtype=np.float16)), case.inputs()
    actual = model(inputs)
    assert (type(model), actual[0].dtype) == (DirectModel, np.float16)
    assert_identical(actual, model.create_infer_request().infer(inputs))


BAD = {
    "rank": {"ids": np.zeros(5, np.int64)},
    "misfit": {"ids": np.zeros((2, 4), np.int64)},
    "id": {"ids": np.full((2, 5), 9)},
    "name": {"unknown": np.zeros((2, 5))},
    "place": {2: np.zeros((2, 5))},
    "tensor_type": {"ids": ov.Tensor(np.zeros((2, 5), np.float32))},
}


@pytest.mark.parametrize("name", BAD)
def test_errors(model, infer, name):
    for call in (infer, model):
        for _ in range(2):
            with pytest.raises(RuntimeError):
                call(tokens() | BAD[name])
    assert_identical(model(tokens()), infer(tokens()))


def test_a_static_model_takes_no_other_shape():
    with pytest.raises(RuntimeError, match="shape"):
        tagging(is_open=False)(tokens(3, 7))


def streaming(**options):
    def function(ids):
        return {"y": t.recurred(t.recurred(t.looked_up(weights(9, 4), ids), 5), 3, "lstm")}

    return direct(function, {"ids": [tokens()["ids"], tokens(3, 7)["ids"]]}, stateful=True, **options)


def states_of(owner):
    return {state.name: state for state in owner.query_state()}


def assert_in_step(model, request, ids):
    assert_identical(model(ids), request.infer(ids))
    own, theirs = states_of(model), states_of(request)
    assert own.keys() == theirs.keys() and len(own) == 3
    assert_close([own[name].state.data for name in own], [theirs[name].state.data for name in own], tolerance=0)


@pytest.mark.parametrize("is_open", [False, True])
def test_states_can_be_read_set_and_reset(is_open):
    model, ids = streaming(is_open=is_open), tokens()["ids"]
    request, name = model.create_infer_request(), min(states_of(model))
    assert_in_step(model, request, ids)
    saved = states_of(model)[name].state
    before = saved.data.copy()
    for change in (
        lambda state: None,
        lambda state: setattr(state, "state", ov.Tensor(before)),
        lambda state: state.reset(),
    ):
        for owner in (model, request):
            change(states_of(owner)[name])
        assert_in_step(model, request, ids)
    np.testing.assert_array_equal(saved.data, before)
    for owner in (model, request):
        owner.reset_state()
    assert_in_step(model, request, tokens(3, 2)["ids"] if is_open else ids)
    with pytest.raises(RuntimeError, match="shape"):
        states_of(model)[name].state = ov.Tensor(np.zeros((2, 99), np.float32))


@pytest.mark.parametrize(
    "bad", [np.full((2, 5), 9), np.full((2, 6), 9), np.zeros((3, 5), int)], ids=["id", "longer", "batch"]
)
@pytest.mark.parametrize("calls_before", [1, 3])
def test_a_failed_call_leaves_the_states_as_they_were(bad, calls_before):
    model, ids = streaming(), tokens()["ids"]
    request = model.create_infer_request()
    for _ in range(calls_before):
        assert_identical(model(ids), request.infer(ids))
    with pytest.raises(RuntimeError):
        model(bad)
    assert_in_step(model, request, ids)


@pytest.mark.parametrize("grows", [False, True])
def test_a_models_own_variable(grows):
    x, info = t.fed([noise(2, 3, 4), noise(2, 5, 4)], is_open=True), ov.op.util.VariableInfo()
    info.variable_id, info.data_type, info.data_shape = "past", ov.Type.f32, ov.PartialShape([2, -1, 4])
    variable = ov.op.util.Variable(info)
    past = t.Twin(ov.opset6.read_value(applied("tanh", x).port, variable).output(0), x.arrays)
    both = t.joined(1, past, x)
    sink = ov.opset6.assign((both if grows else t.sliced(both, 1, -2, t.END)).port.get_node(), variable)
    model = compile_model(ov.Model([ov.opset13.result(t.recurred(both, 5).port)], [sink], [x.port.get_node()]))
    assert type(model) is DirectModel
    request = model.create_infer_request()
    for steps in (3, 3, 3, 1, 5, 5):
        assert_close(model(noise(2, steps, 4)), request.infer(noise(2, steps, 4)).to_tuple(), tolerance=1e-6)


def test_a_failed_first_call_fixes_no_batch():
    model = streaming()
    with pytest.raises(RuntimeError, match="ids from 0 to 8"):
        model(np.full((3, 5), 9))
    assert_in_step(model, model.create_infer_request(), tokens()["ids"])


def test_threads_with_shapes_of_their_own(model, infer):
    def check(inputs, expected):
        for _ in range(30):
            assert_identical(model(inputs), expected)

    with ThreadPoolExecutor(4) as pool:
        feeds = [tokens(1 + place % 3, 200 + place) for place in range(8)]
        list(pool.map(check, feeds, [*map(infer, feeds)]))


def test_threads_take_turns_at_the_states():
    model, ids = streaming(), tokens(1, 1)["ids"]
    request = model.create_infer_request()
    with ThreadPoolExecutor(4) as pool:
        actual = list(pool.map(lambda _: model(ids)[0].tobytes(), range(200)))
    assert sorted(actual) == sorted(request.infer(ids)[0].tobytes() for _ in range(200))


def test_the_engine_is_freed_and_results_and_states_outlive_it():
    model, ids = streaming(), tokens()["ids"]
    expected = model.create_infer_request().infer(ids)[0]
    result, state, engine = model(ids, share_outputs=True), model.query_state()[0], weakref.ref(model._idle[0]._engine)
    del model
    gc.collect()
    assert engine() is None
    np.testing.assert_array_equal(result[0], expected)
    assert state.state.data.any()
