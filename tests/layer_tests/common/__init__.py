"""The layer-test harness. Its interface is that of OpenVINO's TensorFlow layer tests."""
