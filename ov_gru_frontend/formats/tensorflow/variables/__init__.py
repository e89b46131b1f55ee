"""OpenVINO drops the writes to variables. These spell each out as a value, which the repair stage makes state of."""
