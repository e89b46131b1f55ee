"""The keyword arguments that `convert_model` and every command share."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, TypedDict, TypeVar, cast, get_args, get_type_hints

from numpy.typing import ArrayLike

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Options(TypedDict, total=False):
    """Each with its type and its default. `convert_model` tells what they mean."""

    input: Annotated[Any, None]
    output: Annotated[str | Sequence[str] | None, None]
    freeze: Annotated[Mapping[str, ArrayLike] | None, None]
    target: Annotated[str, "standard"]
    stateful: Annotated[bool, False]
    explicit_state: Annotated[bool, False]
    signature: Annotated[str | None, None]
    allow_code: Annotated[bool, False]
    weight_format: Annotated[str, "f32"]
    example_input: Annotated[Any, None]
    windowed: Annotated[bool, False]


_KEYWORDS = [
    inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=get_args(hint)[0], default=get_args(hint)[1])
    for name, hint in get_type_hints(Options, include_extras=True).items()
]


def with_defaults(options: Options) -> Options:
    """Raises TypeError for an unknown keyword, as a call would."""
    bound = inspect.Signature(_KEYWORDS).bind(**options)
    bound.apply_defaults()
    return cast(Options, bound.arguments)


def showing_options(function: _Function) -> _Function:
    """Makes `help` and `inspect.signature` list the keywords that the function's `**options` stands for."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    vars(function)["__signature__"] = signature.replace(parameters=[*own, *_KEYWORDS])
    return function
