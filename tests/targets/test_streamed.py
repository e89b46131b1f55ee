"""A streamed model is one node too, and its chunks give what NumPy gives for the whole."""

import numpy as np
import pytest
import twins as t
from cases import assert_close, noise
from twins import Window, applied

from ov_gru_frontend import compile_model
from ov_gru_frontend.calling.direct import DirectModel


def causal(x, size, dilation=1, groups=1):
    x = t.transposed(t.padded(x, [(0, 0), ((size - 1) * dilation, 0), (0, 0)], fill=0), 0, 2, 1)
    return t.transposed(t.convolved(x, 4 // groups, Window((size,), dilations=(dilation,)), groups), 0, 2, 1)


MODELS = {
    "stack": lambda x: t.softmax(t.dense(t.recurred(t.recurred(x, 5), 6, "lstm"), 3), 2),
    "convolution_in_front": lambda x: t.recurred(applied("relu", causal(x, 3)), 5),
    "convolutions_around": lambda x: causal(t.recurred(causal(causal(x, 2), 3, 2), 4, "lstm"), 3, groups=4),
    "residual": lambda x: t.standardised(applied("add", x, t.recurred(causal(x, 4, groups=2), 4)), 2),
}


def streamed(name, feeds, batch, steps, option):
    x = t.fed(feeds, is_open=True)
    x.port.set_names({"x"})
    y = MODELS[name](x)
    model = compile_model(t.model_of([y], [x]), input={"x": [batch, steps, 4]}, **{option: True})
    assert type(model) is DirectModel
    return model, y


def zero_states(model, batch):
    return [np.zeros([batch, *port.partial_shape.get_min_shape()[1:]], np.float32) for port in model.inputs[1:]]


@pytest.mark.parametrize("name", MODELS)
def test_each_explicit_state_must_have_a_row_for_each_stream(name):
    model, y = streamed(name, [x := noise(2, 12, 4), noise(3, 6, 4)], -1, -1, "explicit_state")
    for call in (model, model.create_infer_request().infer):
        for place, row in enumerate(zero_states(model, 1)):
            states = zero_states(model, 2)
            with pytest.raises(RuntimeError, match="expected axis 0"):
                call([x, *states[:place], row, *states[place + 1 :]])
            assert_close([call([x, *states])[0]], y.arrays[:1])


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(("batch", "steps"), [(1, 1), (2, 3), (-1, 2), (2, -1), (-1, -1)])
@pytest.mark.parametrize("option", ["stateful", "explicit_state"])
@pytest.mark.in_turn("option")
def test_chunks_give_the_whole(name, batch, steps, option):
    model, y = streamed(name, feeds := [noise(abs(batch), 12, 4), noise(3, 6, 4)], batch, steps, option)
    for feed, expected in [*zip(feeds, y.arrays, strict=True)][: 1 + (batch < 0)] * 2:
        states, chunks = zero_states(model, len(feed)), []
        for chunk in np.split(feed, [1, 1, 5] if steps < 0 else feed.shape[1] // steps, axis=1):
            own, *states = model([chunk, *states]).to_tuple()
            chunks.append(own)
        assert_close([np.concatenate(chunks, 1)], [expected])
        model.reset_state()
