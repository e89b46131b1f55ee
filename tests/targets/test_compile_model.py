"""`compile_model`, and the object that it returns."""

import copy
import gc
import os
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import openvino.properties.hint as hints
import pytest
from cases import Case, assert_close, compiled, runtime_layers

from ov_gru_frontend import Error, compile_model, fuse, runner
from ov_gru_frontend.calling.direct import DirectModel
from ov_gru_frontend.calling.through_request import BoundModel
from ov_gru_frontend.openvino_glue.library import core_with_plugin

CASE = Case(masked=True)
SINGLE = Case(fed_state=False)


@pytest.fixture(scope="module", params=[DirectModel, BoundModel])
def compile_as(request):
    """`compile_model`, for a model that could be of either class."""

    def compile_as(*arguments, **options):
        with pytest.MonkeyPatch.context() as patch:
            if request.param is BoundModel:
                patch.setattr(runner, "wiring_of", lambda _: None)
            model = compile_model(*arguments, **options)
        assert type(model) is (BoundModel if options.get("target") == "standard" else request.param)
        return model

    return compile_as


@pytest.fixture(scope="module")
def model(compile_as):
    return compile_as(CASE.model("standard"))


def test_it_is_a_compiled_model_on_the_kernel_in_f32(model):
    assert isinstance(model, ov.CompiledModel)
    assert (runtime_layers(model)["Reference"], runtime_layers(model)["RNNSeq"]) == (1, 0)
    assert model.get_property("INFERENCE_PRECISION_HINT") == ov.Type.f32
    assert_close(model.create_infer_request().infer(CASE.inputs()), CASE.expected(CASE.inputs()))


def test_it_can_be_told_otherwise():
    told = {hints.execution_mode: hints.ExecutionMode.ACCURACY, "INFERENCE_NUM_THREADS": 1}
    model = compile_model(CASE.model("standard"), "CPU", told, target="standard")
    stock = ov.Core().compile_model(CASE.model("standard"), "CPU", told)
    assert runtime_layers(model)["RNNSeq"] == model.get_property("INFERENCE_NUM_THREADS") == 1
    assert model.get_property("INFERENCE_PRECISION_HINT") == stock.get_property("INFERENCE_PRECISION_HINT")


def test_another_device_gets_standard_operations():
    model = compile_model(CASE.model("standard"), "HETERO:CPU")
    assert runtime_layers(model)["RNNSeq"] == 1


def test_every_way_to_pass_inputs_in_any_order(model):
    ways = [
        lambda inputs: inputs,
        lambda inputs: list(inputs.values()),
        lambda inputs: {name: ov.Tensor(array) for name, array in inputs.items()},
        lambda inputs: tuple(inputs.values()),
        lambda inputs: {model.input(name): array for name, array in inputs.items()},
        lambda inputs: inputs | {"state": ov.Tensor(inputs["state"])},
        lambda inputs: dict(enumerate(inputs.values())),
        lambda inputs: inputs | {"x": np.asfortranarray(inputs["x"], np.float64)},
    ]
    for seed, (way, shape) in enumerate((way, shape) for shape in [(3, 7), (1, 9), (2, 0), (3, 7)] for way in ways):
        inputs = CASE.inputs(*shape, seed)
        assert_close(model(way(inputs)), CASE.expected(inputs))


def test_results_and_arguments_stay_the_callers(compile_as):
    model, (first, second) = compile_as(SINGLE.model("standard")), (SINGLE.inputs(seed=seed) for seed in (1, 2))
    tensor = ov.Tensor(first["x"])
    results = [model(x) for x in (first["x"], tensor, second["x"])]
    for result, inputs in zip(results, (first, first, second), strict=True):
        assert_close(result, SINGLE.expected(inputs))
    np.testing.assert_array_equal(tensor.data, first["x"])


def test_a_tensor_is_not_refilled_by_a_later_call(model):
    tensors = {name: ov.Tensor(array) for name, array in CASE.inputs().items()}
    model(tensors)
    model(CASE.inputs(seed=1) | {"x": tensors["x"]})
    assert_close(model(tensors), CASE.expected(CASE.inputs()))


def test_state_lasts_until_it_is_reset(compile_as):
    model, inputs = compile_as(SINGLE.model("standard"), stateful=True), SINGLE.inputs(1)
    every_step, final = SINGLE.expected(inputs)
    for _ in range(2):
        frames = [model(frame)[0] for frame in np.split(inputs["x"], 7, axis=1)]
        assert_close([np.concatenate(frames, 1), model.query_state()[0].state.data], [every_step, final])
        model.reset_state()


def test_threads_take_turns(model):
    def check(seed):
        inputs = CASE.inputs(3, 200, seed)
        return [model(inputs) for _ in range(10)], CASE.expected(inputs)

    with ThreadPoolExecutor(4) as pool:
        for results, expected in pool.map(check, range(8)):
            for result in results:
                assert_close(result, expected)


@pytest.mark.parametrize("share_inputs", [False, True])
def test_calls_and_requests_leave_each_others_inputs_alone(compile_as, share_inputs):
    model, (mine, theirs) = compile_as(SINGLE.model("standard")), (SINGLE.inputs(4, 200, seed) for seed in (1, 2))
    request, original = model.create_infer_request(), theirs["x"].copy()
    with ThreadPoolExecutor(1) as pool:
        others = pool.submit(lambda: [request.infer(theirs, share_inputs)[1] for _ in range(500)])
        own = [model(mine)[model.output(1)] for _ in range(500)]
    np.testing.assert_array_equal(theirs["x"], original)
    for results, inputs in ((own, mine), (others.result(), theirs)):
        assert_close(results, [SINGLE.expected(inputs)[1]] * 500)


@pytest.mark.parametrize("input", [None, {"x": [1, 7, 6]}])
def test_it_is_freed(compile_as, input):
    model = compile_as(SINGLE.model("standard"), input=input)
    results, reference = model(inputs := SINGLE.inputs(1)), weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None
    assert_close(results, SINGLE.expected(inputs))


@pytest.fixture
def one_processor():
    processors = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(processors)})
    yield
    os.sched_setaffinity(0, processors)


@pytest.mark.parametrize("target", ["standard", "kernel"])
@pytest.mark.parametrize("config", [{}, {"INFERENCE_NUM_THREADS": 1}, {"PERFORMANCE_HINT": "THROUGHPUT"}])
def test_inputs_that_do_not_fit_each_other_are_an_error_on_one_processor(compile_as, one_processor, target, config):
    model, inputs = compile_as(CASE.model("standard"), config=config, target=target), CASE.inputs(2)
    for call in [model, *[model.create_infer_request().infer] * ("INFERENCE_NUM_THREADS" not in config)]:
        call(inputs)
        for _ in range(2):
            with pytest.raises(RuntimeError):
                call(inputs | {"state": CASE.inputs(3)["state"]})
        assert_close(call(inputs), CASE.expected(inputs))


@pytest.mark.parametrize("stateful", [False, True])
def test_a_good_call_follows_one_that_failed_half_way(stateful):
    x, kernel = ops.parameter([-1, -1, 2]), np.float32([[[1, 2, 3], [4, 5, 6]]])
    padded = ops.pad(ops.transpose(x, [0, 2, 1]), [0, 0, 2 * stateful], [0, 0, 0], "constant")
    y = ops.transpose(ops.relu(ops.convolution(padded, kernel, [1], [0], [0], [1])), [0, 2, 1])
    model, good = compile_model(ov.Model([y], [x]), stateful=stateful), np.ones((2, 9, 2), np.float32)
    model(good)
    with pytest.raises(RuntimeError):
        model(np.ones((3, 9, 2) if stateful else (2, 1, 2), np.float32))
    if stateful:
        model.reset_state()
    np.testing.assert_array_equal(model(good)[0][:, -7:], np.full((2, 7, 1), 21))


@pytest.mark.parametrize("bad", [{"x": np.zeros((3, 7, 1), np.float32)}, {"unknown": np.zeros(1)}, np.zeros((3, 7, 6))])
def test_bad_inputs_are_refused_and_do_no_harm(model, bad):
    inputs = CASE.inputs()
    model(inputs)
    with pytest.raises(RuntimeError):
        model(inputs | bad if isinstance(bad, dict) else bad)
    assert_close(model(inputs), CASE.expected(inputs))


@pytest.mark.parametrize(
    ("arguments", "message"), [(["TPU"], "no device 'TPU'"), (["CPU", {"SPEED": "high"}], "CPU cannot compile.*SPEED")]
)
def test_a_bad_device_or_setting_is_named(arguments, message):
    with pytest.raises(Error, match=message):
        compile_model(CASE.model("standard"), *arguments)


def test_large_results_stay_the_callers(model):
    feeds = [CASE.inputs(9, 200, seed) for seed in range(3)]
    for results, inputs in zip([model(inputs) for inputs in feeds], feeds, strict=True):
        assert_close(results, CASE.expected(inputs))


@pytest.mark.parametrize("stateful", [False, True])
def test_a_request_gets_one_thread_for_small_calls(stateful):
    case, core, counts = Case(200, fed_state=False), core_with_plugin(), []
    most = core.compile_model(case.model("standard"), "CPU").get_property("INFERENCE_NUM_THREADS")
    model = compile_model(Case(8, fed_state=False).model("standard"), target="standard", stateful=stateful)
    large = compile_model(case.model("standard"), target="standard", stateful=stateful)
    for own, batch in ((model, 1), (model, 3000), (model, 2), (large, 50)):
        own.reset_state()
        inputs = case.inputs(batch, 3)
        expected = (case if own is large else Case(8, fed_state=False)).expected(inputs)
        assert_close(own(inputs), expected)
        counts.append(own._bound.request.get_compiled_model().get_property("INFERENCE_NUM_THREADS") or 1)
    assert counts == [1, most, 1, most]


def test_the_throughput_hint_gives_one_node_a_stream_for_each_thread():
    model = compile_model(CASE.model("standard"), config={"PERFORMANCE_HINT": "THROUGHPUT"})
    assert max(int(model.get_property("NUM_STREAMS")), 1) == model.get_property("INFERENCE_NUM_THREADS")


def test_results_can_be_copied(model):
    assert_close(copy.copy(model(CASE.inputs())), CASE.expected(CASE.inputs()))


def test_an_operand_of_one_row_is_still_broadcast_after_a_reshape():
    model, shift = SINGLE.model("standard", 1, 7), ops.parameter([1, 11], name="shift")
    model = ov.Model([ops.add(model.get_results()[1].input_value(0), shift)], [*model.get_parameters(), shift])
    fuse(model, target="kernel")
    model.reshape({"x": [3, 7, 6]})
    inputs = SINGLE.inputs() | {"shift": np.ones((1, 11), np.float32)}
    assert_close(compiled(model)(inputs), [SINGLE.expected(inputs)[1] + 1])
