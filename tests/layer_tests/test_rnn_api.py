"""`tf.nn.dynamic_rnn` and its kin in current TensorFlow, where a loop is a While and a cell sits in a function."""

from functools import partial
from types import SimpleNamespace

import pytest
import tensorflow as tf
from models import rnn_api
from models.checks import ScenarioTest, control_flow, taking_turns
from models.decoders import DECODERS
from models.session_export import CHECKPOINT, SAVED_MODEL
from tf_keras.src.layers.rnn import legacy_cell_wrappers, legacy_cells

RNN = SimpleNamespace(**{**vars(legacy_cell_wrappers), **vars(legacy_cells)})


class ContribCell(legacy_cells.LayerRNNCell):
    """tf.contrib is gone, so its two cells are rebuilt here from their equations."""

    def __init__(self, units):
        super().__init__()
        self.units = units

    state_size = output_size = property(lambda self: self.units)

    def build(self, input_shape):
        joined = int(input_shape[-1]) + self.units
        shapes = {"w_ru": [joined, 2 * self.units], "w_c": [joined, self.units], "b_ru": [2 * self.units]}
        shapes |= {"b_c": [self.units], "b_recurrent": [self.units]}
        self.w = SimpleNamespace(**{name: self.add_weight(name, shape) for name, shape in shapes.items()})
        self.built = True


class BlockCell(ContribCell):
    def call(self, x, h):
        w = self.w
        h = tf.raw_ops.GRUBlockCell(x=x, h_prev=h, w_ru=w.w_ru, w_c=w.w_c, b_ru=w.b_ru, b_c=w.b_c).h
        return h, h


class CudnnCompatibleCell(ContribCell):
    def call(self, x, h):
        w = self.w
        r, u = tf.split(tf.sigmoid(tf.nn.bias_add(tf.concat([x, h], 1) @ w.w_ru, w.b_ru)), 2, 1)
        c = tf.tanh(x @ w.w_c[: -self.units] + w.b_c + r * (h @ w.w_c[-self.units :] + w.b_recurrent))
        h = (1 - u) * c + u * h
        return h, h


class LSTMBlockCell(legacy_cells.BasicLSTMCell):
    """Its weights have BasicLSTMCell's layout."""

    def call(self, x, state):
        unused = dict.fromkeys(("wci", "wcf", "wco"), tf.zeros(self.output_size))
        new = tf.raw_ops.LSTMBlockCell(
            x=x, cs_prev=state[0], h_prev=state[1], w=self._kernel, b=self._bias, cell_clip=-1, **unused
        )
        return new.h, RNN.LSTMStateTuple(new.cs, new.h)


KITS = {
    kind: SimpleNamespace(rnn=RNN, Cell=Cell)
    for kind, Cell in {"gru": RNN.GRUCell, "block": BlockCell, "cudnn_compatible": CudnnCompatibleCell}.items()
}
LSTM_CELLS = {"lstm": RNN.LSTMCell, "basic": partial(RNN.BasicLSTMCell, forget_bias=0.6), "block": LSTMBlockCell}
# A writer is a cell and a version of control flow.
LSTM_WRITERS = [f"{cell}-{version}" for cell in LSTM_CELLS for version in (1, 2)]
LSTMS, RNNS = rnn_api.for_kind("LSTM"), rnn_api.for_kind("RNN")
QUICK = {"lengths_huge_state", "bidi", "bidi_lengths", "raw_rnn", "static_rnn", "static_rnn_lengths", "one_step"}
# The default run has all rows as TensorFlow 1.15 wrote them.
IN_A_WHILE = QUICK | {"static_shapes", "dynamic_shapes", "time_major", "fed_state", "lengths_nan_padding", "multi"}
IN_A_WHILE |= {"last_output", "state_only", "encoder_decoder", "dropout_tensor_rate", "residual"}
DECODER_CELLS = {"GRU": RNN.GRUCell, "LSTM": RNN.LSTMCell, "RNN": RNN.BasicRNNCell}


class TestRnnApi(ScenarioTest):
    @pytest.mark.parametrize(
        ("name", "kind"), taking_turns(rnn_api.LOOPS | rnn_api.WRAPPERS, KITS, quick=IN_A_WHILE.__contains__)
    )
    @pytest.mark.every_other
    def test_while(self, name, kind):
        self.check_from_session(rnn_api.FOR_EVERY_CELL[name], KITS[kind])

    @pytest.mark.nightly
    @pytest.mark.parametrize("name", rnn_api.UNROLLED)
    @pytest.mark.parametrize("kind", KITS)
    def test_unrolled(self, kind, name):
        self.check_from_session(rnn_api.UNROLLED[name], KITS[kind])

    @pytest.mark.parametrize("name", rnn_api.FOR_GRU_CELL)
    def test_gru_cell_options(self, name):
        self.check_from_session(rnn_api.FOR_GRU_CELL[name], KITS["gru"])

    @pytest.mark.parametrize(("kind", "file"), taking_turns(KITS, [SAVED_MODEL, CHECKPOINT]))
    def test_with_variables(self, kind, file):
        self.check_from_session(rnn_api.LOOPS["lengths_i32"], KITS[kind], file)

    @pytest.mark.nightly
    @pytest.mark.parametrize("name", rnn_api.LOOPS | rnn_api.WRAPPERS)
    @pytest.mark.parametrize("kind", KITS)
    def test_tf1_control_flow(self, kind, name):
        with control_flow(1):
            self.check_from_session(rnn_api.FOR_EVERY_CELL[name], KITS[kind])


class TestOtherCells(ScenarioTest):
    def check_with(self, scenario, cell, version):
        with control_flow(int(version)):
            self.check_from_session(scenario, SimpleNamespace(rnn=RNN, Cell=cell))

    @pytest.mark.parametrize(("name", "writer"), taking_turns(LSTMS, LSTM_WRITERS, quick=QUICK.__contains__))
    @pytest.mark.every_other
    def test_lstm(self, name, writer):
        cell, version = writer.split("-")
        self.check_with(LSTMS[name], LSTM_CELLS[cell], version)

    @pytest.mark.parametrize(("name", "version"), taking_turns(RNNS, [1, 2], quick=QUICK.__contains__))
    @pytest.mark.every_other
    def test_simple_rnn(self, name, version):
        self.check_with(RNNS[name], RNN.BasicRNNCell, version)

    @pytest.mark.parametrize(  # TensorFlow 1.15's own graphs of these are in the default run
        ("name", "version"), taking_turns(rnn_api.OTHER_CELLS, [1, 2], quick=lambda name: name.endswith("lengths"))
    )
    def test_options(self, name, version):
        self.check_with(rnn_api.OTHER_CELLS[name], None, version)

    @pytest.mark.parametrize(
        ("name", "writer"),
        taking_turns(DECODERS, [f"{kind}-{version}" for kind in DECODER_CELLS for version in (1, 2)]),
    )
    @pytest.mark.every_other
    def test_decoder(self, name, writer):
        kind, version = writer.split("-")
        self.check_with(DECODERS[name].but(kind=kind), DECODER_CELLS[kind], version)
