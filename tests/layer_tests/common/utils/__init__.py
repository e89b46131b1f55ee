"""The helpers that OpenVINO's TensorFlow layer tests import."""
