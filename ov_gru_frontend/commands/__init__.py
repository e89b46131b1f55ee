"""The Python function behind each command of `ov-gru`."""
