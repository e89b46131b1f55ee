"""Keeps recurrent state from one call to the next, as OpenVINO state that `reset_state` clears."""
