"""The parts of tools/device_matrix.py."""
