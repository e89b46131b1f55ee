# mypy: allow-subclassing-any
"""Layers of tf_keras, with the meanings that earlier releases gave them. keras_2.py says which release had which.

They keep their names, by which tf_keras tells how to read their weights.
"""

from typing import Any

import tensorflow as tf
from tf_keras import backend, layers


class _StateAtMaskedSteps(layers.RNN):
    """A masked step gives the state. tf_keras repeats the last output, which is zeros until there is one."""

    def call(self, inputs: Any, mask: Any = None, training: Any = None, initial_state: Any = None) -> Any:
        mask = tf.nest.flatten(mask)[0]
        if mask is None or not (self.stateful or initial_state is not None or isinstance(inputs, list)):
            return super().call(inputs, mask=mask, training=training, initial_state=initial_state)
        inputs, initial_state, _ = self._process_inputs(inputs, initial_state, None)

        def step(now: tuple[Any, Any], states: list[Any]) -> tuple[Any, list[Any]]:
            features, is_real = now
            _, updated = self.cell(features, states, training=training)
            states = [tf.where(is_real, new, old) for new, old in zip(tf.nest.flatten(updated), states, strict=True)]
            return states[0], states

        last, outputs, states = backend.rnn(
            step,
            (inputs, mask[:, :, None]),
            initial_state,
            self.go_backwards,
            return_all_outputs=self.return_sequences,
        )
        if self.stateful:
            self.add_update([kept.assign(state) for kept, state in zip(self.states, states, strict=True)])
        output = outputs if self.return_sequences else last
        return [output, *states] if self.return_state else output


class RNN(_StateAtMaskedSteps):
    pass


class GRU(_StateAtMaskedSteps, layers.GRU):
    pass


class LSTM(_StateAtMaskedSteps, layers.LSTM):
    pass


class SimpleRNN(_StateAtMaskedSteps, layers.SimpleRNN):
    pass


class Bidirectional(layers.Bidirectional):
    """A masked step gives what the wrapped layer gives. tf_keras forces zeros in sequences."""

    def __init__(self, layer: Any, **settings: Any) -> None:
        super().__init__(layer, **settings)
        for direction in (self.forward_layer, self.backward_layer):
            direction.zero_output_for_mask = getattr(layer, "zero_output_for_mask", False)


class TimeDistributed(layers.TimeDistributed):
    """The mask goes round the wrapped layer, which neither sees it nor makes one."""

    def call(self, inputs: Any, training: Any = None, mask: Any = None) -> Any:
        return super().call(inputs, training=training)

    def compute_mask(self, inputs: Any, mask: Any = None) -> Any:
        return mask


class Softmax(layers.Softmax):
    """Does not look at the mask."""

    def call(self, inputs: Any, mask: Any = None) -> Any:
        return super().call(inputs)


class ReLU(layers.ReLU):
    """Drops the mask."""

    def compute_mask(self, inputs: Any, mask: Any = None) -> None:
        return None


class MultiHeadAttention(layers.MultiHeadAttention):
    """Heeds only the `attention_mask` that it is given, and drops the masks of its inputs."""

    def _compute_attention_mask(self, *inputs: Any, attention_mask: Any = None, **others: Any) -> Any:
        return attention_mask

    def compute_mask(self, inputs: Any, mask: Any = None) -> None:
        return None


class Conv1D(layers.Conv1D):
    """Theano's, which flips the kernel and puts the larger half of the padding in front."""

    def convolution_op(self, inputs: Any, kernel: Any) -> Any:
        if self.padding == "same":
            reach = (self.kernel_size[0] - 1) * self.dilation_rate[0]
            inputs = tf.pad(inputs, [[0, 0], [reach - reach // 2, reach // 2], [0, 0]])
        return tf.nn.convolution(inputs, kernel[::-1], self.strides, dilations=self.dilation_rate)


CLASSES = (RNN, GRU, LSTM, SimpleRNN, Bidirectional, TimeDistributed, Softmax, ReLU, MultiHeadAttention, Conv1D)
