"""What a test may ask of OpenVINO's harness and cannot have here. It fails, rather than test something else."""

_ONE_FRONTEND = "OpenVINO now has one TensorFlow frontend"
_NO_MODEL_OPTIMIZER = "OpenVINO no longer has the Model Optimizer"

# Each has the values that ask for nothing, and the reason.
_ATTRIBUTES = {
    "skip_framework": ((False,), "nothing would be compared"),
    "tflite": ((False,), "the layer tests do not convert to TensorFlow Lite"),
    "get_tflite_results": ((), "the layer tests do not convert to TensorFlow Lite"),
    "input_model_key": (("input_model", "saved_model_dir"), _NO_MODEL_OPTIMIZER),
    "_get_input_names": ((), "pass `input_names` to `_test`"),
    "_get_output_names": ((), "pass `output_names` to `_test`"),
}
_KEYWORDS = {
    "use_legacy_frontend": ((False,), _ONE_FRONTEND),
    "use_new_frontend": ((True,), _ONE_FRONTEND),
    "use_old_api": ((False,), "OpenVINO now has one inference API"),
    "enabled_transforms": (("",), _NO_MODEL_OPTIMIZER),
    "disabled_transforms": (("",), _NO_MODEL_OPTIMIZER),
}


def refuse_unsupported(test, keywords):
    asked = {name: getattr(test, name, None) for name in _ATTRIBUTES} | {name: keywords.get(name) for name in _KEYWORDS}
    for name, (idle, reason) in (_ATTRIBUTES | _KEYWORDS).items():
        if asked[name] not in (None, *idle):
            raise NotImplementedError(f"`{name}` is not supported: {reason}")
