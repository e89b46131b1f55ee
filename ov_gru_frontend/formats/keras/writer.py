"""The release of Keras that wrote a file, which decides what the file means."""

import re
from dataclasses import dataclass

from ...errors import Error
from .walking import Entry, entries


@dataclass(frozen=True)
class Writer:
    version: str  # such as "2.2.4", "2.2.4-tf" for the Keras inside TensorFlow, or "3" where no more is known
    backend: str = "tensorflow"

    @property
    def release(self) -> tuple[int, ...]:
        return tuple(int(number) for number in re.findall(r"\d{1,9}", self.version)[:3])

    @property
    def is_keras_1(self) -> bool:
        return self.release < (2,)

    @property
    def is_keras_3(self) -> bool:
        return self.release >= (3,)


def version_by_dialect(model: Entry, of_weights: str) -> str:
    """For JSON that names none, as that of Keras 3 never does."""
    keys = {key for entry in entries(model) if isinstance(entry.get("config"), dict) for key in entry["config"]}
    if "batch_shape" in keys or ("module" in model and "batch_input_shape" not in keys):
        return "3"
    if "input_dtype" in keys:
        return "1"
    if "module" in model:  # which Keras 2 has written since 2.13
        return "2.13"
    if of_weights.startswith("2"):
        return of_weights
    raise Error('the JSON does not say which release wrote it. Add that at its top, as in "keras_version": "2.2.4".')
