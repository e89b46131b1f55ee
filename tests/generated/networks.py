"""Whole Keras models, and the conditions that they are converted under, drawn from a seed."""

import random
from typing import NamedTuple

RECURRENT = ["gru", "gru", "lstm", "simple_rnn", "stacked_cells"]
CAUSAL = [
    *["dense", "time_distributed", "activation", "dropout", "gate", "nested"],
    *["batch_norm", "layer_norm", "unit_norm", "standardised", "causal_conv", "padded_conv", "conv_2d", "delay"],
]
SHORTEN = ["valid_conv", "strided_conv", "pool"]
NOT_CAUSAL = [
    *["both_ways", "both_ways", "backwards", "same_conv", "transposed_conv", "resampled", "group_norm"],
    *["attention", "dot_attention", "weighted_by_time", "excited", "with_its_last", *SHORTEN],
]
JOINS = [None, None, None, "Add", "Concatenate", "Multiply", "Average", "Maximum"]

# The first of each is the plainest. A repeated one is drawn more often.
CONDITIONS = {
    "library": ["keras", "tf_keras"],
    "form": ["memory", "keras", "h5", "json", "saved_model", "frozen", "tflite"],
    "target": ["standard", "kernel"],
    "by_ovc": [False, True],
    "streamed": [None, None, None, "stateful", "explicit_state"],
    "batch": [None, None, 1, 3],
    "static_steps": [False, False, True],
    "sizes_are": ["declared", "given"],  # by the model, or to the converter
    "source": ["features", "features", "masking", "tokens", "fed_mask", "fed_state"],
    "ending": ["sequence", "last_step", "states", "pooled", "two_outputs"],
}


class Layer(NamedTuple):
    kind: str
    seed: int = 0  # of its settings
    joined: str | None = None  # by which layer, with an earlier tensor
    shared: bool = False  # it is applied to two tensors

    def __repr__(self):
        return f"Layer{tuple(self)}"


class Network(NamedTuple):
    layers: tuple[Layer, ...]
    seed: int = 0  # of the weights and the inputs
    library: str = "keras"
    form: str = "memory"
    target: str = "standard"
    by_ovc: bool = False
    streamed: str | None = None
    batch: int | None = None
    static_steps: bool = False
    sizes_are: str = "declared"
    source: str = "features"
    ending: str = "sequence"

    def __repr__(self):
        others = (name for name, plain in self._field_defaults.items() if getattr(self, name) != plain)
        return f"Network({self.layers}{''.join(f', {name}={getattr(self, name)!r}' for name in others)})"

    @property
    def is_causal(self):
        return self.ending != "pooled" and not any(layer.kind in NOT_CAUSAL for layer in self.layers)

    @property
    def shortenings(self):
        return sum(layer.kind in SHORTEN for layer in self.layers)

    @property
    def is_sound(self):
        is_graph, kinds = self.form in ("saved_model", "frozen", "tflite"), {layer.kind for layer in self.layers}
        has_open_time = not self.static_steps or self.sizes_are == "given"
        return not any(
            [
                kinds.isdisjoint([*RECURRENT, "both_ways", "backwards"]),
                self.source.startswith("fed") and kinds.isdisjoint(["gru", "lstm", "simple_rnn", "backwards"]),
                self.by_ovc and (self.streamed or not is_graph),
                self.shortenings > (0 if self.streamed and self.static_steps else 2),  # steps must be left
                any(layer.kind in SHORTEN and (layer.joined or layer.shared) for layer in self.layers),
                self.source == "fed_mask" and self.shortenings,
                self.form == "tflite" and (has_open_time or not self.batch),  # else it holds TensorFlow's operations
                # Keras 3 itself traces this wrongly.
                self.library == "keras" and is_graph and has_open_time and "time_distributed" in kinds,
            ]
        )


def drawn(seed):
    """The form comes first, so that one which few models fit is not rare."""
    draw = random.Random(seed)
    form, looks_ahead = CONDITIONS["form"][seed % len(CONDITIONS["form"])], draw.random() < 0.5
    while True:
        kinds = [*draw.choices(RECURRENT), *draw.choices(CAUSAL + RECURRENT, k=draw.randint(0, 3))]
        kinds += draw.choices(NOT_CAUSAL, k=looks_ahead * draw.randint(1, 2))
        draw.shuffle(kinds)
        layers = (Layer(kind, draw.randrange(10**4), draw.choice(JOINS), draw.random() < 0.15) for kind in kinds)
        conditions = {name: draw.choice(options) for name, options in CONDITIONS.items()} | {"form": form}
        network = Network(tuple(layers), seed, **conditions)
        if network.is_sound and (network.is_causal or not network.streamed or draw.random() < 0.25):
            return network


def shrunk(network, fails):
    """A network that still fails, with nothing to spare."""
    while True:
        plainer = [network._replace(**{name: options[0]}) for name, options in CONDITIONS.items()]
        for place, layer in enumerate(network.layers):
            for own in ((), (layer._replace(joined=None),), (layer._replace(shared=False),)):
                plainer.append(network._replace(layers=network.layers[:place] + own + network.layers[place + 1 :]))
        smaller = next((other for other in plainer if other != network and other.is_sound and fails(other)), None)
        if smaller is None:
            return network
        network = smaller
