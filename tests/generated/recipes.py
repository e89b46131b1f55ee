"""A model and the conditions of its deployment, as a list of choices. The first of each is the plainest."""

import random
from types import SimpleNamespace

CHOICES = {
    # the cell
    "cell": ["GRU", "GRU", "LSTM", "LSTM", "RNN"],  # of the first layer
    "upper_cell": ["GRU", "LSTM", "RNN"],
    "last_c": [True, False],  # whether an LSTM's is among the outputs
    "width": [3, 1, 4],
    "hidden": [4, 1, 2, 17],
    "kernels": ["packed", "separate", "joint", "columns"],
    "reset_after": [False, True],
    "blend": ["keep", "move", "pull"],
    "activations": [
        *["sigmoid tanh"] * 6,
        "sigmoid relu",
        "relu tanh",
        "hard_sigmoid tanh",
        "sigmoid softsign",
        "sigmoid elu",
    ],
    "memory": [*["plain"] * 4, "peepholes", "clipped", "clipped peepholes", "shown"],  # an LSTM's c
    "flaw": [*[None] * 17, "blend_by_reset", "blend_from_two", "other_state"],
    "layers": [1, 1, 1, 1, 2],
    # the loop
    "form": ["joined", "counted", "buffer", "growing", "unrolled"],
    "read": ["take", "index"],
    "trips": ["all", "all", "all", "fed"],
    "direction": ["forward", "forward", "forward", "reversed", "count_down", "reversed_rows", "both"],
    "mask": [None, None, None, "lengths", "float_lengths", "flags", "product", "sentinel"],
    "masked_output": ["state", "zero", "repeated"],
    "start": ["zeros", "fed", "constant", "huge"],
    "one_row": [*[None] * 8, "x", "x_spread", "state", "mask"],
    "extra": [None, None, None, None, "lagging", "twin", "sum"],
    # around it
    "source": [
        *["features"] * 5,
        "ids",
        "ids_in_a_column",
        "ids_by_arithmetic",
        "ids_in_the_loop",
        "pooled_and_scaled",
        "branched",
        "some_columns",
    ],
    "tail": [None, None, "dense", "stride -2", "stride 2", "stride -1", "stride -4", "last", "by_lengths", "pooled"],
    "outputs": ["both", "every_step", "final"],
    # the deployment
    "batch": [2, 1, 1, 3],
    "steps": [3, 1, 2, 5, 3, 5, 0],
    "batch_is": ["open", "static", "static", "bounded", "reshaped"],
    "steps_are": ["open", "open", "static", "bounded", "reshaped"],
    "width_is": [*["static"] * 7, "open"],
    "route": ["convert", "convert", "fuse", "optimised_first"],
    "target": ["standard", "standard", "kernel"],
    "saved_as": [None, "f32", "f16"],
    "precision": ["f32", "f32", "f32", "default", "bf16"],  # AVX-512 can emulate bf16 where it is not the default
    "threads": [None, 1],
    "later_sizes": [(), ((1, 1), (3, 4)), ((2, 0), (2, 3)), ((3, 6), (1, 0), (1, 2)), ((0, 2), (2, 2))],
}


class Recipe(SimpleNamespace):
    def __init__(self, seed=0, **choices):
        assert choices.keys() <= CHOICES.keys()
        super().__init__(seed=seed, **{name: options[0] for name, options in CHOICES.items()} | choices)

    def __reduce__(self):
        return Recipe, (), vars(self)

    def __repr__(self):
        unusual = (f"{name}={value!r}" for name, value in vars(self).items() if value != CHOICES.get(name, [0])[0])
        return f"Recipe({', '.join(unusual)})"

    @property
    def cells(self):
        return [self.cell, self.upper_cell][: self.layers]

    @property
    def is_sound(self):
        """Whether the choices go together."""
        has_lengths = self.mask in ("lengths", "float_lengths") or self.direction == "reversed_rows"
        fixed_steps = self.steps_are == "static"
        return not any(
            [
                self.steps == 0 and self.steps_are in ("static", "reshaped"),  # OpenVINO cannot build such a Loop
                self.form == "unrolled" and not (fixed_steps and self.trips == "all"),
                self.source == "pooled_and_scaled" and not fixed_steps,
                self.extra in ("lagging", "twin") and self.route == "optimised_first",  # which forgets their starts
                self.source != "features" and self.width_is == "open",
                self.flaw and set(self.cells) != {"GRU"},
                self.flaw and (self.kernels != "joint" or self.route != "convert" or self.hidden == 1),
                self.kernels == "joint" and self.one_row in ("x", "state", "mask"),  # Concat does not broadcast
                self.one_row and (has_lengths or self.tail == "by_lengths" or self.form == "growing"),
                self.one_row in ("x", "x_spread") and self.start in ("zeros", "constant"),
                self.one_row == "state" and (self.start != "fed" or self.batch_is in ("static", "reshaped")),
                self.one_row == "mask" and self.mask not in ("flags", "product"),
                self.start == "huge" and (self.mask in (None, "product") or self.tail == "dense"),  # rounding rules
                self.trips == "fed" and (self.direction == "reversed_rows" or self.tail == "by_lengths"),
            ]
        )


def drawn(seed):
    """Most recipes keep a share of their choices plain, as one choice may hide the fault of another.

    The rare choices come first, and only the others are drawn again until they fit.
    """
    draw = random.Random(seed)
    plain_share = draw.choice([0, 0.4, 0.6, 0.7])

    def choose(names):
        return {name: draw.choice(CHOICES[name]) for name in names if draw.random() >= plain_share}

    rare = ("form", "flaw", "one_row")
    while True:
        kept = choose(rare)
        for _ in range(300):  # the rare ones may exclude each other
            recipe = Recipe(seed, **choose(name for name in CHOICES if name not in rare), **kept)
            if recipe.is_sound:
                return recipe


def shrunk(recipe, fails):
    """A recipe that still fails, and in which no one choice can be made plain."""
    while True:
        before = recipe
        for name, (plain, *_) in CHOICES.items():
            plainer = Recipe(**vars(recipe) | {name: plain})
            if plainer != recipe and plainer.is_sound and fails(plainer):
                recipe = plainer
        if recipe == before:
            return recipe
