"""Changes a layer while it is traced. The model may be the user's, so each change is undone."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any


@contextmanager
def overriding(layer: Any, **attributes: Any) -> Iterator[None]:
    own = vars(layer)  # past Keras's tracking of attributes
    before = {name: own[name] for name in attributes if name in own}
    own.update(attributes)
    try:
        yield
    finally:
        for name in attributes:
            del own[name]
        own.update(before)


def wrapping_call(layer: Any, wrapper: Callable[..., Any]) -> AbstractContextManager[None]:
    """`wrapper` gets the layer's `call`, and then its arguments."""
    methods = (name for name in ("call", "quantized_call") if hasattr(layer, name))
    return overriding(layer, **{name: partial(wrapper, getattr(layer, name)) for name in methods})
