"""What a Keras file may name if it is not trusted: the classes and functions that only compute on tensors.

Keras imports whatever module a file names, and calls what it finds there. Its own safe mode stops only lambdas.
"""

import inspect
import re
import sys
from functools import cache
from typing import Any

from tensorflow.python.util.tf_export import get_symbol_from_name

from ...errors import Error
from ..files import untrusted
from ..tensorflow.harmless import is_harmless
from .keras_2 import EARLIER
from .walking import Entry, describe, entries

_CLASS_MODULES = re.compile(
    r"""(tf_)?keras(\.src|\.api)?(\.(
    layers(\.(layer|kernelized|core\.(\w*dense|\w*embedding|activation|identity|input_layer|masking|tf_op_layer)
        |(activations?|attention|convolutional|locally_connected|merging|normalization|pooling|preprocessing
          |regularization|reshaping|rnn)(\.\w+)+))?
    |(models|engine)(\.(functional|sequential|model|training|input_layer|base_layer))?
    |(ops|initializers|regularizers|constraints|dtype_policies|mixed_precision|quantizers)(\.\w+)?
    |legacy\.layers|activations\.activations|random(\.seed_generator)?
    ))?""",
    re.VERBOSE,
)
_ACTIVATION_MODULES = re.compile(
    r"""(tf_)?keras(\.src)?\.(activations(\.activations)?|ops(\.(numpy|nn|math))?)
    |tensorflow\.python\.ops\.((gen_)?(math|nn)_ops|nn_impl|array_ops)""",
    re.VERBOSE,
)
_OPERATION_MODULES = re.compile(
    r"""tf_keras\.src\.(activations|backend|losses|metrics\.\w+)
    |tensorflow\.python\.(framework\.tensor_conversion|ops\.(
    (gen_)?(array|bincount|bitwise|check|clip|ctc|embedding|histogram|image|linalg|manip|math|nn|random|sort|sparse
        |special_math|spectral|stateless_random|string)_ops(_impl|_stack)?
    |nn_impl|numerics|sets_impl|tensor_getitem_override|(linalg|ragged|signal)\.\w+))""",
    re.VERBOSE,
)
_DATA = re.compile(r"__(bytes|ellipsis|keras_tensor|numpy|slice|tensor|tuple)__|TensorShape|TypeSpec|CompositeTensor")
_SPECS = re.compile(r"tensorflow\.python\.(framework\.\w*tensor\w*|ops\.ragged\.ragged_tensor):\w*TensorSpec")
_RAGGED_PART = re.compile(r"(nested_)?(from|row|value|with)_\w+|\w*values|\w+_shape|indices|nrows|merge_dims|to_\w+")


def check_harmless(keras: Any, model: Entry) -> None:
    for entry in entries(model):
        if what := _unknown_name(keras, entry) or _unknown_setting(entry):
            raise untrusted(what, "which Keras would run")
        if isinstance(config := entry.get("config"), dict) and isinstance(config.get("vocabulary"), str):
            raise untrusted(f"{describe(entry)} with the path {config['vocabulary']!r}", "which Keras would read")


def _unknown_name(keras: Any, entry: Entry) -> str | None:
    kind, module, alias = entry["class_name"], entry.get("module"), entry.get("registered_name")
    if kind == "__typespec__":
        return None if _SPECS.fullmatch(f"{module}:{entry.get('spec_name')}") else f"a reference to {module!r}"
    name = str(entry.get("config") if kind == "function" else kind)
    # What the caller's program has registered is the caller's own code. Keras looks there first.
    if _DATA.fullmatch(kind) or keras.utils.get_registered_object(name if kind == "function" else str(alias or name)):
        return None
    if kind == "function":
        return None if _is_activation(keras, str(module), name) else f"the function {name!r} of the module {module!r}"
    if kind == "__lambda__":
        return "a Python function"
    if module is not None and not _CLASS_MODULES.fullmatch(str(module)):
        is_own = str(module).partition(".")[0] in ("keras", "tf_keras")
        return describe(entry) if is_own else f"a reference to the Python module {module!r}"
    if {name.removeprefix(EARLIER), str(alias or name).removeprefix(EARLIER)} <= _class_names(keras):
        return None
    if hasattr(keras.layers, name) or module is not None:
        return describe(entry)
    raise Error(
        f"it holds {name!r}, which is not one of Keras's classes. For custom layers, load it in Python with "
        "`custom_objects` and give the model to `convert_model`."
    )


def _unknown_setting(entry: Entry) -> str | None:
    if not isinstance(config := entry.get("config"), dict):
        return None
    if any(key.endswith("_fn_type") for key in config):  # a cell's wrapper
        return f"a Python function in {describe(entry)}"
    match entry["class_name"]:
        case "TFOpLambda" | "SlicingOpLambda":
            name = str(config.get("function"))
            is_known = _is_operation(name)
        case "TensorFlowOpLayer":
            name = f"raw_ops.{node.get('op') if isinstance(node := config.get('node_def'), dict) else node}"
            is_known = _is_operation(name)
        case "ClassMethod":
            name = f"{config.get('cls_symbol')}.{config.get('method_name')}"
            is_known = name.startswith("RaggedTensor.from_")
        case "InstanceMethod" | "InstanceProperty":
            name = f"RaggedTensor.{config.get('attr_name')}"
            is_known = _RAGGED_PART.fullmatch(str(config.get("attr_name"))) is not None
        case _:
            return None
    return None if is_known else f"a call of tf.{name}"


@cache
def _class_names(keras: Any) -> set[str]:
    """Of this generation of Keras, with their aliases."""
    own = [name for name in sys.modules.copy() if name.startswith(keras.__name__) and _CLASS_MODULES.fullmatch(name)]
    members = (member for module in (keras.layers, *map(sys.modules.get, own)) for member in vars(module).items())
    return {name for name, kind in members if isinstance(kind, type) and _CLASS_MODULES.fullmatch(kind.__module__)}


def _is_activation(keras: Any, module: str, name: str) -> bool:
    if module in ("builtins", "None"):  # as Keras writes its own
        module = f"{keras.__name__}.activations"
    function = getattr(sys.modules.get(re.sub(r"^(tf_)?keras\b", keras.__name__, module)), name, None)
    return inspect.isfunction(function) and all(map(_ACTIVATION_MODULES.fullmatch, (module, function.__module__)))


def _is_operation(name: str) -> bool:
    """Keras makes a layer only of a public function that dispatches on its arguments."""
    if name.startswith("raw_ops."):
        return is_harmless(name.removeprefix("raw_ops."))
    function = get_symbol_from_name(name)
    return hasattr(function, "_tf_fallback_dispatchers") and bool(_OPERATION_MODULES.fullmatch(function.__module__))
