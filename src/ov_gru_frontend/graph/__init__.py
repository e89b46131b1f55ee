"""Tools for reading and editing OpenVINO graphs. Nothing here knows what a GRU is."""
